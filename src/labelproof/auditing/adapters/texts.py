"""Sentences and tables of text as batches for a transformers classifier."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, muted_notes, quoted, warn
from labelproof._util.options import option
from labelproof._util.progress import track
from labelproof.auditing.adapters import hub
from labelproof.auditing.adapters.probe import Batch
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.read import read_dataset
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import Dialect
from labelproof.io.tables.roles import resolve

TEXTS_PER_BATCH = 16


class TextRows:
    """One set's texts, a column or a pair of columns. Batches hold texts of like length.

    `order` is the rows' order in the batches. `data` is the set as it was read, if it is a table.
    """

    def __init__(
        self, columns: list[list[str]], name: str, model: "TextModel", data: Dataset | None, y: Any
    ) -> None:
        self._columns, self._name, self._model, self.data, self.y = columns, name, model, data, y
        lengths = [sum(map(len, row)) for row in zip(*columns, strict=True)]
        self.order = np.argsort(lengths, kind="stable")
        self.digest = f"inputs:{hashlib.sha256(json.dumps(columns).encode()).hexdigest()}"

    def __iter__(self) -> Iterator[Batch]:
        limit, cut = self._model.max_tokens, 0
        starts = range(0, len(self.order), TEXTS_PER_BATCH)
        for start in track(starts, f"Running the model on {self._name}"):
            rows = self.order[start : start + TEXTS_PER_BATCH]
            tokens = self._model.tokenizer(
                *([column[row] for row in rows] for column in self._columns),
                padding=True,
                truncation=True,
                max_length=limit,
                return_attention_mask=True,
                return_tensors="pt",
            )
            cut += int((tokens["attention_mask"].sum(dim=1) >= limit).sum())
            yield dict(tokens), None
        if cut:
            warn(
                f"{self._name}: {cut:,} of {len(self.order):,} texts reach the model's limit of "
                f"{limit:,} tokens, and it reads no further."
            )


class TextModel:
    """Reads each set for a text classifier. Tables are read as the first one was."""

    def __init__(self, module: Any, columns: Columns, dialect: Dialect) -> None:
        self._module, self._columns, self._dialect = module, columns, dialect
        self._like: Schema | None = None

    @cached_property
    def tokenizer(self) -> Any:
        return hub.tokenizer(self._module)

    @property
    def max_tokens(self) -> int:
        positions = getattr(self._module.config, "max_position_embeddings", 0)
        # A tokenizer with no limit says 1e30, and a model with none says -1 or nothing.
        return min(self.tokenizer.model_max_length, positions if positions > 0 else 2**16)

    def rows(self, source: Any, name: str) -> TextRows | None:
        """None if the source is not text, as when it is tokenised already."""
        y = None
        if isinstance(source, tuple) and len(source) == 2 and not isinstance(source[0], str):
            source, y = source
        if isinstance(source, str | os.PathLike | pd.DataFrame):
            like = self._like = self._like or self._schema(source, name)
            data = read_dataset(source, like.columns, like=like, name=name, dialect=self._dialect)
            table = pd.DataFrame(data.x)
            return TextRows([_texts(table[one]) for one in like.features], name, self, data, y)
        listed = isinstance(source, list | tuple | np.ndarray | pd.Series)
        if listed and any(isinstance(item, str) for item in source):
            return TextRows([_texts(source)], name, self, None, y)
        return None

    def _schema(self, source: Any, name: str) -> Schema:
        """The text columns as the only features, so that no other column need be in each set."""
        with muted_notes():  # they would be about columns that the model never reads
            data = read_dataset(source, self._columns, name=name, dialect=self._dialect)
        if not isinstance(data.x, pd.DataFrame):
            raise InputError(f"The model reads text, but {name} holds {data.kind}. Give a table.")
        header = data.header or tuple(data.x.columns)
        words = tuple(data.x.select_dtypes(exclude="number").columns)
        named = resolve(self._columns, header, name).text
        chosen = named or data.columns.text or words
        if not 1 <= len(chosen) <= (2 if named else 1):
            raise InputError(
                f"Name the column of {name} that the model reads with {option('text')}: one text, "
                f"or a pair. Its columns are {quoted(header)}."
            )
        others = tuple(one for one in header if one not in (*chosen, data.columns.label))
        columns = replace(data.columns, id=None, ignore=others, text=chosen)
        return Schema("table", columns, header, chosen)


def _texts(cells: Any) -> list[str]:
    return ["" if pd.isna(cell) else str(cell) for cell in cells]
