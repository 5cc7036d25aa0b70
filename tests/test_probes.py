"""The probe and its scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from xvrep_nb import Features, InputError
from xvrep_nb.analysis.probes import ProbeSettings, classification_scores, labelled_frames, train_probe

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def task(seed, count=2000):
    """Inputs of very different sizes, one of them constant, with a linear class and an exclusive-or class."""
    a, b = np.random.default_rng(seed).normal(size=(2, count))
    return np.array([1000 + 50 * a, b / 1000, np.full(count, 0.1)]), np.array([a > 0, a * b > 0], float)


def test_scores_by_hand():
    truth = [[1, 1, 0, 0, np.nan], [0, 1, 1, 0, 1], [0, 0, 0, 0, 0]]
    said = [[0.9, 0.4, 0.6, 0.1, 0], [0.2, 0.8, 0.7, 0.3, 0], [0.1, 0.6, 0.1, 0.1, 1]]
    expected = {"AP": (1 + 5 / 6 + 1 + 1) / 4, "AUC": (3 / 4 + 1) / 2, "micro F1": 6 / 9, "micro S": 6 / 8}
    expected |= {"macro F1": (1 / 2 + 1) / 2, "macro S": (1 / 2 + 1 + 3 / 4) / 3}
    assert classification_scores(np.array(truth), np.array(said)) == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(2, 14), st.sampled_from([1, 6]))
def test_scores_are_scikit_learns_with_and_without_ties(seed, classes, digits):
    rng = np.random.default_rng(seed)
    truth, said = rng.random((80, classes)) < 0.4, rng.random((80, classes)).round(digits)
    scores = classification_scores(truth.T, said.T)
    assert scores["AP"] == pytest.approx(metrics.label_ranking_average_precision_score(truth, said))
    assert scores["AUC"] == pytest.approx(metrics.roc_auc_score(truth, said))
    for kind in "micro", "macro":
        assert scores[f"{kind} F1"] == pytest.approx(metrics.f1_score(truth, said > 0.5, average=kind))
        assert scores[f"{kind} S"] == pytest.approx(metrics.recall_score(~truth, said <= 0.5, average=kind))


def test_it_converges_and_stops_by_itself():
    probe = train_probe([task(0)], settings=ProbeSettings())
    assert len(probe.history) < ProbeSettings().most_steps and probe.score([task(1)])["macro F1"] > 0.97


def test_it_does_not_learn_random_labels_by_heart():
    x, y = np.random.default_rng(0).normal(size=(64, 1000)), task(0, 1000)[1]
    assert len(train_probe([(x, y)], settings=ProbeSettings()).history) <= 300


def test_only_labelled_training_frames_set_the_statistics():
    (x, y), (other, _) = task(0, 200), task(1, 200)
    probe = train_probe([(x, y), (other * 100, np.full_like(y, np.nan))])
    np.testing.assert_allclose(probe.mean, x.mean(1), rtol=1e-5)
    np.testing.assert_allclose(probe.deviation[:2], x.std(1)[:2], rtol=1e-5)
    np.testing.assert_allclose(probe(other[:, :5]), probe(other).values[:, :5], atol=1e-6)
    np.testing.assert_array_equal(probe(other), train_probe([(x, y)])(other))
    assert not np.allclose(probe(other), train_probe([(x, y)], seed=1)(other))


def test_paper_scale_takes_ten_slow_epochs_in_batches_of_32(monkeypatch):
    monkeypatch.setenv("XVREP_SCALE", "paper")
    history = train_probe([task(0, 320)]).history
    assert len(history) == 100 and history.recent() == pytest.approx(np.log(2), abs=0.02)


def test_labels_are_matched_by_time_and_keep_their_names():
    times = np.arange(200) / 10
    features, labels = Features([np.arange(40) / 1.0], np.arange(40)), Features([times >= 10], times, ["horn"])
    x, y = labelled_frames([(features, labels)])
    assert x.ravel().tolist() == list(range(21)) and y.ravel().tolist() == [0] * 10 + [1] * 11
    assert train_probe([(features, labels)])(features).labels == ["horn"]


def test_mistakes_are_named():
    x, y = task(0, 50)
    named = [Features(y, range(50), names) for names in (["horn", "oboe"], ["oboe", "horn"])]
    for examples, message in [
        ([], "No frame"),
        ([(x, y * np.nan)], "No frame"),
        ([(y, x)], "0 or 1"),
        ([(x.T, y.T)], "last axis"),
        ([(x, y), (x[:2], y)], "same kind"),
        ([(x, named[0]), (x, named[1])], "same order"),
    ]:
        with pytest.raises(InputError, match=message):
            train_probe(examples)
    with pytest.raises(InputError, match="same order"):
        classification_scores(*named)
