"""Tells `kassay validate` which files a kernel reads, so that it is judged again if one changes."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sys
import sysconfig
from typing import Any

from ._bridge import entry

# Each has hundreds of modules, and installing it again rewrites its first.
INSIDE_FRAMEWORK = re.compile(
    r"-packages/(torch|numpy|jax|jaxlib|numba|llvmlite|triton|scipy|sympy|mpmath)/(?!__init__\.py$)"
)


def note_inputs() -> None:
    """From now on: all Python code but the standard library's, and any file of the project."""
    if "KASSAY_INPUTS_FILE" not in os.environ:
        return
    note, standard = entry("note_input"), sysconfig.get_path("stdlib") + os.sep
    project, seen = os.path.join(os.getcwd(), ""), set[str]()

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        with contextlib.suppress(ValueError):
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
        known = path in seen or INSIDE_FRAMEWORK.search(path) or "__pycache__" in path
        seen.add(path)
        if known or arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        wanted = path.endswith(".py") or (path.startswith(project) and project != os.sep)
        if wanted and ("-packages/" in path or not path.startswith(standard)):
            note(os.fsencode(path))

    note(os.fsencode(sys.executable))
    # A warm interpreter has read these already.
    for module in list(sys.modules.values()):
        path = vars(module).get("__file__") if type(module) is type(sys) else None
        if isinstance(path, str) and os.path.isabs(path) and not INSIDE_FRAMEWORK.search(path):
            hear("open", (path, "r", os.O_RDONLY))
    sys.addaudithook(hear)
