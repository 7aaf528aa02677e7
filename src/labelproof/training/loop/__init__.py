"""The one training loop, and what a learner sees of it."""
