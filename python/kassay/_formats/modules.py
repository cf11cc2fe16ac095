"""Imports a problem's and a solution's modules. On the processor, code that only names CUDA as its
device is rewritten as it is compiled, so that it costs nothing as it runs."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import types
from pathlib import Path
from typing import Any

from .._loading import explain
from .._native import KassayError
from .._problem_cost import torch

STAND_IN = "__kassay_cuda__"


class _Cuda:
    """torch.cuda, as far as the processor can stand in for it."""

    IDLE = ("synchronize", "empty_cache", "manual_seed", "manual_seed_all", "set_device")

    def __getattr__(self, name: str) -> Any:
        return (lambda *_, **__: None) if name in self.IDLE else getattr(torch.cuda, name)

    def is_available(self) -> bool:
        return True

    def device(self, _: object) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


class _OnProcessor(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str) and re.fullmatch(r"cuda(:\d+)?", node.value):
            node.value = "cpu"
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr == "is_cuda":
            node.attr = "is_cpu"
        elif node.attr == "cuda" and getattr(node.value, "id", "") == "torch":
            return ast.copy_location(ast.Name(STAND_IN, ast.Load()), node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "cuda":
            node.func.attr, node.args, node.keywords = "cpu", [], []
        return node


class _Loader(importlib.machinery.SourceFileLoader):
    """It neither reads nor leaves bytecode, which would be for one device."""

    on_processor = False

    def get_code(self, fullname: str) -> types.CodeType:
        tree = ast.parse(self.get_data(self.path), self.path)
        if self.on_processor:
            tree = ast.fix_missing_locations(_OnProcessor().visit(tree))
        return compile(tree, self.path, "exec", dont_inherit=True)


class Modules:
    """Finds the modules in `files` by their names there, and all others below `folder`."""

    def __init__(self, device: str, files: dict[str, str], folder: Path | None = None) -> None:
        self.on_processor, self.files, self.folder = device == "cpu", files, folder
        if self.on_processor:
            setattr(builtins, STAND_IN, _Cuda())
            os.environ.setdefault("TRITON_INTERPRET", "1")
        if folder:
            sys.path.insert(0, str(folder))
        for name in files:
            sys.modules.pop(name, None)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self.files:
            found = importlib.util.spec_from_file_location(name, os.path.abspath(self.files[name]))
        elif self.folder:
            found = importlib.machinery.PathFinder.find_spec(name, path)
            own = rf"{re.escape(str(self.folder))}/.*\.py"
            found = found if found and re.fullmatch(own, str(found.origin)) else None
        else:
            found = None
        if not found:
            return None
        loader = found.loader = _Loader(name, str(found.origin))
        loader.on_processor = self.on_processor
        return found

    def member(self, module: str, name: str, label: str) -> Any:
        """`label` names the module in messages."""
        try:
            loaded = importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise KassayError(f"cannot load {label}: {explain(error)}") from error
        if not callable(getattr(loaded, name, None)):
            raise KassayError(f"{label} does not define {name}")
        return getattr(loaded, name)


def keep_source(name: str, text: str) -> Path:
    """As a file in this kernel's own folder, since compilers and Triton read files. One that has
    not changed keeps its time, or it would be built again."""
    path, data = Path(os.environ["KASSAY_SCRATCH"], name), text.encode(errors="surrogatepass")
    if not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{os.getpid()}")
        fresh.write_bytes(data)
        fresh.replace(path)
    return path
