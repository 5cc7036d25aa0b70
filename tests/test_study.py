import numpy as np
import pandas as pd
import pytest

from xvrep_nb.studies import testbed
from xvrep_nb.studies.demo import demo_corpus
from xvrep_nb.studies.exhibits import probe_table
from xvrep_nb.studies.study import claims, misaligned, side_studies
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


def test_side_studies_answer_each_question(parts, tmp_path):
    corpus, training, test = parts
    with pytest.MonkeyPatch.context() as patch:  # These works are too short for the longest negative distance.
        patch.setattr("xvrep_nb.studies.study._FAR", (2, 15))
        side_studies(training.keep(training.recordings[:3]), {"test": (test, corpus)}, tmp_path, seeds=1)
    table = pd.read_csv(tmp_path / "questions.csv").query("measure == 'SSM correlation'")
    assert {"τp", "τn", "margin", "pitch shift", "versions", "alignment error", "loss", "control"} < set(
        table["question"]
    )
    assert table["value"].nunique() > 12
