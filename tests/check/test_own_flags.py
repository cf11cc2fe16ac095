"""--param, --where, --offsets, --make-inputs, --align NAME= and the ends of --range."""

import json

import pytest
from checking import assert_passes, check, error_of, failure_of, replay, write
from support import run, run_json

QUICK = ("--effort", "quick", "--no-steer")
INCLUDES = ("--include", "math.h", "--include", "stdlib.h")
ONE_TO_ONE = ("--signature", "x[N] -> out[N]", "--dim", "N=1:4096", *INCLUDES, *QUICK)


def each(statement, count="N"):
    return f"for (long i = 0; i < {count}; i++) {statement}"


def lines(call, reference):
    return "--call", call, "--reference", reference


SHIFT = each("out[i] = ldexpf(x[i], (int)mx)")
WRONG_SHIFT = each("out[i] = ldexpf(x[i], mx < 11 ? (int)mx : 0)")


def test_a_whole_parameter_varies_shrinks_and_replays():
    given = (*ONE_TO_ONE, "--param", "mx=0:15")
    assert assert_passes(*given, *lines(SHIFT, SHIFT))["covered"]["attributes"] == ["mx"]
    failure = failure_of("value", *given, *lines(WRONG_SHIFT, SHIFT))
    assert (failure["dims"], failure["attributes"]) == ({"N": 1}, {"mx": 11})
    assert replay(failure)["verdict"] == "fail"
    assert_passes(*given, *lines(WRONG_SHIFT, SHIFT), "--set", "mx=3")
    assert_passes(*ONE_TO_ONE, "--param", "mx=0:10", *lines(WRONG_SHIFT, SHIFT))


def test_a_real_parameter_takes_only_its_listed_values():
    right = each("out[i] = x[i] * (float)1e5 * eps")
    guarded = "if (eps != 1e-6f && eps != 1e-5f) abort(); " + right
    given = (*ONE_TO_ONE, "--param", "eps=1e-6,1e-5")
    assert_passes(*given, *lines(guarded, right))
    failure = failure_of(
        "value", *given, *lines(each("out[i] = x[i] * 0.1f"), right), "--set=eps=1e-5"
    )
    assert failure["dims"] == {"N": 1}


def test_a_parameter_may_follow_a_size_and_be_the_kernels_alone():
    rotate = each("out[(i + k) % N] = 2 * x[(i + k) % N]")
    given = (*ONE_TO_ONE, "--param", "k=1:N", "--reference", each("out[i] = 2 * x[i]"))
    assert_passes(*given, "--call", "if (k < 1 || k > N) abort(); " + rotate)
    failure_of("crash", *given, "--call", "if (k == N && N > 1) abort(); " + rotate)


GRID = (
    "--signature",
    "x[H,W] -> out[H,W]",
    "--dim",
    "H=1:200",
    "--dim",
    "W=1:200",
    *INCLUDES,
    *QUICK,
)
DOUBLE = each("out[i] = 2 * x[i]", "H * W")


@pytest.mark.parametrize(
    ("condition", "fault"),
    [
        ("H <= 4*W", "H == 4*W && W > 2"),
        ("W == 2*H + 1", "H > 20"),
        ("W % H == 0 && (H > 1 || W > 3)", "H > 8 && W > H"),
        ("W % 64 == 0 && H % 33 == 0", "W > 64"),
        ("k < W && gain * H >= 1.5", "k > 5"),
    ],
)
def test_every_case_meets_the_conditions_and_they_leave_room_for_faults(condition, fault):
    given = (*GRID, "--where", condition, "--param", "k=0:99", "--param", "gain=0.25,0.5")
    guarded = f"(void)k; (void)gain; if (!({condition})) abort(); {DOUBLE}"
    assert assert_passes(*given, *lines(guarded, guarded))["cases"] > 40
    failure = failure_of("value", *given, *lines(f"{guarded}; out[0] += {fault}", guarded))
    assert failure["dims"]["H"] < 40
    assert replay(failure)["verdict"] == "fail"


@pytest.mark.slow
def test_conditions_that_few_sizes_meet_still_leave_every_kind_of_values():
    conditions = ["K%H==1", "V%T==3", "B%K==2", "T%B==5", "H%V==7", "K*H>V*T", "B>K", "V>H"]
    given = ("--signature", "x[T] t[V,H] u[K,B] -> out[B]", *INCLUDES, *QUICK)
    line = each("out[i] = x[T - 1] + t[V * H - 1] + u[(K - 1) * B + i]", "B")
    guarded = f"if (!({' && '.join(conditions)})) abort(); {line}"
    free = assert_passes(*given, *lines(line, line))
    bound = assert_passes(*given, *lines(guarded, line), *(f"--where={c}" for c in conditions))
    assert set(bound["covered"]["values"]) == set(free["covered"]["values"])


