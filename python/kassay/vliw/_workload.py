"""The workload: its inputs, its memory image and its reference."""

from __future__ import annotations

import itertools
import operator
import random
from array import array
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any

from . import _simulator

#: Each is (op1, constant, op2, op3, distance), for a = (a op1 constant) op2 (a op3 distance).
HASH_STAGES = [
    ("+", 0x7ED55D16, "+", "<<", 12),
    ("^", 0xC761C23C, "^", ">>", 19),
    ("+", 0x165667B1, "+", "<<", 5),
    ("+", 0xD3A2646C, "^", "<<", 9),
    ("+", 0xFD7046C5, "+", "<<", 3),
    ("^", 0xB55A4F09, "^", ">>", 16),
]

_OPERATORS = {"+": operator.add, "^": operator.xor, "<<": operator.lshift, ">>": operator.rshift}
_WORD = 2**32
_HEADER_WORDS = 7

# The ends of the debug keys, by ka_vliw_fact.
_FACTS: list[tuple[Any, ...]] = [
    ("idx",),
    ("val",),
    ("node_val",),
    *(("hash_stage", stage) for stage in range(len(HASH_STAGES))),
    ("hashed_val",),
    ("next_idx",),
    ("wrapped_idx",),
]


def cdiv(a: int, b: int) -> int:
    """a / b, rounded up."""
    return -(-a // b)


def myhash_traced(a: int, trace: MutableMapping[Any, int], round: int, batch_i: int) -> int:
    """The hash of a word, noting each stage's result under its debug key."""
    # In Python because builders hash constants, and building must not need the C library.
    for stage, (mix, constant, join, shift, distance) in enumerate(HASH_STAGES):
        halves = _OPERATORS[mix](a, constant) % _WORD, _OPERATORS[shift](a, distance) % _WORD
        a = trace[round, batch_i, "hash_stage", stage] = _OPERATORS[join](*halves) % _WORD
    return a


def myhash(a: int) -> int:
    """The hash of a word."""
    return myhash_traced(a, {}, 0, 0)


def _draw(count: int) -> list[int]:
    return [random.randint(0, 2**30 - 1) for _ in range(count)]


@dataclass
class Tree:
    """A perfect binary tree, level by level."""

    height: int
    values: list[int]

    @staticmethod
    def generate(height: int) -> Tree:
        return Tree(height, _draw(2 ** (height + 1) - 1))


@dataclass
class Input:
    """Where each walker is, what it holds, and how many rounds they all take."""

    indices: list[int]
    values: list[int]
    rounds: int

    @staticmethod
    def generate(forest: Tree, batch_size: int, rounds: int) -> Input:
        return Input([0] * batch_size, _draw(batch_size), rounds)


def build_mem_image(tree: Tree, inp: Input, extra_room: bool = False) -> list[int]:
    """The header, the nodes, the indices and the values; with `extra_room`, spare words too."""
    nodes, batch = len(tree.values), len(inp.indices)
    if len(inp.values) != batch:
        raise ValueError(f"there are {batch} indices but {len(inp.values)} values")
    pointers = itertools.accumulate([_HEADER_WORDS + extra_room, nodes, batch, batch])
    header = [inp.rounds, nodes, batch, tree.height, *pointers][: _HEADER_WORDS + extra_room]
    room = [0] * (nodes + 2 * batch + 48) if extra_room else []
    return [*header, *tree.values, *inp.indices, *inp.values, *room]


def _walk(mem: list[int], facts: array[int] | None = None) -> list[int]:
    image = _simulator.words(mem, "the memory")
    recorded = _simulator.address(facts) if facts else None
    _simulator.call("reference", _simulator.address(image), len(image), recorded)
    return image.tolist()


def reference_kernel(tree: Tree, inp: Input) -> None:
    """Does the workload, changing the indices and values of `inp` in place."""
    mem = _walk(build_mem_image(tree, inp))
    batch, _, _, indices_at, values_at = mem[2:_HEADER_WORDS]
    inp.indices[:] = mem[indices_at : indices_at + batch]
    inp.values[:] = mem[values_at : values_at + batch]


def reference_kernel2(
    mem: list[int], trace: MutableMapping[Any, int] | None = None
) -> Iterator[list[int]]:
    """Yields `mem`, does the workload on it in place, filling in `trace`, and yields it again."""
    yield mem
    if trace is None:
        mem[:] = _walk(mem)
    else:
        rounds, _, batch = mem[:3]
        facts = array("I", [0]) * (rounds * batch * len(_FACTS))
        mem[:] = _walk(mem, facts)
        walks = itertools.product(range(rounds), range(batch))
        keys = [walk + fact for walk in walks for fact in _FACTS]
        trace.update(zip(keys, facts))  # noqa: B905 (strict needs Python 3.10)
    yield mem
