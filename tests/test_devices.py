"""What runs on a GPU, as far as it can be checked without one, and on the GPU itself if there is one."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import xvrep_nb as xv
from xvrep_nb.learning.devices import full_precision
from xvrep_nb.learning.objectives import default_recipe
from xvrep_nb.signals.scattering import Scattering
from xvrep_nb.singing.classifiers import load_classifier, train_classifier
from xvrep_nb.singing.clips import synthetic_clips
from xvrep_nb.singing.extractors import Extractor
from xvrep_nb.singing.inputs import REPRESENTATIONS, represent
from xvrep_nb.singing.recipes import current_recipe
from xvrep_nb.tools import hear
from xvrep_nb.versions.examples import example_score
from xvrep_nb.versions.rendering import render_corpus

SR = 22_050
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


@pytest.fixture(scope="module")
def samples():
    return xv.load_audio(xv.example())[SR : 4 * SR]


@pytest.fixture(scope="module")
def corpus():
    return xv.open_corpus(render_corpus({"chorale": example_score()}, ["symphony", "chamber"]))


@pytest.fixture
def tf32():
    """The caller has asked for fast, rough products and convolutions on a GPU."""
    operations = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    before = [operation.fp32_precision for operation in operations]
    for operation in operations:
        operation.fp32_precision = "tf32"
    yield operations
    for operation, precision in zip(operations, before, strict=True):
        operation.fp32_precision = precision


def on_both(monkeypatch, work):
    """The results of some work on the GPU and on the processor."""
    for device in ("cuda", "cpu"):
        monkeypatch.setenv("XVREP_DEVICE", device)
        yield work()


def test_scattering_keeps_every_tensor_on_its_device():
    assert Scattering(1024, 4096, q=1).to("meta")(torch.zeros(2, 1024, device="meta")).is_meta


def test_a_seed_may_be_numpys():
    assert torch.equal(xv.new_model(seed=np.int64(3)).output.weight, xv.new_model(seed=3).output.weight)


def test_the_cqt_alone_does_not_wait_for_torch():
    code = "import sys, xvrep_nb as xv; xv.hcqt([0.0, 1.0], sr=22050); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("precision", ["tf32", "bf16", "ieee"])
def test_the_callers_precision_changes_no_embedding_and_is_kept(samples, precision):
    expected = xv.embed(samples, sr=SR).values
    with torch.backends.flags(fp32_precision=precision), torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_array_equal(xv.embed(samples, sr=SR).values, expected)
        assert torch.backends.fp32_precision == precision and torch.is_autocast_enabled("cpu")


def test_full_precision_overrides_the_switch_of_each_operation_and_restores_it(tf32):
    with full_precision(torch.device("cpu")):
        assert [operation.fp32_precision for operation in tf32] == ["ieee", "ieee"]
    assert [operation.fp32_precision for operation in tf32] == ["tf32", "tf32"]


def test_training_works_under_the_callers_precision(corpus):
    with torch.backends.flags(fp32_precision="tf32"):
        assert len(xv.train(corpus, recipe=default_recipe(steps=2)).history) == 2


def test_embedding_leaves_the_model_as_it_was(samples):
    model = xv.load_model("sv").train()
    xv.embed(samples, sr=SR, model=model)
    torch.testing.assert_close(model.state_dict(), xv.load_model("sv").state_dict(), atol=0, rtol=0)
    assert model.training


def test_hear_gives_each_sound_what_it_gets_alone(samples):
    sounds = torch.from_numpy(samples.reshape(3, -1) * np.float32([[1], [0.01], [0]]))
    for sound, values, times in zip(sounds, *hear.get_timestamp_embeddings(sounds, hear.load_model()), strict=True):
        alone = xv.embed(sound, sr=SR, hop=2)
        np.testing.assert_allclose(values.T, alone.values, atol=1e-5)
        np.testing.assert_allclose(times, 1000 * alone.times, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("method", ["cv", "sup"])
def test_a_network_that_a_gpu_trained_embeds_alike_on_the_processor(corpus, samples, monkeypatch, method):
    monkeypatch.setenv("XVREP_DEVICE", "cuda")
    model = xv.train(corpus, method=method, recipe=default_recipe(steps=60))
    assert model.mean.is_cuda and model.history.recent(steps=10) < model.history.curves["loss"][0]
    np.testing.assert_allclose(*on_both(monkeypatch, lambda: xv.embed(samples, sr=SR, model=model).values), atol=1e-4)


@needs_gpu
@pytest.mark.parametrize("model", ["orchestral", "cv", "sv"])
def test_a_bundled_model_embeds_alike_on_both_devices(samples, monkeypatch, tf32, model):
    np.testing.assert_allclose(*on_both(monkeypatch, lambda: xv.embed(samples, sr=SR, model=model).values), atol=2e-5)


@needs_gpu
@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_a_singing_representation_is_alike_on_both_devices(representation):
    recipe = current_recipe()
    clips = torch.randn(2, 3 * recipe.grid.rate, generator=torch.Generator().manual_seed(0))
    there = represent(clips.cuda(), representation, recipe)
    assert there.is_cuda
    torch.testing.assert_close(there.cpu(), represent(clips, representation, recipe), atol=1e-2, rtol=1e-3)


@needs_gpu
def test_a_singing_classifier_that_a_gpu_trained_gives_the_same_features_on_the_processor(monkeypatch, tmp_path):
    monkeypatch.setenv("XVREP_DEVICE", "cuda")
    clips = synthetic_clips()
    train_classifier(clips, Extractor("Multi-2")).save(tmp_path / "classifier")
    extractor = load_classifier(tmp_path / "classifier").extractor
    np.testing.assert_allclose(*on_both(monkeypatch, lambda: extractor.transform(clips)), atol=1e-2)
