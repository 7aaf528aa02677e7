import pytest

from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, columns=Columns("label"), name="table.csv", **options):  # noqa: B008
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dataset(tmp_path / name, columns, **options)

    return read
