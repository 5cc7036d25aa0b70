"""Networks, extractors, classifiers, splits and the two commands."""

import copy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import xvrep_nb as xv
from xvrep_nb.basics.errors import InputError
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.learning.checkpoints import read_tensors, write_tensors
from xvrep_nb.learning.devices import seeded
from xvrep_nb.signals.scattering import shared_scattering
from xvrep_nb.singing import evaluation, extractors, inputs
from xvrep_nb.singing.blocks import Block, mean_over_groups
from xvrep_nb.singing.classifiers import load_classifier, train_classifier
from xvrep_nb.singing.clips import open_clips
from xvrep_nb.singing.evaluation import SPLITS, Comparison, Trial, compare, splits, trial
from xvrep_nb.singing.extractors import Extractor
from xvrep_nb.singing.inputs import REPRESENTATIONS, Inputs, input_shape, represent
from xvrep_nb.singing.networks import SingingNetwork
from xvrep_nb.singing.recipes import RECIPES
from xvrep_nb.singing.voices import Singer, Style, synthesize
from xvrep_nb.studies.singing import EXPERIMENTS, run_experiment
from xvrep_nb.studies.splits import split_gains
from xvrep_nb.tools import cli

PAPER = RECIPES["paper"]
SMALL = replace(RECIPES["test"], steps=30)
STORED = Path(__file__).parent / "stored" / "singing_classifier_1.safetensors"
STYLES = {"=airy$": Style(breath=5), "clear": Style(breath=-50)}


