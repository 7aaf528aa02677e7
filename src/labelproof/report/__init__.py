"""Figures and HTML pages, made from result objects alone."""
