"""A pretrained encoder with a head per label column."""
