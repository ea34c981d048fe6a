"""Functions of labels and probabilities."""
