"""What a frozen classifier's outputs say about it. Knows nothing of training."""
