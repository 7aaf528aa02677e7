"""Votes as people and tools save them."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import labelproof
from labelproof import InputError, InputWarning

LINES = [
    (f"t{item}", name, "cat" if (item + (item % 5 == at)) % 2 else "dog")
    for item in range(20)
    for at, name in enumerate(["ann@x.org", "bo@x.org", "cy@x.org"])
]
LONG = pd.DataFrame(LINES, columns=["id", "annotator", "label"])
ITEMS = pd.DataFrame({"key": [f"t{item}" for item in range(20)]})


def check(votes, data=ITEMS):
    return labelproof.check(data, id="key", votes=votes)


def label_studio(folder):
    def annotation(name, label, cancelled=False):
        result = [{"type": "choices", "from_name": "pet", "value": {"choices": [label]}}]
        return {
            "completed_by": {"id": 1, "email": name},
            "result": result,
            "was_cancelled": cancelled,
        }

    tasks = [
        {
            "id": 900 + number,
            "data": {"key": key, "text": "…"},
            "annotations": [annotation(name, label) for item, name, label in LINES if item == key]
            + [annotation("skipper@x.org", "cat", cancelled=True)],
        }
        for number, key in enumerate(ITEMS["key"])
    ]
    (folder / "export.json").write_text(json.dumps(tasks, indent=1))
    return folder / "export.json"


def label_studio_min(folder):
    records = [
        {"id": 1, "key": key, "text": key, "pet": label, "annotator": name, "annotation_id": at}
        for at, (key, name, label) in enumerate(LINES)
    ]
    (folder / "export.json").write_text(json.dumps(records))
    return folder / "export.json"


def doccano(folder):
    with zipfile.ZipFile(folder / "export.zip", "w") as archive:
        for name, own in LONG.groupby("annotator"):
            lines = [
                json.dumps({"id": at, "text": "…", "key": key, "label": [label], "Comments": []})
                for at, (key, _, label) in enumerate(own.to_numpy())
            ]
            archive.writestr(f"{name}.jsonl", "\n".join(lines))
    return folder / "export.zip"


def doccano_files(folder):
    zipfile.ZipFile(doccano(folder)).extractall(folder)
    return sorted(folder.glob("*.jsonl"))


def columns(folder):
    LONG.pivot(index="id", columns="annotator", values="label").to_excel(folder / "wide.xlsx")
    return folder / "wide.xlsx"


def json_lines(folder):
    LONG.to_json(folder / "votes.jsonl", orient="records", lines=True)
    return folder / "votes.jsonl"


def semicolons(folder):
    table = LONG.set_axis(["Task", "Worker", "Label"], axis=1)
    table.to_csv(folder / "votes.csv", sep=";", index=False, encoding="utf-8-sig")
    return folder / "votes.csv"


@pytest.fixture(scope="module")
def expected():
    return check(LONG)


@pytest.mark.parametrize(
    "saved",
    [label_studio, label_studio_min, doccano, doccano_files, columns, json_lines, semicolons],
)
def test_every_form_gives_the_same_result(saved, expected, tmp_path):
    found = check(saved(tmp_path))
    for name, key in ("labels", "id"), ("annotators", "annotator"):
        tables = (getattr(one, name).set_index(key).sort_index() for one in (expected, found))
        pd.testing.assert_frame_equal(*tables, atol=1e-4)


def more(*lines):
    return pd.concat([LONG, pd.DataFrame(lines, columns=LONG.columns)])


def test_of_repeated_votes_the_last_counts():
    with pytest.warns(InputWarning, match="2 votes repeat"):
        result = check(more(("t4", "ann@x.org", "cat"), ("t4", "bo@x.org", "cat")))
    assert result.labels.set_index("id").loc["t4", ["given", "votes"]].tolist() == ["cat", 3]


def test_a_tie_goes_to_the_first_vote_and_a_row_without_votes_has_no_label():
    data = pd.DataFrame({"key": [*ITEMS["key"], "tied", "bare"]})
    result = check(more(("tied", "ann@x.org", "dog"), ("tied", "bo@x.org", "cat")), data)
    given = result.labels.set_index("id")["given"]
    assert given["tied"] == "dog" and pd.isna(given["bare"])


def test_unknown_ids_and_idle_annotators_are_named():
    with pytest.warns(InputWarning) as notes:
        result = check(more(("t99", "dee", "cat"), ("t1", "eve", None)))
    text = " ".join(str(note.message) for note in notes)
    assert "no id 't99'" in text and "'dee', 'eve'" in text
    idle = result.annotators.set_index("annotator").loc["eve"]
    assert idle["votes"] == 0 and np.isnan(idle["accuracy"])


def test_the_datas_labels_count_only_where_nobody_voted():
    data = pd.DataFrame({"key": [*ITEMS["key"], "bare"], "pet": "fish"})
    with pytest.warns(InputWarning, match="only for rows that have no vote"):
        labels = labelproof.check(data, id="key", label="pet", votes=LONG).labels
    assert labels["id"][labels["given"] == "fish"].tolist() == ["bare"]


@pytest.mark.parametrize(
    ("votes", "cause"),
    [
        (LONG.assign(id=LONG["id"] + "x"), "No vote is for a row"),
        (LONG.drop(columns="label"), "Votes need"),
        (LONG.rename(columns={"annotator": "who"}), "none named 'annotator'"),
        (LONG.assign(label="cat"), "all for 'cat'"),
        (more(("t1", None, "cat")), "no annotator"),
    ],
)
def test_unusable_votes_name_the_cause(votes, cause):
    with pytest.raises(InputError, match=cause):
        check(votes)


def test_several_labels_in_one_vote_are_refused(tmp_path):
    (tmp_path / "bo.jsonl").write_text('{"id": "t1", "label": ["cat", "dog"]}')
    with pytest.raises(InputError, match="one class"):
        check(tmp_path / "bo.jsonl")


@pytest.mark.slow
def test_the_command_needs_nothing_but_votes(cli, tmp_path):
    LONG.assign(annotator="=<b>" + LONG["annotator"]).to_csv(tmp_path / "votes.csv", index=False)
    result = cli("check", "--votes", tmp_path / "votes.csv", "--out", tmp_path / "run")
    assert result.status == 0 and "Krippendorff" in result.out
    assert (tmp_path / "run/annotators.csv").read_text().splitlines()[1].startswith("'=<b>")
    assert "=&lt;b&gt;ann" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
