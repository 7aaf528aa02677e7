"""The files of a review: a snapshot of the run, and the log of answers."""
