import os
import subprocess
import sys

import pytest
from support import NEEDS_PRELOAD, ROOT


@pytest.mark.skipif(not NEEDS_PRELOAD, reason="those tests run directly")
def test_what_loads_the_library_under_the_sanitizer():
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    env = {**os.environ, "LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0"}
    command = [sys.executable, "-m", "pytest", "-qs", "-m", "loads_library"]
    subprocess.run(command, env=env, cwd=ROOT, check=True)
