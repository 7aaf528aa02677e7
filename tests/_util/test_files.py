import errno
import json
from pathlib import Path

import pytest

from labelproof import InputError
from labelproof._util.files import finish_writing, output_file, output_folder, read_json, write_json


def write(folder, text):
    with output_folder(folder) as staging:
        for name in "ab":
            (staging / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_earlier_results_whole(tmp_path, fault):
    write(tmp_path, "old")
    with pytest.raises(type(fault)), output_folder(tmp_path) as staging:
        (staging / "a").write_text("new")
        raise fault
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_a_kill_between_two_moves_is_finished_by_the_next_reader(tmp_path, monkeypatch):
    write(tmp_path, "old")
    move = Path.replace

    def move_one_then_die(source, target):
        move(source, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move_one_then_die)
        write(tmp_path, "new")
    finish_writing(tmp_path)
    assert contents(tmp_path) == {"a": "new", "b": "new"}


def test_a_refused_run_leaves_no_empty_folder(tmp_path):
    with pytest.raises(InputError), output_folder(tmp_path / "new"):
        raise InputError("refused")
    assert not any(tmp_path.iterdir())


def test_a_tilde_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write("~/run", "new")
    assert contents(tmp_path / "run") == {"a": "new", "b": "new"}


def test_the_users_other_files_stay(tmp_path):
    (tmp_path / "mine").write_text("kept")
    write(tmp_path, "new")
    assert contents(tmp_path) == {"a": "new", "b": "new", "mine": "kept"}


def test_a_second_run_on_one_folder_is_refused_and_harms_nothing(tmp_path):
    with output_folder(tmp_path) as staging:
        (staging / "a").write_text("first")
        with pytest.raises(InputError, match="Another run is writing"):
            write(tmp_path, "second")
    assert contents(tmp_path) == {"a": "first"}


@pytest.mark.parametrize("opening", [output_file, output_folder])
def test_a_place_that_cannot_be_written_is_refused_before_any_work(tmp_path, opening):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write to"), opening(tmp_path / "file" / "out"):
        pytest.fail("the work began")


def test_a_failed_file_leaves_the_earlier_one_and_no_litter(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), output_file(tmp_path / "out.csv") as part:
        part.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_json_keeps_the_users_spelling_and_states_its_format(tmp_path):
    write_json(tmp_path / "a.json", {"classes": ["été"]})
    assert read_json(tmp_path / "a.json") == {"format": 1, "classes": ["été"]}


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format": 2}), "Upgrade")]
)
def test_unreadable_json_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_json(tmp_path / "a.json")
