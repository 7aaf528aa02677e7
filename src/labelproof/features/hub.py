"""Pretrained models by name: where their files are, and loading them without running their code."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError, needs_extra, out_of_memory, quoted
from labelproof._util.files import sha256
from labelproof._util.options import option

SHORT_NAMES = {
    "dinov2-small": "facebook/dinov2-small",
    "resnet-50": "microsoft/resnet-50",
    "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2",
}
_NEEDS_ONE_OF = {
    "AutoConfig": ["config.json"],
    "AutoModel": ["model.safetensors"],
    "AutoTokenizer": ["tokenizer.json", "vocab.txt", "spiece.model", "sentencepiece.bpe.model"],
}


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

    @classmethod
    def restore(cls, location: str, revision: str, local: bool) -> "Checkpoint":
        """A saved model's checkpoint. A folder that has changed since training is refused."""
        if local and _folder_digest(Path(location)) != revision:
            raise InputError(
                f"The encoder in {location} is missing, or has changed since training. "
                "Restore that folder, or train again."
            )
        return cls(location, revision, local)

    def settings(self, filename: str) -> dict[str, Any]:
        """One of the model's JSON files, or nothing if it has none of that name."""
        with _explained(self.location):
            from huggingface_hub.errors import EntryNotFoundError

            with suppress(EntryNotFoundError, FileNotFoundError):
                if self.local:
                    return json.loads(Path(self.location, filename).read_bytes())
                return json.loads(_hub_file(self.location, filename, self.revision).read_bytes())
        return {}

    def load(self, auto_class: str, **options: object) -> Any:
        """The config, model or tokenizer, by the name of its class in transformers."""
        with _explained(self.location), _quiet():
            import transformers
            from huggingface_hub import try_to_load_from_cache

            # Given a hub id, and not a folder, transformers goes online even for cached files.
            source = self.location
            for filename in [] if self.local else _NEEDS_ONE_OF[auto_class]:
                cached = try_to_load_from_cache(self.location, filename, revision=self.revision)
                source = str(Path(cached).parent) if isinstance(cached, str) else source
            return getattr(transformers, auto_class).from_pretrained(
                source, revision=self.revision, trust_remote_code=False, **options
            )

    def load_model(self, dtype: str) -> tuple[Any, bool]:
        """The model, and whether its pooling layer is trained. Some checkpoints leave it out."""
        model, report = self.load(
            "AutoModel", dtype=dtype, use_safetensors=True, output_loading_info=True
        )
        missing = sorted(key for key in report["missing_keys"] if "num_batches" not in key)
        if untrained := [key for key in missing if "pooler" not in key and "mask_token" not in key]:
            raise InputError(
                f"The encoder {self.location} lacks the weights {quoted(untrained, 3)}. "
                "Choose a complete model."
            )
        return model, not any("pooler" in key for key in missing)


def _hub_file(location: str, filename: str, revision: str | None) -> Path:
    """A copy that is already on this machine wins, so that runs repeat and work offline."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(location, filename, revision=revision)
    if cached is not None and not isinstance(cached, str):  # the mark of a file known to be absent
        raise FileNotFoundError(f"It has no {filename}")
    return Path(cached or hf_hub_download(location, filename, revision=revision))


def _folder_digest(folder: Path) -> str:
    paths = sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])
    return hashlib.sha256(bytes.fromhex("".join(map(sha256, paths)))).hexdigest()


@contextmanager
def _explained(location: str) -> Iterator[None]:
    """The hub's HTTP client and the tokenizers raise errors that share no class."""
    with needs_extra("pretrained", f"The encoder {location}"):
        try:
            yield
        except Exception as error:
            if out_of_memory(error) or isinstance(error, ModuleNotFoundError):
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
