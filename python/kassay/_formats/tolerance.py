"""The tests of SOL-ExecBench and FlashInfer-Bench, as their own source applies them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .._problem_cost import torch
from .folder import Assessment


class Tolerance(NamedTuple):
    max_atol: float = 1e-2
    max_rtol: float = 1e-2
    required_matched_ratio: float = 0.99
    max_error_cap: float | None = None
    allow_negative_inf: bool = False
    adds: bool = True  # SOL-ExecBench adds its two allowances; FlashInfer-Bench takes the larger

    def __str__(self) -> str:
        share = f"{self.required_matched_ratio * 100:g}% of elements"
        return f"atol {self.max_atol:g} and rtol {self.max_rtol:g} on {share}"

    def admits(self, ours: Any, theirs: Any) -> bool:
        ours, theirs = ours.float(), theirs.float()
        if self.allow_negative_inf:
            counted = (ours != -math.inf) | (theirs != -math.inf)
            ours, theirs = ours[counted], theirs[counted]
        if not ours.isfinite().all() or (self.adds and not theirs.isfinite().all()):
            return False
        if not ours.numel():
            return True
        error, relative = (ours - theirs).abs(), self.max_rtol * theirs.abs()
        allowed = relative + self.max_atol if self.adds else relative.clamp(min=self.max_atol)
        matched = 1 - int((error > allowed).count_nonzero()) / ours.numel()
        capped = self.max_error_cap is not None and float(error.max()) > self.max_error_cap
        blank = self.adds and bool(theirs.any()) and not ours.any()
        return matched >= self.required_matched_ratio and not capped and not blank

    def assess(self, outputs: list[Any], expected: list[Any]) -> Assessment:
        pairs = list(zip(outputs, expected, strict=False))
        if len(outputs) != len(expected) or any(a.shape != b.shape for a, b in pairs):
            return Assessment("INCORRECT_SHAPE")
        if any(a.dtype != b.dtype for a, b in pairs):
            return Assessment("INCORRECT_DTYPE")
        passed = all(self.admits(*pair) for pair in pairs)
        figures = errors_of(outputs, expected, self.max_atol if self.adds else 0)
        return Assessment("PASSED" if passed else "INCORRECT_NUMERICAL", "", figures)


def errors_of(outputs: list[Any], expected: list[Any], floor: float = 0) -> dict[str, Any]:
    """A trace's "correctness", over the finite elements. `floor` is under each divisor."""
    absolute, relative, has_nan, has_inf = 0.0, 0.0, False, False
    for ours, theirs in zip(outputs, expected, strict=False):
        if not torch.is_tensor(ours) or ours.shape != theirs.shape or not ours.numel():
            continue
        ours, theirs = ours.double(), theirs.double()
        error = (ours - theirs).abs().nan_to_num(0, 0)
        ratio = (error / theirs.abs().clamp(min=max(floor, 1e-8))).nan_to_num(0)
        absolute, relative = max(absolute, float(error.max())), max(relative, float(ratio.max()))
        has_nan |= bool(ours.isnan().any())
        has_inf |= bool((ours.isinf() & (ours != theirs)).any())
    return {
        "max_relative_error": relative,
        "max_absolute_error": absolute,
        "has_nan": has_nan,
        "has_inf": has_inf,
    }
