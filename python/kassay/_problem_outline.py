"""Describes a KernelBench problem to the judge: its tensors, what their values may be, and the
sizes at which to judge it. src/target/problem_file.c reads the answer."""

from __future__ import annotations

import ast
import math
import os
import re
from ctypes import byref, c_int64
from pathlib import Path
from typing import Any, NamedTuple

from ._bridge import entry
from ._compilers import mentions_compiler, spare_compiler
from ._native import KassayError
from ._outlining import declare, input_names, output_names, positive_range
from ._problem_cost import tensors_in, torch
from ._problem_files import Problem, is_size
from ._problem_sizes import Shrinker, Sized, results_of
from ._problem_weights import DISTINCT, POSITIVE, SIGNED, Weights
from ._spec import Spec


class Allowance(NamedTuple):
    """In the units of Cost.work."""

    own: float  # one case at the problem's own sizes may take this much
    total: float  # and all of them this, though there are always a few
    search: float  # all the cases at the smallest sizes
    most_cases: int


ALLOWANCES = {
    "quick": Allowance(5e9, 2e9, 5e8, 24),
    "normal": Allowance(3e10, 2e10, 3e9, 64),
    "deep": Allowance(1e12, 3e11, 6e10, 512),
}
GPU_SPEED = 300  # over one core's
# Below this, a case costs little more than its calls do.
SMALL_WORK = 3e7
# The stand-in for sizes that are too dear gets this share of the work that those could have had.
REDUCED_SHARE = 1 / 32
# Two cases try the problem's weights and others; a search needs one for each kind of draw.
FEWEST_CASES, FEWEST_SEARCHING, MOST_CONFIRMING, REDUCED_CASES = 2, 4, 8, 3
# A diagnosis runs its case some tens of times.
MOST_DIAGNOSED_WORK = 2e8
MEMORY_SHARE = 0.8


def varies(value: Any) -> bool:
    """Floating tensors do, unless they hold only whole numbers, as labels and masks do."""
    if not (torch.is_tensor(value) and value.is_floating_point()):
        return False
    return bool((value != value.round()).any())


