import shutil
import subprocess
import sys
import warnings

import mir_eval
import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.tools.cli import main
from xvrep_nb.versions.examples import builtin_scores, render_corpus


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_help_and_import_load_nothing_slow():
    code = "import sys, xvrep_nb.tools.cli as cli; cli.build_parser(); print(*sys.modules)"
    assert not {"torch", "librosa", "numpy"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_only_warnings_about_the_input_are_printed(monkeypatch, capsys):
    def cache_size():
        warnings.warn("invalid escape sequence", SyntaxWarning, stacklevel=1)
        warnings.warn("a library's own", UserWarning, stacklevel=2)
        warnings.warn("Left out: a.wav", xv.InputWarning, stacklevel=1)
        warnings.warn("Left out: a.wav", xv.InputWarning, stacklevel=2)
        return {}

    monkeypatch.setattr("xvrep_nb.basics.cache.cache_size", cache_size)
    monkeypatch.setattr(sys, "warnoptions", [])
    assert run("cache") == 0
    assert capsys.readouterr().err == "xvrep: Left out: a.wav\n"


def test_every_public_name_resolves():
    assert all(callable(getattr(xv, name)) for name in xv.__all__)


def test_analyze_writes_what_the_functions_give(tmp_path):
    assert run("analyze", xv.example(), "-o", tmp_path) == 0
    folder, embeddings = tmp_path / xv.example().stem, xv.embed(xv.example())
    with np.load(folder / "embeddings.npz") as stored:
        np.testing.assert_allclose(stored["values"], embeddings.values, atol=1e-6)
        np.testing.assert_array_equal(stored["times"], embeddings.times)
    times = mir_eval.io.load_delimited(str(folder / "boundaries.txt"), [float, float, str])[0]
    assert len(times) and times == pytest.approx(xv.boundaries(embeddings), abs=1e-3)
    np.testing.assert_allclose(
        pd.read_csv(folder / "instruments.csv", index_col="time").T, xv.instruments(xv.example()), atol=1e-3
    )
    assert "data:audio/" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such file"), (b"", "empty"), (b"words " * 99, "not an audio")]
)
@pytest.mark.parametrize("command", ["analyze", "align"])
def test_a_bad_file_gives_one_line(tmp_path, capfd, command, content, cause):
    if content is not None:
        (tmp_path / "bad.mp3").write_bytes(content)
    others = [xv.example()] if command == "align" else []
    assert run(command, tmp_path / "bad.mp3", *others, "-o", tmp_path / "out.csv") == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "bad.mp3" in line and cause in line and not (tmp_path / "out.csv").exists()


def test_a_batch_finishes_its_good_files_and_keeps_namesakes_apart(tmp_path):
    paths = [tmp_path / folder / "Dvořák <2nd> $1.wav" for folder in "abc"]
    for version, path in enumerate(paths[::2]):
        path.parent.mkdir()
        shutil.copy(xv.example(version), path)
    assert run("analyze", *paths, "-o", tmp_path / "out") == 1
    lengths = {xv.Features.load(path).shape for path in tmp_path.glob("out/*/embeddings.npz")}
    assert len(lengths) == 2


def test_align_writes_the_path(tmp_path):
    assert run("align", xv.example(0), xv.example(2), "-o", tmp_path / "path.csv") == 0
    a, b = pd.read_csv(tmp_path / "path.csv").iloc[:, :2].to_numpy().T
    assert np.interp(20, a, b) == pytest.approx(xv.align(xv.example(0), xv.example(2))(20), abs=1e-2)


def test_train_on_real_recordings_then_analyze(data, tmp_path, capsys):
    (tmp_path / "corpus/song").mkdir(parents=True)
    for path in data.glob("recordings/winterreise_03/*.wav"):
        shutil.copy(path, tmp_path / "corpus/song")
    assert run("train", tmp_path / "corpus", "-o", tmp_path / "model") == 0
    trained = (tmp_path / "model").read_bytes()
    assert run("train", tmp_path / "corpus", "-o", tmp_path / "model", "--seed", 1) == 1
    assert "exists already" in capsys.readouterr().err and (tmp_path / "model").read_bytes() == trained
    assert (
        run("analyze", data / "recordings/beethoven_5_1/skidmore.mp3", "-o", tmp_path, "--model", tmp_path / "model")
        == 0
    )
    written = {path.name for path in (tmp_path / "skidmore").iterdir()}
    assert {"report.html", "embeddings.npz", "boundaries.txt"} < written and "instruments.csv" not in written


def test_evaluate_writes_everything_or_says_why_not(tmp_path, capsys):
    folder = render_corpus(builtin_scores(2, seconds=40), ["symphony", "studio", "chamber"], tmp_path / "corpus")
    for path in folder.glob("*/[cs][htuy]*.mid"):
        path.unlink()  # What remains is a user's corpus: recordings with scores.
    assert run("evaluate", folder, "-o", tmp_path / "out") == 0
    assert {f"figure{n}.png" for n in "345"} < {path.name for path in (tmp_path / "out").iterdir()}
    table = pd.read_csv(tmp_path / "out/table3.csv", index_col=0)
    assert list(table.index) == ["noise", "loudness", "untrained", "MFCC", "Chroma", "SV", "CV", "Sup"]
    assert table["AUC"].idxmax() == "Chroma" and table["AUC"]["noise"] == pytest.approx(0.5, abs=0.1)
    assert "Skipped" not in capsys.readouterr().out
    for path in folder.glob("*/score.mid"):
        path.unlink()
    assert run("evaluate", folder, "-o", tmp_path / "out") == 0
    assert "no test work has a score" in capsys.readouterr().out and not (tmp_path / "out/table2.csv").exists()
    assert list(pd.read_csv(tmp_path / "out/measures.csv").columns) == ["representation", "retrieval"]


def test_the_cache_is_shown_and_cleared_without_touching_other_files(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XVREP_CACHE", str(tmp_path))
    (tmp_path / "thesis.txt").write_text("mine")
    example = xv.example()
    assert run("cache") == 0 and "MB  example" in capsys.readouterr().out
    assert run("cache", "--clear") == 0
    assert not example.exists() and (tmp_path / "thesis.txt").exists()
