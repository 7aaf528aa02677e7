"""A run's only warnings are its own notes."""

import warnings

import pytest
from made_tables import pets

import labelproof


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "train", "next_rows"])
def test_no_library_warns_about_thirty_labelled_rows(command):
    table, _ = pets(120)
    table.loc[30:, "species"] = None
    with warnings.catch_warnings(record=True, action="always") as shown:
        getattr(labelproof, command)(table, label="species")
    others = [one for one in shown if one.category is not labelproof.InputWarning]
    assert [str(one.message) for one in others] == []
