"""Logistic regression, fast enough to refit at every round of every trial."""
