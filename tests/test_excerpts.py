"""Real recordings are played with credit, and are cut for the site, but never stored."""

import html
import io
import re
import weakref

import numpy as np
import pytest
import soundfile

import xvrep_nb as xv
from scripts import cut_excerpts
from xvrep_nb.basics import excerpts, playback
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.downloads import public_files
from xvrep_nb.basics.media import AUDIO_ENDINGS
from xvrep_nb.basics.playback import heard_part, save_audio
from xvrep_nb.versions.examples import RECORDINGS, example_score, scored_example


def tone(hertz, seconds):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


def pitch(samples):
    return np.abs(np.fft.rfft(samples[:RATE], RATE)).argmax()


@pytest.fixture
def public(tmp_path, monkeypatch):
    """Two tones, where the data folder has Beethoven 5."""
    monkeypatch.setenv("XVREP_DATA", str(tmp_path / "data"))
    save_audio(path := tmp_path / "data" / RECORDINGS["beethoven5"], np.r_[tone(220, 2), tone(330, 3)], sr=RATE)
    cut_excerpts.at_hand.cache_clear()
    return path


def test_a_public_recording_is_stored_as_a_reference_with_its_credit(public):
    markup = xv.listen(xv.example("beethoven5"), start=2, stop=4, label="<b>")._repr_html_()
    assert "base64" not in markup and "<b>" not in markup
    assert "#t=2,4" in markup and "Skidmore College Orchestra" in markup


def test_the_credit_does_not_depend_on_the_way_to_the_file(public, tmp_path, monkeypatch):
    """A corpus resolves its paths, and the data folder may be given through a link or with two dots."""
    (tmp_path / "link").symlink_to(tmp_path / "data")
    for folder in "link", "data/../data":
        monkeypatch.setenv("XVREP_DATA", str(tmp_path / folder))
        markup = xv.listen(public.resolve(), stop=1)._repr_html_()
        assert "base64" not in markup and "Skidmore" in markup


def test_a_long_recording_does_not_stay_in_memory(public, monkeypatch):
    assert playback.recent_samples(public) is playback.recent_samples(public)
    monkeypatch.setattr(playback, "_LONGEST_KEPT", RATE)
    samples = weakref.ref(playback.recent_samples(public))
    assert samples() is None


def test_jupyter_gets_the_sound_and_the_credit(public, monkeypatch):
    monkeypatch.setattr(excerpts, "in_jupyter", lambda: True)
    markup = xv.listen(public, stop=1)._repr_html_()
    assert "data:audio/mpeg;base64," in markup and "Skidmore" in markup


def test_a_file_of_ones_own_in_the_data_folder_is_an_ordinary_player(public):
    markup = xv.listen(public.copy(public.with_name("mine.mp3")))._repr_html_()
    assert "base64" in markup and "Skidmore" not in markup


def test_every_public_recording_that_may_be_cut_has_a_credit():
    recordings = [name for name in public_files() if name.endswith(tuple(AUDIO_ENDINGS))]
    assert [name for name in recordings if not excerpts.credit(name)] == ["recordings/winterreise_03/SC06.wav"]


def test_the_site_serves_the_seconds_and_the_clicks_that_a_lesson_chose(public, tmp_path):
    (page := tmp_path / "site/chapter/lesson.html").parent.mkdir(parents=True)
    page.write_text(xv.listen(public, start=2, stop=4, clicks=np.array([0.5, 3.5]))._repr_html_())
    cut_excerpts.serve_excerpts(page, tmp_path / "site")
    source = html.unescape(re.search(r'<audio [^>]*src="([^"]+)"', page.read_text())[1])
    samples = xv.load_audio(page.parent / source)
    assert source.startswith("../excerpts/") and "clicks added" in page.read_text()
    assert len(samples) / RATE == pytest.approx(2, abs=0.06) and pitch(samples) == 330
    assert np.abs(np.diff(samples)).argmax() / RATE == pytest.approx(1.5, abs=0.02)


def test_a_site_without_the_recording_keeps_the_credit(public, tmp_path, capsys):
    (page := tmp_path / "lesson.html").write_text(xv.listen(public)._repr_html_())
    public.unlink()
    cut_excerpts.serve_excerpts(page, tmp_path)
    assert "<audio" not in page.read_text() and "Skidmore" in page.read_text()
    assert "will not play" in capsys.readouterr().out


def test_a_replaced_file_is_heard_anew(tmp_path):
    for hertz in (220, 330):
        save_audio(path := tmp_path / "take.wav", tone(hertz, 1), sr=RATE)
        assert pitch(soundfile.read(io.BytesIO(xv.listen(path).mp3))[0]) == hertz


def test_clicks_outside_the_part_are_left_out():
    plain, clicked = (heard_part(tone(220, 3), sr=RATE, start=1, stop=2, clicks=at) for at in ([9], [0.99, 1.5, 2]))
    assert np.flatnonzero(plain != clicked)[[0, -1]] / RATE == pytest.approx([0.5, 0.6], abs=0.001)


def test_a_render_stands_in_only_where_it_is_asked_for(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XVREP_DATA", str(tmp_path))
    assert xv.example("mozart40", otherwise=1) == xv.example(1)
    recording, score = scored_example("beethoven5")
    assert recording == xv.example() and score.notes.equals(example_score().notes)
    assert [line[:29] for line in capsys.readouterr().out.splitlines()] == ["A rendered chorale stands in,"] * 2


def test_a_file_that_is_written_twice_within_one_tick_of_the_clock_is_read_again(tmp_path, monkeypatch):
    path = tmp_path / "take.wav"
    playback.save_audio(path, np.full(1000, 0.5), sr=22_050)
    status = path.stat()
    monkeypatch.setattr(type(path), "stat", lambda *_, **__: status)
    assert playback.recent_samples(path)[0] == pytest.approx(0.5, abs=1e-3)
    playback.save_audio(path, np.full(1000, -0.5), sr=22_050)
    assert playback.recent_samples(path)[0] == pytest.approx(-0.5, abs=1e-3)
