"""The accuracy-and-OOD benchmark: a grid file, its cells, their tables, and the claims' tests."""
