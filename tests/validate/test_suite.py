"""A project's suite: a matrix, skips, known faults, its history and its own build."""

import json
import platform
import xml.etree.ElementTree as ET

import pytest
from history import commit, put, relu
from support import run, run_json
from validate_support import ENTRY, RIGHT, WRONG, validate, write_project

ABSENT = "avx512f" if platform.machine() == "aarch64" else "sve"
QUICK = {"no-steer": True}


def rows(report):
    return {kernel["name"]: kernel["verdict"] for kernel in report["kernels"]}


def test_a_matrix_over_types_flags_and_functions(tmp_path):
    source = "".join(
        RIGHT.replace("void f", f"void add_{name}").replace("float", c).replace("+ b", "OP b")
        for name, c in (("f32", "float"), ("f64", "double"))
    )
    put(tmp_path, {"k.c": source})
    (tmp_path / "kassay.yaml").write_text("""
defaults:
  {source: k.c, op: add, effort: quick, no-steer: true, dim: {N: "1:8"}, cflags: -DOP=/,
   matrix: {build_as: [{sign: plus, cflags: [-O1, -DOP=+]}, {sign: minus, cflags: -DOP=-}]}}
kernels:
  - {name: "add {dtype}", call: "{ add_{dtype}(a, b, out, N); }", matrix: {dtype: [f32, f64]}}
""")
    assert rows(validate(tmp_path)) == {
        "add f32 [plus]": "pass",
        "add f32 [minus]": "fail",
        "add f64 [plus]": "pass",
        "add f64 [minus]": "fail",
    }


def read_only(folder, text, **options):
    """A failing style check stops the run once the file has been read."""
    put(folder, {"kassay.yaml": "style: 'false'\n" + text, "a.c": "", "b.c": "", "$x.c": ""})
    return validate(folder, **options)


def test_cells_are_named_by_what_tells_them_apart(tmp_path):
    text = """
kernels:
  - {source: a.c, matrix: {cflags: [[-O3, -mfma], ""], set: [{N: 1}, {N: 2}], op: [add]}}
  - {matrix: [{name: one, op: add}, {name: two, op: mul}]}
  - {name: "{stem}", source: "[ab].c", matrix: {dtype: [f32]}}
"""
    assert list(rows(read_only(tmp_path, text))) == [
        *(f"a.c [{flags}, N={n}]" for flags in ("-O3 -mfma", "") for n in (1, 2)),
        *("one", "two", "a", "b"),
    ]


def test_variables_in_paths(tmp_path):
    sources = ["$A.c", "${A}.c", "${NONE:-b}.c", "$x.c", "${EMPTY:-b}.c"]
    text = "kernels:\n" + "".join(f"  - source: '{source}'\n" for source in sources)
    report = read_only(tmp_path, text, env={"A": "a", "EMPTY": ""})
    assert list(rows(report)) == ["a.c", "a.c (2)", "b.c", "$x.c", "b.c (2)"]


