"""A user's own operator with several right answers, or with inputs that have structure."""

import pytest
from checking import assert_passes, check, failure_of, replay, write
from support import ROOT, SEEDS

QUICK = ("--effort", "quick", "--no-steer")
KERNELS = ROOT / "tests/kernels/own"


def twin(name, file, arguments, *options):
    lines = ("--call", f"{name}({arguments})", "--reference", f"reference({arguments})")
    return (KERNELS / file, *lines, *options)


TWINS = {
    "top_p.c": (
        "x, p, last, M, N",
        "x[M,N] p[M] -> last:i32[M]",
        "--range",
        "p=0:1",
        "--dim",
        "M=1:16",
        "--dim",
        "N=1:1024",
    ),
    "topk_ties.c": ("s, ids, M", "s[M,384] -> ids:i32[M,6]", "--dtype", "bf16", "--dim", "M=1:24"),
    "fp8_step.c": (
        *("x, w, code, scale, M, N", "x[M,N] w[N] -> code:u8[M,N] scale:f32[M]"),
        *("--dtype", "bf16", "--dim", "M=1:16", "--dim", "N=1:2048"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("file", TWINS)
def test_ties_and_midpoints_go_either_way_and_faults_still_fail(file, seed):
    arguments, signature, *options = TWINS[file]
    given = (file, arguments, "--signature", signature, *options, *QUICK, "--seed", seed)
    assert_passes(*twin("right", *given), quietly=False)
    (failure, *_) = check(*twin("wrong", *given))["failures"]
    assert replay(failure)["verdict"] == "fail"


@pytest.mark.slow
def test_lengths_come_around_tiles_in_one_batch():
    given = ("window_lengths.c", "q, k, v, len, out, B, N, D", "--set", "D=4", "--dim", "B=1:8")
    given += ("--signature", "q[B,D] k[B,N,D] v[B,N,D] len:i32[B] -> out[B,D]")
    failure = failure_of("value", *twin("wrong", *given, "--range", "len=1:N", "--dim", "N=1:2048"))
    assert failure["dims"]["N"] > 512


def test_what_the_reference_ignores_is_poisoned():
    given = ("unused_slots.c", "q, kc, vc, table, len, out, B, T, D", "--set", "D=4", *QUICK)
    given += ("--signature", "q[B,D] kc[P,16,D] vc[P,16,D] table:i32[B,T] len:i32[B] -> out[B,D]")
    given += ("--range", "table=0:P-1", "--range", "len=1:16*T", "--dim", "B=1:4", "--dim", "T=1:4")
    assert_passes(*twin("right", *given))
    (warning,) = assert_passes(*twin("wrong", *given), quietly=False)["warnings"]
    assert "NaN in places that the reference ignores" in warning
    (failure,) = check(*twin("wrong", *given), "--strict")["failures"]
    assert replay(failure)["verdict"] == "fail"


@pytest.mark.slow
def test_ignored_places_are_found_among_long_tables_and_wide_pages():
    given = ("unused_slots.c", "q, kc, vc, table, len, out, B, T, D", "--dim", "D=64,128")
    given += ("--signature", "q[B,D] kc[P,16,D] vc[P,16,D] table:i32[B,T] len:i32[B] -> out[B,D]")
    given += ("--range", "table=0:P-1", "--range", "len=1:16*T")
    result = assert_passes(*twin("wrong", *given), quietly=False)
    assert any("places that the reference ignores" in warning for warning in result["warnings"])


def test_a_value_that_a_maximum_passes_over_is_not_ignored():
    def line(step):
        return f"out[0] = x[0]; for (long i = 1; i < N; i++) out[0] = {step}"

    given = ("--signature", "x[N] -> out[1]", "--include", "math.h", "--range", "x=-9:9", *QUICK)
    given += ("--reference", line("fmaxf(out[0], x[i])"))
    assert_passes(*given, "--call", line("x[i] <= out[0] ? out[0] : x[i]"))


PICK = """
/* The 3 largest of each row. A heap or a network may break ties in any order. */
void pick(const float *x, int *ids, long m, long n, int how)
{
    for (long r = 0; r < m; r++, x += n, ids += 3) {
        for (int k = 0; k < 3; k++) {
            long best = -1;
            for (long j = 0; j < n; j++) {
                long e = how ? (j + n / 2) % n : j;
                int used = (k > 0 && ids[0] == e) || (k > 1 && ids[1] == e);
                if (!used && (best < 0 || x[e] > x[best]))
                    best = e;
            }
            ids[k] = (int)best;
        }
        /* Looking the values up again finds one place twice. */
        for (int k = 1; how == 2 && k < 3; k++)
            ids[k] = x[ids[k]] == x[ids[k - 1]] ? ids[k - 1] : ids[k];
    }
}
"""


def test_an_index_is_judged_by_what_it_selects_but_may_not_repeat(tmp_path):
    given = (write(tmp_path, "k.c", PICK), "--signature", "x[M,N] -> ids:i32[M,3]", *QUICK)
    given += (
        "--dim",
        "M=1:16",
        "--dim",
        "N=3:300",
        "--range",
        "x=-9:9",
        "--reference",
        "pick(x, ids, M, N, 0)",
    )
    assert_passes(*given, "--call", "pick(x, ids, M, N, 1)")
    failure_of("exact", *given, "--call", "pick(x, ids, M, N, 2)")
    failure_of("exact", *given, "--call", "pick(x, ids, M, N, 1)", "--strict")


def rounding(output, call, reference, *options):
    def each(value):
        return f"for (long i = 0; i < M * N; i++) q[i] = (int)({value})"

    given = ("--signature", f"x[M,N] -> {output}[M,N]", "--include", "math.h", "--range", "x=-1:1")
    return (*given, "--call", each(call), "--reference", each(reference), *QUICK, *options)


@pytest.mark.parametrize("output", ["q:i16", "q"])
def test_a_midpoint_goes_either_way_in_an_integer_or_a_real(output):
    # A few roundings' worth of error takes some values across their midpoints.
    even, away = "rintf(x[i] * 99.001f)", "round((double)x[i] * 99)"
    given = ("--set", "M=128", "--set", "N=128")
    assert_passes(*rounding(output, even, away, *given))
    assert check(*rounding(output, even, away, *given, "--strict"))["failures"]
    assert check(*rounding(output, "rintf(x[i] * 99 + 0.05f)", away, *given))["failures"]


def test_an_output_that_follows_the_last_bit_of_its_input_is_still_exact():
    given = ("--signature", "x[N] -> key:u16[N]", "--dtype", "bf16", "--set", "N=256", *QUICK)
    loop = "for (long i = 0; i < N; i++) key[i] = x[i] + (x[i] & 0x7fff ? {} : 0)"
    failure_of("exact", *given, "--call", loop.format(1), "--reference", loop.format(0))


@pytest.mark.parametrize(
    ("tolerance", "verdict"),
    [("--atol=1", "pass"), ("--atol=0.9", "fail"), ("--rtol=1", "fail")],
)
def test_atol_applies_to_integers_and_rtol_does_not(tolerance, verdict):
    given = rounding("q:i8", "floorf(x[i] * 100)", "rintf(x[i] * 100)", tolerance)
    assert check(*given)["verdict"] == verdict
    off_by_two = rounding("q:i8", "rintf(x[i] * 100) + 2", "rintf(x[i] * 100)", tolerance)
    assert check(*off_by_two)["verdict"] == "fail"
