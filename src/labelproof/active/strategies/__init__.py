"""Ways to choose the next rows. Every module here adds to the registry in `round.py`."""
