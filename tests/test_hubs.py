"""Many versions of a work: three alignments each, whichever of them has a cut or is another piece."""

import itertools

import numpy as np
import pandas as pd
import pytest
from test_alignment import melody, tones

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.versions import pairing
from xvrep_nb.versions.cues import CUE_RATE
from xvrep_nb.versions.hubs import consensus, detour, hubs_of
from xvrep_nb.versions.warping import Alignment

COUNT = 7
NOTES = melody(90, 0)
LENGTHS = np.random.default_rng(0).uniform(0.26, 0.34, (COUNT, len(NOTES))) * np.linspace(0.85, 1.15, COUNT)[:, None]


def write(folder, number, kept=slice(None), *, notes=NOTES, silence=0.0):
    """Save a version with some of the notes, and give the time of each note, or NaN. Odd ones are a tone higher."""
    lengths = LENGTHS[number, kept]
    samples = tones(notes[kept], lengths, shift=2 * (number % 2), partials=2)
    save_audio(folder / f"{number}.wav", np.r_[samples, np.zeros(round(silence * RATE))], sr=RATE)
    starts = np.full(len(notes), np.nan)
    starts[kept] = lengths.cumsum() - lengths
    return starts


def right(corpus, starts, numbers):
    """The least share, over the pairs, of their shared notes that land within 0.1 s."""
    shares = []
    for a, b in itertools.combinations(numbers, 2):
        errors = corpus.alignment(corpus.recordings[a], corpus.recordings[b])(starts[a]) - starts[b]
        shares.append(np.mean(np.abs(errors[np.isfinite(starts[a] + starts[b])][1:]) <= 0.1))
    return min(shares)


@pytest.fixture
def starts(tmp_path):
    return [write(tmp_path, number) for number in range(COUNT)]


@pytest.fixture
def aligned(monkeypatch):
    """The pairs of files that were aligned by their sound."""
    pairs = set()
    monkeypatch.setattr(pairing, "align", lambda *pair: pairs.add(pair) or xv.align(*pair))
    return pairs


def test_each_version_is_aligned_only_with_the_hubs(tmp_path, starts, aligned):
    (corpus := xv.open_corpus(tmp_path)).align_all()
    assert right(corpus, starts, range(COUNT)) == 1 and len(aligned) == 3 * COUNT - 6
    a, b = corpus.recordings[0], corpus.recordings[5]
    assert not {a, b} & {*hubs_of(corpus.recordings)}
    forth, back = corpus.alignment(a, b), corpus.alignment(b, a)
    assert (forth.transposition, back.transposition) == (2, -2)
    np.testing.assert_allclose(forth.inverse().rows(), back.rows(), atol=2e-4)


@pytest.mark.parametrize(("number", "stop"), [(2, 65), (3, 65), (3, 38)], ids=["other", "hub", "short cut in the hub"])
def test_a_cut_in_one_version_costs_the_others_nothing(tmp_path, starts, aligned, number, stop):
    starts[number] = write(tmp_path, number, np.r_[:30, stop:90], silence=LENGTHS[number, 30:stop].sum())
    (corpus := xv.open_corpus(tmp_path)).align_all()
    assert hubs_of(corpus.recordings)[0].version == "3"
    assert right(corpus, starts, set(range(COUNT)) - {number}) == 1 and len(aligned) == 3 * COUNT - 6
    assert right(corpus, starts, range(COUNT)) > 0.85


@pytest.mark.parametrize("number", [2, 3], ids=["other", "hub"])
def test_another_piece_is_named_and_spoils_no_other_pair(tmp_path, starts, aligned, number):
    write(tmp_path, number, notes=melody(90, 1))
    corpus = xv.open_corpus(tmp_path)
    assert hubs_of(corpus.recordings)[0].version == "3"
    with pytest.raises(xv.InputError, match=f"{number}.wav: it fits no other version"):
        corpus.align_all()
    assert right(corpus, starts, set(range(COUNT)) - {number}) == 1 and len(aligned) < 3 * COUNT


def test_versions_that_share_only_what_no_hub_has_are_aligned_directly(tmp_path, starts):
    for number in range(COUNT):
        starts[number] = write(tmp_path, number, slice(45) if number in (2, 4) else slice(45, None))
    corpus = xv.open_corpus(tmp_path)
    assert not {"2", "4"} & {hub.version for hub in hubs_of(corpus.recordings)}
    assert right(corpus, starts, (2, 4)) == 1


def test_a_version_that_one_hub_refuses_reaches_it_through_the_others(tmp_path, starts, monkeypatch):
    def align(a, b):
        if (a.stem, b.stem) == ("0", "3"):
            raise xv.InputError("These share too little.")
        return xv.align(a, b)

    monkeypatch.setattr(pairing, "align", align)
    assert right(xv.open_corpus(tmp_path), starts, (0, 3)) == 1


def test_each_measure_table_is_checked_against_the_sound_once(tmp_path, starts, monkeypatch):
    for number, times in enumerate(starts):
        pd.DataFrame({"start": times[::5], "measure": range(18)}).to_csv(tmp_path / f"{number}.csv")
    checks, check = set(), pairing._check_sound
    monkeypatch.setattr(pairing, "_check_sound", lambda *given: checks.add(given[:2]) or check(*given))
    (corpus := xv.open_corpus(tmp_path)).align_all()
    assert len(checks) == COUNT - 1
    np.testing.assert_allclose(corpus.alignment(*corpus.recordings[:2])(starts[0][::5]), starts[1][::5])
    write(tmp_path, 0, notes=melody(90, 1))
    with pytest.raises(xv.InputError, match="0.wav: it fits no other version"):
        xv.open_corpus(tmp_path).align_all()


def test_hubs_that_take_a_repeat_join_versions_that_do_not():
    """The first hub puts a in the first turn and b in the second."""
    first = Alignment.from_points([0, 20, np.nan, 40.1, 80], [0, 20, np.nan, 20.1, 60])
    second = Alignment.from_points([20, 80], [0, 60])
    music = [np.ones(round(60 * CUE_RATE), bool)] * 2
    found = consensus([detour(first, second, music), detour(second, second, music), detour(first, first, music)])
    np.testing.assert_allclose(found.alignment(times := np.arange(1.0, 60)), times, atol=0.01)
