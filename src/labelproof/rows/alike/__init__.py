"""What makes rows copies of each other, for each kind of input."""
