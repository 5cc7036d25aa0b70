"""synctoolbox's own alignment from audio: the reference for the speed and the accuracy of `xvrep_nb.align`."""

import contextlib
import io

import numpy as np
from synctoolbox.dtw.mrmsdtw import sync_via_mrmsdtw
from synctoolbox.dtw.utils import compute_optimal_chroma_shift, make_path_strictly_monotonic
from synctoolbox.feature.chroma import pitch_to_chroma, quantize_chroma, quantized_chroma_to_CENS
from synctoolbox.feature.dlnco import pitch_onset_features_to_DLNCO
from synctoolbox.feature.pitch import audio_to_pitch_features
from synctoolbox.feature.pitch_onset import audio_to_pitch_onset_features
from synctoolbox.feature.utils import estimate_tuning, shift_chroma_vectors

RATE = 22_050  # samples a second
CUE_RATE = 50  # frames a second


def _features(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantised chroma and decaying onsets, both from synctoolbox's filter bank."""
    cents = estimate_tuning(samples, RATE)
    pitches = audio_to_pitch_features(samples, Fs=RATE, tuning_offset=cents, feature_rate=CUE_RATE)
    chroma = quantize_chroma(pitch_to_chroma(pitches))
    peaks = audio_to_pitch_onset_features(samples, Fs=RATE, tuning_offset=cents)
    return chroma, pitch_onset_features_to_DLNCO(peaks, chroma.shape[1], CUE_RATE)


def align_with_synctoolbox(samples_a: np.ndarray, samples_b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corresponding seconds in two mono recordings at 22,050 Hz, rising strictly in both."""
    with contextlib.redirect_stdout(io.StringIO()):  # The filter bank prints a dot for each pitch.
        (chroma_a, onsets_a), (chroma_b, onsets_b) = _features(samples_a), _features(samples_b)
    coarse = [quantized_chroma_to_CENS(chroma, 201, 50, CUE_RATE)[0] for chroma in (chroma_a, chroma_b)]
    shift = compute_optimal_chroma_shift(*coarse)
    # The weights and the threshold are those of synctoolbox's audio-to-audio example.
    path = sync_via_mrmsdtw(
        f_chroma1=chroma_a,
        f_onset1=onsets_a,
        f_chroma2=shift_chroma_vectors(chroma_b, shift),
        f_onset2=shift_chroma_vectors(onsets_b, shift),
        input_feature_rate=CUE_RATE,
        step_weights=np.array([1.5, 1.5, 2.0]),
        threshold_rec=10**6,
    )
    times_a, times_b = make_path_strictly_monotonic(path) / CUE_RATE
    return times_a, times_b
