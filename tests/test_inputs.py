"""The files, folders and names that people really bring, from end to end and mostly through the command line."""

import html
import os
import shutil
import struct
import subprocess
import sys
import zipfile

import mir_eval
import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import xvrep_nb as xv
from xvrep_nb.basics.plots import literal
from xvrep_nb.learning.triplets import sample_triplets
from xvrep_nb.tools.cli import main
from xvrep_nb.versions.examples import EXAMPLE_PHRASES, builtin_scores, example_score, render_corpus
from xvrep_nb.versions.measures import read_measures
from xvrep_nb.versions.warping import load_alignment

SR = 22_050
NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, 30 * SR)


def run(*arguments):
    return main([str(argument) for argument in arguments])


def write(path, samples, sr=SR, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, sr, subtype)
    return path


def results(folder):
    """The embeddings and the boundaries that `xvrep analyze` wrote."""
    times, _ = mir_eval.io.load_labeled_events(str(folder / "boundaries.txt"))
    return xv.Features.load(folder / "embeddings.npz"), times


# One recording


def test_copies_give_the_same_boundaries_and_mir_eval_scores_them(tmp_path):
    music = xv.load_audio(xv.example())
    copies = [
        write(tmp_path / "plain.WAV", music),
        write(tmp_path / "flac.flac", np.tile(music[:, None], 2), subtype="PCM_24"),
        write(tmp_path / "aiff.aiff", np.tile(music[:, None], 6)),
        write(tmp_path / "miswired.wav", np.c_[music, -music]),
        write(tmp_path / "quiet.wav", music * 10 ** (-30 / 20), subtype="FLOAT"),
        write(tmp_path / "studio.wav", soxr.resample(music, SR, 96_000), 96_000, "PCM_24"),
    ]
    assert run("analyze", *copies, "-o", tmp_path) == 0
    embeddings, times = results(tmp_path / "plain")
    changes = np.array([start for start, *_ in EXAMPLE_PHRASES[1:]])
    assert mir_eval.onset.f_measure(changes, times, window=3)[0] >= 0.8
    for copy in copies[1:]:
        other, other_times = results(tmp_path / copy.stem)
        np.testing.assert_allclose(other.values, embeddings.values, atol=5e-3 if copy.stem == "studio" else 1e-4)
        np.testing.assert_array_equal(other_times, times)


PLAIN = {
    "silence": 0 * NOISE,
    "hiss": NOISE,
    "tone": np.sin(np.arange(30 * SR) * 2 * np.pi * 440 / SR) / 2,
    "3 s": NOISE[: 3 * SR],
    "half a second": NOISE[: SR // 2],
    "one sample": NOISE[:1],
}


@pytest.mark.parametrize("name", PLAIN)
def test_silent_steady_and_short_sound_gets_embeddings_and_no_boundaries(tmp_path, capfd, name):
    assert run("analyze", write(tmp_path / "in.wav", PLAIN[name]), "-o", tmp_path) == 0
    embeddings, times = results(tmp_path / "in")
    assert embeddings.shape == (128, 1 + len(PLAIN[name]) // (9 * 512)) and not len(times)
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=0), 1, atol=1e-4)
    assert pd.read_csv(tmp_path / "in/instruments.csv").notna().all(axis=None) and not capfd.readouterr().err


def test_a_silent_lead_in_only_moves_the_boundaries(tmp_path):
    music, lead = xv.load_audio(xv.example()), 50 * 9 * 512
    assert run("analyze", write(tmp_path / "late.wav", np.r_[np.zeros(lead), music]), "-o", tmp_path) == 0
    start, *times = results(tmp_path / "late")[1] - lead / SR
    assert start == pytest.approx(0, abs=1.5)
    assert times == pytest.approx(xv.boundaries(xv.embed(xv.example())), abs=0.25)


