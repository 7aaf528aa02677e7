"""Read and validate the saved outputs of any model."""
