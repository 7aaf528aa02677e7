"""The compiled solver where Numba has no folder to keep its work in."""

import numba
import pytest

from labelproof.active.solver import newton


def test_a_kernel_compiles_with_nowhere_to_cache_it(monkeypatch):
    def read_only(_):
        raise PermissionError

    def twice(x):
        return 2 * x

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", read_only)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(twice, cache=True)
    assert newton._kernel(twice)(21) == 42
