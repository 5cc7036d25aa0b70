"""The demo: what it tests on, and that its words follow its figures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from xvrep_nb.basics import downloads
from xvrep_nb.basics.cache import cache_folder
from xvrep_nb.studies.demo import Search, run_demo
from xvrep_nb.studies.held_out import PAIRED, lesson_test, real_corpus
from xvrep_nb.tools.cli import main
from xvrep_nb.tools.demo_report import FILES, _playable, findings, summary
from xvrep_nb.versions.examples import RECORDINGS, example


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("XVREP_DATA", str(tmp_path / "missing"))
    monkeypatch.setattr(downloads, "download", lambda url, *_: pytest.fail(f"{url} was asked for."))


def test_offline_it_says_so_and_writes_a_report(offline, tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "out"), "--seed", "2"]) == 0
    printed = capsys.readouterr().out
    assert "No real recordings were at hand" in " ".join(printed.split())
    assert printed.splitlines()[-1].endswith(str(tmp_path / "out/report.html"))
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == set(FILES)
    table = pd.read_csv(tmp_path / "out/scores.csv", index_col="network")
    assert list(table) == ["rendered retrieval", "instrument AUC", "SSM correlation", "seed"]
    assert list(table.index) == ["CV", "SV", "untrained"] and set(table["seed"]) == {2}
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.count("<audio") == 16 and page.count("<img") == 3 and not re.search(r'src="(?!data:)', page)


def test_real_recordings_are_tested_and_nothing_tested_is_trained_on(data):
    demo = run_demo(lambda _: None)
    assert [search.query.work for search in demo.searches if search.data == "real"] == list(PAIRED)
    assert not {search.query.work for search in demo.searches} & set(demo.training.works)
    assert not any("chamber" in recording.path.name or recording.measures for recording in demo.training.recordings)
    for search in demo.searches:
        for network, found in search.found.items():
            assert np.mean(np.abs(found - search.right) <= 1) == pytest.approx(search.scores[network], abs=0.01)
    assert demo.scores["real retrieval"].between(0.05, 1).all() and "Mozart 40" in summary(demo).replace("\n", " ")


def test_a_recording_that_must_not_be_changed_is_not_played(data):
    song, symphony = (
        Search("real", *real_corpus([work], downloads.at_hand).recordings, *[np.zeros(0)] * 2, {}, {})
        for work in ("Winterreise", "Mozart 40")
    )
    assert _playable([song, symphony]) is symphony


def test_a_work_is_taken_from_the_cache_only_when_it_is_complete(offline, monkeypatch, tmp_path):
    sounds = {"mozart40": example(0), "mozart40_fulda": example(1)}
    monkeypatch.setenv("XVREP_CACHE", str(tmp_path))
    for (name, sound), works in zip(sounds.items(), ([], ["Mozart 40"]), strict=True):
        path = cache_folder("downloads") / RECORDINGS[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(sound).copy(path)
        assert list(real_corpus(PAIRED, downloads.at_hand).works) == works


def test_a_lesson_without_real_recordings_says_so_once(offline, capsys):
    test, _ = lesson_test()
    assert test.versions == ["chamber"] and capsys.readouterr().out.count("\n") == 1


@pytest.mark.parametrize(
    ("auc", "words"),
    [(0.6, "0.10 below.*ignore who plays"), (0.71, "level with.*before training"), (0.8, "0.10 above.*easier to read")],
)
def test_the_findings_follow_the_figures(auc, words):
    scores = pd.DataFrame({"rendered retrieval": [0.4, 0.5, 0.1], "instrument AUC": [auc, 0.7, 0.7]})
    retrieval, probe = findings(scores.set_axis(["CV", "SV", "untrained"]))
    assert "0.30 above the untrained network and 0.10 below SV" in retrieval and re.search(words, probe)
