"""The data of a grid's cells: each set read, encoded and hashed once, however many cells use it."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from labelproof._util.errors import InputError, quoted
from labelproof.experiments.bench.gridfile import Task
from labelproof.experiments.jobs.cells import Shared
from labelproof.features.fit import check_suits, fit_encoder, split_name
from labelproof.features.pixels import PixelEncoder
from labelproof.features.vision import ImageModel
from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.digest import digest
from labelproof.io.labels import with_classes
from labelproof.io.named.catalogue import read_named, set_name
from labelproof.io.noise.added import add_noise
from labelproof.io.read import Labels, read_dataset
from labelproof.io.schema import Schema

INPUTS, TEST = "inputs", "test"
_ALL = slice(None)
_EMBEDDING_COLUMNS = 128  # An array does not say where it is from. The learners guess so too.


@dataclass(frozen=True, eq=False)
class Labelling:
    """A training set's labels under one noise and seed. `truth` is for scoring, never for cells."""

    labels: Shared
    truth: np.ndarray | None
    convention: str

    def wrong_share(self, rows: np.ndarray | slice = _ALL) -> float | None:
        """Among these rows, as far as their true labels are known."""
        if self.truth is None:
            return None
        given, truth = self.labels.value[rows], self.truth[rows]
        known = (given != UNLABELLED) & (truth != UNLABELLED)
        return float((given != truth)[known].mean()) if known.any() else None


class DataCache:
    """Holds each set once, so that a test set or one set of images can serve many tasks."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._read: dict[object, Dataset] = {}
        self._sets: dict[Task, dict[str, Dataset]] = {}
        self._labellings: dict[tuple[Task, str, int], Labelling] = {}
        self._prepared: dict[object, Shared] = {}
        self._shared: dict[Task, dict[str, Shared]] = {}

    def training(self, task: Task) -> Dataset:
        data = self._once(task, task.data, task.rows, "required", None)
        if task.encoder is not None:
            check_suits(split_name(task.encoder)[0], data)
        return data

    def sets(self, task: Task) -> dict[str, Dataset]:
        """As read: `inputs`, `test`, and each `near:NAME` and `far:NAME`."""
        if task not in self._sets:
            training = self.training(task)
            like = Schema.of(training)
            test = self._once(task, task.test, task.test_rows, "required", like)
            self._sets[task] = {INPUTS: training, TEST: _as_test(test, training)} | {
                f"{kind}:{name}": self._once(task, source, task.test_rows, "none", like)
                for kind, named in (("near", task.near), ("far", task.far))
                for name, source in named
            }
        return self._sets[task]

    def has_real_noise(self, task: Task) -> bool:
        if task.real_noise is not None:
            return task.real_noise
        return bool(self.labelling(task, "none", 0).wrong_share())

    def is_embedded(self, task: Task) -> bool:
        """Whether a net gets features that were made without these labels, not raw inputs."""
        pretrained = split_name(task.encoder or "pixels")[0] not in ("pixels", "tfidf")
        data = self.training(task)
        return pretrained or (data.kind == "vectors" and np.size(data.x[0]) >= _EMBEDDING_COLUMNS)

    def labelling(self, task: Task, noise: str, seed: int) -> Labelling:
        """Drawn here and not in the cell, so that all learners get the very same labels."""
        if (task, noise, seed) not in self._labellings:
            noisy, record = add_noise(self.sets(task)[INPUTS], noise, seed)
            labels = Shared(hashlib.sha256(noisy.y.tobytes()).hexdigest(), noisy.y)
            found = Labelling(labels, noisy.y_true, record["convention"])
            self._labellings[task, noise, seed] = found
        return self._labellings[task, noise, seed]

    def shared(self, task: Task) -> dict[str, Shared]:
        """`sets`, ready for cells. Images are embedded or resized here, all in the same way."""
        if task not in self._shared:
            sets = self.sets(task)
            training = sets[INPUTS]
            blank = replace(training, y=np.full(len(training), UNLABELLED), y_true=None)
            encoder = self._image_encoder(task, training)
            self._shared[task] = {
                role: self._prepare(data, encoder)
                for role, data in (sets | {INPUTS: blank}).items()
            }
            if training.kind == "table" and task.encoder is not None:
                # This fills the cache of text embeddings, which the cells then only read.
                encode = fit_encoder(training, task.encoder, device=self._device)
                for data in sets.values():
                    encode(data)
        return self._shared[task]

    def _once(
        self, task: Task, source: str, most: int | None, labels: Labels, like: Schema | None
    ) -> Dataset:
        key = source, most, labels, like, task.columns, task.dialect
        if key not in self._read:
            # A named set stays one, even if the current folder holds a file of that name.
            found = read_named(source, source) if set_name(source) else source
            columns = task.columns if like is None else like.columns
            data = read_dataset(found, columns, labels=labels, like=like, dialect=task.dialect)
            self._read[key] = _sample(data, most)
        return self._read[key]

    def _image_encoder(self, task: Task, training: Dataset) -> PixelEncoder | ImageModel | None:
        if training.kind != "images":
            return None
        name, size = split_name(task.encoder or "pixels")
        if name == "pixels":
            return PixelEncoder.fit(training, size)
        return ImageModel.find(name, size, self._device)

    def _prepare(self, data: Dataset, encoder: PixelEncoder | ImageModel | None) -> Shared:
        key = digest(data), repr(encoder)
        if key not in self._prepared:
            if encoder is None:
                self._prepared[key] = Shared(key[0], data)
            else:
                encode = encoder.embed if isinstance(encoder, ImageModel) else encoder
                data = replace(data, x=encode(data))
                self._prepared[key] = Shared(digest(data), data)
        return self._prepared[key]


def _sample(data: Dataset, most: int | None) -> Dataset:
    """At random, since files are often sorted by class, and the same for sets of one size."""
    if most is None or len(data) <= most:
        return data
    return data.take(np.sort(np.random.default_rng(0).permutation(len(data))[:most]))


def _as_test(test: Dataset, training: Dataset) -> Dataset:
    test = with_classes(test, training.classes)
    test = replace(test, y=test.y if test.y_true is None else test.y_true, y_true=None)
    if (test.y == UNLABELLED).all():
        raise InputError(
            f"{test.name} has none of the training labels, which are {quoted(training.classes)}. "
            "Spell its labels the same way. If its classes are new ones, list it under near."
        )
    return test
