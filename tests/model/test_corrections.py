import shutil

import numpy as np
import pandas as pd
import pytest
from made_tables import pets

from labelproof import InputError
from labelproof.api.intake import annotated
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset


def data(table=None):
    return read_dataset(pets()[0] if table is None else table, Columns("species", "id"))


@pytest.mark.slow
def test_the_loop_closes_and_loses_no_edit(trained, cli, tmp_path):
    folder = shutil.copytree(trained[1], tmp_path / "run")
    labels = pd.read_csv(folder / "labels.csv", dtype=str)
    labels.loc[:9, "corrected"] = labels["suggested"][:10]
    labels.loc[10, "corrected"] = labels["given"][10]  # the user overrules the model
    labels.to_csv(folder / "labels.csv", index=False, sep=";", encoding="utf-8-sig")
    edited = (folder / "labels.csv").read_bytes()

    usual = [trained[1].parent / "pets.csv", "--label", "species", "--id", "id", "--epochs", 3]
    assert cli("train", *usual, "--out", folder, "--corrections", folder / "labels.csv").status == 0
    after = pd.read_csv(folder / "labels.csv").set_index("id").loc[labels["id"][:11]]
    assert (
        after["given"].tolist() == after["corrected"].tolist() == labels["corrected"][:11].tolist()
    )
    assert (after["p_wrong"] == 0).all()
    assert [path.read_bytes() for path in folder.glob("labels.edited-*")] == [edited]


def test_changing_given_corrects_a_row_and_ids_survive_a_reordering(trained):
    labels = trained[0].labels.copy()
    labels.loc[0, "given"] = labels["suggested"][0].upper()
    with pytest.warns(UserWarning, match="spells labels differently"):
        fixed, annotations = annotated(data(pets()[0][::-1]), None, labels)
    assert fixed.ids[annotations.checked].tolist() == [labels["id"][0]]
    assert fixed.classes[annotations.labels[annotations.checked][0]] == labels["suggested"][0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t, "holds no corrections"),
        (lambda t: t.assign(corrected="ferret"), "'ferret'"),
        (lambda t: t.assign(id="nobody", corrected="cat"), "'nobody'"),
        (lambda t: t.drop(columns=["row", "id"]), "no column 'row'"),
        (lambda t: t.assign(given=np.roll(t["given"], 1)), "other data"),
        (lambda t: t.assign(drop="maybe"), "column 'drop' has 'maybe'"),
        (lambda t: t.iloc[[0, 0]].assign(corrected=["cat", "dog"]), "two different labels"),
    ],
)
def test_unusable_corrections_name_the_cause(trained, change, cause):
    with pytest.raises(InputError, match=cause):
        annotated(data(), None, change(trained[0].labels))
