"""The speed of the shared loop on images.

python benchmarks/learner_speed.py IMAGES.npz throughput   against a plain PyTorch loop
python benchmarks/learner_speed.py IMAGES.npz overheads    time outside the nets, and VMR's extra
python benchmarks/learner_speed.py IMAGES.npz fast --test TEST.npz    the fast net, on true labels
"""

import argparse
import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import nn
from torch.nn.functional import avg_pool2d
from torch.utils.data import DataLoader, Dataset

from labelproof._util.errors import InputWarning
from labelproof.io.layout import Layout
from labelproof.nn.build import build_net
from labelproof.nn.classifier import NetConfig
from labelproof.nn.device import pick_device
from labelproof.nn.infer import run_net
from labelproof.nn.registry import nets
from labelproof.training.contract import Schedule, TrainingSet, learners
from labelproof.training.loop.checkpoint import Checkpoints
from labelproof.training.loop.epochs import Loop
from labelproof.training.loop.method import Method
from labelproof.training.loop.trainer import Trainer
from labelproof.training.vmr import VmrOptions

RESNET = "preact-resnet18"
DEVICE = pick_device()


def now():
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


clock = time.process_time if DEVICE.type == "cpu" else now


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


def plain_epochs(data, now=now):
    """Seconds for each epoch of the usual float32 loop."""
    net = build_net(NetConfig(RESNET, data.x.shape[1:], data.n_classes))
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
    data, rounds = first_rows(arrays, args.rows or 256), 3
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


def fast(arrays, args):
    """Before each epoch of the fast net, the plain loop is timed on a few batches."""
    truth = {"x": arrays["x"], "y": arrays["y_true" if "y_true" in arrays else "y"]}
    data, test = first_rows(truth, args.rows or len(truth["y"])), np.load(args.test)
    sample = first_rows(truth, 256)
    plain, theirs, begin = plain_epochs(sample, clock), [], Loop._begin
    next(plain)

    def theirs_then_ours(loop, epoch):
        theirs.append(next(plain))
        begin(loop, epoch)

    started = clock()
    with patch.object(Loop, "_begin", theirs_then_ours):
        net = learners["ce"](judges_labels=False).fit(data, Schedule(epochs=args.epochs)).net
    ours, whole = clock() - started - sum(theirs), sum(theirs) * len(data.y) / len(sample.y)
    accuracy = np.mean(run_net(net, test["x"])[0].argmax(axis=1) == test["y"])
    print(f"{args.epochs} epochs: accuracy {accuracy:.2%} in {ours:.0f} s")
    print(f"the plain loop would take {whole:.0f} s: ratio {ours / whole:.3f}")


class Idle(nn.Module):
    """Has a real body's parameters and width, but only counts the images that it is given."""

    images: ClassVar[Counter] = Counter()

    def __init__(self, body, shape):
        super().__init__()
        self.body, self.width = body, body.eval()(torch.zeros(1, 3, *shape[:2])).shape[1]

    def forward(self, x):
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        trains = torch.is_grad_enabled() and bool(weights)
        self.images[trains] += len(x)
        h = avg_pool2d(x, 2).flatten(1)[:, : self.width]
        return h + 0 * sum(weight.sum() for weight in weights) if trains else h


def seconds_per_image(net, data):
    """The real net's best of three passes, with a backward pass (True) and without (False)."""
    run = Trainer(learners["ce"](), data, Schedule(net=net), Checkpoints())
    (member,), x = run.new_members(), run.view(torch.arange(64, device=DEVICE))
    times = {True: [], False: []}
    for trains in [True, False] * 3:
        with torch.set_grad_enabled(trains):
            started, z = clock(), member.train(trains)(x)[1]
            if trains:
                z.sum().backward()
            times[trains].append((clock() - started) / len(x))
    return {trains: min(seconds) for trains, seconds in times.items()}


def overheads(arrays, args):
    """Each learner runs for real around an idle body, whose passes are priced afterwards.

    That takes minutes on a CPU where real passes would take hours, and a difference of 1% is not
    lost in their jitter. The idle body's own time counts as outside, so that figure errs high.
    """
    data = first_rows(arrays, args.rows or 512)
    price = seconds_per_image(args.net, data)
    print(f"ms an image: {1e3 * price[True]:.1f} to train, {1e3 * price[False]:.1f} to predict")
    nets.register("idle")(lambda shape: Idle(nets[args.net](shape), shape))

    def epochs_of(name, vmr):
        """Seconds outside the body and inside it, a row for each epoch."""
        marks, begin = [], Loop._begin

        def mark():
            marks.append([clock(), sum(price[kind] * n for kind, n in Idle.images.items())])

        method = replace(learners[name](), vmr=VmrOptions(start=0))
        with patch.object(Loop, "_begin", lambda *args: (mark(), begin(*args))):
            method.run(data, Schedule(net="idle", epochs=4, vmr=vmr))
        mark()
        return np.diff(marks, axis=0)

    # VMR starts at once, with a weight too small to change which rows the host selects.
    with batches_of(128), patch("labelproof.training.vmr.READY", 2):
        for name in args.learners or [name for name in learners if name != "auto"]:
            host, helped = epochs_of(name, 0), epochs_of(name, 1e-12)
            outside, extra = host[:, 0].sum() / host.sum(), helped[-1].sum() / host[-1].sum() - 1
            print(f"{name:10} outside {outside:.1%}, VMR's last epoch {extra:+.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parts = {part.__name__: part for part in (throughput, overheads, fast)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--test", help="For fast.")
    parser.add_argument("--epochs", type=int, default=16, help="For fast.")
    parser.add_argument("--net", default=RESNET, help="For overheads.")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--learners", type=lambda names: names.split(","))
    args = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    parts[args.part](np.load(args.images), args)


if __name__ == "__main__":
    main()
