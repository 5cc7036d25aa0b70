"""VocalSet, labelled folders, CSV lists and synthetic voices."""

import functools
import hashlib
import http.server
import struct
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xvrep_nb as xv
from xvrep_nb.basics.cache import cache_folder
from xvrep_nb.basics.errors import InputError
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.signals.pitch import track_pitch, vibrato
from xvrep_nb.singing.clips import labelled_clips, open_clips
from xvrep_nb.singing.vocalset import ARCHIVES, download_vocalset, vocalset_takes
from xvrep_nb.singing.voices import TECHNIQUES, Singer, Style, new_singer, sing, synthesize
from xvrep_nb.studies.singing_paper import CLIPS


def silent_wav(path, seconds):
    """A sparse file with VocalSet's format."""
    size = 2 * round(seconds * 44_100)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        fields = b"RIFF", 36 + size, b"WAVEfmt ", 16, 1, 1, 44_100, 88_200, 2, 16, b"data", size
        file.write(struct.pack("<4sI8sIHHIIHH4sI", *fields))
        file.truncate(44 + size)


def test_the_whole_of_vocalset_is_counted_right(data, tmp_path):
    for path, seconds in pd.read_csv(data / "vocalset/listing.tsv", sep="\t").itertuples(index=False):
        silent_wav(tmp_path / path, seconds)
    clips = xv.vocalset(tmp_path)
    assert list(clips.columns) == ["path", "start", "singer", "technique"]
    assert (len(vocalset_takes(tmp_path)), len(clips), clips["singer"].nunique()) == (1740, 4930, 20)
    spelled_right = clips[~clips["path"].str.contains("vibrado")].groupby("technique").size()
    assert (spelled_right - CLIPS).abs().max() <= 4  # A dropped copy holds three clips.


@pytest.mark.parametrize("layouts", [["FULL"], ["VocalSet11/FULL"], ["data_by_singer"], ["FULL", "1-2/data_by_singer"]])
def test_each_take_counts_once_in_every_layout(tmp_path, layouts):
    takes = {"female2/scales/belt/f2_a": 6.5, "female2/scales/belt/f2_a(1)": 6.5, "male3/scales/vibrado/m9 b(1)": 3}
    for name, seconds in (takes | {"male3/scales/fast_forte/m3_a": 9}).items():
        for copy in [*(f"{top}/{name}" for top in layouts), f"__MACOSX/FULL/{name}", f"data_by_vowel/a/{name[-4:]}"]:
            silent_wav(tmp_path / f"{copy}.wav", seconds)
        silent_wav(tmp_path / "data_by_technique/belt" / f"{Path(name).name}.wav", seconds)
    (tmp_path / layouts[0] / "female2/scales/belt/._f2_a.wav").write_bytes(b"\0\5\26\7")
    expected = [[0, "female2", "belt"], [3, "female2", "belt"], [0, "male3", "vibrato"]]
    assert open_clips(tmp_path).drop(columns="path").to_numpy().tolist() == expected


def test_a_folder_without_vocalset_and_a_damaged_take_are_named(tmp_path):
    with pytest.raises(InputError, match="VocalSet is not here"):
        xv.vocalset(tmp_path)
    silent_wav(path := tmp_path / "male1/scales/belt/m1.wav", 3)
    path.write_text("not sound")
    with pytest.raises(InputError, match="m1.wav"):
        xv.vocalset(tmp_path)


