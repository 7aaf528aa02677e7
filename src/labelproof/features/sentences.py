"""Text to vectors, with a pretrained model."""

import re
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof._util.state import State
from labelproof.features.cache import embed_cached
from labelproof.features.eight_bit import Tracing
from labelproof.features.hub import Checkpoint
from labelproof.features.pretrained import (
    INT8,
    Pretrained,
    loaded_once,
    saved_precision,
    split_precision,
)
from labelproof.nn.device import pick_device

_MOST_TOKENS = 256
_BATCH, _UNPADDED_BATCH = 32, 256
# E5 was trained with a word before every text, and its card asks for this one in a classifier.
_E5, _E5_PREFIX = re.compile(r"(^|[-_])e5-(small|base|large)(?!.*instruct)", re.I), "query: "
_PROBES = [
    "The parcel came a week late, and the box was open.",
    "Thanks!",
    "How do I change my password?",
    "Why was my card declined twice?",
    "Shares fell 3% after the bank cut its forecast for the year.",
    "A slow, warm film about two sisters and the farm that they cannot keep.",
    "The home side scored twice in the last ten minutes to win the cup. " * 12,
]
_TOKENISING = threading.Lock()  # a call changes the tokenizer's settings for padding and length


@dataclass(frozen=True)
class SentenceModel(Pretrained):
    """The mean of the last layer over a text's first `tokens` tokens, at unit length."""

    tokens: int
    device: torch.device
    prefix: str = ""

    @classmethod
    def find(cls, name: str, tokens: int | None, device: str) -> "SentenceModel":
        name, precision = split_precision(name)
        checkpoint = Checkpoint.find(name)
        prefix = _E5_PREFIX if _E5.search(PurePath(checkpoint.location).name) else ""
        model = cls(checkpoint, tokens or _MOST_TOKENS, pick_device(device), prefix)
        return model._in(precision, model.device)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        # Texts of like length go together, which saves most of the padding.
        order = np.argsort([len(text) for text in texts], kind="stable")
        vectors = embed_cached(
            [self.prefix + texts[row] for row in order],
            encoder_key=self._key,
            content=lambda text: text.encode(errors="replace"),
            embed=self._embed_batch,
            batch_size=_UNPADDED_BATCH if self.precision == INT8 else _BATCH,
            description="Embedding text",
        )
        return vectors[np.argsort(order)]

    @property
    def _setting(self) -> object:
        return f"{self.tokens} tokens"

    def _embed_batch(self, texts: list[str]) -> np.ndarray:
        if self.precision == INT8:
            rows = self._token_rows(texts)
            # A text of no tokens, which only some tokenizers give, is a vector of zeros.
            vectors = self._eight_bit([row if len(row) else np.zeros(1, np.int64) for row in rows])
            return vectors * np.array([[len(row) > 0] for row in rows])
        model = self._model
        batch = self._tokenised(texts, padding=True, return_tensors="pt").to(self.device)
        with torch.inference_mode():
            hidden = model(**batch).last_hidden_state.float()
            total = (hidden * batch["attention_mask"][..., None]).sum(dim=1)
            return torch.nn.functional.normalize(total).cpu().numpy()

    def _token_rows(self, texts: list[str]) -> list[np.ndarray]:
        return [np.array(ids, np.int64) for ids in self._tokenised(texts)["input_ids"]]

    def _tokenised(self, texts: list[str], **options: object) -> Any:
        tokenizer, most = self._tokenizer
        with _TOKENISING:
            return tokenizer(texts, truncation=True, max_length=most, **options)

    def _tracing(self) -> Tracing:
        plain = replace(self, precision="float32", device=torch.device("cpu"))
        model = plain._model

        def features(ids: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.normalize(model(input_ids=ids).last_hidden_state.sum(dim=1))

        probes = plain._token_rows(_PROBES)
        return Tracing(model, features, probes, lambda: plain._embed_batch(_PROBES))

    @loaded_once
    def _model(self) -> Any:
        model, _ = self.checkpoint.load_model(self.device, self.precision)
        model = getattr(model, "text_model", model)
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        if model.main_input_name != "input_ids":
            raise InputError(
                f"{self.checkpoint.location} is not a text model. Try "
                f"{option('encoder', 'all-MiniLM-L6-v2')}."
            )
        return model

    @loaded_once
    def _tokenizer(self) -> tuple[Any, int]:
        """And the most tokens to read."""
        tokenizer = self.checkpoint.load_tokenizer()
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.padding_side = "right"
        positions = self.checkpoint.positions() or self.tokens
        return tokenizer, min(self.tokens, tokenizer.model_max_length, positions)

    def state(self) -> State:
        settings = {"tokens": self.tokens, "prefix": self.prefix, "precision": self.precision}
        return {"type": "sentences", "checkpoint": asdict(self.checkpoint), **settings}

    @classmethod
    def from_state(cls, state: State, device: str) -> "SentenceModel":
        checkpoint, found = Checkpoint(**state["checkpoint"]), pick_device(device)
        checkpoint.check()
        precision = saved_precision(state, found)
        return cls(checkpoint, state["tokens"], found, state.get("prefix", ""), precision=precision)
