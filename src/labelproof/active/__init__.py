"""Choosing rows to label: query strategies, repeated labelling, and their linear model."""
