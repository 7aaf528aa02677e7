"""Checks on the rows themselves: duplicates, groups, outliers and leakage."""
