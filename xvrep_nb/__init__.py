"""Music representations learned from several performances of a work.

Each name below is imported on first use, so `import xvrep_nb` loads neither torch nor NumPy.
"""

from importlib import import_module
from typing import Any

__version__ = "0.4.1"

_HOMES = {
    "InputError": "basics.errors",
    "InputWarning": "basics.errors",
    "Features": "basics.features",
    "load_audio": "basics.audio",
    "listen": "versions.timing",
    "cqt": "signals.hcqt",
    "hcqt": "signals.hcqt",
    "mfcc": "signals.baselines",
    "chroma": "signals.baselines",
    "read_score": "versions.scores",
    "example": "versions.examples",
    "align": "versions.alignment",
    "annotate": "versions.annotation",
    "measures": "versions.timing",
    "open_corpus": "versions.corpus",
    "new_model": "learning.networks",
    "load_model": "learning.models",
    "save_model": "learning.models",
    "train": "learning.training",
    "embed": "learning.embedding",
    "instruments": "learning.embedding",
    "ssm": "analysis.similarity",
    "novelty": "analysis.boundaries",
    "boundaries": "analysis.boundaries",
    "sections": "analysis.sections",
    "compare": "analysis.comparison",
    "search": "analysis.search",
    "evaluate": "studies.bench",
    "view": "tools.analysis",
    "techniques": "singing.techniques",
    "vocalset": "singing.vocalset",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
