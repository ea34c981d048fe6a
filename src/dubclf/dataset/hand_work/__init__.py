"""What a person has decided about labels: the verdicts and the test rows in data/checked."""
