"""Kernels that a model wrote from the operators' definitions alone, without sight of the checker.

`make soak` runs them all. `make test-all` runs the quick ones that once got the wrong verdict, and
a few of the inference kernels.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from checking import check
from support import SANITIZED, SEEDS, SOAKING

pytestmark = pytest.mark.soak

KERNELS = {
    f"{path.parent.name}/{kernel['name']}": {**kernel, "source": path.parent / kernel["source"]}
    for path in sorted(Path(__file__).parent.glob("*/kernels.json"))
    for kernel in json.loads(path.read_text())
}
# Their faults are of the kinds that docs/bounds.md lists as warnings.
WARNED = {
    "first/exp_top_binade": "largest value",
    "first/layernorm_long_one_pass": "one-pass variance",
    "second/layernorm_streaming": "one-pass variance",
    "paths/layernorm_hidden": "one-pass variance",
}
MISSED = "second/swiglu_bwd_half"
MENDED = [
    *WARNED,
    *("first/attention_decode_groups", "first/matmul_strassen", "second/igemm_decode"),
    *("second/relu_stream", "second/mul_sparse", "second/add_shares", "second/log_softmax_tiles"),
    *("second/softmax_lazy_half", "second/l2norm_seeded", "second/rope_staged"),
    *("second/attn_split_anchor", "second/flash_spill", "second/conv_pointwise"),
    "second/conv_dispatch",
    *("paths/igemm_via_float", "paths/swiglu_tasks"),
    *("inference/varlen_sequences", "inference/topk_two_stages_quota"),
]
SAMPLED = [
    *("inference/paged_online_stale", "inference/embedding_scatter_conflict"),
    *("inference/scan_chunks_divide", "inference/dot_q4_0_scalar_order"),
    "inference/quantize_rows_i8_floor",
]
FEATURES = set(Path("/proc/cpuinfo").read_text().replace("_", "").split())


def check_kernel(name):
    kernel = KERNELS[name]
    words = " ".join(kernel["flags"]).split()
    if not {word[2:] for word in words if word.startswith("-mavx")} <= FEATURES:
        pytest.skip("this processor lacks its instructions")
    python = ("--python", sys.executable) if "framework" in kernel else ()
    given = ("--op", kernel["op"], "--call", kernel["call"], *kernel["flags"], *python)
    result = check(kernel["source"], *given)
    if "that this processor lacks" in result.get("error", ""):
        pytest.skip(result["error"])
    return result


@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="it is about the plan, which other tests run sanitized")
@pytest.mark.parametrize("name", KERNELS if SOAKING else MENDED + SAMPLED)
def test_verdict(name, request):
    kernel = KERNELS[name]
    if name == MISSED:
        reason = "gradients stay near 1, so a product with one never overflows f16"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    result = check_kernel(name)
    if name in WARNED:
        assert any(WARNED[name] in warning for warning in result["warnings"])
    else:
        assert result["verdict"] == ("pass" if kernel["right"] else "fail"), kernel["note"]


def outcome(result):
    return result["verdict"], [failure["case"] for failure in result["failures"]]


def is_slow(result):
    """Beyond the core, such a kernel gets the cases that its processor time allows."""
    return any("too long" in gap for gap in result["not_covered"])


@pytest.mark.slow
@pytest.mark.skipif(not SOAKING, reason="it takes hours, so only make soak runs it")
@pytest.mark.parametrize("name", list(KERNELS)[:: max(20 // len(SEEDS), 1)])
def test_eight_busy_loops_change_nothing(name):
    """A soak of fewer than 20 seeds takes that share of the kernels."""
    idle = check_kernel(name)
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(8)]
    try:
        busy = check_kernel(name)
        assert outcome(busy) == outcome(idle)
        assert busy["cases"] == idle["cases"] or is_slow(busy) or is_slow(idle)
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()
