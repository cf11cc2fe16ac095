"""example=: the options of a check, worked out from a call that the reference takes."""

from __future__ import annotations

import contextlib
import json
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _bridge
from ._example_call import Adapted, Call, Slot, claim, is_module, leaves
from ._example_files import argument_names, read_tensors
from ._example_outline import is_floating, is_tensor, outline_examples
from ._example_sizes import Tensors
from ._frameworks import framework_of, type_name
from ._native import KassayError
from ._outlining import short_type
from ._settings import flags

Function = Callable[..., Any]
Parameters = dict[str, tuple[Any, str]]
# A signature's tensors that are left for the outputs, when a module's parameters become inputs.
OUTPUT_ROOM = 2


def _listed(example: Any) -> list[Any]:
    """A list of tuples, or of dicts, is several examples."""
    if isinstance(example, types.ModuleType) or is_module(example):
        made = getattr(example, "get_inputs", None)
        inputs = made() if callable(made) else getattr(example, "example_input_array", None)
        if inputs is None:
            raise KassayError(
                "a module alone does not say what it is called with; give it get_inputs(), or "
                "write kassay.check(fused, reference=module, example=(x,))"
            )
        return [inputs]
    several = isinstance(example, list) and all(isinstance(e, tuple | Mapping) for e in example)
    return example if several and example else [example]


def from_files(options: dict[str, Any]) -> list[Any]:
    """The examples that inputs= stands for, when nothing else describes the reference."""
    given, examples = options.pop("inputs"), []
    for path in given if isinstance(given, list | tuple) else [given]:
        tensors = read_tensors(path, options.get("framework") or "numpy", options.get("device"))
        names = argument_names(options["reference"], tensors)
        examples.append(tuple(tensors[name] for name in names))
    return examples


def _held(module: Any) -> dict[str, tuple[Any, str, Any]]:
    """Every tensor that it keeps, with where it does."""
    return {
        f"{path}.{key}".replace("_orig_mod.", "").lstrip("."): (part, key, value)
        for path, part in module.named_modules()
        for key, value in (part._parameters | part._buffers | vars(part)).items()
        if is_tensor(value)
    }


@contextlib.contextmanager
def buffers_restored(*values: Any) -> Iterator[None]:
    """Odd inputs would otherwise stay in the running statistics of the user's modules."""
    saved = [(b, b.clone()) for m in leaves(values) if is_module(m) for b in m.buffers()]
    try:
        yield
    finally:
        for buffer, before in saved:
            buffer.data.copy_(before)


def _lift(calls: list[Call], sides: list[Function], room: int) -> tuple[list[Parameters], str]:
    """Makes inputs of the modules' parameters, so that they vary and have gradients. Returns each
    side's, and why there are none. The first side is the reference."""
    arguments = [value for value in calls[0].others() if is_module(value)]
    held = [
        {
            f"{number or ''}{name}": place
            for number, module in enumerate([side] * is_module(side) + arguments)
            for name, place in _held(module).items()
        }
        for side in sides
    ]
    names = [name for name, (part, key, _) in held[0].items() if key in part._parameters]
    shapes = [{name: place[2].shape for name, place in side.items()} for side in held]
    lifted: list[Parameters] = [{} for _ in sides]
    alike = all(side == shapes[0] for side in shapes) and all(
        side[name][1] in side[name][0]._parameters for side in held for name in names
    )
    if names and not alike:
        return lifted, "the kernel is not a module that holds the same tensors under the same names"
    if len(names) > room - len(calls[0].tensors):
        return lifted, f"it has {len(names)}, more than a signature has room for"
    for name in names:
        for call in calls:
            label = claim(call.tensors, name, held[0][name][2])
        for parameters, side in zip(lifted, held, strict=True):
            parameters[label] = side[name][:2]
    return lifted, ""


def _surroundings(tensors: Tensors) -> dict[str, Any]:
    places = {
        name: (framework_of(tensor), str(getattr(tensor, "device", "cpu")).lower())
        for name, tensor in tensors.items()
    }
    (framework, device), *others = dict.fromkeys(places.values())
    if others:
        found = ", ".join(f"{name} is {kind}'s on {at}" for name, (kind, at) in places.items())
        raise KassayError(f"the example's tensors must share a framework and a device: {found}")
    return {"framework": framework, "device": None if "cpu" in device else device}


def _save(tensors: Tensors, path: Path) -> Path:
    """As safetensors, the one format that has every type."""
    header, parts, end = {}, [], 0
    for name, tensor in tensors.items():
        dtype, shape = short_type(name, tensor.dtype).upper(), list(tensor.shape)
        if framework_of(tensor) == "torch":
            tensor = tensor.detach().cpu().contiguous().view(-1).view(sys.modules["torch"].uint8)
        parts.append(np.ascontiguousarray(tensor).reshape(-1).view(np.uint8))
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + len(parts[-1])]}
        end += len(parts[-1])
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.writelines([len(text).to_bytes(8, "little"), text, *(part.data for part in parts)])
    return path


def _without_gradients(tensors: Tensors) -> list[str]:
    """Where the example says which tensors need a gradient. A Parameter says so anyway."""
    needs = {name: getattr(tensor, "requires_grad", False) for name, tensor in tensors.items()}
    if not any(needs[name] and type(t).__name__ != "Parameter" for name, t in tensors.items()):
        return []
    return [name for name, tensor in tensors.items() if is_floating(tensor) and not needs[name]]


