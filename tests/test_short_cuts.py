"""Drafts and scattering, beside the plain computations that they stand for."""

from dataclasses import asdict, replace

import pytest
import torch
from kymatio.scattering1d.backend.torch_backend import TorchBackend1D

import xvrep_nb as xv
from xvrep_nb.learning.batches import Batching
from xvrep_nb.learning.draft import draft
from xvrep_nb.learning.networks import ARCHITECTURES, Architecture, Layer
from xvrep_nb.learning.objectives import adapting_recipe, default_recipe
from xvrep_nb.signals.scattering import Scattering
from xvrep_nb.versions.examples import example_score
from xvrep_nb.versions.rendering import render_corpus

SMALL = Architecture((Layer("conv", 4, (5, 3)), Layer("pool", 0, (9, 250), (9, 1)), Layer("conv", 8, (2, 1))))


def both_ways(architecture, x):
    """The outputs of a network, and of its draft on the middle of the same excerpts."""
    network = xv.new_model(architecture).requires_grad_(False)
    drafted = draft(network)
    unused = architecture.context - drafted.architecture.context
    return network.hidden(x, 9), drafted.hidden(x.narrow(-1, unused // 2, x.shape[-1] - unused), 9)


@pytest.mark.parametrize("architecture", [ARCHITECTURES["paper"], ARCHITECTURES["compact"], SMALL])
def test_the_draft_is_exact_for_a_steady_sound_only(architecture):
    x = 50 * torch.rand(1, 252, architecture.context + 18, generator=torch.Generator().manual_seed(0))
    exact, drafted = both_ways(architecture, x[..., :1].expand_as(x))
    assert exact.shape[1] == 3
    torch.testing.assert_close(exact, drafted)
    assert not torch.allclose(*both_ways(architecture, x), atol=1e-4)


def test_the_draft_trains_the_network_and_is_gone_afterwards(tmp_path):
    folder = render_corpus({"chorale": example_score()}, ["symphony", "chamber"])
    table = replace(SMALL, layers=(SMALL.layers[0], Layer("conv", 4, (3, 1)), *SMALL.layers[1:]))
    before = xv.new_model(table).convolutions["1"].weight
    for drafted in (False, True):
        model = xv.train(folder, recipe=default_recipe(network=table, steps=3, draft=drafted))
        change = model.convolutions["1"].weight - before
        assert change.abs().max() > 1e-3 and bool(change.diff(dim=2).abs().max() < 1e-6) == drafted
        assert model.norms["1"].running_mean.any() and not model.training
    xv.save_model(model, tmp_path / "model")
    assert model.architecture == xv.load_model(tmp_path / "model").architecture == table


def test_only_the_paper_network_in_a_classroom_is_drafted(monkeypatch):
    monkeypatch.setenv("XVREP_SCALE", "classroom")
    assert default_recipe(network="paper").draft and not default_recipe().draft
    drafted, exact = xv.new_model("paper"), xv.new_model("paper")
    drafted.info, exact.info = ({"recipe": asdict(default_recipe(draft=used))} for used in (True, False))
    assert adapting_recipe(drafted, "cv").draft and not adapting_recipe(exact, "cv").draft
    assert default_recipe(network="paper", batching=Batching()).batching == Batching()
    monkeypatch.setenv("XVREP_SCALE", "paper")
    assert not default_recipe(network="paper").draft and not adapting_recipe(drafted, "cv").draft


@pytest.mark.parametrize("length", [1024, 5000])
def test_scattering_equals_kymatios_own_arithmetic(length):
    transform, clips = Scattering(length, 4096), torch.randn(2, length, generator=torch.Generator().manual_seed(0))
    ours, transform.transform.backend = transform(clips), TorchBackend1D
    torch.testing.assert_close(ours, transform(clips), atol=1e-7, rtol=1e-4)
