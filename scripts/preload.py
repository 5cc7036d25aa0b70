"""What `nbdev-test` does before it forks its workers. `pyproject.toml` names it as `test_setup`."""

import gc
from collections.abc import Sequence
from importlib import import_module

MANY_CELLS = 200  # more than any one notebook has
LIBRARIES = ("torch", "pandas", "matplotlib.pyplot", "scipy.signal", "sklearn.ensemble")


def preload(cells: Sequence[object]) -> None:
    """Import the large libraries once for a run of many notebooks.

    IPython collects garbage at exit, once for each notebook, which takes minutes unless their objects are frozen.
    """
    if len(cells) >= MANY_CELLS:
        for library in LIBRARIES:
            import_module(library)
        gc.freeze()
