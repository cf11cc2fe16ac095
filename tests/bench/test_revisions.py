"""--baseline-rev, --build, and sides that are the same code."""

import json
import sys

import pytest
from benching import BRIEF, ONCE, PATIENT, bench, error_of, honest
from history import commit, git, put, relu
from support import run, run_json

RELU = ("--op", "relu", "--effort", "quick", "--no-steer", "--set", "N=2048")
FILES = {
    ".gitignore": "build/\n*.so\nconfig.h\n",
    "inc/times.h": "#define TIMES 40\n",
    "src/k.c": '#include "times.h"\n' + relu("f", "TIMES") + relu("g"),
}
FASTER = {"inc/times.h": "#define TIMES 1\n"}


def line(name):
    return (*RELU, "--call", f"{name}(x, out, N)", "--baseline-rev", "main")


def against_main(folder, name, *more, files=("src/k.c", "--cflags", "-Iinc"), **options):
    return bench(*files, *line(name), *more, cwd=folder, **options)


def state_of(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_changed_header_makes_one_function_faster_and_leaves_the_other(tmp_path):
    head = commit(tmp_path, FILES)
    put(tmp_path, FASTER)
    before = state_of(tmp_path)
    changed = against_main(tmp_path, "f", *PATIENT)
    assert (changed["speed"], changed["identical"]) == ("faster", False)
    assert changed["revision"] == {
        "name": "main",
        "commit": head,
        "state": "changed",
        "comparable": True,
        "changed_files": ["inc/times.h"],
    }
    same = against_main(tmp_path, "g", "--require-speedup", "0.98")
    assert (same["verdict"], same["identical"], same["interval"]) == ("pass", True, [1, 1])
    assert same["revision"]["state"] == "unchanged" and same["candidate"]["median_s"] > 0
    assert against_main(tmp_path, "g", "--require-speedup", "1.1")["verdict"] == "fail"
    assert "unchanged" in run("bench", "src/k.c", "--cflags=-Iinc", *line("g"), cwd=tmp_path).stdout
    assert state_of(tmp_path) == before


def test_two_old_revisions(tmp_path):
    commit(tmp_path, {**FILES, **FASTER})
    commit(tmp_path, FILES)
    put(tmp_path, {"src/k.c": "#error\n"})
    result = against_main(tmp_path, "f", "--rev", "main~1", *PATIENT)
    assert (result["speed"], result["revision"]["changed_files"]) == ("faster", ["inc/times.h"])


@pytest.mark.loads_library
def test_a_python_kernel_takes_its_modules_from_the_revision(tmp_path):
    kernel = "import floor\ndef f(x):\n    return x.clip(floor.AT)\n"
    commit(tmp_path, {"k.py": kernel, "floor.py": "AT = 1\n"})
    put(tmp_path, {"floor.py": "AT = 0\n"})
    given = ("check", "k.py", *RELU, "--call", "f(x)", "--python", sys.executable)
    assert run_json(*given, cwd=tmp_path)["verdict"] == "pass"
    assert run_json(*given, "--rev", "main", cwd=tmp_path)["verdict"] == "fail"


def test_a_regression_is_stopped_from_any_folder(tmp_path):
    commit(tmp_path, {**FILES, **FASTER})
    put(tmp_path, FILES)
    files = ("k.c", "--cflags", f"-I {tmp_path}/inc")
    gate = ("--require-speedup", "0.98", *PATIENT)
    # As in one of git's hooks.
    env = {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index"}
    result = against_main(tmp_path / "src", "f", *gate, files=files, env=env)
    assert (result["verdict"], result["speed"]) == ("fail", "slower")


SCALED = """
#include <assert.h>
static const float table[] = {{{table}, 2}};
static __attribute__((noinline)) float helper(float v) {{ return v * {constant}f; }}
volatile float sink;
{before}
void g(const float *x, float *o, long n) {{
#line 100
    assert(n >= 0 && "{text}");
    sink = helper(x[0]) + table[n & 1];
    for (long i = 0; i < n; i++) o[i] = x[i] < 0 ? 0 : x[i];
}}
"""
PARTS = {"table": "1", "constant": "1.5", "text": "a", "before": ""}
NEIGHBOUR = 'float other(float v) { assert(v > 7.25f && "new"); return v * 3.25f + 1e9f; }'
CONSTRUCTOR = "__attribute__((constructor)) static void begin(void) { sink = 1; }"


@pytest.mark.parametrize(
    ("change", "identical"),
    [
        ({"before": NEIGHBOUR}, True),
        ({"constant": "2.5"}, False),
        ({"table": "3"}, False),
        ({"text": "b"}, False),
        ({"before": CONSTRUCTOR}, False),
    ],
    ids=["neighbour", "constant", "table", "string", "constructor"],
)
def test_only_what_the_call_reaches_counts(tmp_path, change, identical):
    commit(tmp_path, {"k.c": SCALED.format(**PARTS)})
    put(tmp_path, {"k.c": SCALED.format(**{**PARTS, **change})})
    assert against_main(tmp_path, "g", *BRIEF, files=["k.c"])["identical"] == identical


def test_one_build_on_both_sides_is_said_to_be_so_and_still_timed():
    result = honest(ONCE, *BRIEF, "--no-steer")
    assert result["identical"] and result["revision"] is None and result["baseline"]["median_s"] > 0
    assert not honest("repeat(x, out, N, 2)", *BRIEF, "--no-steer")["identical"]


def test_the_projects_own_build_makes_each_side(tmp_path):
    project = tmp_path / "p"
    commit(project, {**FILES, "k.h": "void f(const float *, float *, long);\n"})
    put(project, FASTER)
    build = f"pwd >>{tmp_path}/log; cc -O2 -Iinc -shared -fPIC src/k.c -o libk.so"
    files = ("libk.so", "--include", "k.h", "--build", build)
    for _ in range(2):
        assert against_main(project, "f", *PATIENT, files=files)["speed"] == "faster"
    folders = (tmp_path / "log").read_text().split()
    assert [folder == str(project) for folder in folders] == [True, False, True]
    said = error_of(*files[:3], *line("f"), cwd=project)
    assert "it has no libk.so; --build" in said
    said = error_of(*files[:3], *line("f"), "--build", "ls libk.so", cwd=project)
    assert "No such file" in said and "fresh checkout" in said


def test_a_library_behind_an_equal_one_counts(tmp_path):
    front = "void f(const float *, float *, long);\n"
    body = "void g(const float *x, float *o, long n) { f(x, o, n); }\n"
    commit(tmp_path, {**FILES, "front.c": front + body, "src/k.c": relu("f", "2")})
    build = (
        "cc -O2 -shared -fPIC src/k.c -o libback.so && "
        "cc -O2 -shared -fPIC front.c -L. -lback '-Wl,-rpath,$ORIGIN' -o libfront.so"
    )
    put(tmp_path, {"k.h": front.replace("f(", "g(")})
    files = ("libfront.so", "--include", "k.h", "--build", build)
    assert against_main(tmp_path, "g", *BRIEF, files=files)["identical"]
    put(tmp_path, {"src/k.c": relu("f")})
    assert not against_main(tmp_path, "g", *BRIEF, files=files)["identical"]


def test_a_database_a_submodule_and_a_generated_header(tmp_path):
    project, inner = tmp_path / "p", tmp_path / "inner"
    commit(inner, {"times.h": "#define TIMES 40\n"})
    source = '#include "config.h"\n#include "times.h"\n' + relu("f", "TIMES", "x[i] < Z ? 0 : x[i]")
    commit(project, {".gitignore": FILES[".gitignore"], "src/k.c": source})
    git(project, "submodule", "add", "-q", inner, "inc")
    commit(project, {".gitattributes": "src export-ignore\n"})
    entry = {"directory": f"{project}/build", "file": "../src/k.c"}
    entry["command"] = "cc -O2 -I../inc -c ../src/k.c"
    put(project, {"build/compile_commands.json": json.dumps([entry]), **FASTER})
    put(project, {"src/config.h": "#define Z 0\n"})
    files = ("src/k.c", "--compile-commands", "build")
    result = against_main(project, "f", *PATIENT, files=files)
    assert result["speed"] == "faster"
    # Those about one point's timing depend on the load.
    assert all(warning.startswith("at N=") for warning in result["warnings"])
    assert result["revision"]["changed_files"] == ["inc/times.h"]


def test_the_present_header_never_enters_the_old_kernel(tmp_path):
    commit(
        tmp_path, {**FILES, "src/k.c": f'#include "{tmp_path}/inc/times.h"\n' + relu("f", "TIMES")}
    )
    put(tmp_path, FASTER)
    assert "reads the working tree's" in error_of("src/k.c", *line("f"), cwd=tmp_path)


def test_what_cannot_be_compared_is_named(tmp_path):
    put(tmp_path, {"k.c": relu("f")})
    outside = {"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    assert "not a git repository" in error_of("k.c", *line("f"), cwd=tmp_path, env=outside)
    commit(tmp_path, {"k.c": relu("f", value="x[i]")})
    for name in "mian", "--all":
        said = error_of("k.c", *line("f"), f"--baseline-rev={name}", cwd=tmp_path)
        assert f"'{name}'" in said and "no such commit" in said
    put(tmp_path, {"k.c": relu("f") + relu("h")})
    new = against_main(tmp_path, "h", files=["k.c"])
    assert new["revision"]["state"] == "new" and "have no h" in new["error"]
    wrong = against_main(tmp_path, "f", files=["k.c"])
    assert wrong["revision"]["state"] == "was_wrong" and "--rev main" in wrong["error"]
    checked = ("check", "k.c", *RELU, "--call", "f(x, out, N)")
    assert run_json(*checked, "--rev", "main", cwd=tmp_path)["verdict"] == "fail"
    assert run_json(*checked, cwd=tmp_path)["verdict"] == "pass"
