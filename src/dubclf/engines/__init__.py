"""Where jobs run. Engines know nothing of models."""
