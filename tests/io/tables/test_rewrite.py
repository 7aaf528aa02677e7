"""A table file written again: only the labels and the dropped rows change."""

import csv
import gzip
import io
import json
from datetime import date

import duckdb
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from labelproof._util.errors import InputError, InputWarning
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.io.tables.rewrite import rewrite_table

KIND = Columns(label="kind")


@pytest.fixture
def rewritten(tmp_path):
    def rewritten(content, labels, dropped=(), name="t.csv", columns=KIND, dialect=GUESSED):
        source, target = tmp_path / name, tmp_path / f"new.{name}"
        if isinstance(content, openpyxl.Workbook):
            content.save(source)
        else:
            source.write_bytes(content.encode() if isinstance(content, str) else content)
        rewrite_table(source, target, columns, dialect, labels, dropped)
        if name.endswith(".xlsx"):
            return openpyxl.load_workbook(target)
        return target.read_bytes().decode() if isinstance(content, str) else target.read_bytes()

    return rewritten


@pytest.mark.filterwarnings("ignore:.*looks like units")
def test_every_other_byte_of_a_csv_file_stays(rewritten):
    top = "\ufeffSurvey; 2024\r\n\r\n;x;note;kind;\r\n;(kg);;;\r\n"
    rows = [
        ';1,50;"a;\r\nb";"cat";\r\n',
        ";;;;\r\n",
        ";002;c;dog;\r\n",
        ';3;5" x; dog ;\r\n',
        ";4;;cat;",
    ]
    assert rewritten(top + "".join(rows), {}) == top + "".join(rows)
    expected = [';1,50;"a;\r\nb";"dog";\r\n', rows[1], ';3;5" x; cat ;\r\n', ';4;;"a;""b";']
    assert rewritten(top + "".join(rows), {0: "dog", 2: "cat", 3: 'a;"b'}, [1]) == top + "".join(
        expected
    )


@pytest.mark.parametrize("stored", ["cp1252", "utf-16-be", "utf-16-le"])
def test_encoding_compression_and_a_stated_header_stay(rewritten, stored):
    mark, stated = ("", stored) if stored == "cp1252" else ("\ufeff", "utf-16")
    text = mark + '"Café\n\nx\tkind\n1\tété\n2\thiver\n'
    dialect = Dialect(encoding=stated, header_row=3)
    new = rewritten(gzip.compress(text.encode(stored)), {1: "été"}, (), "t.tsv.gz", KIND, dialect)
    assert gzip.decompress(new) == text.replace("hiver", "été").encode(stored)


def test_a_label_column_is_added(rewritten):
    new = rewritten('Title\n"id","x"\n7,1\n8,2\n', {1: "b"}, columns=Columns(id="id"))
    assert new == 'Title\n"id","x","label"\n7,1,\n8,2,b\n'
    assert rewritten("1,2\n3,4\n", {0: 5}, columns=Columns()) == "1,2,5\n3,4,\n"
    new = rewritten('{"id":7,"x":1}\n{"id":8,"x":2}\n', {1: 3}, (), "t.jsonl", Columns(id="id"))
    assert new == '{"id":7,"x":1,"label":null}\n{"id":8,"x":2,"label":3}\n'


def test_a_new_formula_is_disarmed_and_a_class_of_the_file_is_not(rewritten):
    with pytest.warns(InputWarning, match=r"'=1\+1' as a formula"):
        new = rewritten("x,kind\n1,-ve\n2,+ve\n", {0: "=1+1", 1: "-ve"})
    assert new == "x,kind\n1,'=1+1\n2,-ve\n"


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.text('a ",;\n\r', max_size=4), min_size=2, max_size=6), st.data())
def test_any_cells_survive(tmp_path_factory, notes, data):
    rows = [[note, str(row), "ab"[row % 2]] for row, note in enumerate(notes)]
    changed, dropped = data.draw(st.permutations(range(len(rows))))[:2]

    def saved(rows):
        csv.writer(text := io.StringIO()).writerows([["note", "x", "kind"], *rows])
        return text.getvalue().encode()

    folder = tmp_path_factory.mktemp("rewrite")
    (folder / "a.csv").write_bytes(saved(rows))
    rewrite_table(folder / "a.csv", folder / "b.csv", KIND, GUESSED, {changed: "c,d"}, [dropped])
    rows[changed][2] = "c,d"
    del rows[dropped]
    assert (folder / "b.csv").read_bytes() == saved(rows)


def test_json_keeps_its_spelling_types_and_lists(rewritten):
    lines = '{"x": 1.50, "kind": [1]}\r\n\r\n{"kind":[2] ,"x":1e3}\r\n{"x": {"kind": 0}}\r\n'
    new = rewritten(lines, {1: "1", 2: "3"}, [0], "t.jsonl")
    assert new == '{"kind":[1] ,"x":1e3}\r\n{"x": {"kind": 0}, "kind": [3]}\r\n'
    assert rewritten('{"kind":1,"kind":2}', {0: 3}, (), "t.jsonl") == '{"kind":1,"kind":3}'
    rows = [{"x": row, "kind": "1"} for row in range(3)]
    new = rewritten(json.dumps(rows, indent=2), {0: 2}, [2], "t.json")
    assert new == json.dumps([{"x": 0, "kind": "2"}, rows[1]], indent=2)