def test_a_condition_binds_a_built_in_operator_and_a_replayed_case():
    given = ("--op", "relu", *INCLUDES, *QUICK, "--where", "N % 3 == 1")
    given += ("--call", "if (N % 3 != 1) abort(); " + each("out[i] = x[i] < 0 ? 0 : x[i]"))
    assert_passes(*given)
    assert "rule out" in error_of(*given, "--case", "v2,N=3")
    assert "meets --where" in error_of(*given, "--set", "N=3")


def test_bench_sweeps_a_parameter_and_times_made_inputs_that_meet_the_conditions():
    line = f"if (N % 3 != 1 || x[0] != 7) abort(); {SHIFT}"
    result = run_json(
        *("bench", *ONE_TO_ONE, *lines(line, SHIFT), "--param", "mx=0:15", "--sweep", "mx=2,9"),
        *("--where", "N % 3 == 1 && N < 5000", "--make-inputs", "x[0] = 7", "--max-time", "0.05"),
    )
    assert [point["attributes"] for point in result["points"]] == [{"mx": 2}, {"mx": 9}], result


SEGMENTS = """
void sums(const float *x, const int *cuts, float *out, long n, int bug)
{
    for (long b = 0; b < n; b++) {
        float sum = bug && cuts[b] == cuts[b + 1] && b ? out[b - 1] : 0;
        for (long t = cuts[b]; t < cuts[b + 1]; t++)
            sum += x[t];
        out[b] = sum;
    }
}
"""


def test_offsets_are_valid_hold_empty_segments_and_free_their_dimension(tmp_path):
    given = (write(tmp_path, "k.c", SEGMENTS), "--signature", "x[T] cuts:i32[B+1] -> out[B]")
    given += ("--offsets", "cuts=T", "--reference", "sums(x, cuts, out, B, 0)", *QUICK, *INCLUDES)
    valid = "if (cuts[0] || cuts[B] != T) abort(); " + each(
        "if (cuts[i] > cuts[i + 1]) abort()", "B"
    )
    assert_passes(*given, "--call", valid + "; sums(x, cuts, out, B, 0)")
    assert (
        assert_passes(*given, "--call", "sums(x, cuts, out, B, 0)")["covered"]["dims"]["T"][1] > 99
    )
    failure = failure_of("value", *given, "--call", "sums(x, cuts, out, B, 1)")
    assert failure["dims"]["B"] <= 3


def test_a_dimension_that_only_indices_mention_varies_unnamed():
    gather = ("--signature", "x[V] at:i32[K] -> out[K]", "--range", "at=-1:V-1", *QUICK)
    right = each("out[i] = at[i] < 0 ? 0 : x[at[i]]", "K")
    assert assert_passes(*gather, *lines(right, right))["covered"]["dims"]["V"][1] > 256
    narrow = each("out[i] = at[i] < 0 ? 0 : x[at[i] & 255]", "K")
    assert failure_of("value", *gather, *lines(narrow, right))["dims"]["V"] < 512
    assert check(*gather, *lines(each("out[i] = x[at[i]]", "K"), right))["verdict"] == "fail"


def test_a_dimension_that_is_a_stride_stays_unless_it_is_named():
    take = ("--signature", "x[K,V] at:i32[K] -> out[K]", "--range", "at=0:V-1", *QUICK)
    line = each("out[i] = 2 * x[i + at[i]]", "K")
    assert "V=1" in " ".join(assert_passes(*take, *lines(line, line))["not_covered"])


@pytest.mark.parametrize(("limits", "end"), [("0:1", "0"), ("0.25:3", "3"), ("-2:", "-2")])
def test_a_real_range_includes_its_ends(limits, end):
    right = each("out[i] = 2 * x[i]")
    wrong = each(f"out[i] = x[i] == {end} && i % 2 && x[i - 1] != x[i] ? 9 : 2 * x[i]")
    given = (*ONE_TO_ONE, "--range", f"x={limits}")
    assert_passes(*given, *lines(each("if (isinf(x[i])) abort(); ") + right, right))
    failure_of("value", *given, *lines(wrong, right))


MERGE = """
#include <math.h>
void merge(const float *a, const float *b, float *out, long n, int bug)
{
    for (long i = 0; i < n; i++) {
        float top = fmaxf(a[i], b[i]), low = fminf(a[i], b[i]);
        out[i] = top == -INFINITY && bug != 1 ? (bug == 2 ? -1e30f : top)
                                              : top + log1pf(expf(low - top));
    }
}
"""


@pytest.mark.parametrize("bug", [0, 1, 2])
def test_infinite_ends_are_values_that_coincide_and_are_judged(tmp_path, bug):
    given = (write(tmp_path, "k.c", MERGE), "--signature", "a[N] b[N] -> out[N]", *QUICK)
    given += lines(f"merge(a, b, out, N, {bug})", "merge(a, b, out, N, 0)")
    result = check(*given, "--range", "a=-inf:20", "--range", "b=-inf:20")
    assert result["verdict"] == ("fail" if bug else "pass"), result
    assert all(replay(failure)["verdict"] == "fail" for failure in result["failures"])
    assert_passes(*given, "--range", "a=:20", "--range", "b=:20")


