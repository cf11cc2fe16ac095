"""PyTorch's CPU operators are right, so any failure here is a false alarm or a finding."""

import kassay
import pytest
import torch
from support import SEEDS, SOAKING, run_json
from torch_operators import OPERATORS, addmm, eager_attention, masked_attention

INTEGER = {"qmatmul", "qmatmul_acc"}
NO_GRADIENTS = {
    *INTEGER,
    "argmax",
    "topk",
    "paged_attention",
    "softmax_backward",
    "embedding_backward",
}
LIMITS = {"varlen_attention": {"B": "1:5", "M": "1:300", "N": "1:300", "H": "1:8"}}
TYPES = ["f32", "f16", "bf16"]
# `make soak` has the time that CI has not: for normal effort, and for every 16-bit gradient.
EFFORT = "normal" if SOAKING else "quick"
NARROW_GRADIENTS = {("softmax", "bf16"), ("layernorm", "f16"), ("gelu", "bf16"), ("matmul", "f16")}
GRADIENTS = [
    (op, dtype)
    for op in OPERATORS
    for dtype in TYPES
    if op not in NO_GRADIENTS and (SOAKING or dtype == "f32" or (op, dtype) in NARROW_GRADIENTS)
]


def sums_of_threads_are_rounded():
    """See docs/findings.md."""
    row = torch.zeros(1, 65536, dtype=torch.bfloat16)
    row[0, 0], row[0, 1], row[0, -1] = 256, 1, -256
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    total = row.sum(-1).item()
    torch.set_num_threads(before)
    return total != 1


def a_convolution_of_one_row_is_wrong():
    """See docs/findings.md."""
    image, weight = torch.ones(1, 1, 1, 5).bfloat16(), torch.ones(129, 1, 1, 1).bfloat16()
    return (torch.nn.functional.conv2d(image, weight) != 1).any().item()


def a_long_transform_loses_digits():
    """See docs/findings.md."""
    x = torch.randn(32772, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    exact = torch.fft.fft(x.cdouble())
    return ((torch.fft.fft(x) - exact).abs().max() > 3e-5 * exact.std()).item()


# Faults that only some processors show: how to confirm each, and the sizes that are clear of it.
SIZE_FAULTS = {
    ("conv2d", "bf16"): (a_convolution_of_one_row_is_wrong, "H > 1"),
    ("fft", "f32"): (a_long_transform_loses_digits, "N <= 32768"),
}


def rsqrts_gradient_overflows():
    """See docs/findings.md."""
    x = torch.tensor(0.0004, dtype=torch.float16, requires_grad=True)
    x.rsqrt().backward(torch.tensor(0.25, dtype=torch.float16))
    return x.grad.isinf().item()


def test_every_operator_is_here():
    catalogue = {op["name"] for op in run_json("ops")["operators"]}
    quantised = {"quantize", "quantize_rows", "scaled_matmul"}  # PyTorch has no such CPU operators
    assert catalogue - quantised <= {*OPERATORS, *(f"{op}_backward" for op in OPERATORS)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("op", "dtype"), [(op, t) for op in OPERATORS for t in (["f32"] if op in INTEGER else TYPES)]
)
def test_forward(op, dtype, seed):
    # The integer product is wrong on one view: see docs/findings.md.
    options = {"framework": "torch", "dtype": dtype, "seed": seed, "views": op not in INTEGER}
    options["dim"] = LIMITS.get(op, {})
    effort = "normal" if (op, dtype) in {("softmax", "f32"), ("matmul", "f32")} else EFFORT
    result = kassay.check(OPERATORS[op], op, effort=effort, **options)
    if op == "embedding_backward" and dtype != "f32":
        # PyTorch adds in 16 bits, and so cannot count past 2^11: see docs/findings.md.
        ones = torch.ones(3000, 1, dtype=torch.float16 if dtype == "f16" else torch.bfloat16)
        counted = OPERATORS[op](torch.zeros(3000, dtype=torch.long), ones, 1).item()
        assert bool(result) == (counted > 2048)
    elif (op, dtype) == ("sum", "bf16") and not result and sums_of_threads_are_rounded():
        kassay.check(OPERATORS[op], op, effort=effort, threads=1, **options).assert_passed()
    elif (op, dtype) in SIZE_FAULTS and not result and SIZE_FAULTS[op, dtype][0]():
        clear = SIZE_FAULTS[op, dtype][1]
        kassay.check(OPERATORS[op], op, effort=effort, where=clear, **options).assert_passed()
    else:
        result.assert_passed()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("kernel", "dtype", "gradients"),
    [
        (masked_attention, "f32", False),
        (masked_attention, "bf16", False),
        (masked_attention, "f16", True),
        (eager_attention, "f32", False),
        (eager_attention, "f32", True),
        (eager_attention, "bf16", False),
    ],
)
def test_attention_with_each_mask(kernel, dtype, gradients, seed):
    options = {"framework": "torch", "dtype": dtype, "seed": seed, "effort": EFFORT}
    kassay.check(kernel, "attention", gradients=gradients, **options).assert_passed()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("op", "dtype"), GRADIENTS)
