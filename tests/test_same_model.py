"""Embeddings of two models are never compared without a word."""

from copy import replace

import numpy as np
import pytest

from xvrep_nb import Features, InputError
from xvrep_nb.analysis.measures import noise, retrieval
from xvrep_nb.analysis.probes import ProbeSettings, train_probe
from xvrep_nb.analysis.similarity import prepare
from xvrep_nb.basics.errors import InputWarning

UNNAMED = replace(noise(np.arange(40) / 4), title="Embedding")
FIRST, SECOND = (prepare(replace(UNNAMED, model=name)) for name in ("cv 1", "cv 2"))


def test_retrieval_needs_one_model():
    assert retrieval(FIRST, FIRST, np.copy) == 1
    with pytest.raises(InputError, match="cv 1 and cv 2"):
        retrieval(FIRST, SECOND, np.copy)
    with pytest.warns(InputWarning, match="does not name its model"):
        retrieval(FIRST, UNNAMED, np.copy)


def test_a_probe_keeps_to_the_model_that_it_was_trained_on():
    labels = Features(FIRST.values[:1] > 0, FIRST.times)
    probe = train_probe([(FIRST, labels)], settings=ProbeSettings(most_steps=1))
    assert probe(FIRST).shape == labels.shape
    with pytest.raises(InputError, match="cv 1 and cv 2"):
        probe(SECOND)
    with pytest.raises(InputError, match="cv 1 and cv 2"):
        probe.score([(SECOND, labels)])
    with pytest.raises(InputError, match="cv 1 and cv 2"):
        train_probe([(FIRST, labels), (SECOND, labels)])