def _structure(tensor: Any) -> list[str]:
    """What new values must keep, since a solution may rely on it."""
    symmetric = tensor.dim() == 2 and len(tensor) > 1 and torch.equal(tensor, tensor.T)
    zeros = (tensor == 0).count_nonzero() > max(tensor.numel() // 8, 2)
    return ["symmetric"] * symmetric + ["zeros"] * bool(zeros)


def _memory_bytes(device: str) -> float:
    if device != "cpu":
        return float(MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory)
    limit = c_int64()
    entry("memory_limit")(byref(limit))
    return MEMORY_SHARE * limit.value


def _set_texts(sized: Sized) -> list[str]:
    return [f"{name}={value!r}".replace(" ", "") for name, value in sized.sizes.items()]


def _spelled_size(solution: str, assigned: list[str], shrunk: list[int]) -> int | None:
    """A size that was shrunk, and that the solution's code has as a number of its own."""
    try:
        tree = ast.parse(Path(solution).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None  # loading it will say so
    numbers: set[str] = set()
    for statement in tree.body:
        nodes = list(ast.walk(statement))
        stored = {n.id for n in nodes if type(n) is ast.Name and type(n.ctx) is ast.Store}
        copied = isinstance(statement, ast.Assign) and stored <= set(assigned)
        if not copied and getattr(statement, "name", "") not in ("get_inputs", "get_init_inputs"):
            text = " ".join(str(n.value) for n in nodes if isinstance(n, ast.Constant))
            numbers.update(re.findall(r"\d+", text))
    return next((size for size in shrunk if str(size) in numbers), None)


def _shrunk_numbers(shrinker: Shrinker, shrunk: Sized) -> list[int]:
    values = [shrinker.free[name] for name in shrunk.sizes]
    sizes = [size for one in values for size in (one if isinstance(one, tuple | list) else [one])]
    return list(filter(is_size, sizes))


def _about_solution(spec: Spec, outline: dict[str, Any]) -> dict[str, Any]:
    """All that is not the same for every solution of the problem. See src/target/memo.c."""
    return {
        "survey": {"names": outline["draws"], "compiles": mentions_compiler(spec)},
        "spelled": _spelled_size(spec.files[0], outline["assigned"], outline["shrunk"]) or 0,
    }


class Probe:
    """What one real run, at the smallest sizes, shows of the problem."""

    def __init__(self, problem: Problem, sized: Sized) -> None:
        self.problem = problem
        problem.resize(sized.sizes)
        weights = Weights(POSITIVE)
        self.model = problem.model(problem.member("Model"), problem.device, POSITIVE, weights)
        self.inputs = problem.inputs(problem.device)
        self.names = input_names(self.model, len(self.inputs))
        self.varied = [index for index, value in enumerate(self.inputs) if varies(value)]
        self.weight_draws = 1
        if keys := weights.varied():
            self.weight_draws = 1 + (DISTINCT if len(set(keys)) < len(keys) else SIGNED)
        elif sized.cost and sized.cost.weights:
            self.weight_draws = 1 + POSITIVE

    def _run(self, values: list[Any]) -> list[Any]:
        with torch.no_grad():
            return results_of(self.problem, self.model(*values))

    def settings(self) -> list[tuple[str, str]]:
        def copies() -> list[Any]:
            return [v.clone() if torch.is_tensor(v) else v for v in self.inputs]

        used = copies()
        outputs = self.problem.seeded(lambda: self._run(used), "Model.forward()")
        settings = [("device", self.problem.device)]
        for index in self.varied:
            name = self.names[index]
            if used[index]._version or not torch.equal(used[index], self.inputs[index]):
                settings.append(("writes", name))
            if limits := positive_range(self._run, copies(), index, outputs):
                settings.append(("range", f"{name}={limits}"))
        return settings

    def redraws(self) -> bool:
        """Whether another seed changes an input that the judge does not supply."""
        fixed = [index for index in range(len(self.inputs)) if index not in self.varied]
        if not any(torch.is_tensor(self.inputs[index]) for index in fixed):
            return False
        other = self.problem.inputs(self.problem.device, 1)
        pairs = [tensors_in([self.inputs[index], other[index]]) for index in fixed]
        return any(not torch.equal(*pair) for pair in pairs if len(pair) == 2)

    def signature(self, sized: Sized) -> str:
        assert sized.cost
        inputs, outputs, usual = sized.cost.inputs, sized.cost.outputs, self.problem.dtype
        named = zip(output_names(len(outputs)), outputs, strict=True)
        return " ".join(
            [
                *(declare(self.names[index], inputs[index], usual) for index in self.varied),
                "->",
                *(declare(name, output, usual) for name, output in named),
            ]
        )


def _rung(probe: Probe, sized: Sized, cases: int, searching: int, speed: float) -> dict[str, Any]:
    assert sized.cost
    first = [*(sized.cost.inputs[index] for index in probe.varied), *sized.cost.outputs][0]
    return {
        "signature": probe.signature(sized),
        "sets": _set_texts(sized),
        "cases": cases,
        "searching_cases": searching,
        "work_each": sized.work / max(first.numel(), 1),
        "diagnosed": sized.work <= MOST_DIAGNOSED_WORK * speed,
    }


def outline_problem(spec: Spec) -> dict[str, Any]:
    assert spec.plan
    if not os.access(spec.files[0], os.R_OK):
        raise KassayError(f"cannot read {spec.files[0]}")
    outline = spec.plan.get("known") or _about_problem(spec)
    return outline | _about_solution(spec, outline)


def _about_problem(spec: Spec) -> dict[str, Any]:
    assert spec.plan
    problem = Problem(spec)
    spare_compiler()
    shrinker, allowed = Shrinker(problem), ALLOWANCES[spec.plan["effort"]]
    own, speed = shrinker.own, 1 if problem.device == "cpu" else GPU_SPEED
    memory = _memory_bytes(problem.device)

    def needs(sized: Sized) -> float:
        return sized.cost.bytes_on(problem.device) if sized.cost else math.inf

    def count(sized: Sized, total: float, fewest: int, most: int = allowed.most_cases) -> int:
        return max(fewest, min(int(total * speed / sized.work), most))

    fits, demanded = needs(own) <= memory, spec.plan["demanded"]
    top = own
    if not fits or (own.work > allowed.own * speed and not demanded):
        top = shrinker.shrink(own, min(allowed.own * speed * REDUCED_SHARE, own.work / 2))
    while needs(top) > memory and (less := shrinker.shrink(top, top.work / 2)).sizes != top.sizes:
        top = less
    room = f"{memory / 2**30:.0f} GiB"
    lack = f"need more than the {room} that kassay may use here"
    if own.cost:
        lack = f"need about {needs(own) / 2**30:.0f} GiB to judge, and kassay may use {room} here"
    if needs(top) > memory or (demanded and not fits):
        hint = " --set ".join(_set_texts(top)) if needs(top) <= memory else ""
        raise KassayError(
            f"{problem.path}: its sizes {lack}; shrink them with --set "
            + (hint or f"({problem.list_sizes()})")
        )
    small = shrinker.shrink(top, SMALL_WORK)
    probe = Probe(problem, small)

    rungs: dict[str, Any] = {}
    searching = count(top, allowed.search, FEWEST_SEARCHING)
    cases = searching
    if small.work < top.work / 2:
        small_cases = max(
            FEWEST_SEARCHING, min(int(allowed.search / small.work), allowed.most_cases)
        )
        rungs["small"] = _rung(probe, small, small_cases, small_cases, speed)
        most = MOST_CONFIRMING if top is own else REDUCED_CASES
        cases = count(top, allowed.total, FEWEST_CASES, most)
        searching = count(top, allowed.total, 2 * FEWEST_SEARCHING)
    if top.sizes:
        rungs["reduced"] = _rung(probe, top, cases, searching, speed)
        rungs["own"] = _rung(probe, own if own.cost else top, 0, FEWEST_SEARCHING * fits, speed)
    else:
        rungs["own"] = _rung(probe, own, cases, searching, speed)
    if fits:
        lack = f"are {own.work / speed / allowed.own:.2g} times the work that this effort allows"
        deep = own.work <= ALLOWANCES["deep"].own * speed
        lack += "; --effort deep runs them" if deep else ""
    draws = {"weight_draw": probe.weight_draws > 1, "input_draw": probe.redraws()}
    return {
        "draws": list(filter(draws.get, draws)),
        "name": Path(problem.path).stem.encode(errors="replace").decode(),
        "settings": probe.settings(),
        "rungs": rungs,
        "obstacle": lack,
        "assigned": problem.assigned,
        "shrunk": _shrunk_numbers(shrinker, top),
        "weight_draws": probe.weight_draws,
        "constants": probe.weight_draws > 1 + POSITIVE,
        "redraws": draws["input_draw"],
        "arguments": len(probe.inputs),
        "varied": [[index, _structure(probe.inputs[index])] for index in probe.varied],
    }
