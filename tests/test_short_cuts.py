"""Wide convolutions, drafts and scattering, beside the plain computations that they stand for."""

from dataclasses import asdict, replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kymatio.scattering1d.backend.torch_backend import TorchBackend1D
from torch.nn import functional

import xvrep_nb as xv
from xvrep_nb.learning.batches import Batching
from xvrep_nb.learning.convolution import convolve
from xvrep_nb.learning.networks import ARCHITECTURES, Architecture, Layer, draft
from xvrep_nb.learning.objectives import adapting_recipe, default_recipe
from xvrep_nb.signals.scattering import Scattering
from xvrep_nb.versions.examples import example_score, render_corpus

SMALL = Architecture((Layer("conv", 4, (5, 3)), Layer("pool", 0, (9, 250), (9, 1)), Layer("conv", 8, (2, 1))))


@given(
    kernel=st.tuples(st.integers(1, 15), st.integers(9, 61)),
    bins=st.integers(80, 252),
    step=st.integers(1, 9),
    padding=st.integers(0, 9),
    gap=st.integers(1, 2),
)
def test_a_wide_convolution_has_torchs_values_and_slopes(kernel, bins, step, padding, gap):
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(size, generator=generator).double().requires_grad_() for size in ((2, 3, 31, bins), (2, 3, *kernel))
    ]
    ours = convolve(*inputs, None, (step, 1), padding, gap)
    theirs = functional.conv2d(*inputs, None, (step, 1), (0, padding), (gap, 1))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), inputs) for y in (ours, theirs)))


def both_ways(architecture, x):
    """The outputs of a network and of its draft, with the same fixed statistics."""
    network = xv.new_model(replace(architecture, dropout=0)).train().requires_grad_(False)
    network.norms.eval()
    exact, network.drafting = network.hidden(x, 9), True
    return exact, network.hidden(x, 9)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES.values(), SMALL])
def test_the_draft_is_exact_for_a_steady_sound_only(architecture):
    x = 50 * torch.rand(1, 252, architecture.context + 18, generator=torch.Generator().manual_seed(0))
    exact, drafted = both_ways(architecture, x[..., :1].expand_as(x))
    assert exact.shape[1] == 3
    torch.testing.assert_close(exact, drafted)
    assert not torch.allclose(*both_ways(architecture, x), atol=1e-4)


def test_the_draft_looks_at_the_middle_of_an_excerpt():
    network, x = xv.new_model("paper").train(), torch.rand(2, 252, 201, requires_grad=True)
    network.drafting = True
    seen = torch.autograd.grad(network(x).sum(), x)[0].abs().sum((0, 1)).nonzero()
    assert seen.min() == 200 - seen.max() == (201 - draft(network.architecture).context) // 2


def test_the_draft_trains_the_network_and_is_gone_afterwards(tmp_path):
    folder = render_corpus({"chorale": example_score()}, ["symphony", "chamber"])
    table = replace(SMALL, layers=(SMALL.layers[0], Layer("conv", 4, (3, 1)), *SMALL.layers[1:]))
    before = xv.new_model(table).convolutions["1"].weight
    for drafted in (False, True):
        model = xv.train(folder, recipe=default_recipe(network=table, steps=3, draft=drafted))
        change = model.convolutions["1"].weight - before
        assert change.abs().max() > 1e-3 and bool(change.diff(dim=2).abs().max() < 1e-6) == drafted
    xv.save_model(model, tmp_path / "model")
    assert model.train().table == xv.load_model(tmp_path / "model").architecture == table


def test_only_the_paper_network_in_a_classroom_is_drafted(monkeypatch):
    monkeypatch.setenv("XVREP_SCALE", "classroom")
    assert default_recipe(network="paper").draft and not default_recipe().draft
    drafted, exact = xv.new_model("paper"), xv.new_model("paper")
    drafted.info, exact.info = ({"recipe": asdict(default_recipe(draft=draft))} for draft in (True, False))
    assert adapting_recipe(drafted, "cv").draft and not adapting_recipe(exact, "cv").draft
    assert default_recipe(network="paper", batching=Batching()).batching == Batching()
    monkeypatch.setenv("XVREP_SCALE", "paper")
    assert not default_recipe(network="paper").draft and not adapting_recipe(drafted, "cv").draft


@pytest.mark.parametrize("length", [1024, 5000])
def test_scattering_equals_kymatios_own_arithmetic(length):
    transform, clips = Scattering(length, 4096), torch.randn(2, length, generator=torch.Generator().manual_seed(0))
    ours, transform.transform.backend = transform(clips), TorchBackend1D
    torch.testing.assert_close(ours, transform(clips), atol=1e-7, rtol=1e-4)
