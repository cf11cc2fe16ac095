"""Each kind of explanation, on a mutant of the score's corpus whose bug is known."""

import pytest
from checking import QUICK, check
from support import ROOT, SEEDS

L2NORM = ("norm.c", "l2norm", "norm(L2, x, N, NULL, NULL, out, N, M, N, eps)")
RMSNORM = ("norm.c", "rmsnorm", "norm(RMS, x, N, weight, NULL, out, N, M, N, eps)")
LAYERNORM = ("norm.c", "layernorm", "norm(LAYER, x, N, weight, bias, out, N, M, N, 1e-5F)")
SOFTMAX = ("softmax.c", "softmax", "normalise(probability, x, N, out, N, M, N)")
GELU = ("elementwise.c", "gelu", "unary(gelu, x, 0, out, N)")
MATMUL = ("matmul.c", "matmul", "matmul(a, K, 0, b, N, 0, out, N, 1, M, N, K, 1, 0)")
INT8 = ("qmatmul.c", "qmatmul_acc", "qmatmul_acc(a, b, out, 1, M, N, K)")
TRANSPOSE = ("reduce.c", "transpose", "transpose(x, N, out, M, M, N)")
FFT = ("fft.c", "fft", "fft(x, out, M, N, inverse)")


def failure_of(kernel, bug, seed):
    file, op, call = kernel
    source = ROOT / "src/score/kernels" / file
    call = f"bug = {bug}, {call}"
    return check(source, "--op", op, "--call", call, "--seed", seed, *QUICK)["failures"][0]


def diagnosis_of(kernel, bug, seed):
    return failure_of(kernel, bug, seed)["diagnosis"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("kernel", "bug", "words"),
    [
        (L2NORM, "EPS_OUTSIDE_ROOT", "eps is added after the square root"),
        (RMSNORM, "ROOT_MISSING", "the square root is missing"),
        (RMSNORM, "ATTRIBUTE_IGNORED", "eps is ignored: the output is right for eps=1e-05"),
        (RMSNORM, "ROUGH_RECIPROCAL", "if an approximation is intended, pass --precision"),
        (LAYERNORM, "UNBIASED_VARIANCE", "divided by N - 1, not by N"),
        (SOFTMAX, "PADDED_TO_POWER_OF_2", "fails only when N is not a power of two"),
        (GELU, "OTHER_FORMULA", "the output is that of gelu_tanh, not gelu"),
        (MATMUL, "ACCUMULATOR_OVERWRITTEN", "only the last term along K counts"),
        (MATMUL, "BLOCK_OVERWRITTEN", "the first 64 terms along K are lost"),
        (MATMUL, "TAIL_DROPPED", "the last K mod 4 terms are left out of the sum"),
        (MATMUL, "TF32_PRODUCTS", "look like TF32 arithmetic; pass --precision tf32"),
        (INT8, "READ_AS_UNSIGNED", "a is read as unsigned"),
        (INT8, "OLD_OUTPUT_READ", "reads the old contents of out; pass --zeroed"),
        (TRANSPOSE, "TAIL_DROPPED", "the last M mod 16 columns of the last N mod 16 rows"),
        (FFT, "FACTOR_EXTRA", "every output is the reference divided by N"),
    ],
    ids=lambda value: value[1] if isinstance(value, tuple) else value.split()[0],
)
def test_the_bug_is_named(kernel, bug, words, seed):
    assert words in diagnosis_of(kernel, bug, seed)


@pytest.mark.parametrize("seed", sorted({2, *SEEDS}))  # 2 has rows whose mean is nearly 0
def test_a_small_error_at_ragged_sizes_is_not_put_down_to_precision(seed):
    diagnosis = diagnosis_of(LAYERNORM, "PADDED_TO_8", seed)
    assert "N is not a multiple of 8" in diagnosis and "--precision" not in diagnosis


def test_each_clause_names_its_suspect():
    failure = failure_of(GELU, "OTHER_FORMULA", 1)
    assert [(clause["suspect"], clause["kind"]) for clause in failure["clauses"]][:2] == [
        ("other_operator", "cause"),
        ("other_operator", "advice"),
    ]
    assert "; ".join(clause["text"] for clause in failure["clauses"]) == failure["diagnosis"]
