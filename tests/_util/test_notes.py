"""Notes reach their own result, and the caller's warning filters stay in charge."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from labelproof._util.errors import InputWarning, collect_notes, muted_notes, warn


def test_threads_keep_their_own_notes_and_leave_the_filters_alone():
    together = threading.Barrier(4, timeout=60)

    def work(name):
        with collect_notes() as notes:
            together.wait()
            warn(name)
            state = list(warnings.filters), warnings.showwarning
            together.wait()
        return notes, state

    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
        before = list(warnings.filters), warnings.showwarning
        assert list(pool.map(work, "abcd")) == [([name], before) for name in "abcd"]


def test_the_callers_filter_decides_what_is_shown_but_not_what_is_kept():
    with warnings.catch_warnings(record=True, action="ignore") as shown, collect_notes() as notes:
        warn("rare")
    assert (shown, notes) == ([], ["rare"])
    with warnings.catch_warnings(action="error"), pytest.raises(InputWarning), collect_notes():
        warn("rare")


def test_a_note_is_shown_once_and_reaches_every_list_that_it_is_not_muted_for():
    with pytest.warns(InputWarning) as shown, collect_notes() as outer:
        warn("a")
        with collect_notes() as inner:
            warn("a")
            warn("b")
        with muted_notes(), collect_notes() as private:
            warn("c")
        warn("d")
    assert [str(one.message) for one in shown] == outer == ["a", "b", "d"]
    assert (inner, private) == (["a", "b"], ["c"])
