"""The bank, the renderer, and the built-in music."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from xvrep_nb.basics.audio import RATE, load_audio
from xvrep_nb.basics.errors import InputError
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.versions import rendering
from xvrep_nb.versions.examples import builtin_scores, example, example_score, render_corpus
from xvrep_nb.versions.orchestra import EXACT, ORCHESTRAS, Orchestra, render
from xvrep_nb.versions.parts import INSTRUMENTS, RANGES, STRINGS
from xvrep_nb.versions.scores import Score, activity, read_score


def solo(instrument, pitch, seconds=0.6, **columns):
    """One note for each pitch, with a rest between them."""
    starts = (seconds + 0.9) * np.arange(np.size(pitch))
    notes = {"start": starts, "end": starts + seconds, "pitch": pitch, "instrument": instrument}
    return Score(pd.DataFrame(notes | columns), [0])


def power(samples):
    return np.fft.rfftfreq(1 << 15, 1 / RATE), np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 1 << 15)) ** 2


def heard_pitch(samples, written):
    """The pitch with the strongest harmonics within a fifth of the written one, after a check of the octave."""
    hertz, spectrum = power(samples)
    multiples = hertz / (440 * 2 ** ((written - 69) / 12))

    def strength(*partials):
        return sum(spectrum[np.abs(multiples - partial) < 0.15].sum() for partial in partials)

    assert strength(1, 3, 5) > 0.003 * strength(2, 4, 6), "An octave too high has no odd harmonics."
    assert strength(1.5, 2.5, 3.5) < 0.2 * strength(1, 2, 3), "An octave too low has partials between the harmonics."
    pitches, harmonics = written + np.arange(-7, 7, 0.05), np.arange(1, 9)
    peaks = np.interp(440 * 2 ** ((pitches[:, None] - 69) / 12) * harmonics, hertz, spectrum**0.25, right=0)
    return pitches[(peaks * 0.85**harmonics).sum(axis=1).argmax()]


def level(samples):
    return 10 * np.log10(np.mean(samples.astype(float) ** 2) + 1e-20)


def seconds(samples, start, stop):
    return samples[round(start * RATE) : round(stop * RATE)]


@pytest.mark.parametrize("orchestra", ORCHESTRAS)
@pytest.mark.parametrize(
    ("instrument", "plucked"),
    [(name, False) for name in INSTRUMENTS if name != "timpani"] + [(n, True) for n in STRINGS],
)
def test_every_instrument_plays_the_written_pitch(orchestra, instrument, plucked):
    pitches = np.linspace(*RANGES[instrument], 6).round().astype(int)
    samples = render(solo(instrument, pitches, pizzicato=plucked), orchestra, variation=EXACT).samples
    heard = [
        heard_pitch(seconds(samples, 1.5 * i, 1.5 * i + (0.3 if plucked else 0.6)), p) for i, p in enumerate(pitches)
    ]
    np.testing.assert_allclose(heard, pitches, atol=0.45)


@pytest.mark.parametrize("octave", [-12, 12])
def test_the_pitch_check_notices_a_wrong_octave(octave):
    with pytest.raises(AssertionError, match="An octave too"):
        heard_pitch(render(solo("oboe", [72 + octave]), variation=EXACT).samples[: RATE // 2], 72)


@pytest.mark.parametrize("orchestra", ORCHESTRAS)
def test_timpani_have_their_partials_at_the_written_pitch_and_its_fifth(orchestra):
    for pitch in (41, 46, 50, 55):
        hertz, spectrum = power(render(solo("timpani", [pitch], 1), orchestra, variation=EXACT).samples[:RATE])
        semitones = 69 + 12 * np.log2(hertz.clip(1) / 440) - pitch
        bands = [(low < semitones) & (semitones < high) for low, high in [(-13, 5), (5, 9)]]
        errors = np.array([semitones[(spectrum * band).argmax()] for band in bands]) - [0, 7]
        assert np.abs(errors).max() < 0.7  # A drum's partials are only nearly harmonic.


def test_the_bank_is_small_and_credited():
    bank = Path(str(files("xvrep_nb") / "data/bank"))
    assert sum(path.stat().st_size for path in bank.rglob("*")) < 6e6
    assert all(
        f"{folder.name}/" in (bank / "CREDITS").read_text("utf-8") for folder in bank.iterdir() if folder.is_dir()
    )


def test_no_two_orchestras_share_their_bowed_strings():
    for first, second in combinations(ORCHESTRAS.values(), 2):
        for name in STRINGS:
            assert not {take for take in first.choices[name][0] if take.stroke == "sus"} & set(second.choices[name][0])
    assert set.union(*ORCHESTRAS["studio"].origins.values()) == {"fluid"}


@pytest.mark.parametrize("instrument", ["flute", "horn", "violin", "female voice"])
def test_a_long_note_is_held_and_released(instrument):
    samples = render(solo(instrument, [67], 9), variation=EXACT).samples
    assert np.ptp([level(seconds(samples, t, t + 0.5)) for t in np.arange(0.5, 8.5, 0.5)]) < 3
    assert level(seconds(samples, 9.3, 10)) < level(seconds(samples, 8, 9)) - 60


@pytest.mark.parametrize("orchestra", ORCHESTRAS)
def test_a_short_note_speaks_at_once(orchestra):
    for instrument in INSTRUMENTS:
        samples = render(solo(instrument, [sum(RANGES[instrument]) // 2], 0.15), orchestra, variation=EXACT).samples
        assert level(seconds(samples, 0.01, 0.05)) > level(seconds(samples, 0.05, 0.15)) - 8, instrument


@pytest.mark.parametrize("instrument", ["oboe", "trumpet", "violin"])
def test_a_loud_note_is_louder_and_brighter(instrument):
    samples = render(solo(instrument, [67, 67], velocity=[33, 112]), variation=EXACT).samples
    soft, loud = seconds(samples, 0, 0.6), seconds(samples, 1.5, 2.1)
    assert 14 < level(loud) - level(soft) < 28
    assert np.average(power(loud)[0], weights=power(loud)[1]) > 1.1 * np.average(power(soft)[0], weights=power(soft)[1])


def test_the_played_score_and_the_warp_match_the_sound():
    score = solo("violin", [69] * 20, 0.1, pizzicato=True)
    performance = render(score, seed=3, variation=replace(EXACT, tempo=0.2, rubato=0.2, timing=0.008))
    starts = performance.score.notes.start.to_numpy()
    onsets = [t - 0.2 + np.argmax(np.abs(seconds(performance.samples, t - 0.2, t + 0.2)) > 0.1) / RATE for t in starts]
    np.testing.assert_allclose(onsets, starts, atol=0.02)
    np.testing.assert_allclose(performance.warp(score.notes.start), starts, atol=0.035)
    assert np.ptp(starts - score.notes.start) > 0.5


def test_loose_timing_and_detached_notes_leave_no_gaps_in_the_labels():
    starts = 0.4 * np.arange(50)
    score = Score(pd.DataFrame({"start": starts, "end": starts + 0.4, "pitch": 72, "instrument": "oboe"}), [0])
    performance = render(score, variation=replace(EXACT, timing=0.01, detached=1))
    notes = performance.score.notes
    np.testing.assert_allclose(notes.end[:-1], notes.start[1:], atol=1e-6)
    assert 0.004 < np.std(notes.start - starts) < 0.015
    endings = [level(seconds(performance.samples, end - 0.04, end - 0.01)) for end in notes.end]
    assert min(endings) < -60 and max(endings) > -20


def test_tuning_moves_the_whole_orchestra():
    notes = pd.DataFrame({"start": [0, 1], "end": [0.8, 1.8], "pitch": [72, 60], "instrument": ["oboe", "clarinet"]})
    offsets = []
    for seed in range(4):
        samples = render(Score(notes, [0]), seed=seed, variation=replace(EXACT, tuning=30)).samples
        offsets.append([heard_pitch(seconds(samples, 0, 0.8), 72) - 72, heard_pitch(seconds(samples, 1, 1.8), 60) - 60])
    assert np.abs(np.diff(offsets)).max() < 0.11 and np.ptp(offsets) > 0.2


def test_a_seed_gives_one_result_in_any_thread():
    score = example_score().between(30, 33)
    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(lambda seed: render(score, "theatre", seed=seed).samples, [1, 1, 2])
    np.testing.assert_array_equal(first, again)
    assert first.dtype == np.float32 and np.abs(first).max() == pytest.approx(0.9)
    assert abs(np.corrcoef(first[: 2 * RATE], other[: 2 * RATE])[0, 1]) < 0.5


def test_other_instruments_are_left_out_or_refused():
    both = solo(["other", "oboe"], [60, 72])
    performance = render(both, variation=EXACT)
    assert performance.score.notes.instrument.tolist() == ["oboe"]
    assert level(seconds(performance.samples, 0, 1.4)) < -100
    with pytest.raises(InputError, match="Piano"):
        render(replace(both.between(0, 1), unknown=("Piano",)))
    with pytest.raises(InputError, match="symphony"):
        render(both, "Berlin")


def write_tone(path, harmonic):
    save_audio(path, 0.5 * np.sin(2 * np.pi * 440 * harmonic * np.arange(RATE) / RATE), sr=RATE)


def test_a_folder_of_libraries_is_mixed_by_seed_and_filled_from_the_fallback(tmp_path):
    write_tone(tmp_path / "one/Flöte/69_solo-sus.wav", 1)
    write_tone(tmp_path / "two/flute/69.WAV", 2)
    write_tone(tmp_path / "two/voice/69_male-sus.wav", 1)
    (tmp_path / "one/Flöte/._69_solo-sus.wav").write_text("junk")
    orchestra = Orchestra.from_folder(tmp_path, fallback="studio")
    assert set(orchestra.borrowed) == set(INSTRUMENTS) - {"flute", "male voice"}
    assert (orchestra.origins["flute"], orchestra.origins["violin"]) == ({"one", "two"}, {"fluid"})
    played = (render(solo("flute", [71]), orchestra, seed=seed, variation=EXACT).samples for seed in range(8))
    assert {round(power(samples[:RATE])[1].argmax() * RATE / (1 << 15)) for samples in played} == {494, 988}
    assert Orchestra.from_folder(tmp_path / "one").origins["flute"] == {"one"}
    with pytest.raises(InputError, match="no note samples"):
        Orchestra.from_folder(tmp_path / "one/Flöte")


def test_recorded_libraries_play_in_tune(data):
    orchestra = Orchestra.from_folder(data / "samples")
    for seed, instrument in enumerate(("oboe", "horn", "viola", "cello")):
        samples = render(solo(instrument, [62]), orchestra, seed=seed, variation=EXACT).samples
        assert heard_pitch(seconds(samples, 0, 0.6), 62) == pytest.approx(62, abs=0.45)


def test_the_example_repeats_its_first_phrase_with_other_instruments():
    score, times = example_score(), np.arange(0.05, 10, 0.1)
    first, second = (activity(score, times + start, kind="pitch classes").values for start in (0, 10))
    np.testing.assert_array_equal(first, second)
    first, second = (activity(score, times + start).values.any(axis=1) for start in (0, 10))
    assert first.sum() == second.sum() == 4 and not (first & second).any()
    lengths = [len(load_audio(example(version))) / RATE for version in (0, 1)]
    assert 38 < lengths[0] < 46 and lengths[1] < lengths[0] - 2
    assert example_score(1).duration == pytest.approx(lengths[1] - 1.5, abs=0.01)


def test_builtin_scores_use_every_instrument_within_its_range():
    scores = builtin_scores(32, seconds=20)
    assert len(scores) == 32 and all(18 < score.duration <= 20 for score in scores.values())
    notes = pd.concat(score.notes for score in scores.values())
    assert set(notes.instrument) == set(INSTRUMENTS) and set(notes.instrument[notes.pizzicato]) == set(STRINGS)
    assert all(own.pitch.between(*RANGES[name]).all() for name, own in notes.groupby("instrument"))
    pd.testing.assert_frame_equal(builtin_scores(1, seconds=20)["mozart_k155_1"].notes, scores["mozart_k155_1"].notes)
    with pytest.raises(InputError, match="1 to 32"):
        builtin_scores(33)


def test_a_corpus_has_exact_measure_tables_and_resumes(tmp_path, monkeypatch):
    scores = builtin_scores(2, seconds=6)
    render_corpus(scores, ["studio"])
    rendered = []
    monkeypatch.setattr(rendering, "render", lambda *args, **kw: rendered.append(args[1].name) or render(*args, **kw))
    corpus = render_corpus(scores, ["studio", "chamber", "studio"], tmp_path)
    assert sorted(rendered) == ["chamber", "chamber", "studio", "studio"]
    for work, score in scores.items():
        assert {path.stem for path in (corpus / work).iterdir()} == {"score", "studio", "studio-2", "chamber"}
        table, played = pd.read_csv(corpus / work / "studio.csv", sep=";"), read_score(corpus / work / "studio.mid")
        np.testing.assert_allclose(table.start[table.measure % 1 == 0][:-1], played.measures, atol=1e-3)
        assert len(played.notes) == len(score.notes) == len(read_score(corpus / work / "score.mid").notes)
    assert len({path.read_bytes() for path in corpus.glob("*/*.wav")}) == 6
    assert render_corpus(scores, ["studio"], tmp_path) == corpus and len(rendered) == 4


def test_a_corpus_overwrites_nothing_and_stays_in_its_folder(tmp_path):
    score = solo("oboe", [72])
    (mine := tmp_path / "work/studio.wav").parent.mkdir()
    mine.write_text("my recording")
    with pytest.raises(InputError, match="studio.wav"):
        render_corpus({"work": score}, ["studio"], tmp_path)
    assert mine.read_text() == "my recording"
    with pytest.raises(InputError, match="plain file name"):
        render_corpus({"../work": score}, ["studio"], tmp_path)
    with pytest.raises(InputError, match="piano piece"):
        render_corpus({"piano piece": solo("other", [60])}, ["studio"])


def test_changed_samples_are_rendered_again(tmp_path):
    sounds = []
    for harmonic in (1, 2):
        write_tone(tmp_path / "flute/69.wav", harmonic)
        corpus = render_corpus({"work": solo("flute", [69])}, [Orchestra.from_folder(tmp_path)], variation=EXACT)
        sounds.append(power(load_audio(next(corpus.glob("*/*.wav")))[:RATE])[1].argmax())
    assert sounds[1] / sounds[0] == pytest.approx(2, abs=0.01)


def test_a_built_in_work_may_be_cut_before_all_voices_have_entered():
    [score] = builtin_scores(1, seconds=5, skip=3).values()
    assert 0 < score.notes.part.str[-1].nunique() < 4
