"""Each kernel has its own folders, its build has its own limit, and it leaves nothing behind."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from sandbox_support import (
    C_RELU,
    check_python,
    eventually,
    is_running,
    python_flags,
    python_kernel,
    relu_source,
)
from support import KASSAY, run_json
from validate_support import RIGHT, start, validate, wait_until, write_project

CACHES = ("TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")

LITTERS = """
import os, subprocess, time
from multiprocessing.shared_memory import SharedMemory
block = SharedMemory(create=True, size=1)
daemon = subprocess.Popen(["sleep", "100"], start_new_session=True, env={})
open("litter.new", "w").write(f"{daemon.pid} {block.name}")
os.rename("litter.new", "litter")
"""


@pytest.mark.loads_library
def test_each_kernel_keeps_folders_of_its_own(tmp_path):
    def folders(name):
        tell = f"import os; print(*map(os.getenv, {CACHES}), file=open('folders', 'w'))"
        python_kernel(tmp_path, tell, name=name)
        check_python(tmp_path, name=name, env=dict.fromkeys(CACHES, str(tmp_path)))
        return set((tmp_path / "folders").read_text().split())

    first = folders("a.py")
    assert first == folders("a.py") and len(first | folders("b.py")) == 2 * len(CACHES)


@pytest.mark.loads_library
@pytest.mark.parametrize("killed", [False, True])
def test_a_daemon_and_shared_memory_go_with_kassay(tmp_path, killed):
    python_kernel(tmp_path, LITTERS, "time.sleep(100)" if killed else "pass")
    env = {**os.environ, "KASSAY_CACHE": str(tmp_path / "cache")}
    command = [KASSAY, *python_flags(), "--timeout", "100"]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as judge:
        eventually((tmp_path / "litter").exists)
        pid, block = (tmp_path / "litter").read_text().split()
        if killed:
            assert is_running(pid) and Path("/dev/shm", block).exists()
            judge.kill()
    if killed:
        eventually(lambda: not list(tmp_path.glob("cache/run-*")) and not is_running(pid))
    assert not is_running(pid) and not Path("/dev/shm", block).exists()
    assert not list(tmp_path.glob("cache/run-*"))


def test_what_the_test_command_starts_dies_with_a_killed_run(tmp_path):
    command = "setsid sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 100' & wait"
    write_project(tmp_path, {"k.c": RIGHT}, {"no-steer": True}, test=command)
    with start(tmp_path) as process:
        wait_until((tmp_path / "pid").exists, process)
        process.kill()
    eventually(lambda: not is_running((tmp_path / "pid").read_text().strip()))


@pytest.mark.loads_library
@pytest.mark.slow
def test_a_build_in_a_call_counts_against_its_own_limit(tmp_path):
    def waits_for(program, seconds, *flags):
        (tmp_path / program).unlink(missing_ok=True)
        (tmp_path / program).symlink_to(shutil.which("sleep"))
        once = f"f.done = vars(f).get('done') or subprocess.run(['./{program}', '{seconds}'])"
        python_kernel(tmp_path, "import subprocess", once)
        return check_python(tmp_path, "--timeout", 0.5, *flags)

    assert waits_for("ninja", 1.5)["verdict"] == "pass"
    (failure,) = waits_for("ninja", 100, "--build-timeout", 0.2)["failures"]
    assert failure["check"] == "hang" and "--build-timeout" in failure["message"]


def test_a_compiler_is_held_to_the_same_limit(tmp_path):
    write_project(tmp_path, {"k.c": relu_source(), "cc.sh": "sleep 100"})
    flags = ("--cc", "./cc.sh", "--build-timeout", 0.1)
    assert "more than 0.1 s" in run_json("check", "k.c", *C_RELU, *flags, cwd=tmp_path)["error"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a free core")
def test_a_batch_builds_ahead_on_a_free_core(tmp_path):
    """With one job, the first build ends only once the second has begun."""
    compiler = """case "$*" in
        *first.c*) until [ -e log ]; do sleep 0.01; done;;
        *second.c*) echo built >> log;;
    esac; exec cc "$@" """
    entries = [
        {"source": name, "cc": "./cc.sh", "no-steer": True, "build-timeout": 60}
        for name in ("first.c", "second.c")
    ]
    write_project(tmp_path, {"first.c": RIGHT, "second.c": RIGHT, "cc.sh": compiler}, *entries)
    assert validate(tmp_path, "--jobs", 1)["verdict"] == "pass"
    assert (tmp_path / "log").read_text() == "built\n"
