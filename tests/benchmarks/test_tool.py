"""The benchmark tool: its results file, its tables, and the pages that show them."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import results
from benchmarks.pages import rewritten_pages
from benchmarks.tables import Table, each

ROOT = Path(__file__).parents[2]


def test_the_pages_show_the_results_file():
    for page, text in rewritten_pages(results.read()).items():
        assert page.read_text("utf-8") == text, "Run `python -m benchmarks tables`."


def test_a_trial_replaces_its_earlier_lines_and_the_mean_that_stood_for_it(tmp_path):
    path, head = tmp_path / "results.csv", ("suite", "set", "", "method")
    results.record(path, (*head, ""), {"f1": 0.1}, "first")
    results.record(path, (*head, "1"), {"f1": 0.2}, "first")
    results.record(path, (*head, "0"), {"f1": 0.3, "ap": 0.4}, "first")
    results.record(path, (*head, "0"), {"f1": 0.5, "ap": float("nan")}, "0123e45")
    assert path.read_text().splitlines()[1:] == [
        "suite,set,,method,0,f1,0.5,0123e45",
        "suite,set,,method,1,f1,0.2,first",
    ]
    assert results.trials_at(path, "0123e45") == {(*head, "0")}


def test_a_table_averages_seeds_and_then_sets(tmp_path):
    path = tmp_path / "results.csv"
    scores = {("a", "ours"): [1, 3], ("b", "ours"): [6], ("a", "peer"): [4], ("b", "peer"): [2]}
    for (name, method), by_seed in scores.items():
        for seed, score in enumerate(by_seed):
            results.record(path, ("suite", name, "", method, str(seed)), {"x": score}, "commit")
    columns = {
        "Both": {"beside": ["ours", "peer", "absent"], "show": "{x:.0f}"},
        "Change": {"show": "{change[x]:+.0f}, {firm[x]:+.0f}, {ratio[x]:.2f}", "against": "peer"},
    }
    table = Table("Set", each("set", "a") | {"Mean": {}}, columns, method="ours")
    first, mean = table.markdown(results.read(path)).splitlines()[2:]
    assert first.startswith("| `a` | 2 / 4 / – | −2, ")
    assert mean == "| Mean | 4 / 3 / – | +1, −2, 1.75 |"


@pytest.mark.slow
def test_a_second_run_measures_only_what_is_missing(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "check-many", "--sets", "10_classes"]
    command += ["--methods", "labelproof", "--seeds", "1", "--commit", "now"]
    command += ["--results", path := tmp_path / "results.csv"]
    first, second = (subprocess.check_output(command, cwd=ROOT) for _ in range(2))
    assert first and not second
    assert results.read(path).set_index("measure")["value"]["f1"] > 0.9
