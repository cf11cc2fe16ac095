"""Workers that are forked from a warm interpreter behave as those that start cold."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import KASSAY, run_json

pytestmark = pytest.mark.slow

CASE = ("--op", "relu", "--framework", "torch", "--case", "v2,N=8,values:normal,seed:1")
# Each worker leaves a line about itself.
REPORTER = """import json, os, sys, numpy, torch
def describe():
    return {
        "pid": os.getpid(), "group": os.getpgid(0), "folder": os.getcwd(), "argv": sys.argv,
        "threads": torch.get_num_threads(), "omp": os.getenv("OMP_NUM_THREADS"),
        "blas": os.getenv("OPENBLAS_NUM_THREADS"), "cores": len(os.sched_getaffinity(0)),
        "files": sorted(map(int, os.listdir("/proc/self/fd"))), "input": sys.stdin.read(),
        "draws": [torch.rand(1).item(), numpy.random.rand()],
    }
with open("workers", "a") as log:
    print(json.dumps(describe()), file=log)
def kernel(x):
    return x.relu()
"""


@pytest.fixture
def counted(tmp_path):
    """An interpreter that adds a line to the file `starts` whenever it starts."""
    python = tmp_path / "python"
    starts, real = shlex.quote(str(tmp_path / "starts")), shlex.quote(sys.executable)
    python.write_text(f'#!/bin/sh\necho "$3" >>{starts}\nexec {real} "$@"\n')
    python.chmod(0o755)
    return "--python", python


def starts(folder):
    return (folder / "starts").read_text().split()


def check(folder, source, *more, **options):
    (folder / "k.py").write_text(source)
    return run_json("check", "k.py", "--call", "kernel(x)", *more, cwd=folder, **options)


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_problem_imports_pytorch_once_though_its_solution_crashes(tmp_path, counted):
    (tmp_path / "problem.py").write_text(
        "import torch\nclass Model(torch.nn.Module):\n    def forward(self, x):\n"
        "        return x + 1\nget_inputs, get_init_inputs = lambda: [torch.rand(4, 8)], list\n"
    )
    (tmp_path / "new.py").write_text(
        "import os\nclass ModelNew(Model):\n    def forward(self, x):\n        os.abort()\n"
    )
    result = run_json("check", "new.py", "--problem", "problem.py", *counted, cwd=tmp_path)
    assert "SIGABRT" in json.dumps(result["failures"][0]) and starts(tmp_path) == ["warm"]


def test_a_forked_worker_finds_what_a_cold_one_does(tmp_path, counted):
    found = {}
    for name, source in (("warm", REPORTER), ("cold", REPORTER + "# environ\n")):
        result = check(tmp_path, source, *CASE, *counted, "--reference", "kernel(x)")
        assert result["verdict"] == "pass" and ("warm" in starts(tmp_path)) == (name == "warm")
        workers = [json.loads(line) for line in (tmp_path / "workers").read_text().splitlines()]
        draws = [draw for worker in workers for draw in worker.pop("draws")]
        assert len(set(draws)) == len(draws) == 4
        assert all(worker.pop("pid") == worker.pop("group") for worker in workers)
        found[name] = sorted(workers, key=str)
        (tmp_path / "workers").unlink()
        (tmp_path / "starts").unlink()
    assert found["warm"] == found["cold"]


def test_a_module_beside_the_kernel_may_set_a_variable_before_the_import(tmp_path):
    (tmp_path / "wide.py").write_text("import os\nos.environ['JAX_ENABLE_X64'] = '1'\n")
    source = "import wide\nimport jax\ndef kernel(x):\n    return jax.nn.relu(x)\n"
    result = check(tmp_path, source, *CASE, "--framework", "jax", "--dtype", "f64")
    assert result["verdict"] == "pass"


def test_an_exit_keeps_its_status_and_its_output(tmp_path):
    source = "import os\ndef kernel(x):\n    print('last words')\n    os._exit(7)\n"
    said = json.dumps(check(tmp_path, source, *CASE)["failures"][0])
    assert "exit(7)" in said and "last words" in said


def test_everything_dies_with_kassay(tmp_path):
    (tmp_path / "k.py").write_text(
        "import os, subprocess, time\n"
        "def kernel(x):\n"
        "    keeper = os.getppid()\n"
        "    warm = int(open(f'/proc/{keeper}/stat').read().rpartition(')')[2].split()[1])\n"
        "    pids = [os.getpid(), keeper, warm, subprocess.Popen(['sleep', '99']).pid]\n"
        "    open('part', 'w').write(str(pids))\n"
        "    os.rename('part', 'pids')\n"
        "    time.sleep(99)\n"
    )
    command = [KASSAY, "check", "k.py", "--call", "kernel(x)", *CASE, "--timeout", "99"]
    with subprocess.Popen(command, cwd=tmp_path) as judge:
        while not (tmp_path / "pids").exists():
            assert judge.poll() is None
            time.sleep(0.05)
        pids = json.loads((tmp_path / "pids").read_text())
        assert len({judge.pid, *pids}) == 5 and all(map(is_alive, pids))
        os.kill(judge.pid, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(map(is_alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_alive, pids))


def test_outlining_a_problem_does_not_import_the_compiler(tmp_path):
    (tmp_path / "problem.py").write_text(
        "import sys, torch\nclass Model(torch.nn.Module):\n    def forward(self, x):\n"
        "        y = torch.addmm(x, x, x) * x\n"
        "        assert 'torch._dynamo' not in sys.modules\n        return y\n"
        "get_inputs, get_init_inputs = lambda: [torch.rand(4, 4)], list\nModelNew = Model\n"
    )
    command = ("check", "problem.py", "--problem", "problem.py", "--effort", "quick")
    assert run_json(*command, cwd=tmp_path)["verdict"] == "pass"


def test_timed_workers_keep_the_users_wait_policy(tmp_path, counted):
    (tmp_path / "k.py").write_text(
        "import os\nwith open('policies', 'a') as log:\n"
        "    print(os.getenv('OMP_WAIT_POLICY'), file=log)\ndef kernel(x):\n    return x.relu()\n"
    )
    command = ("bench", "k.py", "--call", "kernel(x)", *CASE[:4], "--set", "N=8", *counted)
    flags = ("--effort", "quick", "--no-steer", "--max-time", "0.3")
    result = run_json(*command, *flags, cwd=tmp_path, env={"OMP_WAIT_POLICY": "active"})
    policies = (tmp_path / "policies").read_text().split()
    assert result["verdict"] == "pass" and starts(tmp_path) == ["warm", "warm"]
    assert policies[0] == "passive" and policies[-1] == "active" and policies.count("active") == 1
