import gc
import os
from functools import cache
from pathlib import Path

import httpcore2
import pytest
from hypothesis import settings

from support.tiny import save_text_encoder

pytest_plugins = ["support.fitted", "support.hub", "support.manual", "support.trained"]

# Tiny models gain nothing from threads, and parallel workers would fight over the cores. Runs that must
# agree to the last bit also need the same count in every process.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

gc.set_threshold(100_000)  # Each full collection walks all of torch and transformers.

# Every HTTP client would load the system's certificates again, though the mock servers need none.
httpcore2.default_ssl_context = cache(httpcore2.default_ssl_context)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Files with real models are slow. They go first, so that no worker is left with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("download")}
    items.sort(key=lambda item: item.path not in slow)
    gc.freeze()


def pytest_runtest_logfinish():
    """Every `Trainer.train` runs a full collection. Keep that from walking what earlier tests imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTRASORT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("ACCELERATE_USE_CPU", os.environ.get("ACCELERATE_USE_CPU", "true"))
        yield


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("CONTRASORT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real data sets: set CONTRASORT_DATA to their folder")
    return Path(folder)


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    """The folder of a tiny random BERT and its tokenizer."""
    return save_text_encoder(tmp_path_factory.mktemp("tiny-bert"))
