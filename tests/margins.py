"""Right and nearly right kernels for the gauges that this project derived.

Run it to measure the margins in docs/bounds.md: python3 tests/margins.py [SEEDS] [OPERATOR...]
"""

import math
import re
import sys
from dataclasses import dataclass

import support

KERNELS = support.ROOT / "tests/ops/kernels"
DTYPES = ("f64", "f32", "f16", "bf16")


@dataclass(frozen=True)
class Family:
    """`call` has one {} for the name of a variant. `op` is a name or a signature."""

    op: str
    source: str
    call: str
    right: tuple
    wrong: tuple
    flags: tuple = ()
    dtypes: tuple = DTYPES

    def check(self, variant, dtype, *more):
        return support.run_json(
            *("check", KERNELS / self.source, "--dtype", dtype),
            *("--signature" if "->" in self.op else "--op", self.op),
            *("--call", self.call.format(variant), "--cflags", f"-O2 -DELEMENT_{dtype}"),
            *self.flags,
            *more,
        )


def activation(op, right, wrong):
    call = "chain({}, x, grad_out, grad_x, N)" if "backward" in op else "map({}, x, out, N)"
    return Family(op, "activations.c", call, tuple(right.split()), tuple(wrong.split()))


def with_factor(op, factor):
    call = f"{op}({{}}, x, out, N, {factor})"
    return Family(
        op, "activations.c", call, ("PLAIN", "OTHER_WAY", "STORED_FACTOR"), ("CHEAP_FACTOR",)
    )


def parameters(op, grad_bias):
    return Family(
        op,
        "gradients.c",
        f"parameter_gradients({{}}, x, grad_out, grad_weight, {grad_bias}, M, N, eps, workspace)",
        ("PLAIN", "BLOCKED", "STORED_UNIT"),
        ("CHEAP_SUM", "SMALL_EPS", "UNBIASED"),
        ("--workspace", "32*N", "--align", "8"),
    )


def convolution(call, right, wrong=(), flags=()):
    attrs = "1, padding, 1" if "R=3" in flags else "stride, padding, dilation"
    call += f"(shape){{{{B, C, H, W, F, R, S, P, Q, {attrs}}}}}, x, weight, out)"
    return Family("conv2d", "conv2d.c", call, right, wrong, (*flags, "--libs", "-lfftw3 -lfftw3f"))


def own(signature, call):
    reference = ("--reference", call.format("PLAIN"))
    right, wrong = ("BACKWARDS", "IN_DOUBLE"), ("CHEAP_FACTOR", "CHEAP_SUM")
    return Family(signature, "own.c", call, right, wrong, reference)


FAMILIES = {
    "leaky_relu": with_factor("leaky_relu", "slope"),
    "elu": with_factor("elu", "alpha"),
    "gelu": activation("gelu", "gelu", "gelu_tanh"),
    "gelu_tanh": activation("gelu_tanh", "gelu_tanh", "gelu"),
    "silu_backward": activation(
        "silu_backward",
        "silu_slope silu_slope_from_result silu_slope_by_tanh",
        "silu_slope_short_log2e",
    ),
    "gelu_backward": activation(
        "gelu_backward", "gelu_slope gelu_slope_by_erfc", "gelu_slope_short_density gelu_tanh_slope"
    ),
    "gelu_tanh_backward": activation(
        "gelu_tanh_backward",
        "gelu_tanh_slope gelu_tanh_slope_by_sigmoid",
        "gelu_tanh_slope_short_cubic gelu_slope",
    ),
    "swiglu_backward": Family(
        "swiglu_backward",
        "activations.c",
        "swiglu_backward({}, a, b, grad_out, grad_a, grad_b, N)",
        ("silu_slope, 0", "silu_slope_from_result, 0", "silu_slope, 1"),
        ("silu_slope_short_log2e, 0",),
    ),
    "cross_entropy_backward": Family(
        "cross_entropy_backward",
        "gradients.c",
        "cross_entropy_backward({}, x, target, grad_out, grad_x, M, N, ignore_index)",
        ("PLAIN", "THROUGH_LOG", "STORED_LOG"),
        ("CHEAP_SHARE", "CHEAP_SUM"),
    ),
    "rmsnorm_backward": parameters("rmsnorm_backward", "0"),
    "layernorm_backward": parameters("layernorm_backward", "grad_bias"),
    "conv2d": convolution(
        "direct({}, ", ("PLAIN", "CHANNELS_LAST"), ("CHEAP_OPERANDS", "CHEAP_SUM")
    ),
    "winograd": convolution("{}(", ("winograd",), flags=("--set", "R=3", "--set", "S=3")),
    "fft_convolution": convolution("{}(", ("by_fft",)),
    "qmatmul": Family(
        "qmatmul",
        "qmatmul.c",
        "qmatmul({}, a, b, a_scale, b_scale, out, M, N, K, relu)",
        ("PLAIN", "SCALES_FIRST", "IN_DOUBLE"),
        ("SHORT_SCALE",),
        dtypes=("f32",),
    ),
    "forces": own("pos[N,3] -> force[N,3]", "forces({}, pos, force, N)"),
    "layer": own("w[M,N] x[N] -> y[M]", "layer({}, w, x, y, M, N)"),
}


def overshoot(result):
    """The reported element's error over its bound. Other elements may be worse."""
    for failure in result["failures"]:
        if found := re.search(r"is (\S+), but should be (\S+) \+- (\S+)", failure["message"]):
            got, wanted, bound = map(float, found.groups())
            return abs(got - wanted) / bound
    return math.inf


def cell(family, variant, dtype, seeds):
    """A right kernel's worst ratio, or a wrong one's least overshoot; 0 if a wrong one passed."""
    right = variant in family.right
    oracle = ("--oracle", "all" if right else "differential")
    results = [family.check(variant, dtype, "--seed", seed, *oracle) for seed in seeds]
    if not right:
        return f"{min(overshoot(r) if r['verdict'] == 'fail' else 0 for r in results):.2g}"
    if any(result["verdict"] != "pass" for result in results):
        return "FALSE ALARM"
    return f"{max(result['worst_error_ratio'] for result in results):.2g}"


def main(seeds="1", *names):
    print("| family | variant |", " | ".join(DTYPES), "|")
    for name in names or FAMILIES:
        family = FAMILIES[name]
        for variant in family.right + family.wrong:
            cells = [
                cell(family, variant, dtype, range(1, int(seeds) + 1))
                if dtype in family.dtypes
                else ""
                for dtype in DTYPES
            ]
            print(f"| {name} | {variant} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
