"""The tables of docs/results/labels.md."""

from benchmarks import tasks
from benchmarks.tables import Table, each

TABLES = {
    "check-tables": Table(
        "Table",
        each("set", tasks.TABLES) | {"**Mean**": {}, "Mean of †": {"set": tasks.UNSEEN}},
        {"Clean: flagged": {"condition": "clean", "show": "{flagged:.1%}"}}
        | each("condition", tasks.NOISE[1:], "F1, {}"),
        suite="check-tables",
        beside=["labelproof", "cleanlab"],
        show="{f1:.2f}",
    ),
}
