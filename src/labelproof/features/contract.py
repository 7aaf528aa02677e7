"""What every encoder offers."""

from typing import Protocol

import numpy as np

from labelproof._util.state import State
from labelproof.io.dataset import Dataset
from labelproof.io.layout import Layout


class Encoder(Protocol):
    """Fitted on training inputs, never on labels. A row's output depends on that row alone."""

    @property
    def layout(self) -> Layout: ...

    def __call__(self, data: Dataset) -> np.ndarray: ...

    def state(self) -> State: ...
