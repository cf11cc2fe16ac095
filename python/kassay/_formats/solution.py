"""A solution of SOL-ExecBench or FlashInfer-Bench: one JSON file that holds its sources."""

from __future__ import annotations

import json
import os
from pathlib import Path, PurePosixPath
from typing import Any

from .._frameworks import require
from .._loading import explain
from .._native import KassayError
from .modules import Modules, keep_source

HOST_SOURCES = (".cpp", ".cc", ".cxx", ".c")
GPU_LANGUAGES = {"cuda", "cuda_cpp", "cute_dsl", "cutile", "cutlass", "cudnn", "cudnn_frontend"}
GPU_LANGUAGES |= {"cublas", "tilelang"}


class Solution:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            given = json.loads(Path(path).read_bytes())
            self.name, self.spec = str(given["name"]), given["spec"]
            self.file, self.function = self.spec["entry_point"].split("::")
            self.languages = {*self.spec.get("languages", []), self.spec.get("language")}
            self.sources = {str(one["path"]): one.get("content") for one in given["sources"]}
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise KassayError(
                f'{path}: expected "name", "sources" and "spec", with an "entry_point" of the form '
                f"FILE::FUNCTION ({explain(error)})"
            ) from None
        for name in map(PurePosixPath, self.sources):
            if name.is_absolute() or ".." in name.parts or not name.name:
                raise KassayError(f"{path}: the source {name} would lie outside its folder")
        if self.file not in self.sources:
            raise KassayError(
                f"{path}: the entry point's file {self.file} is not among its sources"
            )
        self.fills_outputs = bool(self.spec.get("destination_passing_style", True))

    def check_device(self, device: str) -> None:
        names = self.languages & GPU_LANGUAGES
        if any(name.endswith(".cu") for name in self.sources):
            names = names or {"CUDA"}
        elif not self.file.endswith(".py"):
            return  # SOL-ExecBench has no name for plain C++
        if names and device == "cpu":
            raise KassayError(f"{self.path} is written in {min(names)}, which needs a GPU")

    def _build(self, folder: Path) -> Any:
        host = [str(folder / name) for name in self.sources if name.endswith(HOST_SOURCES)]
        cuda = [str(folder / name) for name in self.sources if name.endswith(".cu")]
        usual = "torch" if "languages" in self.spec else "tvm-ffi"
        if (self.spec.get("binding") or usual) == "tvm-ffi":
            built = require("tvm_ffi.cpp", self.path).build(
                name="solution",
                cpp_files=host,
                cuda_files=cuda,
                extra_include_paths=[str(folder)],
                extra_ldflags=["-lcuda", "-lcublas"] if cuda else [],
            )
            return require("tvm_ffi", self.path).load_module(built)
        options = self.spec.get("compile_options") or {}
        cutlass = os.environ.get("CUTLASS_DIR", "/usr/local/cutlass")
        return require("torch.utils.cpp_extension", self.path).load(
            "solution",
            host + cuda,
            extra_cflags=options.get("cflags"),
            extra_cuda_cflags=options.get("cuda_cflags", ["-O3", "--use_fast_math"]),
            extra_ldflags=options.get("ld_flags", ["-lcuda"] if cuda else []),
            extra_include_paths=[
                str(folder),
                f"{cutlass}/include",
                f"{cutlass}/tools/util/include",
            ],
        )

    def load(self, device: str) -> Any:
        folder = Path(os.environ["KASSAY_SCRATCH"], "sources")
        try:
            for name, text in self.sources.items():
                beside = Path(self.path).parent / name
                keep_source(f"sources/{name}", beside.read_text() if text is None else text)
            if not self.file.endswith(".py"):
                return getattr(self._build(folder), self.function)
        except KassayError:
            raise
        except Exception as error:
            raise KassayError(f"cannot build {self.path}: {explain(error)}") from error
        module = self.file.removesuffix(".py").replace("/", ".")
        files = {} if "." in module else {module: str(folder / self.file)}
        return Modules(device, files, folder).member(module, self.function, self.path)
