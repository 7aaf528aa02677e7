"""Cross-entropy that logs each fit, and fails when a file tells it to."""

import json
import os
from pathlib import Path

from labelproof.training.learners.ce import CrossEntropy

FOLDER = "WATCHED_LEARNER_FOLDER"


class Watch:
    def __init__(self, folder):
        self.folder = Path(folder)

    def order(self, action, seed):
        return self.folder / f"{action}-{seed}"

    def fits(self):
        log = self.folder / "fits.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def fits_of(self, seed):
        return [fit for fit in self.fits() if fit["seed"] == seed]


class Watched:
    def fit(self, data, schedule):
        import torch

        watch = Watch(os.environ[FOLDER])
        fit = {"seed": schedule.seed, "vmr": schedule.vmr, "y": data.y.tolist()}
        fit |= {"pid": os.getpid(), "threads": torch.get_num_threads()}
        with (watch.folder / "fits.jsonl").open("a") as log:
            log.write(json.dumps(fit | {"shape": data.x.shape}) + "\n")
        if watch.order("fail", schedule.seed).exists():
            raise RuntimeError("<b>told</b> to fail")
        return CrossEntropy(judges_labels=False).fit(data, schedule)
