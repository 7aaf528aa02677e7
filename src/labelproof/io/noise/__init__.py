"""Label noise added on purpose, for experiments."""
