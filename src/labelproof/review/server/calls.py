"""What the page can ask of a session: JSON in, JSON out."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from labelproof._util.errors import InputError
from labelproof.review.commands import onward, shell
from labelproof.review.session.cards import Cards, Json
from labelproof.review.session.progress import progress
from labelproof.review.session.queue import View
from labelproof.review.session.session import Answer, Session

MOST_TILES, PRELOADED, RECENT = 200, 3, 30


def about(session: Session, asked: Json) -> Json:
    place, snapshot = session.place, session.material.snapshot
    return {
        "name": Path(snapshot.data.name).name or snapshot.data.name,
        "rows": len(snapshot.data),
        "images": session.material.shown.kind == "images",
        "labelling": snapshot.picks is not None,
        "file": snapshot.export_name,
        "store": str(place.answers),
        "reopen": shell("review", place.path),
        "steps": [step._asdict() for step in onward(place, snapshot)],
    }


def look(session: Session, asked: Json) -> Json:
    """The state of the review, with the rows that `show` asks for.

    `show` has a `view` and an `offset`, and perhaps a number of `tiles` for a grid. `position`
    asks for that row's card, and `refresh` for the answers of tiles that are already shown.
    """
    show, queue = _field(asked, "show", dict, {}), session.queue()
    view = View(**{k: _field(show.get("view", {}), k, str, v) for k, v in vars(View()).items()})
    cards, ledger = Cards(queue, view), session.ledger
    recent = queue.rows(View("answered"))[:RECENT].tolist()
    state = {
        "classes": ledger.names,
        "learning": session.learning,
        "progress": progress(queue),
        "recent": [cards.brief(position) for position in recent],
    }
    if "refresh" in show:
        shown = [_position(session, one) for one in _field(show, "refresh", list)[:MOST_TILES]]
        return state | {"refreshed": [cards.tile(position) for position in shown]}
    if "view" not in show:
        return state
    rows, offset = queue.rows(view), max(0, _field(show, "offset", int, 0))
    if "tiles" in show:
        count = int(np.clip(_field(show, "tiles", int), 1, MOST_TILES))
        offset = offset if offset < len(rows) else 0
        tiles = [cards.tile(position) for position in rows[offset : offset + count].tolist()]
        return state | {"total": len(rows), "offset": offset, "tiles": tiles}
    # In a list that keeps a row once it is answered, moving on means passing it.
    passed = _field(show, "past", int, -1)
    offset += passed >= 0 and (view.kind == "answered" or passed in rows[offset : offset + 1])
    ahead = rows[offset : offset + 1 + PRELOADED].tolist()
    if "position" in show:
        ahead.insert(0, _position(session, show["position"]))
    card = cards.card(ahead[0]) if ahead else None
    return state | {"total": len(rows), "offset": offset, "card": card, "ahead": ahead[1:]}


def answer(session: Session, asked: Json) -> Json:
    answers = [
        Answer(
            _field(one, "position", int),
            _field(one, "verdict", str),
            _field(one, "label", str, ""),
            _field(one, "seen", (int, float)),
        )
        for one in _field(asked, "answers", list)[:MOST_TILES]
    ]
    when = session.answer(answers, _field(asked, "copies", bool, True))
    return look(session, asked) | {"undo": when}


def undo(session: Session, asked: Json) -> Json:
    position = session.undo(_field(asked, "undo", float))
    show = _field(asked, "show", dict, {}) | {"position": position}
    return look(session, {"show": show}) | {"undone": position}


CALLS: dict[str, Callable[[Session, Json], Json]] = {
    call.__name__: call for call in (about, look, answer, undo)
}


def _position(session: Session, value: object) -> int:
    return session.check_position(_field({"position": value}, "position", int))


def _field(asked: object, name: str, kind: type | tuple[type, ...], default: object = None) -> Any:
    value = asked.get(name, default) if isinstance(asked, dict) else None
    if not isinstance(value, kind):
        raise InputError(f"The request has no usable {name!r}.")
    return value
