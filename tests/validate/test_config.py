"""kassay.yaml, as people write it."""

import pytest
from validate_support import RIGHT, validate

ENTRY = "kernels:\n  - source: k.c\n    op: add\n    call: f(a, b, out, N)\n    dim: N=1:8\n"
LAUGHS = "defaults:\n  set: [&a0 [" + "x" * 90000 + "], " + ", ".join(["*a0"] * 2000) + "]\n"


def load(folder, text, encoding="utf-8"):
    (folder / "k.c").write_text(RIGHT)
    (folder / "kassay.yaml").write_bytes(text.encode(encoding))
    return validate(folder)


def names(folder, text):
    """A failing style check stops the run once the file has been read."""
    return [kernel["name"] for kernel in load(folder, "style: 'false'\n" + text)["kernels"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ENTRY + "    basline: g()\n", "line 6: unknown key 'basline'; did you mean 'baseline'?"),
        ("repiar: x\n" + ENTRY, "line 1: unknown key 'repiar'; did you mean 'repair'?"),
        ("style: {check: a, fixx: b}\n" + ENTRY, "did you mean 'fix'?"),
        ("op: add\n" + ENTRY, "belongs in an entry of 'kernels'"),
        ("kernels:\n  - {call: f(a, b), op: add}\n", "a value with a comma needs quotes"),
        (ENTRY + "    op: mul\n", "line 6: 'op' is given twice"),
        (ENTRY + "    inplace: maybe\n", "true or false"),
        (ENTRY + "    baseline:\n", "'baseline' has no value"),
        ("kernels:\n\t- op: add\n", "not tabs"),
        ("kernels:\n  - source: *.c\n", "needs quotes"),
        ("kernels:\n  - source: none/*.c\n", "no file matches 'none/*.c'"),
        ("kernels: [{name: a}, {name: a}]", "two kernels are named 'a'"),
        (ENTRY.replace("op: ", "op:\xa0"), "a plain space follows"),
        ("kernels: []", "lists no kernel"),
        ("", "has no 'kernels'"),
        (ENTRY + "---\n" + ENTRY, "a second document"),
        ("kernels: " + "[" * 100000, "nested more than 16 deep"),
        ("kernels: [&a {<<: *a}]", "merges itself"),
        (LAUGHS + ENTRY, "a kernel may have 1000 values"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_named(tmp_path, text, message):
    assert message in load(tmp_path, text)["error"]
    assert not (tmp_path / "kassay-report").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    report = load(tmp_path, (ENTRY + "    name: größe\n").replace("\n", "\r\n"), encoding)
    assert report["verdict"] == "pass" and report["kernels"][0]["name"] == "größe"


def test_defaults_merges_and_lists(tmp_path):
    text = """
defaults: {op: add, call: "f(a, b, out, N)", dim: {N: [3, 5]}, cflags: [-O1, -Wall]}
kernels:
  - &first {source: k.c, inplace: yes}
  - {<<: *first, inplace: false, dim: [N=7]}
"""
    kernels = load(tmp_path, text)["kernels"]
    assert [kernel["name"] for kernel in kernels] == ["k.c", "k.c (2)"]
    covered = [kernel["check"]["covered"] for kernel in kernels]
    assert [(c["dims"]["N"], c["inplace"]) for c in covered] == [([3, 5], True), ([7, 7], False)]


def test_globs(tmp_path):
    for name in "g/b.c", "g/a.c", "g/shared.c", "g/deep/er/c.c":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    text = "kernels: [{source: [g/*.c, g/shared.c], name: 'v-{stem}'}]"
    assert names(tmp_path, text) == ["v-a", "v-b"]
    assert names(tmp_path, "kernels: [{source: g/**/?.c}]") == ["g/a.c", "g/b.c", "g/deep/er/c.c"]


def test_paths_start_from_the_file_and_out_from_the_caller(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    load(project, "test: test -f k.c\n" + ENTRY)
    assert validate(tmp_path, "project", "--out", "here")["verdict"] == "pass"
    assert (tmp_path / "here/report.html").exists()
