"""Functions beside their references, with a check that they agree."""

import copy
import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import libfmp.c4
import librosa
import music21
import numpy as np
import torch
from common import SIZES, audio, concert, table, timed, write_wav
from kymatio.scattering1d.backend.torch_backend import TorchBackend1D
from paper_network import LAYOUTS, PlainNetwork
from singing_network import training_step
from synctoolbox_pipeline import align_with_synctoolbox

import xvrep_nb as xv
from xvrep_nb.basics.audio import RATE
from xvrep_nb.signals.hcqt import HARMONICS, bin_frequencies, estimate_tuning, stack_harmonics
from xvrep_nb.signals.pitch import track_pitch
from xvrep_nb.signals.scattering import Scattering
from xvrep_nb.singing.voices import new_singer, sing
from xvrep_nb.versions.musicxml import read_musicxml

SHORTER = {size: SIZES[size] for size in ("10 s", "10 min")}  # for work whose time grows in step with its input
Row = tuple[str, float, float, str]  # the size, our seconds, the reference's, and how they agree


def librosa_cqt(samples: np.ndarray, tuning: float | None = None) -> np.ndarray:
    """librosa's tuning estimate and CQT. With `tuning`, the estimate is made but not used."""
    estimate = librosa.estimate_tuning(y=samples, sr=RATE)
    bins = 3 * (estimate if tuning is None else tuning)
    return np.abs(librosa.cqt(samples, sr=RATE, n_bins=252, bins_per_octave=36, tuning=bins))


def hcqt() -> Iterator[Row]:
    """Against librosa's `estimate_tuning`, `cqt` and `interp_harmonics`. Both are compared at our tuning."""

    def reference(samples: np.ndarray, tuning: float) -> np.ndarray:
        return librosa.interp_harmonics(librosa_cqt(samples, tuning), freqs=bin_frequencies(), harmonics=HARMONICS)

    reference(audio(10), 0)  # librosa compiles at first use.
    for size, seconds in SHORTER.items():
        x = audio(seconds)
        ours, found = timed(partial(xv.hcqt, x, sr=RATE))
        theirs, expected = timed(partial(reference, x, estimate_tuning(x)))
        error = np.sqrt(np.square(found.values - expected).sum(dtype=float) / np.square(expected).sum(dtype=float))
        assert error < 0.02
        yield size, ours, theirs, f"within {error:.1%}"


def alignment() -> Iterator[Row]:
    """Against synctoolbox's pitch and onset features with its DTW, from the samples of two versions. Its time for the
    hour is scaled up from 10 minutes."""
    align_with_synctoolbox(audio(10), audio(10)), xv.align(audio(10), audio(10), sr=RATE)  # Both compile at first use.
    (a, measures_a), (b, measures_b) = concert("symphony", 32), concert("chamber", 32)
    for size, seconds in SIZES.items():
        count = np.searchsorted(measures_a, seconds)
        pair = a[: int(measures_a[count] * RATE)], b[: int(measures_b[count] * RATE)]
        ours, found = timed(partial(xv.align, *pair, sr=RATE))
        right = np.mean(np.abs(found(measures_a[:count]) - measures_b[:count]) <= 0.2)
        agreement = f"{right:.1%} of measures within 0.2 s"
        if seconds <= 600:
            theirs, path = timed(partial(align_with_synctoolbox, *pair))
            reference = np.mean(np.abs(np.interp(measures_a[:count], *path) - measures_b[:count]) <= 0.2)
            assert right >= reference - 0.01
            rate, agreement = theirs / seconds, f"{agreement}, against {reference:.1%}"
        yield size, ours, rate * seconds, agreement


def embedding() -> Iterator[Row]:
    """Every frame through the paper's network in float32, against one patch for each frame through plain torch layers.
    The reference's time is scaled up from 16 patches, in batches of 1 or 8 and in either memory layout, whichever is
    fastest. Only ours includes the HCQT."""
    model = xv.new_model("paper").requires_grad_(False)
    plains = [PlainNetwork(copy.deepcopy(model), layout).eval() for layout in LAYOUTS]
    for size, seconds in SHORTER.items():
        x = audio(seconds)
        ours, found = timed(partial(xv.embed, x, sr=RATE, model=model, hop=1))
        start = torch.from_numpy(xv.cqt(x, sr=RATE).values[:, :216].copy())
        patches = stack_harmonics(start, torch.zeros(5, *start.shape)).unfold(2, 201, 1).permute(2, 0, 1, 3)
        runs = [
            timed(lambda plain=plain, parts=parts: torch.cat([plain(part) for part in parts]))
            for plain, parts in itertools.product(plains, map(patches.split, (1, 8)))
        ]
        error = np.abs(runs[0][1].numpy().T - found.values[:, 100:116]).max()
        assert error < 1e-4
        yield size, ours, min(run[0] for run in runs) / 16 * len(found.times), f"within {error:.0e}"


