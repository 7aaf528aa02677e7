"""The parts of the `auto` learner."""
