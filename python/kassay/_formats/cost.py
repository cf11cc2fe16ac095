"""What judging a workload costs."""

from __future__ import annotations

import math
from typing import Any

from .._loading import explain
from .._native import KassayError
from .._problem_cost import ELEMENT_WORK, Cost, Counter, tensors_in, torch
from .folder import Folder

# Their results are right only up to signs, or to a rotation where values repeat.
AMBIGUOUS = ("_linalg_eigh", "linalg_eig", "linalg_qr", "geqrf", "_linalg_svd")


class _TooDear(MemoryError):
    pass


class _Meter(Counter):
    """Counts on the meta device whatever device the code names; or for real, up to a limit."""

    def __init__(self, real: bool, most_work: float) -> None:
        super().__init__()
        self.real, self.most_work, self.ambiguous = real, most_work, False

    def __torch_dispatch__(
        self, operator: Any, types: Any, arguments: tuple[Any, ...] = (), keywords: Any = None
    ) -> Any:
        keywords = dict(keywords or {})
        self.ambiguous |= operator.overloadpacket.__name__ in AMBIGUOUS
        if not self.real:
            keywords |= {"device": torch.device("meta")} if "device" in keywords else {}
            keywords |= {"generator": None} if "generator" in keywords else {}
        elif not tensors_in(arguments):
            shape = next((one for one in arguments if isinstance(one, list | tuple)), ())
            if ELEMENT_WORK * math.prod(shape) > self.most_work:
                raise _TooDear
        if self.cost.work > self.most_work:
            raise _TooDear
        return super().__torch_dispatch__(operator, types, arguments, keywords)


def _count(folder: Folder, index: int, meter: _Meter) -> Cost:
    reference = folder.reference()
    with meter, torch.no_grad():
        inputs = folder.inputs(index)
        cost = meter.cost = Cost()
        outputs = reference(index)(*inputs)
    if not outputs or not all(map(torch.is_tensor, outputs)):
        raise KassayError(f"the reference of {folder.name} must return tensors")
    cost.inputs = [value.to("meta") if torch.is_tensor(value) else value for value in inputs]
    cost.outputs = [value.to("meta") for value in outputs]
    return cost


def measure(folder: Folder, index: int, most_work: float) -> tuple[Cost | None, bool]:
    """None if it is above that. Also whether the reference has more than one right answer."""
    for real in (False, True):
        meter = _Meter(real, most_work)
        try:
            cost = _count(folder, index, meter)
            return (cost if cost.work <= most_work else None), meter.ambiguous
        except _TooDear:
            break
        except Exception as error:  # on the meta device, of code that needs values
            if real and isinstance(error, KassayError):
                raise
            if real:
                said = explain(error)
                raise KassayError(f"the reference fails on workload {index}: {said}") from error
    return None, False
