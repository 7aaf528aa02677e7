"""Changing labels and dropping rows in each format of table file."""
