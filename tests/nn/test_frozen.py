"""What predicts without PyTorch or Numba agrees with them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labelproof.nn import trees as trees_module
from labelproof.nn.build import build_net
from labelproof.nn.classifier import NetConfig
from labelproof.nn.ensemble import join
from labelproof.nn.infer import run_net
from labelproof.nn.store import frozen_mlp
from labelproof.nn.trees import Trees

X = np.random.default_rng(0).normal(size=(1500, 5)).round(1).astype(np.float32)


@given(st.integers(0, 4), st.booleans(), st.integers(1, 3))
def test_an_mlp_in_numpy_agrees_with_pytorch(depth, neck, members):
    blueprint = NetConfig("mlp", (5,), 3, {"width": 7, "depth": depth}, neck)
    net = join([build_net(blueprint, seed) for seed in range(members)])
    random = torch.Generator().manual_seed(0)
    for name, values in net.state_dict().items():
        if values.ndim == 1:  # batch norm starts as no change at all
            values.uniform_(0.5 if name.endswith("var") else -1, 1, generator=random)
    for found, expected in zip(frozen_mlp(net)(X), run_net(net, X, "cpu"), strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_mlp_on_images_is_left_to_pytorch():
    assert frozen_mlp(build_net(NetConfig("mlp", (4, 4, 3), 3))) is None


@pytest.mark.parametrize("worth_compiling", [0, 10**9])
def test_both_walks_agree_with_scikit_learn(monkeypatch, worth_compiling):
    from sklearn.tree import DecisionTreeRegressor

    monkeypatch.setattr(trees_module, "_WORTH_COMPILING", worth_compiling)
    targets = [np.ones(len(X)), X[:, 0] * X[:, 1], np.sin(X.sum(axis=1)), X[:, 4]]
    fitted = [DecisionTreeRegressor(max_depth=11, random_state=0).fit(X, y) for y in targets]
    members, expected = [], np.zeros((len(X), 3))
    for at, one in enumerate(fitted):
        tree = one.tree_
        nodes = np.column_stack([tree.feature, tree.children_left, tree.children_right]).clip(0)
        values = np.where(nodes[:, 1], tree.threshold, tree.value.ravel())
        members.append(Trees(nodes.astype(np.int32), values, np.array([[0, at % 3]]), np.zeros(3)))
        expected[:, at % 3] += one.predict(X)
    trees = Trees.from_state(Trees.weighted_sum(members, 1).state())
    np.testing.assert_allclose(trees(X), expected - expected.mean(axis=1)[:, None], atol=1e-5)
