"""Templates to one self-contained HTML page."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from labelproof import __version__

Summary = Mapping[str, Any]  # the contents of run.json, audit.json or compare.json

UNDEFINED = "n/a"
_HERE = Path(__file__).parent


def percent(value: float | None, digits: int = 1) -> str:
    return UNDEFINED if value is None else f"{value:.{digits}%}"


def number(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:,.{digits}f}"


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


_TEMPLATES = Environment(
    loader=FileSystemLoader([_HERE, _HERE.parent]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(percent=percent, number=number, count="{:,}".format)


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill a template, named by its path below `report` or `labelproof`. Every value is escaped."""
    page = _TEMPLATES.get_template(template).render(values, version=__version__)
    path.write_text(page, encoding="utf-8")
