"""Rows as JSON for the page. No hint of a blind row's label leaves the server."""

from typing import Any

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED
from labelproof.review.session.queue import Queue, View

Json = dict[str, Any]

SIMILAR, SHOWN_COPIES, LIKELIEST, TILE_CELLS = 6, 6, 10, 4
TILE_TEXT, DETAIL_TEXT = 300, 20_000


class RowViews:
    """Three views of a row, each of which extends the last: `status`, `tile` and `detail`."""

    def __init__(self, queue: Queue, view: View) -> None:
        self._data, self._log, self._ranking = queue.data, queue.log, queue.ranking
        self._blind = queue.blind(view)
        self._given = np.where(self._blind, UNLABELLED, queue.data.given)

    def status(self, position: int) -> Json:
        return {
            "position": position,
            "row": int(self._data.dataset.rows[position]),
            "given": self._name(self._given[position]),
            "answer": self._name(self._log.answers[position]),
            "dropped": bool(self._log.dropped[position]),
            "skipped": bool(self._log.skipped[position]),
            "time": float(self._log.time[position]),
        }

    def tile(self, position: int) -> Json:
        ids, image = self._data.dataset.ids, self._data.shown.kind == "images"
        blind, given = bool(self._blind[position]), int(self._given[position])
        ranking, cells = None if blind else self._ranking, self._data.cells.of(position, given, [])
        return self.status(position) | {
            # An image's id is its path, which starts with its class.
            "id": None if ids is None or (blind and image) else str(ids[position]),
            "blind": blind,
            "suggested": ranking and self._name(ranking.alternative[position]),
            "p_wrong": float(ranking.p_wrong[position]) if ranking and given >= 0 else None,
            "image": image,
            "texts": self._texts(position, TILE_TEXT),
            "cells": sorted(cells, key=lambda cell: cell["unusual"] is None)[:TILE_CELLS],
            "copies": int(self._data.set_size[position]) - 1,
        }

    def detail(self, position: int) -> Json:
        data, log, view = self._data, self._log, self.tile(position)
        names = [name for name in (view["given"], view["suggested"]) if name is not None]
        compared = [log.names.index(name) for name in names]
        view |= {
            "texts": self._texts(position, DETAIL_TEXT),
            "cells": data.cells.of(position, int(self._given[position]), compared),
            "compared": names,
            "hidden_cells": data.cells.hidden,
            "outlier": "outliers" in data.flags and bool(data.flags["outliers"][position]),
        }
        if view["blind"]:
            return view | {"likeliest": [], "votes": [], "similar": [], "copy_tiles": []}
        labelled = ((self._given != UNLABELLED) | (log.answers != UNLABELLED)) & ~log.dropped
        return view | {
            "likeliest": self._likeliest(position),
            "votes": self._votes(position),
            "similar": [self.tile(at) for at in data.similar(position, labelled, SIMILAR)],
            "copy_tiles": [self.tile(at) for at in data.copies(position)[:SHOWN_COPIES]],
        }

    def _likeliest(self, position: int) -> list[Json]:
        if self._ranking is None:
            return []
        probs = self._ranking.probabilities(position)
        top = dict.fromkeys([*np.argsort(-probs, kind="stable")[:LIKELIEST], self._given[position]])
        return [{"label": self._name(k), "p": float(probs[k])} for k in top if k != UNLABELLED]

    def _votes(self, position: int) -> list[Json]:
        """Who voted for each class, commonest first."""
        voters: dict[int, list[str]] = {}
        if (votes := self._data.snapshot.annotations.votes) is not None:
            for vote in np.flatnonzero((votes.rows == position) & (votes.labels != UNLABELLED)):
                voters.setdefault(votes.labels[vote], []).append(
                    votes.names[votes.annotators[vote]]
                )
        ranked = sorted(voters.items(), key=lambda entry: -len(entry[1]))
        return [{"label": self._name(label), "by": by} for label, by in ranked]

    def _texts(self, position: int, longest: int) -> list[Json]:
        x, names = self._data.dataset.x, self._data.dataset.columns.text
        texts = {n: str(x[n].iat[position]) for n in names} if isinstance(x, pd.DataFrame) else {}
        return [
            {"name": name, "text": text[:longest] + "…" * (len(text) > longest)}
            for name, text in texts.items()
        ]

    def _name(self, label: int) -> str | None:
        return None if label == UNLABELLED else self._log.names[label]
