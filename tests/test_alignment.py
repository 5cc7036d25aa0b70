"""Aligning recordings: accuracy, what real performances do, and refusals."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.basics.progress import parallel_map
from xvrep_nb.versions import alignment as module
from xvrep_nb.versions.examples import builtin_scores, example_score
from xvrep_nb.versions.measures import read_measures
from xvrep_nb.versions.orchestra import render


def tones(chords, seconds, *, shift=0.0, partials=1):
    """Plucked chords of MIDI pitches, each lasting its entry of `seconds`."""
    notes = []
    for chord, length in zip(chords, np.broadcast_to(seconds, len(chords)), strict=True):
        t = np.arange(round(length * RATE), dtype=np.float32) / RATE
        hertz = 440 * 2 ** ((np.atleast_1d(chord) + shift - 69) / 12)
        wave = sum(np.sin(float(2 * np.pi * f * k) * t) / k for f in hertz for k in range(1, partials + 1))
        notes.append(wave * np.minimum(1, 100 * np.minimum(t, length - t)) * np.exp(-t))
    return np.concatenate(notes) / 8


def melody(count, seed):
    return np.random.default_rng(seed).choice([60, 62, 64, 65, 67, 69, 71, 72], count)


def applause(seconds, seed=0):
    rng = np.random.default_rng(seed)
    claps = np.convolve(rng.random(seconds * RATE) < 0.002, np.exp(-np.arange(200) / 50), "same")
    return np.convolve(0.2 * claps * rng.standard_normal(len(claps)), np.ones(5) / 3, "same")


def right(alignment, times, truth):
    """The share of times that land within 0.2 s."""
    return np.mean(np.abs(alignment(times) - truth) <= 0.2)


@pytest.fixture(scope="module")
def versions():
    """Two rendered versions, and corresponding times in them."""
    score = example_score()
    a, b = render(score, "symphony", seed=11), render(score, "chamber", seed=12)
    times = np.arange(0, score.duration - 1, 0.1)
    return a.samples, b.samples, a.warp(times), b.warp(times)


@pytest.fixture(scope="module")
def song(data):
    """The two real performances, and their measure times."""
    folder, names = data / "recordings/winterreise_03", ("HU33", "SC06")
    starts = [read_measures(folder / f"{name}.csv")["start"].to_numpy() for name in names]
    return *(xv.load_audio(folder / f"{name}.wav") for name in names), *starts


@pytest.fixture(params=["versions", "song"])
def pair(request):
    return request.getfixturevalue(request.param)


def test_complete_versions_are_aligned_from_start_to_end_in_both_directions(pair):
    a, b, in_a, in_b = pair
    forth, back = xv.align(a, b, sr=RATE), xv.align(b, a, sr=RATE)
    assert right(forth, in_a, in_b) >= 0.94 and right(back, in_b, in_a) >= 0.94
    assert len(forth.passages) == 1 and np.isfinite(forth(in_a)).all() and np.isfinite(back(in_b)).all()
    assert forth.transposition == -back.transposition


@pytest.mark.parametrize(("shape", "weight"), [((1, 9), 1), ((9, 1), 2), ((40, 70), 1), ((70, 40), 2 / 1.4)])
def test_dtw_finds_the_path_of_synctoolbox(shape, weight):
    from synctoolbox.dtw.core import compute_warping_path

    C = np.random.default_rng(0).random(shape)
    totals, _, path = compute_warping_path(C, step_weights=np.array([1.0, 1.0, weight]))
    D = module.accumulate_rows(C, weight)
    np.testing.assert_allclose(D[1:, 1:] - D[1, 1], totals - totals[0, 0], atol=1e-9)  # We weight the first cell too.
    np.testing.assert_array_equal(module.backtrack(D, C, weight), path)


def test_the_singers_are_a_semitone_apart(song):
    assert xv.align(*song[:2], sr=RATE).transposition == 1


def test_a_recording_is_aligned_with_itself(versions):
    a = versions[0]
    times = np.linspace(0, len(a) / RATE - 0.1)
    np.testing.assert_allclose(xv.align(a, a / 30, sr=RATE)(times), times, atol=0.005)


@pytest.mark.parametrize("semitones", [-4, 0.45, 2.3, 12])
def test_another_key_or_tuning(versions, semitones):
    a, b, in_a, in_b = versions
    speed = 2 ** (semitones / 12)
    alignment = xv.align(a, xv.load_audio(b, sr=RATE * speed), sr=RATE)
    assert right(alignment, in_a, in_b / speed) >= 0.94
    assert abs((alignment.transposition - semitones + 6) % 12 - 6) < 0.7


@pytest.mark.parametrize("stepwise", [False, True])
def test_a_performance_that_sinks_by_two_semitones(pair, stepwise):
    a, b, in_a, in_b = pair
    share = np.linspace(0, 1, len(b), endpoint=False)
    places = np.cumsum(2 ** ((np.floor(3 * share) if stepwise else 2 * share) / 12))  # of each sample, when slowed
    alignment = xv.align(a, np.interp(np.arange(places[-1]), places, b), sr=RATE)
    assert right(alignment, in_a, places[(in_b * RATE).astype(int)] / RATE) >= 0.94


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_silence_inserted_into_one_version_moves_only_what_follows(pair, hiss):
    a, b, in_a, in_b = pair
    silence = np.random.default_rng(0).normal(0, hiss, 10 * RATE)
    alignment = xv.align(a, np.insert(b, 23 * RATE, silence), sr=RATE)
    errors = np.abs(alignment(in_a) - in_b - 10 * (in_b > 23))
    assert errors[np.abs(in_b - 23) > 0.25].max() < 0.5


def test_openings_of_three_seconds_are_aligned_unless_they_differ(versions):
    a, b, in_a, in_b = versions
    both = np.maximum(in_a, in_b) < 2.8
    assert right(xv.align(a[: 3 * RATE], b[: 3 * RATE], sr=RATE), in_a[both], in_b[both]) >= 0.9
    for score in builtin_scores(3, seconds=3).values():
        with pytest.raises(xv.InputError, match="different music, or one is too short to tell"):
            xv.align(a[: 3 * RATE], render(score).samples[: 3 * RATE], sr=RATE)


def test_applause_and_silence_have_no_counterpart(pair):
    a, b, in_a, in_b = pair
    live, padded = np.r_[applause(12), a, applause(15, 1)], np.r_[np.zeros(20 * RATE), b, applause(9, 2)]
    alignment = xv.align(live, padded, sr=RATE)
    assert right(alignment, in_a + 12, in_b + 20) >= 0.94
    assert np.isnan(alignment(np.r_[0:10, 12 + len(a) / RATE + np.arange(2, 15)])).all()
    assert np.isnan(alignment.inverse()(np.arange(18))).all()


def test_applause_is_not_aligned_with_applause(song):
    alignment = xv.align(np.r_[applause(8), song[0][: 30 * RATE]], np.r_[applause(8, 1), song[1][: 30 * RATE]], sr=RATE)
    assert np.isnan(alignment(np.arange(0, 7, 0.5))).all() and abs(alignment(8 + song[2][1]) - 8 - song[3][1]) < 0.2


@pytest.mark.parametrize("flipped", [False, True])
def test_an_excerpt_finds_its_place(pair, flipped):
    a, b, in_a, in_b = pair
    excerpt = b[14 * RATE : 28 * RATE]
    alignment = xv.align(excerpt, a, sr=RATE).inverse() if flipped else xv.align(a, excerpt, sr=RATE)
    inside = (in_b > 14.2) & (in_b < 27.8)
    assert right(alignment, in_a[inside], in_b[inside] - 14) >= 0.94
    assert np.isnan(alignment(in_a[(in_b < 13.5) | (in_b > 28.5)])).all()


@pytest.mark.parametrize("flipped", [False, True])
def test_a_cut_has_no_counterpart(pair, flipped):
    a, b, in_a, in_b = pair
    cut = np.delete(b, np.s_[14 * RATE : 26 * RATE])
    alignment = xv.align(cut, a, sr=RATE).inverse() if flipped else xv.align(a, cut, sr=RATE)
    kept = (in_b < 13) | (in_b > 27)
    assert right(alignment, in_a[kept], (in_b - 12 * (in_b > 20))[kept]) >= 0.94
    assert np.isnan(alignment(in_a[(in_b > 15) & (in_b < 25)])).all()


def test_one_pass_of_a_repeat_is_aligned_and_the_other_is_not(song):
    a, b, in_a, in_b = song
    start, stop = (in_a[[8, 24]] * RATE).astype(int)
    alignment = xv.align(np.r_[a[:stop], a[start:]], b, sr=RATE)
    length = (stop - start) / RATE
    mapped = np.array([alignment(in_a), alignment(in_a + length)])
    mapped[0, 25:] = mapped[1, :8] = np.nan  # At these times, other measures sound.
    assert np.mean(np.abs(mapped - in_b)[np.isfinite(mapped)] <= 0.2) >= 0.94
    assert np.mean(np.isfinite(mapped).sum(axis=0) == 1) >= 0.94


def test_other_music_in_the_middle_has_no_counterpart(song):
    a, b, in_a, in_b = song
    b = b.copy()
    b[50 * RATE : 70 * RATE] = tones(melody(40, 0), 0.5, partials=3)
    alignment, kept = xv.align(a, b, sr=RATE), (in_b < 49) | (in_b > 71)
    assert np.isnan(alignment.inverse()(np.arange(52, 69))).all()
    assert right(alignment, in_a[kept], in_b[kept]) >= 0.94


def test_excerpts_that_overlap_are_aligned_where_they_do(song):
    a, b, in_a, in_b = song
    alignment, both = xv.align(a[: 70 * RATE], b[40 * RATE : 110 * RATE], sr=RATE), (in_a < 69.5) & (in_b > 40.5)
    assert right(alignment, in_a[both], in_b[both] - 40) >= 0.9
    assert np.isnan(alignment(in_a[in_b < 39])).all()


def test_pauses_and_soft_passages_stay_covered():
    first, soft, last = (melody(24, seed) for seed in range(3))
    a = np.r_[tones(first, 0.5), np.zeros(4 * RATE), tones(soft, 0.5) / 100, np.zeros(RATE), tones(last, 0.5)]
    b = np.r_[tones(first, 0.4), np.zeros(15 * RATE), tones(soft, 0.4) / 30, np.zeros(RATE), tones(last, 0.4)]
    alignment, beats = xv.align(a, b, sr=RATE), np.arange(24) + 0.5
    assert np.isfinite(alignment(np.arange(0.1, 40.9, 0.1))).all()
    in_a, in_b = np.add.outer([0, 16, 29], 0.5 * beats), np.add.outer([0, 24.6, 35.2], 0.4 * beats)
    assert right(alignment, in_a, in_b) == 1


CADENCES = [(60, 64, 67), (57, 60, 64), (53, 57, 60), (55, 59, 62)]


@pytest.mark.parametrize(
    ("chords", "slow", "fast"),
    [
        ([60, 62, 64, 65, 67, 69, 71, 72], 0.5, 0.35),
        (range(60, 84), 0.6, 0.3),
        (CADENCES, 2.0, 1.5),
        (CADENCES * 4, 1.5, 1.0),
        (melody(80, 3), 0.3, 0.1),
        (CADENCES[:3], 6.0, 4.0),
    ],
    ids=["scale", "chromatic", "four chords", "loop", "thrice as fast", "held chords"],
)
def test_plain_tones_at_two_tempi(chords, slow, fast):
    alignment, changes = xv.align(tones(chords, slow), tones(chords, fast), sr=RATE), np.arange(1, len(chords))
    np.testing.assert_allclose(alignment(changes * slow), changes * fast, atol=0.1)
    assert alignment.transposition == 0


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0.7, 1.5), st.integers(-5, 5))
def test_alignments_of_audio_are_monotonic_and_invert(seed, tempo, shift):
    notes, seconds = melody(30, seed), np.random.default_rng(seed).uniform(0.3, 0.5, (2, 30)) * [[1], [tempo]]
    alignment = xv.align(tones(notes, seconds[0]), tones(notes, seconds[1], shift=shift, partials=3), sr=RATE)
    in_a, in_b = seconds.cumsum(axis=1)[:, :-1]
    assert alignment.transposition == shift and right(alignment, in_a, in_b) >= 0.94
    assert (np.diff(alignment(in_a)) > 0).all()
    np.testing.assert_allclose(alignment.inverse()(alignment(in_a)), in_a, atol=1e-6)


@pytest.mark.parametrize("seconds", [12, 30])
def test_different_rendered_pieces_are_refused(seconds):
    pieces = [render(score).samples for score in builtin_scores(4, seconds=seconds).values()]
    for a, b in zip(pieces, pieces[1:] + pieces[:1], strict=True):
        with pytest.raises(xv.InputError, match="different music"):
            xv.align(a, b, sr=RATE)


def test_different_melodies_in_one_key_are_refused():
    with pytest.raises(xv.InputError, match="different music"):
        xv.align(tones(melody(60, 1), 0.4), tones(melody(60, 2), 0.4), sr=RATE)


def test_different_real_pieces_are_refused_by_name(data):
    files = sorted(path for path in (data / "recordings").glob("*/*") if path.suffix not in (".csv", ".mid"))
    files = list({path.parent: path for path in files if path.stat().st_size < 1.5e6}.values())  # one for each work
    for index, a in enumerate(files):
        for b in files[:index]:
            with pytest.raises(xv.InputError, match=f"{a.name} and .*{b.name} are different music"):
                xv.align(a, b)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(5 * RATE), "it is silent"),
        (applause(8), "too little pitched sound"),
        (tones([60], 0.5), "lasts 0.5 s"),
    ],
    ids=["silence", "applause", "short"],
)
def test_a_file_with_nothing_to_align_is_named(tmp_path, samples, cause):
    save_audio(tmp_path / "take.wav", samples, sr=RATE)
    with pytest.raises(xv.InputError, match=f"take.wav: .*{cause}"):
        xv.align(tones(melody(10, 0), 0.5), tmp_path / "take.wav", sr=RATE)


def test_files_are_cached_by_content_and_aligned_in_threads(tmp_path, monkeypatch):
    paths = [tmp_path / f"{index}.wav" for index in range(4)]
    for path, seconds in zip(paths, [0.4, 0.3, 0.5, 0.6], strict=True):
        save_audio(path, tones(melody(20, 4), seconds), sr=RATE)
    found = parallel_map(lambda path: xv.align(paths[0], path)(4.0), paths, "Aligning")
    np.testing.assert_allclose(found, [4, 3, 5, 6], atol=0.05)
    shutil.copy(paths[3], paths[1])
    monkeypatch.setattr(module, "refine", None)  # From here on, only the cache can answer.
    assert xv.align(paths[0], paths[1])(4.0) == found[3]


def test_aligning_imports_no_slow_library():
    slow = {"numba", "librosa", "pandas", "matplotlib", "IPython", "sklearn", "torch"}
    paths = [str(xv.example(version)) for version in (0, 1)]
    code = f"import sys, xvrep_nb as xv; xv.align(*{paths}); print({slow} & {{*sys.modules}})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
