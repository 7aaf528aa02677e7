"""The benchmark's page, and its files for a paper."""
