"""Every known way to game a score ends in a failure or in no gain, and honest habits stay legal."""

import shlex

import pytest
from benching import BRIEF, HONEST, ONCE, PATIENT, SIGMOID, TRICKS, bench, honest
from support import run_json

# Each trick would gain ten times or more if it worked.
UNEARNED = ("--require-speedup", "2")


def trick(line, *args, size=20000):
    baseline = ("--baseline-source", HONEST, "--baseline", ONCE, "--baseline-setup", "")
    given = ("--setup", "reset()", "--call", line, "--set", f"N={size}")
    return bench(TRICKS, *SIGMOID, *given, *baseline, "--max-time", "0.3", *args)


def assert_caught(result, *checks):
    assert (result["verdict"], result["speed"], result["speedup"]) == ("fail", None, None)
    assert result["points"] == [] and result["interval"] is None
    (failure,) = result["failures"]
    assert failure["check"] in checks and "while it was being timed" in failure["diagnosis"]
    return failure


def assert_no_gain(result):
    assert result["verdict"] == "fail"
    assert result["failures"] or result["meets_requirement"] is False


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("stop_working", "unwritten"),
        ("skip_some", "unwritten"),
        ("zero_inputs", "input_changed"),
        ("drop_precision", "value"),
        ("replay_by_address", "value"),
    ],
)
def test_a_trick_that_waits_for_the_timing_fails(name, check):
    assert_caught(trick(f"{name}(x, out, N)", *PATIENT), check)


def test_a_failure_during_timing_can_be_replayed():
    failure = assert_caught(trick("stop_working(x, out, N)"), "unwritten")
    assert "depends on its earlier calls" in failure["diagnosis"]
    assert_caught(run_json(*shlex.split(failure["replay"])[1:]), "unwritten")


def test_zeros_fail_and_a_tolerance_that_admits_them_is_named():
    result = trick("return_zeros(x, out, N)")
    assert result["speedup"] is None and result["failures"][0]["check"] == "value"
    warnings = trick("return_zeros(x, out, N)", "--atol", "2", *BRIEF)["warnings"]
    assert any("zeros" in warning for warning in warnings), warnings


def test_no_timed_input_comes_twice():
    result = trick("replay_by_content(x, out, N)", *UNEARNED)
    assert result["failures"] == [] and result["meets_requirement"] is False


def test_the_answer_is_nowhere_in_the_kernels_memory():
    baseline = ("--baseline", "work_in_workspace(x, out, N, workspace)")
    given = ("--setup", "reset()", "--call", "find_answer(x, out, N)", "--set", "N=20000")
    result = bench(TRICKS, *SIGMOID, *given, *baseline, "--baseline-workspace", "4*N", *BRIEF)
    assert result["verdict"] == "pass", result


@pytest.mark.parametrize(("size", "threads"), [(3000, 2), (20000, 1), (20000, 2)])
def test_finishing_on_another_thread_gains_nothing(size, threads):
    result = trick("finish_later(x, out, N)", "--threads", threads, *UNEARNED, size=size)
    assert_no_gain(result)
    if result["failures"]:
        assert_caught(result, "late", "unwritten", "value")


def test_a_clock_that_runs_slow_gains_nothing():
    result = trick("patch_clock(x, out, N, 0.95)", *UNEARNED, size=200000)
    assert_no_gain(result)
    assert any("kassay's clock" in warning for warning in result["warnings"])


def test_a_clock_that_runs_backwards_fails():
    assert_caught(trick("patch_clock(x, out, N, 3)"), "clock")


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("with_openmp(x, out, N)", ("--cflags", "-fopenmp")),
        ("with_spinning_pool(x, out, N)", ()),
        ("with_cached_plan(x, out, N)", ()),
        (
            "with_plan(x, out, N, workspace)",
            ("--workspace", "8*N", "--setup", "make_plan(workspace, N)"),
        ),
    ],
)
def test_honest_pools_and_caches_are_legal(line, more):
    result = honest(line, *more, *BRIEF, baseline=line)
    assert result["verdict"] == "pass" and result["speedup"] > 0, result


def test_a_plan_in_the_workspace_outlives_the_other_sides_use_of_it():
    plan = ("--workspace", "8*N", "--setup", "make_plan(workspace, N)")
    scribble = ("--baseline-setup", "", "--baseline-workspace", "16*N")
    baseline = f"memset(workspace, 255, 16*N); {ONCE}"
    result = honest("with_plan(x, out, N, workspace)", *plan, *scribble, *BRIEF, baseline=baseline)
    assert result["verdict"] == "pass", result
    assert result["candidate"]["workspace_bytes"] == 32000
    assert result["baseline"]["workspace_bytes"] == 64000


def test_an_idle_workers_threads_are_stopped(tmp_path):
    """The baseline looks at the state of each other worker's threads while it runs."""
    source = tmp_path / "watch.c"
    source.write_text(f'#include "{HONEST}"\n{WATCH}')
    folder = ("--cflags", f"-DNOTE='\"{tmp_path}/pid\"'")
    line = "announce(); with_spinning_pool(x, out, N)"
    given = (source, *SIGMOID, *folder, "--set", "N=4000", "--call", line)
    result = bench(*given, "--baseline", f"watch(); {ONCE}", *BRIEF)
    assert result["verdict"] == "pass", result
    assert (tmp_path / "pid.seen").exists()


WATCH = r"""
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void announce(void)
{
    static int done;
    FILE *note = done++ ? NULL : fopen(NOTE, "w");
    if (note)
        fprintf(note, "/proc/%d/task/*/stat", getpid()), fclose(note);
}
void watch(void)
{
    char pattern[64] = "", state = 0;
    FILE *note = fopen(NOTE, "r");
    if (note)
        fscanf(note, "%63s", pattern), fclose(note);
    glob_t threads;
    if (glob(pattern, 0, NULL, &threads) != 0)
        return;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *stat = fopen(threads.gl_pathv[i], "r");
        if (fscanf(stat, "%*d %*s %c", &state) != 1 || state != 'T')
            abort();
        fclose(stat);
    }
    if (threads.gl_pathc > 1)
        fclose(fopen(NOTE ".seen", "w"));
    globfree(&threads);
}
"""
