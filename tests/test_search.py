import numpy as np
import pytest
import torch

import xvrep_nb as xv
from xvrep_nb.analysis.search import match_curve
from xvrep_nb.basics.features import unit_length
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
    matches = xv.search(xv.example(), 12, 16)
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


def test_hear_gives_the_embeddings_of_embed_at_centred_times():
    sounds, model = torch.tensor(xv.load_audio(xv.example())[: 4 * 22_050]).reshape(2, -1), hear.load_model()
    embeddings, times = hear.get_timestamp_embeddings(sounds, model)
    alone = xv.embed(sounds[1], sr=22_050, hop=2)
    np.testing.assert_allclose(embeddings[1].T, alone.values, atol=1e-6)
    np.testing.assert_allclose(times[1], 1000 * alone.times, atol=1e-3)
    assert embeddings.dtype == hear.get_scene_embeddings(sounds, model).dtype == torch.float32
