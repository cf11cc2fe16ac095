"""A locale with a decimal comma changes nothing that kassay reads or writes."""

import json
import os
import subprocess
import sys

import pytest
from checking import QUICK, failure_of, replay
from support import ROOT, SANITIZED, run_json

LEAKY = ("--op", "leaky_relu", "--set", "slope=0.25", "--include", "locale.h", *QUICK)
WRONG = 'setlocale(LC_ALL, ""); for (long i = 0; i < N; i++) out[i] = x[i] < 0 ? 0 : x[i]'

IN_PYTHON = """
import json, locale, numpy, kassay
locale.setlocale(locale.LC_ALL, "")
assert locale.localeconv()["decimal_point"] == ","
right = kassay.check(lambda x: numpy.where(x < 0, x / 4, x), op="leaky_relu", set={"slope": 0.25})
wrong = kassay.check(lambda x: x * 1.5, op="relu", range={"x": (0.5, 2.5)})
print(json.dumps([right.verdict, str(wrong)]))
"""


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE"], check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE"}


def test_a_kernel_that_sets_the_locale_in_the_judges_process(german):
    failure = failure_of("value", *LEAKY, "--call", WRONG, env=german)
    again = replay(failure, "--in-process", env=german)
    assert again["failures"][0]["message"] == failure["message"]
    assert "should be -0." in failure["message"] or "should be -1." in failure["message"]


def test_text_files(german):
    files = [ROOT / "examples/compare" / name for name in ("reference.csv", "candidate.csv")]
    args = ("compare", *files, "--atol", "0.5")
    assert run_json(*args, env=german) == run_json(*args)


@pytest.mark.skipif(SANITIZED, reason="the library is loaded into an unsanitized Python")
def test_a_program_that_calls_the_library(german):
    env = {**os.environ, **german, "PYTHONPATH": str(ROOT / "python")}
    verdict, report = json.loads(
        subprocess.check_output([sys.executable, "-c", IN_PYTHON], env=env)
    )
    assert verdict == "pass" and "1.500 times" in report
