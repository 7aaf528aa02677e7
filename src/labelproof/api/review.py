"""`labelproof review`: check labels in the browser."""

from collections.abc import Callable
from contextlib import closing

from labelproof._util.files import PathLike
from labelproof.review.commands import onward
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.server.serve import serve
from labelproof.review.session.session import Session


def review(
    run: PathLike,
    announce: Callable[[str], None],
    *,
    port: int = 0,
    data: PathLike | None = None,
    images: PathLike | None = None,
) -> str:
    """Serve a run's folder, or a file that `next` wrote, until Ctrl-C. It returns parting words."""
    with closing(Session(ReviewPaths.required(run), data, images)) as session:
        serve(session, port, announce)
    if not (answered := int(session.ledger.answered.sum())):
        return "No row has an answer yet."
    steps = onward(session.place, session.material.snapshot)
    lines = "".join(f"\n  {step.title}:\n    {step.command}" for step in steps)
    return f"Rows with an answer: {answered:,}. To use them:{lines}"
