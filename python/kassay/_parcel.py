"""Sends a callable to a worker.

pickle names a function and imports it again, which fails for a lambda, a closure, and anything
defined in a script or a notebook. Those travel by value here.
"""

from __future__ import annotations

import builtins
import importlib
import importlib.machinery
import marshal
import pickle
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from ._calling import describe
from ._native import KassayError

FUNCTION_PARTS = ("__defaults__", "__kwdefaults__", "__annotations__", "__qualname__", "__dict__")
CLASS_PARTS = ("__dict__", "__weakref__", "_abc_impl", "_backward_cls")


def _is_findable(module: str) -> bool:
    """Whether a new process with this one's path would import the same module."""
    root = module.partition(".")[0]
    loaded = getattr(sys.modules.get(root), "__spec__", None)
    if root == "__main__" or loaded is None or module not in sys.modules:
        return False
    if loaded.origin in ("built-in", "frozen"):
        return True
    found = importlib.machinery.PathFinder.find_spec(root)
    return found is not None and found.origin == loaded.origin


def _has_public_name(value: Any) -> bool:
    if not _is_findable(value.__module__ or ""):
        return False
    found: object = sys.modules[value.__module__]
    for part in value.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is value


def _global_names(code: types.CodeType) -> set[str]:
    inner = [_global_names(item) for item in code.co_consts if isinstance(item, types.CodeType)]
    return set(code.co_names).union(*inner)


def _make_function(code: bytes, namespace: dict[str, Any], cells: Any) -> types.FunctionType:
    namespace.setdefault("__builtins__", builtins)
    return types.FunctionType(marshal.loads(code), namespace, closure=cells)


def _fill_function(function: types.FunctionType, state: Any) -> None:
    used, parts = state
    function.__globals__.update(used)
    _set_attributes(function, parts)


def _set_attributes(target: object, parts: dict[str, Any]) -> None:
    for name, value in parts.items():
        setattr(target, name, value)


def _make_cell() -> types.CellType:
    return types.CellType()


def _make_class(name: str, bases: tuple[type, ...]) -> type:
    return types.new_class(name, bases)


def _import(name: str, submodules: list[str]) -> types.ModuleType:
    for submodule in submodules:
        importlib.import_module(submodule)
    return importlib.import_module(name)


def _triton_jit(function: types.FunctionType) -> object:
    return importlib.import_module("triton").jit(function)


class _Packer(pickle.Pickler):
    """Contents follow as state, after the object itself, so that cycles work."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.namespaces: dict[int, dict[str, Any]] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, types.ModuleType):
            return _import, (value.__name__, [])
        if kind is types.CellType:
            parts = {} if value == types.CellType() else {"cell_contents": value.cell_contents}
            return _make_cell, (), parts, None, None, _set_attributes
        if kind in (staticmethod, classmethod):
            return kind, (value.__func__,)
        if kind is property:
            return kind, (value.fget, value.fset, value.fdel)
        if kind.__name__ in ("JITFunction", "InterpretedFunction"):
            return _triton_jit, (value.fn,)
        if kind is types.FunctionType and not _has_public_name(value):
            return self._function(value)
        if isinstance(value, type) and not _is_findable(value.__module__):
            parts = {key: item for key, item in vars(value).items() if key not in CLASS_PARTS}
            made = value.__name__, value.__bases__
            return _make_class, made, parts, None, None, _set_attributes
        return NotImplemented

    def _function(self, function: types.FunctionType) -> Any:
        home, code = function.__globals__, function.__code__
        namespace = self.namespaces.setdefault(id(home), {"__name__": home.get("__name__")})
        names = _global_names(code)
        used = {name: home[name] for name in names if name in home}
        for name, module in used.items():
            if isinstance(module, types.ModuleType):
                used[name] = _Package(module.__name__, names)
        parts = {part: getattr(function, part) for part in FUNCTION_PARTS}
        made = marshal.dumps(code), namespace, function.__closure__
        return _make_function, made, (used, parts), None, None, _fill_function


class _Package:
    """A module with those of its submodules that some code names, as `import a.b` leaves it."""

    def __init__(self, name: str, names: set[str]) -> None:
        self.name = name
        self.submodules = sorted(f"{name}.{n}" for n in names if f"{name}.{n}" in sys.modules)

    def __reduce__(self) -> tuple[Any, ...]:
        return _import, (self.name, self.submodules)


def pack(function: Callable[..., Any], path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump((sys.version_info[:2], sys.path), file)
        try:
            _Packer(file).dump(function)
        except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
            raise KassayError(
                f"cannot send {describe(function)} to a worker: {error}; define it in a module "
                "that can be imported, or leave out isolate=True"
            ) from error


def unpack(path: str) -> Callable[..., Any]:
    with open(path, "rb") as file:
        version, folders = pickle.load(file)
        if version != sys.version_info[:2]:
            raise KassayError(
                f"a callable from Python {version[0]}.{version[1]} cannot run in {sys.executable}; "
                "pass its file and call= instead"
            )
        sys.path += [folder for folder in folders if folder not in sys.path]
        function: Callable[..., Any] = pickle.load(file)
        return function
