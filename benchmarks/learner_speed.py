"""The speed of the shared loop on images.

python benchmarks/learner_speed.py IMAGES.npz throughput   against a plain PyTorch loop
python benchmarks/learner_speed.py IMAGES.npz outside      time not spent in the nets
python benchmarks/learner_speed.py IMAGES.npz vmr          VMR's extra time
"""

import argparse
import time
import warnings
from contextlib import ExitStack, suppress
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader, Dataset

from labelproof.core.errors import InputWarning
from labelproof.data.layout import Layout
from labelproof.learn.contract import Schedule, TrainingSet, learners
from labelproof.learn.loop import Loop
from labelproof.learn.member import Member
from labelproof.learn.method import Method
from labelproof.learn.vmr import VmrOptions
from labelproof.nets.build import build_net
from labelproof.nets.classifier import Blueprint
from labelproof.nets.device import pick_device

RESNET = "preact-resnet18"
DEVICE = pick_device()


def now():
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def first_rows(arrays, n):
    y = arrays["y"].astype(np.int64)
    return TrainingSet(
        arrays["x"][:n], y[:n], int(y.max()) + 1, Layout("images"), np.zeros(n, bool)
    )


def batches_of(size):
    return patch.object(Method, "batch_for", lambda self, rows: size)


class PerImage(Dataset):
    """Pad, crop, flip and scale with Pillow, as the papers' scripts do."""

    def __init__(self, data):
        self.data, self.random = data, np.random.default_rng(0)

    def __len__(self):
        return len(self.data.y)

    def __getitem__(self, row):
        image, (left, top) = Image.fromarray(self.data.x[row]), self.random.integers(9, size=2)
        box = left, top, left + image.width, top + image.height
        image = ImageOps.expand(image, 4).crop(box)
        image = ImageOps.mirror(image) if self.random.random() < 0.5 else image
        x = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous().float() / 255
        return (x - 0.47) / 0.25, self.data.y[row]


def plain_epochs(data):
    """Seconds for each epoch of the usual float32 loop."""
    net = build_net(Blueprint(RESNET, data.x.shape[1:], data.n_classes))
    net = net.to(DEVICE, memory_format=torch.contiguous_format).train()
    optimiser = torch.optim.SGD(net.parameters(), 0.02, momentum=0.9, weight_decay=5e-4)
    while True:
        started = now()
        for x, y in DataLoader(PerImage(data), 128, shuffle=True):
            loss = torch.nn.functional.cross_entropy(net(x.to(DEVICE)), y.to(DEVICE))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()
        yield now() - started


def throughput(arrays, args):
    """Epochs of the two loops alternate. The first of each warms up, and is left out."""
    data, rounds = first_rows(arrays, args.rows or 256), 4
    plain, theirs, starts, ends, begin = plain_epochs(data), [], [], [], Loop._begin

    def theirs_then_ours(loop, epoch):
        ends.append(now())
        if epoch == rounds:
            raise TimeoutError
        theirs.append(next(plain))
        starts.append(now())
        begin(loop, epoch)

    with batches_of(128), patch.object(Loop, "_begin", theirs_then_ours), suppress(TimeoutError):
        learners["ce"]().run(data, Schedule(net=RESNET, epochs=rounds + 1))
    ours, theirs = np.mean(np.subtract(ends[1:], starts)[1:]), np.mean(theirs[1:])
    n = len(data.y)
    print(f"images a second: plain {n / theirs:.1f}, ce {n / ours:.1f}, ratio {theirs / ours:.2f}")


def outside(arrays, args):
    """Small batches and short epochs overstate this: fixed costs stay while the passes shrink."""
    data, clock = first_rows(arrays, args.rows or 64), time.process_time
    clock = clock if DEVICE.type == "cpu" else now
    spent, begun = [], []

    def counted(function):
        def wrapper(*args, **kwargs):
            started = clock()
            result = function(*args, **kwargs)
            spent.append(clock() - started)
            return result

        return wrapper

    def step(loop, *args, step=Loop.step):
        with patch.object(torch.Tensor, "backward", counted(torch.Tensor.backward)):
            step(loop, *args)

    def begin(loop, epoch, begin=Loop._begin):
        begun.append(clock())
        begin(loop, epoch)

    with ExitStack() as stack:
        stack.enter_context(batches_of(len(data.y) // 2))
        stack.enter_context(patch.multiple(Loop, step=step, _begin=begin))
        stack.enter_context(patch.object(Member, "features", counted(Member.features)))
        stack.enter_context(patch.object(torch.autograd, "grad", counted(torch.autograd.grad)))
        for name in args.learners or [name for name in learners if name != "auto"]:
            spent.clear()
            begun.clear()
            learners[name]().run(data, Schedule(net=RESNET, epochs=4))
            total = clock() - begun[0]
            print(f"{name:10} {1 - sum(spent) / total:.1%} of {total:.1f} s", flush=True)


def vmr(arrays, args):
    """VMR is on in every other step of one run, on the small net, where it weighs most."""
    data, steps = first_rows(arrays, args.rows or 2048), 22
    for name in args.learners or ["ce", "mixup", "dividemix", "psscl"]:
        times = []

        def step(loop, loss, *members, step=Loop.step, times=times):
            step(loop, loss, *members)
            if (loop.time > loop._vmr_from and members[0].vmr._tails is not None) or times:
                times.append(now())
                for member in loop.members:
                    member.watched = len(times) % 2 == 1
            if len(times) > 2 * steps + 4:
                raise TimeoutError

        method = replace(learners[name](), vmr=VmrOptions(start=0))
        with patch.object(Loop, "step", step), suppress(TimeoutError):
            method.run(data, Schedule(net="convnet", epochs=6, vmr=0.1))
        on, off = np.diff(times)[4:].reshape(-1, 2).T
        print(f"{name:10} {np.median(on / off) - 1:+.1%} (median of {len(on)} pairs)", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("part", choices=["throughput", "outside", "vmr"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--learners", type=lambda names: names.split(","))
    args = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    {"throughput": throughput, "outside": outside, "vmr": vmr}[args.part](
        np.load(args.images), args
    )


if __name__ == "__main__":
    main()
