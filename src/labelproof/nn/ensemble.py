"""Moved to `classifier`."""

from labelproof.nn.classifier import SideBySide, join

__all__ = ["SideBySide", "join"]
