"""Augmentation of whole batches on their device, with no Python per row."""
