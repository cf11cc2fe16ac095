"""Many kernels, and the journal. tests/cluster runs 200."""

import contextlib
import os
import select
import signal
import sys

import pytest
from validate_support import (
    LOOP,
    RIGHT,
    SLOW,
    TIMED,
    WRONG,
    add_source,
    journal,
    kill_after,
    start,
    validate,
    verdicts,
    wait_until,
    write_batch,
    write_project,
)


def reused(report):
    return [kernel["reused"] for kernel in report["kernels"]]


@pytest.mark.slow
def test_a_killed_batch_resumes_with_the_same_verdicts(tmp_path):
    expected = write_batch(tmp_path, 18)
    kept = kill_after(tmp_path, 5, "--jobs", "3")
    with (tmp_path / "kassay-report/journal.jsonl").open("a") as file:
        file.write('{"name": "cut sho')
    report = validate(tmp_path, "--jobs", 3)
    assert verdicts(report) == expected
    summary = report["summary"]
    assert (summary["reused"], summary["correct"], summary["errors"]) == (kept, 8, 1)
    assert summary["share_correct"] == pytest.approx(8 / 18)
    assert validate(tmp_path)["summary"]["reused"] == 17, "only the error is looked at again"


def test_only_what_has_changed_runs_again(tmp_path):
    hidden = add_source(LOOP.replace("+ b", "SIGN b"), "#define NAME(x) #x\n#include NAME(sign.h)")
    files = {"a.c": RIGHT, "b.c": RIGHT, "c.c": hidden, "sign.h": "#define SIGN +\n"}
    kernels = [{"source": name} for name in ("a.c", "b.c", "c.c")] + [{"source": "a.c"}]
    write_project(tmp_path, files, *kernels)
    assert validate(tmp_path)["verdict"] == "pass"
    kernels[3]["seed"] = 2
    write_project(tmp_path, {**files, "b.c": WRONG, "sign.h": "#define SIGN -\n"}, *kernels)
    report = validate(tmp_path)
    assert reused(report) == [True, False, False, False]
    assert [kernel["verdict"] for kernel in report["kernels"]] == ["pass", "fail", "fail", "pass"]
    assert not any(reused(validate(tmp_path, "--fresh")))


@pytest.mark.loads_library
def test_a_python_kernel_depends_on_what_it_imports(tmp_path):
    files = {"k.py": "from parts import join\ndef f(a, b): return join(a, b)\n"}
    entry = {"source": "k.py", "call": "f(a, b)", "python": sys.executable}
    for sign, verdict in ("+", "pass"), ("- 1 +", "fail"):
        write_project(tmp_path, {**files, "parts.py": f"def join(a, b): return a {sign} b"}, entry)
        assert validate(tmp_path)["verdict"] == verdict


def test_timing_waits_for_every_check_and_runs_alone(tmp_path):
    """Each worker notes when it loads a kernel, and which command it serves."""
    spy = """
#include <stdio.h>
#include <unistd.h>
__attribute__((constructor)) static void note(void)
{
    char path[64], words[4096] = "";
    sprintf(path, "/proc/%d/cmdline", getppid());
    FILE *parent = fopen(path, "r"), *log = fopen("log", "a");
    if (fread(words, 1, sizeof words - 1, parent))
        fprintf(log, "%s %d\\n", words + __builtin_strlen(words) + 1, getppid());
    fclose(parent);
    fclose(log);
}
"""
    entries = [{**TIMED, "sweep": {"N": 1024}, "name": name} for name in "abc"]
    write_project(tmp_path, {"k.c": spy + RIGHT + SLOW}, *entries)
    assert validate(tmp_path, "--jobs", 3)["summary"]["timed"] == 3
    log = (tmp_path / "log").read_text().splitlines()
    benches = [line for line in log if line.startswith("bench")]
    assert log[-len(benches) :] == benches and len(set(log)) == 6
    assert benches == sorted(benches, key=benches.index)


def test_ctrl_c_leaves_no_process_and_no_stale_report(tmp_path):
    write_project(tmp_path, {"k.c": RIGHT})
    validate(tmp_path)
    body = (
        'FILE *s = fopen("new", "w"); fprintf(s, "%d", getpid()); fclose(s); rename("new", "pid");'
    )
    hang = add_source(body + "for (;;) pause();", "#include <stdio.h>\n#include <unistd.h>")
    write_project(tmp_path, {"k.c": hang}, {"timeout": 400})
    with start(tmp_path) as process:
        wait_until((tmp_path / "pid").exists, process)
        assert "another run is using" in validate(tmp_path)["error"]
        process.send_signal(signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM
    assert (
        os.listdir(tmp_path / "kassay-report") == ["journal.jsonl"] and len(journal(tmp_path)) == 1
    )
    with contextlib.suppress(ProcessLookupError):
        worker = os.pidfd_open(int((tmp_path / "pid").read_text()))
        assert select.select([worker], [], [], 60)[0], "the worker lives on"


def test_ray_is_refused_before_anything_is_reached(tmp_path):
    write_project(tmp_path, {"k.c": RIGHT}, {"save": "cases"})
    assert "HOST:PORT or auto" in validate(tmp_path, "--ray", "local")["error"]
    assert "'save', which cannot go with --ray" in validate(tmp_path, "--ray", "auto")["error"]
    bare = f'exec {sys.executable} -I -S "$@"'
    write_project(tmp_path, {"k.c": RIGHT, "python.sh": bare})
    report = validate(tmp_path, "--ray", "auto", env={"KASSAY_PYTHON": "./python.sh"})
    assert "pip install 'kassay[ray]'" in report["error"]
