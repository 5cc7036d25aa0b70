"""The measures of a voice, the bundled technique model, its training and its report."""

import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.errors import InputError
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.learning.checkpoints import read_tensors, write_tensors
from xvrep_nb.signals.pitch import track_pitch
from xvrep_nb.singing.acoustics import VOICE_RATE, by_second, voice_curves
from xvrep_nb.singing.classifiers import load_classifier
from xvrep_nb.singing.conditions import as_mp3, in_room, through_phone
from xvrep_nb.singing.techniques import load_technique_model, techniques
from xvrep_nb.singing.voices import TECHNIQUES, Singer, Style, new_singer, sing, synthesize
from xvrep_nb.studies import technique_model
from xvrep_nb.tools.singing_report import FILES, report_voice, sung_notes, without_slips

BUNDLED = files("xvrep_nb") / "data/techniques.safetensors"
TIME = np.arange(3 * VOICE_RATE) / VOICE_RATE


def voice(technique, singer=0, seconds=3):
    return sing(technique, new_singer(singer), seconds=seconds, rate=VOICE_RATE)


def answer(samples):
    return techniques(samples, sr=VOICE_RATE).to_frame().mean().idxmax()


def tone(cents):
    phase = 2 * np.pi * np.cumsum(440 * 2 ** (cents / 1200)) / VOICE_RATE
    return sum(np.sin(k * phase) / k for k in range(1, 8)) / 3


def test_the_bundled_model_is_small_and_its_card_says_what_was_tested():
    model = load_technique_model()
    tested = model.tested().query("tested")
    assert len(BUNDLED.read_bytes()) < 3e6 and model.classes == list(TECHNIQUES)
    assert list(tested.index) == ["belt", "breathy", "lip_trill", "straight", "vibrato", "vocal_fry"]
    assert (tested["right"] / tested["takes"]).mean() >= 0.7
    assert "trillo" in techniques(voice("belt", seconds=1), sr=VOICE_RATE).title


def test_it_names_the_techniques_of_new_synthetic_singers():
    right = [answer(voice(name, singer, 2)) == name for name in TECHNIQUES for singer in (0, 1)]
    assert np.mean(right) >= 0.7


