"""--prepare: packing that is checked, and is not timed."""

import pytest
from benching import BRIEF, PATIENT, bench, error_of
from support import ROOT, run_json

LIBRARY = ROOT / "examples/library"
GEMV = (
    LIBRARY / "src/gemv.c",
    f"--cflags=-I{LIBRARY}/include",
    "--op",
    "matmul",
    "--effort",
    "quick",
)
SIZED = (*GEMV, "--no-steer", "--set", "M=64", "--set", "K=64", "--workspace", "M*K*4")
PACK = "gemv_pack(a, workspace, M, K)"
PACKED = "gemv_packed(workspace, b, out, M, K)"
PLAIN = "gemv(a, b, out, M, K)"


def often(line, times):
    return f"for (volatile int again = 0; again < {times}; again++) {line}"


def test_packing_is_reported_and_not_counted():
    sides = ("--call", PACKED, "--baseline", often(PLAIN, 10))
    result = bench(*SIZED, "--prepare", often(PACK, 300), *sides, *PATIENT)
    ours, theirs = result["candidate"], result["baseline"]
    assert result["speed"] == "faster" and result["calls_per_sample"] == 1
    assert ours["prepare_s"] > theirs["median_s"] and theirs["prepare_s"] is None


def test_the_baseline_may_pack_too():
    copy = "__builtin_memcpy(workspace, a, M*K*4)"
    for theirs in (
        ("--baseline", often(PACKED, 2)),
        ("--baseline", "gemv(workspace, b, out, M, K)", "--baseline-prepare", copy),
    ):
        result = bench(*SIZED, "--prepare", PACK, "--call", PACKED, *theirs, *BRIEF)
        assert result["verdict"] == "pass" and result["baseline"]["prepare_s"] > 0


def test_every_size_is_checked_with_its_packing():
    given = ("check", *GEMV, "--workspace", "M*K*4", "--call", PACKED, "--prepare")
    result = run_json(*given, PACK)
    assert result["verdict"] == "pass" and result["warnings"] == []
    result = run_json(*given, "gemv_pack(a, workspace, M, K - (K > 8))", "--no-steer")
    assert result["verdict"] == "fail" and "--prepare" in result["failures"][0]["replay"]


@pytest.mark.parametrize(
    ("line", "words"), [(PLAIN, "names every input"), ("gemv_pack(a, out, M, K)", "names out")]
)
def test_a_line_that_could_answer_is_refused(line, words):
    assert words in error_of(*SIZED, "--prepare", line, "--call", PACKED)


def test_an_input_that_it_does_not_name_is_not_there_yet():
    """The setup hands it the address. In the second run it waits until it is being timed."""
    setup = ("--setup", "const float *x = b; int seen = 0")
    prepare = ("--prepare", "seen++; gemv(a, x, workspace, M, K)")
    copy = "__builtin_memcpy(out, workspace, M*4)"
    result = run_json("check", *SIZED, *setup, *prepare, "--call", copy)
    assert result["failures"][0]["check"] == "value"
    call = ("--call", f"if (seen > 1) {copy}; else {PLAIN}")
    assert run_json("check", *SIZED, *setup, *prepare, *call)["verdict"] == "pass"
    result = bench(*SIZED, *setup, *prepare, *call, "--baseline", PLAIN, *BRIEF)
    assert result["verdict"] == "fail" and "being timed" in result["failures"][0]["diagnosis"]


def test_packing_in_the_setup_is_pointed_here():
    result = bench(*SIZED, "--setup", PACK, "--call", PACKED, *BRIEF)
    assert "use --prepare LINE" in result["failures"][0]["diagnosis"]
