import errno
import functools
import hashlib
import http.server
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import xvrep_nb as xv
from xvrep_nb.basics import downloads
from xvrep_nb.basics.cache import cache_folder, cached
from xvrep_nb.basics.downloads import download
from xvrep_nb.basics.exercises import Exercise
from xvrep_nb.basics.explorers import explore
from xvrep_nb.basics.files import atomic, write_table
from xvrep_nb.basics.plots import picture
from xvrep_nb.basics.settings import settings


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A working folder two levels below a settings.ini, with no variables set."""
    for name in ("SCALE", "CACHE", "DATA", "DEVICE", "PRECISION"):
        monkeypatch.delenv(f"XVREP_{name}", raising=False)
    (tmp_path / "week 1/lesson").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "week 1/lesson")
    return tmp_path / "settings.ini"


def test_the_nearest_file_applies_and_variables_override_it(course, monkeypatch):
    assert settings().scale == "classroom"
    course.write_bytes('\ufeff[XVREP]\r\nScale = Paper  # big\r\ncache = "100% Dvořák"\r\n'.encode())
    (course.parent / "week 1/settings.ini").write_text("another program's file")
    assert (settings().scale, settings().cache) == ("paper", course.parent / "100% Dvořák")
    monkeypatch.setenv("XVREP_SCALE", "test")
    assert settings().scale == "test"


def test_settings_as_people_type_and_save_them(course):
    course.write_text("[ xvrep ]\ncache = here\n    scale = paper\n")
    assert (settings().scale, settings().cache) == ("paper", course.parent / "here")
    course.write_text("[xvrep]\nscale = paper\n", encoding="utf-16")
    with pytest.raises(xv.InputError, match="settings.ini.*UTF-8"):
        settings()


def test_other_programs_sections_are_not_read(course):
    others = "[DEFAULT]\nlib_name = course\nscale = 2\nrequirements = numpy\n    scipy\n"
    course.write_text(f"{others}[xvrep]\ndevice = cpu\n[tool]\nkey = 1\nkey = 2\n")
    assert (settings().scale, settings().device) == ("classroom", "cpu")


@pytest.mark.parametrize(("line", "cause"), [("scale = huge", "huge"), ("scael = test", "scael"), ("scale", "line 2")])
def test_bad_settings_are_named(course, line, cause):
    course.write_text(f"[xvrep]\n{line}\n")
    with pytest.raises(xv.InputError, match=cause):
        settings()


def test_the_cache_follows_content_and_settings_not_names(tmp_path):
    def read(path, setting=1):
        return cached("test", [path, setting], lambda: np.array([setting * len(path.read_text())]))[0]

    (path := tmp_path / "a").write_text("abc")
    assert (read(path), read(path, 2)) == (3, 6)
    path.write_text("abcd")
    assert read(path) == 4
    assert cached("test", [path.rename(tmp_path / "b"), 1], lambda: 1 / 0)[0] == 4


WRITER = """
import os, resource, signal, sys, time, numpy as np
from xvrep_nb.basics.cache import cached, cached_path
"""


def test_a_killed_writer_leaves_nothing_that_is_read():
    code = "cached_path('test', 'killed', lambda p: (p.write_text('half'), os.kill(os.getpid(), 9)), suffix='.npy')"
    assert subprocess.run([sys.executable, "-c", WRITER + code]).returncode == -signal.SIGKILL
    assert cached("test", "killed", lambda: np.arange(3)).tolist() == [0, 1, 2]


FULL_DISK = """
import xvrep_nb as xv
from xvrep_nb.basics.playback import save_audio
features, model = xv.Features(np.ones((9, 9000)), np.arange(9000)), xv.load_model("orchestral")
writers = [
    lambda: cached("full", 0, lambda: np.ones(10**5)),
    lambda: cached_path("full", 1, lambda folder: (folder.mkdir(), np.save(folder / "inside.npy", np.ones(10**5)))),
    lambda: features.save("a.npz"),
    lambda: features.save("a.csv"),
    lambda: save_audio("a.flac", np.sin(np.arange(10**5)), sr=8000),
    lambda: xv.save_model(model, "a.safetensors"),
]
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for write in writers:
    try:
        write()
    except OSError as error:
        print(error.filename, error.strerror, sep="|")
