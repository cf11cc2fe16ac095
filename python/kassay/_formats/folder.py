"""What a format of problems provides. src/target/problem_folder.c has already found its files."""

from __future__ import annotations

import abc
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._frameworks import open_framework
from .._loading import explain, suggest
from .._native import KassayError
from .._problem_cost import torch
from .._problem_files import SEED, parse_sizes
from .._spec import Spec

Function = Callable[..., list[Any]]


@dataclass
class Assessment:
    """What the problem's own test says of one workload, in the words of a trace."""

    status: str
    message: str = ""
    correctness: dict[str, Any] = field(default_factory=dict)


class Folder(abc.ABC):
    """A workload is known by its index. Inputs and outputs are flat lists."""

    name: str
    tolerance: str  # what its own test demands, in words
    workloads: list[dict[str, Any]]  # as a trace has them

    def __init__(self, spec: Spec) -> None:
        assert spec.plan
        self.spec, self.layout = spec, spec.plan["layout"]
        self.sizes = parse_sizes(spec.sizes)
        self.chosen = self.sizes.pop("workload", None)
        self.device = spec.device or ("cuda" if torch.cuda.is_available() else "cpu")
        open_framework("torch", self.device, set())

    def check_sizes(self, known: list[str]) -> None:
        if not self.workloads:
            raise KassayError(f"{self.spec.problem} declares no workload")
        if self.chosen is not None and self.chosen not in range(len(self.workloads)):
            last = len(self.workloads) - 1
            raise KassayError(f"--set workload={self.chosen}: the problem's are 0 to {last}")
        for name in self.sizes.keys() - known:
            raise KassayError(
                f"--set {name}: the problem has no such size (it has {', '.join(known)})"
                + suggest(name, known)
            )

    def inputs(self, index: int, draw: int = 0) -> list[Any]:
        torch.manual_seed(SEED + draw)
        try:
            return self.generate(index, draw)
        except (KassayError, MemoryError):
            raise
        except Exception as error:
            raise KassayError(f"cannot make workload {index}: {explain(error)}") from error

    def buffers(self, index: int) -> list[Any]:
        """New outputs for a solution that is handed them, after its inputs."""
        return []

    def is_noise(self, index: int, position: int) -> bool | None:
        """Whether any values would do for that input; None if only a look at it can tell."""
        return None

    def check_solution(self) -> None:  # noqa: B027
        """Refuses one that cannot run here, without running any of it."""

    @abc.abstractmethod
    def generate(self, index: int, draw: int) -> list[Any]: ...

    @abc.abstractmethod
    def names(self, index: int) -> list[str]: ...

    @abc.abstractmethod
    def solution_name(self) -> str: ...

    @abc.abstractmethod
    def reference(self) -> Callable[[int], Function]: ...

    @abc.abstractmethod
    def solution(self) -> Callable[[int], Function]:
        """Builds and imports it. The result gives the function for a workload."""

    @abc.abstractmethod
    def assess(self, index: int, inputs: list[Any], outputs: list[Any]) -> Assessment: ...


def copies(values: list[Any]) -> list[Any]:
    return [value.clone() if torch.is_tensor(value) else value for value in values]
