"""Where programs written for dubclf 0.1 find this class."""

from dubclf.support.errors import UserError as UserError
