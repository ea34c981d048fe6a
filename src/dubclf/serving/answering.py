"""Where programs written for dubclf 0.2 find these names."""

from dubclf.portable.answering import Answering as Answering
from dubclf.portable.answering import Input as Input
from dubclf.portable.answering import Prediction as Prediction
from dubclf.portable.answering import load as load
