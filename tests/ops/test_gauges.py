"""The derived gauges pass right kernels and fail near misses; excuses reach no further than stated.

One quick check for each family keeps this short. make soak takes every variant in every type.
"""

import pytest
from margins import FAMILIES
from support import SEEDS, SOAKING

EFFORT = ("--effort", "normal" if SOAKING else "quick")
RIGHT = [
    (name, variant, dtype)
    for turn, (name, family) in enumerate(FAMILIES.items())
    for index, variant in enumerate(family.right)
    for place, dtype in enumerate(family.dtypes)
    if SOAKING or (index == len(family.right) - 1 and place == turn % len(family.dtypes))
]
WRONG = [
    (name, variant, "f32")
    for name, family in FAMILIES.items()
    for variant in (family.wrong if SOAKING else family.wrong[:1])
]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[:3])
@pytest.mark.parametrize(("name", "variant", "dtype"), RIGHT)
def test_right_kernels_pass(name, variant, dtype, seed):
    result = FAMILIES[name].check(variant, dtype, "--seed", seed, *EFFORT)
    assert result["verdict"] == "pass", result["failures"]


@pytest.mark.soak
@pytest.mark.parametrize(("name", "variant", "dtype"), WRONG)
def test_near_misses_fail(name, variant, dtype):
    result = FAMILIES[name].check(variant, dtype, "--oracle", "differential")
    assert result["verdict"] == "fail"


@pytest.mark.parametrize("channels", [1, 9, 256])
def test_winograd_has_room_that_tf32_has_not(channels):
    case = ("--case", f"v1,B=2,C={channels},H=11,W=10,F=3,R=3,S=3,values:normal,seed:816631")
    winograd = FAMILIES["winograd"].check("winograd", "f32", *case)
    assert winograd["verdict"] == "pass" and winograd["worst_error_ratio"] < 0.5
    assert FAMILIES["conv2d"].check("CHEAP_OPERANDS", "f32", *case)["verdict"] == "fail"


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(("op", "other"), [("gelu", "gelu_tanh"), ("gelu_tanh", "gelu")])
def test_a_rounded_gate_warns_but_the_other_gelu_fails(op, other, dtype):
    rounded = FAMILIES[op].check(f"{op}_stored_gate", dtype, *EFFORT)
    assert rounded["verdict"] == "pass" and "rounded to 16 bits" in str(rounded["warnings"])
    assert FAMILIES[op].check(other, dtype, *EFFORT)["verdict"] == "fail"


def test_a_rounded_total_warns_but_a_rounded_probability_fails():
    family = FAMILIES["cross_entropy_backward"]
    total = family.check("STORED_TOTAL", "bf16", *EFFORT)
    assert total["verdict"] == "pass" and "confident rows" in str(total["warnings"])
    assert family.check("STORED_SHARE", "bf16", *EFFORT)["verdict"] == "fail"


@pytest.mark.parametrize("oracle", ["laws", "differential"])
@pytest.mark.parametrize(
    ("variant", "stage"),
    [
        ("OVERWRITES", "the accumulator is at fault"),
        ("ZEROES_TAIL", "the accumulator is at fault"),
        ("DOUBLES", "the scaling after the accumulator is at fault"),
        ("LEAKS", "the scaling after the accumulator is at fault"),
    ],
)
def test_each_oracle_alone_catches_the_int8_faults(variant, stage, oracle):
    result = FAMILIES["qmatmul"].check(variant, "f32", "--oracle", oracle, *EFFORT)
    assert result["verdict"] == "fail"
    assert all(stage in failure["diagnosis"] for failure in result["failures"])
