from dataclasses import asdict

import numpy as np
import pytest

from labelproof.experiments.report.study_text import findings
from labelproof.experiments.study.analysis import (
    compare_plans,
    crossings,
    first_crossing,
    hypotheses,
    labels_needed,
)
from labelproof.experiments.study.design import Choices, Design
from labelproof.experiments.study.simulation import CLEAN, Curves, Noise
from labelproof.experiments.study.trial import RECORDED

BUDGETS = np.array([20, 70, 120])


def made_up(gain, plans=("random", "margin"), name="toy", wobble=1e-4, **choices):
    """Random climbs from 0.6 to 0.8, and each other plan lies `gain(plan, noise)` above it."""
    rng = np.random.default_rng(0)
    design = Design(
        plans, (0.1, 0.2), tuple(BUDGETS.tolist()), tuple(range(20)), Choices(**choices)
    )
    curves = Curves(name, design, {})
    for noise in [*curves.noises, Noise("matched", 0.1), Noise("matched", 0.2)]:
        for plan in plans:
            level = 0.56 + BUDGETS / 500 + (0 if plan == "random" else gain(plan, noise))
            level = level + wobble * rng.normal(size=(20, 1))
            curves.trials[plan, noise] = np.repeat(level[..., None], len(RECORDED), axis=2)
    return curves


def findings_of(curves):
    return findings(
        {"design": asdict(curves.design), **hypotheses([curves]), **compare_plans(curves)}
    )


def fading(plan, noise):
    return (
        0.03 - noise.rate * {"none": 0, "rcn": 0.05, "difficulty": 0.2, "matched": 0.1}[noise.kind]
    )


def test_the_area_weighs_each_stretch_by_its_length():
    design = Design(("random",), (), (20, 40, 120), (0,))
    curves = Curves("toy", design, {("random", CLEAN): np.array([[[0.5], [0.7], [0.7]]])})
    assert curves.aulc("random", CLEAN) == pytest.approx([0.68])


def test_each_hypothesis_is_its_paired_difference():
    found = hypotheses([made_up(fading)])
    means = {name: [record["mean"] for record in found[name]] for name in ("h1", "h2", "h4")}
    assert means["h1"] == pytest.approx([0.03], abs=2e-4)
    assert means["h2"] == pytest.approx([-0.015, -0.03], abs=2e-4)
    assert means["h4"] == pytest.approx([-0.01, -0.02], abs=2e-4)
    even, hard = found["h3"]
    assert (even["censored"], even["rate"], even["high"]) == (True, None, None)
    assert "above 0.2" in even["reason"]
    assert hard["low"] < hard["rate"] == pytest.approx(0.15, abs=1e-3)


@pytest.mark.parametrize("holm, sizes", [("by-family", [3, 2, 2]), ("together", [15] * 3)])
def test_holm_covers_data_sets_for_h1_and_rates_for_the_others(holm, sizes):
    found = hypotheses([made_up(fading, name=name, holm=holm) for name in "abc"])
    assert [found[h][0]["p_holm"] / found[h][0]["p"] for h in ("h1", "h2", "h4")] == sizes


def test_the_first_crossing_counts_and_no_gain_crosses_at_zero():
    values = np.array([[3, -1, 2, -2], [0, 1, 1, 1], [1, 1, 1, 1], [2, 1, 0.5, 0]], float)
    assert first_crossing(np.array([0, 4, 8, 12]), values).tolist() == [3, 0, np.inf, 12]
    assert next(crossings(made_up(lambda *_: -0.01), "margin"))["rate"] == 0


@pytest.mark.parametrize("gain, labels", [(0.05, 95), (0.5, 20), (0, 120), (-0.01, None)])
def test_labels_needed_to_match_random(gain, labels):
    record = labels_needed(made_up(lambda *_: gain, wobble=0), "margin", CLEAN)
    assert record["labels"] == pytest.approx(labels)


def test_the_best_significant_plan_is_recommended_with_those_level_with_it():
    gains = {"a": 0.01, "b": 0.05, "c": 0.04999, "b+vote": -0.02}
    advice = compare_plans(made_up(lambda plan, _: gains[plan], ("random", *gains), wobble=0.01))
    (chosen,) = advice["recommendation"]
    assert {chosen["strategy"], *chosen["level_with"]} == {"b", "c"}
    assert [r["mean"] for r in advice["second_opinions"]] == pytest.approx([-0.07] * 6, abs=0.01)


@pytest.mark.parametrize(
    "plain, repeated, chosen",
    [(0.05, 0.0505, "a"), (0.05, 0.08, "a+recheck"), (-0.02, 0.05, "a+recheck")],
)
def test_second_opinions_are_recommended_only_if_they_add_something(plain, repeated, chosen):
    gains = {"a": plain, "a+recheck": repeated}
    curves = made_up(lambda plan, _: gains[plan], ("random", *gains), wobble=0.01)
    first, *rest = findings_of(curves)
    assert first.startswith(f"Use {chosen}.")
    assert ("second_opinions=True" in first) == ("are worth more than new" in " ".join(rest))


def test_the_findings_say_when_noisy_labels_make_the_model_worse():
    curves = made_up(lambda *_: 0.02)
    for plan in curves.design.plans:
        curves.trials[plan, Noise("difficulty", 0.2)][:, -1] -= 0.25
    savings = findings_of(curves)[1]
    assert "margin needs 110, which saves 10" in savings
    assert "from 60.0% to 55.0%" in savings


@pytest.mark.parametrize("wobble", [0, 0.02])
def test_a_plan_no_better_than_random_is_not_recommended(wobble):
    advice = compare_plans(made_up(lambda *_: 0, wobble=wobble))
    assert advice["recommendation"][0]["strategy"] == "random"
