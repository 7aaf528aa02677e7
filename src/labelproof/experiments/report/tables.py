"""Tables of entries as HTML, Markdown and LaTeX. Users' names stay text in each."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: "{" + char + "}" for char in "[]*"}  # After \\, these would be read as its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)
_PANEL_COLUMNS, _MOST_UNSCALED_COLUMNS = 9, 4


@dataclass(frozen=True)
class Entry:
    """A cell's text, the detail that follows it in small type, and "bold" or "underline"."""

    text: str
    detail: str = ""
    mark: str = ""


def to_html(entries: pd.DataFrame) -> Markup:
    styles = {"bold": "<b>{}</b>", "underline": "<u>{}</u>", "detail": "<br><small>{}</small>"}
    panels = (_styled(panel, html.escape, styles).reset_index() for panel in _panels(entries))
    tables = (panel.to_html(index=False, escape=False, border=0) for panel in panels)
    return Markup("".join(f'<div class="scroll">{table}</div>' for table in tables))


def to_markdown(entries: pd.DataFrame, caption: str) -> str:
    styles = {"bold": "**{}**", "underline": "<ins>{}</ins>", "detail": " {}"}
    table = _styled(entries, _markdown_text, styles)
    heads = ["Learner", *(" ".join(head).strip() for head in table)]
    rows = [heads, [":--", *["--:"] * table.shape[1]], *table.itertuples()]
    return f"{_markdown_text(caption)}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_latex(entries: pd.DataFrame, caption: str, label: str) -> str:
    """A float for `\\input`."""
    styles = {"bold": r"\textbf{{{}}}", "underline": r"\underline{{{}}}"}
    styles["detail"] = r"\,{{\scriptsize {}}}"
    lines = [r"% Needs \usepackage{booktabs,graphicx}.", r"\begin{table}", r"\centering"]
    lines += [rf"\caption{{{_latex_text(caption)}}}", rf"\label{{tab:{label}}}"]
    for panel in _panels(entries):
        form = {"column_format": "l" + "r" * panel.shape[1], "multicol_align": "c", "hrules": True}
        tabular = _styled(panel, _latex_text, styles).style.to_latex(**form).strip()
        wide = panel.shape[1] > _MOST_UNSCALED_COLUMNS
        lines.append(rf"\resizebox{{\linewidth}}{{!}}{{{tabular}}}\par" if wide else tabular)
    return "\n".join([*lines, r"\end{table}", ""])


def _panels(entries: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Parts that fit a page, to stand one above the other. Each omits its empty rows."""
    for start in range(0, entries.shape[1], _PANEL_COLUMNS):
        yield entries.iloc[:, start : start + _PANEL_COLUMNS].dropna(how="all")


def _styled(entries: pd.DataFrame, escape: Callable[[str], str], styles: dict) -> pd.DataFrame:
    def text(entry: Entry | float) -> str:
        if not isinstance(entry, Entry):
            return "n/a"
        shown = styles.get(entry.mark, "{}").format(escape(entry.text))
        lines = entry.detail.splitlines()
        return shown + "".join(styles["detail"].format(escape(line)) for line in lines)

    return entries.map(text).rename(index=escape, columns=escape)


def _markdown_text(text: str) -> str:
    # Not every dialect lets a backslash escape the characters that start HTML or a formula.
    escaped = re.sub(r"([\\`*_\[\]|])", r"\\\1", " ".join(text.split()))
    return re.sub("[&<>$~]", lambda match: f"&#{ord(match[0])};", escaped)


def _latex_text(text: str) -> str:
    return re.sub(r"^-(?=\d)", "$-$", " ".join(text.split()).translate(_LATEX))
