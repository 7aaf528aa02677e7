"""A file per learner."""
