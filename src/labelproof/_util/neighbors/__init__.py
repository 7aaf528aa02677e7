"""Nearest neighbours: the exact search, and a quick one for near-copies among many rows."""
