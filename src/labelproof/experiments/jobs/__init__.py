"""Resumable grids of cells, run locally or on a cluster."""
