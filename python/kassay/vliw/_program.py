"""Programs as Python builds them, and as the C library reads them."""

from __future__ import annotations

import contextlib
import json
import operator
import os
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Literal, Tuple  # noqa: UP035

from .._native import KassayError

Engine = Literal["alu", "valu", "load", "store", "flow", "debug"]
Instruction = Dict[Engine, List[Tuple[Any, ...]]]  # noqa: UP006 (evaluated, also on Python 3.8)

#: A Machine takes its limits from here when it is made. The one for debug is not enforced.
SLOT_LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1, "debug": 64}
VLEN = 8
N_CORES = 1
SCRATCH_SIZE = 1536

ENGINES = ("alu", "valu", "load", "store", "flow")


@dataclass
class DebugInfo:
    """Names for the scratch: address to (name, length)."""

    scratch_map: dict[int, tuple[str, int]]


def _plain(value: Any) -> object:
    """What stands in JSON for a value it lacks: NumPy's integers, other containers, odd keys."""
    with contextlib.suppress(TypeError):
        return operator.index(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) or hasattr(value, "__array__"):
        with contextlib.suppress(TypeError):
            return list(value)
    return repr(value)


def encode(instrs: object, debug_info: DebugInfo | None) -> bytes:
    """The program as JSON."""
    scratch_map = getattr(debug_info, "scratch_map", None) or {}
    names = {int(at): (str(name), length) for at, (name, length) in scratch_map.items()}
    return json.dumps(
        {"instrs": instrs, "scratch_map": names},
        separators=(",", ":"),
        default=_plain,
        skipkeys=True,
        check_circular=False,
    ).encode()


@contextlib.contextmanager
def _imports_beside(path: Path) -> Iterator[None]:
    """Lets a file import its neighbours, and this package as `problem` if it has none."""
    stand_in = "problem" not in sys.modules and not (path.parent / "problem.py").exists()
    sys.path.insert(0, str(path.parent))
    if stand_in:
        sys.modules["problem"] = sys.modules[__name__.rpartition(".")[0]]
    try:
        yield
    finally:
        if stand_in:
            sys.modules.pop("problem", None)
        with contextlib.suppress(ValueError):
            sys.path.remove(str(path.parent))


def _build_file(path: Path, height: int, rounds: int, batch: int) -> tuple[Any, DebugInfo | None]:
    # Compiled afresh: cached bytecode misses an edit made within the same second.
    module = types.ModuleType("kassay_builder")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with _imports_beside(path):
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
        if not hasattr(module, "KernelBuilder"):
            raise KassayError(f"{path} has no class named KernelBuilder")
        return build(module.KernelBuilder, height, rounds, batch)


def _read_file(path: Path) -> tuple[Any, DebugInfo | None]:
    program = json.loads(path.read_bytes())
    if isinstance(program, dict):
        return program.get("instrs"), DebugInfo(program.get("scratch_map") or {})
    return program, None


def build(builder: Any, height: int, rounds: int, batch: int) -> tuple[Any, DebugInfo | None]:
    """The bundles and names from a builder, its class, a .py file that has one, or a JSON file."""
    if isinstance(builder, (str, os.PathLike)):
        path = Path(builder).absolute()
        if path.suffix.lower() == ".py":
            return _build_file(path, height, rounds, batch)
        return _read_file(path)
    if isinstance(builder, type) or not hasattr(builder, "build_kernel"):
        builder = builder()
    builder.build_kernel(height, 2 ** (height + 1) - 1, batch, rounds)
    return builder.instrs, builder.debug_info() if hasattr(builder, "debug_info") else None
