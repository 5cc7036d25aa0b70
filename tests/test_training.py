import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from corpora import clock_corpus

import xvrep_nb as xv
from xvrep_nb.analysis.measures import ssm_correlation
from xvrep_nb.basics.cache import cache_folder
from xvrep_nb.learning.augmentation import NO_AUGMENTATION
from xvrep_nb.learning.batches import Batching
from xvrep_nb.learning.embedding import embed_recording
from xvrep_nb.learning.loop import TrainingError
from xvrep_nb.learning.objectives import default_recipe
from xvrep_nb.learning.training import standardise
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.rendering import render_corpus

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def folder():
    return render_corpus({"chorale": example_score()}, ["symphony", "chamber"])


def same(a, b):
    return all(torch.equal(x, y) for x, y in zip(a.state_dict().values(), b.state_dict().values(), strict=True))


@pytest.mark.parametrize("method", ["cv", "sv", "sup"])
def test_training_lowers_the_loss(folder, method):
    curves = xv.train(folder, method=method, recipe=default_recipe(network="tiny", steps=60)).history.curves
    assert np.mean(curves["loss"][-10:]) < 0.7 * np.mean(curves["loss"][:3])
    assert (
        method == "sup" or np.mean(curves["positive distance"][-10:]) < np.mean(curves["negative distance"][-10:]) - 1
    )


@pytest.mark.parametrize(
    ("method", "changes"), [("sup", {}), ("cv", {"loss": "infonce", "batching": Batching(2, 4, 8, NO_AUGMENTATION)})]
)
def test_training_beats_the_untrained_network_on_other_works_and_orchestras(method, changes):
    """By the SSM correlation with the instruments. So short a CV run needs InfoNCE and plain batches."""
    scores = list(builtin_scores(6, seconds=25).items())
    training = xv.open_corpus(render_corpus(dict(scores[:4]), ["symphony", "studio"]))
    test = xv.open_corpus(render_corpus(dict(scores[4:]), ["chamber", "theatre"]))

    def correlation(model):
        return np.mean([ssm_correlation(embed_recording(r, model), test.labels(r)) for r in test.recordings])

    trained = xv.train(training, method=method, recipe=default_recipe(steps=50, **changes))
    assert correlation(trained) > correlation(standardise(xv.new_model(), training)) + 0.05


def test_the_seed_decides_the_weights_and_leaves_torch_alone(folder):
    state = torch.get_rng_state()
    assert same(xv.train(folder, seed=1), xv.train(folder, seed=1))
    assert not same(xv.train(folder, seed=1), xv.train(folder, seed=2))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_paper_scale_trains_the_paper_network(folder, monkeypatch):
    monkeypatch.setenv("XVREP_SCALE", "paper")
    model = xv.train(folder, recipe=default_recipe(steps=1, batching=Batching(1, 2, 2, stack_first=True)))
    assert model.architecture.context == 201 and model.norms["0"].running_mean.any()


def test_a_model_is_adapted_and_not_changed(folder):
    start = xv.load_model()
    adapted = xv.train(folder, init=start, recipe=default_recipe(steps=2, learning_rate=1e-5))
    assert same(start, xv.load_model()) and not adapted.labels
    assert 0 < (adapted.output.weight - start.output.weight).abs().max() < 1e-4


def test_a_collapse_stops_training(tmp_path):
    corpus = clock_corpus(tmp_path, {"silence": 30})
    for recording in corpus.recordings:
        np.save(recording.stored, np.zeros_like(np.load(recording.stored)))
    with pytest.raises(TrainingError, match="collapsed"):
        xv.train(corpus, recipe=default_recipe(network="tiny", steps=500, batching=Batching(1, 4, 2, NO_AUGMENTATION)))


EAGER = """
import sys, xvrep_nb as xv, xvrep_nb.learning.loop as loop, xvrep_nb.learning.objectives as objectives
loop.fit.__kwdefaults__["every"] = 0.1
xv.train(sys.argv[1], recipe=objectives.default_recipe(network="tiny", steps=80))
"""


def test_a_killed_run_resumes_to_the_same_weights(folder):
    command = [sys.executable, "-c", EAGER, folder]
    checkpoints = cache_folder("checkpoints")
    shutil.rmtree(checkpoints, ignore_errors=True)
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(checkpoints.glob("[!.]*")):
            time.sleep(0.01)
        process.kill()
    (checkpoint,) = checkpoints.glob("[!.]*")
    assert 0 < len(safetensors.torch.load_file(checkpoint)["curve/loss"]) < 80
    unbroken = xv.train(folder, recipe=default_recipe(network="tiny", steps=80), resume=False)
    assert same(xv.train(folder, recipe=default_recipe(network="tiny", steps=80)), unbroken)
    assert not checkpoint.exists()


