"""Every suite: its function, sets, conditions, methods and seeds. A name may take several lines."""

from benchmarks.tasks import EARLIER, MANY, NOISE, REAL, TABLES, UNSEEN
from benchmarks.trial import Suite

BOTH = ["labelproof", "cleanlab"]
# The ablation runs on the development sets, each family without the stages that act on it.
SEEN_TABLES = [name for name in TABLES if name not in UNSEEN]
PICTURES = ["labelme", "cifar10n_worst", "fashion_5000", "fashion_30000"]
TEXTS = [name for name in REAL if name not in {*PICTURES, *UNSEEN}]
ON_TABLES = ["all", "no kernel", "no forest", "no boosting", "no uneven rates"]
ON_TEXTS = ["all", "no neighbours", "no mixture", "no self-training"]
# Made-up tables are KIND-COLUMNS-CLASSES. Trees help on clusters, and not on Gaussians.
TIMED = [
    *(f"{kind}-{columns}-10" for columns in (20, 200) for kind in ("gaussians", "clusters")),
    *("clusters-20-2", "clusters-200-2", "gaussians-2000-2", "clusters-2000-2"),
    *("adult", "labelme", "agnews_med", "sentiment", "hausa", "cifar10n_worst", "probabilities"),
]
REVIEWED = [*EARLIER, "youtube_rules", "semeval_llm"]
VOTED = ["labelme", "sentiment", "duck", "product", "weather", "cifar10n"]
WITH_FEATURES = ["labelme", "sentiment", "cifar10n"]

SUITES = [
    Suite("check-tables", "labels:check", TABLES, NOISE, BOTH, 5),
    Suite("check-real", "labels:check", REAL, ["0 checks", "200 checks"], BOTH, 5),
    Suite("check-many", "labels:check", MANY, ["own"], BOTH, 5),
    Suite("train-tables", "labels:train", TABLES, NOISE, BOTH, 5),
    Suite("train-real", "labels:train", REAL, ["0 checks", "200 checks", "300 checks"], BOTH, 5),
    Suite("train-trusted", "labels:train_trusted", TABLES, ["clean"], seeds=5),
    Suite("ablation", "ablation:stage", SEEN_TABLES, NOISE[1:], ON_TABLES),
    Suite("ablation", "ablation:stage", TEXTS, ["own"], ON_TEXTS),
    Suite("ablation", "ablation:stage", PICTURES, ["10%"], [*ON_TEXTS, "no kernel"]),
    Suite("ablation", "ablation:stage", MANY[:3], ["own"], ["all", "no sparse overlap"]),
    Suite("check-speed", "check_speed:check", TIMED, methods=BOTH, isolated=True),
    Suite("review-yield", "review:found", REVIEWED, methods=["queue", "first ranking", "cleanlab"]),
    Suite("votes", "votes:consensus", VOTED, methods=["majority", "Dawid-Skene", "votes only"]),
    Suite("votes", "votes:consensus", WITH_FEATURES, methods=["CROWDLAB", "with features"]),
    Suite("votes-next", "votes:replay", VOTED[:5], ["100%"], ["random"], 3),
    Suite("votes-next", "votes:replay", VOTED[:5], ["70%"], ["random", "labelproof"], 3),
    Suite("votes-next", "votes:replay", VOTED[:2], ["70%"], ["ActiveLab"], 3),
    Suite("votes-speed", "votes:speed", ["1000000"], [""], ["labelproof", "crowd-kit"], 1, True),
]
