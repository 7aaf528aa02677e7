from dataclasses import replace

import pytest
from training_runs import blobs, same_weights

from labelproof._util.errors import InputWarning
from labelproof.training.contract import Schedule, learners

pytestmark = pytest.mark.slow

DATA, _ = blobs((24, 24), wrong=0.2)


@pytest.mark.parametrize("first, second", [(0.0, 0.5), (0.5, 0.0)])
@pytest.mark.parametrize("name", ["ce", "psscl"])
def test_the_second_of_a_pair_goes_on_from_the_first_as_if_alone(name, first, second, tmp_path):
    learner = learners[name](judges_labels=False, mlp={"width": 16})
    schedule = Schedule(epochs=10, batch=24, device="cpu")
    alone = learner.fit(DATA, replace(schedule, vmr=second))
    other = learner.fit(DATA, replace(schedule, vmr=first, shared=tmp_path))
    after = learner.fit(DATA, replace(schedule, vmr=second, shared=tmp_path))
    assert after.details.pop("shared_epochs") >= 3 and "shared_epochs" not in other.details
    assert after.details == alone.details
    assert same_weights(after.net, alone.net) and not same_weights(after.net, other.net)


def test_auto_records_its_shared_epochs_and_whether_vmr_acted(tmp_path):
    auto, schedule = learners["auto"](), Schedule(net="mlp", epochs=12, shared=tmp_path)
    auto.fit(DATA, schedule)
    details = auto.fit(DATA, replace(schedule, vmr=0.5)).details
    assert details["shared_epochs"] == 3 and details["vmr"] == 0.5
    few, _ = blobs((5, 5))
    assert auto.fit(few, Schedule(net="mlp", epochs=1, vmr=0.5)).details["vmr"] == 0


def test_epochs_of_another_seed_are_not_taken(tmp_path):
    learner, schedule = learners["ce"](judges_labels=False), Schedule(epochs=6, shared=tmp_path)
    learner.fit(DATA, schedule)
    with pytest.warns(InputWarning, match="other data or settings"):
        assert "shared_epochs" not in learner.fit(DATA, replace(schedule, seed=1)).details
