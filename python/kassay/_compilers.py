"""Kernels that compile for each shape: how to tell one, and how to be fair to torch.compile."""

from __future__ import annotations

import contextlib
import re
import sys
import types
from pathlib import Path
from typing import Any

from ._spec import Spec

COMPILERS = re.compile(r"\b(triton|tilelang|helion|cutlass|torch\.compile|torch\._dynamo)\b")


def mentions_compiler(spec: Spec) -> bool:
    texts = [spec.line, *(Path(path).read_text(errors="replace") for path in spec.files)]
    return any(COMPILERS.search(text) for text in texts)


def _reaches_compiler(value: object, seen: set[int], depth: int) -> bool:
    if id(value) in seen or depth < 0:
        return False
    seen.add(id(value))
    if isinstance(value, types.ModuleType):
        return bool(COMPILERS.match(value.__name__))
    if COMPILERS.match(type(value).__module__):
        return True
    if isinstance(value, types.FunctionType):
        # torch.compile marks the function that it returns.
        if any(key.startswith("_torchdynamo") for key in vars(value)):
            return True
        reached = [value.__globals__.get(name) for name in value.__code__.co_names]
        reached += [c.cell_contents for c in value.__closure__ or () if c != types.CellType()]
    elif callable(value):
        parts = ("func", "__func__", "__self__", "forward", "backward")
        reached = [getattr(value, part, None) for part in parts]
    else:
        return False
    return any(_reaches_compiler(item, seen, depth - 1) for item in reached)


def compiles_per_shape(function: object) -> bool:
    """Whether a callable leads to a compiler that specialises on shapes."""
    return _reaches_compiler(function, set(), 6)


def allow_recompiling() -> Any:
    """A context in which torch.compile does not give up after a few shapes, and quietly run the
    original function in place of the kernel."""
    dynamo = sys.modules.get("torch._dynamo")
    return dynamo.config.patch(cache_size_limit=256) if dynamo else contextlib.nullcontext()


def forget_shapes(function: object) -> None:
    """Having met several shapes, torch.compile makes slower code that suits them all."""
    if (dynamo := sys.modules.get("torch._dynamo")) and compiles_per_shape(function):
        dynamo.reset()