@pytest.mark.parametrize(("kind", "label"), [("range::TINYINT", 7), ("[range::TEXT]", ["7"])])
def test_parquet_keeps_its_types_and_metadata(tmp_path, kind, label):
    source, target = tmp_path / "a.parquet", tmp_path / "it's.parquet"
    rows = f"SELECT (range / 4)::DECIMAL(5, 2) x, {kind} kind, DATE '2024-01-31' d FROM range(3)"
    duckdb.sql(f"COPY ({rows}) TO '{source}' (KV_METADATA {{owner: 'me'}})")
    rewrite_table(source, target, KIND, GUESSED, {2: "7"}, [1])
    old, new = duckdb.read_parquet(str(source)), duckdb.read_parquet(str(target))
    assert (new.columns, new.types) == (old.columns, old.types)
    first, _, last = old.fetchall()
    assert new.fetchall() == [first, (last[0], label, last[2])]
    metadata = duckdb.execute("SELECT value FROM parquet_kv_metadata(?)", [str(target)])
    assert (b"me",) in metadata.fetchall()
    rewrite_table(source, target, Columns(), GUESSED, {0: 5}, [])
    assert duckdb.read_parquet(str(target))["label"].fetchall() == [(5,), (None,), (None,)]
    if label == 7:
        with pytest.raises(InputError, match=r"int8, which cannot hold '1\.5'"):
            rewrite_table(source, target, KIND, GUESSED, {0: 2, 1: 1.5}, [])


def test_parquet_labels_may_be_dates(tmp_path):
    source, target = tmp_path / "a.parquet", tmp_path / "b.parquet"
    duckdb.sql("SELECT 1 x, DATE '2024-01-01' + range::INT kind FROM range(2)").to_parquet(
        str(source)
    )
    rewrite_table(source, target, KIND, GUESSED, {0: read_dataset(source, KIND).classes[1]}, [])
    assert duckdb.read_parquet(str(target))["kind"].fetchall() == [(date(2024, 1, 2),)] * 2


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_workbook_keeps_formats_and_its_formulas_follow_their_rows(rewritten):
    rows = [[row, f"=A{row}*2", row % 2] for row in range(4, 8)]
    book = workbook(["Title"], [], ["x", "twice", "kind"], *rows)
    page = book.active
    page["A6"].font, page.row_dimensions[6].height, page["Z500"] = Font(bold=True), 33, "far"
    page.add_table(Table(displayName="rows", ref="A3:C7"))
    page.add_data_validation(DataValidation("list", '"0,1"', sqref="C4:C7"))
    page.conditional_formatting.add("A4:A7", FormulaRule(["A4>5"], font=Font(italic=True)))
    book.create_sheet("sums").append(["=SUM(Sheet!$A$4:$A$7)+A7", "=Sheet!A4"])
    book.defined_names["last"] = DefinedName("last", attr_text="Sheet!$A$7")
    with pytest.warns(InputWarning) as notes:
        new = rewritten(book, {1: "0", 2: "5", 3: "=1+1"}, [0], "t.xlsx")
    assert "not their saved values" in str(notes[-1].message)
    page = new["Sheet"]
    assert list(page.iter_rows(4, 7, 1, 3, values_only=True)) == [
        (5, "=A4*2", 0), (6, "=A5*2", 5), (7, "=A6*2", "=1+1"), (None, None, None),
    ]  # fmt: skip
    assert page["C6"].data_type == "s"
    assert (page["A5"].font.bold, page.row_dimensions[5].height) == (True, 33)
    assert (page["A1"].value, page["Z499"].value) == ("Title", "far")
    assert page.tables["rows"].ref == "A3:C6"
    assert page.data_validations.dataValidation[0].sqref == "C4:C6"
    assert page.conditional_formatting["A4:A6"][0].formula == ["A4>5"]
    assert list(new["sums"].values) == [("=SUM(Sheet!$A$4:$A$6)+A7", "=Sheet!#REF!")]
    assert new.defined_names["last"].attr_text == "Sheet!$A$6"


def test_only_the_merged_labels_that_change_are_split(rewritten, tmp_path):
    book = workbook(["kind", "x"], *[["abc"[row // 3], row] for row in range(9)])
    for area in "A2:A4", "A5:A7", "A8:A10":
        book.active.merge_cells(area)
    new = rewritten(book, {0: "c"}, [3, 7], "t.xlsx")
    assert str(new.active.merged_cells) == "A7:A8"
    data = read_dataset(tmp_path / "new.t.xlsx", KIND)
    assert [data.classes[y] for y in data.y] == list("caabbcc")
    assert data.x["x"].tolist() == [0, 1, 2, 4, 5, 6, 8]


def test_a_workbook_gains_a_label_column(rewritten):
    book = workbook(["id", "x"], [7, 1], [8, 2])
    book.active.add_table(Table(displayName="rows", ref="A1:B3"))
    new = rewritten(book, {1: "b"}, (), "t.xlsx", Columns(id="id")).active
    assert list(new.values) == [("id", "x", "label"), (7, 1, None), (8, 2, "b")]
    assert (new.tables["rows"].ref, new.tables["rows"].column_names[-1]) == ("A1:C3", "label")


def test_refusals(rewritten, tmp_path):
    with pytest.raises(InputError, match="has 2 rows, and so no row 2"):
        rewritten("x,kind\n1,a\n2,b\n", {2: "a"})
    with pytest.raises(InputError, match=r"End its name with \.csv"):
        rewrite_table(tmp_path / "t.csv", tmp_path / "t.xlsx", KIND, GUESSED, {}, [])
    with pytest.raises(InputError, match="cp1252, cannot store"):
        rewritten(b"x,kind\n1,a\n", {0: "猫"}, dialect=Dialect(encoding="cp1252"))
