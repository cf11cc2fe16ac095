"""Each family of bugs has a wrong kernel here, with the check that fires and what kassay says."""

import re
import shlex

import pytest
from checking import QUICK, assert_passes, check, failure_of, replay
from support import ROOT, SANITIZED, SEEDS, cpu_has

FOLDER = ROOT / "tests/kernels/wrong"
ONE_PASS = "layernorm_one_pass(x, out, M, N, {floor})"

# For each file: the family, the operator with any further options, the call line, the check that
# fires, and a regular expression that the whole diagnosis matches.
KERNELS = {
    "loops.c": [
        ("tail of an unrolled loop", "relu", "relu_no_tail(x, out, N)", "unwritten",
         "the last N mod 8 elements are never written"),
        ("padding enters a sum", "softmax", "softmax_zero_padded(x, out, M, N)", "value",
         "each row is the reference times a factor of its own; "
         "fails only when N is not a multiple of 16"),
        ("size band", "sum", "sum_with_band(x, out, M, N)", "value",
         "fails only when N is from 1025 to 2048 and N is odd"),
        ("narrow index", "argmax", "argmax_short_index(x, out, M, N)", "exact",
         "the position is kept in 16 bits.*"),
        ("ties", "argmax", "argmax_last_tie(x, out, M, N)", "exact",
         r"of equal maxima, the last is chosen, not the first \(.*--set ties=last\)"
         "(; fails only when N > 1)?"),
        ("dimension assumed 1", "matmul", "matmul_first_b(a, b, out, B, M, N, K)", "value",
         "b is always read at the first index of B; fails only when B > 1"),
        ("dimensions confused", "cumsum", "cumsum_columns_first(x, out, M, N)", "value",
         "M and N look swapped: .*"),
        ("upstream gradient as a scalar", "silu_backward",
         "silu_backward_scalar(x, grad_out, grad_x, N)", "value",
         r"only grad_out\[0\] is read, as if grad_out were a scalar; fails only when N > 1"),
    ],
    "maths.c": [
        ("constant factor", "gelu", "gelu_doubled(x, out, N)", "value",
         "every output is 2.000 times the reference"),
        ("narrow accumulator", "sum --dtype bf16", "sum_in_bf16(x, out, M, N)", "value",
         "partial sums look rounded to bf16, as in a narrow accumulator.*"),
        ("truncating store", "rmsnorm --dtype bf16", "rmsnorm_truncating(x, out, M, N)",
         "truncation", "the outputs look truncated toward zero, not rounded to nearest"),
        ("variance below zero", "layernorm", ONE_PASS.format(floor="-INFINITY"), "value",
         "(the wrong outputs are NaN; )?ordinary values pass at this size, "
         "but (constant rows|rows with a mean far from zero) do not.*"),
        # A row of two or three ordinary values may be far from zero by chance.
        ("variance cancels", "layernorm --strict --dim N=16:4096", ONE_PASS.format(floor=0),
         "value", ".*(rows with a mean far from zero|a one-pass variance cancels,).*"),
        ("rounded too early", "cross_entropy_backward --dtype bf16",
         "cross_entropy_backward_rounded(x, target, grad_out, grad_x, M, N)", "value",
         "the target's probability is rounded to bf16 before 1 is taken from it.*"),
        ("exp overflows", "tanh", "tanh_overflowing(x, out, N)", "value",
         r"the wrong outputs are NaN; wrong only where x is above about 44\.\d"),
        ("a tile of only -inf", "softmax", "softmax_tiled(x, out, M, N, -INFINITY)", "value",
         ".*NaN; .*but rows with -inf masks do not.*"),
        ("finite stand-in for -inf", "softmax", "softmax_tiled(x, out, M, N, -1e4F)", "value",
         r".*but very negative rows do not"),
        ("int8 pairs saturate", "qmatmul_acc", "qmatmul_saturating(a, b, out, M, N, K)", "exact",
         "two neighbouring products are added with 16-bit saturation"
         "(; the wrong outputs are the reference minus 1)?(; fails only when K > 1)?"),
    ],
    "memory.c": [
        ("stride ignored", "sum", "sum_dense(x, x_stride, out, M, N)", "garbage",
         "x_stride is ignored: the rows are taken to be dense; .*"),
        ("old output read", "matmul", "gemm_reads_c(a, b, out, M, N, K, beta)", "garbage",
         "reads the old contents of out when beta is 0"),
        ("old output read through fmaxf", "max", "max_from_old_output(x, out, M, N)", "garbage",
         "reads the old contents of out"),
        ("read past the end", "relu", "relu_reads_ahead(x, out, N)", "read_outside",
         "reads past the end of x, at element 1 of 1; pass --overread BYTES .*"),
        ("write past the end", "relu", "relu_writes_one_more(x, out, N)", "write_outside",
         "writes past the end of out, at element 1 of 1"),
        ("stale workspace", "dot", "out[0] = dot_stale_lanes(a, b, N)", "value",
         r"wrong only after a larger call \(N=\d+\), so something is kept between calls"),
        ("cached by address", "mul --oracle differential", "mul_caching_b(a, b, out, N)", "value",
         r"wrong only after an earlier call \(N=\d+\), so something is kept between calls"),
        ("first call differs", "gelu", "gelu_late_constant(x, out, N)", "value",
         "the first call differs from later ones"),
        ("input overwritten", "swiglu", "swiglu_in_a(a, b, out, N)", "input_changed",
         r"a\[0\] is overwritten, though a is an input"),
        ("aliasing broken", "silu --inplace", "silu_two_steps(x, out, N)", "value",
         ".*fails only when it runs in place"),
        ("race", "dot", "out[0] = dot_wandering(a, b, N)", "determinism",
         "(wrong only after .* call .*; )?"  # it does count its calls
         "the same input gives different bits from call to call; pass --nondeterministic .*"),
        ("rounding mode left", "relu", "relu_leaves_rounding(x, out, N)", "fp_mode",
         r"leaves the floating-point mode changed \(the rounding mode\)"),
    ],
    "x86.c": [
        ("alignment assumed", "relu", "relu_aligned(x, out, N)", "crash",
         ".*fails only when x is not 32-byte aligned and N > 7; pass --align 32 .*"),
        ("flushing left on", "mul", "mul_leaves_flushing(a, b, out, N)", "fp_mode",
         r"leaves the floating-point mode changed \(flush-to-zero\)"),
    ],
}  # fmt: skip
CASES = [
    pytest.param(file, *details, id=family)
    for file, kernels in KERNELS.items()
    for family, *details in (kernels[::2] if SANITIZED else kernels)
]


