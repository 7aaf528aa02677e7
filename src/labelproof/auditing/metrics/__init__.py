"""Metrics of predictions, of OOD detection, of uncertainty collapse and of feature geometry."""
