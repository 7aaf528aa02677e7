"""Templates to one self-contained HTML page."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from labelproof import __version__

UNDEFINED = "n/a"
_HERE = Path(__file__).parent


def percent(value: float | None, digits: int = 1) -> str:
    return UNDEFINED if value is None else f"{value:.{digits}%}"


def number(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:,.{digits}f}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader([_HERE, _HERE.parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, number=number, count="{:,}".format)
    environment.globals.update(version=__version__)
    return environment


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill a template, named by its path below `report` or `labelproof`. Every value is escaped."""
    path.write_text(_templates().get_template(template).render(values), encoding="utf-8")