def test_variables_in_flags_but_not_in_lines(tmp_path):
    entry = {"cflags": "-I${INC}", "libs": "-Wl,-rpath,${ORIGIN}", "setup": '(void)"${UNSET}"'}
    write_project(tmp_path, {"k.c": '#include "k.h"\n', "inc/k.h": RIGHT}, {**entry, **QUICK})
    assert validate(tmp_path, env={"INC": "inc"})["verdict"] == "pass"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("matrix: {dtpye: [f32, f64]}", "line 3: the matrix's 'dtpye' changes nothing"),
        ("matrix: [{cflags: -O1, requirse: avx2}]", "'requirse' changes nothing"),
        ("matrix: {dtype: []}", "'dtype' has no values"),
        ("matrix: [f32]", "a row of 'matrix' must be a mapping"),
        (f"matrix: {{a: &a {list(range(50))}, b: *a, c: *a}}", "125000 cells"),
        (f"call: '{'{v}' * 999}', matrix: {{v: [{'x' * 999}]}}", "up to 100000 bytes"),
        ("requires: avx512", "did you mean 'avx512f'?"),
        ("expect: crash", "'expect' is pass or fail"),
        ("source: '${NO_SUCH_VARIABLE}/k.c'", "line 3: the environment has no NO_SUCH_VARIABLE"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(tmp_path, entry, message):
    assert message in read_only(tmp_path, f"kernels:\n  - {{{entry}}}\n")["error"]


def endings(folder):
    cases = ET.parse(folder / "kassay-report/junit.xml").iter("testcase")
    return {case.get("name"): [child.tag for child in case] for case in cases}


def test_skips_and_known_faults(tmp_path):
    write_project(
        tmp_path,
        {"k.c": RIGHT, "known.c": WRONG, "broken.c": "#error\n"},
        {"name": "here", "requires": [platform.machine(), "cc"], **QUICK},
        {"name": "feature", "source": "broken.c", "requires": ABSENT, "build": "false"},
        {"name": "program", "source": "broken.c", "requires": "no-such-compiler"},
        {"name": "known", "source": "known.c", "expect": "fail", **QUICK},
        repair="touch repaired",
    )
    report = validate(tmp_path)
    assert list(rows(report).values()) == ["pass", "skipped", "skipped", "known_fault"]
    assert report["verdict"] == "pass" and ABSENT in report["kernels"][1]["cause"]
    summary = report["summary"]
    assert [summary[key] for key in ("skipped", "known_faults", "wrong")] == [2, 1, 0]
    assert summary["share_correct"] == 0.5
    assert list(endings(tmp_path).values()) == [[], *[["skipped"]] * 3]
    assert not (tmp_path / "repaired").exists()

    put(tmp_path, {"known.c": RIGHT})
    report = validate(tmp_path)
    assert report["verdict"] == "fail" and "remove 'expect: fail'" in report["kernels"][3]["cause"]
    assert endings(tmp_path)["known"] == ["failure"]
    put(tmp_path, {"known.c": "#error\n"})
    assert validate(tmp_path)["verdict"] == "error"


RELU = {"op": "relu", "dim": {"N": "1:2048"}, "sweep": {"N": [2048]}, **QUICK}


@pytest.mark.slow
def test_a_pull_request_gets_a_table_of_what_changed(tmp_path):
    kernel = {**RELU, "name": "{fn}", "call": "{fn}(x, out, N)", "max-time": 3}
    kernel["matrix"] = {"fn": ["same", "tuned", "mended", "added"]}
    write_project(tmp_path, {}, kernel)
    lead = '#include "still.h"\n' + relu("same")
    before = lead + relu("tuned", "40") + relu("mended", value="x[i]")
    commit(tmp_path, {"k.c": before, "still.h": "", ".gitignore": "kassay-report\n"})
    after = lead + relu("tuned") + relu("mended") + relu("added")
    put(tmp_path, {"k.c": after})
    gate = ("--baseline-rev", "main", "--require-speedup", "0.98")

    def states(report):
        return [kernel["bench"]["revision"]["state"] for kernel in report["kernels"]]

    report = validate(tmp_path, *gate)
    assert report["verdict"] == "pass"
    assert states(report) == ["unchanged", "changed", "was_wrong", "new"]
    assert (report["summary"]["correct_and_faster"], report["summary"]["unchanged"]) == (1, 1)
    page = (tmp_path / "kassay-report/report.md").read_text().replace("\\", "")
    assert page.index("speed improved") < page.index("unchanged since main")
    assert "new since main" in page and "k.c" in page and "still.h" not in page

    # The branch has moved, though no file has.
    commit(tmp_path, {})
    assert states(validate(tmp_path, *gate)) == ["unchanged"] * 4
    put(tmp_path, {"k.c": after.replace(relu("tuned"), relu("tuned", "40"))})
    report = validate(tmp_path, *gate)
    assert list(rows(report).values()) == ["pass", "fail", "pass", "pass"]


def test_the_projects_build_runs_once_and_before_the_journal_is_read(tmp_path):
    (project := tmp_path / "p").mkdir()
    build = f"pwd >>{tmp_path}/log; cc -O1 -shared -fPIC k.c -o libk.so"
    kernel = {**RELU, "source": "libk.so", "include": "k.h", "call": "f(x, out, N)", "build": build}
    write_project(project, {}, *({**kernel, "name": name, "max-time": 0.05} for name in "ab"))
    files = {"k.c": relu("f"), "k.h": "void f(const float *, float *, long);\n"}
    commit(project, {**files, ".gitignore": "*.so\n"})
    assert validate(project, "--baseline-rev", "HEAD")["summary"]["unchanged"] == 2
    assert len((tmp_path / "log").read_text().split()) == 2
    put(project, {"k.c": "#error Broken\n"})
    assert all("Broken" in kernel["cause"] for kernel in validate(project)["kernels"])
    put(project, {"k.c": relu("f", value="1")})
    assert validate(project)["summary"]["wrong"] == 2


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() == "aarch64", reason="the kernel would need no emulator")
def test_an_emulated_kernel_is_compared_but_not_timed(tmp_path):
    kernel = {**RELU, "name": "{fn}", "call": "{fn}(x, out, N)", "compile-commands": "."}
    write_project(tmp_path, {}, {**kernel, "matrix": {"fn": ["same", "tuned"]}})
    entry = {"directory": str(tmp_path), "file": "k.c", "command": "aarch64-linux-gnu-gcc -O2 k.c"}
    files = {"compile_commands.json": json.dumps([entry]), "k.c": relu("tuned", "2") + relu("same")}
    commit(tmp_path, files)
    put(tmp_path, {"k.c": relu("tuned") + relu("same")})
    report = validate(tmp_path, "--baseline-rev", "main", "--require-speedup", "0.98")
    assert (report["verdict"], report["summary"]["timed"]) == ("pass", 0)
    assert [k["bench"]["revision"]["state"] for k in report["kernels"]] == ["unchanged", "changed"]


