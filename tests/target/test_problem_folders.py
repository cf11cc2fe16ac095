"""What is refused of a problem's folder before any Python starts."""

import pytest
from support import run_json

BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join([f'*{a}'] * 8)}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)
)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"s.py": ""}, "a folder with task.yml goes with a .py file"),
        ({"s.py": "", "task.yml": "tests: ["}, "task.yml, line 2"),
        ({"s.py": "", "task.yml": BOMB}, "more than 20000 values"),
        ({"s.py": "", "task.yml": "a: &a [*a]"}, "or 16 levels"),
        ({"s.py": "", "task.yml": "files: []"}, "have no reference.py"),
        ({"s.json": '{"definition": "../x"}'}, 'the name of a "definition"'),
        ({"s.json": '{"definition": "x"}'}, "has no definition for x"),
        ({"s.json": "{}", "definition.json": "{}"}, "cannot read ./workload.jsonl"),
    ],
)
def test_a_folder_that_is_no_problem_is_refused(tmp_path, files, said):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert said in run_json("check", next(iter(files)), "--problem", ".", cwd=tmp_path)["error"]


def test_a_trace_needs_a_folder(tmp_path):
    (tmp_path / "s.py").write_text("")
    result = run_json("check", "s.py", "--problem", "s.py", "--trace", "t", cwd=tmp_path)
    assert "--trace needs" in result["error"]
