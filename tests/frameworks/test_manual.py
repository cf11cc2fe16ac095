"""The pages that take a newcomer through PyTorch kernels. tests/project runs the other pages."""

import os
import sys
from pathlib import Path

import pytest
from manual import NEED_PYTORCH, fenced, script_of
from support import BUILD, ROOT, tool

SHOWN = {
    "start-triton.md": "fails only when x_1 is not a power of two",
    "start-grader.md": "1 of 3 kernels correct",
}


@pytest.mark.parametrize("page", NEED_PYTORCH, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "page.py").write_text(fenced(page, "python"))
    env = {
        "PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT}/python:{ROOT}/examples/python",
    }
    output = tool("bash", "-exc", f"{script_of(page)}python page.py", cwd=tmp_path, env=env)
    assert SHOWN[page.name] in output and SHOWN[page.name] in page.read_text()
    lines = [
        line.rpartition(": ")[2].strip() for line in output.splitlines() if "should be" in line
    ]
    assert lines and len(set(lines)) == len(lines), "no finding is said twice"
