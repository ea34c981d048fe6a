"""Where programs written for dubclf 0.1 find these classes."""

from dubclf.serving.classifier import Classifier as Classifier
from dubclf.serving.classifier import Prediction as Prediction
