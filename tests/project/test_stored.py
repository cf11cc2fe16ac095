"""What a release stored, in `stored`, still opens whole. Never regenerate those files."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from checking import assert_passes, failure_of
from support import ROOT, run, run_json

STORED = Path(__file__).with_name("stored")
SOFTMAX = (ROOT / "examples/softmax/softmax.c", "--op", "softmax")
GENERATED = json.loads((STORED / "generated.json").read_text())
OPERATORS = {op["name"]: op for op in run_json("ops")["operators"]}


def test_a_saved_case():
    load = ("--load", STORED / "case")
    failure = failure_of("value", *SOFTMAX, "--call", "softmax_blocked(x, out, M, N)", *load)
    assert tuple(failure["dims"].values()) == np.load(STORED / "case/x.npy").shape
    assert_passes(*SOFTMAX, "--call", "softmax(x, out, M, N)", *load)


def test_a_record():
    record = json.loads((STORED / "record.json").read_text())
    result = run_json("compare", STORED / "record.json")
    assert result["status"] == "AGREEMENT_ON_SUPPLIED_OUTPUTS" and result["timing_contexts_match"]
    medians = [np.median(record[f"{side}_seconds"]) for side in ("reference", "candidate")]
    assert result["median_speedup"] == pytest.approx(medians[0] / medians[1])


def test_a_report(tmp_path):
    report = json.loads((STORED / "report.json").read_text())
    assert run("report", STORED / "report.json", "--out", tmp_path).returncode == 1
    assert json.loads((tmp_path / "report.json").read_text()) == report
    assert len(list(tmp_path.glob("plots/*.svg"))) == 4
    assert report["kernels"][1]["check"]["failures"][0]["message"] in (
        (tmp_path / "junit.xml").read_text()
    )


def test_a_saved_case_of_packed_blocks():
    given = ("--op", "dot", "--dtype", "a=q4_0,b=q8_0,out=f32", "--load", STORED / "second/case")
    (expected,) = np.load(STORED / "second/case/out.expected.npy")
    assert_passes(*given, "--call", f"(void)a; (void)b; (void)N; out[0] = {float(expected)}")
    failure_of("value", *given, "--call", "(void)a; (void)b; out[0] = N")


def test_a_suite_and_its_report(tmp_path):
    def verdicts(report):
        return {kernel["name"]: kernel["verdict"] for kernel in report["kernels"]}

    report = json.loads((STORED / "second/report.json").read_text())
    assert run("report", STORED / "second/report.json", "--out", tmp_path).returncode == 1
    assert json.loads((tmp_path / "report.json").read_text()) == report
    markdown = (tmp_path / "report.md").read_text()
    check = next(kernel["check"] for kernel in report["kernels"] if kernel["name"] == "simd")
    branches = check["branches"]
    assert "{paths} paths followed; {lines_run} of {lines} lines ran".format(**branches) in markdown
    assert f"N={check['covered']['largest'][0]['N']}" in markdown and "Timed by" in markdown
    again = run_json("validate", STORED / "second", "--no-bench", "--out", tmp_path / "again")
    assert verdicts(again) == verdicts(report) and len(set(verdicts(report).values())) == 4


def digest_of_inputs(op, dtype, case, folder):
    """A line that names everything and writes nothing fails, so its inputs are saved."""
    listed = OPERATORS[op]
    inputs = [tensor["name"] for tensor in listed["inputs"] if not tensor["by_name"]]
    names = [*inputs, *(tensor["name"] for tensor in listed["outputs"]), *listed["dims"]]
    call = "; ".join(f"(void){name}" for name in names)
    args = ("--op", op, "--dtype", dtype, "--call", call, "--strict", "--case", case)
    assert run("check", *args, "--save", folder).returncode == 1
    data = b"".join(np.load(folder / f"{name}.npy").tobytes() for name in inputs)
    return hashlib.sha256(data).hexdigest()[:16]


@pytest.mark.parametrize("kernel", GENERATED)
def test_a_replay_still_generates_the_same_inputs(kernel, tmp_path):
    for case, digest in GENERATED[kernel].items():
        assert digest_of_inputs(*kernel.split(), case, tmp_path) == digest, case
