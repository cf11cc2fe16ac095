"""What steering promises besides finding faults."""

import re
import sys
import time
from pathlib import Path

import pytest
from checking import QUICK, RELU, RELU_CALL, assert_passes, check, failure_of, write
from support import run, run_json

HERE = Path(__file__).parent
DISPATCH = """#include <stdlib.h>
void relu(const float *x, float *out, long n)
{
    if (n < 0) {
        out[0] = 1;
        return;
    }
    if (n == 4321)
        AT_4321;
    for (long i = 0; i < n; i++) {
        if (x[i] != x[i])
            out[i] = x[i];
        else
            out[i] = x[i] < 0 ? 0 : x[i];
    }
}
"""


@pytest.fixture
def dispatch(tmp_path):
    source = write(tmp_path, "relu.c", DISPATCH)
    return lambda action: (source, *RELU_CALL, *QUICK, "--cflags", f"-DAT_4321={action}")


def test_a_kernel_with_one_path_gets_no_cases(tmp_path):
    result = assert_passes(write(tmp_path, "relu.c", RELU), *RELU_CALL, *QUICK)
    assert [one["kind"] for one in result["passes"]] == ["main"]
    assert (result["branches"]["paths"], result["branches"]["never_ran"]) == (1, [])


def test_lines_that_never_ran_are_reported(dispatch, tmp_path):
    args = dispatch("out[0]=0")
    first, second = (assert_passes(*args, cwd=tmp_path)["branches"] for _ in range(2))
    assert first == second
    assert first["never_ran"] == [{"file": "relu.c", "first": 5, "last": 6}]
    assert first["lines_run"] == first["lines"] - 2
    report = run("check", *args, cwd=tmp_path).stdout
    assert re.search(r"lines that never ran.*: relu\.c:5-6", report)


def test_a_probe_that_is_stuck_does_not_outlast_the_check(tmp_path):
    source = write(
        tmp_path, "stuck.c", "#include <unistd.h>\nvoid relu(void) { for (;;) pause(); }"
    )
    began = time.monotonic()
    failure_of(
        "hang",
        source,
        "--op",
        "relu",
        "--call",
        "relu(), (void)x, (void)out, (void)N",
        *QUICK,
        "--timeout",
        "0.2",
    )
    # A first probe is given 40 s.
    assert time.monotonic() - began < 35


def test_a_probe_may_crash(dispatch):
    assert failure_of("crash", *dispatch("abort()"))["dims"] == {"N": 4321}


@pytest.mark.parametrize("sizes", ["1:4320", "2:9000:2"])
def test_promises_are_kept(dispatch, sizes):
    branches = assert_passes(*dispatch("abort()"), "--dim", f"N={sizes}")["branches"]
    assert branches["never_ran"][-1]["last"] == 9


def test_verdicts_come_from_the_users_build(tmp_path):
    source = "#ifdef __OPTIMIZE__\n#define AT_4321 {}\n#else\n#define AT_4321 {}\n#endif\n"
    for optimised, plain, verdict in [("abort()", "out[0] = 0", "fail"), ("", "abort()", "pass")]:
        path = write(tmp_path, "relu.c", source.format(optimised, plain) + DISPATCH)
        assert check(path, *RELU_CALL, *QUICK)["verdict"] == verdict


def test_a_source_that_needs_optimising_is_still_followed(tmp_path):
    source = "#ifndef __OPTIMIZE__\n#error\n#endif\n#define AT_4321 abort()\n" + DISPATCH
    failure = failure_of("crash", write(tmp_path, "relu.c", source), *RELU_CALL, *QUICK)
    assert failure["dims"] == {"N": 4321}


def test_a_build_that_cannot_be_instrumented_says_so(dispatch, tmp_path):
    refusal = 'case "$*" in *-fsanitize-cov*) echo "error: unknown flag" >&2; exit 1;; esac'
    script = f'#!/bin/sh\n{refusal}\nexec cc "$@"\n'
    compiler = write(tmp_path, "oldcc", script)
    compiler.chmod(0o755)
    result = assert_passes(*dispatch("abort()"), "--cc", compiler)
    assert result["branches"]["status"] == "impossible"
    assert any(
        "cannot be instrumented (error: unknown flag)" in gap for gap in result["not_covered"]
    )


def test_validate_steers_unless_told_not_to(tmp_path):
    write(tmp_path, "relu.c", "#define AT_4321 abort()\n" + DISPATCH)
    entry = "  - {{name: {}, source: relu.c, op: relu, call: 'relu(x, out, N)', effort: quick{}}}\n"
    kernels = entry.format("steered", "") + entry.format("unsteered", ", no_steer: true")
    write(tmp_path, "kassay.yaml", f"kernels:\n{kernels}")
    report = run_json("validate", tmp_path, "--out", tmp_path / "out")
    assert {one["name"]: one["check"]["verdict"] for one in report["kernels"]} == {
        "steered": "fail",
        "unsteered": "pass",
    }


def wrapper(name):
    call = ("--op", "softmax", "--call", f"{name}(x)")
    return (HERE / "wrappers.py", *call, "--python", sys.executable, *QUICK)


@pytest.mark.loads_library
@pytest.mark.parametrize(
    ("name", "dims"),
    [
        ("by_thresholds", "70 1[4-9][05]0"),
        ("by_shape", "19 1111"),
        ("by_member", "13 (555|999)"),
        ("by_table", "21 1300"),
        ("by_match", r"\d+ \d+"),
    ],
)
def test_a_python_wrappers_branches(name, dims):
    result = check(*wrapper(name))
    assert result["passes"][-1]["kind"] == "steered"
    assert re.fullmatch(dims, "{M} {N}".format(**result["failures"][0]["dims"]))


@pytest.mark.loads_library
def test_a_python_function_is_left_as_it_was(monkeypatch):
    import kassay

    monkeypatch.syspath_prepend(HERE)
    from wrappers import by_shape, right

    code = right.__code__
    (unrun,) = kassay.check(right, op="softmax", effort="quick")["branches"]["never_ran"]
    assert right.__code__ is code
    assert "raise" in (HERE / "wrappers.py").read_text().splitlines()[unrun["first"] - 1]
    assert not kassay.check(by_shape, op="softmax", effort="quick")
    assert kassay.check(by_shape, op="softmax", effort="quick", no_steer=True)
