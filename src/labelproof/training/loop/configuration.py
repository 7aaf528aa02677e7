"""The named ways in which a run departs from the papers, which are about large nets on images."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch

from labelproof.nn.backbones.conv import FAST_NET

WIDE_FROM = 128


@dataclass(frozen=True)
class Configuration:
    """The defaults are the papers'. docs/methods/learners.md gives the reason for each other."""

    name: str = "paper"
    fast_schedule: bool = False  # one cycle at a high rate, whole warm-ups and ramps, and late VMR
    widths: tuple[int, ...] | None = None  # of the fast net
    largest_batch: int = 0  # to which a learner's own batch may grow
    least_lr: float = 0.0
    warm_up_passes: float = math.inf  # the most that a warm-up's 200 steps may take
    pretraining: float = math.inf  # SimCLR's most epochs, as a multiple of the later phases'
    aligns_classes: bool = False
    revises_prior: bool = False
    selects_early: bool = False
    mixmatch_alpha: float = 4.0
    long_bootstrap: bool = False
    br_last_phase: tuple[str, float] = ("autoaugment", 0.2)  # its view, and mixup's α
    dmlp_features: Literal["pretrained", "random", "inputs"] = "pretrained"
    l2b_agreeing_rows: bool = False
    rrl_passes: int = 2
    rrl_floor: float = 1.0
    sop_std: float = 1e-8
    unicon_mixture: bool = False


PAPER = Configuration()
IMAGES = Configuration("images", pretraining=1, aligns_classes=True, long_bootstrap=True)
FAST = replace(IMAGES, name="fastnet", fast_schedule=True, mixmatch_alpha=0.5)
FAST_ON_GPU = replace(FAST, name="fastnet-gpu", widths=(64, 256, 256), largest_batch=512)
PAPER_NARROW = Configuration(
    "paper-narrow", warm_up_passes=3, selects_early=True, dmlp_features="random", rrl_floor=3
)
NARROW = replace(
    PAPER_NARROW,
    name="narrow",
    least_lr=0.1,
    pretraining=1 / 3,
    aligns_classes=True,
    revises_prior=True,
    long_bootstrap=True,
    br_last_phase=("weak", 1),
    l2b_agreeing_rows=True,
    unicon_mixture=True,
)
PAPER_WIDE = Configuration(
    "paper-wide",
    warm_up_passes=2,
    selects_early=True,
    dmlp_features="inputs",
    rrl_passes=1,
    rrl_floor=5,
    sop_std=0.03,
)
WIDE = replace(
    PAPER_WIDE, name="wide", pretraining=1 / 3, aligns_classes=True, br_last_phase=("weak", 1)
)


def choose_configuration(
    shape: tuple[int, ...], net: str, preset: str | None, device: torch.device
) -> Configuration:
    """For stored rows of this shape."""
    if len(shape) == 1:
        own, paper = (WIDE, PAPER_WIDE) if shape[0] >= WIDE_FROM else (NARROW, PAPER_NARROW)
        return paper if preset else own
    if preset or net != FAST_NET:
        return PAPER if preset else IMAGES
    return FAST_ON_GPU if device.type == "cuda" else FAST
