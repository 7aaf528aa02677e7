"""`labelproof audit` on a transformers text classifier, and how hub models are fetched."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logsumexp

import labelproof
from labelproof import InputError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "very", "dull"]
_RNG = np.random.default_rng(0)
TEXTS = [" ".join(_RNG.choice(WORDS[5:], size)) for size in _RNG.integers(1, 16, 21)]
TABLE = pd.DataFrame(
    {"id": range(21), "review": TEXTS, "title": TEXTS[::-1], "gold": ["neg", "pos", "pos"] * 7}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A tiny model whose classes are not in alphabetical order."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(WORDS), hidden_size=8, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=8, max_position_embeddings=14, initializer_range=0.7,
        id2label={0: "POS", 1: "NEG"},
    )  # fmt: skip
    folder = tmp_path_factory.mktemp("bert")
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def one_by_one(folder, *columns):
    import transformers

    model = transformers.BertForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    how = {"truncation": True, "max_length": 14, "return_tensors": "pt"}
    with torch.no_grad():
        rows = zip(*columns, strict=True)
        return torch.cat([model(**tokenizer(*row, **how)).logits for row in rows]).numpy()


def test_the_command_gives_each_row_the_models_own_prediction(folder, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.report.audit.page.draw", lambda name, audit: None)
    TABLE.to_csv(tmp_path / "test.csv", index=False)
    (tmp_path / "far.csv").write_text("review\nqux\nvery qux\n")
    done = cli(
        *("audit", "--model", folder, "--test", tmp_path / "test.csv", "--label", "gold"),
        *("--text", "review", "--far", tmp_path / "far.csv", "--out", tmp_path / "out"),
    )
    assert done.status == 0, done.err
    audit, logits = labelproof.Audit.load(tmp_path / "out"), one_by_one(folder, TEXTS)
    assert audit.id_scores("energy") == pytest.approx(-logsumexp(logits, axis=1), abs=1e-5)
    assert audit.summary["classes"] == ["POS", "NEG"]
    assert audit.summary["accuracy"] == np.mean(logits.argmax(axis=1) == (TABLE.gold == "neg"))
    assert "limit of 14 tokens" in done.err and "title" not in done.err


def test_lists_lone_columns_and_pairs_of_texts(folder):
    listed = labelproof.audit(
        (TEXTS, TABLE.gold), far={"far": ["qux", ""]}, fit=TEXTS, model=folder
    )
    lone = labelproof.audit(TABLE[["id", "review", "gold"]], label="gold", model=folder)
    assert listed.summary["data"]["test"] == lone.summary["data"]["test"]
    assert listed.summary["data"]["sets"]["far"]["rows"] == 2 and "knn" in listed.values
    paired = labelproof.audit(TABLE, text=["title", "review"], model=folder)
    expected = -logsumexp(one_by_one(folder, TABLE.title, TEXTS), axis=1)
    assert paired.id_scores("energy") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test": TABLE.assign(gold=["neg", "poss", "pos"] * 7)}, "'poss' in y.*'POS', 'NEG'"),
        ({"test": TABLE.assign(gold=["neg", "praise", "neg"] * 7)}, "'praise' in y"),
        ({"fit": (TEXTS, ["so-so"] * 21)}, "fit: the labels 'so-so'"),
        ({"far": "absent.csv"}, "no file"),
        ({"text": None}, "Name the column .* with text="),
        ({"text": ["review", "title", "id"]}, "one text, or a pair"),
    ],
)
def test_faults_are_found_before_the_model_runs(change, message, folder, monkeypatch):
    monkeypatch.setattr("transformers.BertForSequenceClassification.forward", None)
    arguments = {"test": TABLE, "label": "gold", "text": "review", "model": folder}
    with pytest.raises(InputError, match=message):
        labelproof.audit(**arguments | change)


def test_labels_are_checked_after_one_batch_if_the_classes_have_no_names():
    model, rows = torch.nn.Linear(3, 2), []
    model.register_forward_hook(lambda _, __, out: rows.append(len(out)))
    x = np.zeros((5000, 3), np.float32)
    with pytest.raises(InputError, match="fit: the labels '7'"):
        labelproof.audit((x, [0] * 5000), fit=(x, [7] * 5000), model=model)
    assert sum(rows) < 1100


def test_a_label_may_be_a_synonym_that_only_one_class_has():
    classes, logits = ["crane, lifter", "crane, Wader", "tabby, tabby cat"], np.eye(3)
    named = labelproof.audit((logits, ["lifter", "wader", "tabby cat"]), classes=classes)
    assert named.summary["accuracy"] == 1
    with pytest.raises(InputError, match="the labels 'crane'"):
        labelproof.audit((logits, ["lifter", "crane", "tabby"]), classes=classes)


def test_a_model_without_its_tokenizer_is_refused(folder, tmp_path):
    for name in "config.json", "model.safetensors":
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    with pytest.raises(InputError, match="Cannot use the model's tokenizer"):
        labelproof.audit(TEXTS, model=tmp_path)


def test_a_hub_id_is_loaded_from_its_folder_and_never_converted(folder, tmp_path, monkeypatch):
    asked = []

    def download(name, **how):
        asked.append(how["revision"])
        return str({"lab/whole": folder, "lab/pickled": tmp_path}[name])

    (tmp_path / "config.json").write_bytes((folder / "config.json").read_bytes())
    (tmp_path / "pytorch_model.bin").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    cached = {"lab/whole": "snapshots/abc/config.json"}
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda name, _: cached.get(name))
    assert labelproof.audit(TEXTS, model="lab/whole").summary["classes"] == ["POS", "NEG"]
    with pytest.raises(InputError, match=r"no file named model\.safetensors"):
        labelproof.audit(TEXTS, model="lab/pickled")
    assert asked == ["abc", None]


def test_an_id_with_no_owner_goes_to_the_hub_and_a_mistyped_folder_does_not(folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: str(folder))
    assert labelproof.audit(TEXTS, model="roberta-large-mnli").summary["classes"] == ["POS", "NEG"]
    with pytest.raises(InputError, match="no model at my-run"):
        labelproof.audit(TEXTS, model="my-run")
