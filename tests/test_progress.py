"""Long work shows a bar, and work in threads ends with the call that started it."""

import threading
import time

import joblib
import pytest

import xvrep_nb as xv
from xvrep_nb.basics import progress as module
from xvrep_nb.basics.progress import parallel_map, progress
from xvrep_nb.versions.examples import example_score
from xvrep_nb.versions.following import follow


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)


@pytest.fixture
def labels(monkeypatch):
    """Of the bars that a terminal would get."""
    seen = []
    monkeypatch.setattr(module, "tqdm", lambda items, desc=None, **options: seen.append(desc) or items)
    return seen


@pytest.mark.parametrize("error", [xv.InputError, KeyboardInterrupt])
def test_an_error_or_ctrl_c_ends_the_other_jobs_before_it_is_raised(error, monkeypatch):
    running = threading.Event()
    steps = []

    def fail(*arguments):
        running.wait()
        raise error

    def job(number):
        if number == 1 and error is xv.InputError:
            fail()
        for step in progress(range(1000), "Steps"):
            steps.append((number, step))
            running.set()
            time.sleep(0.01)

    if error is KeyboardInterrupt:  # It reaches the caller, who waits for the jobs.
        monkeypatch.setattr(module, "as_completed", fail)
    before = set(threading.enumerate())
    with pytest.raises(error):
        parallel_map(job, range(2), "Jobs")
    assert not [thread for thread in set(threading.enumerate()) - before if not thread.daemon]
    count = len(steps)
    time.sleep(0.05)
    assert len(steps) == count < 1000


def test_a_job_starts_no_threads_and_shows_no_bar(labels):
    def job(number):
        return set(parallel_map(lambda _: threading.get_ident(), range(3), "Inner")) == {threading.get_ident()}

    assert parallel_map(job, range(2), "Outer") == [True, True]
    assert set(labels) == {"Outer", None}


def test_each_stage_of_following_a_score_has_a_bar(labels, tmp_path, monkeypatch):
    recording = xv.example().copy_into(tmp_path)  # The samples of the example itself may be in memory.
    monkeypatch.setenv("XVREP_CACHE", str(tmp_path))
    follow(recording, example_score())
    assert {"Reading", "Finding notes", "Trying keys and tempi", "Aligning", "Placing notes"} <= set(labels)
