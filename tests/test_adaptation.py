import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import xvrep_nb as xv
from xvrep_nb.basics.errors import InputError, InputWarning
from xvrep_nb.learning.networks import local_level
from xvrep_nb.studies import bundling, real_clips
from xvrep_nb.studies.adaptation import InstrumentLoss, with_local_level
from xvrep_nb.studies.clips import LABELS, Clip
from xvrep_nb.studies.study import run_study
from xvrep_nb.studies.synthesis import buzzer, synthesise
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.parts import INSTRUMENTS

RATE = 22_050


def tone(pitch, seconds=4):
    return np.sin(2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * np.arange(seconds * RATE) / RATE)


def test_the_local_level_is_that_of_the_sound_beside_a_silence():
    x = torch.cat([torch.full((1, 1, 252, 50), 0.01), torch.zeros(1, 1, 252, 100)], dim=-1)
    level = local_level(x, 41).ravel()
    np.testing.assert_allclose(level[:40], 0.01, rtol=1e-4)
    assert (level[50:] > 0).all()


def test_a_model_with_a_local_level_ignores_a_louder_movement():
    quiet = np.concatenate([tone(60), tone(67)]) / 100
    with_loud = np.concatenate([quiet, np.zeros(3 * RATE), tone(72)])
    for level, same in (41, True), (1, False):
        model = with_local_level(xv.load_model("sv"), level, 2.0)
        alone, in_place = (xv.embed(sound, sr=RATE, model=model).values[:, :30] for sound in (quiet, with_loud))
        assert ((alone * in_place).sum(0).mean() > 0.999) == same


def test_a_transposed_tone_is_embedded_as_the_higher_tone():
    higher = xv.embed(tone(64), sr=RATE, model="sv").values[:, 9]
    likeness = {key: xv.embed(tone(69), sr=RATE, model="sv", transpose=key).values[:, 9] @ higher for key in (-5, 0, 5)}
    assert likeness[-5] > 0.98 > max(likeness[0], likeness[5])
    with pytest.raises(InputError, match="whole number of semitones"):
        xv.embed(tone(69), sr=RATE, transpose=0.5)


def test_stored_embeddings_name_their_model(tmp_path):
    xv.save_model(xv.load_model("cv"), tmp_path / "copy.safetensors")
    models = ["cv", tmp_path / "copy.safetensors", xv.new_model(seed=0), xv.new_model(seed=1)]
    names = []
    for model in models:
        xv.embed(tone(69, 1), sr=RATE, model=model).save(tmp_path / "embeddings.npz")
        names.append(xv.Features.load(tmp_path / "embeddings.npz").model)
    assert names[0].startswith("cv ") and names[0] == names[1] and len(set(names)) == 3


def test_no_test_recording_is_trained_on():
    forbidden = ("beethoven_5_1", "beethoven_5_2", "beethoven_5_4", "beethoven_3_1", "brandenburg_3", "mozart_40")
    assert not [s.name for s in real_clips.SOURCES if s.name.startswith((*forbidden, "holst", "winterreise"))]


def test_an_unknown_label_gives_no_gradient():
    rng = np.random.default_rng(0)
    labels = np.zeros((2000, len(LABELS)), np.float16)
    labels[:, LABELS.index("oboe")] = np.nan
    spectrum = rng.random((2000, 252)).astype(np.float16)
    clips = [Clip(kind, kind, spectrum, labels, np.zeros(2000)) for kind in ("real strings", "hum")]
    network = with_local_level(xv.new_model(labels=INSTRUMENTS), 5, 2.0)
    loss = InstrumentLoss(network, clips, segments=1, outputs=2)
    loss(np.random.default_rng(1))["loss"].backward()
    assert [name for name, size in zip(LABELS, network.head.bias.grad, strict=True) if size == 0] == ["oboe"]


@pytest.mark.parametrize("name", ["orchestral", "cv"])
def test_the_study_adapts_a_first_stage(name, tmp_path, monkeypatch):
    monkeypatch.setenv("XVREP_DATA", str(tmp_path))
    monkeypatch.setattr(real_clips, "SOURCES", ())
    monkeypatch.setattr("xvrep_nb.studies.clips.synthesise", lambda notes, _: buzzer(notes, np.random.default_rng(0)))
    [score] = builtin_scores(1, seconds=6).values()
    score.save(tmp_path / "scores" / "Beethoven_Op.21_1.mid")
    (tmp_path / "font.sf2").write_text("played by the buzzer")
    origin = xv.new_model(bundling.cv_recipe().network, labels=INSTRUMENTS if name == "orchestral" else ())
    xv.save_model(origin, tmp_path / "origin.safetensors")
    options = {"scores": tmp_path / "scores", "soundfonts": [tmp_path / "font.sf2"]}
    with pytest.warns(InputWarning, match="vocalset"):
        run_study(name, tmp_path, init=tmp_path / "origin.safetensors", **options)
    model = xv.load_model(tmp_path / f"{name}.safetensors")
    assert model.architecture.level > 1 and model.labels == (list(LABELS) if origin.labels else [])
    assert not torch.allclose(model.output.weight, origin.output.weight, atol=1e-4)
    with pytest.raises(InputError, match="first stage"):
        run_study(name, tmp_path, init=tmp_path / f"{name}.safetensors", **options)


def test_fluidsynth_plays_the_notes_at_their_pitch_and_time(tmp_path):
    font = Path("/usr/share/sounds/sf2/sf_GMbank.sf2")
    if not (shutil.which("fluidsynth") and font.exists()):
        pytest.skip("needs FluidSynth and csound's SoundFont")
    notes = example_score().notes.head(1).assign(start=1.0, end=2.0, pitch=69, program=73)
    samples = synthesise(notes, font)
    assert np.abs(samples[: RATE - 200]).max() < np.abs(samples).max() / 100
    assert np.abs(np.fft.rfft(samples[RATE : 2 * RATE])).argmax() == pytest.approx(440, abs=5)
    (tmp_path / "text.sf2").write_text("no SoundFont")
    with pytest.raises(InputError, match="General MIDI SoundFont"):
        synthesise(notes, tmp_path / "text.sf2")


@pytest.mark.parametrize("decibels", [-63, -20])
def test_hum_has_no_instruments(decibels):
    hum = 10 ** (decibels / 20) * np.sin(2 * np.pi * 50 * np.arange(10 * RATE) / RATE)
    assert xv.instruments(hum, sr=RATE).values.max() < 0.5
