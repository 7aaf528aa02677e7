"""Named sets, on small files in the makers' layouts. Downloads are mocked."""

import gzip
import hashlib
import io
import pickle
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pooch
import pytest
from PIL import Image
from scipy.io import savemat

from labelproof._util.errors import InputError, InputWarning
from labelproof.io.named.fetch import Download, fetch, locate
from labelproof.io.read import read_dataset

PIXELS = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
CLEAN = np.array([0, 1, 2, 1, 0])


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """What the mock server holds, by address. Any other request fails as with no network."""
    monkeypatch.setenv("LABELPROOF_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LABELPROOF_DATA", raising=False)
    files = {}

    def download(url, output, _):
        if url not in files:
            raise ConnectionError("no route")
        Path(output).write_bytes(files[url])

    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *_, **__: download)
    return files


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        Image.fromarray(PIXELS[0]).save(path)
    else:
        path.write_bytes(content)


def put_labels(path, **arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(arrays, protocol=2))


@pytest.fixture
def cifar(tmp_path):
    records = [
        bytes([y]) + x.transpose(2, 0, 1).tobytes() for x, y in zip(PIXELS, CLEAN, strict=True)
    ]
    ten, hundred = tmp_path / "cifar-10-batches-bin", tmp_path / "cifar-100-binary"
    for batch, record in enumerate(records, 1):
        put(ten / f"data_batch_{batch}.bin", record)
    put(ten / "test_batch.bin", records[2])
    put(hundred / "train.bin", b"".join(b"\x13" + record for record in records))
    for names in ten / "batches.meta.txt", hundred / "fine_label_names.txt":
        put(names, b"z\na\nm\n\n")
    put_labels(tmp_path / "CIFAR-10_human.pt", clean_label=CLEAN, worse_label=2 - CLEAN)
    return tmp_path


@pytest.mark.parametrize("name", ["cifar10", "CIFAR-100"])
def test_cifar(cifar, name):
    data = read_dataset(f"{name}:{cifar}")
    np.testing.assert_array_equal(data.x, PIXELS)
    assert (data.y.tolist(), data.classes) == (CLEAN.tolist(), ("z", "a", "m"))


def test_the_folder_may_be_the_set_itself_or_come_from_the_environment(cifar, monkeypatch):
    assert read_dataset(f"cifar10-test:{cifar}/cifar-10-batches-bin").y.tolist() == [2]
    monkeypatch.setenv("LABELPROOF_DATA", str(cifar))
    assert read_dataset("cifar10-test").y.tolist() == [2]


def test_human_labels_are_given_and_the_original_ones_are_true(cifar):
    data = read_dataset(f"cifar10n-worst:{cifar}")
    assert (data.y.tolist(), data.y_true.tolist()) == ([2, 1, 0, 1, 2], CLEAN.tolist())


def test_a_prefix_of_the_images_is_accepted_with_a_note(cifar):
    longer = np.tile(CLEAN, 2)
    put_labels(cifar / "CIFAR-100_human.pt", clean_label=longer, noisy_label=longer // 2)
    with pytest.warns(InputWarning, match="first 5"):
        assert read_dataset(f"cifar100n:{cifar}").y.tolist() == [0, 0, 1, 0, 0]


def test_images_in_another_order_are_refused(cifar):
    put_labels(cifar / "CIFAR-10_human.pt", clean_label=np.sort(CLEAN), worse_label=CLEAN + 0)
    with pytest.raises(InputError, match="another order"):
        read_dataset(f"cifar10n-worst:{cifar}")


def test_the_other_label_file_is_refused(cifar):
    put_labels(cifar / "CIFAR-10_human.pt", clean_label=CLEAN, noisy_label=2 - CLEAN)
    with pytest.raises(InputError, match=r"official layout .*'worse_label'"):
        read_dataset(f"cifar10n-worst:{cifar}")


def test_the_label_file_is_never_run(cifar):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(cifar / "made"), "w")

    labels = {"clean_label": CLEAN, "worse_label": 2 - CLEAN, "extra": MakesAFile()}
    put_labels(cifar / "CIFAR-10_human.pt", **labels)
    assert len(read_dataset(f"cifar10n-worst:{cifar}")) == 5
    assert not (cifar / "made").exists()


def test_a_cut_off_file_is_refused(cifar):
    put(cifar / "cifar-10-batches-bin/test_batch.bin", b"\0" * 100)
    with pytest.raises(InputError, match="incomplete"):
        read_dataset(f"cifar10-test:{cifar}")


