"""Names that a release made public are still there. Run this file to add new ones to surface.txt:

    PYTHONPATH=python:tests python3 tests/project/test_surface.py

tests/api/test_abi.c and tests/install do the same for the C interface.
"""

import inspect
import json
import re
import tempfile
from pathlib import Path

import kassay
import kassay.vliw
from support import ROOT, run, run_json

PINNED = Path(__file__).with_name("surface.txt")
EXAMPLES = ROOT / "examples"
SOFTMAX = (EXAMPLES / "softmax/softmax.c", "--op", "softmax", "--effort", "quick")
RIGHT = "softmax(x, out, M, N)"
EACH_ROOT = "for (long i = 0; i < N; i++) out[i] = __builtin_sqrtf(x[i])"
SQUARE_ROOT = ("--op", "sqrt", "--call", EACH_ROOT, "--effort", "quick")
SMALL = ("--height", 3, "--rounds", 2, "--batch", 8)
# The keys of these objects are the user's names; and not every machine has counters.
OPEN_OBJECTS = {"dims", "attributes", "scratch", "settings", "counters"}


def flags():
    for command in re.findall(r"^  (\w+(?: \w+)?)  ", run("--help").stdout, re.M):
        described = run(*command.split(), "--help").stdout
        for flag in re.findall(r"^  (--[\w-]+)", described, re.M):
            yield f"kassay {command} {flag}"


def operators():
    for op in run_json("ops")["operators"]:
        yield f"op {op['name']} {op['signature']}"
        # A tensor that only its name brings in changes nothing for a kernel that predates it.
        gained = {tensor["name"] for tensor in op["inputs"] + op["outputs"] if tensor["by_name"]}
        earlier = [word for word in op["signature"].split() if word.split("?")[0] not in gained]
        yield f"op {op['name']} {' '.join(earlier)}"
        for attribute in op["attributes"]:
            yield f"op {op['name']} {attribute['name']}={attribute['default']}"


def keys_of(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, path + "[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in OPEN_OBJECTS:
                yield from keys_of(item, f"{path}.{key}")


def json_keys(folder):
    starter = folder / "starter.json"
    starter.write_text(run("sim", "starter", *SMALL).stdout)
    timed = ("--baseline", RIGHT, "--set", "M=4", "--set", "N=64", "--max-time", 0.1)
    tables = (EXAMPLES / "compare/reference.csv", EXAMPLES / "compare/candidate.csv")
    program = (EXAMPLES / "sim/vector_add.json", "--memory", EXAMPLES / "sim/vectors.json")
    samples = {
        "check": ("check", *SOFTMAX, "--call", "softmax_blocked(x, out, M, N)"),
        "ulp": ("check", *SQUARE_ROOT, "--ulp", 1, "--exhaustive", "--range", "x=1:1.001"),
        "error": ("check", "--op", "none"),
        "bench": ("bench", *SOFTMAX, "--call", RIGHT, *timed),
        "compare": ("compare", *tables),
        "record": ("compare", EXAMPLES / "compare/mismatch.json"),
        "score": ("score", "--op", "leaky_relu", "--effort", "quick"),
        "ops": ("ops",),
        "sim run": ("sim", "run", *program),
        "sim test": ("sim", "test", starter, *SMALL),
    }
    for name, args in samples.items():
        yield from keys_of(run_json(*args), f"json {name}: ")
    stored = Path(__file__).with_name("stored")
    request = json.dumps({"id": 1, "source": str(SOFTMAX[0]), "call": RIGHT})
    wholes = [
        ("validate", run_json("validate", stored, "--out", folder)),
        ("validate", run_json("validate", stored / "second", "--no-bench", "--out", folder)),
        ("serve", json.loads(run("serve", "--no-bench", *SOFTMAX[1:], input=request).stdout)),
    ]
    nested = re.compile(r"\.(check|bench)\.")
    for name, whole in wholes:
        yield from (key for key in keys_of(whole, f"json {name}: ") if not nested.search(key))


def python_names():
    for module in (kassay, kassay.vliw):
        for name in module.__all__:
            yield f"python {module.__name__}.{name}"
            if getattr(module, name) is kassay.Grader:
                yield from (f"python kassay.Grader.{m}" for m in dir(kassay.Grader) if m[0] != "_")
            if inspect.isfunction(function := getattr(module, name)):
                for place, parameter in enumerate(inspect.signature(function).parameters.values()):
                    by_place = f" at {place}" * (parameter.kind < parameter.VAR_POSITIONAL)
                    yield f"python {module.__name__}.{name}({parameter.name}{by_place})"


def surface(folder):
    return {*flags(), *operators(), *json_keys(folder), *python_names()}


def test_no_public_name_is_lost(tmp_path):
    pinned = set(PINNED.read_text().splitlines())
    assert pinned and sorted(pinned - surface(tmp_path)) == []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        names = {*PINNED.read_text().splitlines(), *surface(Path(scratch))}
    PINNED.write_text("".join(f"{name}\n" for name in sorted(names)))
