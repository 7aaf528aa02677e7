"""A review in progress, apart from HTTP: the queue, the answers and the row views."""
