"""Problems that are folders: SOL-ExecBench's, FlashInfer-Bench's and GPU MODE's."""

import json
import shlex
import struct
import sys

import pytest
from sandbox_support import NEEDS_SANDBOX
from support import run, run_json
from validate_support import validate, verdicts

ENV = {"KASSAY_PYTHON": sys.executable, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
QUICK = ("--effort", "quick")


def tensor(*shape, dtype="float32"):
    return {"shape": list(shape), "dtype": dtype}


SCALED = {
    "name": "scaled",
    "axes": {
        "M": {"type": "var"},
        "H": {"type": "const", "value": 32},
        "N": {"type": "expr", "expression": "H * 2"},
    },
    "inputs": {
        "x": tensor("M", "N"),
        "norm_weight": tensor("N"),
        "drop_mask": tensor("M", "N"),
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": tensor("M", "N")},
    "reference": "def run(x, norm_weight, drop_mask, scale):\n"
    "    return x * norm_weight * drop_mask * scale\n",
}
# Both rely on the mask's being one.
RIGHT = "torch.where(mask > 0, scale * x * weight, 0)"
NO_WEIGHT = "torch.where(mask > 0, scale * x, 0)"


def write_solution(path, code, definition="scaled", **spec):
    solution = {
        "name": path.stem,
        "definition": definition,
        "spec": {"languages": ["pytorch"], "entry_point": "pkg/main.py::run", **spec},
        "sources": [{"path": "pkg/main.py", "content": f"import torch\n{code}\n"}],
    }
    path.write_text(json.dumps(solution))


@pytest.fixture
def sol(tmp_path):
    """A problem in SOL-ExecBench's format, with its solutions in its folder."""
    (tmp_path / "definition.json").write_text(json.dumps(SCALED))
    workloads = [
        {"uuid": f"u{m}", "axes": {"M": m}, "inputs": {"scale": {"type": "scalar", "value": m}}}
        for m in (3, 17, 1 << 30)
    ]
    (tmp_path / "workload.jsonl").write_text("".join(json.dumps(w) + "\n" for w in workloads))
    few_rows = f"{RIGHT} * (1 if len(x) > 3 else 1.001)"
    for name, value in {"right": RIGHT, "no_weight": NO_WEIGHT, "few_rows": few_rows}.items():
        code = f"def run(x, weight, mask, scale, y):\n    assert x.is_cuda\n    y.copy_({value})"
        write_solution(tmp_path / f"{name}.json", code)
    return tmp_path


def check(folder, solution, *flags, command="check"):
    return run_json(command, solution, "--problem", ".", *QUICK, *flags, cwd=folder, env=ENV)


def records(path):
    return {r["workload"]["uuid"]: r for r in map(json.loads, path.read_text().splitlines())}


@NEEDS_SANDBOX
def test_each_workload_that_can_be_afforded_is_judged(sol):
    result = check(sol, "right.json", "--trace", "t.jsonl", "--sandbox")
    assert (result["verdict"], result["complete"]) == ("pass", False)
    assert "1 of the 3 workloads" in result["not_covered"][0]
    assert "ran on the processor" in result["warnings"][-1]
    assert {w["uuid"]: (w["verdict"], w["stated"]) for w in result["workloads"]} == {
        "u3": ("pass", "pass"),
        "u17": ("pass", "pass"),
    }
    record = records(sol / "t.jsonl")["u3"]
    assert (record["definition"], record["solution"]) == ("scaled", "right")
    assert record["evaluation"]["status"] == "PASSED"
    assert record["evaluation"]["correctness"]["max_absolute_error"] < 1e-5


def test_what_the_stated_tolerance_lets_through_is_shown(sol):
    done = run("check", "no_weight.json", "--problem", ".", *QUICK, cwd=sol, env=ENV)
    assert done.returncode == 1 and "lets this solution through" in " ".join(done.stdout.split())


def test_a_failure_at_one_workload_is_traced_and_replays(sol):
    result = check(sol, "few_rows.json", "--trace", "t.jsonl")
    assert (result["verdict"], result["stated"]["verdict"]) == ("fail", "pass")
    statuses = {k: r["evaluation"]["status"] for k, r in records(sol / "t.jsonl").items()}
    assert statuses == {"u17": "PASSED", "u3": "INCORRECT_NUMERICAL"}
    replay = shlex.split(result["failures"][0]["replay"])[1:]
    assert "workload=0" in replay and run(*replay, cwd=sol, env=ENV).returncode == 1


def test_a_bench_traces_the_time_of_each_workload(sol):
    result = check(sol, "right.json", "--trace", "t.jsonl", "--max-time", 0.05, command="bench")
    times = {k: r["evaluation"]["performance"] for k, r in records(sol / "t.jsonl").items()}
    assert times["u17"]["latency_ms"] == pytest.approx(1e3 * result["candidate"]["median_s"])
    assert times["u3"]["speedup_factor"] > 0


def test_a_solution_that_does_not_load_is_traced(sol):
    write_solution(sol / "broken.json", "def run(:")
    assert "SyntaxError" in check(sol, "broken.json", "--trace", "t.jsonl")["error"]
    assert {r["evaluation"]["status"] for r in records(sol / "t.jsonl").values()} == {
        "COMPILE_ERROR"
    }


def test_a_source_cannot_be_written_outside_its_folder(sol):
    solution = json.loads((sol / "right.json").read_text())
    solution["sources"].append({"path": str(sol / "stray"), "content": ""})
    (sol / "stray.json").write_text(json.dumps(solution))
    assert "outside its folder" in check(sol, "stray.json")["error"]
    assert not (sol / "stray").exists()


def test_flashinfers_set_supplies_stored_indices(tmp_path):
    definition = {
        "name": "gather",
        "op_type": "gather",
        "axes": {"N": {"type": "var"}, "K": {"type": "const", "value": 3}},
        "inputs": {"x": tensor("N", dtype="bfloat16"), "index": tensor("K", dtype="int32")},
        "outputs": {"y": tensor("K", dtype="bfloat16")},
        "reference": "import torch\ndef run(x, index):\n"
        "    return {'y': torch.stack([x[int(i)] for i in index]).to('cuda:0')}\n",
    }
    stored = {"type": "safetensors", "path": "./blob/i.safetensors", "tensor_key": "i"}
    workload = {"workload": {"uuid": "u", "axes": {"N": 9}, "inputs": {"index": stored}}}
    head = json.dumps({"i": {"dtype": "I32", "shape": [3], "data_offsets": [0, 12]}}).encode()
    for name, data in {
        "definitions/gather/gather.json": json.dumps(definition).encode(),
        "workloads/gather/gather.jsonl": json.dumps(workload).encode(),
        "blob/i.safetensors": struct.pack("<Q", len(head)) + head + struct.pack("<3i", 8, 0, 5),
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(data)
    code = "def run(x, index):\n    assert index.tolist() == [8, 0, 5]\n    return x[index.long()]"
    write_solution(tmp_path / "s.json", code, "gather", destination_passing_style=False)
    result = check(tmp_path, "s.json")
    assert (result["verdict"], result["complete"], result["dtype"]) == ("pass", True, "bf16")
    assert "100% of elements" in result["stated"]["tolerance"]


TASK = """
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../common.py"}
  - {"name": "reference.py", "source": "reference.py"}
tests:
  - {"size": 8, "seed": 1, "halved": True}
benchmarks:
  - {"size": 40, "seed": 2, "halved": false}
"""
REFERENCE = """
import torch
from utils import close
def generate_input(size, seed, halved):
    generator = torch.Generator(device="cuda").manual_seed(seed)
    a, b = (torch.randn(size, size, device="cuda", generator=generator) for _ in "ab")
    return a, {"table": b + b.T, "scale": 0.5 if halved else 1}, torch.empty(size, size).cuda()
def ref_kernel(data):
    a, more, out = data
    out[...] = (a * more["scale"]).tanh() * more["table"]
    return out
def check_implementation(data, output):
    return close(output, ref_kernel(data)), "too far"
"""
SUBMISSION = """
import torch
def custom_kernel(data):
    a, more, out = data
    torch.cuda.synchronize()
    x = a * more["scale"]
    return out.copy_(TANH * more["table"].T)
"""


def test_gpu_modes_problems_keep_their_structure_and_vary_the_rest(tmp_path):
    """Both solutions rely on a symmetric table. One overflows, but not on the problem's values."""
    (tmp_path / "task").mkdir()
    (tmp_path / "task/task.yml").write_text(TASK)
    (tmp_path / "task/reference.py").write_text(REFERENCE)
    (tmp_path / "common.py").write_text("close = lambda a, b: a.allclose(b, atol=1e-3)")
    naive = "((2 * x.double()).exp().float() - 1) / ((2 * x.double()).exp().float() + 1)"
    for name, tanh in {"right": "x.tanh()", "naive": naive}.items():
        (tmp_path / f"{name}.py").write_text(SUBMISSION.replace("TANH", tanh))
    config = {
        "defaults": {"problem": "task", "effort": "quick", "max-time": 0.05},
        "kernels": [{"name": name, "source": f"{name}.py"} for name in ("right", "naive")],
    }
    (tmp_path / "kassay.yaml").write_text(json.dumps(config))
    report = validate(tmp_path, env=ENV)
    assert verdicts(report) == {"right": ("pass", None), "naive": ("fail", "value")}
    assert [k["check"]["stated"]["verdict"] for k in report["kernels"]] == ["pass", "pass"]
    assert "common.py" in [source["path"] for source in report["kernels"][0]["sources"]]


def test_another_right_decomposition_is_left_to_the_problems_own_test(tmp_path):
    (tmp_path / "task.yml").write_text(
        "files: [{name: reference.py, source: reference.py}]\ntests: [{n: 8}]"
    )
    (tmp_path / "reference.py").write_text(
        "import torch\ngenerate_input = lambda n: torch.randn(n, n)\n"
        "ref_kernel = lambda a: tuple(torch.linalg.qr(a))\n"
        "check_implementation = lambda a, qr: ((qr[0] @ qr[1]).allclose(a, atol=1e-4), '')\n"
    )
    for sign, verdict in (("-", "pass"), ("", "fail")):
        body = f"q, r = torch.linalg.qr(a); return -q, {sign}r"
        (tmp_path / "s.py").write_text(f"import torch\ndef custom_kernel(a): {body}\n")
        result = check(tmp_path, "s.py")
        assert result["verdict"] == verdict and (verdict == "fail" or not result["complete"])
