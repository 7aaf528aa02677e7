"""The report and printed summary of `check`, whose parts those of `train` share."""
