"""Reading data: a source opens as a table or arrays, and becomes a `Dataset`."""
