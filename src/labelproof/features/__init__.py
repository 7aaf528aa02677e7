"""Rows to vectors: tables, text, and pretrained models with their cache."""
