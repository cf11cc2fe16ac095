"""Every operator's plain C kernel passes.

The operators take the types in turn, at quick effort. make soak runs a default check in each type.
"""

import pytest
from plain import PLAIN, check_plain
from support import SEEDS, SOAKING, run_json

CASES = [
    (op, dtype)
    for turn, (op, family) in enumerate(PLAIN.items())
    for dtype in (family.dtypes if SOAKING else [family.dtypes[turn % len(family.dtypes)]])
]


def test_every_operator_has_one():
    assert set(PLAIN) == {op["name"] for op in run_json("ops")["operators"]}


@pytest.mark.parametrize("seed", SEEDS[:3])
@pytest.mark.parametrize(("op", "dtype"), CASES)
def test_passes(op, dtype, seed):
    result = check_plain(op, dtype, "--seed", seed, "--effort", "normal" if SOAKING else "quick")
    assert result["verdict"] == "pass", result.get("failures") or result["error"]
    assert result["covered"]["laws"]
