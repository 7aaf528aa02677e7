"""A trained model: fit, predict, decide, save and load."""