def test_the_timeline_follows_the_voice_and_is_empty_in_silence_and_noise():
    rng = np.random.default_rng(0)
    parts = [voice("vibrato"), rng.normal(0, 1e-3, len(TIME)), voice("lip_trill"), rng.normal(0, 0.2, len(TIME))]
    found = techniques(np.concatenate([*parts, 0 * TIME]), sr=VOICE_RATE).to_frame()
    assert [set(found.loc[start : start + 1.5].idxmax(axis=1)) for start in (0.7, 6.7)] == [{"vibrato"}, {"lip_trill"}]
    assert found.loc[3.3:5.7].isna().all(axis=None) and found.loc[9.8:].isna().all(axis=None)
    np.testing.assert_allclose(found.dropna().sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("samples", [np.zeros(1), np.ones(900), tone(0 * TIME), np.sin(2 * np.pi * 50 * TIME)])
def test_a_click_a_tone_and_hum_get_no_technique(samples):
    assert np.isnan(techniques(samples, sr=VOICE_RATE).values).all()


@pytest.mark.parametrize("name", ["trios/mozart/piano.flac", "recordings/beethoven_5_1/skidmore.mp3"])
def test_a_real_piano_and_orchestra_get_no_technique(data, name):
    found = techniques(xv.load_audio(data / name)[: 20 * 22_050], sr=22_050)
    assert np.isnan(found.values[0]).mean() > 0.95


@pytest.mark.parametrize("name", ["belt/m6_belt_1.wav", "breathy/f4_breathy_1.mp3", "vibrato/f5_vibrato_2.wav"])
def test_level_codec_phone_and_room_leave_a_real_takes_technique(data, name):
    samples = xv.load_audio(data / "vocalset/takes" / name, rate=VOICE_RATE)[: 5 * VOICE_RATE]
    loud, soft = (techniques(gain * samples, sr=VOICE_RATE).values for gain in (1, 1e-3))
    np.testing.assert_allclose(loud, soft, atol=0.02)
    changed = [change(samples, np.random.default_rng(0)) for change in (as_mp3, through_phone, in_room)]
    assert {answer(sound) for sound in changed} == {name.partition("/")[0]}


def test_a_long_recording_has_no_seam():
    take = synthesize(Style(extent=60), Singer(), seconds=4, rate=VOICE_RATE)
    curves = voice_curves(np.tile(take, 9), sr=VOICE_RATE)
    assert len(curves.times) == 3601 and curves.times[-1] == 36
    means = by_second(curves).to_frame()
    assert ((means.iloc[290:310].to_numpy() - means.iloc[50:70]).abs() <= 0.1 * means.std() + 1e-3).all(axis=None)


def test_each_note_has_its_own_pitch_and_vibrato():
    time = TIME[:VOICE_RATE]
    notes = [60 * np.sin(2 * np.pi * 5 * time), 120 + 0 * time, 500 + 100 * np.sin(2 * np.pi * 7 * time)]
    found = sung_notes(track_pitch(tone(np.concatenate(notes)), sr=VOICE_RATE))
    assert list(found["note"]) == ["A4", "B♭4", "D5"]
    np.testing.assert_allclose(found["start"], [0, 1, 2], atol=0.06)
    np.testing.assert_allclose(found["cents"], [0, 20, 0], atol=8)
    np.testing.assert_allclose(found[["vibrato_rate", "vibrato_extent"]], [[5, 60], [np.nan] * 2, [7, 100]], rtol=0.06)


def test_a_slip_of_the_tracker_leaves_a_note_its_vibrato():
    times = np.arange(80) / 100
    hertz = 440 * 2 ** (100 * np.sin(2 * np.pi * 6 * times) / 1200)
    hertz[40:43] /= 2
    found = sung_notes(without_slips(xv.Features(hertz, times)))
    np.testing.assert_allclose(found[["vibrato_rate", "vibrato_extent"]], [[6, 100]], rtol=0.06)


def test_a_real_song_is_not_called_speech_and_speech_is(data):
    song = techniques(data / "vocadito/vocadito_1.wav").to_frame().dropna()
    speech = techniques(data / "vocalset/takes/spoken/m1_spoken_1.wav").to_frame().dropna()
    assert len(song) > 200 and song.idxmax(axis=1).isin(["spoken", "inhaled"]).mean() < 0.1
    assert speech.mean().idxmax() == "spoken"


def test_the_report_its_tables_and_its_labels(tmp_path):
    take = synthesize(Style(extent=80, ring=2, cutoff=3500), Singer(), context="long_tones", seconds=2, rate=VOICE_RATE)
    save_audio(tmp_path / "<b>.wav", np.r_[0 * TIME, take], sr=VOICE_RATE)
    report_voice(tmp_path / "<b>.wav", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(FILES)
    start, stop, label = (tmp_path / "out/techniques.txt").read_text().split()
    assert (float(start), float(stop), label) == (pytest.approx(3, abs=0.2), pytest.approx(5, abs=0.2), "vibrato")
    assert pd.read_csv(tmp_path / "out/notes.csv")["vibrato_rate"].median() == pytest.approx(5.7, abs=0.6)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;.wav" in page and "Not tested, for lack of real singers: inhaled" in page


def test_the_report_loads_neither_torch_nor_scikit_learn():
    code = "import sys, xvrep_nb.tools.singing_report; sys.exit(bool({'torch', 'sklearn'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_report_without_a_voice_says_so(tmp_path):
    save_audio(tmp_path / "a.wav", 0 * TIME, sr=VOICE_RATE)
    assert report_voice(tmp_path / "a.wav", tmp_path).summary()[0].startswith("No voice sings alone")
    assert pd.read_csv(tmp_path / "notes.csv").empty and not (tmp_path / "techniques.txt").read_text()


def test_retraining_on_vocalsets_layout_holds_singers_out(tmp_path, monkeypatch):
    for number in range(3):
        for name in ("lip_trill", "vibrato"):
            save_audio(tmp_path / f"FULL/male{number}/scales/{name}/a.wav", voice(name, number, 2), sr=VOICE_RATE)
    fitted = []
    fit = technique_model.fit_weights
    monkeypatch.setattr(technique_model, "fit_weights", lambda *args: fitted.append(args[0]) or fit(*args))
    technique_model.retrain(tmp_path / "FULL", tmp_path / "out")
    assert [len(set(rows["singer"]) - {technique_model.SYNTHETIC}) for rows in fitted] == [2, 2, 2, 3]
    found = techniques(voice("lip_trill", 7), sr=VOICE_RATE, model=tmp_path / "out/techniques.safetensors")
    assert found.labels == ["lip_trill", "vibrato"] and np.nanmean(found.values[0]) > 0.8
    assert "1.00 over 2 techniques" in (tmp_path / "out/techniques.txt").read_text()
    with pytest.raises(InputError, match="3 singers each"):
        technique_model.retrain(tmp_path / "FULL/male1", tmp_path / "out")


def test_a_damaged_model_and_the_other_kind_are_refused(tmp_path):
    tensors, settings = read_tensors(str(BUNDLED), "singing classifier")
    write_tensors(tmp_path / "m", "singing classifier", tensors | {"layer": tensors["layer"][1:]}, settings)
    with pytest.raises(InputError, match="damaged"):
        load_technique_model(tmp_path / "m")
    with pytest.raises(InputError, match="xv.techniques"):
        load_classifier(str(BUNDLED))
