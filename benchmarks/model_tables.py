"""The tables of docs/results/models.md and labelling.md."""

from benchmarks.suites import EVERY_LEARNER, FROM_PIXELS, LEARNERS, SIZES, STUDIED
from benchmarks.tables import Table, each

WORST = {"set": "cifar10n-worst"}
AGAINST_SCIKIT = {
    "CPU seconds": {"show": "{seconds:.2g}"},
    "Ratio to scikit-learn": {"against": "scikit-learn", "show": "{ratio[seconds]:.2f}"},
}
AREAS = {"Near": "near_auroc", "Far": "far_auroc", "Mistakes": "wrong_vs_far_auroc"}
FIGURES = {name: {"show": f"{{{x}:.1%}}"} for name, x in ({"Accuracy": "accuracy"} | AREAS).items()}

TABLES = {
    "audit": Table(
        "Learner",
        {
            f"`{name}`{suffix}": {"method": name, "condition": weight}
            for name in ("ce", "auto")
            for suffix, weight in (("", "0"), (", VMR", "0.1"))
        },
        {"Accuracy": {"show": "{accuracy:.1%}"}}
        | {
            title: {"show": f"{{energy_{x}:.1%}} / {{novelty_{x}:.1%}}"}
            for title, x in AREAS.items()
        },
        suite="audit",
    ),
    "learners": Table(
        "Learner",
        each("method", LEARNERS),
        {"Tables": {"suite": "learners"}}
        | each("condition", ["sym:0.5", "sym:0.8", "asym:0.4"])
        | {"Worst": WORST, "CIFAR-100N": {"set": "cifar100n"}},
        suite="embeddings",
        show="{accuracy:.1%}",
    ),
    "pixels": Table(
        "Learner",
        each("method", FROM_PIXELS),
        {"Clean accuracy": {"set": "cifar10", "condition": "none", "show": "{accuracy:.1%}"}}
        | {
            title: {"show": f"{{{x}:.1%}} ({{vmr_{x}:+.1%}})"}
            for title, x in ({"Accuracy": "accuracy"} | AREAS).items()
        },
        suite="pixels",
        **WORST,
    ),
    "pixels-learners": Table(
        "Learner",
        each("method", EVERY_LEARNER),
        FIGURES | {"Over `ce-early`": {"against": "ce-early", "show": "{change[accuracy]:+.1%}"}},
        suite="pixels-learners",
    ),
    "all-rows": Table(
        "Learner",
        {"`auto`, VMR, 80 epochs": {"method": "auto"}}
        | {"`dividemix`, 32 epochs": {"method": "dividemix"}}
        | {"`sop+`, 80 epochs": {"method": "sop+"}},
        FIGURES | {"CPU seconds": {"show": "{cpu_seconds:,.0f}"}},
        suite="all-rows",
    ),
    "collapse": Table(
        "Labels",
        {"`sym:0.5`": {"condition": "sym:0.5"}, "Clean": {"condition": "none"}}
        | {"Clean, λ_u = 0": {"suite": "collapse-clean"}},
        {f"Epoch {at}": {"show": f"{{wrong_vs_far_auroc_{at}:.1%}}"} for at in range(10, 30, 4)}
        | {"Last three": {"show": "{last_wrong_vs_far_auroc:.1%}"}}
        | {"Accuracy": {"show": "{accuracy:.1%}"}, "Far": {"show": "{far_auroc:.1%}"}},
        suite="collapse",
    ),
    "gpu": Table(
        "Figure",
        {
            "A step's time over a plain loop's CUDA graph": {"show": "{over_by_hand:.2f}"},
            "Accuracy and time of the default `train` on Worst": {"method": "auto"},
            "The same for `dividemix`'s preset on `sym:0.5` (published: 94.6%)": {
                "method": "dividemix"
            },
        },
        {"Measured": {}},
        suite="gpu",
        show="{accuracy:.1%}, {seconds:.0f} s",
    ),
    "speed": Table(
        "Job",
        {
            "`predict`, one row of Adult": {"suite": "predict-speed", "condition": "1"},
            "`predict`, 100,000 rows": {"suite": "predict-speed", "condition": "100000"},
            "Read and encode 100,000 × 50": {"suite": "read-speed", "set": "100000"},
            "The same, 1,000,000 × 50": {"suite": "read-speed", "set": "1000000"},
        },
        AGAINST_SCIKIT,
        method="labelproof",
    ),
    "scale": Table(
        "Job",
        {"`audit`, 100 classes": {"suite": "audit-speed"}, "`next`": {"suite": "next-speed"}},
        {f"{int(rows):,} rows": {"set": rows} for rows in SIZES},
        show="{seconds:.1f} s, {gigabytes:.2f} GB",
    ),
    "study-speed": Table(
        "Set", each("set", STUDIED[:3]), AGAINST_SCIKIT, suite="study-speed", method="labelproof"
    ),
    "next": Table(
        "Set",
        each("set", [*STUDIED, "cifar10n_worst"]),
        {"No added noise": {"condition": "none"}, "30% random": {"condition": "rcn"}}
        | {"30% by difficulty": {"condition": "difficulty"}},
        suite="next",
        beside=["steady", "margin", "TypiClust"],
        show="{points:+.1f}",
    ),
}
