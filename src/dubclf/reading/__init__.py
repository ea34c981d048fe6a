"""Users' files as tables of text."""
