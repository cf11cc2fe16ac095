"""`kassay check libbackends.so`."""

import json
import shlex

import pytest
from support import ROOT, run, run_json, tool


def build(source, library):
    tool("cc", "-O1", "-shared", "-fPIC", "-I", ROOT / "include", source, "-o", library, "-lm")
    return library


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(ROOT / "tests/registry/plugin.c", tmp_path_factory.mktemp("a b") / "libb.so")


@pytest.fixture
def check(plugin):
    def check(kernels, *args, runner=run_json):
        return runner("check", plugin, "--effort", "quick", *args, env={"KERNELS": kernels})

    return check


def test_each_kernel_is_isolated_and_has_a_cell(check):
    result = check("plain tiles transposed idle crashes hangs overreads", "--timeout", "0.5")
    assert result["verdict"] == "fail"
    assert (result["candidates"], result["admitted"], result["failed"]) == (9, 4, 4)
    assert result["matrix"] == {
        "matmul": {
            "plain": "tolerated_drift",
            "tiles": "tolerated_drift",
            "transposed": "drift",
            "idle": "unsupported",
        },
        "add": {
            "plain": "identical",
            "crashes": "kernel_error",
            "hangs": "kernel_error",
            "overreads": "kernel_error",
        },
        "add f64": {"plain": "identical"},
    }
    diagnoses = {failure["backend"]: failure["diagnosis"] for failure in result["failures"]}
    assert "transpose_b=1" in diagnoses["transposed"]
    assert "SIGSEGV" in diagnoses["crashes"]
    assert "past the end of a" in diagnoses["overreads"]


def test_the_matrix_as_text(check):
    done = check("plain transposed", runner=run)
    assert done.returncode == 1
    assert done.stdout.splitlines()[:4] == [
        "         plain      transposed",
        "matmul   tolerated  DRIFT",
        "add      identical  -",
        "add f64  identical  -",
    ]
    assert done.stdout.endswith("FAIL  4 candidates found, 3 admitted, 1 failed\n")


def test_a_replay_runs_that_kernel_alone(check, tmp_path):
    kernels = "plain transposed"
    (failure,) = check(kernels, "--op", "matmul", "--save", tmp_path / "saved")["failures"]
    replay = shlex.split(failure["replay"])
    for extra in ([], ["--in-process"]):
        again = json.loads(tool(*replay, *extra, "--json", env={"KERNELS": kernels}, status=1))
        assert again["matrix"] == {"matmul": {"transposed": "drift"}}
        assert again["failures"][0]["dims"] == failure["dims"]
    saved = tmp_path / "saved/matmul-transposed-f32"
    assert check(kernels, "--backend", "transposed", "--load", saved)["failed"] == 1


def test_options_choose_and_narrow(check):
    assert check("plain crashes", "--dtype", "f64")["matrix"] == {"add f64": {"plain": "identical"}}
    assert check("transposed", "--set", "K=1")["verdict"] == "pass"
    beyond = check("transposed", "--set", "K=64")
    assert beyond["verdict"] == "error" and beyond["failed"] == 0


def test_a_backend_as_the_reference(check):
    result = check("trusted same off", "--reference", "trusted")
    assert result["matrix"] == {"norms": {"same": "identical", "off": "drift"}}
    assert check("same")["status"] == "reference_error"
    result = check("plain crashes", "--reference", "crashes", "--op", "add")
    assert result["verdict"] == "error"
    assert result["matrix"]["add"] == {"plain": "reference_error"}


@pytest.mark.parametrize(
    ("kernels", "args", "says"),
    [
        ("", [], "0 candidates found"),
        ("idle", [], "nothing was judged"),
        ("plain", ["--backend", "plian"], "matmul/plain f32"),
        ("plain", ["--reference", "plian"], "did you mean 'plain'"),
        ("plain", ["--cflags", "-O2"], "does not apply to a plug-in"),
        ("misspelt", [], "did you mean 'matmul'"),
        ("dies", [], "Segmentation fault"),
    ],
)
def test_testing_nothing_is_no_pass(check, kernels, args, says):
    result = check(kernels, *args)
    assert result["verdict"] == "error"
    assert says in result["error"]


def test_files_that_are_no_plug_in(tmp_path):
    (tmp_path / "plain.c").write_text("int answer = 42;\n")
    (tmp_path / "text.so").write_text("not a library\n")
    build(tmp_path / "plain.c", tmp_path / "libplain.so.1")
    for name, says in [
        ("libplain.so.1", "does not export ka_plugin_register"),
        ("text.so", "text.so"),
        ("missing.so", "cannot read missing.so"),
    ]:
        assert says in run_json("check", name, cwd=tmp_path)["error"]
