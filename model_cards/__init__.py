"""Model cards, filled from the run that produced the model."""
