"""Input past a limit is refused, under a cap on memory and CPU time."""

import io
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest

from labelproof._util.errors import InputError
from labelproof.features.fit import fit_encoder
from labelproof.io import limits
from labelproof.io.read import read_dataset

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's"),
]

READ_UNDER_CAPS = """
import resource, sys
from labelproof._util.errors import InputError
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset

resource.setrlimit(resource.RLIMIT_DATA, (4 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sys.argv[1:]:
    try:
        read_dataset(path, Columns(label="label"))
        print("accepted")
    except InputError as error:
        print(error)
"""


def png_claiming(side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(b"\0"))


def write_npz_claiming(path, shape, unpacked=None):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", header.getvalue())
        if unpacked:
            archive.filelist[0].file_size = unpacked


def test_each_limit(tmp_path):
    rows = range(limits.MOST_CLASSES + 1)
    (tmp_path / "classes.csv").write_text("x,label\n" + "".join(f"1,c{row}\n" for row in rows))
    (tmp_path / "columns.csv").write_text("Title\n" + "1," * 900_000 + "1\n")
    (tmp_path / "columns.jsonl").write_text("".join(f'{{"k{k}": 1}}\n' for k in range(30_000)))
    (tmp_path / "line.csv").write_text("x,label\n1,a\n" + "a" * 3_000_000)
    (tmp_path / "record.jsonl").write_text(f'{{"label": "{"a" * 40_000_000}"}}')
    np.savez(tmp_path / "columns.npz", x=np.zeros((2, limits.MOST_COLUMNS + 1)))
    write_npz_claiming(tmp_path / "large.npz", (10**9, 10), unpacked=4 * 10**10)
    write_npz_claiming(tmp_path / "short.npz", (10**9, 10))
    for side in 11_000, 100_000:
        (tmp_path / str(side)).mkdir()
        (tmp_path / f"{side}/a.png").write_bytes(png_claiming(side))
    expected = {
        "classes.csv": "limit is 2,000 classes",
        "columns.csv": "limit is 20,000",
        "columns.jsonl": "limit is 20,000",
        "line.csv": "may have 2 MB",
        "record.jsonl": "up to 16 MiB",
        "columns.npz": "limit is 20,000",
        "large.npz": "limit is 16 GiB",
        "short.npz": "is damaged",
        "11000": "limit of 120,000,000 pixels",
        "100000": "limit of 120,000,000 pixels",
    }
    command = [sys.executable, "-c", READ_UNDER_CAPS, *expected]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    for (name, message), line in zip(expected.items(), finished.stdout.splitlines(), strict=True):
        assert name in line
        assert message in line


def test_too_many_category_indicators():
    table = pd.DataFrame([[f"v{row % 128}"] * 320 for row in range(256)])
    with pytest.raises(InputError, match="limit is 40,000"):
        fit_encoder(read_dataset(table))
