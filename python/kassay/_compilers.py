"""Kernels that compile for each shape: how to tell one, and how to be fair to torch.compile."""

from __future__ import annotations

import contextlib
import gc
import re
import sys
import types
from pathlib import Path
from typing import Any

from ._spec import Spec

COMPILERS = re.compile(r"\b(triton|tilelang|helion|cutlass|torch\.compile|torch\._dynamo)\b")
NO_LIMIT = 1 << 30
IMPORTS = re.compile(r"^[ \t]*(?:import|from)[ \t]+(\w[\w.]{0,200})", re.MULTILINE)


def mentions_compiler(spec: Spec) -> bool:
    """In the line, its files, or the modules beside those that they import."""
    files = [Path(path).resolve() for path in spec.files]
    for file in files:
        text = file.read_text(errors="replace")
        if COMPILERS.search(text):
            return True
        beside = {file.parent / f"{name.replace('.', '/')}.py" for name in IMPORTS.findall(text)}
        files += [module for module in beside if module not in files and module.is_file()]
    return bool(COMPILERS.search(spec.line))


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
        if {"torch", "compile"} <= set(value.__code__.co_names):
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
    limits = {"cache_size_limit": NO_LIMIT, "accumulated_cache_size_limit": NO_LIMIT}
    return dynamo.config.patch(limits) if dynamo else contextlib.nullcontext()


def spare_compiler() -> None:
    """PyTorch's rules for shapes import its compiler, which takes a second, only to hide from it.
    They remember having done so, and a process that will never compile can say that they have."""
    if "torch._dynamo" in sys.modules:
        return
    gc.unfreeze()
    for wrapper in gc.get_referrers(sys.modules["torch"]._disable_dynamo(len).__code__):
        for cell in getattr(wrapper, "__closure__", None) or ():
            if isinstance(rule := cell.cell_contents, types.FunctionType):
                setattr(rule, "__dynamo_disable", rule)
    gc.freeze()


def forget_shapes(function: object) -> None:
    """Having met several shapes, torch.compile makes slower code that suits them all."""
    if (dynamo := sys.modules.get("torch._dynamo")) and compiles_per_shape(function):
        dynamo.reset()
