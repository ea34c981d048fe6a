"""A trained encoder in formats that need no dubclf."""
