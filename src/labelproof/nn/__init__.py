"""Networks, each a feature extractor and a linear head, and batched augmentation."""
