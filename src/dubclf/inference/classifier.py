"""Where programs written for dubclf 0.1 find these classes."""

from dubclf.portable.answering import Prediction as Prediction
from dubclf.serving.classifier import Classifier as Classifier
