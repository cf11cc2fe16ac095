"""--ulp, --exhaustive, and what --rtol allows for."""

import math
from decimal import Decimal, getcontext
from pathlib import Path

import numpy as np
import pytest
from checking import QUICK, assert_passes, check, error_of, failure_of, replay
from support import run

SOURCE = Path(__file__).parent.parent / "kernels/ulps.c"
SHORT = (*QUICK, "--no-steer", "--dim", "N=1:4096")


def kernel(op, formula, *more, dtype="f32"):
    line = f"for (long i = 0; i < N; i++) {{ double v = x[i]; out[i] = {formula}; }}"
    return (SOURCE, "--op", op, "--dtype", dtype, "--call", line, *SHORT, *more)


def test_a_correctly_rounded_kernel_meets_half_an_ulp():
    worst = assert_passes(*kernel("exp", "exp(v)", "--ulp", 0.5))["ulp"]
    (x,) = worst["arguments"]
    error = abs(worst["got"] - math.exp(x)) / np.spacing(np.float32(worst["got"]))
    assert 0.499 < worst["worst"] <= 0.5 and worst["worst"] == pytest.approx(error, abs=1e-6)


def test_the_contract_replaces_the_bound():
    off = kernel("log", "stepped(log(v), 2)", "--range", "x=4:7")
    assert assert_passes(*off)["ulp"] is None
    assert 2.49 < assert_passes(*off, "--ulp", 2.5)["ulp"]["worst"] <= 2.5
    failure = failure_of("value", *off, "--ulp", 1)
    assert "ULP at x = 0x" in failure["message"] and replay(failure)["verdict"] == "fail"


def test_the_report_gives_the_worst_argument():
    assert "ULP at x = 0x" in run("check", *kernel("sqrt", "sqrt(v)", "--ulp", 1)).stdout


@pytest.mark.parametrize(
    ("op", "formula"),
    [
        ("elu", "v > 0 ? v : expm1(v)"),
        ("gelu", "v / 2 * erfc(-v / sqrt(2))"),
        ("silu", "v / (1 + exp(-v))"),
        ("sin", "sin(v)"),
    ],
)
def test_references_hold_in_the_tails(op, formula):
    assert_passes(*kernel(op, formula, "--ulp", 0.501))


def test_huge_arguments_are_part_of_a_contract():
    reduced = kernel("sin", "sin(fabs(v) < 1e6 ? v : fmod(v, 2 * M_PI))")
    assert_passes(*reduced)
    assert check(*reduced, "--ulp", 4)["verdict"] == "fail"
    assert_passes(*reduced, "--ulp", 4, "--range", "x=-1e5:1e5")


def test_an_early_overflow_breaks_a_contract_and_flushing_warns():
    assert check(*kernel("exp", "v > 88 ? INFINITY : exp(v)", "--ulp", 4))["verdict"] == "fail"
    flushing = kernel("exp", "exp(v) < FLT_MIN ? 0 : exp(v)", "--ulp", 1)
    (warning,) = assert_passes(*flushing, quietly=False)["warnings"]
    assert warning.startswith("on results that underflow")
    assert check(*flushing, "--strict")["verdict"] == "fail"


def test_f64_is_measured_from_a_wider_reference():
    worst = assert_passes(*kernel("exp", "expl(v)", "--ulp", 0.51, dtype="f64"))["ulp"]
    getcontext().prec = 60
    error = abs(Decimal(worst["got"]) - Decimal(worst["arguments"][0]).exp())
    assert worst["worst"] == pytest.approx(float(error / Decimal(math.ulp(worst["got"]))), abs=1e-9)
    assert 0.49 < worst["worst"] < 0.51
    assert_passes(*kernel("sqrt", "sqrt(v)", "--ulp", 0.5, dtype="f64"))
    # A reference in fp64 would agree with this one bit for bit.
    failure_of("value", *kernel("rsqrt", "1 / sqrt(v)", "--ulp", 0.9, dtype="f64"))


def test_mpfr_is_loaded_only_for_f64():
    for dtype in ("f32", "f64"):
        arguments = kernel("sqrt", "sqrt(v)", "--ulp", 1, "--case", "v2,N=1", dtype=dtype)
        loaded = run("check", *arguments, env={"LD_DEBUG": "files"}).stderr
        assert ("libmpfr.so.6 [0];  dynamically loaded" in loaded) == (dtype == "f64")


