"""Cross-validation and the final fit."""
