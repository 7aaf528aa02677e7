"""Sizes past which input is refused. Each is far above real use."""

MOST_CLASSES = 2_000
MOST_COLUMNS = 20_000
MOST_PIXELS = 120_000_000
MOST_UNPACKED_BYTES = 16 * 2**30
