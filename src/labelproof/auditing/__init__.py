"""OOD scores, metrics and decision thresholds, from the outputs of a frozen classifier."""
