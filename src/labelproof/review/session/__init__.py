"""A review in progress, with no word of HTTP: the queue, the answers and what is shown."""
