import numpy as np
import pytest
import torch
from corpora import TEMPI, clock_corpus
from hypothesis import given
from hypothesis import strategies as st

import xvrep_nb as xv
from xvrep_nb.learning.augmentation import NO_AUGMENTATION, Augmentation
from xvrep_nb.learning.batches import Batching
from xvrep_nb.learning.triplets import Distances, list_pairs, sample_triplets, triplet_batch
from xvrep_nb.versions.splits import split

LENGTHS, HELD, GAP = {"long": 120, "short": 40}, (60, 80), (20, 25)
methods, seeds = st.sampled_from(["cv", "sv"]), st.integers(0, 2**32)
distances = st.builds(Distances, st.floats(0.01, 2), st.floats(2.5, 14))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    whole = clock_corpus(tmp_path_factory.mktemp("clocks"), LENGTHS, gap=GAP)
    return split(whole, ranges=[("long", "steady", *HELD)])[0]


def check(method, tau, work, v1, v2, a1, p, n):
    """The paper's constraints, from the known tempi alone. The times may be arrays."""
    assert (v1 != v2) == (method == "cv")
    a2 = a1 / TEMPI[v1] * TEMPI[v2]
    assert np.all(abs(a2 - p) <= tau.positive + 1e-9) and np.all(abs(a2 - n) >= tau.negative - 1e-9)
    for score_time in (a1 / TEMPI[v1], p / TEMPI[v2], n / TEMPI[v2]):
        assert np.all((score_time >= 0) & (score_time <= LENGTHS[work]))
        assert work != "long" or not np.any((score_time > HELD[0]) & (score_time < HELD[1]))
        assert method == "sv" or not np.any((score_time > GAP[0]) & (score_time < GAP[1]))


@given(methods, distances, seeds)
def test_single_triplets_obey_every_constraint(corpus, method, tau, seed):
    for row in sample_triplets(corpus, 30, method=method, distances=tau, seed=seed).itertuples():
        check(method, tau, row.work, row.v1, row.v2, row.a1, row.p, row.n)


def test_works_versions_and_times_are_drawn_evenly(tmp_path):
    drawn = sample_triplets(clock_corpus(tmp_path, LENGTHS), 3000)
    assert (drawn.work == "short").mean() == pytest.approx(1 / 2, abs=0.04)
    np.testing.assert_allclose(drawn.groupby(["v1", "v2"]).size() / 3000, np.full(6, 1 / 6), atol=0.03)
    quartiles = [0.25, 0.5, 0.75]
    np.testing.assert_allclose(
        (drawn.a1 / drawn.v1.map(TEMPI) / drawn.work.map(LENGTHS)).quantile(quartiles), quartiles, atol=0.04
    )
    np.testing.assert_allclose((drawn.p - drawn.a2).quantile(quartiles), [-0.1, 0, 0.1], atol=0.02)


def test_the_seed_decides(corpus):
    assert sample_triplets(corpus, 5, seed=1).equals(sample_triplets(corpus, 5, seed=1))
    assert not sample_triplets(corpus, 5, seed=1).equals(sample_triplets(corpus, 5, seed=2))


def draw(corpus, method, tau, seed, augmentation):
    batching, rng = Batching(2, 4, 30, augmentation), np.random.default_rng(seed)
    return triplet_batch(list_pairs(corpus, method, tau), 9, batching, rng)


def by_pair(batch):
    """Each pair with its times and its blocks of the masks, outside which the masks are empty."""
    size = batch.times.shape[-1]
    blocks = [
        [mask[start : start + size, start : start + size] for start in range(0, len(mask), size)]
        for mask in (batch.positive, batch.negative)
    ]
    assert torch.equal(torch.block_diag(*blocks[0]), batch.positive)
    assert torch.equal(torch.block_diag(*blocks[1]), batch.negative)
    return zip(batch.pairs, *batch.times, *blocks, strict=True)


@given(methods, distances, seeds)
def test_batched_triplets_obey_the_same_constraints(corpus, method, tau, seed):
    batch = draw(corpus, method, tau, seed, Augmentation())
    for pair, anchors, targets, positive, negative in by_pair(batch):
        a, p, n = np.nonzero(positive.numpy()[:, :, None] & negative.numpy()[:, None])
        assert pair.a.work == pair.b.work
        check(method, tau, pair.a.work, pair.a.version, pair.b.version, anchors[a], targets[p], targets[n])


def test_a_batch_holds_all_valid_triplets(tmp_path):
    batch = draw(clock_corpus(tmp_path, {"long": 120}), "cv", Distances(), 0, Augmentation())
    for pair, anchors, targets, positive, negative in by_pair(batch):
        gap = abs(anchors[:, None] / TEMPI[pair.a.version] * TEMPI[pair.b.version] - targets)
        sounding = np.outer(
            (anchors > 0.1) & (anchors < pair.a.seconds - 0.1), (targets > 0.1) & (targets < pair.b.seconds - 0.1)
        )
        np.testing.assert_array_equal(positive.numpy()[sounding], gap[sounding] <= 0.2)
        np.testing.assert_array_equal(negative.numpy()[sounding], gap[sounding] >= 10)
        assert positive.sum() > 50 and negative.sum() > 1000


@given(methods, seeds)
def test_time_scaling_keeps_the_content_of_positives_aligned(corpus, method, seed):
    stretching = Augmentation(**vars(NO_AUGMENTATION) | {"time_scale": (1.0, 0.3)})
    batch = draw(corpus, method, Distances(), seed, stretching)
    rows = batch.x[:, 0, 0]  # the score time that each frame really shows
    clocks = rows[:, 4::9].reshape(2, -1)
    whole = (torch.minimum(rows[:, 2::9], rows[:, 6::9]) > 0).reshape(2, -1)  # not beside a hole
    anchor, target = batch.positive.nonzero().T
    kept = whole[0, anchor] & whole[1, target]
    assert kept.sum() > 10
    assert (clocks[0, anchor] - clocks[1, target])[kept].abs().max() < 0.2 / 0.8 + 0.07  # half precision


def test_what_gives_no_triplets_is_named(tmp_path):
    whole = clock_corpus(tmp_path, {"brief": 6, "lone": 30, "good": 30})
    corpus = whole.keep(r for r in whole.recordings if r.work != "lone" or r.version == "slow")
    with pytest.warns(UserWarning) as caught:
        assert set(sample_triplets(corpus, 20).work) == {"good"}
    said = " ".join(str(warning.message) for warning in caught)
    assert "lone has only one usable version" in said and "brief/slow has 7.8 s" in said
    with pytest.raises(xv.InputError, match="no triplets.*brief/quick.*lone has only one"):
        sample_triplets(corpus.keep(r for r in corpus.recordings if r.work != "good"), 1)


def test_a_version_just_over_the_negative_distance_ends(tmp_path):
    drawn = sample_triplets(clock_corpus(tmp_path, {"w": 10.2}, {"a": 1.0, "b": 1.0}), 50)
    assert ((drawn.a1 < 0.25) | (drawn.a1 > 9.95)).all()
