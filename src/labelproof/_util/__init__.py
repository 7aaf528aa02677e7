"""Errors, options, registries, progress, blockwise arithmetic, and atomic output."""
