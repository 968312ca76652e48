import gc
import os
import signal
import sys
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("agg")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers, which use all cores already
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C

_BESIDE_THE_CHECKOUT = Path(__file__).parents[2] / "shared" / "reference"


def pytest_collection_finish():
    """Or each full collection would walk all the modules and tests."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def closed_figures():
    """Matplotlib warns of the twenty-first open figure, so tests would depend on their order."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def reference():
    """Published results. They belong to others, so they are not part of this repository."""
    folder = Path(os.environ.get("ACAUSAL_REFERENCE", _BESIDE_THE_CHECKOUT))
    if not folder.is_dir():
        if "ACAUSAL_REFERENCE" in os.environ:
            pytest.fail(f"ACAUSAL_REFERENCE names {folder}, which is no folder")
        pytest.skip("the published reference results are absent; set ACAUSAL_REFERENCE")
    return folder
