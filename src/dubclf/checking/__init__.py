"""What a person checks: the rows to put before them, and recording what they decide."""
