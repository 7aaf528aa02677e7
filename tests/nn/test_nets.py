import json

import numpy as np
import pytest
import torch
from torch import nn

from labelproof._util.errors import InputError
from labelproof.nn.build import build_net
from labelproof.nn.classifier import OWN, NetConfig, join
from labelproof.nn.infer import run_net
from labelproof.nn.inputs import ChannelScale, as_batch
from labelproof.nn.registry import nets
from labelproof.nn.store import net_from_state, net_state

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 7, 9, 3), dtype=np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(nets))
def test_every_net_is_stored_and_scores_a_row_alone_as_in_a_batch(name):
    net = build_net(NetConfig(name, IMAGES.shape[1:], 4), seed=3)
    net.scale.fit(IMAGES)
    state = net_state(net)
    state["blueprint"] = json.loads(json.dumps(state["blueprint"]))
    logits = run_net(net, IMAGES, "cpu")[0]
    alone = run_net(net_from_state(state), IMAGES[2:3], "cpu")[0]
    np.testing.assert_allclose(alone[0], logits[2], atol=1e-5)


def test_preact_resnet18_is_the_published_one():
    net = build_net(NetConfig("preact-resnet18", (32, 32, 3), 10))
    assert sum(parameter.numel() for parameter in net.parameters()) == 11_171_274
    names = net.body.state_dict().keys()
    assert {"conv1.weight", "bn1.bias", "layer2.0.shortcut.0.weight"} <= names
    assert run_net(net, IMAGES, "cpu")[1].min() < 0
    block, x = net.body.layer1[0], -torch.ones(1, 64, 2, 2)
    assert not block(x).any(), "The shortcut takes the activated input."


def test_joined_nets_give_mean_logits_and_all_features():
    members = [build_net(NetConfig("mlp", (3,), 2, {"width": 4}), seed) for seed in (0, 1)]
    x = IMAGES[0, 0].astype(np.float32)
    logits, features = zip(*(run_net(member, x) for member in members), strict=True)
    found = run_net(net_from_state(net_state(join(members))), x)
    np.testing.assert_allclose(found[0], np.mean(logits, axis=0), atol=1e-4)
    np.testing.assert_array_equal(found[1], np.hstack(features))


def test_channels_are_standardised():
    scale = ChannelScale(3)
    scale.fit(IMAGES)
    std, mean = torch.std_mean(scale(as_batch(IMAGES, "cpu")), dim=(0, 2, 3))
    np.testing.assert_allclose([std, mean], [[1] * 3, [0] * 3], atol=1e-5)


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear(5, 2), r"cannot take a float32 batch of shape \(2, 3\)"),
        (nn.Flatten(0), "a row per input"),
        (nn.Sequential(nn.Linear(3, 2), nn.LogSoftmax(1)), "ends in a softmax"),
    ],
)
def test_a_module_that_does_not_fit_is_explained(module, message):
    with pytest.raises(InputError, match=message):
        build_net(NetConfig(OWN, (3,), 2), module=module)
