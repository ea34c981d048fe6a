"""The parts of the summary, one question to a module."""
