"""Pretrained models by name: where their files are, and loading them without running their code."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from labelproof._util.errors import InputError, needs_extra, out_of_memory, quoted
from labelproof._util.options import option
from labelproof.nn.device import has_bfloat16

SHORT_NAMES = {
    "dinov2-small": "facebook/dinov2-small",
    "resnet-50": "microsoft/resnet-50",
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
}

_WEIGHTS = ("model.safetensors",)
_VOCABULARIES = "tokenizer.json", "vocab.txt", "spiece.model", "sentencepiece.bpe.model"


@dataclass(frozen=True)
class Checkpoint:
    """A hub id and its commit, or a local folder and a digest of its files."""

    location: str
    revision: str
    local: bool

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        folder = Path(name).expanduser()
        if (folder / "config.json").is_file():
            return cls(str(folder.resolve()), _folder_digest(folder), local=True)
        location = SHORT_NAMES.get(name, name)
        with _explained(location):
            return cls(location, _hub_file(location, "config.json", None).parent.name, local=False)

    def check(self) -> None:
        """Refuse a folder that is no longer what a model was trained with."""
        if self.local and _folder_digest(Path(self.location)) != self.revision:
            raise InputError(
                f"The encoder in {self.location} is missing, or has changed since training. "
                "Restore that folder, or train again."
            )

    @property
    def cache_key(self) -> str:
        return f"{'folder' if self.local else self.location} {self.revision}"

    def settings(self, filename: str) -> dict[str, Any]:
        """One of the model's JSON files, or nothing if it has none of that name."""
        with _explained(self.location):
            from huggingface_hub.errors import EntryNotFoundError

            with suppress(EntryNotFoundError, FileNotFoundError):
                if self.local:
                    return json.loads(Path(self.location, filename).read_bytes())
                return json.loads(_hub_file(self.location, filename, self.revision).read_bytes())
        return {}

    def load_model(self, device: torch.device, precision: str) -> tuple[Any, bool]:
        """The model, and whether its pooling layer is trained. Some checkpoints leave it out."""
        with _explained(self.location), _quiet():
            from transformers import AutoModel

            model, report = AutoModel.from_pretrained(
                **self._source(_WEIGHTS),
                dtype=getattr(torch, precision),
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        missing = sorted(key for key in report["missing_keys"] if "num_batches" not in key)
        if untrained := [key for key in missing if "pooler" not in key and "mask_token" not in key]:
            raise InputError(
                f"The encoder {self.location} lacks the weights {quoted(untrained, 3)}. "
                "Choose a complete model."
            )
        return model.to(device).eval(), not any("pooler" in key for key in missing)

    def load_tokenizer(self) -> Any:
        with _explained(self.location), _quiet():
            from transformers import AutoTokenizer

            return AutoTokenizer.from_pretrained(
                **self._source(_VOCABULARIES), trust_remote_code=False
            )

    def positions(self) -> int | None:
        """The most tokens that a text model can read."""
        with _explained(self.location), _quiet():
            from transformers import AutoConfig

            config = AutoConfig.from_pretrained(
                **self._source(("config.json",)), trust_remote_code=False
            )
        return getattr(getattr(config, "text_config", config), "max_position_embeddings", None)

    def _source(self, any_of: tuple[str, ...]) -> dict[str, str]:
        """A folder if it can be: given a hub id, transformers goes online even for cached files."""
        from huggingface_hub import try_to_load_from_cache

        if self.local:
            return {"pretrained_model_name_or_path": self.location}
        for filename in any_of:
            cached = try_to_load_from_cache(self.location, filename, revision=self.revision)
            if isinstance(cached, str):
                return {"pretrained_model_name_or_path": str(Path(cached).parent)}
        return {"pretrained_model_name_or_path": self.location, "revision": self.revision}


def native_precision(device: torch.device) -> str:
    """The fastest in PyTorch."""
    return "bfloat16" if has_bfloat16(device) else "float32"


def _hub_file(location: str, filename: str, revision: str | None) -> Path:
    """A copy that is already on this machine wins, so that runs repeat and work offline."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(location, filename, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    if cached is not None:  # the hub's mark for a file that it knows is absent
        raise FileNotFoundError(f"It has no {filename}")
    return Path(hf_hub_download(location, filename, revision=revision))


def _folder_digest(folder: Path) -> str:
    sha = hashlib.sha256()
    for path in sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")]):
        with path.open("rb") as file:
            sha.update(hashlib.file_digest(file, "sha256").digest())
    return sha.hexdigest()


@contextmanager
def _explained(location: str) -> Iterator[None]:
    with needs_extra("pretrained", f"The encoder {location}"):
        try:
            yield
        except ImportError as error:
            if "timm" not in str(error).lower():
                raise
            raise InputError(
                f"The encoder {location} is a timm model, and timm is not installed or does not "
                f"import. Name {quoted(SHORT_NAMES)}, or a model of the transformers library."
            ) from error
        except (
            Exception
        ) as error:  # the hub's HTTP client and the tokenizers have their own classes
            if out_of_memory(error):
                raise
            cause = str(error).strip().partition("\n")[0].partition(". ")[0]
            raise InputError(
                f"Cannot load the encoder {location!r} ({cause}). Name {quoted(SHORT_NAMES)}, or a "
                "transformers id or folder with safetensors weights and no code of its own. With "
                f"no network, run `hf download {location} --local-dir FOLDER` on another machine, "
                f"copy FOLDER here, and pass {option('encoder', 'FOLDER')}."
            ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers lists every unused weight, such as a classifier's head, on each load."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
