"""Choosing rows to label, and paired studies of whether that beats random picking."""
