"""The two papers' experiments: the learner benchmark and the labelling study."""
