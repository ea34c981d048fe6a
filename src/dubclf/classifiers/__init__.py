"""The kinds of model, behind one protocol."""
