"""Text to vectors, with a pretrained model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import torch

from labelproof._util.errors import InputError
from labelproof._util.options import option
from labelproof.features.cache import embed_cached
from labelproof.features.hub import Checkpoint
from labelproof.features.pretrained import LOCK, Pretrained, split_precision

_MAX_TOKENS, _BATCH = 256, 1024
# On a CPU: enough to pay for reading the weights, and few enough to stay in its cache.
_CPU_TOKENS_PER_CALL, _GPU_TOKENS_PER_CALL = 256, 8192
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


@dataclass(frozen=True)
class SentenceModel(Pretrained):
    """The mean of the last layer over a text's first `tokens` tokens, at unit length."""

    tokens: int
    prefix: str
    type: str = "sentences"

    @classmethod
    def find(cls, name: str, tokens: int | None, device: str) -> "SentenceModel":
        name, precision = split_precision(name)
        found, tokens = Checkpoint.find(name), tokens or _MAX_TOKENS
        prefix = _E5_PREFIX if _E5.search(PurePath(found.location).name) else ""
        model = cls(tokens, prefix, checkpoint=found, precision=precision, device=device)
        return model._with_default_precision()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts], kind="stable")  # for fuller calls
        vectors = embed_cached(
            [self.prefix + texts[row] for row in order],
            encoder_key=self._key,
            content=lambda text: text.encode(errors="replace"),
            embed=self._embed_batch,
            batch_size=_BATCH,
            description="Embedding text",
        )
        return vectors[np.argsort(order)]

    def _embed_batch(self, texts: list[str]) -> np.ndarray:
        rows = self._tokenise(texts)
        per_call = _CPU_TOKENS_PER_CALL if self._device.type == "cpu" else _GPU_TOKENS_PER_CALL
        # A text of no tokens, which only some tokenizers give, is a vector of zeros.
        vectors = self._run([row if len(row) else np.zeros(1, np.int64) for row in rows], per_call)
        return vectors * np.array([[len(row) > 0] for row in rows])

    def _tokenise(self, texts: list[str]) -> list[np.ndarray]:
        with LOCK:
            return [
                np.array(ids, np.int64) for ids in self._tokenizer(texts, truncation=True).input_ids
            ]

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer, config = map(self.checkpoint.load, ("AutoTokenizer", "AutoConfig"))
        positions = (
            getattr(config.get_text_config(), "max_position_embeddings", None) or self.tokens
        )
        tokenizer.model_max_length = min(self.tokens, tokenizer.model_max_length, positions)
        return tokenizer

    def _load(self, dtype: str) -> torch.nn.Module:
        model, _ = self.checkpoint.load_model(dtype)
        model = getattr(model, "text_model", model)
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        if model.main_input_name != "input_ids":
            raise InputError(
                f"{self.checkpoint.location} is not a text model. Try "
                f"{option('encoder', 'all-MiniLM-L6-v2')}."
            )
        return _MeanPooled(model).eval()

    def _probes(self) -> list[np.ndarray]:
        return self._tokenise(_PROBES)

    @property
    def _input_size(self) -> str:
        return f"{self.tokens} tokens"


class _MeanPooled(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        hidden = self.model(input_ids=ids).last_hidden_state
        return torch.nn.functional.normalize(hidden.float().sum(dim=1))
