from itertools import islice

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.learning.model_files import bundled_models
from xvrep_nb.learning.training import standardise
from xvrep_nb.studies import real, robustness, testbed
from xvrep_nb.studies.bundling import rearranged
from xvrep_nb.studies.recorded import recorded
from xvrep_nb.studies.scorecard import scorecard, scorecards
from xvrep_nb.tools.cli import main
from xvrep_nb.versions.examples import builtin_scores, example_score, render_corpus
from xvrep_nb.versions.samples import ORCHESTRAS


def scores_on(tests, name):
    """The scores of a bundled model, and the best of its controls'. There are no probes."""
    some = next(iter(tests.values()))[0]
    untrained = standardise(xv.new_model(xv.load_model(name).architecture), some)
    sources = {name: xv.load_model(name), "untrained": untrained, "loudness": "loudness", "noise": "noise"}
    table = scorecards(sources, testbed.Testbed(some.keep([]), tests, ["instruments"], ()))
    table = table.pivot_table("value", ["data", "measure"], "representation")
    return table[name], table[list(testbed.CONTROLS)].max(axis=1)


@pytest.fixture(scope="module")
def card():
    return recorded("bundled/scores.csv").pivot_table("value", ["data", "measure"], "representation")


def test_there_are_three_small_models_and_only_one_had_labels():
    assert all(path.stat().st_size <= 3e6 for path in bundled_models().values())
    models = {name: xv.load_model(name) for name in bundled_models()}
    assert {name: model.info["method"] for name, model in models.items()} == {
        "orchestral": "sup",
        "cv": "cv",
        "sv": "sv",
    }
    assert models["cv"].info["recipe"] == models["sv"].info["recipe"]
    assert models["cv"].info["corpus"] == models["sv"].info["corpus"]


def test_half_of_orchestrals_similarity_is_that_of_its_instruments():
    embeddings, playing = xv.embed(xv.example()).values, xv.instruments(xv.example()).values
    np.testing.assert_allclose(embeddings[-16:], playing / np.linalg.norm(playing, axis=0) / 2**0.5, atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=0), 1, atol=1e-5)


def test_orchestral_beats_the_controls_on_real_audio(data, card):
    corpora = {"real excerpts": real.excerpts(), "low bit rate": real.degraded("low bit rate"), "TRIOS": real.trios()}
    found, controls = scores_on({name: (corpus, corpus) for name, corpus in corpora.items()}, "orchestral")
    controls = controls.fillna(card[list(testbed.CONTROLS)].max(axis=1))  # Their AUC needs probes, and so is recorded.
    assert len(found) == 6 and (found > controls + 0.03).all()


@pytest.mark.parametrize("name", ["cv", "sv"])
def test_passages_are_found_in_real_audio_more_often_than_by_the_controls(data, card, name):
    tests = {"Winterreise": (real.winterreise(),) * 2, "rendered": real.against_rendered(ORCHESTRAS["symphony"])}
    found, controls = scores_on(tests, name)
    if name == "sv":  # The card of `cv` has a test of its own.
        assert found["Winterreise", "retrieval"] == pytest.approx(card[name]["Winterreise", "retrieval"], abs=0.01)
    assert len(found) == 2 and (found > controls + 0.1).all()


def as_on_the_card(name, rows):
    """Some measured rows by test and measure, once they agree with the recorded ones."""
    found = pd.Series({(test, measure): value for test, measure, value in rows})
    card = recorded("bundled/robustness.csv").set_index(["model", "test", "measure"])["value"][name]
    np.testing.assert_allclose(found, card[found.index], atol=0.02)
    return found


def test_absent_instruments_stay_absent(data):
    found = as_on_the_card("orchestral", robustness.absent_and_present(xv.load_model("orchestral")))
    assert len(found["absent"]) == 4 and (found["absent"] <= 0.15).all()


@pytest.mark.parametrize("name", ["orchestral", "cv"])
def test_neither_a_cut_nor_a_click_changes_the_answer(data, name):
    found = as_on_the_card(name, robustness.changed_decisions(xv.load_model(name)))
    assert len(found) == 2 and (found <= 0.04).all()


def test_cv_finds_another_performance_as_often_as_its_card_says(data):
    as_on_the_card("cv", islice(robustness.retrieval_scores(xv.load_model("cv"), None), 2))


def test_sup_goes_on_from_sixteen_labels():
    corpus = xv.open_corpus(render_corpus({"chorale": example_score()}, ["symphony"]))
    assert xv.train(corpus, method="sup", init="orchestral").labels[-3:] == ["contrabass", "piano", "other"]


def test_a_margin_is_zero_only_where_every_stretch_scores_the_same(monkeypatch):
    corpus = xv.open_corpus(render_corpus({"chorale": example_score()}, ["symphony"]))
    bed = testbed.Testbed(corpus.keep([]), {"test": (corpus, corpus)}, ["instruments"], ())
    assert 0.01 < scorecard("loudness", bed)["margin"].item() < 1
    monkeypatch.setattr("xvrep_nb.studies.scorecard.representation", lambda source: corpus.labels)
    assert scorecard("labels", bed)[["value", "margin"]].to_numpy().tolist() == [[1, 0]]


def test_a_rearranged_score_keeps_its_notes_and_changes_its_instruments():
    before, after = example_score().notes, rearranged(example_score()).notes
    assert set(zip(after.start, after.pitch, strict=True)) < set(zip(before.start, before.pitch, strict=True))
    assert set(zip(after.start, after.instrument, strict=True)) - set(zip(before.start, before.instrument, strict=True))


def test_one_command_trains_a_model_and_another_scores_it(tmp_path, monkeypatch, capsys):
    names = "Beethoven_Op.21_1", "Haydn_104_1", "Beethoven_Op.67_1"
    for name, score in zip(names, builtin_scores(3, seconds=15).values(), strict=True):
        score.save(tmp_path / "scores" / f"{name}.mid")
    options = ["-o", str(tmp_path), "--scores", str(tmp_path / "scores")]
    assert main(["study", "sv", *options]) == 0
    assert "1 work, 5 recordings" in xv.load_model(tmp_path / "sv.safetensors").info["corpus"]
    assert main(["study", "sv", *options]) == 1 and main(["study", "scores", *options]) == 1
    assert main(["study", "cv", *options]) == 1
    assert "--soundfonts" in capsys.readouterr().err
    assert main(["study", "scores", *options, "--test-samples", "all/held out", "--samples", "all"]) == 1
    assert "must be held out" in capsys.readouterr().err
    monkeypatch.setattr("xvrep_nb.studies.study.real_tests", lambda orchestra, long: {})
    monkeypatch.setattr("xvrep_nb.versions.samples.Orchestra.from_folder", lambda folder: ORCHESTRAS["studio"])
    assert main(["study", "scores", *options, "--test-samples", "held out"]) == 0
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table.groupby("representation")["value"].count().to_dict() == dict.fromkeys(
        [*bundled_models(), "orchestral, not blended", "MFCC", *testbed.CONTROLS], 3
    )
