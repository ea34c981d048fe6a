"""The features of an encoder that is not trained, under kernel ridge regression."""
