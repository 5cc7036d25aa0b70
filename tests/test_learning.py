from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import xvrep_nb as xv
from xvrep_nb.learning import embedding
from xvrep_nb.learning.augmentation import NO_AUGMENTATION, Augmentation, augment, equalise
from xvrep_nb.learning.losses import info_nce
from xvrep_nb.signals.hcqt import HARMONICS, stack_harmonics

SR = 22_050


def lively(name):
    """A network in which every weight and statistic matters, and whose outputs differ from frame to frame."""
    model, generator = xv.new_model(name), torch.Generator().manual_seed(1)
    for key, tensor in model.state_dict().items():
        if key.endswith(("running_var", "deviation")) or key.startswith("norms") and key.endswith("weight"):
            tensor.uniform_(0.5, 1.5, generator=generator)
        elif key.endswith(("mean", "bias")):
            tensor.normal_(0, 0.1, generator=generator)
        elif key.endswith("weight"):
            nn.init.kaiming_normal_(tensor, 0.2, generator=generator)
    return model.requires_grad_(False)


def plain(model):
    """The same weights as an ordinary strided network for single patches, built from torch's own layers."""
    table, layers = model.architecture, []
    for index, row in enumerate(table.layers):
        if row.kind == "pool":
            layers.append(nn.MaxPool2d(row.kernel, row.stride))
            continue
        own = model.convolutions[str(index)]
        convolution = nn.Conv2d(own.in_channels, row.channels, row.kernel, row.stride, (0, row.padding))
        convolution.weight, convolution.bias = own.weight, own.bias
        layers += [convolution, nn.LeakyReLU(0.2), model.norms[str(index)]]
    body = nn.Sequential(*layers, nn.Flatten(), model.output)

    def one(patch):
        x = nn.AvgPool2d((table.average, 1))(torch.tensor(patch).mT[None])
        x = torch.log1p(table.compression * x) if table.compression else x
        return nn.functional.normalize(body((x - model.mean) / model.deviation))[0].numpy()

    return one


