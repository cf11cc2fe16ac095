"""Runs the built program. KASSAY_BUILD names the build folder.

`make soak` sets KASSAY_SEEDS, to the number of seeds that it tries after the usual one.
"""

import json
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KASSAY_BUILD", ROOT / "build"))
KASSAY = BUILD / "kassay"
SOAKING = "KASSAY_SEEDS" in os.environ
SEEDS = range(2, 2 + int(os.environ["KASSAY_SEEDS"])) if SOAKING else range(1, 2)
SANITIZED = "KASSAY_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
# A sanitized library loads only into a Python that started with the sanitizer's run-time library.
NEEDS_PRELOAD = SANITIZED and "libasan" not in os.environ.get("LD_PRELOAD", "")


def cpu_has(*features):
    return set(features) <= set(Path("/proc/cpuinfo").read_text().split())


def run(*args, env=None, **options):
    """The finished process. `env` adds to the environment."""
    options.setdefault("timeout", 600)
    done = subprocess.run(
        [str(KASSAY), *map(str, args)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, **(env or {})},
        **options,
    )
    assert done.returncode in (0, 1, 2), done.stderr
    assert not re.search(r"\wSanitizer|runtime error:", done.stderr), done.stderr
    return done


def run_json(*args, **options):
    """The --json result, after checking that it agrees with the exit status."""
    done = run(*args, "--json", **options)
    result = json.loads(done.stdout)
    assert result["format_version"] == 1
    assert result["verdict"] == ("pass", "fail", "error")[done.returncode]
    return result


def tool(*args, env=None, status=0, **options):
    """The standard output of another program, which must end with that status."""
    done = subprocess.run(
        list(map(str, args)),
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=900,
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout
