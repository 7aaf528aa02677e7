"""Other people's modules, run for an audit."""