def arguments(file, options, call, seed):
    if file == "x86.c" and not cpu_has("avx2"):
        pytest.skip("needs AVX2")
    flags = ["--cflags", "-O2 -mavx2"] if file == "x86.c" else []
    return [FOLDER / file, "--op", *shlex.split(options), "--call", call, *flags, "--seed", seed]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("file", "options", "call", "fired", "diagnosis"), CASES)
def test_caught_diagnosed_and_replayed(file, options, call, fired, diagnosis, seed):
    failure = failure_of(fired, *arguments(file, options, call, seed))
    assert re.fullmatch(diagnosis, failure["diagnosis"])
    assert replay(failure)["verdict"] == "fail"


@pytest.mark.parametrize("seed", SEEDS)
def test_lost_update_fails_even_if_the_order_may_vary(seed):
    call = "out[0] = dot_racing(a, b, N)"
    result = check(*arguments("memory.c", "dot --nondeterministic", call, seed))
    assert {failure["check"] for failure in result["failures"]} & {"value", "exact"}


def test_one_row_that_cancels_is_not_taken_for_a_slip_in_the_formula():
    given = arguments("maths.c", "layernorm --strict --dim N=16:4096", ONE_PASS.format(floor=0), 12)
    assert "N - 1" not in failure_of("value", *given)["diagnosis"]


def test_one_pass_variance_only_warns_while_it_stays_finite():
    given = arguments("maths.c", "layernorm", ONE_PASS.format(floor=0), 1)
    assert "one-pass variance cancels" in assert_passes(*given, quietly=False)["warnings"][0]


@pytest.mark.parametrize(
    ("file", "options", "call"),
    [
        ("memory.c", "relu --overread 4", "relu_reads_ahead(x, out, N)"),
        ("memory.c", "dot --nondeterministic", "out[0] = dot_wandering(a, b, N)"),
        ("x86.c", "relu --align 32", "relu_aligned(x, out, N)"),
    ],
)
def test_the_advice_in_a_diagnosis_works(file, options, call):
    assert_passes(*arguments(file, options, call, 1), *QUICK, quietly=False)
