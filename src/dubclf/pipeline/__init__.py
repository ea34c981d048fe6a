"""The list of stages, and the two ways to run it."""