def test_the_download_is_verified_unpacked_and_kept(tmp_path, monkeypatch):
    silent_wav(tmp_path / "take.wav", 7)
    with zipfile.ZipFile(tmp_path / "VocalSet11.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "take.wav", "FULL/male1/scales/belt/m1_a.wav")
        archive.writestr("__MACOSX/FULL/male1/scales/belt/._m1_a.wav", "x")
    md5 = hashlib.md5((tmp_path / "VocalSet11.zip").read_bytes()).hexdigest()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/VocalSet11.zip"
        try:
            monkeypatch.setitem(ARCHIVES, "1.1", (url, "0" * 32))
            with pytest.raises(InputError, match="wrong checksum"):
                download_vocalset()
            assert not list(cache_folder().rglob("VocalSet11.zip")) and not list(cache_folder("vocalset").glob("*"))
            monkeypatch.setitem(ARCHIVES, "1.1", (url, md5))
            folder = download_vocalset()
        finally:
            server.shutdown()
    assert download_vocalset() == folder and xv.vocalset(folder)["start"].tolist() == [0, 3]


@pytest.fixture
def mine(tmp_path):
    for name, seconds in {"chest/Zoë_1.wav": 2.1, "chest/ben_1.FLAC": 1, "head/Ben_2.wav": 0.4}.items():
        save_audio(tmp_path / name, np.full(int(8000 * seconds), 0.1), sr=8000)
    for name in ("chest/.DS_Store", "chest/._ben_1.wav", "head/cover.jpg"):
        (tmp_path / name).write_text("not sound")
    return tmp_path


def test_a_labelled_folder_with_short_recordings(mine):
    clips = open_clips(mine)
    assert clips.attrs["seconds"] == 1
    expected = [[0, "Zoë", "chest"], [1, "Zoë", "chest"], [0, "Ben", "chest"], [0, "Ben", "head"]]
    assert clips.drop(columns="path").to_numpy().tolist() == expected


def test_a_file_without_a_singer_is_named(mine):
    (mine / "head/Ben_2.wav").rename(mine / "head/take.wav")
    with pytest.raises(InputError, match="take.wav: name it LABEL/SINGER_"):
        open_clips(mine)


@pytest.mark.parametrize(
    "text",
    [
        "path,label,singer\nchest/Zoë_1.wav,NA,01\nhead/Ben_2.wav,soft,1\n",
        '\ufeffTakes;;\r\n;;\r\nSinger ; Path;Label\r\n01;chest\\Zoë_1.wav;"NA"\r\n;;\r\n1; head/Ben_2.wav;soft \r\n',
        "file\ttechnique\tsinger\tnote\nchest/Zoë_1.wav\tNA\t01\ta,b\nhead/Ben_2.wav\tsoft\t1\nhead/Ben_2.wav\tsoft\t1",
    ],
)
def test_lists_as_people_save_them(mine, text):
    (mine / "list.csv").write_bytes(text.encode())
    clips = labelled_clips(mine / "list.csv", seconds=2)
    assert clips[["singer", "technique"]].to_numpy().tolist() == [["01", "NA"], ["1", "soft"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"path,label\nhead/Ben_2.wav,a", "columns path, label and singer"),
        (b"path,label,singer\nhead/Ben_2.wav,,Ben", "line 2: the label is missing"),
        (b"path,label,singer\n\nhead/gone.wav,a,Ben", "line 3: there is no file"),
        (b"path,label,singer\nhead/Ben_2.wav,soft, low,Ben", "line 2: there are more cells"),
        (b"path,label,singer\nhead/Ben_2.wav,a,Ben\nhead/Ben_2.wav,b,Ben", "line 3: .* listed before"),
        (b"path,label,singer\nhead/Ben_2.wav,a,Zo\xeb", "UTF-8"),
        (b"path,label,singer\n", "no recordings"),
    ],
)
def test_a_bad_list_names_the_cause(mine, text, message):
    (mine / "list.csv").write_bytes(text)
    with pytest.raises(InputError, match=message):
        labelled_clips(mine / "list.csv")


@pytest.mark.parametrize("technique", TECHNIQUES)
def test_takes_are_repeatable_and_differ(technique):
    one, same, other = (sing(technique, new_singer(1), seconds=1, rate=8000, seed=seed) for seed in (0, 0, 1))
    assert len(one) == 8000 and np.abs(one).max() == pytest.approx(0.9)
    assert np.array_equal(one, same) and not np.allclose(one, other, atol=0.1)


def test_the_singer_has_the_vibrato_and_flutter_that_were_asked_for():
    takes = [synthesize(Style(extent=80), Singer(swings=5), context="long_tones", seed=seed) for seed in range(4)]
    found = np.hstack([vibrato(track_pitch(take, sr=22_050)).values for take in takes])
    np.testing.assert_allclose(np.nanmedian(found, axis=1), [5, 80], rtol=0.15)
    level = np.abs(synthesize(Style(flutter=0.9), Singer(flaps=30), context="long_tones", seconds=1))
    assert 10 + np.abs(np.fft.rfft(level))[10:100].argmax() == pytest.approx(30, abs=3)
