"""An edit makes stale the trials that it can change, and no others."""

from pathlib import Path

import pytest

from labelproof.experiments.bench import provenance

LEARNERS = "ce", "auto", "dividemix", "psscl"


def codes():
    return {name: provenance.source_hash.__wrapped__(name) for name in LEARNERS}


@pytest.mark.parametrize(
    "edited, stale",
    [
        ("training/auto/*.py", {"auto"}),
        ("training/learners/auto.py", {"auto"}),
        ("training/learners/dividemix.py", {"dividemix", "psscl"}),
        ("nn/device.py", set(LEARNERS)),
        ("experiments/bench/tables.py", set()),
    ],
)
def test_an_edit_changes_the_source_hash_the_learners_that_use_the_file(edited, stale, monkeypatch):
    target, read = next(provenance._ROOT.glob(edited)), Path.read_bytes
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path == target))
        after = codes()
    before = codes()
    assert {name for name in LEARNERS if before[name] != after[name]} == stale