TOGETHER = """
import sys, xvrep_nb as xv, xvrep_nb.learning.loop as loop
from xvrep_nb.learning import training
from xvrep_nb.learning.devices import process_group

loop.fit.__kwdefaults__["every"], draw, drawn = 0, training.triplet_batch, []
training.triplet_batch = lambda *args: drawn.append(draw(*args)) or drawn[-1]
with process_group():
    unbroken, first = xv.train(sys.argv[1], resume=False), drawn[0].times.sum()
    watch, training.check_collapse = training.check_collapse, lambda history: len(history) == 5 and 1 / 0
    try:
        xv.train(sys.argv[1])
    except ZeroDivisionError:
        training.check_collapse, drawn[:] = watch, []
    xv.save_model(xv.train(sys.argv[1]), sys.argv[2] + "resumed")
    xv.save_model(unbroken, sys.argv[2] + "unbroken")
    print(first, len(drawn))
"""


def test_two_processes_draw_different_batches_agree_and_resume(folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    group |= {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "XVREP_DEVICE": "cpu"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", TOGETHER, folder, tmp_path / rank],
            env=os.environ | group | {"RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    (first, steps), (second, _) = (process.communicate(timeout=300)[0].split() for process in processes)
    assert first != second and int(steps) == 4
    models = [xv.load_model(path) for path in tmp_path.iterdir()]
    assert len(models) == 4 and all(same(models[0], model) for model in models)


@pytest.mark.parametrize("name", ["compact", "paper"])
def test_saving_and_loading_changes_nothing(tmp_path, name):
    model = xv.new_model(name, labels=["=kazoo"], project=False, seed=3)
    model.info = {"method": "sup"}
    xv.save_model(model, tmp_path / "model")
    again = xv.load_model(tmp_path / "model")
    assert same(model, again)
    assert (again.architecture, again.labels, again.info) == (model.architecture, ["=kazoo"], model.info)
    with pytest.raises(xv.InputError, match="exists already"):
        xv.save_model(again, tmp_path / "model")


def test_stored_files_of_format_1_open():
    stored = xv.Features.load(STORED / "embeddings_1.npz")
    model, spectrum = xv.load_model(STORED / "model_1.safetensors"), xv.Features.load(STORED / "cqt_1.npz")
    padded = torch.from_numpy(np.pad(spectrum.values, ((0, 0), (model.architecture.context // 2,) * 2)))
    np.testing.assert_allclose(model(padded[None], 9)[0].detach(), stored.values, atol=1e-5)
    glide = np.sin(2 * np.pi * 300 * (np.arange(22_050) / 22_050 + 1) ** 2)
    again = xv.embed(glide, sr=22_050, model=model)
    # The stored CQT of this glide is less exact at its abrupt ends than `cqt` is.
    np.testing.assert_allclose(again.values[:, 1:-1], stored.values[:, 1:-1], atol=5e-3)
    np.testing.assert_array_equal(again.times, stored.times)


def test_foreign_newer_and_damaged_files_are_refused(tmp_path):
    torch.save(xv.new_model("compact").state_dict(), tmp_path / "pickled.pt")
    with pytest.raises(xv.InputError, match="not a model file"):
        xv.load_model(tmp_path / "pickled.pt")
    with safetensors.safe_open(STORED / "model_1.safetensors", "pt") as file:
        metadata, tensors = file.metadata(), safetensors.torch.load_file(STORED / "model_1.safetensors")
    huge = json.loads(metadata["settings"])
    huge["architecture"]["layers"][0]["channels"] = 10**10
    for change, message in [({"format_version": "2"}, "Upgrade"), ({"settings": json.dumps(huge)}, "damaged")]:
        safetensors.torch.save_file(tensors, tmp_path / "changed", metadata | change)
        with pytest.raises(xv.InputError, match=message):
            xv.load_model(tmp_path / "changed")
    np.savez(tmp_path / "newer.npz", values=np.zeros(1), times=np.zeros(1), format_version=2)
    with pytest.raises(xv.InputError, match="Upgrade"):
        xv.Features.load(tmp_path / "newer.npz")
    with pytest.raises(FileNotFoundError, match="orchestral"):
        xv.load_model("orchestra")