def test_ulps_from_a_reference_of_your_own():
    own = ("--signature", "x[N] -> out[N]", "--range", "x=1:1.25", "--exhaustive", *SHORT)
    line = "for (long i = 0; i < N; i++) out[i] = stepped(cbrt(x[i]), {})"
    lines = ("--call", line.format("x[i] == 1.125F ? 3 : 0"), "--reference", line.format(0))
    worst = assert_passes(SOURCE, *own, *lines, "--ulp", 3)["ulp"]
    assert (worst["worst"], worst["arguments"]) == (3, [1.125])


ONE_BAD = "stepped(exp(v), x[i] == 0x1.234566p+0F ? {} : 0)"
SLICE = ("--exhaustive", "--range", "x=1:1.5")


def test_exhaustive_finds_one_bad_argument():
    result = check(*kernel("exp", ONE_BAD.format(3), "--ulp", 1, *SLICE))
    assert result["exhaustive"] == {"inputs": 2**22 + 1, "wrong": 1}
    assert result["ulp"]["arguments"] == [float.fromhex("0x1.234566p+0")]
    (failure,) = result["failures"]
    assert failure["dims"] == {"N": 1} and "0x1.234566p+0" in failure["message"]
    assert replay(failure)["verdict"] == "fail"


def test_exhaustive_works_with_the_derived_bound():
    assert_passes(*kernel("exp", ONE_BAD.format(3), *SLICE))
    assert (
        "0x1.234566p+0"
        in failure_of("value", *kernel("exp", ONE_BAD.format(999), *SLICE))["message"]
    )


def test_exhaustive_names_a_crash():
    failure_of("crash", *kernel("exp", "x[i] == 0x1.234566p+0F ? abort(), 0 : exp(v)", *SLICE))


def test_exhaustive_counts_each_input_once():
    result = assert_passes(*kernel("log", "log(v)", "--exhaustive", "--ulp", 0.501, dtype="f16"))
    assert result["exhaustive"]["inputs"] == 2**16
    both = ("--exhaustive", "--range", "x=-1e-44:1e-44", "--dim", "N=64:4096:64")
    assert assert_passes(*kernel("tanh", "tanh(v)", *both))["exhaustive"]["inputs"] == 16


def test_exhaustive_only_warns_outside_the_domain():
    lenient = kernel("sqrt", "v == -3 ? 0 : sqrt(v)", "--exhaustive", dtype="f16")
    (warning,) = assert_passes(*lenient, quietly=False)["warnings"]
    assert "negative arguments" in warning and "-0x1.8p+1" in warning
    assert check(*lenient, "--strict")["verdict"] == "fail"


def test_a_budget_makes_it_partial():
    assert not check(*kernel("relu", "fmax(v, 0)", "--exhaustive", "--budget", 0.3))["complete"]


def test_rtol_allows_for_what_the_type_cannot_hold():
    assert_passes(*kernel("exp", "exp(v)", "--rtol", 1e-3))
    assert_passes(*kernel("exp", "exp(v)", "--rtol", 1e-12))
    failure_of("value", *kernel("exp", "v < -80 ? 0 : exp(v)", "--rtol", 1e-3))
    failure_of("value", *kernel("exp", "stepped(exp(v), 1)", "--rtol", 1e-12))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (kernel("exp", "v", "--ulp", 0.4), "--ulp"),
        (kernel("exp", "v", "--ulp", 1, "--rtol", 1), "leaves no room"),
        (kernel("gelu", "v", "--ulp", 1, dtype="f64"), "has none for gelu"),
        (kernel("exp", "v", "--exhaustive", dtype="f64"), "not in f64"),
        (("--op", "add", "--call", "out[N - 1] = *a + *b", "--exhaustive"), "one argument"),
        (("--op", "argmax", "--call", "out[M - 1] = x[N - 1] > 0", "--ulp", 1), "real outputs"),
    ],
)
def test_what_cannot_be_done_is_refused(arguments, words):
    assert words in error_of(*arguments)
