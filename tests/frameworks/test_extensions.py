"""Solutions that build PyTorch extensions."""

import json
import os
import subprocess
import sys

import pytest
from sandbox_support import NEEDS_SANDBOX, eventually, is_running
from support import KASSAY, run_json
from validate_support import validate, verdicts

PROBLEM = """
import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)
def get_inputs():
    return [torch.rand(4, 32)]
def get_init_inputs():
    return []
"""
SOLUTION = """
import ctypes, torch
from torch.utils.cpp_extension import load_inline
source = '''extern "C" void relu(const float *x, float *y, long n)
{ for (long i = 0; i < n; i++) y[i] = VALUE; }'''
library = ctypes.CDLL(load_inline("relu", source, no_implicit_headers=True, is_python_module=False))
class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.contiguous()
        y = torch.empty_like(x)
        pointers = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, y))
        library.relu(*pointers, ctypes.c_long(x.numel()))
        return y
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "right.py").write_text(SOLUTION.replace("VALUE", "x[i] < 0 ? 0 : x[i]"))
    (tmp_path / "wrong.py").write_text(SOLUTION.replace("VALUE", "x[i]"))
    return tmp_path


@NEEDS_SANDBOX
def test_two_extensions_of_one_name_are_each_judged_on_their_own_code(project):
    config = {
        "defaults": {"problem": "problem.py", "effort": "quick", "python": sys.executable},
        "kernels": [
            {"name": "right", "source": "right.py", "sandbox": True, "max-time": 0.05},
            {"name": "wrong", "source": "wrong.py"},
        ],
    }
    (project / "kassay.yaml").write_text(json.dumps(config))
    report = validate(project, "--jobs", 2, env={"TORCH_EXTENSIONS_DIR": str(project / "shared")})
    assert verdicts(report) == {"right": ("pass", None), "wrong": ("fail", "value")}
    assert not (project / "shared").exists()


def test_a_killed_build_leaves_no_compiler_and_no_lock(project):
    """Ninja gives each compiler a process group of its own."""
    compiler = project / "c++"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *main.cpp*) [ -e {project}/pid ] || '
        f"{{ echo $$ >{project}/new; mv {project}/new {project}/pid; exec sleep 100; }};; esac\n"
        'exec c++ "$@"\n'
    )
    compiler.chmod(0o755)
    env = {"CXX": str(compiler), "KASSAY_PYTHON": sys.executable}
    flags = ("check", "right.py", "--problem", "problem.py", "--effort", "quick")
    with subprocess.Popen([KASSAY, *flags], cwd=project, env={**os.environ, **env}) as judge:
        eventually((project / "pid").exists)
        judge.kill()
    eventually(lambda: not is_running((project / "pid").read_text().strip()))
    assert run_json(*flags, cwd=project, env=env)["verdict"] == "pass"
