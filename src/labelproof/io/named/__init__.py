"""Public data sets by name, from their makers' own files."""