def test_equal_values_meet_across_inputs():
    given = ("--signature", "a[N] b[N] -> out[N]", *QUICK, "--strict")
    right = each("out[i] = a[i] - b[i]")
    wrong = each("out[i] = a[i] == b[i] && a[i] * a[i] < 4 && a[i] != 0 ? 1 : a[i] - b[i]")
    assert failure_of("value", *given, *lines(wrong, right))["values"] == "coinciding"


PERMUTE = """
#include <stdlib.h>
void shuffle(int *to, long n)
{
    for (long i = 0; i < n; i++) {
        long j = rand() % (i + 1);
        to[i] = to[j];
        to[j] = (int)i;
    }
}
"""


def test_made_inputs_reach_both_sides_and_replay(tmp_path):
    right = each("out[to[i]] = x[i]")
    given = (write(tmp_path, "k.c", PERMUTE), "--signature", "x[N] to:i32[N] -> out[N]", *QUICK)
    given += ("--make-inputs", "shuffle(to, N)", "--reference", right)
    assert_passes(*given, "--call", right)
    failure = failure_of("value", *given, "--call", each("out[i] = x[to[i]]"))
    assert failure["dims"]["N"] < 20
    assert replay(failure)["failures"][0]["message"] == failure["message"]


@pytest.mark.parametrize(
    ("line", "words"),
    [("if (N > 9) abort()", "SIGABRT"), ("x[N] = 0", "past the end of x"), ("y[0] = 0", "y")],
)
def test_a_bad_maker_of_inputs_is_no_verdict_on_the_kernel(line, words):
    right = each("out[i] = 2 * x[i]")
    message = error_of(*ONE_TO_ONE, *lines(right, right), "--make-inputs", line)
    assert "make-inputs" in message
    assert words in message


@pytest.mark.parametrize(
    ("aligned", "verdict"),
    [("out", "pass"), ("x", "fail")],
)
def test_one_tensor_is_aligned_and_the_others_are_not(aligned, verdict):
    line = f"if ((size_t){aligned} % 32) abort(); " + each("out[i] = x[i] < 0 ? 0 : x[i]")
    given = ("--op", "relu", *INCLUDES, *QUICK, "--call", line)
    assert check(*given, "--align", "out=32")["verdict"] == verdict
    assert check(*given, "--align", "32,x=4")["verdict"] == verdict


def test_the_flags_are_keys_of_a_validation(tmp_path):
    guard = "if (N % 3 != 1 || (size_t)out % 64 || x[0] != 7 || mx == 5 || cuts[1] != N) abort(); "
    entry = {
        "signature": "x[N] cuts:i32[2] -> out[N]",
        "include": ["math.h", "stdlib.h"],
        "reference": SHIFT,
        "param": {"mx": [0, 3, 12]},
        "where": ["N % 3 == 1"],
        "offsets": {"cuts": "N"},
        "align": {"out": 64},
        "make-inputs": "x[0] = 7",
        "effort": "quick",
    }
    for call, status in ((SHIFT, 0), (WRONG_SHIFT, 1)):
        kernels = [{**entry, "name": "shift", "call": guard + call}]
        write(tmp_path, "kassay.yaml", json.dumps({"kernels": kernels}))
        done = run("validate", cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("param", "mx", "NAME=LOW:HIGH"),
        ("param", "mx=", "LOW:HIGH"),
        ("param", "mx=1,,2", "LOW:HIGH"),
        ("param", "mx=1:2:3", "LOW:HIGH"),
        ("param", "mx=nan", "2^40"),
        ("param", "mx=3:1", "no value"),
        ("param", "mx=1:Q", "no dimension 'Q'"),
        ("param", "N=1:3", "taken"),
        ("param", "mx=" + ",".join("1" * 33), "limit of 32"),
        ("where", "N", "expected one of"),
        ("where", "N = 3", "at '= 3'"),
        ("where", "1 < N < 9", "&&"),
        ("where", "Q > 1", "'Q'"),
        ("where", "N < 0", "no case"),
        ("where", "-" * 5000 + "N < 0", "limit"),
        ("offsets", "x=N", "integers"),
        ("offsets", "x=Q", "'Q'"),
        ("offsets", "y=N", "'y'"),
        ("align", "y=32", "'y'"),
        ("align", "x=24", "power of two"),
    ],
    ids=lambda text: text[:16],
)
def test_a_bad_flag_names_its_cause(flag, value, words):
    right = each("out[i] = x[i]")
    assert words in error_of(*ONE_TO_ONE, *lines(right, right), f"--{flag}={value}")


@pytest.mark.parametrize("flag", ["--param=mx=0:3", "--offsets=x=N", "--make-inputs=x[0] = 0"])
def test_a_built_in_operator_has_its_own_inputs_and_attributes(flag):
    assert "of your own" in error_of("--op", "relu", "--call", each("out[i] = x[i]"), flag)
