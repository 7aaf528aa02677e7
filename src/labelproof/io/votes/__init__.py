"""Annotators' votes, from tables and from labelling tools."""
