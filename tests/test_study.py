from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from xvrep_nb.basics.errors import InputWarning
from xvrep_nb.learning.objectives import default_recipe
from xvrep_nb.studies import real, testbed
from xvrep_nb.studies.demo import demo_corpus
from xvrep_nb.studies.evaluation import FILES, evaluate
from xvrep_nb.studies.exhibits import probe_table
from xvrep_nb.studies.study import claims, misaligned, side_studies
from xvrep_nb.versions.corpus import Corpus
from xvrep_nb.versions.scores import read_score
from xvrep_nb.versions.splits import split


@pytest.fixture(scope="module")
def parts():
    corpus, held_out = demo_corpus()
    return corpus, *split(corpus, **held_out)


def test_the_labels_themselves_score_perfectly(parts, monkeypatch):
    monkeypatch.setenv("XVREP_SCALE", "classroom")
    corpus, _, test = parts
    bed = testbed.Testbed(test, {"test": (test, corpus)}, ["instruments"], kernels=[2])
    scores = bed.score(corpus.labels).set_index("measure")["value"]
    assert scores[["AUC", "SSM correlation", "F at 3 s", "F at 0.5 s"]].tolist() == pytest.approx([1] * 4, abs=0.01)


def test_probes_see_only_training_frames(parts, monkeypatch):
    corpus, seen = parts[0], []
    work, version = corpus.recordings[0].work, corpus.recordings[0].version
    training, test = split(corpus, works=list(corpus.works)[1:], versions=[version], ranges=[(work, version, 8, 16)])
    monkeypatch.setattr(testbed, "train_probe", lambda examples, seed: seen.extend(examples))
    testbed.Testbed(training, {"test": (test, corpus)}, ["instruments"], kernels=()).score(
        testbed.representation("MFCC")
    )
    assert len(seen) == 3
    for recording, (features, _) in zip(training.recordings, seen, strict=True):
        there = corpus.alignment(recording, corpus.recordings[0])(features.times)
        assert np.isnan(features.values[:, (there >= 8) & (there <= 16)]).all()
        assert np.isfinite(features.values[:, there < 7.9]).all()


def test_claims_and_tables_by_hand():
    values = {"CV": [0.80, 0.82], "SV": [0.70, 0.83], "Sup": [0.90, 0.90], "MFCC": [0.70, 0.70]}
    values |= {"noise": [0.5, 0.5], "loudness": [0.85, 0.85], "untrained": [0.6, 0.6]}
    rows = [(name, seed, value) for name, pair in values.items() for seed, value in enumerate(pair)]
    scores = pd.DataFrame(rows, columns=["representation", "seed", "value"])
    scores = scores.assign(data="test", task="instruments", measure="AUC", kernel=np.nan, count=1)
    assert claims(scores)[["verdict", "difference"]].to_numpy().tolist() == [
        ["unclear", 0.045],
        ["held", 0.09],
        ["no, above", 0.11],
        ["failed", -0.04],
    ]
    assert probe_table(scores, "instruments")["AUC"]["CV"] == "0.810 ± 0.014"


def test_misaligned_versions_are_off_by_the_stated_error(parts):
    true, wrong = parts[0], misaligned(parts[0], 0.5)
    errors = [
        wrong.alignment(a, b)(a.times) - true.alignment(x, y)(a.times)
        for work in true.works
        for a, x in zip(wrong.works[work], true.works[work], strict=True)
        for b, y in zip(wrong.works[work], true.works[work], strict=True)
        if a is not b
    ]
    assert np.nanstd(np.concatenate(errors)) == pytest.approx(0.5, abs=0.15)


