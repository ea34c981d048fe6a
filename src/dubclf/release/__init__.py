"""Which results are current, and which model becomes models/best."""
