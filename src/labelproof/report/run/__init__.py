"""The report and printed summary of `train`."""
