"""Rows as the page shows them. No hint of a blind row's label leaves the server."""

from typing import Any

import numpy as np
import pandas as pd

from labelproof.io.dataset import UNLABELLED
from labelproof.review.session.cells import Cells
from labelproof.review.session.queue import Queue, View

Json = dict[str, Any]

SIMILAR, SHOWN_COPIES, LIKELIEST, TILE_CELLS = 6, 6, 10, 4
TILE_TEXT, CARD_TEXT = 300, 20_000


class Cards:
    """A tile is a row in brief. A card is a tile with all that helps to judge it."""

    def __init__(self, queue: Queue, view: View) -> None:
        self._queue, self._material, self._ledger = queue, queue.material, queue.ledger
        self._cells: Cells = queue.material.cells
        self._blind = queue.blind(view)

    def tile(self, position: int) -> Json:
        data, ranking = self._material.data, self._queue.ranking
        blind, given = bool(self._blind[position]), self._given(position)
        # An image's id is its path, which starts with its class.
        named = data.ids is not None and not (blind and self._material.shown.kind == "images")
        judged = ranking is not None and not blind
        cells = self._cells.of(position, given, [])
        return {
            **self.brief(position),
            "id": str(data.ids[position]) if data.ids is not None and named else None,
            "blind": blind,
            "suggested": self._name(ranking.alternative[position]) if ranking and judged else None,
            "p_wrong": float(ranking.p_wrong[position])
            if ranking and judged and given >= 0
            else None,
            "image": self._material.shown.kind == "images",
            "texts": self._texts(position, TILE_TEXT),
            "cells": sorted(cells, key=lambda cell: cell["unusual"] is None)[:TILE_CELLS],
            "copies": int(self._material.set_size[position]) - 1,
        }

    def brief(self, position: int) -> Json:
        ledger = self._ledger
        return {
            "position": position,
            "row": int(self._material.data.rows[position]),
            "given": self._name(self._given(position)),
            "answer": self._name(ledger.answers[position]),
            "dropped": bool(ledger.dropped[position]),
            "skipped": bool(ledger.skipped[position]),
            "time": float(ledger.time[position]),
        }

    def card(self, position: int) -> Json:
        material, card = self._material, self.tile(position)
        names = [name for name in (card["given"], card["suggested"]) if name is not None]
        compared = [self._ledger.names.index(name) for name in names]
        card |= {
            "texts": self._texts(position, CARD_TEXT),
            "cells": self._cells.of(position, self._given(position), compared),
            "compared": names,
            "hidden_cells": self._cells.hidden,
            "outlier": "outliers" in material.problems
            and bool(material.problems["outliers"][position]),
        }
        if card["blind"]:
            return card | {"likeliest": [], "votes": [], "similar": [], "copy_tiles": []}
        has_label = (material.given != UNLABELLED) | (self._ledger.answers != UNLABELLED)
        similar = material.similar(
            position, has_label & ~self._blind & ~self._ledger.dropped, SIMILAR
        )
        voters = material.voters(position).items()
        return card | {
            "likeliest": self._likeliest(position),
            "votes": [{"label": self._name(label), "by": by} for label, by in voters],
            "similar": [self.tile(at) for at in similar.tolist()],
            "copy_tiles": [
                self.tile(at) for at in material.copies(position)[:SHOWN_COPIES].tolist()
            ],
        }

    def _likeliest(self, position: int) -> list[Json]:
        if self._queue.ranking is None:
            return []
        probs = self._queue.ranking.probabilities(position)
        top = np.argsort(-probs, kind="stable")[:LIKELIEST].tolist()
        shown = dict.fromkeys([*top, *[self._given(position)] * (self._given(position) >= 0)])
        return [{"label": self._name(label), "p": float(probs[label])} for label in shown]

    def _texts(self, position: int, longest: int) -> list[Json]:
        data = self._material.data
        if not isinstance(data.x, pd.DataFrame):
            return []
        texts = {name: str(data.x[name].iat[position]) for name in data.columns.text}
        return [
            {"name": name, "text": text[:longest] + "…" * (len(text) > longest)}
            for name, text in texts.items()
        ]

    def _given(self, position: int) -> int:
        return UNLABELLED if self._blind[position] else int(self._material.given[position])

    def _name(self, label: int) -> str | None:
        return None if label == UNLABELLED else self._ledger.names[label]