def _asked_dims(dim: Any) -> Mapping[Any, Any]:
    if isinstance(dim, Mapping):
        return dim
    return dict.fromkeys(dim if isinstance(dim, list | tuple) else [] if dim is None else [dim])


def _decided(options: dict[str, Any]) -> set[str]:
    words = flags({name: options.get(name) for name in ("range", "keep")})
    return {word.partition("=")[0].strip() for word in words[1::2]}


def _both(found: Any, given: Any) -> list[Any]:
    """The user's own come later, and so win."""
    return [i for part in (found, given) for i in (part if isinstance(part, list) else [part])]


class Example:
    """What example= stands for: other `options`, and a `kernel` that takes the signature's inputs.
    `folder` holds the examples' values for as long as the check lasts."""

    def __init__(
        self, example: Any, kernel: Any, options: dict[str, Any], folder: Path, timed: bool
    ) -> None:
        if not callable(kernel):
            raise TypeError("example= is for a callable; a kernel in a file takes inputs=FILE")
        self.kernel, self.options = kernel, dict(options)
        self.not_covered: list[str] = []
        self.warnings: list[str] = []
        described = options.get("op") is not None or options.get("signature") is not None
        if not described and options.get("reference") is None and is_module(example):
            self.options["reference"] = example
        if not described and not callable(self.options.get("reference")):
            raise TypeError(
                "example= needs something to compare with: "
                + ("baseline= or " if timed else "")
                + "reference=, a callable that takes the same arguments, or op="
            )
        named_by = kernel if described else self.options["reference"]
        calls = [Call(one, named_by) for one in _listed(example)]
        if not all(call.tensors for call in calls):
            raise KassayError(
                f"example= holds no tensor (it is a {type_name(example)}); give the arguments of "
                "one call as a tuple or a dict, or a list of those"
            )
        for name, value in _surroundings(calls[0].tensors).items():
            if self.options.get(name) is None:
                self.options[name] = value
        examples = self._as_described(calls) if described else self._describe(calls, timed)
        files = [_save(one, folder / f"example {n}") for n, one in enumerate(examples, 1)]
        self.options["inputs"] = _both(files, options.get("inputs"))

    def _as_described(self, calls: list[Call]) -> list[Tensors]:
        """With an operator or a signature, the example gives the types, and a case."""
        if any(not isinstance(value, Slot) for value in calls[0].others()):
            raise KassayError(
                "with op= or signature=, an example holds only tensors; set= gives an attribute"
            )
        floating = list(filter(is_floating, calls[0].tensors.values()))
        if floating and self.options.get("dtype") is None:
            self.options["dtype"] = short_type("the example", floating[0].dtype)
        return [
            {
                name if call.keywords else f"arr_{i}": t
                for i, (name, t) in enumerate(tensors.items())
            }
            for call in calls
            for tensors in [call.tensors]
        ]

    def _describe(self, calls: list[Call], timed: bool) -> list[Tensors]:
        options, call = self.options, calls[0]
        roles = [role for role in ("reference", "baseline") if callable(options.get(role))]
        sides = [*(options[role] for role in roles), self.kernel]
        for side in sides:
            call.demand_taken_by(side)
        call.merge(calls)
        differentiated = options.get("backward") or options.get("gradients")
        room = _bridge.TENSORS // (2 if differentiated else 1) - OUTPUT_ROOM
        lifted, obstacle = _lift(calls, sides, room)
        if obstacle:
            self.warnings.append(
                f"the reference's parameters did not vary, and have no gradients: {obstacle}"
            )
        adapted: dict[int, Adapted] = {}
        for side, parameters in zip(sides, lifted, strict=True):
            adapted.setdefault(id(side), Adapted(side, call, parameters))
        options |= {role: adapted[id(options[role])] for role in roles}
        self.kernel = adapted[id(self.kernel)]

        examples = [one.tensors for one in calls]
        swept = options.get("sweep") if isinstance(options.get("sweep"), Mapping) else {}
        dims = {**(swept or {}), **_asked_dims(options.pop("dim", None))}
        found = outline_examples(examples, options["reference"].results, dims, _decided(options))
        if differentiated:
            found["no_grad"] = _without_gradients(call.tensors)
        options["signature"] = found.pop("signature")
        if not found["dim"]:
            self.not_covered.append(
                "any sizes but the example's; dim= or a second example varies them"
            )
        for name, value in found.items():
            options[name] = _both(value, options.get(name))
        if timed:
            self._time_at(call.tensors, found["dim"])
        return examples

    def _time_at(self, tensors: Tensors, dims: Mapping[str, Any]) -> None:
        """The first example's sizes are the ones to time, unless others are given."""
        words = flags({name: self.options.get(name) for name in ("set", "sweep")})
        given = {word.partition("=")[0].strip() for word in words[1::2]}
        sizes = {}
        for label in [label for label in dims if label not in given]:
            name, _, axis = label.rpartition("_")
            sizes[label] = [tensors[name].shape[int(axis)]]
        self.options["sweep"] = _both(sizes, self.options.get("sweep"))
