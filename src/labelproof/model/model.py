"""A trained model: all that is needed to go from a user's rows to decisions."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.cache import without_caching
from labelproof.auditing.decisions.novelty import Novelty
from labelproof.auditing.decisions.thresholds import Thresholds
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.softmax import log_odds_against
from labelproof.features.contract import Encoder
from labelproof.features.winsorise import Winsorised
from labelproof.io.dataset import Column, Columns, Dataset, Label
from labelproof.io.digest import digest
from labelproof.io.labels import class_names, with_classes
from labelproof.io.read import Labels, Source, read_batches, read_dataset
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.model.kept import Kept
from labelproof.model.predictor import Predictor
from labelproof.model.reasons import Encoded, for_review

_BATCH = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """From `labelproof.train` or `labelproof.load`. Several threads may use one at once.

    Public: `classes`, `predict` and `predict_proba`.
    """

    classes: tuple[Label, ...]
    schema: Schema
    encoder: Encoder
    predictor: Predictor
    novelty: Novelty
    thresholds: Thresholds
    record: Mapping[str, Any] = field(default_factory=dict)
    device: str = "auto"

    def __repr__(self) -> str:
        return f"<labelproof model: {len(self.classes)} classes, on {self.schema.kind}>"

    def predict(
        self,
        data: Source,
        *,
        probabilities: bool = False,
        keep: Column | Iterable[Column] | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """For each input: `row`, (`id`), `label`, `confidence`, `novelty`, `decision`, `reason`.

        `data` is what `train` takes, a dict for one row, or a list of dicts. A DataFrame keeps its
        index. `probabilities` adds `p_CLASS` for each class, and `keep` copies columns of `data`.
        The other keywords say how a table file is written, if it is misread.
        """
        dialect = Dialect(separator, decimal, header_row, sheet, encoding)
        parts = list(self.predict_batches(data, probabilities, keep, dialect))
        return _indexed(parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True), data)

    def predict_proba(
        self,
        data: Source,
        *,
        separator: str | None = None,
        decimal: str | None = None,
        header_row: int | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Each input's probability of each class. The columns are `classes`."""
        batches = self._encoded(data, (), Dialect(separator, decimal, header_row, sheet, encoding))
        logits = [self.predictor(self._tamed(batch.x), self.device).logits for batch in batches]
        probs = _softmax(np.concatenate(logits))
        return _indexed(pd.DataFrame(probs, columns=list(self.classes)), data)

    def predict_batches(
        self,
        data: Source,
        probabilities: bool = False,
        keep: Column | Iterable[Column] | None = None,
        dialect: Dialect = GUESSED,
    ) -> Iterator[pd.DataFrame]:
        """`predict` in parts, so that a table need not fit in memory."""
        copied = Columns.of(ignore=keep).ignore
        kept = Kept(data, copied, dialect, _BATCH)
        for batch in self._encoded(data, copied, dialect, mark_unread=True):
            rows, outputs = batch.data, self.score(batch.x)
            probs, decisions = _softmax(outputs.logits), self.decide(outputs)
            columns = {"row": rows.rows} | ({} if rows.ids is None else {"id": rows.ids})
            columns |= {
                "label": self._labels[outputs.logits.argmax(axis=1)],
                "confidence": probs.max(axis=1),
                "novelty": outputs.model_scores["novelty"],
                "decision": decisions,
                "reason": self._reasons(batch, outputs.logits, decisions),
            }
            if probabilities:
                columns |= {f"p_{one}": p for one, p in zip(self.classes, probs.T, strict=True)}
            if rows.unread is not None:
                columns |= _unanswered(columns, rows.unread)
            yield pd.DataFrame(columns | kept(rows, columns) if copied else columns, copy=False)

    def read(self, source: Source, labels: Labels = "optional", name: str | None = None) -> Dataset:
        """Read rows as the training data was read, with labels numbered by `classes`."""
        data = read_dataset(source, self.schema.columns, labels=labels, like=self.schema, name=name)
        return with_classes(data, self.classes)

    def outputs(self, data: Dataset, odin: bool = False) -> Outputs:
        """What the audit takes. `odin` costs a backward pass, which trees do not have."""
        x = self._as_given(data)
        outputs = self.score(x)
        scores = dict(outputs.model_scores)
        if odin and self.predictor.trees is None:
            from labelproof.auditing.adapters.probe import odin_scores

            scores["odin"] = odin_scores(self.predictor.module, self._tamed(x), self.device)
        return replace(outputs, y=data.y, model_scores=scores, digest=digest(data))

    def score(self, x: np.ndarray) -> Outputs:
        """Logits, features and novelty of encoded rows. Only novelty sees a wild cell as it is."""
        outputs = self.predictor(self._tamed(x), self.device)
        return replace(outputs, model_scores={"novelty": self.novelty(x, outputs)})

    def decide(self, outputs: Outputs) -> np.ndarray:
        doubt = log_odds_against(outputs.logits)
        return self.thresholds.decide(outputs.model_scores["novelty"], doubt)

    @property
    def _as_given(self) -> Encoder:
        return self.encoder.as_given if isinstance(self.encoder, Winsorised) else self.encoder

    def _tamed(self, x: np.ndarray) -> np.ndarray:
        return self.encoder.winsorise(x) if isinstance(self.encoder, Winsorised) else x

    @cached_property
    def _labels(self) -> np.ndarray:
        return class_names(self.classes, np.arange(len(self.classes)))

    def _encoded(
        self, data: Source, keep: tuple[str, ...], dialect: Dialect, mark_unread: bool = False
    ) -> Iterator[Encoded]:
        columns = replace(self.schema.columns, ignore=(*self.schema.columns.ignore, *keep))
        noted: set[int] = set()
        for rows in read_batches(
            data, columns, like=self.schema, rows=_BATCH, dialect=dialect, mark_unread=mark_unread
        ):
            with without_caching():
                batch = Encoded(rows, self._as_given(rows), self._as_given)
            batch.note_categories(noted)
            yield batch

    def _reasons(self, batch: Encoded, logits: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        reasons = np.full(len(decisions), "", object)
        if len(rows := np.flatnonzero(decisions == "review")):
            reasons[rows] = for_review(logits[rows], self.classes, self.thresholds)
        if len(rows := np.flatnonzero(decisions == "reject")):
            reasons[rows] = batch.for_reject(rows, self.novelty.far_dimension(batch.x[rows]))
        return reasons


def _softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy's would take longer to import than a row takes to predict."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True).astype(np.float64))
    return odds / odds.sum(axis=1, keepdims=True)


def _unanswered(columns: Mapping[str, Any], faults: np.ndarray) -> dict[str, np.ndarray]:
    """A row whose image cannot be read is rejected, and shows nothing of its stand-in."""
    blanks: dict[str, Any] = {"label": None, "decision": "reject", "reason": faults}
    return {
        name: np.where(faults != "", blanks.get(name, np.nan), values)
        for name, values in columns.items()
        if name not in ("row", "id")
    }


def _indexed(table: pd.DataFrame, like: Source) -> pd.DataFrame:
    if isinstance(like, pd.DataFrame | pd.Series):
        table.index = like.index
    return table
