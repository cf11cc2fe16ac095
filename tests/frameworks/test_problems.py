"""Whole problems: what varies, and the sizes at which they are judged."""

import json
import shlex

import pytest
from support import run, run_json

pytestmark = pytest.mark.slow

HEAD = "import torch\nfrom torch import nn\nimport torch.nn.functional as F\n"
NORMS = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.bn, self.ln = nn.Linear(8, 16), nn.BatchNorm1d(16), nn.LayerNorm(16)
    def forward(self, x):
        return self.ln(self.bn(self.linear(x)).relu())
get_inputs, get_init_inputs = lambda: [torch.rand(32, 8)], list
"""
# Sizes are cheap to count, and dear to run.
ROWS = """
class Model(nn.Module):
    def forward(self, x):
        return x - x.mean(1, keepdim=True)
batch_size, dim = {}
shape = (batch_size, dim)
def get_inputs():
    return [torch.rand(shape)]
get_init_inputs = list
"""
FITS, HUGE = ROWS.format("512, 1024"), ROWS.format("1 << 30, 4096")


def solution(result, parameters="x"):
    return f"class ModelNew(nn.Module):\n    def forward(self, {parameters}):\n        {result}\n"


@pytest.fixture
def files(tmp_path):
    """No solution here imports anything: it is loaded in its problem's namespace."""

    def write(problem, new):
        (tmp_path / "7_Task.py").write_text(HEAD + problem)
        (tmp_path / "new.py").write_text(new)
        return (
            "check",
            tmp_path / "new.py",
            "--problem",
            tmp_path / "7_Task.py",
            "--effort",
            "quick",
        )

    return write


def test_a_norm_that_ignores_its_weight_fails(files):
    ignoring = """class ModelNew(Model):
    def forward(self, x):
        return self.ln(F.batch_norm(self.linear(x), None, None, training=True).relu())
"""
    done = run(*files(NORMS, ignoring))
    assert done.returncode == 1 and done.stdout.startswith("FAIL  7_Task f32"), done.stdout
    assert "x[32,8] weight_draw=1" in done.stdout


def test_a_loss_that_keeps_its_first_labels_fails(files):
    problem = solution("return F.cross_entropy(x, label)", "x, label").replace("ModelNew", "Model")
    problem += "get_inputs = lambda: [torch.rand(32, 10), torch.randint(10, (32,))]\n"
    keeping = solution("return F.cross_entropy(x, vars(self).setdefault('y', y))", "x, y")
    assert run_json(*files(problem + "get_init_inputs = list\n", keeping))["verdict"] == "fail"


def test_a_solution_may_overwrite_what_the_model_does(files):
    problem = FITS.replace("x - x.mean(1, keepdim=True)", "x.relu_() * 2")
    result = run_json(*files(problem, solution("return x.view(-1, dim).relu_() * 2")))
    assert result["verdict"] == "pass" and result["complete"] and not result["warnings"], result
    assert [one["kind"] for one in result["passes"]] == ["main", "shrunk"]
    assert result["signature"] == "x[512,1024] -> out[512,1024]"


def test_a_solution_may_assume_its_own_sizes(files):
    assuming = solution("return x - x.view(512, 1024).sum(1, keepdim=True) / 1024")
    result = run_json(*files(FITS, assuming))
    assert result["verdict"] == "pass" and result["complete"], result
    assert "assume its sizes" in result["warnings"][0]


def test_an_error_that_only_a_long_sum_hides_is_not_excused(files):
    problem = FITS.replace("x - x.mean(1, keepdim=True)", "x.square().mean()")
    result = run_json(*files(problem, solution("return x.square().mean() * 1.0005")))
    assert result["verdict"] == "fail" and "the same share" in result["warnings"][0], result
    assert "--set" in result["failures"][0]["replay"]


def test_a_fault_at_the_problems_own_sizes_alone_fails(files):
    faulty = solution("return (x - x.mean(1, keepdim=True)) * (1.01 if len(x) == 512 else 1)")
    assert run_json(*files(FITS, faulty))["verdict"] == "fail"


def test_a_problem_that_cannot_fit_is_a_partial_pass(files):
    result = run_json(*files(HUGE, "ModelNew = Model"))
    assert result["verdict"] == "pass" and not result["complete"], result
    assert "GiB" in result["not_covered"][0] and "batch_size=" in result["not_covered"][0]


def test_a_failure_at_shrunk_sizes_is_replayed_there(files):
    result = run_json(*files(HUGE, solution("return (x - x.mean(1, keepdim=True)) * 1.01")))
    replay = shlex.split(result["failures"][0]["replay"])
    again = json.loads(run(*replay[1:], "--json").stdout)
    assert again["verdict"] == "fail" and again["signature"] == result["signature"]


def test_a_solution_that_runs_only_at_sizes_that_cannot_fit_is_not_called_wrong(files):
    result = run_json(*files(HUGE, solution("return x.view(1 << 30, 4096)")))
    assert "may assume them" in result["error"]


def test_no_size_excuses_a_wrong_type(files):
    result = run_json(*files(HUGE, solution("return (x - x.mean(1, keepdim=True)).double()")))
    assert result["verdict"] == "fail" and "dtype" in result["failures"][0]["message"]


def test_sizes_that_cannot_fit_are_not_timed(files):
    result = run_json("bench", *files(HUGE, "ModelNew = Model")[1:])
    assert "shrink them with --set batch_size=" in result["error"]
