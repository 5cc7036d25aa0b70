"""Work in other processes behaves as it would in this one."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from xvrep_nb.basics.errors import InputError, InputWarning
from xvrep_nb.basics.settings import settings
from xvrep_nb.learning.workers import process_map, worker_count
from xvrep_nb.singing import evaluation
from xvrep_nb.singing.clips import synthetic_clips
from xvrep_nb.singing.extractors import Extractor


def test_workers_that_are_used_again_follow_the_callers_folder_and_settings(tmp_path, monkeypatch):
    for name in "first", "second":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("XVREP_CACHE", f"{name} cache")
        found = process_map(lambda n: (n, Path.cwd(), settings(), os.getpid()), [(0,), (1,), (2,)], "", workers=2)
        assert [row[:3] for row in found] == [(n, Path.cwd(), settings()) for n in range(3)]
        assert os.getpid() not in [row[3] for row in found]


def test_the_warnings_of_workers_reach_the_caller():
    with pytest.warns(InputWarning) as caught:
        process_map(warnings.warn, [("a.mp3", InputWarning), ("b.mp3", InputWarning)], "", workers=2)
    assert [str(warning.message) for warning in caught] == ["a.mp3", "b.mp3"]


def test_a_comparison_in_workers_gives_what_it_gives_in_one_process(tmp_path, monkeypatch):
    clips = synthetic_clips()
    methods = {name: Extractor(name) for name in ("MelSpec", "Scattering")}
    found = []
    for workers in 1, 2:
        monkeypatch.setenv("XVREP_CACHE", str(tmp_path / str(workers)))
        monkeypatch.setattr(evaluation, "worker_count", lambda count=workers: count)
        trials = evaluation.compare(clips, methods, repeats=2).trials
        found.append([trial.features for name in methods for trial in trials[name]])
    for alone, together in zip(*found, strict=True):
        np.testing.assert_allclose(alone, together, atol=0.01)


def test_bad_input_in_a_worker_is_the_usual_error(monkeypatch):
    monkeypatch.setattr(evaluation, "worker_count", lambda: 2)
    with pytest.raises(InputError, match="no representation 'Colour'"):
        evaluation.compare(synthetic_clips(), {"Colour": Extractor("Colour")}, repeats=3)


def test_a_script_needs_no_main_guard(tmp_path):
    lines = ["from xvrep_nb.learning.workers import process_map", "print('start')"]
    (script := tmp_path / "study.py").write_text(
        "\n".join([*lines, "print(process_map(abs, [(-1,), (-2,)], '', workers=2))"])
    )
    assert subprocess.check_output([sys.executable, script], text=True).splitlines() == ["start", "[1, 2]"]


@pytest.mark.parametrize(
    ("scale", "threads", "workers"), [("classroom", 1, 1), ("classroom", 2, 2), ("classroom", 16, 4), ("paper", 16, 1)]
)
def test_workers_keep_to_the_threads_that_torch_has(monkeypatch, scale, threads, workers):
    monkeypatch.setenv("XVREP_SCALE", scale)
    monkeypatch.setenv("XVREP_DEVICE", "cpu")
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert worker_count() == workers
