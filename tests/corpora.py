"""Corpora whose content is known frame by frame, made without any audio."""

import itertools

import numpy as np

from xvrep_nb.basics.features import frame_times
from xvrep_nb.versions.corpus import Corpus, Recording
from xvrep_nb.versions.pairing import Pairings
from xvrep_nb.versions.warping import Alignment

TEMPI = {"slow": 1.3, "steady": 1.0, "quick": 0.8}


class Given(Pairings):
    """Alignments that are all known, so that no sound is needed."""

    def between(self, a, b, versions):
        return self.known[a.path, b.path]


def clock_corpus(folder, seconds, versions=TEMPI, gap=None):
    """Works of `seconds` score seconds. Bin 0 of each frame holds its score time, and the other bins hold noise.

    With `gap`, that stretch of score time is left out of all alignments.
    """
    recordings, alignments = [], {}
    for work, length in seconds.items():
        for version, stretch in versions.items():
            times = frame_times(int(length * stretch * 22_050 / 512))
            values = np.random.default_rng(len(recordings)).random((len(times), 252))
            values[:, 0] = times / stretch
            np.save(path := folder / f"{work}_{version}.npy", values.astype(np.float16))
            recordings.append(Recording(work, version, path, path, times[None, [0, -1]]))
        passages = [[0, gap[0]], [gap[1], length]] if gap else [[0, length]]
        for a, b in itertools.permutations(recordings[-len(versions) :], 2):
            stretches = [versions[a.version], versions[b.version]]
            alignments[a.path, b.path] = Alignment(tuple(np.outer(stretches, ends) for ends in passages))
    return Corpus((), Given(known=alignments)).keep(recordings)