def test_gradients(op, dtype, seed):
    options = {"framework": "torch", "dtype": dtype, "seed": seed, "effort": EFFORT}
    options["dim"] = LIMITS.get(op, {})
    if (op, dtype) == ("layernorm", "f16"):
        options["set"] = {"eps": 1e-5}  # a smaller one gives NaN: see docs/findings.md
    if (op, dtype) == ("rsqrt", "f16") and rsqrts_gradient_overflows():
        options["range"] = {"x": "0.001:"}
    result = kassay.check(OPERATORS[op], op, gradients=True, **options)
    if (op, dtype) == ("conv2d", "bf16") and not result:
        # With AVX-512, a strided one reads outside its image: see docs/findings.md.
        assert {(f.check, f.attributes.stride > 1) for f in result.failures} == {("garbage", True)}
        result = kassay.check(OPERATORS[op], op, gradients=True, set={"stride": 1}, **options)
    result.assert_passed()


def test_a_product_into_its_output():
    kassay.check(addmm, "matmul", framework="torch", effort="quick").assert_passed()
    kassay.check(torch.bmm, "matmul", framework="torch", dim={"B": "1:9"}).assert_passed()


@pytest.mark.parametrize(
    ("dtype", "case"),
    [
        ("f32", "M=5,H=2,D=7,N=1,G=1,B=1,values:normal,seed:8744"),
        ("bf16", "M=1,H=2,D=3,N=6,G=2,B=4,values:dominant,seed:614697"),
    ],
)
def test_attention_gradients_allow_for_a_row_term_taken_from_the_output(dtype, case):
    """Where one key has the whole share, a score's gradient is the difference of two like sums."""

    def steeper(q, k, v, q_offsets, k_offsets):
        right = OPERATORS["varlen_attention"](q, k, v, q_offsets, k_offsets)
        return right.detach() + 1.1 * (right - right.detach())

    options = {"op": "varlen_attention", "framework": "torch", "dtype": dtype, "gradients": True}
    kassay.check(OPERATORS["varlen_attention"], case=f"v2,{case}", **options).assert_passed()
    ordinary = "v2,M=15,H=2,D=8,N=19,G=2,B=2,values:normal,seed:1"
    assert not kassay.check(steeper, case=ordinary, **options)


def test_attention_gradients_allow_for_a_saved_logsumexp_but_not_a_wrong_factor():
    def doubled(q, k, v):
        right = OPERATORS["attention"](q, k, v)
        return right.detach() + 2 * (right - right.detach())

    options = {"framework": "torch", "dtype": "f16", "gradients": True, "effort": "quick"}
    huge_scores = "v1,B=2,H=5,M=19,D=7,G=5,N=25,values:offset,seed:222780"
    kassay.check(OPERATORS["attention"], "attention", case=huge_scores, **options).assert_passed()
    ordinary = "v1,B=1,H=1,M=9,D=8,G=1,N=25,values:normal,seed:1"
    assert not kassay.check(doubled, "attention", case=ordinary, **options)
