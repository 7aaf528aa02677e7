"""Moved to `recipe`."""

from labelproof.training.auto.recipe import held_out_net_scores

__all__ = ["held_out_net_scores"]
