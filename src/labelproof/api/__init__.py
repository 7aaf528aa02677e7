"""Each command as a Python function: read the input, do the work, write the files."""
