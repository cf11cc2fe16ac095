import os
import signal

import pytest
from support import BUILD, NEEDS_PRELOAD

os.environ["KASSAY_BUILD"] = str(BUILD)
os.environ["KASSAY_CACHE"] = str(BUILD / "test-cache" / os.environ.get("PYTEST_XDIST_WORKER", ""))
# A shell starts a background job with SIGINT ignored, which every child would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if "seed" in item.fixturenames:
        item.add_marker("soak")


def pytest_runtest_setup(item):
    if NEEDS_PRELOAD and item.get_closest_marker("loads_library"):
        pytest.skip("test_preloaded.py runs it")
