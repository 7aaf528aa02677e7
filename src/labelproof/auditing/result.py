"""A finished audit: its figures, its tables, and its files."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof._util.files import finish_writing, read_json, write_json
from labelproof.auditing.metrics.answers import Answers
from labelproof.auditing.metrics.classes import class_figures
from labelproof.auditing.metrics.collapse import group_masks
from labelproof.auditing.metrics.detection import FIGURES
from labelproof.auditing.metrics.geometry import Projection

SUMMARY_FILE, ROWS_FILE = "audit.json", "audit_rows.npz"
KINDS = ("near", "far")
_SCORE = "score."


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """`summary` is audit.json. The tables are `classes`, `scores`, `sets`, `groups` and `rows`.

    `values` holds each score over the test rows and then each OOD set, in the summary's order.
    """

    summary: dict[str, Any]
    answers: Answers
    values: dict[str, np.ndarray]
    projection: Projection | None = None

    def __repr__(self) -> str:
        table = self.scores[["near_auroc", "near_fpr95", "far_auroc", "far_fpr95"]]
        accuracy = self.summary["accuracy"]
        lines = [] if accuracy is None else [f"Accuracy {accuracy:.1%}."]
        lines.append(self.verdict)
        if self.summary["data"]["sets"]:
            lines.append(table.dropna(axis=1).to_string(float_format="%.3f", index_names=False))
        return "\n".join(lines)

    @property
    def verdict(self) -> str:
        """Whether the model's mistakes look like unfamiliar inputs, in plain words."""
        return self.summary["verdict"]["text"]

    @property
    def unavailable(self) -> dict[str, str]:
        """The reason for each score that could not be computed."""
        return self.summary["unavailable"]

    @property
    def classes(self) -> pd.DataFrame:
        """A row per class, under its name: its test `rows`, `precision` and `recall`."""
        table = pd.DataFrame(
            list(self.summary["per_class"].values()),
            pd.Index(self.summary["classes"], name="class"),
            ["rows", "precision", "recall"],
        )
        return table.astype({"precision": float, "recall": float})

    @property
    def scores(self) -> pd.DataFrame:
        """A row per score: near and far AUROC and FPR95, and mistakes against far OOD."""
        table = {
            name: {f"{kind}_{key}": one[kind][key] for kind in KINDS for key in FIGURES[:2]}
            | {"wrong_vs_far_auroc": one["wrong_vs_far_auroc"]}
            for name, one in self.summary["scores"].items()
        }
        return pd.DataFrame.from_dict(table, orient="index", dtype=float).rename_axis("score")

    @property
    def sets(self) -> pd.DataFrame:
        """A row per score and OOD set, with each interval as `_low` and `_high`."""
        kinds = {name: one["kind"] for name, one in self.summary["data"]["sets"].items()}
        records = [
            {"score": score, "set": name, "kind": kinds[name]} | _columns(figures, FIGURES)
            for score, one in self.summary["scores"].items()
            for name, figures in one["sets"].items()
        ]
        return pd.DataFrame(records or {"score": [], "set": [], "kind": []})

    @property
    def groups(self) -> pd.DataFrame:
        """The five groups under the primary score, against the far sets and the near sets."""
        return pd.DataFrame(
            {"against": kind, "group": name} | _columns(figures, ("rows", "share", "auroc"))
            for kind in reversed(KINDS)
            if self.summary["collapse"][kind]
            for name, figures in self.summary["collapse"][kind]["groups"].items()
        )

    @property
    def rows(self) -> pd.DataFrame:
        """A row per input: its set, group and scores, and for test rows the model's answer."""
        classes = np.array([*self.summary["classes"], None], object)
        masks = group_masks(self.answers)
        test = {
            "set": "test",
            "row": np.arange(len(self.answers.y)),
            "group": np.select(list(masks.values()), list(masks), "unlabelled"),
            "label": classes[self.answers.y],
            "predicted": classes[self.answers.predicted],
            "confidence": self.answers.confidence,
        }
        others = [
            pd.DataFrame({"set": name, "row": np.arange(one["rows"]), "group": one["kind"]})
            for name, one in self.summary["data"]["sets"].items()
        ]
        return pd.concat([pd.DataFrame(test), *others], ignore_index=True).assign(**self.values)

    def inside(self, score: str) -> np.ndarray:
        """A score on the test rows."""
        return self.values[score][: len(self.answers.y)]

    def outside(self, score: str, kind: str | None = None) -> dict[str, np.ndarray]:
        """A score on each OOD set, or on each of one kind."""
        parts, start = {}, len(self.answers.y)
        for name, one in self.summary["data"]["sets"].items():
            if kind in (None, one["kind"]):
                parts[name] = self.values[score][start : start + one["rows"]]
            start += one["rows"]
        return parts

    def pooled(self, score: str, kind: str) -> np.ndarray:
        """A score on all OOD rows of one kind, sorted."""
        return np.sort(np.concatenate([np.empty(0), *self.outside(score, kind).values()]))

    def save(self, folder: Path) -> None:
        """Write audit.json, and the rows that `compare` pairs, into an existing folder."""
        write_json(Path(folder) / SUMMARY_FILE, self.summary)
        arrays: dict[str, Any] = vars(self.answers) | {
            _SCORE + name: one for name, one in self.values.items()
        }
        np.savez(Path(folder) / ROWS_FILE, **arrays)

    @classmethod
    def load(cls, folder: Path) -> "Audit":
        from labelproof.io.npz import read_arrays

        finish_writing(folder)
        summary = read_json(folder / SUMMARY_FILE)
        arrays = read_arrays(folder / ROWS_FILE)
        try:
            answers = Answers(*(arrays[field.name] for field in fields(Answers)))
            values = {name: arrays[_SCORE + name] for name in summary["scores"]}
            data = summary["data"]
            rows = data["test"]["rows"] + sum(one["rows"] for one in data["sets"].values())
            if len(values[summary["primary"]]) != rows:
                raise KeyError("rows")
            if "per_class" not in summary:  # as version 0.1.0 stored it
                summary |= class_figures(answers, summary["classes"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{SUMMARY_FILE} and {ROWS_FILE} in {folder} are not of one audit: they differ "
                f"in {error}. Run the audit again."
            ) from error
        return cls(summary, answers, values)


def _columns(figures: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    columns = {}
    for name in filter(figures.__contains__, names):
        columns[name] = figures[name]
        if f"{name}_interval" in figures:
            ends = figures[f"{name}_interval"] or (None, None)
            columns[f"{name}_low"], columns[f"{name}_high"] = ends
    return columns
