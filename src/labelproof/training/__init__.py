"""Training on noisy labels: the one loop, its parts, and the learners made of them."""
