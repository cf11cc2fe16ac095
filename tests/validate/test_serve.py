"""`kassay serve` and its Python class, on C kernels."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kassay
import pytest
from grading import served
from support import KASSAY, run, run_json
from validate_support import (
    ENTRY,
    KINDS,
    LOOP,
    RIGHT,
    SLOW,
    TIMED,
    WRONG,
    add_source,
    validate,
    verdicts,
    wait_until,
    write_project,
)

QUICK = {**ENTRY, "no-steer": True}
FLAGS = ("--op", "add", "--call", ENTRY["call"], "--effort", "quick", "--no-steer")


def inline(code, **keys):
    return {**QUICK, "code": code, "filename": "k.c", **keys}


def stuck(folder):
    """A kernel that says where its worker is, and then waits."""
    body = 'FILE *f = fopen("part", "w"); fprintf(f, "%d", getpid()); fclose(f);'
    body += 'rename("part", "pid"); pause();'
    source = add_source(body, "#include <stdio.h>\n#include <unistd.h>")
    return inline(source, timeout=999), folder / "pid"


def test_each_request_gets_its_own_verdict_and_id():
    kinds = [kind for kind in KINDS if kind != "hang"]
    answers = served([inline(KINDS[k][0], name=k, id={"of": k}) for k in kinds], "--jobs", 3)
    assert verdicts({"kernels": answers}) == {kind: KINDS[kind][1:] for kind in kinds}
    assert [answer["id"] for answer in answers] == [{"of": kind} for kind in kinds]
    assert [answer["correct"] for answer in answers] == [kind == "right" for kind in kinds]


def test_a_wrong_kernel_stops_at_its_first_failure_unless_a_diagnosis_is_asked_for(tmp_path):
    (tmp_path / "k.c").write_text(KINDS["tail"][0])
    request = {"source": "k.c", "dim": {"N": "1:64"}}
    brief, full = served([request, {**request, "diagnose": True}], *FLAGS, cwd=tmp_path)
    assert (
        brief["check"]["failures"][0]["failed_cases"]
        == 1
        < full["check"]["failures"][0]["failed_cases"]
    )
    assert full["check"]["failures"][0]["dims"] == {"N": 10}
    assert brief["check"]["calls"] < full["check"]["calls"]
    replay = brief["check"]["failures"][0]["replay"]
    assert "no-diagnosis" not in replay
    assert subprocess.run(replay, shell=True, cwd=tmp_path, capture_output=True).returncode == 1


def test_a_requests_key_replaces_the_default_whole():
    requests = [{"code": RIGHT, "filename": "k.c", **keys} for keys in ({}, {"set": {"N": 5}})]
    answers = served([{**r, "code": WRONG} for r in requests], *FLAGS, "--set", "N=3")
    assert [a["check"]["failures"][0]["dims"] for a in answers] == [{"N": 3}, {"N": 5}]


def test_a_right_kernel_is_timed_unless_that_is_declined():
    request = inline(RIGHT + SLOW, **{**TIMED, "sweep": {"N": [4096]}})
    untimed, timed = served([request, {**request, "bench": True}], "--no-bench")
    assert untimed["correct"] and untimed["bench"] is None and untimed["assessment"] is None
    assert timed["correct"] and timed["assessment"]["speedup"] > 2


def test_in_a_sandbox_the_requests_share_one_fresh_seed_and_reach_no_file(tmp_path):
    marker = tmp_path / "marker"
    body = f'if (fopen({json.dumps(str(marker))}, "w")) return; {LOOP}'
    request = inline(add_source(body, "#include <stdio.h>"))
    answers = served([request, request, {**request, "seed": 1}], "--sandbox")
    first, second, given = (answer["check"]["seed"] for answer in answers)
    assert all(answer["correct"] for answer in answers) and not marker.exists()
    assert first == second != given == 1


def test_bad_requests_get_errors_and_stop_nothing():
    bad = {
        "nonsense": "not JSON",
        "[1]": "one JSON object",
        '{"sorce": "k.c"}': "did you mean 'source'",
        '{"source": 3}': "a file's path",
        '{"code": "", "filename": "../k.c"}': "plain name",
        '{"effort": ["quick", "deep"]}': "takes one value",
        '{"set": {"N": {}}}': "needs a string",
        '{"bench": 1}': "true or false",
        '{"problem": "p.py", "problem_code": ""}': "not both",
        '{"seed": 1, "seed": 2}': "duplicate",
        json.dumps({"code": "x" * (17 << 20)}): "16 MiB",
        json.dumps({**QUICK, "source": "absent.c"}): "absent.c",
    }
    done = run("serve", "--jobs", 1, input="\n".join([*bad, " ", json.dumps(inline(RIGHT))]))
    *errors, last = map(json.loads, done.stdout.splitlines())
    for answer, words in zip(errors, bad.values(), strict=True):
        assert answer["verdict"] == "error" and words in answer["cause"]
    assert (done.returncode, last["verdict"], last["line"]) == (0, "pass", len(bad) + 2)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_server(tmp_path, ending):
    request, told = stuck(tmp_path)
    env = {**os.environ, "KASSAY_CACHE": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [KASSAY, "serve"], stdin=subprocess.PIPE, cwd=tmp_path, env=env
    ) as server:
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        wait_until(told.exists, server)
        assert list(tmp_path.rglob("k.c"))
        server.send_signal(ending)
        assert server.wait() == -ending

    def is_clear():
        try:
            return ") Z " in Path(f"/proc/{told.read_text()}/stat").read_text()
        except OSError:
            return True

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as alive:
        wait_until(is_clear, alive)
        wait_until(lambda: not any("k.c" in names for _, _, names in os.walk(tmp_path)), alive)


def test_the_python_class_gives_each_caller_its_own_result():
    with kassay.Grader(jobs=2, **QUICK) as grader, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda c: grader.grade(code=c, filename="k.c"), [RIGHT, WRONG] * 2))
        assert [bool(result) for result in results] == [True, False] * 2
        assert repr(results[1]).startswith("FAIL  k.c: value")
        wrong, bad = grader.map([{"code": WRONG, "filename": "k.c", "set": {"N": 7}}, {"sed": 1}])
        assert wrong.check.failures[0].dims == {"N": 7} and "'sed'" in bad.cause
    with pytest.raises(kassay.KassayError, match="closed"):
        grader.grade("k.c")


def test_the_python_class_says_why_its_server_ended(tmp_path, monkeypatch):
    with kassay.Grader(jobs=0) as grader, pytest.raises(kassay.KassayError, match="--jobs"):
        grader.grade("k.c")
    monkeypatch.chdir(tmp_path)
    grader = kassay.Grader()
    future = grader.submit(**stuck(tmp_path)[0])
    grader.close(wait=False)
    assert isinstance(future.exception(), kassay.KassayError)


def test_validate_gives_the_share_above_each_factor_and_may_time_nothing(tmp_path):
    timed = {**TIMED, "no-steer": True, "sweep": {"N": [4096]}, "max-time": 0.3}
    write_project(tmp_path, {"k.c": RIGHT + SLOW}, timed, {**timed, "seed": 2})
    assert validate(tmp_path, "--no-bench")["summary"]["timed"] == 0
    report = validate(tmp_path, "--faster-than", "1e6,0")
    rows = [(row["factor"], row["kernels"]) for row in report["summary"]["faster"]]
    positive = sum(kernel["assessment"]["interval"][0] > 0 for kernel in report["kernels"])
    assert rows == [(1e6, 0), (0, positive)] and report["summary"]["faster_than"] == 1e6
    assert "1e+06x 0%" in (tmp_path / "kassay-report/report.html").read_text()
    assert "--faster-than" in run_json("validate", tmp_path, "--faster-than", "1,")["error"]
