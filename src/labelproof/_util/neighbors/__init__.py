"""Nearest neighbours: the exact search, and an approximate one for near-duplicates."""
