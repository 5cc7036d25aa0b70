"""Scoring anyone's model, and the check that goes with `xvrep train`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.errors import InputWarning
from xvrep_nb.learning.batches import Batching
from xvrep_nb.learning.objectives import Recipe, adapting_recipe
from xvrep_nb.studies import bench
from xvrep_nb.studies.bench import evaluate, train_and_check, write_scores
from xvrep_nb.versions.examples import builtin_scores
from xvrep_nb.versions.rendering import render_corpus


@pytest.fixture(scope="module")
def corpus():
    return xv.open_corpus(render_corpus(builtin_scores(2, seconds=25), ["symphony", "chamber"]))


def without_scores(corpus):
    return corpus.keep(replace(recording, score=None, notes=None) for recording in corpus.recordings)


def test_a_function_that_knows_the_labels_wins_and_noise_is_at_chance(corpus):
    by_path = {recording.path: recording for recording in corpus.recordings}
    scores = evaluate(corpus, {"oracle": lambda path: corpus.labels(by_path[path]), "cv": "cv"})
    table = scores.pivot(index="representation", columns="measure", values="value")
    assert set(table.index) == {"oracle", "cv", "untrained", "loudness", "noise"}
    assert table["SSM correlation"]["oracle"] == pytest.approx(1) and abs(table["SSM correlation"]["noise"]) < 0.05
    assert table["retrieval"].idxmax() == "cv" and table["retrieval"]["noise"] < 0.2
    assert table["AUC"]["oracle"] > table["AUC"]["noise"] + 0.1


def test_a_models_file_is_scored_on_the_named_works_only(corpus, tmp_path):
    xv.save_model(xv.load_model("cv"), path := tmp_path / "mine.safetensors")
    with pytest.warns(InputWarning, match="Skipped all but retrieval"):
        write_scores(without_scores(corpus), [path, "cv"], tmp_path, works=list(corpus.works)[:1])
    table = pd.read_csv(tmp_path / "scores.csv", index_col="representation")
    assert set(table["measure"]) == {"retrieval"} and set(table["count"]) == {2}
    assert table["value"][str(path)] == table["value"]["cv"] > table["value"]["untrained"]


def test_what_is_skipped_is_said_before_any_work(corpus):
    single = corpus.keep(corpus.recordings[::2])
    with pytest.warns(InputWarning, match="Skipped retrieval"), pytest.raises(ZeroDivisionError):
        evaluate(single, {"broken": lambda path: 1 / 0})
    with pytest.raises(xv.InputError, match="nothing to measure"):
        evaluate(without_scores(single), {"cv": "cv"})


@pytest.mark.parametrize(
    ("representations", "message"),
    [
        ("cv", "by name"),
        ({"noise": "cv"}, "name of a control"),
        ({"mine": np.zeros((3, 9))}, "is a ndarray"),
        ({"mine": lambda path: np.zeros((3, 9))}, "returned a ndarray"),
        ({"mine": lambda path: xv.Features(np.ones((3, 900)), np.arange(900))}, "in seconds"),
    ],
)
def test_mistakes_are_explained(corpus, representations, message):
    with pytest.raises(xv.InputError, match=message):
        evaluate(corpus, representations)


def test_without_a_corpus_the_real_recordings_are_the_test(corpus, monkeypatch):
    monkeypatch.setattr(bench, "real_tests", dict)
    with pytest.raises(xv.InputError, match="could not be had"):
        evaluate()
    monkeypatch.setattr(bench, "real_tests", lambda: {"song": (without_scores(corpus),) * 2})
    monkeypatch.setattr(bench, "demo_corpus", lambda: (without_scores(corpus), {}))
    assert set(evaluate(None, {})["data"]) == {"song"}


def test_training_that_ruins_a_model_is_reported(corpus):
    recipe = adapting_recipe(xv.load_model("cv"), "cv", steps=2, learning_rate=0.3, batching=Batching(1, 2, 4))
    model, text = train_and_check(corpus, recipe=recipe, init="cv")
    assert "The model got worse: retrieval fell" in text and model.info["corpus"] != repr(corpus)


def test_a_corpus_that_allows_no_check_is_trained_on_whole(corpus):
    single = without_scores(corpus.keep(corpus.recordings[:1]))
    model, text = train_and_check(single, method="sv", recipe=Recipe(steps=1, batching=Batching(1, 2, 4)))
    assert "no check" in text and model.info["corpus"] == repr(single)
