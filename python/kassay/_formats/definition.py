"""SOL-ExecBench's format, and FlashInfer-Bench's, which is nearly a subset of it."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._example_files import read_tensors
from .._loading import explain
from .._native import KassayError
from .._problem_cost import torch
from .._spec import Spec, WrongResult
from . import values
from .folder import Assessment, Folder, Function
from .modules import Modules, keep_source
from .solution import Solution
from .tolerance import Tolerance

REFERENCE = "kassay_reference"
LOW_BIT_MATCHED_RATIO = 0.95  # FlashInfer-Bench's, for its moe_fp8_block_scale problems


def _dtype(declared: dict[str, Any]) -> Any:
    name = {"float4_e2m1": "float4_e2m1fn_x2"}.get(declared["dtype"], declared["dtype"])
    if not isinstance(getattr(torch, name, None), torch.dtype):
        raise KassayError(f"this PyTorch has no type {name}")
    return getattr(torch, name)


class Definition(Folder):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        path = self.layout["definition"]
        try:
            given = self.given = json.loads(Path(path).read_bytes())
            self.name, self.axes = given["name"], given["axes"]
            self.declared, self.results = dict(given["inputs"]), dict(given["outputs"])
            source = keep_source(f"{REFERENCE}.py", given["reference"])
            path = self.layout["workloads"]
            lines = [
                json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line.strip()
            ]
            self.is_flashinfer = any("workload" in line for line in lines)
            self.workloads = [line.get("workload", line) for line in lines]
            for workload in self.workloads:
                workload["axes"] |= self.sizes
            self.check_sizes([name for name, axis in self.axes.items() if axis["type"] == "var"])
            self.tolerance = str(self._tolerance(self.chosen or 0))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise KassayError(f"cannot read {path}: {explain(error)}") from None
        if given.get("op_type") == "sampling":
            raise KassayError(f"{self.name} samples at random, so it has no one right answer")
        self.modules = Modules(self.device, {REFERENCE: str(source)})

    def _member(self, name: str) -> Any:
        return self.modules.member(REFERENCE, name, f"the reference of {self.name}")

    def _tolerance(self, index: int) -> Tolerance:
        if self.is_flashinfer:
            share = LOW_BIT_MATCHED_RATIO if "moe_fp8_block_scale" in self.name else 1
            return Tolerance(required_matched_ratio=share, adds=False)
        stated = self.workloads[index].get("tolerance") or {}
        return Tolerance(**{key: stated[key] for key in Tolerance._fields if key in stated})

    def _sizes(self, index: int) -> dict[str, int]:
        sizes = {name: axis["value"] for name, axis in self.axes.items() if axis["type"] == "const"}
        sizes |= self.workloads[index]["axes"]
        for name, axis in self.axes.items():
            if axis["type"] == "expr":
                sizes[name] = int(eval(axis["expression"], {"__builtins__": {}}, sizes))
        return sizes

    def _shape(self, index: int, declared: dict[str, Any]) -> list[int]:
        sizes = self._sizes(index)
        return [int(sizes.get(axis, axis)) for axis in declared["shape"] or []]

    def _wanted(self, index: int, name: str) -> tuple[values.Wanted, values.Meaning]:
        declared = self.declared[name]
        shape, said = self._shape(index, declared), declared.get("description") or ""
        wanted = values.Wanted(name, shape, _dtype(declared), said, self.device)
        return wanted, values.PLAIN if self.is_flashinfer else values.meaning_by_name(wanted)

    def _source(self, index: int, name: str) -> dict[str, Any]:
        source: dict[str, Any] = self.workloads[index]["inputs"].get(name, {"type": "random"})
        return source

    def _stored(self, source: dict[str, Any], wanted: values.Wanted) -> Any:
        folder, _, name = source["path"].rpartition("/")
        path = os.path.join(self.layout["blobs"].get(folder, folder), name)
        tensor = read_tensors(path, "torch", self.device).get(source["tensor_key"])
        if tensor is None or list(tensor.shape) != wanted.shape or tensor.dtype != wanted.dtype:
            raise KassayError(
                f"{path} has no {source['tensor_key']} of {wanted.dtype}{wanted.shape}"
            )
        return tensor

    def generate(self, index: int, draw: int) -> list[Any]:
        sources = {name: self._source(index, name) for name in self.declared}
        made = {name: one["value"] for name, one in sources.items() if one["type"] == "scalar"}
        if any(one["type"] == "custom" for one in sources.values()):
            make = self._member(self.given["custom_inputs_entrypoint"])
            custom = make(self._sizes(index) | made, torch.device(self.device))
        for name, source in sources.items():
            wanted, meaning = self._wanted(index, name)
            if source["type"] == "custom":
                value = custom[name]
                made[name] = value.to(self.device) if torch.is_tensor(value) else value
            elif source["type"] == "safetensors":
                made[name] = self._stored(source, wanted)
            elif source["type"] == "random":
                value = values.draw(wanted, meaning)
                made[name] = value.item() if self.declared[name]["shape"] is None else value
        return [made[name] for name in self.declared]

    def names(self, index: int) -> list[str]:
        return list(self.declared)

    def is_noise(self, index: int, position: int) -> bool | None:
        name = list(self.declared)[position]
        is_drawn = self._source(index, name)["type"] == "random"
        return self._wanted(index, name)[1].is_noise if is_drawn else None

    @functools.cached_property
    def _solution(self) -> Solution:
        return Solution(self.spec.files[0])

    def solution_name(self) -> str:
        return self._solution.name

    def check_solution(self) -> None:
        self._solution.check_device(self.device)

    def buffers(self, index: int) -> list[Any]:
        """SOL-ExecBench promises zeros, and FlashInfer-Bench nothing."""
        made = []
        for declared in self.results.values() if self._solution.fills_outputs else []:
            dtype = _dtype(declared)
            fill = (torch.nan if dtype.is_floating_point else 1) if self.is_flashinfer else 0
            made.append(
                torch.full(self._shape(index, declared), fill, dtype=dtype, device=self.device)
            )
        return made

    def _listed(self, result: Any) -> list[Any]:
        if isinstance(result, dict):
            result = [result[name] for name in self.results if name in result]
        listed = list(result) if isinstance(result, tuple | list) else [result]
        if len(listed) != len(self.results):
            raise WrongResult(f"it returned {len(listed)} values for {', '.join(self.results)}")
        return [
            torch.tensor(value, dtype=_dtype(declared), device=self.device)
            if isinstance(value, int | float)
            else value
            for value, declared in zip(listed, self.results.values(), strict=True)
        ]

    def reference(self) -> Callable[[int], Function]:
        run = self._member("run")
        return lambda _: lambda *inputs: self._listed(run(*inputs))

    def solution(self) -> Callable[[int], Function]:
        run, count = self._solution.load(self.device), len(self.declared)

        def call(*arguments: Any) -> list[Any]:
            result = run(*arguments)
            return list(arguments[count:]) or self._listed(result)

        return lambda _: call

    def assess(self, index: int, inputs: list[Any], outputs: list[Any]) -> Assessment:
        return self._tolerance(index).assess(outputs, self.reference()(index)(*inputs))