def test_clicks_at_five_seconds_and_at_59_minutes_are_on_time():
    sr, seconds = 8_000, np.array([5, 59 * 60])
    samples = np.zeros(sr * (seconds[-1] + 2), np.int16)
    samples[seconds * sr] = 30_000
    spectrum = xv.cqt(samples, sr=sr)
    for second in seconds:
        near = spectrum.between(second - 1, second + 1)
        assert near.times[near.values[200].argmax()] == round(second * SR / 512) * 512 / SR


def test_a_batch_names_each_bad_file_and_finishes_the_others(tmp_path, capfd):
    good = write(tmp_path / "good.flac", NOISE[: 3 * SR])
    (tmp_path / "cut.flac").write_bytes(good.read_bytes()[:50_000])
    write(tmp_path / "nan.wav", np.r_[NOISE[:SR], np.nan], subtype="FLOAT")
    (tmp_path / "folder.wav").mkdir()
    causes = {"cut.flac": "cut off", "nan.wav": "NaN", "folder.wav": "a folder"}
    assert run("analyze", *(tmp_path / name for name in causes), good, "-o", tmp_path / "out") == 1
    for line, (name, cause) in zip(capfd.readouterr().err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"xvrep: {tmp_path / name}: ") and cause in line
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good"]
    np.testing.assert_allclose(results(tmp_path / "out/good")[0].values, xv.embed(good).values, atol=1e-6)


# Names


def test_names_survive_an_ascii_locale_in_every_command(tmp_path):
    name = "=Dvořák 9 (live) <2nd take> $1$"
    for work, seconds in {name: 16, "other": 17}.items():
        for version in range(2):
            write(tmp_path / "é" / work / f"{name}{version}.wav", xv.load_audio(xv.example(version))[: seconds * SR])
    a, b = (f"é/{name}/{name}{version}.wav" for version in range(2))
    commands = [
        ["align", a, b, "-o", "ř.csv"],
        ["train", "é", "-o", "ř.model", "--steps", "1"],
        ["analyze", a, "-o", "ř", "--model", "ř.model"],
        ["evaluate", "é", "-o", "ř", "--steps", "1", "--test-works", name],
        ["cache"],
    ]
    code = (
        "import itertools, sys; from xvrep_nb.tools.cli import main\n"
        "sys.exit(sum(main(list(words)) for end, words in itertools.groupby(sys.argv[1:], ';'.__eq__) if not end))"
    )
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "XVREP_CACHE": str(tmp_path / "č")}
    words = [word for command in commands for word in (*command, ";")]
    done = subprocess.run(
        [sys.executable, "-c", code, *words], cwd=tmp_path, env=os.environ | ascii_only, capture_output=True
    )
    notes = ("xvrep: Skipped", "xvrep: Training and test share")
    assert (done.returncode, [line for line in done.stderr.decode().splitlines() if not line.startswith(notes)]) == (
        0,
        [],
    )
    assert f"ř/{name}0/report.html" in done.stdout.decode().splitlines()
    assert html.escape(f"{name}0.wav") in (tmp_path / f"ř/{name}0/report.html").read_text("utf-8")
    assert f"{name}/{name}0" in (tmp_path / "ř/summary.txt").read_text("utf-8")
    assert load_alignment(tmp_path / "ř.csv")(10.0) == pytest.approx(
        xv.align(xv.example(0), xv.example(1))(10), abs=0.2
    )
    assert literal("Dvořák $".encode().decode("ascii", "surrogateescape")) == r"Dvořák \$"


# Limits


def archive(path, xml, method=zipfile.ZIP_DEFLATED, stated=None):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as file:
        file.writestr("META-INF/container.xml", '<c><rootfile full-path="s.xml"/></c>')
        file.writestr("s.xml", xml)
        file.getinfo("s.xml").file_size = stated or len(xml)


