"""What the solutions of a batch share, and what they do not."""

import json
import os
import signal
import sys

import kassay
import pytest
from grading import HEAD, model, served, write_batch
from support import run, run_json
from validate_support import validate

pytestmark = pytest.mark.slow

INPUTS = "get_inputs, get_init_inputs = lambda: [torch.randn(32, 16)], list\n"
CLOCKS = ("elapsed_s", "kernel_s")


def problem(result, before=""):
    return HEAD + model("Model", "nn.LayerNorm(16)", result, before) + INPUTS


def solution(result, before=""):
    return HEAD + model("ModelNew", "nn.LayerNorm(16)", result, before)


def untimed(result):
    return {key: value for key, value in result.items() if key not in CLOCKS}


def test_a_problem_answers_once_for_all_its_solutions(tmp_path):
    logged = "print(1, file=open('calls', 'a'))"
    (tmp_path / "p.py").write_text(problem("f(x).exp()", logged))
    request = {"code": solution("1 / (-f(x)).exp()"), "problem": "p.py", "threads": 1}
    counts = []
    for copies in (1, 4):
        (tmp_path / "calls").write_text("")
        flags = ("--no-bench", "--effort", "quick", "--jobs", 1)
        assert all(a["correct"] for a in served([request] * copies, *flags, cwd=tmp_path))
        counts.append(len((tmp_path / "calls").read_text().split()))
    assert counts[0] == counts[1] > 24


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_shared_answers_give_each_solution_the_report_that_it_gets_alone(tmp_path, dtype):
    """Each needs more replays than the one before, or holds the reference to another standard."""
    (tmp_path / "p.py").write_text(problem("f(x).softmax(1), x.sum(1).argmax()"))
    results = ("f(x).softmax(1)", "f(x).log_softmax(1).exp()", "f(x).softmax(1) * 1.02")
    for index, result in enumerate(results):
        (tmp_path / f"{index}.py").write_text(solution(f"{result}, x.sum(1).argmax()"))
    flags = ("--problem", "p.py", "--dtype", dtype, "--effort", "quick", "--threads", 1)
    requests = [{"source": f"{index}.py"} for index in (0, 1, 2, 2, 1)]
    answers = served(requests, *flags, "--no-bench", "--jobs", 2, cwd=tmp_path)
    for index in (1, 2):
        alone = run_json("check", f"{index}.py", *flags, "--no-diagnosis", cwd=tmp_path)
        for check in (alone, answers[index]["check"], answers[-index]["check"]):
            for failure in check["failures"]:
                failure["replay"] = sorted(failure["replay"].split())
        assert untimed(answers[index]["check"]) == untimed(answers[-index]["check"])
        assert untimed(answers[index]["check"]) == untimed(alone)
    assert [answer["correct"] for answer in answers] == [True, True, False, False, True]


def test_a_grader_follows_its_problems_files_and_outlives_its_interpreter(tmp_path):
    (tmp_path / "p.py").write_text("import factor\n" + problem("x * factor.VALUE"))
    (tmp_path / "factor.py").write_text("VALUE = 2\n")
    report = tmp_path / "report"
    tell = f"""import os
keeper = open(f"/proc/{{os.getppid()}}/stat").read()
files = [os.path.realpath(f"/proc/self/fd/{{n}}") for n in os.listdir("/proc/self/fd")]
print(keeper.rpartition(")")[2].split()[1], *files, file=open({str(report)!r}, "w"))
"""
    request = {"code": tell + solution("x + x"), "problem": tmp_path / "p.py"}
    with kassay.Grader(bench=False, effort="quick", threads=1) as grader:
        assert grader.grade(**request).correct
        warm, held = report.read_text().split(maxsplit=1)
        assert "shelf" not in held and held.count("socket:") == 1
        assert grader.grade(**request).correct and report.read_text().split()[0] == warm

        os.kill(int(warm), signal.SIGKILL)
        (tmp_path / "factor.py").write_text("VALUE = 30\n")
        assert grader.grade(**request).verdict == "fail"
        assert grader.grade(code=solution("-x"), problem_code=problem("0 - x")).correct
        assert grader.grade(**request).verdict == "fail" and report.read_text().split()[0] != warm


def test_validate_times_the_right_solutions_and_gives_pass_at_k(tmp_path):
    keys = {"python": sys.executable, "effort": "quick", "max-time": 0.2, "threads": 1}
    write_batch(tmp_path, 1, ("other", "scaled"), **keys)
    report = validate(tmp_path)
    right, wrong = report["kernels"]
    assert right["assessment"]["speedup"] > 0 and wrong["bench"] is None
    (softmax,) = report["problems"]
    assert softmax["best_speedup"] == right["assessment"]["speedup"]
    assert [(row["k"], row["correct"]) for row in softmax["pass_at_k"]] == [(1, 0.5), (2, 1)]
    assert "pass@2 100%" in (tmp_path / "kassay-report/report.html").read_text()
    assert "pass@1 50%" in run("report", tmp_path / "kassay-report").stdout

    diagnosed = validate(tmp_path, "--diagnose", "--no-bench")["kernels"][1]
    assert "1.01" in json.dumps(diagnosed["cause"]) and "1.01" not in wrong["cause"]
