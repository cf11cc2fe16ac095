"""The C entry points of src/vliw/binding.h."""

from __future__ import annotations

import ctypes
import functools
import warnings
import weakref
from array import array
from collections.abc import Iterable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

from .._native import Error, KassayError, library
from ._program import ENGINES, SLOT_LIMITS

MAX_SLOTS = 1 << 20

Oracle = ctypes.CFUNCTYPE(c_int64, c_int64, c_int, c_int)
Printer = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


class State(ctypes.Structure):
    """ka_py_vliw_state."""

    _fields_ = (
        ("scratch", c_void_p),
        ("memory", c_void_p),
        ("memory_words", c_int64),
        ("next_bundle", c_int64),
        ("cycles", c_int64),
        ("max_cycles", c_int64),
        ("oracle", Oracle),
        ("printer", Printer),
        ("pauses", c_bool),
        ("traced", c_bool),
        ("state", c_int),
        ("fault", c_int),
        ("message", c_char_p),
        ("buffered", POINTER(ctypes.c_uint32)),
        ("buffered_words", c_int64),
    )


class Verdict(ctypes.Structure):
    """ka_py_vliw_verdict."""

    _fields_ = (
        ("cycles", c_int64),
        ("speedup", ctypes.c_double),
        ("fault", c_int),
        ("message", ctypes.c_char * 2048),
    )


# Those that can fail end with a ka_error, which call() supplies.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "program_new": (c_int, c_char_p, c_size_t, c_int32, c_void_p, c_void_p, c_void_p),
    "program_warning": (c_char_p, c_void_p, c_int),
    "program_free": (None, c_void_p),
    "machine_new": (c_int, c_void_p, c_void_p, c_void_p),
    "machine_run": (c_int, c_void_p, POINTER(State), c_void_p),
    "machine_save_trace": (c_int, c_void_p, c_char_p, c_void_p),
    "machine_free": (None, c_void_p),
    "reference": (c_int, c_void_p, c_int64, c_void_p, c_void_p),
    "test": (c_int, c_void_p, c_void_p, c_int64, c_char_p, Printer, POINTER(Verdict), c_void_p),
}


@functools.lru_cache(maxsize=None)  # noqa: UP033 (functools.cache needs Python 3.9)
def function(name: str) -> Any:
    return ctypes.CFUNCTYPE(*_SIGNATURES[name])((f"ka_py_vliw_{name}", library()))


def call(name: str, *arguments: object) -> None:
    error = Error()
    error.check(function(name)(*arguments, ctypes.byref(error)))


class Fault(KassayError):
    """The program went wrong. Each fault is also the built-in exception that Python would raise."""


def _fault_class(builtin: type[Exception]) -> type[Exception]:
    return type(f"Fault{builtin.__name__}", (Fault, builtin), {"__str__": Exception.__str__})


# By ka_vliw_fault.
_FAULTS = dict(
    enumerate(
        map(
            _fault_class,
            (
                NotImplementedError,  # an unknown slot
                AssertionError,  # too many slots
                IndexError,  # an address out of range
                ZeroDivisionError,
                OverflowError,  # the trace buffer is full
                KeyError,  # an unknown debug key
                AssertionError,  # a comparison failed
                RuntimeError,  # the cycle limit
                AssertionError,  # a wrong result
            ),
        ),
        start=1,
    )
)
CYCLE_LIMIT = 8


def raise_fault(fault: int, message: bytes) -> None:
    if fault:
        raise _FAULTS[fault](message.decode(errors="replace"))


def words(values: Iterable[int], what: str) -> array[int]:
    try:
        return array("I", values if isinstance(values, list) else list(values))
    except (OverflowError, TypeError) as problem:
        raise ValueError(f"{what} must hold integers from 0 to 2**32 - 1: {problem}") from None


def address(buffer: array[int]) -> int:
    return buffer.buffer_info()[0]


def printer(prints: bool) -> Any:
    def show(_context: int, line: bytes) -> None:
        print(line.decode(errors="replace"))

    return Printer(show) if prints else Printer()


class Program:
    """A decoded program, for the limits that SLOT_LIMITS has now."""

    def __init__(self, json: bytes, scratch_size: int) -> None:
        slots = (c_int32 * len(ENGINES))(*(min(SLOT_LIMITS[e], MAX_SLOTS) for e in ENGINES))
        self.handle = c_void_p()
        size = max(-1, min(scratch_size, 2**31 - 1))
        call("program_new", json, len(json), size, slots, ctypes.byref(self.handle))
        weakref.finalize(self, function("program_free"), self.handle)

    def warn(self, stacklevel: int) -> None:
        index = 0
        while warning := function("program_warning")(self.handle, index):
            warnings.warn(warning.decode(errors="replace"), stacklevel=stacklevel + 1)
            index += 1
