"""Duplicate and near-duplicate rows, found from the inputs alone."""
