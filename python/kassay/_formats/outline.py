"""Describes a problem with workloads to the judge, as _problem_outline.py does KernelBench's.

Sizes are never shrunk, since these problems say which ones count. kassay searches at one cheap
workload, and runs a few cases at each other that it can afford.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .._compilers import mentions_compiler, spare_compiler
from .._loading import explain
from .._native import KassayError
from .._outlining import NAME, declare, output_names, short_type
from .._problem_cost import Cost, torch
from .._problem_outline import (
    ALLOWANCES,
    FEWEST_CASES,
    FEWEST_SEARCHING,
    GPU_SPEED,
    MOST_DIAGNOSED_WORK,
    SMALL_WORK,
    _memory_bytes,
)
from .._spec import Spec
from . import open_folder
from .cost import measure
from .folder import Folder, copies

MOST_TENSORS, MOST_AXES = 16, 6  # of a signature
MOST_WORKLOADS = 96  # the outline is one argument of a command
MOST_CASES_EACH = 4
STRETCH = 10  # where even the cheapest workload is too dear, it may be so many times as much
WIDE_TYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
# Fewer values than this show no structure, and more are not needed to see it.
FEWEST_TELLING, MOST_TELLING = 32, 1 << 18


class Workload(NamedTuple):
    number: int
    cost: Cost

    @property
    def form(self) -> list[Any]:
        values = [*self.cost.inputs, *self.cost.outputs]
        return [(one.dim(), one.dtype) if torch.is_tensor(one) else None for one in values]


def _looks_like_noise(tensor: Any) -> bool | None:
    """Whether the values are independent draws, so that a solution can rely on nothing in them."""
    if tensor.numel() < FEWEST_TELLING:
        return None
    if tensor.dim() > 1 and tensor.shape[-1] == tensor.shape[-2] > 1 and tensor.equal(tensor.mT):
        return False
    while tensor.numel() > MOST_TELLING:
        axis = max(
            range(tensor.dim()), key=lambda axis: tensor.shape[axis] * (axis + 1 < tensor.dim())
        )
        axis = axis if tensor.shape[axis] > 2 else tensor.dim() - 1
        tensor = tensor.narrow(axis, 0, (tensor.shape[axis] + 1) // 2)
    x = tensor.double()
    if not x.isfinite().all() or x.equal(x.round()) or (x == 0).count_nonzero() > x.numel() / 8:
        return False
    centred = x - x.mean()
    for axis, length in enumerate(x.shape):
        # A running sum, or a table of sines: neighbours agree.
        pairs = centred.narrow(axis, 1, length - 1) * centred.narrow(axis, 0, length - 1)
        if pairs.numel() >= FEWEST_TELLING and pairs.mean().abs() > 0.5 * centred.square().mean():
            return False
    # Probabilities, or unit vectors: the rows' sums agree far better than chance would have them.
    rows = x.reshape(-1, x.shape[-1])
    for terms in (rows, rows.square()) if len(rows) >= 4 and rows.shape[1] > 1 else ():
        if terms.sum(1).std() < 0.1 * terms.std() * math.sqrt(rows.shape[1]):
            return False
    return True


class Survey:
    """Which inputs the judge may supply, by what the generator makes for each workload."""

    def __init__(self, folder: Folder, workloads: list[Workload]) -> None:
        first = workloads[0]
        self.said: dict[int, set[bool | None]] = {
            position: set()
            for position, value in enumerate(first.cost.inputs)
            if torch.is_tensor(value) and value.dtype in WIDE_TYPES and value.dim() <= MOST_AXES
        }
        self.hulls = dict.fromkeys(self.said, (math.inf, -math.inf))
        for workload in workloads:
            self._look(folder, workload.number)
        varied = [position for position, said in self.said.items() if said - {None} == {True}]
        self.varied = varied[: MOST_TENSORS - len(first.cost.outputs)]
        names = folder.names(first.number)
        self.names = [
            name if NAME.fullmatch(name) and names.count(name) == 1 else f"in{position}"
            for position, name in enumerate(names)
        ]

    def _look(self, folder: Folder, index: int) -> None:
        inputs = None
        for position, said in self.said.items():
            known = False if False in said else folder.is_noise(index, position)
            if known is None:
                tensor = (inputs := inputs or folder.inputs(index))[position]
                known = tensor.is_contiguous() and _looks_like_noise(tensor)
                if tensor.numel():
                    low, high = self.hulls[position]
                    self.hulls[position] = (
                        min(low, tensor.min().item()),
                        max(high, tensor.max().item()),
                    )
            said.add(known)

    def settings(self, folder: Folder, workload: Workload) -> list[tuple[str, str]]:
        settings = [("device", folder.device)]
        tensors = [*(workload.cost.inputs[p] for p in self.varied), *workload.cost.outputs]
        if wide := [tensor.dtype for tensor in tensors if tensor.dtype in WIDE_TYPES]:
            settings.append(("dtype", short_type("", wide[0])))
        inputs = folder.inputs(workload.number)
        used = copies(inputs)
        try:
            with torch.no_grad():
                folder.reference()(workload.number)(*used)
        except Exception as error:
            said = f"the reference of {folder.name} does not run on {folder.device}"
            raise KassayError(f"{said}: {explain(error)}") from error
        for position in self.varied:
            name, (low, high) = self.names[position], self.hulls[position]
            if used[position]._version or not used[position].equal(inputs[position]):
                settings.append(("writes", name))
            # A gate or a decay has one sign, and may need it.
            if 0 <= low < high or low < high <= 0:
                settings.append(("range", f"{name}={low}:{high}"))
        return settings

    def rung(self, workload: Workload, cases: int, speed: float) -> dict[str, Any]:
        inputs, outputs = workload.cost.inputs, workload.cost.outputs
        words = [declare(self.names[p], inputs[p], None) for p in self.varied] + ["->"]
        words += map(declare, output_names(len(outputs)), outputs, [None] * len(outputs))
        first = [*(inputs[position] for position in self.varied), *outputs][0]
        return {
            "signature": " ".join(words),
            "sets": [f"workload={workload.number}"],
            "number": workload.number,
            "cases": cases,
            "searching_cases": cases,
            "work_each": workload.cost.work / max(first.numel(), 1),
            "diagnosed": workload.cost.work <= MOST_DIAGNOSED_WORK * speed,
        }


class Choice:
    """The workloads that will be judged, cheapest first, and why each other will not."""

    def __init__(self, folder: Folder, most_work: float) -> None:
        self.workloads: list[Workload] = []
        self.left: dict[str, list[int]] = {}
        self.ambiguous, self.declared = False, len(folder.workloads)
        memory = _memory_bytes(folder.device)
        asked = range(self.declared) if folder.chosen is None else [folder.chosen]
        self.failure: KassayError | None = None
        for number in asked:
            try:
                limit = most_work if folder.chosen is None else math.inf
                cost, ambiguous = measure(folder, number, limit)
            except KassayError as error:
                self.failure = self.failure or error
                self.leave(number, f"cannot be run ({self.failure})")
                continue
            self.ambiguous |= ambiguous
            if not cost:
                self.leave(number, "are more work than this effort allows")
            elif cost.bytes_on(folder.device) > memory:
                self.leave(number, f"need more than the {memory / 2**30:.0f} GiB that may be used")
            else:
                self.workloads.append(Workload(number, cost))
        self.workloads.sort(key=lambda workload: workload.cost.work)

    def leave(self, number: int, why: str) -> None:
        self.left.setdefault(why, []).append(number)

    def keep(self, own: Workload, most_work: float) -> list[Workload]:
        """The others, for as long as their work together stays within that."""
        kept: list[Workload] = []
        for workload in self.workloads:
            if workload is own:
                continue
            if workload.form != own.form:
                self.leave(workload.number, "have other tensors than the rest")
            elif (most_work := most_work - workload.cost.work) < 0 or len(kept) == MOST_WORKLOADS:
                self.leave(workload.number, "are more work than this effort allows")
            else:
                kept.append(workload)
        return kept

    def shortfall(self) -> str:
        return "; ".join(
            f"{len(numbers)} of the {self.declared} workloads, which {why}"
            for why, numbers in self.left.items()
        )


def _about_problem(folder: Folder, plan: dict[str, Any]) -> dict[str, Any]:
    allowed, speed = ALLOWANCES[plan["effort"]], 1 if folder.device == "cpu" else GPU_SPEED
    folder.reference()
    spare_compiler()
    choice = Choice(folder, allowed.own * speed)
    if not choice.workloads and not choice.failure:
        choice = Choice(folder, STRETCH * allowed.own * speed)
    if not choice.workloads:
        hint = "" if folder.chosen is not None else "; --set workload=0 runs one regardless"
        raise choice.failure or KassayError(f"nothing was judged: {choice.shortfall()}{hint}")
    # A timing is of the largest; a search, at the largest that is still cheap.
    cheap = [one for one in choice.workloads if one.cost.work <= SMALL_WORK * speed]
    own = (choice.workloads if plan["demanded"] else cheap or choice.workloads[:1])[-1]
    others = choice.keep(own, allowed.own * speed)
    survey = Survey(folder, [own, *others])
    affordable = sorted(one.number for one in others)
    if plan["demanded"]:
        others, choice.left = [], {}

    def count(workload: Workload, work: float, fewest: int, most: int) -> int:
        return max(fewest, min(int(work * speed / workload.cost.work), most))

    fewest = FEWEST_SEARCHING if own.cost.work <= allowed.total * speed else FEWEST_CASES
    searching = count(own, allowed.search, fewest, allowed.most_cases)
    share = allowed.search / max(len(others), 1)
    redraws = any(
        torch.is_tensor(value) and position not in survey.varied
        for position, value in enumerate(own.cost.inputs)
    )
    return {
        "name": folder.name,
        "layout": folder.layout,
        "settings": survey.settings(folder, own),
        "rungs": {"own": survey.rung(own, searching, speed)},
        "workloads": [
            survey.rung(one, count(one, share, FEWEST_CASES, MOST_CASES_EACH), speed)
            for one in others
        ],
        "others": affordable,
        "obstacle": choice.shortfall(),
        "ambiguous": choice.ambiguous,
        "on_processor": folder.device == "cpu" and not folder.spec.device,
        "demanded": plan["demanded"],
        "weight_draws": 1,
        "redraws": redraws,
        "varied": survey.varied,
    }


def outline_folder(spec: Spec) -> dict[str, Any]:
    assert spec.plan
    folder = open_folder(spec)
    folder.check_solution()
    outline = spec.plan.get("known") or _about_problem(folder, spec.plan)
    names = ["input_draw"] if outline["redraws"] else []
    return outline | {"survey": {"names": names, "compiles": mentions_compiler(spec)}, "spelled": 0}