def test_animals_and_food(tmp_path):
    for file in "training/3_img_1.jpg", "training/0_img_2.jpg", "testing/9_img_1.jpg":
        put(tmp_path / "raw_image" / file)
    assert read_dataset(f"animal-10n:{tmp_path}").classes == (0, 3)
    assert read_dataset(f"animal10n-test:{tmp_path}/raw_image").classes == (9,)
    put(
        tmp_path / "Food-101N_release/meta/imagelist.tsv",
        b"class_name/key\npie/a.jpg\nsoup/b.jpg\n",
    )
    for file in "pie/a.jpg", "soup/b.jpg":
        put(tmp_path / "Food-101N_release/images" / file)
    put(tmp_path / "food-101/meta/test.txt", b"soup/7\n")
    put(tmp_path / "food-101/images/soup/7.jpg")
    train, test = (read_dataset(f"{name}:{tmp_path}") for name in ("food101n", "food101-test"))
    assert (train.classes, test.classes) == (("pie", "soup"), ("soup",))
    np.testing.assert_array_equal(train.x[1], test.x[0])


def test_far_sets(tmp_path):
    savemat(tmp_path / "test_32x32.mat", {"X": PIXELS.transpose(1, 2, 3, 0)})
    np.testing.assert_array_equal(read_dataset(f"svhn:{tmp_path}").x, PIXELS)
    idx = struct.pack(">4I", 2051, 5, 32, 32) + PIXELS[..., 0].tobytes()
    put(tmp_path / "t10k-images-idx3-ubyte.gz", gzip.compress(idx))
    np.testing.assert_array_equal(read_dataset(f"mnist:{tmp_path}").x, PIXELS[..., :1])
    folders = {"dtd": "dtd/images/x", "places365": "val_256", "lsun-resize": "LSUN_resize/" * 2}
    for name, folder in folders.items():
        put(tmp_path / folder / "a.png")
        data = read_dataset(f"{name}:{tmp_path}")
        np.testing.assert_array_equal(data.x[0], PIXELS[0])
        assert data.classes == ()


def test_an_archive_is_fetched_and_unpacked_once(served, tmp_path):
    put(tmp_path / "source/top/inner/a.txt", b"content")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        (tmp_path / "source/top/inner/link").symlink_to("a.txt")
        archive.add(tmp_path / "source/top", "top")
    download = Download(
        "https://example.invalid/a.tar.gz", hashlib.md5(packed.getvalue()).hexdigest()
    )
    served[download.url] = packed.getvalue()
    assert (locate("top/inner", download, None) / "a.txt").read_bytes() == b"content"
    assert not (tmp_path / "cache/datasets/top/inner/link").exists()
    served.clear()
    shutil.rmtree(tmp_path / "cache/datasets/top")
    assert (locate("top/inner", download, None) / "a.txt").read_bytes() == b"content"


def test_a_wrong_checksum_is_refused(served, tmp_path):
    download = Download("https://example.invalid/a.data", "0" * 32)
    served[download.url] = b"changed"
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch(download)
    assert not list((tmp_path / "cache/datasets").iterdir())
    put(tmp_path / "a.data", b"changed")
    with pytest.raises(InputError, match="not the published file"):
        fetch(download, tmp_path)


def test_with_no_network_the_message_says_where_the_file_goes(tmp_path):
    with pytest.raises(InputError, match=r"save it as .*cache/datasets/cifar-10-binary.tar.gz"):
        read_dataset("cifar10")
    with pytest.raises(InputError, match=r"no file .*Download it from https"):
        read_dataset(f"cifar10:{tmp_path}")
    with pytest.raises(InputError, match=r"dm.kaist.ac.kr"):
        read_dataset("animal10n")


@pytest.mark.skipif(not hasattr(tarfile, "data_filter"), reason="Python has it from 3.11.4")
def test_a_member_outside_the_folder_is_refused(tmp_path):
    with tarfile.open(path := tmp_path / "set.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../../stray.txt"))
    with pytest.raises(tarfile.OutsideDestinationError):
        locate("top", Download(path.name, hashlib.md5(path.read_bytes()).hexdigest()), tmp_path)
    assert not [*tmp_path.rglob("stray.txt")]


def test_files_at_hand_need_no_cache(tmp_path, monkeypatch):
    (tmp_path / "set.bin").touch()
    monkeypatch.setenv("LABELPROOF_CACHE", str(tmp_path / "set.bin" / "cannot be made"))
    monkeypatch.setenv("LABELPROOF_DATA", str(tmp_path))
    for folder in tmp_path, None:
        assert locate("set.bin", "its page", folder) == tmp_path / "set.bin"
