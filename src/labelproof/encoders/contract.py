"""What every encoder offers."""

from typing import Protocol

import numpy as np

from labelproof.core.state import State
from labelproof.data.dataset import Dataset
from labelproof.data.layout import Layout


class Encoder(Protocol):
    """Fitted on training inputs, never on labels. A row's output depends on that row alone."""

    @property
    def layout(self) -> Layout: ...

    def __call__(self, data: Dataset) -> np.ndarray: ...

    def state(self) -> State: ...
