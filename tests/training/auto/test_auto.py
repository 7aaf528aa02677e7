import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from labelproof import InputWarning, train
from labelproof.io.layout import Layout
from labelproof.model.predictor import Predictor
from labelproof.training.contract import Schedule, TrainingSet, learners

pytestmark = pytest.mark.slow


def fit(x, y, kind="embeddings", **schedule):
    width = x.shape[1]
    layout = (
        Layout(kind, np.arange(width), np.ones(width, bool)) if kind == "table" else Layout(kind)
    )
    data = TrainingSet(x, y, y.max() + 1, layout, np.zeros(len(y), bool))
    learned = learners["auto"]().fit(data, Schedule(**schedule))
    predictor = Predictor(learned.net, learned.trees)
    return learned, lambda rows: predictor(rows, "cpu").logits.argmax(axis=1)


@pytest.mark.parametrize(("rate", "pairs"), [(0, False), (0.2, False), (0.4, True)])
def test_one_default_suits_clean_symmetric_and_pair_noise(rate, pairs):
    random = np.random.default_rng(0)
    x, true = load_digits(return_X_y=True)
    order = random.permutation(len(x))
    x, true = ((x - x.mean(axis=0)) / x.std()).astype(np.float32)[order], true[order]
    shift = 1 if pairs else random.integers(1, 10, 1400)
    y = np.where(random.random(1400) < rate, (true[:1400] + shift) % 10, true[:1400])

    learned, predict = fit(x[:1400], y, epochs=12)
    accuracy, flagged = np.mean(predict(x[1400:]) == true[1400:]), ~learned.trusted
    plain = LogisticRegression(max_iter=300).fit(x[:1400], y).score(x[1400:], true[1400:])
    if rate:
        assert accuracy > plain + 0.03
        assert f1_score(y != true[:1400], flagged) > 0.85
    else:
        assert accuracy >= plain and flagged.mean() < 0.01


def test_random_labels_are_kept_with_a_warning():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(200, 5)).astype(np.float32), random.integers(3, size=200)
    assert fit(x, y, epochs=1)[0].trusted.all()
    with pytest.warns(InputWarning, match="better than guessing"):
        labels = train(x, y, epochs=1, rehearsal=False).labels
    assert labels["suggested"].equals(labels["given"])


@pytest.mark.parametrize("gap", [0.0, 1.5, 4.0])
def test_a_rare_class_is_not_relabelled_away(gap):
    random = np.random.default_rng(1)
    y = np.repeat([0, 1, 2], [240, 240, 15])
    x = random.normal(size=(len(y), 4)).astype(np.float32)
    x[:, 0] += 8 * (y == 1)
    x[:, 1] += gap * (y == 2)
    learned, _ = fit(x, y, "table", epochs=1)
    assert learned.trusted[y == 2].mean() >= 0.8


def test_trees_are_chosen_where_they_explain_held_out_labels_better():
    random = np.random.default_rng(0)
    x = random.uniform(-1.7, 1.7, size=(1500, 10)).astype(np.float32)
    true = (np.floor(3 * x[:, 0]) % 2).astype(int)  # stripes, among nine idle columns
    y = np.where(random.random(1500) < 0.1, 1 - true, true)
    learned, predict = fit(x[:1000], y[:1000], "table", epochs=3)
    assert learned.details["tree_share"] > 0.5
    assert np.mean(predict(x[1000:]) == true[1000:]) > 0.9
    assert fit(x[:1000], y[:1000], "table", epochs=1, net="mlp")[0].trees is None


def test_raw_images_are_scored_by_a_held_out_net():
    random = np.random.default_rng(0)
    true = np.arange(80) % 2
    images = random.integers(0, 100, size=(80, 20, 20, 3), dtype=np.uint8)
    images[np.arange(80), :, :, true] += 120
    y = np.where(np.arange(80) < 12, 1 - true, true)
    learned, _ = fit(images, y, "images", epochs=2)
    assert "net" in learned.details["screens"]
    assert f1_score(y != true, ~learned.trusted) > 0.9


def test_a_small_table_with_40_percent_wrong_labels_is_not_memorised():
    x, true = load_breast_cancer(return_X_y=True)
    x = ((x - x.mean(axis=0)) / x.std(axis=0)).astype(np.float32)
    accuracies = []
    for seed in range(3):
        rows = np.random.default_rng(seed).permutation(len(x))
        y = true[rows[:400]] ^ (np.arange(400) < 160)
        accuracies.append(
            np.mean(fit(x[rows[:400]], y, "table")[1](x[rows[400:]]) == true[rows[400:]])
        )
    assert np.median(accuracies) > 0.8
