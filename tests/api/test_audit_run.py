"""`labelproof audit --model RUN`, and comparing a run with its audit."""

import json

import numpy as np
import pytest
from made_outputs import made_sets

import labelproof

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]


def test_a_run_is_audited_on_data_as_training_audited_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.auditing.compare.bootstrap.DRAWS", 20)
    monkeypatch.setattr("labelproof.report.audit.page.draw", lambda name, audit: None)
    sets, names = made_sets(), np.array(["d", "c", "b", "a"])
    for name, arrays in {"train": sets["fit"], "test": sets["test"], **sets["far"]}.items():
        np.savez(tmp_path / f"{name}.npz", x=arrays["features"], y=names[arrays["y"]])
    train, test, far, run = (
        tmp_path / name for name in ("train.npz", "test.npz", "noise.npz", "run")
    )
    trained = labelproof.train(train, test=test, far=far, learner="ce", epochs=3, out=run)

    sources = "--test", test, "--far", far, "--fit", train
    done = cli("audit", "--model", run, *sources, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    saved = json.loads((tmp_path / "out" / "audit.json").read_text(encoding="utf-8"))
    predicted = labelproof.load(run).predict(test)["label"]
    assert saved["accuracy"] == np.mean(predicted == names[sets["test"]["y"]]) > 0.5
    assert {"novelty", "odin", "mahalanobis", "react", "knn"} <= set(saved["scores"])
    assert 0 < saved["data"]["fit"]["trusted"] < 600

    in_memory = labelproof.audit(test, far=far, model=trained, scores="novelty")
    same = labelproof.compare(run, tmp_path / "out", trained, in_memory, score="novelty")
    assert same.differences["difference"].abs().max() == pytest.approx(0, abs=1e-6)
