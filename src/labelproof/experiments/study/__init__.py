"""Paired trials of strategies under a simulated annotator, and their analysis."""
