"""A machine with no writable home."""

import numpy as np
import pytest

from labelproof._util.cache import cache_folder
from labelproof._util.errors import InputWarning
from labelproof.features.cache import embed_cached


@pytest.fixture(autouse=True)
def _nowhere_to_write(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # unlike a mode, this stops root too
    monkeypatch.setenv("LABELPROOF_CACHE", str(tmp_path / "file/cache"))


def test_embedding_goes_on_with_a_note():
    with pytest.warns(InputWarning, match="nothing is kept. Set LABELPROOF_CACHE"):
        vectors = embed_cached(
            ["a", "abc"],
            encoder_key="length",
            content=str.encode,
            embed=lambda texts: np.array([[len(text)] for text in texts]),
            batch_size=2,
            description="",
        )
    assert vectors.tolist() == [[1], [3]]


def test_a_download_is_told_where_to_go():
    with pytest.raises(OSError, match="Set LABELPROOF_CACHE"):
        cache_folder("datasets")
