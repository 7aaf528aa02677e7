"""A benchmark's table as Markdown, LaTeX and CSV. Users' names stay text in each."""

import re

import pandas as pd

from labelproof.experiments.bench.tables import Entry, Table

_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # After \\, these would be read as its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
_WIDEST_UNSCALED = 4  # columns of figures that fit a page


def points(value: float, signed: bool = False) -> str:
    """A fraction as a percentage without its sign of per cent. Never minus zero."""
    # NumPy's floats round a near tie another way than Python's.
    return f"{round(100 * float(value), 1) + 0.0:{'+' if signed else ''}.1f}"


def entry_parts(entry: Entry, table: Table) -> tuple[str, str, str]:
    """The mean, its interval's half-width, and a remark on its seeds if they need one."""
    value, interval = entry.estimate.value, entry.estimate.interval
    if value is None:
        return "n/a", "", ""
    # Never "± 0.0", which would read as certainty.
    reach = "" if interval is None else points(max(interval[1] - value, 0.001))
    remarks = [f"n={entry.seeds}"] * (entry.seeds < table.seeds)
    remarks += ["seeds tie"] * (interval is None and entry.seeds > 1)
    return points(value, table.signed), reach, f"({', '.join(remarks)})" if remarks else ""


def caption(table: Table) -> str:
    seeds = f"Mean ± 95% interval over {table.seeds} seeds."
    return f"{'One seed, so no interval.' if table.seeds == 1 else seeds} {table.note}"


def markdown(table: Table) -> str:
    heads = ["Learner", *(_markdown_text(" ".join(head).strip()) for head in table.heads)]
    rows = [heads, [":--", *["--:"] * len(table.heads)]]
    for name, entries in table.rows.items():
        rows.append([_markdown_text(name), *(_markdown_entry(one, table) for one in entries)])
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"**{_markdown_text(table.title)}.** {caption(table)}", "", *lines, ""])


def frame(table: Table) -> pd.DataFrame:
    """For `write_csv`. Each column of the table gives a mean, its interval's ends and its seeds."""
    columns: dict[str, list[object]] = {"method": list(table.rows)}
    for place, head in enumerate(table.heads):
        name, entries = " ".join(head).strip(), [row[place] for row in table.rows.values()]
        while name in columns:  # Two settings can print alike.
            name += "'"
        figures = [
            (one.estimate.value, *(one.estimate.interval or (None, None))) for one in entries
        ]
        for suffix, values in zip(("", " low", " high"), zip(*figures, strict=True), strict=True):
            columns[name + suffix] = [None if v is None else round(100 * v, 2) for v in values]
        columns[f"{name} seeds"] = [one.seeds for one in entries]
    return pd.DataFrame(columns)


def latex(table: Table) -> str:
    """A float for `\\input`. It needs the packages booktabs and graphicx."""
    width = len(table.panels[0].heads)
    tabular = [rf"\begin{{tabular}}{{l{'r' * width}}}"]
    for panel in table.panels:
        rows = [
            _latex_row([_latex_text(name), *(_latex_entry(entry, table) for entry in entries)])
            for name, entries in panel.rows.items()
        ]
        tabular += [r"\toprule", *_latex_heads(panel), r"\midrule", *rows]
    tabular += [r"\bottomrule", r"\end{tabular}"]
    if width > _WIDEST_UNSCALED:
        tabular = [r"\resizebox{\linewidth}{!}{%", *tabular[:-1], tabular[-1] + "}"]
    about = _latex_text(f"{table.title}. {caption(table)}")
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{about}}}",
        rf"\label{{tab:{table.name}}}",
        *tabular,
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _latex_heads(table: Table) -> list[str]:
    first, second = ([_latex_text(head[line]) for head in table.heads] for line in (0, 1))
    if not any(second):
        return [_latex_row(["Learner", *first])]
    if (span := table.span) == 1:
        return [_latex_row(["", *first]), _latex_row(["Learner", *second])]
    groups = [rf"\multicolumn{{{span}}}{{c}}{{{title}}}" for title in first[::span]]
    rules = [rf"\cmidrule(lr){{{at + 2}-{at + 1 + span}}}" for at in range(0, len(first), span)]
    return [_latex_row(["", *groups]), "".join(rules), _latex_row(["Learner", *second])]


def _latex_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _markdown_entry(entry: Entry, table: Table) -> str:
    mean, reach, seeds = entry_parts(entry, table)
    marked = {"bold": f"**{mean}**", "underline": f"<ins>{mean}</ins>"}.get(entry.mark or "", mean)
    return " ".join(filter(None, [marked, reach and f"± {reach}", seeds]))


def _latex_entry(entry: Entry, table: Table) -> str:
    mean, reach, seeds = entry_parts(entry, table)
    mean = mean.replace("-", "$-$")
    if entry.mark:
        mean = rf"\{'textbf' if entry.mark == 'bold' else 'underline'}{{{mean}}}"
    small = " ".join(filter(None, [reach and rf"$\pm${reach}", seeds]))
    return rf"{mean}\,{{\scriptsize {small}}}" if small else mean


def _markdown_text(text: str) -> str:
    # Not every dialect lets a backslash escape the characters that start HTML or a formula.
    escaped = re.sub(r"([\\`*_\[\]|])", r"\\\1", " ".join(text.split()))
    return re.sub("[&<>$~]", lambda match: f"&#{ord(match[0])};", escaped)


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
