import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import xvrep_nb as xv
from xvrep_nb.analysis import library
from xvrep_nb.analysis.search import match_curve
from xvrep_nb.basics.features import unit_length
from xvrep_nb.basics.playback import save_audio
from xvrep_nb.tools import hear
from xvrep_nb.tools.cli import main


def test_an_ordered_match_is_found_at_another_tempo_and_its_reverse_is_not():
    rng = np.random.default_rng(0)
    query, target = unit_length(rng.standard_normal((64, 21))), unit_length(rng.standard_normal((64, 200)))
    target[:, 30:51] = query[:, ::-1]
    target[:, 100 + np.rint(np.arange(21) * 2**0.25).astype(int)] = query
    pair = xv.Features(query, np.arange(21)), xv.Features(target, np.arange(200))
    scores, lengths = match_curve(*pair, ordered=True)
    assert (scores.argmax(), lengths[100]) == (100, 25) and scores[100] == pytest.approx(1, abs=1e-5)
    assert match_curve(*pair)[0].argmax() == 30


@pytest.mark.parametrize("ordered", [False, True])
def test_a_target_shorter_than_the_query_has_no_match(ordered):
    long, short = (xv.Features(np.ones((1, count)), np.arange(count)) for count in (20, 5))
    assert np.isneginf(match_curve(long, short, ordered=ordered)[0]).all()


def test_matches_overlap_neither_the_query_nor_each_other():
    matches = xv.search(xv.example(), 12, 16, nearest=True)
    spans = np.array(sorted([(12, 16), *zip(matches.start, matches.stop, strict=True)]))
    assert len(matches) > 3 and (spans[1:, 0] >= spans[:-1, 1] - 1e-6).all()
    assert matches.score.is_monotonic_decreasing


def test_the_command_finds_the_strings_in_another_version(capsys):
    assert main(["search", str(xv.example()), "2", "7", str(xv.example(1)), "--count", "1"]) == 0
    assert float(capsys.readouterr().out.split()[1]) < 6
    assert main(["search", str(xv.example()), "2", "7", "gone.wav", str(xv.example(1))]) == 1
    output = capsys.readouterr()
    assert "gone.wav" in output.err and xv.example(1).name in output.out
    assert main(["search", str(xv.example()), "100", "110"]) == 1
    assert "between 0 and" in capsys.readouterr().err


@pytest.mark.parametrize("start", [3, 13, 24, 33])
def test_an_ordered_search_finds_the_same_bars_in_another_version(start):
    best = xv.search(xv.example(), start, start + 5, xv.example(2), ordered=True).iloc[0]
    assert best.start == pytest.approx(xv.align(xv.example(), xv.example(2))(start), abs=0.7)


@pytest.mark.parametrize("start", [2, 13, 33])
def test_the_same_instruments_are_found_in_another_orchestra(start):
    best = xv.search(xv.example(), start, start + 5, xv.example(2)).iloc[0]
    assert best.start == pytest.approx(xv.align(xv.example(), xv.example(2))(start), abs=5)


def test_other_music_and_other_sounds_are_not_found(tmp_path):
    seconds = np.arange(12 * 22_050) / 22_050
    drums = np.random.default_rng(0).uniform(-1, 1, len(seconds)) * np.exp(-20 * (seconds % 0.5))
    save_audio(tmp_path / "drums.wav", drums, sr=22_050)
    save_audio(tmp_path / "silence.wav", 0 * drums, sr=22_050)
    assert xv.search(xv.example(), 13, 19, tmp_path).empty
    assert xv.search(tmp_path / "drums.wav", 2, 8, xv.example()).empty
    with pytest.raises(xv.InputError, match="nearly silent"):
        xv.search(tmp_path / "silence.wav", 2, 8, xv.example())
    save_audio(tmp_path / "backwards.wav", xv.load_audio(xv.example(2))[::-1], sr=22_050)
    assert xv.search(xv.example(), 13, 21, tmp_path, ordered=True).empty
    assert len(xv.search(xv.example(), 13, 21, tmp_path, ordered=True, nearest=True, count=3)) == 3


def test_real_music_is_found_only_where_it_is(data):
    mozart = data / "recordings/mozart_40_1"
    assert xv.search(data / "recordings/brahms_hungarian_5/us_army_strings.ogg", 5, 15, mozart, ordered=True).empty
    best = xv.search(mozart / "czech_national.ogg", 20, 30, mozart / "fulda.mp3", ordered=True).iloc[0]
    assert best.start == pytest.approx(20, abs=4)