def test_a_required_speedup_needs_something_to_compare(tmp_path):
    write_project(tmp_path, {"k.c": RIGHT})
    assert "needs --baseline-rev" in validate(tmp_path, "--require-speedup", "1")["error"]


@pytest.mark.parametrize(
    "text",
    [
        "style: 'false'\nkernels:\n  - name: größe # é\n",
        "style: 'false'\nkernels:\n  - name: größe",
        "kernels:\n- name: größe\n  op: add\n\n# Why.\nstyle: 'false'\n",
        "\ufeffkernels:\r\n    -   name: größe\r\nstyle: 'false'\r\n",
        "{style: 'false', kernels: [{name: größe}]}",
        "style: 'false'\nkernels: [\n  {name: größe},  # one\n]\n",
    ],
    ids=["plain", "no newline", "not last", "windows", "flow", "flow with a comma"],
)
def test_init_adds_to_a_file_and_keeps_the_rest(tmp_path, text):
    file = tmp_path / "kassay.yaml"
    file.write_bytes(text.encode())
    given = ("k.c", "--op", "add", "--call", ENTRY["call"], "--dim", "N=1:8")
    assert "--add" in run("init", *given, cwd=tmp_path).stderr
    assert run_json("init", "--add", *given, cwd=tmp_path)["verdict"] == "pass"
    assert list(rows(validate(tmp_path))) == ["größe", "k.c"]
    now = file.read_bytes().decode()
    kept = next(i for i in range(len(text) + 1) if text[i : i + 1] != now[i])
    assert now.endswith(text[kept:]) and "# Why.\n-" not in now


def test_init_add_starts_a_file_and_never_spoils_one(tmp_path):
    put(tmp_path, {"k.c": RIGHT})
    given = ("--add", "k.c", "--op", "add", "--call", ENTRY["call"], "--effort", "quick")
    for _ in range(2):
        assert run("init", *given, "--no-steer", cwd=tmp_path).returncode == 0
    assert rows(validate(tmp_path)) == {"k.c": "pass", "k.c (2)": "pass"}
    before = (tmp_path / "kassay.yaml").read_text()
    assert "no file matches" in run("init", *given, "*.cpp", cwd=tmp_path).stderr
    assert run("init", "--add", cwd=tmp_path).returncode == 2
    assert (tmp_path / "kassay.yaml").read_text() == before
