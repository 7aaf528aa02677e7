"""Rows as a page shows them."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.images.files import as_rgb
from labelproof.io.preview import preview_columns
from labelproof.labels.findings import Findings

COLUMNS_SHOWN, LONGEST_TEXT, THUMBNAIL = 8, 240, 128


def shown_rows(findings: Findings, positions: np.ndarray) -> list[dict[str, Any]]:
    data, found = findings.data, findings.issues
    few, labels = data.take(positions), found.annotations.labels
    cells, first = preview_columns(few), findings.row_checks.first_copy
    return [
        {
            "row": int(data.rows[at]),
            "id": None if data.ids is None else data.ids[at],
            "given": None if labels[at] == UNLABELLED else data.classes[labels[at]],
            "alternative": data.classes[found.alternative[at]],
            "p_wrong": None if np.isnan(found.p_wrong[at]) else float(found.p_wrong[at]),
            "set": int(first[at]),
            "picture": _picture(few, place) if data.kind == "images" else None,
            "text": _text(cells.iloc[[place]].astype(object).iloc[0], data) if cells.size else "",
        }
        for place, at in enumerate(positions)
    ]


def _text(cells: pd.Series, data: Dataset) -> str:
    parts = [
        str(cell) if name in data.columns.text else f"{name}: {_spelt(cell)}"
        for name, cell in cells.dropna().head(COLUMNS_SHOWN).items()
    ]
    text = " · ".join(parts)
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"


def _spelt(cell: object) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell)


def _picture(data: Dataset, position: int) -> str:
    image, buffer = Image.fromarray(as_rgb(data.x[position])), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