def test_each_side_study_scores_the_setting_that_it_names(parts, tmp_path, monkeypatch):
    """The scores here are the settings that reach training, so a row shows whether its change was made."""

    def settings_as_scores(data, testbed, *, names, recipe, seeds):
        pair = data.recordings[:2]
        error = data.alignment(*pair)(pair[0].times) - training.alignment(*training.recordings[:2])(pair[0].times)
        values = {
            "τp": recipe.distances.positive,
            "τn": recipe.distances.negative,
            "margin": recipe.margin,
            "pitch shift": recipe.batching.augmentation.pitch_shift[0],
            "loss": float(recipe.loss == "infonce"),
            "versions": len(data.versions),
            "alignment error": float(np.nanstd(error) > 0.1),
        }
        rows = [(name, 0, key, "AUC", value) for name in names for key, value in values.items()]
        return pd.DataFrame(rows, columns=["representation", "seed", "data", "measure", "value"])

    training = parts[0]
    monkeypatch.setattr("xvrep_nb.studies.study.compare", settings_as_scores)
    side_studies(training, {}, tmp_path, seeds=1)
    table = pd.read_csv(tmp_path / "questions.csv").fillna("").pivot(index=["question", "setting"], columns="data")
    paper = table["value"].loc["paper's settings", ""]
    assert paper[["τp", "τn", "margin", "pitch shift", "loss"]].tolist() == [0.2, 10, 1, 0.3, 0]
    assert {run: row[row != paper].to_dict() for run, row in table["value"].iterrows()} == {
        ("paper's settings", ""): {},
        **{("control", name): {} for name in testbed.CONTROLS},
        **{("τp", f"{seconds} s"): {"τp": seconds} for seconds in (1, 3)},
        **{("τn", f"{seconds} s"): {"τn": seconds} for seconds in (2, 40)},
        **{("margin", str(margin)): {"margin": margin} for margin in (0.2, 2)},
        **{("pitch shift", name): {"pitch shift": chance} for name, chance in (("off", 0), ("always", 1))},
        ("loss", "InfoNCE"): {"loss": 1},
        **{("versions", str(count)): {"versions": count} for count in (2, 3)},
        **{("alignment error", f"{seconds} s"): {"alignment error": 1} for seconds in (0.5, 2)},
    }


def test_an_evaluation_says_first_what_it_skips_and_deletes_nothing(parts, tmp_path):
    corpus = parts[0].keep(replace(r, score=None, notes=None) for r in parts[0].recordings[3:6])  # 1 and 2 versions
    (tmp_path / "table2.csv").write_text("mine")
    with pytest.warns(InputWarning) as said:
        evaluate(corpus, tmp_path, works=[corpus.recordings[-1].work], recipe=default_recipe(steps=1))
    assert any("Skipped CV" in str(warning.message) for warning in said)
    assert (tmp_path / "table2.csv").read_text() == "mine" and {path.name for path in tmp_path.iterdir()} < set(FILES)
    retrieval = pd.read_csv(tmp_path / "measures.csv", index_col=0)["retrieval"]
    assert "CV" not in retrieval and retrieval["untrained"] > retrieval["noise"] + 0.2


def test_whole_movements_get_the_double_bass_that_their_scores_lack(data):
    written = read_score(data / "recordings/mozart_k525_1/score.mid").notes
    played = read_score(real._with_double_bass(data / "recordings/mozart_k525_1/score.mid")).notes
    basses = played["instrument"] == "contrabass"
    assert sorted(played["pitch"][basses] + 12) == sorted(written["pitch"][written["instrument"] == "cello"])
    assert sorted(played["pitch"][~basses]) == sorted(written["pitch"])


def test_the_long_real_tests_come_only_when_asked_for(monkeypatch):
    """The bundled models have learned from the movements."""
    for maker in ("excerpts", "trios", "winterreise", "movements", "mozart_40"):
        monkeypatch.setattr(real, maker, lambda: Corpus(()))
    assert list(real.real_tests()) == ["real excerpts", "TRIOS", "Winterreise"]
    assert list(real.real_tests(long=["Mozart 40"]))[3:] == ["Mozart 40"]