"""


def test_a_full_disk_is_named_with_the_file_and_leaves_nothing(tmp_path):
    lines = subprocess.check_output([sys.executable, "-c", WRITER + FULL_DISK], cwd=tmp_path, text=True).splitlines()
    names, causes = zip(*(line.split("|") for line in lines), strict=True)
    assert names[2:] == ("a.npz", "a.csv", "a.flac", "a.safetensors")
    assert {Path(name).parent for name in names[:2]} == {cache_folder("full")}
    assert set(causes) == {os.strerror(errno.EFBIG)}
    assert not [*cache_folder("full").iterdir(), *tmp_path.iterdir()]


def test_an_error_that_is_not_about_writing_passes_unchanged(tmp_path):
    with pytest.raises(FileNotFoundError, match="input.wav"), atomic(tmp_path / "output"):
        (tmp_path / "input.wav").read_bytes()
    with pytest.raises(ZeroDivisionError), atomic(tmp_path / "output") as draft:
        draft.write_text("half") / 0


def test_threads_fill_one_entry_where_an_open_file_cannot_be_replaced(monkeypatch, tmp_path):
    def as_on_windows(source, target):
        together.wait()
        try:
            os.link(source, target)
        except FileExistsError:
            raise PermissionError(errno.EACCES, "Access is denied", str(source)) from None

    together = threading.Barrier(4)
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: cached("test", "threads", lambda: np.arange(3)).sum(), range(4))) == [3] * 4
    together = threading.Barrier(1)
    (tmp_path / "open.npz").touch()
    with pytest.raises(PermissionError, match="open.npz"):  # A user's file must not stay old unnoticed.
        xv.Features([1], [0]).save(tmp_path / "open.npz")


def test_two_processes_share_a_cache():
    code = "print(cached('test', 'shared', lambda: time.sleep(0.5) or np.ones(10**6)).sum())"
    with ThreadPoolExecutor() as pool:
        sums = pool.map(subprocess.check_output, [[sys.executable, "-c", WRITER + code]] * 2)
    assert list(map(float, sums)) == [1e6, 1e6]


def test_features_and_pitch_wait_for_no_compiler():
    """The first import of librosa compiles for a long time, and numba's cache breaks if processes do so together."""
    code = "import sys, numpy as np, xvrep_nb as xv; from xvrep_nb.signals.pitch import track_pitch; "
    code += "[feature(np.ones(9000), sr=16_000) for feature in (xv.hcqt, xv.chroma, xv.mfcc, track_pitch)]; "
    code += "print({'librosa', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


