"""A package written from the release's manual still plugs in, by each group of entry points."""

import json

import numpy as np
import pandas as pd
import pytest

import labelproof
from labelproof.active.round import strategies
from labelproof.auditing.score import scores
from labelproof.nn.registry import nets

PACKAGE = """
from dataclasses import dataclass

import numpy as np
import torch

import labelproof
from labelproof.auditing.score import Score


@dataclass(frozen=True, kw_only=True)
class Plain(labelproof.Method):
    def train(self, run):
        (net,) = run.new_members(1)
        for _ in run.epochs(run.budget):
            for rows in run.batches():
                h, z = net(run.view(rows))
                net.trust(h, run.y[rows], True)
                run.step(torch.nn.functional.cross_entropy(z, run.y[rows]), net)
        run.details["mine"] = len(run.predict(net)[0]) == run.n


def linear(shape):
    return torch.nn.Linear(shape[0], 6)


class Spread(Score):
    title = "Spread"
    needs = ("raw logits",)

    def __call__(self, outputs):
        return -outputs.logits.std(axis=1).astype(np.float64)


class Last:
    needs_model = True

    def __call__(self, state, n):
        assert state.probabilities(state.candidates).shape == (2, len(state.candidates))
        assert len(state.x[state.labelled]) == len(state.y) == 100
        return np.sort(state.candidates)[::-1][:n], np.sort(state.rng.random(n))[::-1]
"""
ENTRY_POINTS = {"learners": "Plain", "nets": "linear", "scores": "Spread", "strategies": "Last"}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PACKAGE)
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    points = [f"[labelproof.{group}]\nmine = mine:{name}\n" for group, name in ENTRY_POINTS.items()]
    (info / "entry_points.txt").write_text("".join(points))
    for registry in (labelproof.learners, nets, scores, strategies):
        monkeypatch.setattr(registry, "_entries", dict(registry))
        monkeypatch.setattr(registry, "_filled", False)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.slow
def test_a_learner_a_net_a_score_and_a_strategy_plug_in(installed, tmp_path, recwarn):
    a, b = np.random.default_rng(0).normal(size=(2, 110))
    y = np.where(np.arange(110) < 100, np.where(a > 0, "yes", "no"), "")
    rows = pd.DataFrame({"a": a, "b": b, "y": y})

    assert labelproof.next_rows(rows, 2, label="y", strategy="mine")["row"].tolist() == [109, 108]
    out = tmp_path / "run"
    run = labelproof.train(rows, label="y", learner="mine", net="mine", epochs=2, out=out)
    assert json.loads((out / "model.json").read_bytes())["training"]["learner"]["mine"]
    assert "mine" in run.audit.summary["scores"]
    pd.testing.assert_frame_equal(labelproof.load(out).predict(rows), run.predict(rows))
