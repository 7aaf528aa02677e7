"""Classifiers of the transformers library, loaded without running any code of theirs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn

from labelproof._util.errors import InputError, needs_extra, out_of_memory, quoted

_NEEDED_FILES = ["model*.safetensors", "*.json", "*.txt", "*.model", "*.codes"]


def load_classifier(name: str) -> nn.Module:
    """Of images or of texts, from a folder or a hub id, with safetensors weights."""
    with needs_extra("pretrained", f"The model {name}"):
        import transformers
    try:
        folder = name if Path(name).is_dir() else _downloaded(name)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        kind = (
            transformers.AutoModelForImageClassification
            if type(config) in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
            else transformers.AutoModelForSequenceClassification
        )
        model, report = kind.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        if out_of_memory(error):
            raise
        raise InputError(
            f"Cannot load the model {name!r} ({_cause(error)}). Name a labelproof run, a "
            "PreAct-ResNet checkpoint, or the folder or id of a transformers classifier of images "
            "or texts, with safetensors."
        ) from error
    if missing := sorted(key for key in report["missing_keys"] if "num_batches" not in key):
        raise InputError(
            f"The model {name} lacks the weights {quoted(missing, 3)}, so it is no trained "
            "classifier. Name one that has its classification head."
        )
    return model


def image_processor(model: Any) -> Any:
    """The preprocessing that was saved with the model, or None."""
    from transformers import AutoImageProcessor

    with suppress(OSError, ValueError):
        if model.name_or_path:
            return AutoImageProcessor.from_pretrained(model.name_or_path, trust_remote_code=False)
    return None


def tokenizer(model: Any) -> Any:
    """The tokenizer that was saved with the model."""
    from transformers import AutoTokenizer

    cause = "none was saved with it"
    try:
        found = AutoTokenizer.from_pretrained(model.name_or_path, trust_remote_code=False)
        # Without its files, transformers makes one that knows no word.
        if len(found) > len(found.all_special_ids):
            if found.pad_token is not None:
                return found
            cause = "it has no padding token"
    except (OSError, ValueError, ImportError) as error:
        cause = _cause(error)
    raise InputError(
        f"Cannot use the model's tokenizer ({cause}). Save one in the model's folder, or audit "
        "batches that are tokenised already, from Python."
    )


def class_names(model: Any) -> list[str] | None:
    """The model's own names for its outputs, made distinct: ImageNet has two cranes."""
    labels = model.config.id2label
    names = [str(labels[place]) for place in sorted(labels)]
    if len(names) == 1 or names == [f"LABEL_{place}" for place in range(len(names))]:
        return None
    return [name if names.count(name) == 1 else f"{name} ({at})" for at, name in enumerate(names)]


def _downloaded(name: str) -> str:
    """The model's folder in the hub's cache. A version that is there already is kept.

    Given an id, transformers would call the network for files that it has, and would ask a remote
    service to convert a repository that has no safetensors.
    """
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    revision = Path(config).parent.name if isinstance(config, str) else None
    try:
        return snapshot_download(
            name, revision=revision, allow_patterns=_NEEDED_FILES, ignore_patterns="*/*"
        )
    except Exception as error:  # its HTTP library's errors are no OSErrors
        raise OSError(str(error)) from error


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0]
