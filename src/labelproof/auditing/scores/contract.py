"""Moved to `labelproof.auditing.score`."""

from labelproof.auditing.score import scores

__all__ = ["scores"]
