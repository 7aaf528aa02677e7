"""Our own CSV files."""

import csv

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labelproof.io.tables.csv import read_own_csv, write_csv


def test_formulas_are_disarmed_and_numbers_are_left_alone(tmp_path):
    labels = ["=1+1", "@x", "+A1", "-x", " =x", "-1", "+2.5e3", "007", "été"]
    write_csv(pd.DataFrame({"=label": labels, "p": -0.5, "suspect": True}), tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines())
    assert header == ["'=label", "p", "suspect"]
    assert [row[0] for row in rows] == ["'=1+1", "'@x", "'+A1", "'-x", "' =x", *labels[5:]]
    assert rows[0][1:] == ["-0.5", "true"]


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.text("='\"-+@1.,;\t\r\n aé#", max_size=6), min_size=1, max_size=8))
@example(["'=a", "''=a", "'-1", "'a", "NA", "", "row", "a\r\nb"])
def test_any_text_reads_back_exactly(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("csv") / "labels.csv"
    frame = pd.DataFrame({"row": range(len(texts)), "id": texts, "given": texts[::-1]})
    write_csv([frame[:1], frame[1:]], path)
    assert read_own_csv(path).to_dict("list") == frame.astype(str).to_dict("list")


def test_a_file_that_was_saved_as_a_workbook(tmp_path):
    table = pd.DataFrame({"row": [3, 1], "given": ["'=a", 0.5], "corrected": [None, 2]})
    table.to_excel(tmp_path / "labels.xlsx", index=False)
    cells = read_own_csv(tmp_path / "labels.xlsx").to_dict("list")
    assert cells == {"row": ["3", "1"], "given": ["=a", "0.5"], "corrected": ["", "2"]}


def test_a_file_that_a_spreadsheet_saved_again(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text(
        "row;given;p_wrong\r\n3;'=a;0,5\r\n1;=a;0,25\r\n;;\r\n", "utf-8-sig", newline=""
    )
    assert read_own_csv(path)[["row", "given"]].to_numpy().tolist() == [["3", "=a"], ["1", "=a"]]
