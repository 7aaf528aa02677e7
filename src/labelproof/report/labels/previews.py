"""Example rows as a report shows them: a thumbnail, or the first cells."""

import io
from typing import Any

import numpy as np
from PIL import Image

from labelproof.io.dataset import UNLABELLED
from labelproof.io.images.files import as_rgb
from labelproof.io.preview import preview_columns
from labelproof.labels.findings import Findings
from labelproof.report.page import data_uri

COLUMNS_SHOWN, THUMBNAIL = 8, 128


def previews(findings: Findings, positions: np.ndarray) -> list[dict[str, Any]]:
    data, issues, first = findings.data, findings.issues, findings.row_checks.first_copy
    cells, labels = preview_columns(data.take(positions)).astype(object), issues.annotations.labels
    return [
        {
            "row": data.rows[at],
            "id": None if data.ids is None else data.ids[at],
            "given": None if labels[at] == UNLABELLED else data.classes[labels[at]],
            "alternative": data.classes[issues.alternative[at]],
            "p_wrong": issues.p_wrong[at],
            "set": first[at],
            "picture": _thumbnail(data.x[at]) if data.kind == "images" else None,
            "text": " · ".join(
                str(cell) if name in data.columns.text else f"{name}: {_formatted(cell)}"
                for name, cell in row.dropna().head(COLUMNS_SHOWN).items()
            ),
        }
        for at, (_, row) in zip(positions, cells.iterrows(), strict=True)
    ]


def _formatted(cell: object) -> str:
    return f"{cell:g}" if isinstance(cell, float) else str(cell)


def _thumbnail(pixels: np.ndarray) -> str:
    image, buffer = Image.fromarray(as_rgb(pixels)), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(buffer, "PNG")
    return data_uri(buffer.getvalue(), "image/png")
