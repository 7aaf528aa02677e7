"""Finding and unpacking a public set's files on older Pythons and read-only machines."""

import hashlib
import io
import tarfile

import pytest

from labelproof import InputError
from labelproof.io.named.fetch import Download
from labelproof.io.named.places import Part, locate


@pytest.fixture
def packed(tmp_path, monkeypatch):
    """A part in an archive of these members, on a Python whose tarfile takes no `filter`."""
    extract_all = tarfile.TarFile.extractall
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda tar, path: extract_all(tar, path))
    monkeypatch.setenv("LABELPROOF_CACHE", str(tmp_path / "cache"))

    def pack(*members):
        with tarfile.open(path := tmp_path / "set.tar.gz", "w:gz") as archive:
            for member in members:
                member.size = 2 * member.isfile()
                archive.addfile(member, io.BytesIO(b"ok"))
        return Part("top/inner", Download(path.name, hashlib.md5(path.read_bytes()).hexdigest()))

    return pack


def test_only_plain_files_are_unpacked(packed, tmp_path):
    link = tarfile.TarInfo("top/inner/link")
    link.type, link.linkname = tarfile.SYMTYPE, "a.txt"
    found = locate(packed(tarfile.TarInfo("./top/inner/a.txt"), link), tmp_path)
    assert {path.name: path.read_bytes() for path in found.iterdir()} == {"a.txt": b"ok"}


def test_a_member_outside_the_folder_is_refused(packed, tmp_path):
    with pytest.raises(InputError, match="outside its folder"):
        locate(packed(tarfile.TarInfo("../../stray.txt")), tmp_path)
    assert not [*tmp_path.rglob("stray.txt")]


def test_files_at_hand_need_no_cache(tmp_path, monkeypatch):
    (tmp_path / "set.bin").touch()
    monkeypatch.setenv("LABELPROOF_CACHE", str(tmp_path / "set.bin" / "cannot be made"))
    monkeypatch.setenv("LABELPROOF_DATA", str(tmp_path))
    for folder in tmp_path, None:
        assert locate(Part("set.bin", "its page"), folder) == tmp_path / "set.bin"
