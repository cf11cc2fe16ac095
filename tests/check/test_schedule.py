"""What the clock may take from a check. The kernels sleep, or spin by their own processor time, so
they are as slow on any machine."""

import json

import pytest
from checking import QUICK, RELU, assert_passes, check, failure_of, write
from support import ROOT, run, run_json

HELPERS = """#include <time.h>
#include <unistd.h>
static void spin(double seconds)
{
    for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;) {}
}
static int is_new(long n)
{
    static long last;
    int differs = n != last;
    return last = n, differs;
}
"""


@pytest.fixture
def relu_and(tmp_path):
    source = write(tmp_path, "k.c", HELPERS + RELU)
    return lambda deed: (
        source,
        "--op",
        "relu",
        "--call",
        f"relu(x, out, N); {deed}",
        *QUICK,
        "--no-steer",
    )


def passed_over(result):
    return [gap for gap in result["not_covered"] if "too long" in gap]


@pytest.mark.slow
def test_a_slow_kernel_gets_the_whole_core(relu_and):
    result = assert_passes(*relu_and("spin(N * 4e-6)"))
    assert result["complete"] and passed_over(result) and result["covered"]["dims"]["N"][1] > 65536


def test_a_threaded_kernel_meets_long_columns():
    source = ROOT / "tests/kernels/wrong/omp_big.c"
    given = ("--op", "matmul", "--call", "gemv(a, b, out, M, K)", "--cflags", "-fopenmp", *QUICK)
    assert failure_of("unwritten", source, *given, "--no-steer")["dims"]["M"] == 4097


def test_planning_for_each_size_is_not_slowness(relu_and):
    given = ("--dim", "N=5000:100000:5000")
    plain = assert_passes(*relu_and(""), *given)
    planning = assert_passes(*relu_and("if (is_new(N)) spin(0.02)"), *given)
    assert planning["cases"] == plain["cases"] and not passed_over(planning)


def test_a_budget_that_cuts_the_core_makes_a_partial_pass(relu_and, tmp_path):
    given = (*relu_and("usleep(20000)"), "--budget", "0.05")
    result = assert_passes(*given)
    assert not result["complete"] and any("of the core" in gap for gap in result["not_covered"])
    assert run("check", *given).stdout.startswith("PASS (partial)")
    assert assert_passes(*relu_and(""))["complete"]

    whole = {"name": "whole", "source": "k.c", "op": "relu", "call": "relu(x, out, N)"}
    cut = {**whole, "name": "cut", "call": "relu(x, out, N); usleep(20000)", "budget": 0.05}
    write(tmp_path, "kassay.yaml", json.dumps({"kernels": [{**whole, "effort": "quick"}, cut]}))
    report = run_json("validate", cwd=tmp_path)
    assert (report["summary"]["correct"], report["summary"]["partial"]) == (1, 1)
    assert [kernel["partial"] for kernel in report["kernels"]] == [False, True]
    assert "1 passed only a partial check" in run("validate", cwd=tmp_path).stdout


def test_a_budget_cuts_off_a_long_call_and_does_not_call_it_hung(relu_and):
    result = check(*relu_and("if (N > 1000) sleep(3000)"), "--budget", "0.5", "--timeout", "2000")
    assert result["verdict"] == "pass" and not result["complete"]


@pytest.mark.slow
def test_a_kernel_that_is_slow_only_when_huge_is_not_hung(relu_and):
    given = ("--dim", "N=7,20000,40000")
    # Only a new worker is slow at the middle size, so that the longest call cannot be foreseen.
    slow = "static int calls; spin(N > 30000 ? 100 : !calls++ && N > 7 ? 0.6 : 0)"
    result = check(*relu_and(slow), *given)
    assert result["verdict"] == "pass" and passed_over(result) and not result["complete"]


@pytest.mark.slow
def test_a_kernel_that_is_slow_only_at_primes_is_not_hung(relu_and):
    slow = "static int calls; spin(N > 30000 ? 100 : calls++ < 2 && N == 19997 ? 0.6 : 0)"
    result = check(*relu_and(slow), "--dim", "N=7,19997,20004,40009")
    assert result["verdict"] == "pass" and passed_over(result)


@pytest.mark.slow
def test_a_kernel_that_is_wrong_at_every_size_shows_its_pace_too(relu_and):
    quadratic = "out[0] = -1; spin(2e-8 * N * N)"
    result = check(*relu_and(quadratic), "--dim", "N=7,500,1000,2000,100000")
    assert [failure["check"] for failure in result["failures"]] == ["exact"]
    assert passed_over(result)
