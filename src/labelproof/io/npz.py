""".npz files, read without pickle."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike
from labelproof.io.limits import check_unpacked


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    """Every array in the file, by name."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if m.filename.endswith(".npy")]
            check_unpacked(sum(member.file_size for member in members), path)
            return {m.filename[:-4]: _read_member(archive, m, path) for m in members}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not an .npz file ({error}). Save it again with numpy.savez."
        ) from error


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: PathLike) -> np.ndarray:
    npy = np.lib.format
    with archive.open(member) as file:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise InputError(
                f"{path}: {member.filename[:-4]!r} holds Python objects, and reading those could "
                "run code. Save it as numbers or strings, for example with .astype(str)."
            )
        # NumPy allocates what the header claims before it reads anything.
        if np.prod(shape, dtype=float) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename} is shorter than its shape {shape}")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
