import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from corpora import TEMPI, clock_corpus

import xvrep_nb as xv
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.learning.objectives import default_recipe
from xvrep_nb.studies.bundling import part_of
from xvrep_nb.versions.corpus import Corpus
from xvrep_nb.versions.examples import builtin_scores, example_score, render_corpus
from xvrep_nb.versions.measures import read_measures
from xvrep_nb.versions.splits import choose_split, split


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "corpus/chorale").mkdir(parents=True)
    shutil.copy(xv.example(0), tmp_path / "corpus/chorale/Ann.WAV")
    shutil.copy(xv.example(1), tmp_path / "corpus/chorale/Bo.wav")
    return tmp_path / "corpus"


def test_clutter_is_ignored(folder):
    for name in [
        ".DS_Store",
        "notes.txt",
        "chorale/._Ann.wav",
        "chorale/cover.jpg",
        "chorale/a.pdf",
        "__MACOSX/x.wav",
        "scans/a.png",
    ]:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"clutter")
    assert list(map(str, xv.open_corpus(folder).recordings)) == ["chorale/Ann", "chorale/Bo"]
    assert list(map(str, xv.open_corpus(folder / "chorale").recordings)) == ["chorale/Ann", "chorale/Bo"]


def test_bad_folders_are_named(folder, tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        xv.open_corpus(tmp_path / "nowhere")
    with pytest.raises(xv.InputError, match="no recordings"):
        xv.open_corpus(tmp_path)
    shutil.copy(xv.example(1), folder / "chorale/Bo.flac")
    with pytest.raises(xv.InputError, match="Bo.flac names the same version"):
        xv.open_corpus(folder)


def test_a_replaced_file_is_not_taken_from_the_cache(folder):
    xv.open_corpus(folder)
    save_audio(folder / "chorale/Bo.wav", np.sin(np.arange(22_050) * 2 * np.pi * 440 / 22_050), sr=22_050)
    replaced = xv.open_corpus(folder).recordings[1]
    assert len(replaced.times) == 44 and replaced.frames[20].argmax() == 3 * (69 - 24)


@pytest.mark.parametrize("ending", [".m4v", ".AVI", ".mpg"])
def test_videos_are_versions(folder, ending):
    (folder / "chorale/Bo.wav").rename(folder / f"chorale/Bo{ending}")  # The decoder goes by the content.
    assert xv.open_corpus(folder).versions == ["Ann", "Bo"]


@pytest.mark.parametrize("copy", ["chorale/Ann copy.wav", "other/Ann.wav"])
def test_a_copy_is_not_another_version(folder, copy):
    (folder / copy).parent.mkdir(exist_ok=True)
    shutil.copy(xv.example(0), folder / copy)
    with pytest.warns(UserWarning, match=f"{Path(copy).name}: it is a copy of .*Ann.WAV"):
        assert list(map(str, xv.open_corpus(folder).recordings)) == ["chorale/Ann", "chorale/Bo"]


@pytest.mark.parametrize("dither", [0, 2**-15])
def test_silence_is_not_trained_on(folder, dither):
    silence = np.random.default_rng(0).integers(-1, 2, 20 * 22_050) * dither
    music = xv.load_audio(xv.example(1))[: 20 * 22_050]
    save_audio(folder / "chorale/Bo.wav", np.r_[music, silence, music, silence], sr=22_050)
    save_audio(folder / "chorale/Cy.wav", silence.astype(float), sr=22_050)
    with pytest.warns(UserWarning, match="Cy.wav: it is nearly silent"):
        _, paused = xv.open_corpus(folder).recordings
    np.testing.assert_allclose(paused.spans, [[0, 21.5], [38.5, 61.5]], atol=0.8)
    for name in ("Ann.WAV", "Bo.wav"):
        (folder / "chorale" / name).unlink()
    with pytest.warns(UserWarning, match="Left out"), pytest.raises(xv.InputError, match="Cy.wav: it is nearly silent"):
        xv.train(folder, method="sv")


@pytest.mark.parametrize("fault", ["missing", "doubled"])
@pytest.mark.parametrize(("name", "row"), [("HU33", 8), ("SC06", 21), ("SC06", 50)])
def test_a_missed_or_doubled_tap_is_named_with_its_measure(data, tmp_path, name, row, fault):
    for path in (data / "recordings/winterreise_03").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    xv.open_corpus(tmp_path).align_all()
    starts = read_measures(tmp_path / f"{name}.csv")["start"].to_numpy()
    starts = np.delete(starts, row) if fault == "missing" else np.insert(starts, row, starts[row - 1] + 0.3)
    pd.DataFrame({"start": starts, "measure": [0.75, *range(1, len(starts))]}).to_csv(tmp_path / f"{name}.csv")
    with pytest.raises(xv.InputError, match=f"{name}.csv: a tap seems to be {fault} in measure {row - 1},"):
        xv.open_corpus(tmp_path).align_all()


def test_a_fine_table_may_be_a_row_late_as_soft_attacks_make_it(tmp_path):
    render_corpus({"chorale": example_score()}, ["symphony", "chamber"], tmp_path)
    for name, late in (("symphony", 0), ("chamber", 1)):
        table = read_measures(path := tmp_path / f"chorale/{name}.csv")
        positions = np.linspace(table["measure"].min(), table["measure"].max(), 250)
        starts = np.interp(positions, table["measure"], table["start"])[late:][:249]
        pd.DataFrame({"start": starts, "measure": positions[:249]}).to_csv(path)
    corpus = xv.open_corpus(tmp_path)
    assert np.isfinite(corpus.alignment(*corpus.recordings)(20.0))


def test_measure_tables_replace_the_automatic_alignment(folder):
    (folder / "chorale/Ann.csv").write_text("start;measure\n0;1\n10;2\n20;3\n")
    (folder / "chorale/Bo.csv").write_text("start;measure\n5;1\n10;2\n30;3\n")
    with pytest.raises(xv.InputError, match="Ann.WAV and .*Bo.wav do not play the same notes"):
        xv.open_corpus(folder).align_all()
    corpus = Corpus(xv.open_corpus(folder).recordings)
    a, b = corpus.recordings
    assert (corpus.alignment(a, b)(15.0), corpus.alignment(b, a)(7.5)) == pytest.approx((20, 5))
    (folder / "chorale/Bo.csv").write_text("start;measure\n50;1\n100;2\n300;3\n")
    with pytest.raises(xv.InputError, match="Bo.csv.*go on to 300 s"):
        xv.open_corpus(folder).align_all()


def test_another_piece_in_a_folder_is_refused(folder):
    other = xv.open_corpus(render_corpus(builtin_scores(1, seconds=30), ["symphony"])).recordings[0]
    shutil.copy(other.path, folder / "chorale/stray.wav")
    with pytest.raises(xv.InputError, match="stray.wav"):
        xv.train(folder)


def test_works_and_versions_stay_apart(tmp_path):
    corpus = clock_corpus(tmp_path, dict.fromkeys("abcd", 20))
    for seed in range(5):
        training, test = split(corpus, **choose_split(corpus, seed=seed))
        assert (len(training.recordings), len(test.recordings)) == (6, 1)
        assert not set(training.works) & set(test.works) and not set(training.versions) & set(test.versions)
    with pytest.raises(xv.InputError, match="no work 'e'"):
        split(corpus, works=["e"])
    with pytest.raises(xv.InputError, match="nothing for training"):
        split(corpus, works=list("abcd"))


def test_versions_that_only_test_works_have_cost_training_nothing(tmp_path):
    shared = clock_corpus(tmp_path, dict.fromkeys("abcd", 20))
    corpus = shared.keep(replace(r, version=r.work + r.version) for r in shared.recordings)
    training, test = split(corpus, **choose_split(corpus))
    assert (len(training.recordings), len(test.recordings)) == (9, 3)


def test_a_range_is_held_out_in_every_version(tmp_path):
    training, test = split(clock_corpus(tmp_path, {"act": 60}), versions=["quick"], ranges=[("act", "slow", 26, 52)])
    for r in training.recordings:
        np.testing.assert_allclose(r.spans / TEMPI[r.version], [[0, 20], [40, 60]], atol=0.06)
    np.testing.assert_allclose(test.recordings[0].spans, [[16, 32]], atol=0.03)


@pytest.mark.parametrize("method", ["cv", "sv", "sup"])
def test_nothing_held_out_reaches_the_weights_or_the_statistics(tmp_path, method):
    """Held-out works, versions and frames are replaced by NaN, which would spread to any model that read one."""
    models = []
    for poisoned in (False, True):
        (folder := tmp_path / str(poisoned)).mkdir()
        corpus = clock_corpus(folder, {"act": 40, "other": 40})
        xv.read_score(xv.example().with_name("played.mid")).save(folder / "notes.mid")
        corpus = corpus.keep(replace(r, notes=folder / "notes.mid") for r in corpus.recordings)
        for r in corpus.recordings if poisoned else ():
            values = np.load(r.stored)
            score_time = np.arange(len(values)) * 512 / 22_050 / TEMPI[r.version]
            values[(r.work == "other") | (r.version == "quick") | (score_time >= 15) & (score_time <= 25)] = np.nan
            np.save(r.stored, values)
        training, _ = split(corpus, works=["other"], versions=["quick"], ranges=[("act", "steady", 15, 25)])
        models.append(xv.train(training, method=method, recipe=default_recipe(steps=4)).state_dict())
    assert models[0]["mean"].abs().max() > 1
    for name, clean in models[0].items():
        assert torch.equal(models[1][name], clean), name


def test_the_works_of_the_real_recordings_are_never_trained_on():
    for name in ["Beethoven_Op.55_1", "Bach_BWV.1048_1", "Bach_BWV.1048_3", *(f"Beethoven_Op.67_{n}" for n in "1234")]:
        assert part_of(name) == "real"


def test_a_written_score_is_not_taken_for_the_notes_as_played(folder):
    example_score(0).save(folder / "chorale/Ann.mid")
    example_score().warped(lambda seconds: 1.2 * seconds).save(folder / "chorale/Bo.mid")
    corpus = xv.open_corpus(folder)
    assert corpus.labels(corpus.recordings[0]).at([5]).values[:, 0].sum() == 4  # the strings
    with pytest.raises(xv.InputError, match="Bo.mid.*name it score.mid"):
        corpus.labels(corpus.recordings[1])