@pytest.mark.parametrize(
    ("name", "hops"), [("compact", range(1, 30)), ("tiny", [1, 2, 9, 10]), ("paper", [1, 2, 9, 27, 81, 100])]
)
def test_a_whole_recording_equals_its_patches(name, hops, monkeypatch):
    monkeypatch.setattr(embedding, "_CHUNK", 55)
    model, x = lively(name), xv.load_audio(xv.example())[5 * SR :][: 104 * 512]
    half, spectra = model.architecture.context // 2, xv.hcqt(x, sr=SR)
    padded, one = np.pad(spectra.values, ((0, 0), (0, 0), (half, half))), plain(model)
    frames = range(105) if name != "paper" else [0, 1, 52, 53, 54, 81, 100, 104]  # The chunks meet at 53.
    patches = {n: one(padded[..., n : n + 2 * half + 1]) for n in frames}
    assert np.abs(patches[52] - patches[53]).max() > 1e-3
    for hop in hops:
        whole = xv.embed(x, sr=SR, model=model, hop=hop)
        np.testing.assert_array_equal(whole.times, spectra.times[::hop])
        for n in (n for n in frames if n % hop == 0):
            np.testing.assert_allclose(whole.values[:, n // hop], patches[n], atol=1e-4)


def test_the_paper_network_has_the_authors_size():
    model = xv.new_model("paper")
    assert sum(weights.numel() for weights in model.parameters()) == 2_103_872
    assert model.architecture.context == 201


@pytest.mark.parametrize("samples", [np.zeros(3 * SR), np.ones(1), np.sin(np.arange(SR // 2))])
def test_silence_and_short_clips_give_unit_vectors(samples):
    result = xv.embed(samples, sr=SR)
    assert result.shape == (128, len(samples) // 512 // 9 + 1)
    np.testing.assert_allclose(np.linalg.norm(result.values, axis=0), 1, atol=1e-5)
    assert len(xv.boundaries(result)) == 0


def test_gain_and_mode_do_not_change_embeddings():
    x, model = xv.load_audio(xv.example())[: 6 * SR], xv.load_model()
    loud = xv.embed(x, sr=SR).values
    np.testing.assert_allclose(xv.embed(x / 31.6, sr=SR, model=model.train()).values, loud, atol=1e-4)
    assert model.training


def test_a_long_recording_reaches_the_network_in_bounded_chunks():
    counts = []

    def read(first, count):
        counts.append(count)
        return np.zeros((252, count), np.float32)

    embeddings, _ = embedding.run_network(read, 26_000, xv.new_model(), 9)  # ten minutes
    assert embeddings.shape == (128, 2_889) and max(counts) < 2_500


@pytest.mark.parametrize("hop", [0, -1, 0.2])
def test_a_bad_hop_is_refused(hop):
    with pytest.raises(xv.InputError, match="whole number"):
        xv.embed(np.zeros(SR), sr=SR, hop=hop)


def test_only_a_supervised_model_names_instruments():
    assert "contrabass" in xv.instruments(np.zeros(SR), sr=SR).labels
    with pytest.raises(xv.InputError, match="without labels"):
        xv.instruments(np.zeros(SR), sr=SR, model=xv.new_model("compact"))


def only(step, channels=1):
    """200 excerpts of random magnitudes before and after one step of the paper's augmentation."""
    x = torch.rand(200, channels, 252, 41, generator=torch.Generator().manual_seed(0)) + 0.1
    settings = replace(NO_AUGMENTATION, **{step: getattr(Augmentation(), step)})
    before = x.clone()
    after, _ = augment(x, 31, settings, np.random.default_rng(0))
    assert torch.equal(x, before)
    return x[..., 5:-5], after


@pytest.mark.parametrize(
    ("step", "chance"),
    [("equaliser", 1), ("time_scale", 0.5), ("pitch_shift", 0.3), ("frequency_mask", 0.1)]
    + [("time_mask", 0.1), ("noise", 0.5), ("gain", 0.5)],
)
def test_each_step_has_its_chance(step, chance):
    before, after = only(step)
    assert (before != after).flatten(1).any(1).float().mean() == pytest.approx(chance, abs=0.09)
    assert after.min() >= 0


def test_each_step_has_its_range():
    before, after = only("gain")
    assert 0.18 < (after / before - 1).abs().max() <= 0.2001
    before, after = only("noise")
    assert 0.049 < (after - before).abs().max() <= 0.0501
    assert 25 < (only("frequency_mask")[1] == 0).all(3).sum(2).max() <= 36
    assert 15 < (only("time_mask")[1] == 0).all(2).sum(2).max() <= 21
    before, after = only("pitch_shift", channels=5)
    shifts = (after[:, 0, :, 0] == before[:, 0, 126, :1]).float().argmax(1) - 126
    assert -36 <= shifts.min() < -25 and 25 < shifts.max() <= 36
    up = shifts.argmax()
    assert torch.equal(after[up, :, 20], before[up, :, 0])  # The edge bin is repeated.


@given(centre=st.floats(0, 251), steepness=st.floats(0, 1))
def test_the_equaliser_gives_a_partial_one_gain_in_every_channel(centre, steepness):
    def stacked(x):
        return stack_harmonics(x[:, 0], torch.zeros(1, len(HARMONICS), 252, 1))

    x, settings = torch.ones(1, 1, 252, 1), (torch.tensor([centre]), torch.tensor([steepness]))
    torch.testing.assert_close(equalise(stacked(x), *settings), stacked(equalise(x, *settings)), atol=1e-3, rtol=0)


def test_info_nce_by_hand():
    targets = torch.tensor([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.6, 0.8]])
    positive, negative = torch.tensor([[[1, 0, 0, 0]], [[0, 1, 1, 0]]]).bool()
    measured = info_nce(targets[:1], targets, positive, negative, temperature=0.5)
    assert measured["loss"] == pytest.approx(-np.log(np.e**2 / (np.e**2 + 1 + np.e**-2)), abs=1e-6)
    assert (measured["positive distance"], measured["negative distance"]) == (0, 3)
