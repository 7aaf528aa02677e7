"""Small runs to review, and a reviewer who needs no browser."""

import warnings
from unittest.mock import patch

import numpy as np
from made_tables import SPECIES, pets

import labelproof
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.session.queue import View
from labelproof.review.session.session import Answer, Session


def probs_of(true, classes=SPECIES, sure=0.9):
    """Out-of-sample probabilities that favour the truth, each row a little differently."""
    odds = np.where(np.asarray(true)[:, None] == classes, sure, (1 - sure) / (len(classes) - 1))
    odds = odds * np.random.default_rng(0).uniform(0.5, 1, odds.shape)
    return odds / odds.sum(axis=1, keepdims=True)


def checked(data, out, true=None, **options):
    """With `true`, no scorer is fitted, which is far quicker."""
    with (
        warnings.catch_warnings(action="ignore", category=labelproof.InputWarning),
        patch("labelproof.api.intake.are_usable", return_value=True),
    ):
        probs = None if true is None else probs_of(true, np.unique(true))
        return labelproof.check(data, probs=probs, out=out, **options)


class Pets:
    """A table file, and the folder of its check."""

    def __init__(self, folder, n=100, ids=True, change=lambda table: table):
        table, self.true = pets(n)
        self.table = change(table if ids else table.drop(columns="id"))
        self.file, self.run = folder / "pets.csv", folder / "run"
        self.columns = {"label": "species", "id": "id" if ids else None}
        self.save(self.table)
        self.wrong = np.flatnonzero(self.table["species"] != self.true)
        self.check()

    def save(self, table):
        table.to_csv(self.file, index=False)

    def check(self, rows=slice(None), out=None, **options):
        """`rows` are the first table's rows that the file holds now."""
        return checked(self.file, out or self.run, self.true[rows], **self.columns | options)


def opened(run, **options):
    return Session(ReviewPaths.required(run), background=False, **options)


def answer_row(session, position, label=None, verdict="label", copies=True):
    seen = float(session.log.time[position])
    return session.answer([Answer(int(position), verdict, str(label), seen)], copies)


def answer_spot_checks(session, true, count=None):
    """The truth answers the first spot checks, all at once."""
    rows = session.data.spot_order[: count or len(session.queue().spots.first)].tolist()
    session.answer([Answer(row, "label", str(true[row])) for row in rows])
    session.refit()
    return rows


def upcoming(session, **view):
    return session.queue().rows(View(**view)).tolist()


def play(session, true, turns):
    """The truth answers the queue. It returns the rows that it was shown."""
    shown = []
    for _ in range(turns):
        shown.append(upcoming(session)[0])
        answer_row(session, shown[-1], true[shown[-1]])
    session.refit()
    return shown


def answers_in(run, key="row", **options):
    """Each answered row's label, or None if it is dropped, as a new session finds them."""
    session = opened(run, **options)
    log, data = session.log, session.data.dataset
    keys = data.rows if key == "row" else data.ids
    return {
        keys[at]: None if log.dropped[at] else log.names[log.answers[at]]
        for at in np.flatnonzero(log.answered)
    }