CAPPED = """
import resource, numpy as np, xvrep_nb as xv
xv.load_audio, xv.ssm, xv.read_score
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 300_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
hour = xv.Features(np.ones((12, 155_000), np.float32), np.arange(155_000) / 43)
waveform = np.broadcast_to(np.float32(0), 3600 * 22_050)
scores = [(xv.read_score, name) for name in ("tags.mxl", "lying.mxl", "bzip2.mxl")]
for function, given in [(xv.load_audio, "long.wav"), (xv.ssm, hour), (xv.ssm, waveform), *scores]:
    try:
        function(given)
    except xv.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory through /proc")
def test_refusals_need_little_memory_and_time(tmp_path):
    size = 13 * 3600 * 8_000
    with (tmp_path / "long.wav").open("wb") as file:
        fields = b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, 8_000, 8_000, 1, 8, b"data", size
        file.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))
        file.truncate(44 + size)
    archive(tmp_path / "tags.mxl", b"<score-partwise>" + b"<a/>" * 10**7 + b"</score-partwise>")
    archive(tmp_path / "lying.mxl", b" " * 10**7, stated=100)
    archive(tmp_path / "bzip2.mxl", b" " * 10**5, zipfile.ZIP_BZIP2, stated=100)
    lines = subprocess.check_output([sys.executable, "-c", CAPPED], cwd=tmp_path, text=True).splitlines()
    advice = ["over 12 hours", "prepare(features)", "xv.embed(audio)", "XML tags", "damaged", "not compressed as"]
    for line, words in zip(lines, advice, strict=True):
        assert words in line


def test_running_out_of_memory_gives_one_line(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("xvrep_nb.tools.analysis.spooled", lambda path: np.empty(2**60, np.uint8))
    assert run("analyze", "opera.wav", "-o", tmp_path) == 1
    assert capfd.readouterr().err == "xvrep: opera.wav: it is too long for the memory.\n"


# Corpora


@pytest.fixture(scope="module")
def rendered():
    """The folders of two works, each in three versions with measure tables."""
    scores = {"chorale": example_score(), "quartet": next(iter(builtin_scores(1, seconds=20).values()))}
    folder = render_corpus(scores, ["symphony", "studio", "chamber"])
    return folder / "chorale", folder / "quartet"


def place(source, folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(source / name, folder)


def true_times(work, times, source, target):
    return np.interp(times, *(read_measures(work / f"{name}.csv")["start"] for name in (source, target)))


def test_cuts_and_applause_give_no_triplets_and_no_labels(rendered, tmp_path):
    place(rendered[0], tmp_path, "symphony.wav", "score.mid")
    music = xv.load_audio(rendered[0] / "studio.wav")
    write(tmp_path / "live.wav", np.r_[NOISE[: 6 * SR], music[: 14 * SR], music[24 * SR :], NOISE[-6 * SR :]])
    corpus, end = xv.open_corpus(tmp_path), len(music) / SR - 4
    table = sample_triplets(corpus, 400)
    forth, back = table[table["v1"] == "live"], table[table["v1"] == "symphony"]
    live, whole = np.r_[forth["a1"], back["p"], back["n"]], np.r_[back["a1"], forth["p"], forth["n"]]
    assert 5 < live.min() < 7 and end - 3 < live.max() < end + 1
    uncut = true_times(rendered[0], whole, "symphony", "studio")
    assert not ((uncut > 15) & (uncut < 23)).any()
    truth = true_times(rendered[0], forth["a1"] + np.where(forth["a1"] < 20, -6, 4), "studio", "symphony")
    assert np.mean(np.abs(forth["p"] - truth) < 0.5) > 0.9
    labels = corpus.labels(corpus.recordings[0])
    assert np.isnan(labels.between(0, 5)).all() and np.isnan(labels.between(end + 1, np.inf)).all()
    assert np.isfinite(labels.between(7, 18)).all() and np.isfinite(labels.between(22, end - 3)).all()


def test_two_excerpts_that_share_nothing_are_each_paired_with_the_whole(rendered, tmp_path):
    place(rendered[0], tmp_path, "symphony.wav")
    music = xv.load_audio(rendered[0] / "studio.wav")
    write(tmp_path / "middle.wav", music[10 * SR : 24 * SR])
    write(tmp_path / "end.wav", music[25 * SR :])
    table = sample_triplets(xv.open_corpus(tmp_path), 200)
    assert set(table["v1"] + " " + table["v2"]) == {
        "end symphony",
        "middle symphony",
        "symphony end",
        "symphony middle",
    }
    for name, start in (("middle", 10), ("end", 25)):
        rows = table[table["v1"] == name]
        assert (
            np.mean(np.abs(rows["p"] - true_times(rendered[0], rows["a1"] + start, "studio", "symphony")) < 0.5) > 0.9
        )


@pytest.mark.parametrize("endings", [["wav"], ["wav", "csv"]])
def test_the_odd_piece_is_named_with_or_without_tables(rendered, tmp_path, capfd, endings):
    place(rendered[0], tmp_path, *(f"{name}.{ending}" for name in ("chamber", "symphony") for ending in endings))
    place(rendered[1], tmp_path, *(f"studio.{ending}" for ending in endings))
    assert run("train", tmp_path, "-o", tmp_path / "model") == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith(f"xvrep: {tmp_path / 'studio.wav'}: it fits no other") and "chamber and symphony fit" in line
    assert not (tmp_path / "model").exists()


def test_tables_from_a_spreadsheet_and_from_audacity_serve_a_corpus(rendered, tmp_path, capfd):
    place(rendered[0], tmp_path, "symphony.wav", "studio.wav")
    first, second = (read_measures(rendered[0] / f"{name}.csv")[::8] for name in ("studio", "symphony"))
    first.rename(columns=str.title).to_csv(tmp_path / "studio.CSV", sep=";", decimal=",", encoding="utf-8-sig")
    second[["start", "start", "measure"]].to_csv(tmp_path / "symphony.txt", sep="\t", header=False, index=False)
    with pytest.warns(UserWarning, match="symphony.txt is not used.*save it as .csv"):
        xv.open_corpus(tmp_path)
    (tmp_path / "symphony.txt").rename(tmp_path / "symphony.csv")
    corpus = xv.open_corpus(tmp_path)
    np.testing.assert_allclose(corpus.alignment(*corpus.recordings)(first["start"]), second["start"])
    assert run("align", tmp_path / "studio.wav", tmp_path / "symphony.wav", "-o", tmp_path / "symphony.csv") == 1
    assert "not a warping path" in capfd.readouterr().err and len(read_measures(tmp_path / "symphony.csv")) == len(
        second
    )
    (tmp_path / "symphony.csv").write_text("start;measure\n0:01;1\n0:04;2\n")
    assert run("train", tmp_path, "-o", tmp_path / "model") == 1
    assert "symphony.csv, line 2" in capfd.readouterr().err


@pytest.mark.filterwarnings("default::UserWarning")
def test_training_names_what_it_leaves_out(rendered, tmp_path, capfd):
    place(rendered[0], tmp_path / "chorale", "symphony.wav", "symphony.csv", "studio.wav", "studio.csv")
    place(rendered[1], tmp_path / "alone", "symphony.wav")
    write(tmp_path / "chorale/snippet.wav", NOISE[: 3 * SR])
    write(tmp_path / "chorale/CD 2/deep.wav", NOISE[:SR])
    assert run("train", tmp_path, "-o", tmp_path / "model", "--steps", 1) == 0
    reasons = ["CD 2/deep.wav: a recording must be", "chorale/snippet has 3.0 s", "alone has only one usable version"]
    for line, reason in zip(capfd.readouterr().err.splitlines(), reasons, strict=True):
        assert reason in line
    assert xv.load_model(tmp_path / "model").info["method"] == "cv"


def test_an_output_that_cannot_be_written_is_refused_before_training(rendered, tmp_path, capfd):
    (tmp_path / "file").write_text("mine")
    assert run("train", rendered[1], "-o", tmp_path / "file/model") == 1
    out, err = capfd.readouterr()
    assert not out and "not a folder that can be written to" in err
