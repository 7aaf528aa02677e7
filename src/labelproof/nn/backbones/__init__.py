"""A file per family of feature extractors."""
