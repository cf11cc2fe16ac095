"""What a worker does to itself before it runs any of a kernel's code. See src/target/cell.h."""

from __future__ import annotations

import fcntl
import importlib
import os
import sys
import types
from pathlib import Path
from typing import Any

from ._bridge import attempt, strings

AWAITING_BUILD = "kassay-awaits"  # as in src/base/marks.h


class FileBaton:
    """Stands in for PyTorch's lock on an extension's folder. That one is a file, which a killed
    build leaves behind, and every later run then waits for ever. Linux releases this one."""

    def __init__(self, lock_file_path: str, *_: Any, **__: Any) -> None:
        self.folder, self.held = os.path.dirname(lock_file_path) or ".", -1

    def try_acquire(self) -> bool:
        """Waits, and so always builds: Ninja knows whether the last holder finished."""
        self.held = os.open(self.folder, os.O_RDONLY)
        name = Path(f"/proc/self/task/{os.getpid()}/comm")
        try:
            fcntl.flock(self.held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            usual = name.read_bytes().rstrip(b"\n")
            name.write_text(AWAITING_BUILD)
            fcntl.flock(self.held, fcntl.LOCK_EX)
            name.write_bytes(usual)
        except OSError:
            pass  # a file system without locks
        return True

    def release(self) -> None:
        os.close(self.held)


def _replace_baton() -> None:
    name = "torch.utils.file_baton"
    module = sys.modules.setdefault(name, types.ModuleType(name))
    for user in (module, sys.modules.get("torch.utils.cpp_extension", module)):
        vars(user)["FileBaton"] = FileBaton


def _claim_shared_memory(claims: str) -> None:
    """multiprocessing leaves it to a process of its own to remove blocks, which dies with this."""
    module: Any = importlib.import_module("_posixshmem")
    shm_open = module.shm_open

    def claiming(path: str, flags: int, mode: int = 0o777) -> int:
        file: int = shm_open(path, flags, mode)
        if flags & os.O_CREAT and flags & os.O_EXCL:
            Path(claims, "shm." + path.lstrip("/")).touch()
        return file

    module.shm_open = claiming


def _interpreter_rules() -> list[str]:
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    library = os.environ["KASSAY_LIBRARY"]
    return [f"tools={path}" for path in (*prefixes, *sys.path, library) if path]


def enter(rules: list[str]) -> None:
    """Follows the words of src/sandbox/rules.h. A process that was forked from a warm interpreter
    may do so too, while it has one thread. Raises KassayError if it cannot be confined."""
    if not rules:
        return
    for key, _, value in (rule.partition("=") for rule in rules):
        name, assigns, setting = value.partition("=")
        if key == "claims":
            _claim_shared_memory(value)
        elif key == "env" and assigns:
            os.environ[name] = setting
        elif key == "env":
            os.environ.pop(name, None)
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None
    _replace_baton()
    attempt("rules_follow", strings([*rules, *_interpreter_rules()]))
