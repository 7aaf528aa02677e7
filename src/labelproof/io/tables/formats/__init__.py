"""Each format of table file, as a stream of raw cells."""
