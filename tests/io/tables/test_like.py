"""Test and prediction inputs are read as the training data was."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from labelproof._util.errors import InputError, InputWarning
from labelproof.io.dataset import Columns
from labelproof.io.labels import with_classes
from labelproof.io.read import read_batches, read_dataset
from labelproof.io.schema import Schema
from labelproof.io.tables.formats import query

TRAIN = "id,size,code,ok,label\na,1.5,1,True,u\nb,2.5,B,False,v\nc,3.5,C,True,u\n"


@pytest.fixture
def file(tmp_path):
    def file(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text)
        return path

    return file


@pytest.fixture
def like(file):
    schema = Schema.of(read_dataset(file(TRAIN), Columns("label", "id")))
    restored = Schema.from_state(json.loads(json.dumps(schema.state())))
    assert restored == schema
    return restored


@pytest.mark.parametrize(
    "text",
    [
        "id,size,code,ok,label\nz,7,1,True,v\n",
        "label,ok,code,size\nv,TRUE,1,7\n",
        "Size;CODE;ok\n7,0;1;true\n",
        "z,7,1,True,v\n",
        "z,7,1,True\n",
        "7,1,True\n",
    ],
)
def test_columns_are_matched_by_name_or_else_by_position(file, like, text):
    data = read_dataset(file(text), like=like)
    assert data.x.to_dict("list") == {"size": [7.0], "code": ["1"], "ok": ["true"]}
    assert data.classes == (("v",) if "v" in text else ())


def test_with_no_header_in_training_a_first_row_of_words_is_data(file):
    like = Schema.of(read_dataset(file("red,big,u\nred,small,v\n"), Columns("3")))
    assert read_dataset(file("blue,big\nred,small\n"), like=like).x["1"].tolist() == ["blue", "red"]


def test_frames_and_arrays_match_a_file(like):
    frame = pd.DataFrame({"ok": [True], "code": [1.0], "size": [7]})
    for source in frame, np.array([[7, 1, "True"]], object):
        x = read_dataset(source, like=like).x
        assert x.to_dict("list") == {"size": [7.0], "code": ["1"], "ok": ["true"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size,ok\n7,True\n", "lacks the training data's column 'code'"),
        ("7,8\n9,10\n", "has 2 columns, and the training data had 5"),
    ],
)
def test_columns_that_differ_are_refused(file, like, text, message):
    with pytest.raises(InputError, match=message):
        read_dataset(file(text), like=like)


@pytest.mark.parametrize("size", ["unknown", [1, 2], pd.Timestamp("2024-01-31")])
def test_a_cell_of_another_type_is_missing_with_a_note(like, size):
    with pytest.warns(InputWarning, match="row 0: .*column 'size'.* read as missing"):
        (data,) = read_batches({"size": size, "code": 7, "ok": True}, like=like)
    assert np.isnan(data.x["size"][0])
    assert data.x["code"][0] == "7"


def test_a_dict_is_a_row_and_a_list_of_them_is_a_table(like):
    rows = [{"id": 2**60 + 1, "ok": True, "code": "B", "size": 7}, {"code": 1, "size": "1,5"}]
    data = read_dataset(rows, like=like)
    assert data.x.to_dict("list") == {"size": [7, 1.5], "code": ["B", "1"], "ok": ["true", None]}
    assert data.ids.tolist() == [str(2**60 + 1), ""]
    pd.testing.assert_frame_equal(read_dataset(rows[0], like=like).x, data.x[:1])
    by_column = read_dataset({"x": [1, 2], "label": ["a", "b"]}, Columns("label"))
    assert (by_column.x["x"].tolist(), by_column.classes) == ([1, 2], ("a", "b"))
    with pytest.raises(InputError, match="row 1 is not a dict"):
        read_dataset([rows[0], 3], like=like)


@pytest.mark.parametrize("kind", [list, pd.Series, partial(pd.Series, name="body")])
def test_strings_are_one_column_of_text(kind):
    data = read_dataset((kind(["good", "so bad", np.nan]), ["a", "b", None]))
    assert data.columns.text == tuple(data.x)
    assert data.x.iloc[:, 0].tolist() == ["good", "so bad", ""]
    like = Schema.of(read_dataset(pd.DataFrame({"t": ["x"], "y": 1}), Columns("y", text=("t",))))
    (batch,) = read_batches(kind(["12", "fine"]), like=like)
    assert batch.x.to_dict("list") == {"t": ["12", "fine"]}


@pytest.mark.slow
def test_rows_in_memory_load_no_library_for_files():
    code = (
        "import sys; from labelproof.io.read import *\n"
        "read_dataset({'x': 1}, like=Schema.of(read_dataset([{'x': 2}])))\n"
        "print(*{'duckdb', 'openpyxl', 'pooch', 'scipy', 'PIL', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_an_extra_column_is_named_and_unused(file, like):
    with pytest.warns(InputWarning, match="lacks: 'new'"):
        data = read_dataset(file("size,new,code,ok\n7,8,1,True\n"), like=like)
    assert list(data.x) == ["size", "code", "ok"]


def test_a_test_set_needs_labels_but_may_have_one_class(file, like):
    assert len(read_dataset(file("z,7,1,True,v\n"), like=like, labels="required")) == 1
    with pytest.raises(InputError, match="Add the column 'label'"):
        read_dataset(file("size,code,ok\n7,1,True\n"), like=like, labels="required")


def test_vectors_must_have_the_training_width_and_kind(file):
    like = Schema.of(read_dataset(np.eye(3)))
    assert read_dataset(file("a,b,c\n1,2,3\n"), like=like).x.tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match="has 2 columns, but the training data had 3"):
        read_dataset(np.eye(2), like=like)
    with pytest.raises(InputError, match="holds images, but the training data was vectors"):
        read_dataset(np.zeros((2, 4, 4), np.uint8), like=like)


def test_batches_stream_and_add_up_to_the_whole(file, like, monkeypatch):
    monkeypatch.setattr(query, "CELLS_PER_CHUNK", 1)
    text = "id,size,code,ok\n" + "".join(f"r{row},{row}.5,B,True\n" for row in range(4_500))
    batches = list(read_batches(file(text), like=like, rows=1_500))
    assert list(map(len, batches)) == [1_500] * 3
    whole = read_dataset(file(text), like=like)
    pd.testing.assert_frame_equal(pd.concat([b.x for b in batches], ignore_index=True), whole.x)
    named = pd.concat([batch.row_names() for batch in batches], ignore_index=True)
    pd.testing.assert_frame_equal(named, whole.row_names())

    faulty_at_the_end = read_batches(file(text + "r,inf,B,True\n"), like=like, rows=1_500)
    assert next(faulty_at_the_end).rows[0] == 0
    with pytest.raises(InputError, match="row 4500"):
        list(faulty_at_the_end)


def test_labels_take_the_models_numbers_and_an_unseen_one_is_named():
    data = read_dataset((np.eye(4), [">50K.", "<=50K.", "other", None]))
    with pytest.warns(InputWarning) as notes:
        renumbered = with_classes(data, (">50K", "unused", "<=50K"))
    assert renumbered.y.tolist() == [0, 2, -1, -1]
    assert "'>50K.' as '>50K'" in str(notes[0].message)
    assert "lacks: 'other'" in str(notes[1].message)


def test_a_label_between_two_lookalikes_is_not_guessed():
    data = read_dataset((np.eye(2), ["CAT", "1"]))
    with pytest.warns(InputWarning, match="lacks: 'CAT'"):
        assert with_classes(data, ("cat", "Cat", 1)).y.tolist() == [-1, 2]
