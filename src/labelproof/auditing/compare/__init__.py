"""Paired comparisons of audits of the same rows."""
