"""A recording that waits on the disk gives the results of one in memory."""

import errno

import numpy as np
import pytest
import soundfile

import xvrep_nb as xv
from xvrep_nb.basics import spool
from xvrep_nb.basics.audio import RATE
from xvrep_nb.basics.spool import equal_parts, spooled
from xvrep_nb.basics.viewer import encode_sound
from xvrep_nb.learning.embedding import embed_samples


@pytest.fixture(autouse=True)
def _on_disk(monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 1)


@pytest.mark.parametrize("seconds", [0.001, 13])
def test_a_spool_stands_in_for_the_array(seconds):
    array = xv.load_audio(xv.example())[RATE:][: round(seconds * RATE)]
    with spooled(array, sr=RATE) as samples:
        assert (len(samples), samples.min(), samples.max()) == (len(array), array.min(), array.max())
        np.testing.assert_array_equal(np.concatenate([part[:] for part in equal_parts(samples, 3)]), array)
        np.testing.assert_array_equal(embed_samples(samples, xv.load_model())[0], xv.embed(array, sr=RATE))
        assert encode_sound(samples).mp3 == encode_sound(array).mp3


@pytest.mark.parametrize("part", [5, slice(None, None, 2), slice(None, None, -1)])
def test_a_spool_refuses_what_it_would_get_wrong(part):
    with spooled(np.ones(100), sr=RATE) as samples, pytest.raises(TypeError, match="runs of samples"):
        samples[part]


@pytest.mark.parametrize("count", [1100, 10**6], ids=["in the buffer", "in a block"])
def test_a_full_disk_is_named_with_the_way_out(tmp_path, monkeypatch, count):
    resource = pytest.importorskip("resource")
    monkeypatch.setenv("XVREP_CACHE", str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError, match="XVREP_CACHE") as caught, spooled(np.ones(count), sr=RATE):
            pass
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_channels_that_cancel_are_spooled_once_with_their_signs(tmp_path):
    tone = np.sin(np.arange(44_100) / 10) / 2
    soundfile.write(path := tmp_path / "inverted.wav", np.c_[tone, -tone], 44_100)
    with spooled(path) as samples:
        np.testing.assert_array_equal(samples[:], xv.load_audio(path))
        assert len(samples) == RATE and samples.max() > 0.49


def test_spooling_leaves_no_file_and_needs_no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for cache in tmp_path, tmp_path / "file":
        monkeypatch.setenv("XVREP_CACHE", str(cache))
        with spooled(np.ones(100), sr=RATE) as samples:
            assert samples[:].sum() == 100
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
