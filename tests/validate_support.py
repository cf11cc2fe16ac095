"""Small projects for `kassay validate` to run on."""

import json
import os
import signal
import subprocess
import time

from support import KASSAY, run_json


def add_source(body, before=""):
    return f"{before}\nvoid f(const float *a, const float *b, float *out, long n)\n{{\n{body}\n}}\n"


LOOP = "for (long i = 0; i < n; i++) out[i] = a[i] + b[i];"
RIGHT = add_source(LOOP)
WRONG = add_source(LOOP.replace("+ b", "- b"))
SLOW = f"""
void slow(const float *a, const float *b, float *out, long n)
{{
    for (volatile int again = 0; again < 30; again++) {{ {LOOP} }}
}}
"""
ENTRY = {"op": "add", "call": "f(a, b, out, N)", "effort": "quick", "dim": {"N": "1:64"}}
TIMED = {
    "baseline": "slow(a, b, out, N)",
    "dim": {"N": "1:4096"},
    "sweep": {"N": [1024, 4096]},
    "max-time": 0.05,
    "threads": 1,
    "no-control": True,
}

# Each kind of candidate: its source, its verdict, and the check that must catch it.
KINDS = {
    "right": (RIGHT, "pass", None),
    "wrong": (WRONG, "fail", "value"),
    "tail": (add_source(LOOP.replace("i < n", "i < n - (n > 9)")), "fail", "unwritten"),
    "crash": (add_source(f"{LOOP} if (n > 20) __builtin_trap();"), "fail", "crash"),
    "exit": (add_source("exit(0);", "void exit(int);"), "fail", "exit"),
    "broken": (add_source("out[0] = a[0] +;"), "error", None),
    "hang": (add_source("for (;;) {}"), "fail", "hang"),
}


def write_project(folder, files, *kernels, **top):
    """JSON is YAML. A file whose name ends in .sh becomes a program."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n" if name.endswith(".sh") else text)
        path.chmod(0o755 if name.endswith(".sh") else 0o644)
    config = {**top, "kernels": [{**ENTRY, "source": "k.c", **k} for k in kernels or [{}]]}
    (folder / "kassay.yaml").write_text(json.dumps(config, ensure_ascii=False))


def write_batch(folder, count):
    """Returns what verdicts() must give. Hangs are rare and cut short, to save time."""
    files, expected = {}, {}
    common = ["right", "wrong", "right", "tail", "right", "crash", "right", "broken", "exit"]
    for i in range(count):
        kind = "hang" if i % 50 == 7 else common[i % len(common)]
        source, *outcome = KINDS[kind]
        name = f"{'hangs' if kind == 'hang' else 'batch'}/{i:03}.c"
        files[name], expected[name] = f"/* {i} */{source}", tuple(outcome)
    hangs = {"source": "hangs/*.c", "timeout": 0.2}
    write_project(folder, files, hangs, {"source": "batch/*.c"})
    return expected


def verdicts(report):
    def caught_by(check):
        return next((failure["check"] for failure in check.get("failures", [])), None)

    return {k["name"]: (k["verdict"], caught_by(k["check"])) for k in report["kernels"]}


def validate(folder, *args, **options):
    return run_json("validate", *args, cwd=folder, **options)


def journal(folder):
    """Its whole lines."""
    path = folder / "kassay-report" / "journal.jsonl"
    return path.read_text().split("\n")[:-1] if path.exists() else []


def start(folder, *args, env=None):
    return subprocess.Popen(
        [KASSAY, "validate", "--json", *args],
        cwd=folder,
        stdout=subprocess.PIPE,
        env={**os.environ, **(env or {})},
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 500
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


def kill_after(folder, results, *args, env=None):
    """Runs until the journal has that many, then kills the run. Returns how many it had."""
    with start(folder, *args, env=env) as process:
        wait_until(lambda: len(journal(folder)) >= results, process)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    return len(journal(folder))


HOSTILE = "=1+1 </svg><script>alert(1)</script> | `x` **b** [l](http://a.b) @me \"'& ]]> \x1b é\nz"


def make_report(folder):
    """A real report, with a fast kernel, a wrong one under a hostile name, and a build error."""
    files = {
        "k.c": RIGHT + SLOW,
        "it's $(wrong).c": KINDS["tail"][0],
        "broken.c": KINDS["broken"][0],
    }
    write_project(
        folder,
        files,
        {"name": "fast", **TIMED, "max-time": 1},
        {"name": HOSTILE, "source": "it's $(wrong).c"},
        {"name": "broken", "source": "broken.c"},
    )
    return validate(folder)
