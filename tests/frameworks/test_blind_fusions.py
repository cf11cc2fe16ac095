"""Fusions that a model wrote without sight of the rules by which a PyTorch reference is bounded.

`make soak` runs them all through whole checks. Otherwise a few meet the hardest kinds of values.
"""

import importlib.util

import kassay
import pytest
import torch
from support import ROOT, SEEDS, SOAKING

pytestmark = pytest.mark.soak

USUAL = "distillation_loss", "document_attention", "moe_route_combine", "rmsnorm_quantise"
HARD_VALUES = "normal", "positive", "tiny", "large", "offset", "dominant"


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


FUSIONS = {
    path.stem: load(path)
    for path in sorted((ROOT / "tests/blind/fused").glob("*.py"))
    if SOAKING or path.stem in USUAL
}


def kernels(table):
    return [(name, kernel) for name, one in FUSIONS.items() for kernel in getattr(one, table)]


def judge(fusion, kernel, values, dtype=torch.float32, seed=1):
    ranges = {
        name: tuple(eval(str(end), dict(fusion.SIZES)) for end in ends)
        for name, ends in fusion.RANGES.items()
    }
    options = {"reference": fusion.reference, "example": fusion.example(dtype), "range": ranges}
    if SOAKING:
        return kassay.check(kernel, backward=fusion.BACKWARD, seed=seed, effort="quick", **options)
    options["case"] = [f"v2,values:{kind},seed:1" for kind in values]
    result = kassay.check(kernel, **options)
    return kassay.check(kernel, gradients=True, **options) if result and fusion.BACKWARD else result


@pytest.mark.parametrize("seed", SEEDS[:5])
@pytest.mark.parametrize(("name", "kernel"), kernels("RIGHT") + kernels("RIGHT_BF16"))
def test_a_right_kernel_passes(name, kernel, seed):
    fusion = FUSIONS[name]
    for table, dtype in (fusion.RIGHT, torch.float32), (fusion.RIGHT_BF16, torch.bfloat16):
        if kernel in table:
            judge(fusion, table[kernel], HARD_VALUES, dtype, seed).assert_passed()


@pytest.mark.parametrize(
    ("name", "kernel"), [pair for pair in kernels("WRONG") if SOAKING or pair[1].endswith("1e-4")]
)
def test_a_wrong_kernel_fails(name, kernel):
    assert not judge(FUSIONS[name], FUSIONS[name].WRONG[kernel], ["normal"])
