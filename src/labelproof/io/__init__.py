"""Data sets: their value types, readers and label noise."""