def voice(label, number, seconds=3):
    singer = Singer(low=55 + number, seed=number)
    return synthesize(STYLES[label], singer, seconds=seconds, rate=4000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four singers in two classes that are easy to tell apart."""
    folder = tmp_path_factory.mktemp("voices")
    for label in STYLES:
        for number in range(4):
            save_audio(folder / label / f"s{number}_take.wav", voice(label, number), sr=4000)
    return folder


@pytest.fixture(scope="module")
def clips(folder):
    return open_clips(folder, seconds=1)


def network_accuracy(extractor, clips):
    """Of the network's own last layer, since a forest can make something of untrained features too."""
    scores = extractor.network_.cpu().scores(torch.from_numpy(extractor.transform(clips)))
    return np.mean(np.unique(clips["technique"])[scores.argmax(1)] == clips["technique"])


def run(*words):
    return cli.main([str(word) for word in words])


@pytest.mark.parametrize(("kernel", "pool"), [((4, 1), (4, 4)), ((1, 16), (2, 2)), ((3, 3), (1, 3))])
def test_a_block_trains_and_runs_like_ordinary_layers(kernel, pool):
    with seeded(0):
        fast = Block(3, 6, kernel, pool)
        maps = torch.randn(3, 3, 18, 13, requires_grad=True)
        torch.nn.init.normal_(fast.norm.weight), torch.nn.init.normal_(fast.norm.bias)
    results = []
    for block in (fast, copy.deepcopy(fast).plain()):
        trained = block(maps)
        gradients = torch.autograd.grad(trained.square().mean(), [maps, *block.parameters()])
        results.append([trained, *gradients, block.eval()(maps)])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_paper_scale_has_the_papers_shapes():
    shapes = {name: input_shape(name, PAPER) for name in REPRESENTATIONS if name != "Scattering"}
    assert shapes == {
        "Hand-crafted": (22,),
        "Wave": (1, 1, 132_300),
        "MelSpec": (1, 128, 259),
        "STFT": (1, 1024, 259),
        "Multi-1": (3, 1024, 259),
        "Multi-2": (3, 1024, 259),
    }
    assert shared_scattering(132_300, 44_100, q=1).samples == 2**17
    weights = [tuple(w.shape) for w in SingingNetwork(shapes["Multi-2"], 10, PAPER).parameters() if w.ndim > 1]
    convolutions = [(32, 3, 4, 1), (64, 32, 16, 1), (128, 64, 1, 4), (128, 128, 1, 16)]
    assert weights == [*convolutions, (512, 128 * 10 * 2), (22, 512), (10, 22)]
    wave = SingingNetwork(shapes["Wave"], 10, PAPER, kernels="wave").eval()
    assert [tuple(w.shape) for w in wave.parameters() if w.ndim == 4] == [
        (16, 1, 1, 128),
        (8, 16, 1, 64),
        (32, 8, 1, 256),
    ]
    samples = torch.randn(1, 1, 1, 1001)
    block = wave.blocks[0]
    pooled = torch.nn.functional.max_pool2d(block.plain()[:-1](samples), (1, 64), (1, 8))
    torch.testing.assert_close(wave.blocks[:2](samples), pooled)
    assert (PAPER.trees, PAPER.schedule(3200).steps, PAPER.learning_rate) == (50, 200 * 3200 // 64, 1e-4)


def test_the_paper_size_network_learns_on_the_real_files(data):
    clips = xv.vocalset(data / "vocalset/FULL", seconds=0.25).query(
        "technique in ['belt', 'breathy'] and 1 <= start < 7"
    )
    train = clips[::2]
    test = clips[1::2]
    recipe = replace(PAPER, epochs=0, steps=30, batch=4, dropout=0.0)  # With dropout, 30 steps are too few.
    extractor = Extractor("Multi-2", recipe=recipe).fit(train)
    assert network_accuracy(extractor, test) > 0.85


def test_hand_crafted_features_are_librosas_mfccs_and_vibrato():
    t = np.arange(44_100) / 44_100
    sound = np.sin(2 * np.pi * np.cumsum(330 * 2 ** (60 * np.sin(2 * np.pi * 6 * t) / 1200)) / 44_100).astype("f")
    found = represent(torch.from_numpy(np.stack([sound, sound / 1000])), "Hand-crafted", PAPER)[0].numpy()
    np.testing.assert_allclose(found[:20], librosa.feature.mfcc(y=sound, sr=44_100).mean(1), atol=0.01)
    np.testing.assert_allclose(found[20:], [6 / 2, 60 / 2], rtol=0.1)  # Half of the frames have a whole window.


def test_inputs_are_the_same_whether_kept_or_computed_for_each_batch(clips, monkeypatch):
    kept = Inputs(clips, "Multi-2", SMALL, 1)[[0, 7]]
    monkeypatch.setattr(inputs, "_LARGEST", 0)
    torch.testing.assert_close(Inputs(clips, "Multi-2", SMALL, 1)[[0, 7]].exp(), kept.exp(), atol=5e-3, rtol=5e-3)


@pytest.mark.parametrize("room", [0, 1e9])
def test_clips_are_held_only_if_there_is_room_and_give_the_same_batch(clips, monkeypatch, room):
    monkeypatch.setenv("XVREP_DEVICE", "cpu")
    monkeypatch.setattr(inputs, "_ROOM", room)
    batches = Inputs(clips, "STFT", SMALL, 1)
    read = batches[[7, 0, 7]]
    batches.hold()
    assert (batches.held is not None) == bool(room) and torch.equal(batches[[7, 0, 7]], read)


def test_a_replaced_file_is_read_anew(tmp_path):
    table = pd.DataFrame({"path": [tmp_path / "take.wav"], "start": [0]})
    seen = []
    for label in STYLES:
        save_audio(tmp_path / "take.wav", voice(label, 0), sr=4000)
        seen.append(Inputs(table, "Wave", SMALL)[[0]].ravel())
        np.testing.assert_allclose(seen[-1], voice(label, 0) / 0.9, atol=2e-3)


def test_training_gets_the_samples_that_labelling_gets(clips):
    samples = xv.load_audio(clips["path"].iloc[0], rate=4000)
    wave = Inputs(clips.head(1).assign(start=0), "Wave", SMALL, 0.5)[[0]].ravel()
    np.testing.assert_allclose(wave, samples[:2000] / np.abs(samples).max(), atol=1e-7)


def test_an_unfinished_file_in_the_cache_is_made_anew(clips):
    first = Inputs(clips, "STFT", SMALL, 1)
    whole = first[[0, 1]]
    (first.store.folder / first.names[1]).write_bytes(b"")
    assert torch.equal(Inputs(clips, "STFT", SMALL, 1)[[0, 1]], whole)


def test_a_recording_is_decoded_once_for_all_representations(clips, monkeypatch):
    decoded = []
    monkeypatch.setattr(inputs, "load_audio", lambda path, rate: decoded.append(path) or xv.load_audio(path, rate=rate))
    for representation in ("STFT", "Wave", "MelSpec"):
        Inputs(clips, representation, SMALL, 0.7)
    assert sorted(decoded) == sorted(set(clips["path"]))


def test_groups_give_the_gradients_of_the_whole_batch():
    with seeded(0):
        network = torch.nn.Linear(3, 1)
        points = torch.randn(8, 3)
    results = []
    for count in (1, 3):
        groups = np.array_split(np.arange(8), count)
        loss = mean_over_groups(lambda rows: {"loss": network(points[rows]).square().mean()}, groups, network)["loss"]
        results.append([loss, *torch.autograd.grad(loss, list(network.parameters()))])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_each_representation_learns_and_survives_saving(representation, clips, tmp_path):
    train = clips[clips["singer"] != "s1"]
    test = clips[clips["singer"] == "s1"]
    trained = train_classifier(train, Extractor(representation, recipe=SMALL))
    trained.save(tmp_path / "c")
    loaded = load_classifier(tmp_path / "c")
    np.testing.assert_array_equal(loaded.predict_proba(test), trained.predict_proba(test))
    assert (loaded.predict(test) == test["technique"]).mean() > 0.8
    assert representation == "Hand-crafted" or np.mean(trained.extractor.history_.curves["accuracy"][-10:]) > 0.85
    new = loaded.label(voice("clear", 1) / 30, sr=4000)
    assert new.times.tolist() == [0.5, 1.5, 2.5] and new.labels[new.values.mean(1).argmax()] == "clear"


def test_an_extractor_works_in_cross_validation(clips):
    pipeline = make_pipeline(
        Extractor("MelSpec", recipe=SMALL, head="average"), RandomForestClassifier(9, random_state=0)
    )
    assert cross_val_score(pipeline, clips, clips["technique"], groups=clips["singer"], cv=GroupKFold(2)).mean() > 0.8


def test_balanced_training_draws_a_rare_class_as_often(clips, monkeypatch):
    drawn = []
    monkeypatch.setattr(extractors, "mean_over_groups", lambda *args: drawn.extend(*args[1]) or mean_over_groups(*args))
    Extractor("MelSpec", recipe=SMALL, balanced=True).fit(clips[:13])
    assert np.mean(np.array(drawn) == 12) == pytest.approx(0.5, abs=0.1)


def test_pretrained_weights_are_taken_over_or_refused(clips):
    first = Extractor("STFT").fit(clips)
    frozen = Extractor("STFT", recipe=replace(SMALL, steps=0), pretrained=first.weights(), seed=5)
    np.testing.assert_array_equal(frozen.fit(clips, clips["singer"]).transform(clips), first.transform(clips))
    with pytest.raises(InputError, match="another representation"):
        Extractor("Multi-2", pretrained=first.weights()).fit(clips)


def test_the_stored_classifier_of_format_1_still_answers_the_same():
    classifier = load_classifier(STORED)
    t = np.arange(4000) / 4000
    sound = np.r_[np.sin(2 * np.pi * 220 * t), np.zeros(4000), np.random.default_rng(0).uniform(-1, 1, 4000)]
    votes = classifier.label(sound, sr=4000)
    assert votes.labels == ["noise", "tone"]
    np.testing.assert_allclose(votes.values.T, [[0, 1], [np.nan, np.nan], [1, 0]])


@pytest.mark.parametrize("name", ["forest/children", "forest/feature", "network/scores.bias"])
def test_a_damaged_classifier_is_refused(tmp_path, name):
    tensors, settings = read_tensors(STORED, "singing classifier")
    tensors[name] = tensors[name] + 1000 if name.startswith("forest") else tensors[name][:1]
    write_tensors(tmp_path / "c", "singing classifier", tensors, settings)
    with pytest.raises(InputError, match="damaged"):
        load_classifier(tmp_path / "c")


def test_splits_keep_their_groups_apart_and_test_everything():
    singers = [f"{sex}{n}" for sex in ("female", "male") for n in range(1, 11)]
    rows = [(f"{s}{t}", 3 * c, s, "ab"[t % 2]) for s in singers for t in range(4) for c in range(3)]
    clips = pd.DataFrame(rows, columns=["path", "start", "singer", "technique"])
    for by, apart in {"singers": ["singer", "path"], "takes": ["path"], "clips": []}.items():
        tests = splits(clips, by)
        assert (sum(tests[:4]) == 1).all() and not any(np.array_equal(tests[4], test) for test in tests[:4])
        for test in tests:
            assert clips["technique"][test].value_counts().tolist() == [30, 30]
            assert [c for c in ("singer", "path") if not set(clips[c][test]) & set(clips[c][~test])] == apart
    assert [set(clips["singer"][test]) for test in splits(clips, "each-singer")] == [{name} for name in singers]
    assert set(clips["singer"][splits(clips, "official")[0]]) == {"female2", "female8", "male3", "male5", "male10"}
    with pytest.raises(InputError, match="at least two"):
        splits(clips[:12])


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    trials = [
        Trial(np.array([*"abcde"]), rng.integers(5, size=80), rng.random((80, 5)), np.zeros(80)) for _ in range(3)
    ]
    truth = trials[0].truth
    votes = trials[0].probabilities
    tops = [metrics.top_k_accuracy_score(truth, votes, k=k) for k in (1, 2, 3)]
    np.testing.assert_allclose(trials[0].scores(), [metrics.balanced_accuracy_score(truth, votes.argmax(1)), *tops])
    np.testing.assert_allclose(trials[0].f1(), metrics.f1_score(truth, votes.argmax(1), average=None))
    np.testing.assert_array_equal(trials[0].confusion(), metrics.confusion_matrix(truth, votes.argmax(1)))
    scores = [one.scores()["Top-2"] for one in trials]
    row = Comparison({"x": trials}).table().loc["x"]
    np.testing.assert_allclose(row[["Top-2", "Top-2 SE"]], [np.mean(scores), np.std(scores, ddof=1) / 3**0.5])


def test_a_trial_never_trains_on_its_test_clips_and_is_cached(clips, monkeypatch):
    seen = []
    test = splits(clips)[0]
    monkeypatch.setattr(evaluation, "train_classifier", lambda *args: seen.append(args[0]) or train_classifier(*args))
    clips = clips.assign(technique=clips["technique"].where(~test, "absent from training"))
    for seed in (7, 7, 8):
        result = trial(clips, test, Extractor("MelSpec", seed=seed))
    assert len(seen) == 2 and seen[0].index.tolist() == np.flatnonzero(~test).tolist()
    assert result.scores()["Accuracy"] == 0


def test_pretraining_compares_three_ways_with_the_hand_crafted_features(clips):
    table = run_experiment("pretraining", clips, repeats=1, representations=["Hand-crafted", "MelSpec"]).table()
    assert list(table.index) == ["Hand-crafted", "MelSpec, from scratch", "MelSpec, tuned", "MelSpec, frozen"]
    assert table.loc["Hand-crafted", "Accuracy"] > 0.8


def test_settings_are_chosen_without_the_test_singers(clips, monkeypatch):
    seen = []
    monkeypatch.setattr(evaluation, "trial", lambda *args: seen.append(set(args[0]["singer"])) or trial(*args))
    deaf = Extractor("MelSpec", dimensions=1, recipe=replace(SMALL, steps=0, channels=(1, 1, 1, 1), hidden=1))
    result = compare(clips, {"x": {"deaf": deaf, "sound": Extractor("Hand-crafted")}}, repeats=1)
    everyone = set(clips["singer"])
    training = everyone - set(clips["singer"][splits(clips)[0]])
    assert seen == [training, training, everyone] and result.trials["x"][0].choice == "sound"


def test_the_commands_from_a_folder_to_new_labels(folder, tmp_path, capsys):
    out = tmp_path / "out"
    common = ["--seconds", 1, "--steps", 30]
    run("singing", folder, "-o", out, *common, "--repeats", 2, "--representations", "Hand-crafted", "Multi-2")
    assert "[0.535]" in capsys.readouterr().out and (out / "representations_singers_tsne.png").stat().st_size
    assert pd.read_csv(out / "representations_singers.csv")["Accuracy"].min() > 0.8
    assert pd.read_csv(out / "representations_singers_f1.csv").columns[1] == "'=airy$"

    saved = (out / "classifier.safetensors").read_bytes()
    assert run("singing", folder, "-o", out, "--experiments", "none", "--seed", 1) == 1
    assert "--overwrite" in capsys.readouterr().err
    run("singing", folder, "-o", out, *common, "--repeats", 1, "--representations", "Hand-crafted", "--seed", 1)
    assert (out / "classifier.safetensors").read_bytes() == saved

    save_audio(tmp_path / "new.flac", np.r_[voice("=airy$", 2, 1), np.zeros(4000), voice("clear", 2, 1)], sr=4000)
    recordings = [tmp_path / "gone.wav", tmp_path / "new.flac"]
    assert run("techniques", out / "classifier.safetensors", *recordings, "-o", tmp_path / "labels.csv") == 1
    assert "gone.wav" in capsys.readouterr().err
    found = pd.read_csv(tmp_path / "labels.csv")[["start", "end", "label"]].to_numpy().tolist()
    assert found == [[0, 1, "'=airy$"], [1, 2, "(silence)"], [2, 3, "clear"]]


def test_the_commands_offer_everything_and_load_nothing_heavy():
    assert (cli._REPRESENTATIONS, cli._SPLITS) == (REPRESENTATIONS, SPLITS)
    assert (*EXPERIMENTS, "pretraining", "nested") == cli._EXPERIMENTS
    code = "import sys, xvrep_nb.tools.cli; assert not {'torch', 'librosa', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_split_gains_divide_the_gap_into_singers_and_takes():
    scores = {"singers": (0.5, 0.03), "takes": (0.6, 0.04), "clips": (0.9, 0.03)}
    tables = {by: pd.DataFrame([row], ["x"], ["Accuracy", "Accuracy SE"]) for by, row in scores.items()}
    np.testing.assert_allclose(split_gains(tables).loc["x"], [0.5, 0.03, 0.1, 0.05, 0.3, 0.05])
