"""GPU MODE's format: task.yml, with generate_input(), ref_kernel() and check_implementation()."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._native import KassayError
from .._problem_cost import torch
from .._spec import Spec
from .folder import Assessment, Folder, Function, copies
from .modules import Modules
from .tolerance import errors_of

trees: Any = importlib.import_module("torch.utils._pytree")
_Mode: Any = torch.overrides.TorchFunctionMode
# Their own runner adds a secret seed in much the same way.
SEED_STEP = 1_000_003


class _NoGarbage(_Mode):  # type: ignore[misc]
    """A generator also makes the buffer for the output, which must be the same in each worker."""

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        result = function(*arguments, **(keywords or {}))
        if function in (torch.empty, torch.empty_like, torch.Tensor.new_empty):
            result.untyped_storage().fill_(0)
        return result


def _typed(value: Any) -> Any:
    """The judge leaves YAML's plain values as text."""
    if isinstance(value, list):
        return list(map(_typed, value))
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (SyntaxError, ValueError, TypeError):
        return value


class Task(Folder):
    tolerance = "check_implementation()"

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        task, self.name = self.layout["task"], Path(spec.problem or "").resolve().name
        if _typed(task.get("multi_gpu")):
            raise KassayError(f"{self.name} needs several GPUs, and kassay judges on one device")
        self.workloads, self.entries = [], []
        for kind in ("tests", "benchmarks"):
            for number, entry in enumerate(task.get(kind) or []):
                if not isinstance(entry, dict):
                    raise KassayError(f"{spec.problem}: each of {kind} must be a mapping")
                entry = {key: _typed(value) for key, value in entry.items()} | self.sizes
                axes = {key: n for key, n in entry.items() if type(n) is int and key != "seed"}
                self.entries.append(entry)
                self.workloads.append({"uuid": f"{kind}/{number}", "axes": axes, "inputs": {}})
        self.check_sizes(sorted({key for e in task.get("tests") or [] for key in e} - {"seed"}))
        files = {name.removesuffix(".py"): path for name, path in self.layout["modules"].items()}
        self.modules = Modules(self.device, files | {"submission": spec.files[0]})
        self.shapes: dict[int, Any] = {}  # how each workload's inputs are nested
        self.labels: dict[int, list[str]] = {}

    def _member(self, name: str) -> Any:
        return self.modules.member("reference", name, f"{self.name}/reference.py")

    def generate(self, index: int, draw: int) -> list[Any]:
        entry, generate = dict(self.entries[index]), self._member("generate_input")
        if type(entry.get("seed")) is int:
            entry["seed"] += SEED_STEP * draw
        with _NoGarbage():
            data = generate(**entry)
        found, self.shapes[index] = trees.tree_flatten_with_path(data)
        keys = [getattr(path[-1], "key", "") if path else "" for path, _ in found]
        self.labels[index] = [str(key).replace(".", "_") for key in keys]
        return [value for _, value in found]

    def names(self, index: int) -> list[str]:
        return self.labels[index]

    def _flat(self, function: Any) -> Callable[[int], Function]:
        def at(index: int) -> Function:
            nest = self.shapes[index].unflatten
            return lambda *inputs: list(trees.tree_leaves(function(nest(inputs))))

        return at

    def solution_name(self) -> str:
        return Path(self.spec.files[0]).name

    def reference(self) -> Callable[[int], Function]:
        return self._flat(self._member("ref_kernel"))

    def solution(self) -> Callable[[int], Function]:
        return self._flat(self.modules.member("submission", "custom_kernel", self.spec.files[0]))

    def assess(self, index: int, inputs: list[Any], outputs: list[Any]) -> Assessment:
        nest = self.shapes[index].unflatten
        expected, nesting = trees.tree_flatten(self._member("ref_kernel")(nest(copies(inputs))))
        if len(outputs) != len(expected):
            return Assessment("INCORRECT_SHAPE", f"{len(outputs)} outputs, not {len(expected)}")
        said = self._member("check_implementation")(nest(inputs), nesting.unflatten(outputs))
        # The oldest problems return only a complaint.
        passed, message = said if isinstance(said, tuple) else (not said, said)
        status = "PASSED" if passed else "INCORRECT_NUMERICAL"
        return Assessment(status, "" if passed else str(message), errors_of(outputs, expected))
