"""The plug-in, in a pytest of its own. tests/wheel shows that installing is enough to load it."""

import re
import sys

import pytest
from support import ROOT, tool

pytestmark = pytest.mark.loads_library

TESTS = """
import kassay, numpy as np, pytest

def relu(x):
    return np.maximum(x, 0)

def check(kernel, **options):
    result = kassay.check(kernel, "relu", dim={"N": range(1, 65)}, **options)
    with open("seen", "a") as seen:
        print(result.effort, result.seed, result.cases, file=seen)
    return result

def test_right():
    check(relu).assert_passed()

def test_own_options():
    check(relu, effort="normal", seed=5).assert_passed()

def test_warned():
    check(lambda x: np.where(x > 0, x, x.dtype.type(0))).assert_passed()

@pytest.fixture
def wrong():
    return check(np.abs)

def test_wrong_in_a_fixture(wrong):
    assert not wrong

def test_nothing():
    pass
"""


def run_pytest(folder, *options, tests=TESTS, status=0):
    (folder / "test_kernels.py").write_text(tests)
    command = (sys.executable, "-m", "pytest", "-p", "kassay.pytest_plugin", *options)
    output = tool(*command, cwd=folder, env={"PYTHONPATH": str(ROOT / "python")}, status=status)
    return output.partition("= kassay =")[2]


def seen(folder):
    return sorted(line.split() for line in (folder / "seen").read_text().splitlines())


def test_options_are_defaults_and_the_summary_counts_every_check(tmp_path):
    summary = run_pytest(tmp_path, "--kassay-effort", "quick", "--kassay-seed", "9")
    assert [row[:2] for row in seen(tmp_path)] == [["normal", "5"], *[["quick", "9"]] * 3]
    cases = sum(int(row[2]) for row in seen(tmp_path))
    assert f"4 kernels on {cases:,} cases: 3 passed, 1 failed, 1 warning;" in summary
    assert "with --kassay-effort quick --kassay-seed 9" in summary
    assert re.findall(r"::(\w+): ", summary) == ["test_warned"]
    assert re.search(r"warning +.*NaN", summary)


def test_workers_share_one_random_seed_and_report_what_they_covered(tmp_path):
    summary = run_pytest(tmp_path, "-n", "2", "-v", "--kassay-effort=quick", "--kassay-seed=random")
    (seed,) = {row[1] for row in seen(tmp_path) if row[0] == "quick"}
    assert f"--kassay-seed {seed}\n" in summary
    assert len(re.findall(r"::\w+: (PASS|FAIL)", summary)) == 4
    assert re.search(r"test_right: PASS.*\n  largest +N=64", summary)


def test_a_bench_and_a_partial_pass(tmp_path):
    tests = """
import kassay, numpy as np

def relu(x):
    return np.maximum(x, 0)

def test_bench():
    kassay.bench(relu, "relu", baseline=relu, set={"N": 64}, max_time=0.1)

def test_cut_short(monkeypatch):
    # What a budget leaves undone depends on the load, so the library's answer is changed instead.
    def cut_short(*question, ask=kassay._bridge.ask):
        fields, text = ask(*question)
        return {**fields, "complete": False}, text.replace("PASS ", "PASS (partial)")

    monkeypatch.setattr(kassay._bridge, "ask", cut_short)
    kassay.check(relu, "relu").assert_passed()
"""
    summary = run_pytest(tmp_path, "--kassay-effort=quick", tests=tests)
    assert "test_cut_short: PASS (partial)" in summary
    assert re.search(r"2 kernels on [\d,]+ cases: 2 passed \(1 only in part\)", summary)


def test_a_run_with_no_check_has_no_summary(tmp_path):
    assert run_pytest(tmp_path, "-k", "nothing") == ""


@pytest.mark.parametrize("option", ["--kassay-seed=-1", "--kassay-seed=x", "--kassay-effort=all"])
def test_a_bad_option_stops_the_run(tmp_path, option):
    run_pytest(tmp_path, option, status=pytest.ExitCode.USAGE_ERROR)
    assert not (tmp_path / "seen").exists()
