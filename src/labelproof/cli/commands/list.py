"""`labelproof list`."""

import textwrap
from collections.abc import Iterable

import typer

from labelproof._util.errors import lacks_torch, warn


def command() -> None:
    """List the learners, nets, scores, strategies and named data sets, plug-ins included."""
    from labelproof.active.round import strategies
    from labelproof.auditing.scores.contract import scores
    from labelproof.io.named.catalogue import NAMED_SETS

    families: dict[str, Iterable[str]] = {}
    try:
        from labelproof.nn.registry import nets
        from labelproof.training.contract import learners

        families |= {"Learners": list(learners), "Nets": list(nets)}
    except ModuleNotFoundError as error:
        if not lacks_torch(error):
            raise
        warn("The learners and nets need PyTorch, which is not installed. Run: pip install torch")
    families |= {"Scores": scores, "Strategies": strategies, "Data sets": NAMED_SETS}
    for title, names in families.items():
        lines = textwrap.TextWrapper(
            initial_indent=f"{title:12}", subsequent_indent=" " * 12, break_on_hyphens=False
        )
        typer.echo(lines.fill(", ".join(sorted(names))))
