import os

import pytest
from support import BUILD, NEEDS_PRELOAD

os.environ["KASSAY_BUILD"] = str(BUILD)
os.environ["KASSAY_CACHE"] = str(BUILD / "test-cache" / os.environ.get("PYTEST_XDIST_WORKER", ""))


def pytest_runtest_setup(item):
    if NEEDS_PRELOAD and item.get_closest_marker("loads_library"):
        pytest.skip("test_preloaded.py runs it")
