"""PyTorch's CPU operators are right, so any failure here is a false alarm or a finding."""

import kassay
import pytest
import torch
from support import SEEDS, run_json
from torch_operators import OPERATORS, addmm

INTEGER = {"qmatmul", "qmatmul_acc"}
NO_GRADIENTS = {*INTEGER, "argmax", "softmax_backward"}
TYPES = ["f32", "f16", "bf16"]
# `make soak` gives the gradients the time that CI has not.
GRADIENT_EFFORT = "normal" if len(SEEDS) > 1 else "quick"


def test_every_operator_is_here():
    catalogue = {op["name"] for op in run_json("ops")["ops"]}
    assert catalogue <= {*OPERATORS, *(f"{op}_backward" for op in OPERATORS)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("op", "dtype"), [(op, t) for op in OPERATORS for t in (["f32"] if op in INTEGER else TYPES)]
)
def test_forward(op, dtype, seed):
    options = {"framework": "torch", "dtype": dtype, "seed": seed, "views": True}
    kassay.check(OPERATORS[op], op, **options).assert_passed()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("op", [op for op in OPERATORS if op not in NO_GRADIENTS])
def test_gradients(op, dtype, seed):
    options = {"framework": "torch", "dtype": dtype, "seed": seed, "effort": GRADIENT_EFFORT}
    if (op, dtype) == ("layernorm", "f16"):
        options["set"] = {"eps": 1e-5}  # a smaller one gives NaN: see docs/findings.md
    kassay.check(OPERATORS[op], op, gradients=True, **options).assert_passed()


def test_a_product_into_its_output():
    kassay.check(addmm, "matmul", framework="torch", effort="quick").assert_passed()
    kassay.check(torch.bmm, "matmul", framework="torch", dim={"B": "1:9"}).assert_passed()
