"""A clause that an experiment refutes is left out, and so is a flag that would not help."""

import pytest
from checking import QUICK, RELU, RELU_CALL, check, write


def diagnosis(tmp_path, source, *args):
    return check(write(tmp_path, "k.c", source), *args)["failures"][0]["diagnosis"]


def twins(arguments):
    return ("--call", f"k({arguments}, 1)", "--reference", f"k({arguments}, 0)")


def test_a_byte_that_equals_the_poison_was_written(tmp_path):
    source = """
    void k(const unsigned char *s, unsigned char *d, long n, int bug)
    {
        for (long i = 0; i < n; i++) d[i] = bug && i == n - 1 ? 0 : s[i] + bug;
    }"""
    given = ("--signature", "s:u8[N] -> d:u8[N]", *twins("s, d, N"), "--set", "N=4096", *QUICK)
    assert "never written" not in diagnosis(tmp_path, source, *given)


def test_an_output_that_is_added_to_was_written(tmp_path):
    said = diagnosis(tmp_path, RELU.replace("out[i] =", "out[i] +="), *RELU_CALL, *QUICK)
    assert said == "reads the old contents of out; pass --zeroed if callers clear it first"


def test_no_guess_at_an_eps_that_is_not_there(tmp_path):
    source = """
    void k(const float *x, float *out, long n, int bug)
    {
        for (long i = 0; i < n; i++) out[i] = bug && x[i] * x[i] < 1e-5f && n > 3 ? 1 : x[i];
    }"""
    given = ("--signature", "x[N] -> out[N]", *twins("x, out, N"), "--dim", "N=1:8", *QUICK)
    assert "eps" not in diagnosis(tmp_path, source, *given)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_rare_index_is_not_put_down_to_the_values_beside_it(tmp_path, seed):
    source = """
    void k(const float *x, const int *ids, float *out, long n, int bug)
    {
        for (long i = 0; i < n; i++) out[i] = x[i] + (bug && ids[i] == 11) * 1e9f;
    }"""
    given = ("--signature", "x[N] ids:i32[N] -> out[N]", *twins("x, ids, out, N"), *QUICK)
    given += ("--range", "ids=0:63", "--dim", "N=1:64", "--seed", seed)
    assert "ordinary values pass" not in diagnosis(tmp_path, source, *given)


def test_nan_is_no_limit_on_the_size_of_an_input(tmp_path):
    source = RELU.replace("x[i] < 0 ? 0 : x[i]", "x[i] > 0 ? x[i] : 0")
    said = diagnosis(tmp_path, source, *RELU_CALL, *QUICK, "--strict")
    assert "NaN inputs do not" in said and "below about" not in said


def test_a_condition_that_other_failures_do_without_is_not_called_the_only_one(tmp_path):
    source = RELU.replace("out[i] =", "out[i] = n > 40 && (n % 8 || n > 2000) ? 7 :")
    said = diagnosis(tmp_path, source, *RELU_CALL, *QUICK)
    assert "fails only when N > 40; this case also needs that N is not a multiple of 8" in said


@pytest.mark.parametrize(("least", "advised"), [(0, True), (100, False)])
def test_another_operator_is_advised_only_if_the_kernel_is_that_throughout(
    tmp_path, least, advised
):
    source = f"""
    #include <math.h>
    void k(const float *x, float *out, long n)
    {{
        for (long i = 0; i < n; i++) out[i] = n > {least} ? tanhf(x[i]) : 1 / (1 + expf(-x[i]));
    }}"""
    said = diagnosis(tmp_path, source, "--op", "sigmoid", "--call", "k(x, out, N)", *QUICK)
    assert "the output is that of tanh" in said
    assert ("pass --op tanh" in said) == advised


def test_a_wrong_factor_is_not_taken_for_tf32(tmp_path):
    source = """
    void k(const float *a, const float *b, float *out, long n)
    {
        for (long i = 0; i < n * n; i++) {
            out[i] = 0;
            for (long k = 0; k < n; k++) out[i] += a[i / n * n + k] * b[k * n + i % n] * 1.0004f;
        }
    }"""
    sizes = ("--set", "M=8", "--set", "N=8", "--set", "K=8", *QUICK)
    said = diagnosis(tmp_path, source, "--op", "matmul", "--call", "k(a, b, out, 8)", *sizes)
    assert "1.0004" in said and "TF32" not in said


@pytest.mark.parametrize(("block", "lanes", "least"), [(32, 4, 3000), (32, 8, 300), (16, 4, 1100)])
def test_a_missing_loop_between_the_unrolled_one_and_the_tail(tmp_path, block, lanes, least):
    source = f"""
    float k(const float *x, long n)
    {{
        double sum = 0;
        for (long i = 0; i < n; i++)
            if (n < {least} || i < n - n % {block} || i >= n - n % {lanes}) sum += x[i];
        return sum;
    }}"""
    said = diagnosis(tmp_path, source, "--op", "sum", "--call", "out[0] = k(x, N)", *QUICK)
    assert f"fails only when N > {least - 1} and N mod {block} is {lanes} or more" in said
    assert f"between the last whole block of {block} and the last N mod {lanes} are left" in said


ATTENTION = """
#include <math.h>
typedef _Float16 half;
void attend(const half *q, const half *k, const half *v, half *out, long n)
{
    float total = 0, top = -INFINITY;
    SUM sum = 0;
    for (long j = 0; j < n; j++)
        top = fmaxf(top, q[0] * (float)k[j]);
    for (long j = 0; j < n; j++) {
        float share = expf(q[0] * (float)k[j] - top);
        total += share;
        sum += j < STOP ? share * v[j] : 0;
    }
    out[0] = sum / total;
}"""


@pytest.mark.parametrize(("kept_in", "stop"), [("half", "n"), ("float", "2048"), ("float", "400")])
def test_attentions_narrow_accumulator_is_told_from_a_loop_that_stops(tmp_path, kept_in, stop):
    source = ATTENTION.replace("SUM", kept_in).replace("STOP", stop)
    given = ("--op", "attention", "--dtype", "f16", "--call", "attend(q, k, v, out, N)", *QUICK)
    said = diagnosis(tmp_path, source, *given)
    assert ("rounded to f16, as in a narrow accumulator" in said) == (kept_in == "half"), said


@pytest.mark.parametrize("op", ["tanh", "exp", "elu"])
def test_a_16_bit_polynomial_may_be_an_ulp_out_and_a_rougher_one_is_named(op):
    exact = {"tanh": "tanhf(v)", "exp": "expf(v)", "elu": "expm1f(v)"}[op]

    def result(error):
        line = f"float v = x[i]; out[i] = {exact} * (1 + {error} * 0x1p-11f * sinf(1e3f * v));"
        given = ("--dtype", "f16", "--range", "x=-4:-0.1", "--include", "<math.h>", *QUICK)
        return check("--op", op, "--call", f"for (long i = 0; i < N; i++) {{ {line} }}", *given)

    assert result(0.9)["verdict"] == "pass"
    said = result(2)["failures"][0]["diagnosis"]
    assert " ULP from the true one" in said and "--ulp" in said
