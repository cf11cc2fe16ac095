"""The "random" inputs of SOL-ExecBench and FlashInfer-Bench. The first goes by a tensor's name, so
that a mask is a mask; a solution may rely on that."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from .._problem_cost import torch


class Wanted(NamedTuple):
    name: str
    shape: list[int]
    dtype: Any
    description: str
    device: str

    def normal(self) -> Any:
        return torch.randn(self.shape, device=self.device)

    def uniform(self, low: float, high: float) -> Any:
        return low + (high - low) * torch.rand(self.shape, device=self.device)


class Meaning(NamedTuple):
    make: Callable[[Wanted], Any]
    is_noise: bool | None  # as Folder.is_noise() says


def _causal_mask(wanted: Wanted) -> Any:
    lowest = torch.finfo(wanted.dtype).min
    return torch.full(wanted.shape, lowest, dtype=wanted.dtype, device=wanted.device).triu(1)


PLAIN = Meaning(Wanted.normal, True)
PROBABILITIES = Meaning(lambda w: w.normal().softmax(-1), False)
CAUSAL = Meaning(_causal_mask, False)
BINARY = Meaning(lambda w: w.uniform(0, 1).round(), False)
MATRIX = Meaning(lambda w: w.normal() / math.sqrt(w.shape[-1]), True)
NORM = r"(norm|.*norm\d*)_"
BY_NAME = {
    NORM + "weight": Meaning(lambda w: w.uniform(1, 1), True),
    NORM + "bias": Meaning(lambda w: w.uniform(0, 0), True),
    r"(x|text|aspect_ratio|drop|attention)_mask": BINARY,
    r"cos|cos_cached|rope_cos": Meaning(lambda w: w.normal().clamp(-math.pi, math.pi).cos(), False),
    r"sin|sin_cached|rope_sin": Meaning(lambda w: w.normal().clamp(-math.pi, math.pi).sin(), False),
    r"(.*_)?(rstd|std|var|variance)\d*": Meaning(lambda w: w.normal().abs() + 0.1, None),
    r"A_cumsum": Meaning(lambda w: w.uniform(-0.1, 0).cumsum(-1), False),
    r"A_log": Meaning(lambda w: w.uniform(-5, -1), False),
    r"A": Meaning(lambda w: w.uniform(-1, -0.001), None),
    r"g": Meaning(lambda w: w.uniform(-5, 0), False),
    r"(attn|attention|routing)_weights": PROBABILITIES,
}
BINARY_WORDS = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")


def meaning_by_name(wanted: Wanted) -> Meaning:
    name, said, shape = wanted.name, wanted.description.lower(), wanted.shape
    causal = "attention mask" in said and "causal" in said
    causal |= name in ("attention_mask", "causal_mask")
    if causal and len(shape) > 1 and shape[-1] == shape[-2]:
        return CAUSAL
    if name.endswith("_mask") and any(word in said for word in BINARY_WORDS):
        return BINARY
    for pattern, meaning in BY_NAME.items():
        if re.fullmatch(pattern, name):
            return meaning
    if "softmax" in said and "output" in said:
        return PROBABILITIES
    is_matrix = re.fullmatch(r"(weight|.*_(weights?|projs?|weight_matrix))\d*", name)
    return MATRIX if is_matrix and len(shape) > 1 else PLAIN


def draw(wanted: Wanted, meaning: Meaning) -> Any:
    dtype, shape, device = wanted.dtype, wanted.shape, wanted.device
    if dtype == torch.bool:
        return torch.randint(2, shape, device=device).bool()
    if not dtype.is_floating_point:
        most = 128 if dtype == torch.int8 else 1024
        return torch.randint(-most, most, shape, dtype=dtype, device=device)
    if "float4" in str(dtype):  # every code is a number
        return torch.randint(256, shape, dtype=torch.uint8, device=device).view(dtype)
    return (wanted.normal().clamp(-2, 2) if dtype.itemsize == 1 else meaning.make(wanted)).to(dtype)
