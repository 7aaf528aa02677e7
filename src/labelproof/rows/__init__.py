"""Faults of the rows themselves: copies, groups, outliers and leaks."""
