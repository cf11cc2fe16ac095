"""What the C library says about a kernel that it wants run. src/target/python_spec.c writes it."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import Any


class WrongResult(Exception):
    """The kernel returned, but not with its outputs."""


class Declined(Exception):
    """The kernel cannot be judged on this call, which is no fault."""


@dataclass(frozen=True)
class Outline:
    """The names in the operator that the kernel computes."""

    inputs: list[str]
    outputs: list[str]
    optional: list[str]
    dims: list[str]
    attrs: list[str]
    # Optional tensors that a kernel has only if it names them.
    by_name: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return self.inputs + self.outputs + self.dims + self.attrs

    def implied_by(self, names: list[str]) -> list[str]:
        """A backward kernel that names no output returns a gradient for each input it takes."""
        if set(names) & set(self.outputs):
            return names
        untaken = {f"grad_{name}" for name in self.optional if name not in names}
        untaken.update(self.by_name)
        return names + [name for name in self.outputs if name not in untaken]


@dataclass(frozen=True)
class Tensor:
    """One of the buffers of a call."""

    name: str
    index: int
    dtype: str
    axes: list[int]  # those that Python sees: a matmul's batch is hidden unless asked for


@dataclass(frozen=True)
class Buffers:
    """What each call brings. For gradients these are the backward operator's."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    dims: list[str]
    attrs: dict[str, str]  # "flag", "integer" or "real"
    views: bool


@dataclass(frozen=True)
class Definition:
    """A built-in operator whose gradients are to come from autograd, and what it is passed."""

    op: str
    inputs: list[str]
    attrs: list[str]


def _from_bytes(value: Any) -> Any:
    """The user's own text arrives as a character for each byte, since it need not be UTF-8."""
    if isinstance(value, list):
        return [_from_bytes(item) for item in value]
    return value and os.fsdecode(value.encode("latin-1"))


@dataclass(frozen=True)
class Spec:
    line: str
    files: list[str]
    framework: str
    device: str | None
    outline: Outline
    gradients: bool
    problem: str | None  # a KernelBench file
    sizes: list[str]  # its --set values
    dtypes: list[str]
    buffers: Buffers | None  # None until the problem is settled
    definition: Definition | None  # stands in for the line
    writes: list[str]  # inputs that the kernel may overwrite
    makes_inputs: bool = False  # the line is that of --make-inputs
    parcel: str | None = None  # a pickled callable, which stands in for the line
    plan: dict[str, Any] | None = None  # what _problem_outline.py is asked, and then its answer
    cell: list[str] = field(default_factory=list)  # the rules of _cell.py

    @staticmethod
    def parse(text: str | bytes) -> Spec:
        fields = json.loads(text)
        for name in ("line", "files", "device", "problem", "sizes", "dtypes", "writes"):
            fields[name] = _from_bytes(fields[name])
        fields["cell"] = _from_bytes(fields.get("cell", []))
        outline = fields["outline"]
        if fields["gradients"]:  # such an output, as attention's lse, has no upstream gradient
            outline["outputs"] = [n for n in outline["outputs"] if n not in outline["by_name"]]
        fields["outline"] = Outline(**outline)
        if buffers := fields["buffers"]:
            for side in ("inputs", "outputs"):
                buffers[side] = [Tensor(**tensor) for tensor in buffers[side]]
            fields["buffers"] = Buffers(**buffers)
        if definition := fields["definition"]:
            fields["definition"] = Definition(**definition)
        return Spec(**fields)
