"""A file per command, each with a function `command`. Heavy imports go inside it."""
