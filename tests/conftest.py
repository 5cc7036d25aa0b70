"""Every test runs at test scale, with a cache of its own process and no network."""

import importlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("XVREP_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session", autouse=True)
def _settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XVREP_SCALE", "test")
        patch.setenv("XVREP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XVREP_DATA", str(DATA))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and scores. Tests that ask for it are skipped where it is missing."""
    if not DATA.is_dir():
        pytest.skip("needs a folder of public data (XVREP_DATA)")
    return DATA


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Let librosa compile before the workers start: numba's cache breaks if several processes write it at once."""
    importlib.import_module("librosa.core.pitch")
