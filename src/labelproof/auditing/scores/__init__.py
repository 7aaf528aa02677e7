"""A file per family of scores."""
