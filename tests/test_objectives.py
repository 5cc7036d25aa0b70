from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from corpora import TEMPI, clock_corpus
from torch.fx.experimental import _config

import xvrep_nb as xv
from xvrep_nb.learning.augmentation import NO_AUGMENTATION
from xvrep_nb.learning.batches import Batching, draw_centres
from xvrep_nb.learning.loop import Schedule, fit
from xvrep_nb.learning.objectives import Recipe, adapting_recipe, default_recipe
from xvrep_nb.learning.supervision import envelope_error, frame_labels, supervised_step
from xvrep_nb.learning.training import triplet_step
from xvrep_nb.learning.triplets import Distances, list_pairs, triplet_batch
from xvrep_nb.versions.examples import example_score
from xvrep_nb.versions.parts import INSTRUMENTS
from xvrep_nb.versions.rendering import render_corpus
from xvrep_nb.versions.spans import inside


@pytest.fixture(scope="module")
def clocks(tmp_path_factory):
    return clock_corpus(tmp_path_factory.mktemp("clocks"), {"one": 40, "two": 30}, gap=(12, 16))


def drawn(corpus, *, across):
    batching = Batching(6, 6, 16, NO_AUGMENTATION, across=across)
    works = list_pairs(corpus, "cv", Distances())
    return triplet_batch(works, 69, batching, np.random.default_rng(0))


def test_other_works_add_negatives_and_nothing_else(clocks):
    apart, joined = drawn(clocks, across=False), drawn(clocks, across=True)
    assert torch.equal(joined.positive, apart.positive)
    added = (joined.negative ^ apart.negative).numpy()
    works = np.repeat([pair.a.work for pair in joined.pairs], 96)
    assert added.sum() > 1000 and not added[works[:, None] == works].any()
    for side, version, used in ((0, "a", added.any(1)), (1, "b", added.any(0))):
        stretch = np.array([TEMPI[getattr(pair, version).version] for pair in joined.pairs])
        place = (joined.times[side] / stretch[:, None]).ravel()
        assert (unaligned := (place > 12.1) & (place < 15.9)).any() and not used[unaligned].any()


@pytest.mark.parametrize("across", [False, True])
def test_the_envelope_to_predict_is_that_of_the_positives(tmp_path, across):
    corpus = clock_corpus(tmp_path, {"one": 40, "two": 30})
    for recording in corpus.recordings:  # Every band's level is the score time.
        level = recording.times / TEMPI[recording.version] / 40
        np.save(recording.stored, np.exp(2 * level)[:, None].repeat(252, 1).astype(np.float16))
    batch = drawn(corpus, across=across)
    stretch = np.array([[TEMPI[pair.a.version], TEMPI[pair.b.version]] for pair in batch.pairs]).T
    level = torch.tensor(batch.times / stretch[..., None] / 40).float()
    right = ((level - level.mean()) / 4).reshape(2, -1, 1).expand(-1, -1, 128)
    assert envelope_error(*right, batch) < 0.02 * envelope_error(*right.roll(96, 1), batch)


def test_muon_learns_and_resumes_to_the_same_weights(clocks, tmp_path):
    def run(**options):
        network, recipe = xv.new_model(), Recipe(batching=Batching(2, 2, 8))
        step = partial(triplet_step, network, list_pairs(clocks, "cv", Distances()), recipe)
        fit(network, step, Schedule(6, optimiser="muon", weight_decay=0.1), every=0, **options)
        return network

    run(checkpoint=tmp_path / "run", stop=lambda history: len(history) == 4)
    for first, resumed, unbroken in zip(
        *(network.parameters() for network in (xv.new_model(), run(checkpoint=tmp_path / "run"), run())), strict=True
    ):
        assert torch.equal(resumed, unbroken) and not torch.equal(first, unbroken)


def test_a_model_is_adapted_with_its_own_loss_and_small_steps():
    cv, orchestral = xv.load_model("cv"), xv.load_model()
    recipe = adapting_recipe(cv, "cv")
    assert (recipe.loss, recipe.batching.across, recipe.steps) == ("infonce", True, default_recipe().steps)
    assert adapting_recipe(orchestral, "sup").similarity > 0 and not adapting_recipe(orchestral, "cv").similarity
    adapted = xv.train(render_corpus({"chorale": example_score()}, ["symphony", "chamber"]), init="cv")
    before, after = (xv.embed(xv.example(2), model=model).values for model in (cv, adapted))
    assert 0.8 < (before * after).sum(0).mean() < 0.9999
    cv.info["recipe"]["batching"] = 3
    with pytest.raises(xv.InputError, match="damaged"):
        adapting_recipe(cv, "cv")


@pytest.mark.parametrize("recipe", [Recipe(), Recipe(loss="infonce", envelope=1, batching=Batching(across=True))])
@_config.patch(meta_nonzero_assume_all_nonzero=True)
def test_a_step_keeps_every_tensor_on_the_networks_device(clocks, monkeypatch, recipe):
    """torch's meta device refuses to mix with the processor's tensors, as a GPU does, and holds no values."""
    monkeypatch.setattr(torch, "autocast", lambda *args, **options: nullcontext())
    monkeypatch.setattr("xvrep_nb.learning.augmentation.add_noise", lambda x, size, seed: x)  # It has no generator.
    network = xv.new_model(labels=INSTRUMENTS).train().to("meta")
    labelled = xv.open_corpus(render_corpus({"chorale": example_score()}, ["symphony"]))
    stacked = replace(recipe, similarity=1, batching=replace(recipe.batching, stack_first=True))
    rng = np.random.default_rng(0)
    triplet_step(network, list_pairs(clocks, "cv", Distances()), recipe, rng)["loss"].backward()
    supervised_step(network, frame_labels(labelled), stacked, rng)["loss"].backward()
    assert all(weight.grad.is_meta for weight in network.parameters())


def test_centres_come_evenly_from_the_recordings_and_from_their_spans(clocks):
    spans = [[[0, 1], [10, 13]], [[20, 20]], [[2, 28]]]
    recordings = [replace(r, spans=np.array(own, float)) for r, own in zip(clocks.recordings, spans, strict=False)]
    centres = draw_centres(recordings, 9_000, np.random.default_rng(0))
    times = {recording: np.array([seconds for r, seconds in centres if r is recording]) for recording in recordings}
    assert all(inside(r.spans, own).all() and abs(len(own) - 3_000) < 200 for r, own in times.items())
    assert np.mean(times[recordings[0]] > 5) == pytest.approx(0.75, abs=0.03)
