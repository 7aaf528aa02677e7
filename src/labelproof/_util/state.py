"""How a fitted part describes itself for saving."""

from typing import Any

State = dict[str, Any]
"""Nested dicts and lists whose leaves are JSON values or numeric NumPy arrays.

A part gives one from `state()` and is rebuilt by `from_state(state)`. The model's store puts the
arrays in `model.safetensors` and the rest in `model.json`, so nothing is ever pickled.
"""
