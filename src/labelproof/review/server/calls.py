"""The page's calls to a session: JSON in, JSON out."""

from pathlib import Path

from pydantic import BaseModel, Field

from labelproof.review.commands import next_steps, shell
from labelproof.review.session.progress import progress
from labelproof.review.session.queue import View
from labelproof.review.session.row_views import Json, RowViews
from labelproof.review.session.session import Answer, Session

MOST_TILES, PRELOADED, RECENT = 200, 3, 30


class Show(BaseModel, strict=True):
    """The rows to send back: those of `view` from `offset`, as a grid of `tiles` or one by one."""

    view: View | None = None
    offset: int = Field(default=0, ge=0)
    tiles: int | None = Field(default=None, ge=1, le=MOST_TILES)
    position: int | None = None  # a row to open first
    past: int | None = None  # a row to move on from
    refresh: list[int] | None = Field(default=None, max_length=MOST_TILES)  # tiles now shown


class Call(BaseModel, strict=True):
    run_id: str | None = None
    show: Show = Show()
    answers: list[Answer] = Field(default=[], max_length=MOST_TILES)
    copies: bool = True
    undo: float = 0.0


def about(session: Session, call: Call) -> Json:
    paths, snapshot = session.paths, session.data.snapshot
    return {
        "name": Path(snapshot.data.name).name or snapshot.data.name,
        "images": session.data.shown.kind == "images",
        "labelling": snapshot.picks is not None,
        "file": snapshot.export_name,
        "store": str(paths.answers),
        "reopen": shell("review", paths.path),
        "steps": [step._asdict() for step in next_steps(paths, snapshot)],
    }


def look(session: Session, call: Call) -> Json:
    """The state of the review, with the rows that `call.show` asks for."""
    show, queue = call.show, session.queue()
    views = RowViews(queue, show.view or View())
    state = {
        "classes": session.log.names,
        "refitting": session.refitting,
        "progress": progress(queue),
        "recent": [views.status(at) for at in queue.rows(View("answered"))[:RECENT].tolist()],
    }
    if show.refresh is not None:
        return state | {
            "refreshed": [views.tile(session.checked_position(p)) for p in show.refresh]
        }
    if show.view is None:
        return state
    rows, offset = queue.rows(show.view), show.offset
    if show.tiles is not None:
        offset = offset if offset < len(rows) else 0
        tiles = [views.tile(position) for position in rows[offset : offset + show.tiles].tolist()]
        return state | {"total": len(rows), "offset": offset, "tiles": tiles}
    if show.past is not None:  # in a list that keeps an answered row, moving on means passing it
        offset += show.view.kind == "answered" or show.past in rows[offset : offset + 1]
    ahead = rows[offset : offset + 1 + PRELOADED].tolist()
    if show.position is not None:
        ahead.insert(0, session.checked_position(show.position))
    detail = views.detail(ahead[0]) if ahead else None
    return state | {"total": len(rows), "offset": offset, "detail": detail, "ahead": ahead[1:]}


def answer(session: Session, call: Call) -> Json:
    when = session.answer(call.answers, call.copies)
    return look(session, call) | {"undo": when}


def undo(session: Session, call: Call) -> Json:
    call.show.position = session.undo(call.undo)
    return look(session, call) | {"undone": call.show.position}


CALLS = {call.__name__: call for call in (about, look, answer, undo)}
