"""Programs given as Python files."""

import json
import shutil
import subprocess
import sys

import pytest
from support import BUILD, KASSAY, SANITIZED, run, run_json
from vliw_support import SMALL, save, starter

# Laid out as the take-home's own file is. It replays the starter, which lies beside it.
BUILDER = """
from __future__ import annotations
import json, pathlib, sys, unittest
from collections import defaultdict
from dataclasses import dataclass
from problem import (Engine, DebugInfo, SLOT_LIMITS, VLEN, N_CORES, SCRATCH_SIZE, Machine, Tree,
                     Input, HASH_STAGES, myhash, reference_kernel, build_mem_image,
                     reference_kernel2)
from neighbour import GREETING

@dataclass
class KernelBuilder:
    instrs: list | None = None

    def debug_info(self):
        return DebugInfo(scratch_map={11: ("my_value", 1)})

    def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
        print(GREETING, forest_height, n_nodes, batch_size, rounds, myhash(0), sys.argv[1:])
        saved = json.loads(pathlib.Path(__file__).with_name("starter.json").read_text())
        self.instrs = [defaultdict(list, bundle) for bundle in saved["instrs"]]

if __name__ == "__main__":
    sys.exit("not to be run")
"""


@pytest.fixture
def builder(tmp_path):
    folder = tmp_path / "my $kernel 'é'"
    folder.mkdir()
    save(folder, "starter.json", starter(*SMALL))
    (folder / "neighbour.py").write_text("GREETING = 'hello'")
    (folder / "perf.py").write_text(BUILDER)
    return folder / "perf.py"


def test_a_lone_program_runs_a_take_home_file(tmp_path, builder):
    """No library, no package and no checkout; and the current folder's modules are not used."""
    shutil.copy(KASSAY, tmp_path)
    (tmp_path / "json.py").write_text("raise SystemExit('shadowed')")
    command = [tmp_path / "kassay", "sim", "test", builder, *map(str, SMALL), "--json"]
    done = subprocess.run(
        command, cwd=tmp_path, env={"PATH": "/usr/bin"}, capture_output=True, text=True
    )
    assert json.loads(done.stdout)["cycles"] == 1474
    assert done.stderr == "hello 3 15 8 5 1800329511 []\n"
    assert len(list(builder.parent.iterdir())) == 3


def test_names_come_from_debug_info(builder):
    result = run_json("sim", "test", builder, *SMALL, "--rounds", 4, "--python", sys.executable)
    assert "my_value" in json.dumps(result["analysis"]["critical_path"])


def test_a_run_on_an_image_builds_for_its_sizes(tmp_path, builder):
    run("sim", "image", *SMALL, "--out", tmp_path / "image.json")
    assert (
        "hello 3 15 8 5" in run("sim", "run", builder, "--memory", tmp_path / "image.json").stderr
    )


def test_a_problem_module_beside_it_comes_first(builder):
    builder.with_name("problem.py").write_text("raise ValueError('my own')")
    error = run_json("sim", "test", builder)["error"]
    assert "ValueError: my own" in error and 'perf.py", line 6' in error and "<kassay" not in error


def test_a_builder_cannot_change_a_submission_s_limits(tmp_path):
    (tmp_path / "b.py").write_text("""
from problem import SLOT_LIMITS
SLOT_LIMITS["alu"] += 1
class KernelBuilder:
    def build_kernel(self, *sizes):
        self.instrs = [{"alu": [("+", 0, 0, 0)] * SLOT_LIMITS["alu"]}]
""")
    assert run_json("sim", "submit", tmp_path / "b.py")["failure"]["kind"] == "too_many_slots"
    widened = run_json("sim", "test", tmp_path / "b.py", "--slots", "alu=20")
    assert "has 21, and its limit is 20" in widened["failure"]["message"]


@pytest.mark.skipif(SANITIZED, reason="a plain Python cannot load a sanitized library")
def test_a_builder_can_use_the_installed_library(tmp_path):
    for folder, name in (("bin", "kassay"), ("lib", "libkassay.so")):
        (tmp_path / folder).mkdir()
        shutil.copy(BUILD / name, tmp_path / folder)
    (tmp_path / "b.py").write_text("import kassay.vliw\nkassay.vliw.do_kernel_test(3, 5, 8)")
    command = [tmp_path / "bin/kassay", "sim", "test", tmp_path / "b.py"]
    done = subprocess.run(command, env={"PATH": "/usr/bin"}, capture_output=True, text=True)
    assert "CYCLES: 1474" in done.stderr


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("x = 1", (), "no class named KernelBuilder"),
        ("def (", (), "SyntaxError"),
        ("raise SystemExit", (), "gave no program"),
        ("import time; time.sleep(99)", ("--timeout", 0.2), "still running after 0.2 s"),
        ("", ("--python", "/absent/python"), "--python"),
        (
            "class KernelBuilder:\n instrs = [{}, ('alu', 1)]\n def build_kernel(*_): pass",
            (),
            "bundle 1 must map engines",
        ),
    ],
)
def test_a_builder_that_fails(tmp_path, source, options, message):
    (tmp_path / "b.py").write_text(source)
    result = run_json("sim", "test", tmp_path / "b.py", "--python", sys.executable, *options)
    assert message in result["error"]
