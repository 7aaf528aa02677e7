"""A saved predictor agrees with the library that trained it."""

import lightgbm
import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.tree import DecisionTreeRegressor

from labelproof._util.migrations.trees import as_lightgbm_text
from labelproof.nn.build import build_net
from labelproof.nn.classifier import NetConfig, join
from labelproof.nn.frozen import FrozenMlp
from labelproof.nn.infer import run_net
from labelproof.nn.store import net_state
from labelproof.nn.trees import Trees

X = np.random.default_rng(0).normal(size=(300, 5)).round(1).astype(np.float32)


@pytest.mark.parametrize(("depth", "members"), [(0, 1), (1, 3), (4, 2)])
@pytest.mark.parametrize("neck", [False, True])
def test_an_mlp_in_numpy_agrees_with_pytorch(depth, neck, members):
    config = NetConfig("mlp", (5,), 3, {"width": 7, "depth": depth}, neck)
    net = join([build_net(config, seed) for seed in range(members)])
    random = torch.Generator().manual_seed(0)
    for name, values in net.state_dict().items():
        if values.ndim == 1:  # batch norm starts as no change at all
            values.uniform_(0.5 if name.endswith("var") else -1, 1, generator=random)
    frozen = FrozenMlp.from_state(net_state(net))
    for found, expected in zip(frozen(X), run_net(net, X, "cpu"), strict=True):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_mlp_on_images_is_left_to_pytorch():
    assert FrozenMlp.from_state(net_state(build_net(NetConfig("mlp", (4, 4, 3), 3)))) is None


@pytest.mark.parametrize("classes", [2, 3])
def test_saved_trees_give_lightgbms_probabilities(classes):
    y = np.digitize(X[:, 0] * X[:, 1], np.linspace(0, 1, classes - 1))
    task = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": 3}
    booster = lightgbm.train(task | {"verbosity": -1}, lightgbm.Dataset(X, y), 5)
    logits = Trees.from_state(Trees([booster, booster], 0.5).state())(X)
    expected = booster.predict(X).reshape(len(X), -1)
    np.testing.assert_allclose(softmax(logits, 1)[:, -expected.shape[1] :], expected, atol=1e-6)
    np.testing.assert_allclose(logits.mean(axis=1), 0, atol=1e-6)
    many_blocks = Trees([booster], 1)(np.tile(X, (50, 1)))
    np.testing.assert_allclose(many_blocks, np.tile(logits, (50, 1)), atol=1e-6)


def test_trees_stored_as_arrays_predict_as_scikit_learns_do():
    """One is a single leaf, the classes have unequal numbers of them, and one class has none."""
    targets = [np.ones(len(X)), X[:, 0] * X[:, 1], np.sin(X.sum(axis=1)), X[:, 4]]
    nodes, values, roots, bias = [], [], [], np.array([0.5, -1, 0, 2])
    expected = np.tile(bias, (len(X), 1))
    for at, y in enumerate(targets):
        fitted = DecisionTreeRegressor(max_depth=8, random_state=0).fit(X, y)
        tree = fitted.tree_
        roots.append([sum(map(len, nodes)), at % 3])
        nodes.append(np.c_[tree.feature, tree.children_left, tree.children_right].clip(0))
        values.append(np.where(nodes[-1][:, 1], tree.threshold, tree.value.ravel()))
        expected[:, at % 3] += fitted.predict(X)
    stored = {"nodes": np.vstack(nodes), "values": np.hstack(values), "roots": np.array(roots)}
    booster = lightgbm.Booster(model_str=as_lightgbm_text(stored | {"bias": bias}, n_features=5))
    np.testing.assert_allclose(booster.predict(X, raw_score=True), expected, atol=1e-12)
