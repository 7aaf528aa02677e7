"""Every suite: its function, sets, conditions, methods and seeds. A name may take several lines."""

from benchmarks.tasks import EARLIER, MANY, NOISE, REAL, TABLES, UNSEEN
from benchmarks.trial import Suite

BOTH = ["labelproof", "cleanlab"]
# The ablation runs on the development sets, and turns off each stage where it acts.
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
ESTIMATED = [name for name in REVIEWED if name != "cifar10n_worst"] + ["semeval_rules", "cebab_llm"]
VOTED = ["labelme", "sentiment", "duck", "product", "weather", "cifar10n"]
WITH_FEATURES = ["labelme", "sentiment", "cifar10n"]
PLANTED = [*TABLES, "banking77", "hausa", "agnews_med", "sentiment"]
PLANTED += ["cifar10n_worst", "mnist", "cifar100_test"]
MINILM, DINO = "all-MiniLM-L6-v2", "dinov2-small@168"
EMBEDDED = [f"banking77+{MINILM}", f"cifar10n_worst+{DINO}"]
PLANTED += [*EMBEDDED, *(f"{name}+vectors" for name in EMBEDDED)]
LEARNERS = ["ce", "auto", "dividemix", "longremix", "l2b", "psscl", "unicon", "rrl", "promix"]
EVERY_LEARNER = ["ce-early", *LEARNERS, "gce", "gce+cl", "mixup", "elr+", "sop+", "moit+"]
EVERY_LEARNER += ["sel-cl+", "br", "dmlp"]
FROM_PIXELS = ["ce", "auto", "dividemix", "psscl", "promix"]
ADDED = ["none", "sym:0.2", "sym:0.5", "sym:0.8", "asym:0.4"]
HUMAN = ["cifar10n-aggregate", "cifar10n-worst", "cifar100n"]
STUDIED = ["breast_cancer", "banknote", "magic", "adult", "cifar10"]
STRATEGIES, MISTAKES = ["steady", "margin", "cautious", "TypiClust"], ["none", "rcn", "difficulty"]
SIZES, SCIKIT = ["100000", "1000000"], ["labelproof", "scikit-learn"]
# The estimator of true accuracy was designed on the first eight.
RANKED = ["mmlu", "mmlu-unlabelled", "cebab", "llmbar", "agnews_med", "agnews_med-unlabelled"]
RANKED += ["hausa", "youtube_rules", "sentiment", "labelme", "semeval_llm", "cifar10n_worst"]
EVALUATED, ESTIMATORS = [*RANKED, "cifar10_test"], ["labelproof", "uniform", "ppi-python"]
DRIFTING = ["agnews_med", "sentiment", "hausa", "cifar10n_worst", "adult", "churn"]
DRIFTING += ["wine_quality_white", "krkopt", "letter"]
BATCHED = ["agnews_med", "cifar10n_worst", "adult", "churn", "magic", "wine_quality_white"]
CALIBRATED = ["cifar10n_worst", "agnews_med", "adult", "letter"]
SPARSE = ["check", "train", "RobustClassifier", "scikit-learn"]
LOOP_SETS = ["cifar10n_worst", "sentiment", "cifar10n_worst_pixels"]
LOOP_LOSSES = ["cross-entropy", "ELRLoss", "SOPLoss", "GCELoss"]
MULTILABEL = ["goemotions", "emotions", "yeast", "semeval2018"]
NUMBERS = ["movie_ratings", "air_quality_co", "headline_valence"]
SLIPS = ["diabetes", "friedman", "air_reference", "magic_length", "wine_alcohol"]
TOKENS, BERT = ["expert", "crowd", "llm", "wikigold"], "google-bert/bert-base-cased"
OTHER_KINDS = [*MULTILABEL, *NUMBERS, *SLIPS, *TOKENS]
THRICE = ["emotions", "yeast", "diabetes", "friedman"]
ONCE = [name for name in OTHER_KINDS if name not in THRICE]
TASK_SIZES = {"multilabel": ["10000", "100000"], "tokens": ["100000", "1000000"]}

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
    Suite("review-estimate", "review_estimate:estimate", ESTIMATED, ["queue", "grid"]),
    Suite("votes", "votes:consensus", VOTED, methods=["majority", "Dawid-Skene", "votes only"]),
    Suite("votes", "votes:consensus", WITH_FEATURES, methods=["CROWDLAB", "with features"]),
    Suite("votes-next", "votes:replay", VOTED[:5], ["70%"], ["random", "labelproof"], 10),
    Suite("votes-next", "votes:replay", VOTED[:2], ["70%"], ["ActiveLab"], 3),
    Suite("votes-speed", "votes:speed", ["1000000"], [""], ["labelproof", "crowd-kit"], 1, True),
    Suite("review-latency", "review:latency", ["images", "texts", "table"]),
    Suite("review-team", "review:team", ["table"]),
    Suite("rows", "rows:detection", PLANTED, methods=BOTH),
    Suite("pictures", "rows:odd_pictures", ["cifar10_test"], [""], [DINO, "dinov2-small"], 3),
    Suite("audit", "models:audit", ["cifar10n_worst"], ["0", "0.1"], ["ce", "auto"]),
    Suite("evaluate", "accuracy:intervals", EVALUATED, ["100", "200"], ESTIMATORS),
    Suite("evaluate-best", "accuracy:best", RANKED, methods=ESTIMATORS[:2]),
    Suite("evaluate-stop", "accuracy:stopping", RANKED),
    Suite("evaluate-speed", "accuracy:speed", SIZES, isolated=True),
    Suite("learners", "models:learner", TABLES, ["sym:0.5"], ["ce", *LEARNERS[2:]], 3),
    Suite("embeddings", "models:grid", ["cifar10"], ADDED, LEARNERS, 3),
    Suite("embeddings", "models:grid", HUMAN, ["none"], LEARNERS, 3),
    Suite("pixels", "models:grid", ["cifar10"], ["none", "sym:0.5"], FROM_PIXELS, 3),
    Suite("pixels", "models:grid", ["cifar10n-worst"], ["none"], FROM_PIXELS, 3),
    Suite("pixels-learners", "models:grid", ["cifar10"], ["sym:0.5"], EVERY_LEARNER),
    Suite("all-rows", "models:grid", ["cifar10"], ["sym:0.5"], ["auto", "dividemix", "sop+"]),
    Suite("collapse", "models:curve", ["cifar10"], ["none", "sym:0.5"], ["dividemix"]),
    Suite("collapse-clean", "models:curve", ["cifar10"], ["none"], ["dividemix"]),
    Suite("gpu", "gpu:tests", ["test_cuda"], ["tests"]),
    Suite("gpu", "gpu:step", ["cifar10n_worst"], ["step"], EVERY_LEARNER),
    Suite("gpu", "gpu:target", ["cifar10n_worst"], ["train"], ["auto", "dividemix"]),
    Suite("loop-suspects", "loop:suspects", LOOP_SETS, [""], ["LabelTracker", "AUM"], 3),
    Suite("loop-suspects", "loop:suspects", LOOP_SETS[:2], [""], ["cleanlab"], 3),
    Suite("loop-losses", "loop:loss", LOOP_SETS[:2], [""], LOOP_LOSSES, 3),
    Suite("loop-vmr", "loop:vmr", LOOP_SETS[2:], ["never", "late", "first"], ["loop"], 3),
    Suite("loop-vmr", "loop:vmr", LOOP_SETS[2:], ["never", "late"], ["trainer"], 3),
    Suite("loop-cost", "loop:cost", LOOP_SETS[2:]),
    Suite("encoders", "labels:train_encoded", ["sentiment", "agnews_med"], [""], ["tfidf", MINILM]),
    Suite("embed-speed", "speed:embed", ["cifar10", "sentiment"], methods=["int8", "float32"]),
    Suite("predict-speed", "speed:predict", ["adult"], ["1", "100000"], SCIKIT),
    Suite("read-speed", "speed:read", SIZES, methods=SCIKIT, isolated=True),
    Suite("audit-speed", "speed:audit", SIZES, isolated=True),
    Suite("next-speed", "speed:next_rows", SIZES, isolated=True),
    Suite("drift", "serving:drift", DRIFTING, seeds=8),
    Suite("batch", "serving:batch", BATCHED, ["50", "500"], ["with the model", "alone"]),
    Suite("calibrate", "serving:calibrate", CALIBRATED, ["logits", "features"], seeds=3),
    Suite("sparse", "serving:sparse", ["agnews_med"], methods=SPARSE, isolated=True),
    Suite("tasks", "label_kinds:ranking", ONCE, methods=BOTH),
    Suite("tasks", "label_kinds:ranking", THRICE, methods=BOTH, seeds=3),
    Suite("tasks", "label_kinds:ranking", ["expert"], [BERT]),
    Suite("tasks-spot", "label_kinds:spot_checks", OTHER_KINDS),
    *(
        Suite("tasks-speed", "label_kinds:scaling", [k], v, isolated=True)
        for k, v in TASK_SIZES.items()
    ),
    Suite("study-speed", "labelling:solver", STUDIED[:3], methods=SCIKIT),
    Suite("next", "labelling:gain", STUDIED, MISTAKES, STRATEGIES),
    Suite("next", "labelling:gain", ["cifar10n_worst"], ["none"], STRATEGIES),
    Suite("next", "labelling:gain", STUDIED[:3], MISTAKES, ["margin+recheck", "margin+vote"]),
]