def test_a_library_is_read_once_and_a_changed_or_new_file_again(tmp_path, monkeypatch):
    monkeypatch.setattr("xvrep_nb.basics.files.now", lambda: time.time() + 60)
    (folder := tmp_path / "Bach" / "CD 1").mkdir(parents=True)
    samples = xv.load_audio(xv.example(1))[: 12 * 22_050]
    save_audio(file := folder / "01.WAV", samples, sr=22_050)
    for name in "cover.jpg", "._01.wav":
        (folder / name).write_text("not sound")
    (folder / "loop").symlink_to(tmp_path)
    first = xv.search(xv.example(), "0:02", "0:08", [tmp_path, file], ordered=True)
    assert first.recording[0] == str(file) and not first.duplicated().any()

    with monkeypatch.context() as patch:
        patch.setattr(library, "spooled", lambda path: pytest.fail(f"{path} was read again"))
        patch.setattr(library, "fingerprint", lambda path: pytest.fail(f"{path} was hashed again"))
        assert xv.search(xv.example(), 2, 8, tmp_path, ordered=True).equals(first)

    with monkeypatch.context() as patch:
        patch.setattr(library, "spooled", lambda path: pytest.fail(f"{path} was embedded again"))
        (file := file.rename(folder / "moved.wav")).touch()
        found = xv.search(xv.example(), 2, 8, tmp_path, ordered=True)
        assert found.recording[0] == str(file) and found.score.equals(first.score)

    before = file.stat()
    save_audio(file, np.roll(samples, 2 * 22_050), sr=22_050)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    moved = xv.search(xv.example(), 2, 8, tmp_path, ordered=True)
    assert moved.start[0] == pytest.approx(first.start[0] + 2, abs=0.3)
    new = shutil.copy(xv.example(), folder)
    assert xv.search(xv.example(), 2, 8, tmp_path, ordered=True).recording[0] == new


def test_a_second_search_needs_no_torch_and_notices_a_changed_model(tmp_path):
    xv.save_model(xv.load_model("cv"), model := tmp_path / "mine.safetensors")
    first = xv.search(xv.example(), 2, 8, model=model, nearest=True)
    arguments = ["search", str(xv.example()), "2", "8", "--model", str(model), "-o", str(tmp_path / "hits.csv")]
    code = "import sys; from xvrep_nb.tools.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert first.equals(xv.search(xv.example(), 2, 8, model=xv.load_model("cv"), nearest=True))
    xv.save_model(xv.load_model("sv"), model, overwrite=True)
    assert not first.equals(xv.search(xv.example(), 2, 8, model=model, nearest=True))


def test_fewer_matches_are_the_best_of_more():
    files = [xv.example(number) for number in range(3)]
    few, many = (xv.search(xv.example(), 2, 5, files, count=count) for count in (3, 50))
    assert many.recording.nunique() == 3 and few.equals(many.head(3))


def test_a_copy_of_the_recording_holds_the_passage(tmp_path):
    best = xv.search(xv.example(), 2, 8, shutil.copy(xv.example(), tmp_path), ordered=True).iloc[0]
    assert best.start == pytest.approx(2, abs=0.25) and best.score > 0.999


def test_a_search_of_nothing_is_an_error(tmp_path):
    for others, reason in ([], "empty"), (iter([]), "empty"), (tmp_path, "no audio files"), ("gone.wav", "gone.wav"):
        with pytest.raises(xv.InputError, match=reason):
            xv.search(xv.example(), 2, 8, others)


@pytest.mark.parametrize("text", ["", "1:2", "1:75", "-3", "1.5:00", "nan", "1:02:03:04"])
def test_what_is_not_a_time_is_refused(text):
    with pytest.raises(xv.InputError, match="not a time"):
        xv.search(xv.example(), text, 200)


def test_hear_gives_the_embeddings_of_embed_at_centred_times():
    sounds, model = torch.tensor(xv.load_audio(xv.example())[: 4 * 22_050]).reshape(2, -1), hear.load_model()
    embeddings, times = hear.get_timestamp_embeddings(sounds, model)
    alone = xv.embed(sounds[1], sr=22_050, hop=2)
    np.testing.assert_allclose(embeddings[1].T, alone.values, atol=1e-6)
    np.testing.assert_allclose(times[1], 1000 * alone.times, atol=1e-3)
    assert embeddings.dtype == hear.get_scene_embeddings(sounds, model).dtype == torch.float32
