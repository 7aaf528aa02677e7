"""A table's column of free text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from labelproof._util.state import State
from labelproof.features.scaling import VectorEncoder, spread_rows

_SCALED_ROWS = 500  # all dimensions share one unit, so few rows fix it
_COLUMNS_WORTH = 16
"""Beside other columns, a text varies as much as this many numbers, or it would drown them."""


class TextModel(Protocol):
    def embed(self, texts: Sequence[str]) -> np.ndarray: ...

    def state(self) -> State: ...


@dataclass(frozen=True)
class Text:
    model: TextModel
    scaler: VectorEncoder

    @classmethod
    def fit(
        cls, column: pd.Series, name: str | None, size: int | None, device: str, *, alone: bool
    ) -> "Text":
        texts = column.tolist()
        model: TextModel
        if name in (None, "tfidf"):
            from labelproof.features.tfidf import Tfidf

            model = Tfidf.fit(texts, size)
        else:
            from labelproof.features.sentences import SentenceModel

            model = SentenceModel.find(str(name), size, device)
        sample = model.embed([texts[row] for row in spread_rows(len(texts), _SCALED_ROWS)])
        scaler = VectorEncoder.fit(sample, embeddings=True)
        shrink = 1 if alone else max(1, np.sqrt(sample.shape[1] / _COLUMNS_WORTH))
        return cls(model, replace(scaler, unit=scaler.unit * shrink))

    @property
    def width(self) -> int:
        return len(self.scaler.mean)

    def __call__(self, column: pd.Series) -> np.ndarray:
        return self.scaler.scale(self.model.embed(column.tolist()))

    def state(self) -> State:
        return {"type": "text", "model": self.model.state(), "scaler": self.scaler.state()}

    @classmethod
    def from_state(cls, state: State, device: str) -> "Text":
        scaler = VectorEncoder.from_state(state["scaler"])
        if state["model"]["type"] == "tfidf":
            from labelproof.features.tfidf import Tfidf

            return cls(Tfidf.from_state(state["model"]), scaler)
        from labelproof.features.sentences import SentenceModel

        return cls(SentenceModel.from_state(state["model"], device), scaler)