def novelty() -> Iterator[Row]:
    """Of the default model's embeddings with the 8 s kernel, against libfmp with its self-similarity matrix."""

    def curve(matrix: np.ndarray, kernel: float) -> np.ndarray:
        return libfmp.c4.compute_novelty_ssm(matrix, L=round(kernel * RATE / 4608), var=1.0, exclude=True)

    curve(np.eye(100), 1)
    for size in ("10 min", "1 h"):
        features = xv.embed(audio(SIZES[size]), sr=RATE)
        ours, found = timed(partial(xv.novelty, features))
        for_matrix, matrix = timed(partial(np.dot, features.values.T.copy(), features.values))
        theirs, expected = timed(partial(curve, matrix, 8))
        assert (error := np.abs(found.values - expected).max()) < 1e-5
        yield size, ours, for_matrix + theirs, f"within {error:.0e}"


def analysis() -> Iterator[Row]:
    """From a 44.1 kHz stereo WAV file to the default model's embeddings and boundaries, against librosa's tuning
    estimate and CQT alone, on samples that are already loaded."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_wav(Path(folder) / "concert.wav", 600)
        ours, _ = timed(lambda: xv.boundaries(xv.embed(path)))
    yield "10 min", ours, timed(partial(librosa_cqt, audio(600)))[0], ""


def oblong() -> Iterator[Row]:
    """One step on Multi-2 at the paper's size, against plain float32 torch layers with the same weights."""
    ours, theirs, clips, error = training_step()
    assert error < 1e-3
    for precision, seconds in ours.items():
        yield f"{clips} clips, {precision}", seconds, theirs, f"within {error:.0e} in float32"


def pitch() -> Iterator[Row]:
    """Of synthetic singing, against librosa's `pyin`."""
    voice = np.concatenate([sing("vibrato", new_singer(number), seconds=10, rate=16_000) for number in range(6)])
    pyin = partial(librosa.pyin, fmin=65, fmax=1400, sr=16_000, frame_length=512, hop_length=160)
    pyin(voice[:8000])
    for size, x in {"10 s": voice[:160_000], "1 min": voice}.items():
        (ours, found), (theirs, (expected, *_)) = timed(partial(track_pitch, x, sr=16_000)), timed(partial(pyin, x))
        cents = np.nanmedian(np.abs(1200 * np.log2(found.values / expected)))
        assert cents < 10
        yield size, ours, theirs, f"{cents:.0f} cents apart in the median"


def scattering() -> Iterator[Row]:
    """Of four clips at the paper's size, against kymatio's own arithmetic with the same filters."""
    transform, clips = Scattering(2**17, 44_100), torch.from_numpy(audio(24)[: 2**19]).view(4, -1)
    ours, found = timed(partial(transform, clips))
    transform.transform.backend = TorchBackend1D
    theirs, expected = timed(partial(transform, clips))
    assert (error := (found - expected).abs().max() / expected.max()) < 1e-5
    yield "4 clips of 3 s", ours, theirs, f"within {error:.0e}"


def scores() -> Iterator[Row]:
    """From MusicXML to a table of notes, against music21's parser alone."""
    for size, name in {"a chorale": "bach/bwv66.6", "a quartet": "beethoven/opus132"}.items():
        path = music21.corpus.getWork(name)
        parse = partial(music21.converter.parse, path, forceSource=True, storePickle=False)
        yield size, timed(partial(read_musicxml, path))[0], timed(parse)[0], ""


WORKS = {
    "HCQT": hcqt,
    "Alignment": alignment,
    "Embedding": embedding,
    "Novelty": novelty,
    "File to boundaries": analysis,
    "Training the oblong CNN": oblong,
    "Pitch": pitch,
    "Scattering": scattering,
    "Reading a score": scores,
}


def section() -> Iterator[str]:
    """The table, and the method of each row."""
    yield from ("On rendered audio. Each time is the shortest of up to five runs.", "")
    columns = {"Work": "", "Input": "", "Ours (s)": "{:.3g}", "Reference (s)": "{:.3g}", "Faster by": "{:.1f}×"}
    rows = (
        (name, size, ours, theirs, theirs / ours, agreement)
        for name, work in WORKS.items()
        for size, ours, theirs, agreement in work()
    )
    yield from table(columns | {"Agreement": ""}, rows)
    yield ""
    yield from (f"- **{name}.** {' '.join(str(work.__doc__).split())}" for name, work in WORKS.items())