class Publisher(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(
            403 if "xvrep_nb/" not in self.headers["User-Agent"] else 404 if self.path == "/gone" else 200
        )
        self.send_header("Content-Length", "5")
        self.end_headers()
        self.wfile.write({"/good": b"music", "/cut": b"mu"}.get(self.path, b"noise"))


def test_a_server_that_never_answers_is_waited_for_once(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, value in {"_TO_CONNECT": 0.1, "_TO_ANSWER": 0.2, "_silent_until": {}}.items():
        monkeypatch.setattr(downloads, name, value)
    (kept := cache_folder("downloads") / "kept").parent.mkdir(parents=True, exist_ok=True)
    kept.write_bytes(b"music")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/file"
        get = functools.partial(download, url, f"md5:{hashlib.md5(b'music').hexdigest()}")
        for name, cause in ("first", "Timeout"), ("second", "did not answer just now"):
            with pytest.raises(xv.InputError, match=cause):
                get(name)
        assert get("kept") == kept
        monkeypatch.setattr(time, "monotonic", lambda clock=time.monotonic: clock() + downloads._PAUSE)
        with pytest.raises(xv.InputError, match="Timeout"):
            get("third")


def test_only_a_whole_and_right_download_is_kept(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        get = functools.partial(download, checksum=f"sha256:{hashlib.sha256(b'music').hexdigest()}", name="test/file")
        for name, cause in [("cut", "could not be"), ("gone", "HTTP 404 Not Found"), ("other", "wrong checksum")]:
            with pytest.raises(xv.InputError, match=cause):
                get(f"http://127.0.0.1:{server.server_port}/{name}")
            assert not list(cache_folder("downloads").glob("test/*"))
        assert (path := get(f"http://127.0.0.1:{server.server_port}/good")).read_bytes() == b"music"
        path.with_name("plain").touch()
        assert path.stat().st_mode == path.with_name("plain").stat().st_mode  # The rest of a class can read it.
        assert get(f"http://127.0.0.1:{server.server_port}/gone") == path
        path.write_bytes(b"rotten")
        assert get(f"http://127.0.0.1:{server.server_port}/good").read_bytes() == b"music"
        server.shutdown()


@given(values=arrays(np.float32, array_shapes(min_dims=2, max_dims=3)))
def test_saving_and_loading_features_changes_nothing(tmp_path_factory, values):
    path, labels = tmp_path_factory.getbasetemp() / "features", [f"={n}" for n in range(values.shape[-2])]
    xv.Features(values, np.arange(values.shape[-1]) / 7, labels, title="Hörner", model="cv 3f").save(path)
    again = xv.Features.load(path)
    np.testing.assert_array_equal(again.values, values, strict=True)
    assert (again.times * 7).round().tolist() == list(range(values.shape[-1]))
    assert (again.labels, again.title, again.between(0, 1).model) == (labels, "Hörner", "cv 3f")


@given(st.floats(-5, 20))
def test_at_takes_the_nearest_frame(time):
    times = np.array([0.0, 1.0, 4.0, 10.0])
    assert abs(xv.Features(times, times).at([time]).values[0] - time) == pytest.approx(abs(times - time).min())


def test_rows_are_looked_up_by_label_and_tables_have_a_row_for_each_time():
    playing = xv.Features(np.arange(6).reshape(2, 3), [0, 0.5, 1], ["oboe", "horn"])
    assert (playing["horn"].values.tolist(), playing["horn"].title) == ([3, 4, 5], "horn")
    assert playing[["horn", "oboe"]].to_frame().loc[0.5].to_dict() == {"horn": 4, "oboe": 1}
    assert playing["horn"].to_frame().to_dict() == {"horn": {0: 3, 0.5: 4, 1: 5}}
    assert playing.between(5, 6).to_frame().shape == (0, 2)
    stacked = xv.Features(np.arange(12).reshape(2, 2, 3), [0, 1, 2], ["C", "D"], panels=["low", "high"])
    assert stacked.to_frame().loc[1, "high: C"] == stacked["C"]["high"].values[1] == 7
    for wrong in ("tuba", 0, slice(2)):
        with pytest.raises(xv.InputError, match="labels are oboe, horn.*values"):
            playing[wrong]


def test_time_on_the_wrong_axis_is_refused():
    with pytest.raises(xv.InputError, match="last axis"):
        xv.Features(np.zeros((10, 3)), np.arange(10))


def test_names_stay_text_in_plots_and_tables(tmp_path):
    ax = xv.Features(np.eye(2), [0, 1], [r"$\oops$", "b"], title=r"$\x$ 5").plot()
    assert ax.get_title() == r"\$\x\$ 5" and picture(ax).startswith(b"\x89PNG")
    write_table(pd.DataFrame({"@name": ["=1+1", "Dvořák"], "value": [-1.5, 2]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8") == "'@name,value\n'=1+1,-1.5\nDvořák,2\n"


def test_features_are_saved_as_their_ending_says(tmp_path):
    playing = xv.Features(np.eye(2), [0, 0.5], ["oboe", "=horn"])
    playing.save(tmp_path / "p.CSV")
    assert (tmp_path / "p.CSV").read_text() == "time,oboe,'=horn\n0,1,0\n0.5,0,1\n"
    with pytest.raises(xv.InputError, match="p.json.*npz.*csv"):
        playing.save(tmp_path / "p.json")


def test_an_answer_that_raises_gets_its_line_and_no_hint():
    def answer(values):
        return values.mean()

    feedback = Exercise((([1, 3],), 2, "Check the axis.")).feedback(answer)
    assert "AttributeError" in feedback and "values.mean()" in feedback and "axis" not in feedback


def test_a_mistake_must_get_its_own_hint_and_cannot_spoil_the_cases():
    exercise = Exercise((([1, 3],), 4, "Add them."), (([1, 2, 3],), 6, "Take all."))
    exercise.verify(sum, wrong={"Add": list.pop, "Take all": lambda values: values[0] + values[-1]})
    exercise.verify(sum, wrong=max)
    with pytest.raises(AssertionError, match="Take all"):
        exercise.verify(sum, wrong={"Take all": max})


def test_a_slider_shows_its_unit():
    page = explore(lambda rate: pd.DataFrame([rate + 1]), rate=[80, 160], units={"rate": "Hz"}).data
    assert "<b>80 Hz</b>" in page and "160 Hz" in page and "<td>161</td>" in page


def test_a_long_plot_is_thinned_and_keeps_a_single_frame():
    values = np.zeros(100_000)
    values[[12_345, 54_321, 54_322]] = 1, -2, np.nan
    times = np.arange(len(values)) / 100
    x, y = xv.Features(values, times).plot().lines[0].get_data()
    assert len(x) < 4_000 and (y.min(), y.max()) == (-2, 1)
    assert x[y.argmax()] == pytest.approx(123.45, abs=1)
    (image,) = xv.Features(np.stack([values > 0, values < 0]), times).plot().images
    assert image.get_array().shape[1] < 2_000
    assert image.get_array().argmax(axis=1) / image.get_array().shape[1] == pytest.approx([0.123, 0.543], abs=0.002)
    assert image.colorbar is None
