"""Runs a folder's reference, or a solution, in a worker. As in _kernelbench.py, the judge supplies
the inputs that vary, and each worker makes the others again from the same seed."""

from __future__ import annotations

from typing import Any

from .._calling import Caller
from .._kernelbench import RUNGS
from .._problem_cost import torch
from .._spec import Spec
from . import open_folder
from .folder import copies


class _Player:
    def __init__(self, spec: Spec) -> None:
        assert spec.plan
        self.folder, self.is_solution = open_folder(spec), spec.line != "Model"
        self.at = self.folder.solution() if self.is_solution else self.folder.reference()
        self.numbers = {0: spec.plan["rungs"]["own"]["number"]}
        for shrunk, workload in enumerate(spec.plan["workloads"], len(RUNGS)):
            self.numbers[shrunk] = workload["number"]
        self.varied = dict(zip(spec.plan["varied"], spec.outline.inputs, strict=True))
        self.drawn: tuple[int, int] | None = None
        self._draw(self.numbers[0], 0)
        count = len(self.fixed) + len(self._buffers(self.numbers[0]))
        self.names = [self.varied.get(position, f"input {position}") for position in range(count)]

    def _buffers(self, number: int) -> list[Any]:
        return self.folder.buffers(number) if self.is_solution else []

    def _draw(self, number: int, draw: int) -> None:
        if self.drawn != (number, draw):
            made = enumerate(self.folder.inputs(number, draw))
            self.fixed = [None if position in self.varied else one for position, one in made]
            self.function, self.drawn = self.at(number), (number, draw)

    def prepare(self, values: dict[str, Any]) -> None:
        number = self.numbers[values["shrunk"]]
        self._draw(number, values["input_draw"])
        for position, value in enumerate(copies(self.fixed) + self._buffers(number)):
            if position not in self.varied:
                values[self.names[position]] = value

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def load_player(spec: Spec) -> Caller:
    torch.set_grad_enabled(False)
    player = _Player(spec)
    return Caller(player, player.names, prepare=player.prepare)
