"""The machine. Its state is plain lists, which go to the C simulator and back for each run."""

from __future__ import annotations

import ctypes
import enum
import os
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _simulator
from ._program import SCRATCH_SIZE, DebugInfo, build, encode

TRACE_FILE = b"trace.json"

# Python hears Ctrl-C only between calls, so a long run is made of calls of this many cycles.
_CYCLES_A_CALL = 1 << 21
_PAUSED, _ENDED = 1, 2  # of ka_vliw_state
_NO_SUCH_KEY, _NOT_A_WORD = -1, -2


class CoreState(enum.Enum):
    RUNNING = 1
    PAUSED = 2
    STOPPED = 3


@dataclass
class Core:
    id: int
    scratch: list[int]
    trace_buf: list[int] = field(default_factory=list)
    pc: int = 0
    state: CoreState = CoreState.RUNNING


def _hashable(key: Any) -> Any:
    """A key that came through JSON has lists where the reference's has tuples."""
    return tuple(map(_hashable, key)) if isinstance(key, list) else key


class Machine:
    """Runs `program` on a copy of `mem`.

    `program` is a list of bundles, read once, here. It may also be the path of a JSON program, or
    of a .py file with a KernelBuilder, which is given the sizes in the header of `mem`.
    `value_trace` maps debug keys to values, and is read whenever a comparison runs. With `trace`,
    each run() leaves the trace so far in trace.json. A run that would take `cycle` past
    `max_cycles` raises instead.
    """

    def __init__(
        self,
        mem: Iterable[int],
        program: Any,
        debug_info: DebugInfo | None = None,
        n_cores: int = 1,
        scratch_size: int = SCRATCH_SIZE,
        trace: bool = False,
        value_trace: Mapping[Any, int] | None = None,
        max_cycles: int | None = None,
    ) -> None:
        if n_cores != 1:
            raise ValueError(f"the machine has one core, but n_cores is {n_cores}")
        self.mem = list(mem)
        if isinstance(program, (str, os.PathLike)):
            rounds, _, batch, height = [*self.mem[:4], 0, 0, 0, 0][:4]
            program, names = build(program, min(height, 31), rounds, batch)
            debug_info = debug_info or names
        self._program = _simulator.Program(encode(program, debug_info), scratch_size)
        self._program.warn(stacklevel=2)
        self._handle = ctypes.c_void_p()
        _simulator.call("machine_new", self._program.handle, ctypes.byref(self._handle))
        weakref.finalize(self, _simulator.function("machine_free"), self._handle)
        self._scratch_size = scratch_size
        self._traced = bool(trace)
        self._lookup_error: BaseException | None = None

        self.program = program
        self.debug_info = debug_info or DebugInfo({})
        self.value_trace = {} if value_trace is None else value_trace
        self.max_cycles = max_cycles
        self.cores = [Core(0, [0] * scratch_size)]
        self.cycle = 0
        self.enable_pause = True
        self.enable_debug = True
        self.prints = False

    def scratch_map(self, core: Core) -> dict[str, list[int]]:
        """Each named variable's words."""
        return {
            name: core.scratch[int(at) : int(at) + length]
            for at, (name, length) in self.debug_info.scratch_map.items()
        }

    def run(self) -> None:
        """Runs to the next pause or the end. A Fault leaves the state from before its bundle."""
        core = self.cores[0]
        if core.state is CoreState.STOPPED:
            return
        if len(core.scratch) != self._scratch_size:
            raise ValueError(f"the scratch must keep its {self._scratch_size} words")
        memory = _simulator.words(self.mem, "mem")
        scratch = _simulator.words(core.scratch, "the scratch")
        state = _simulator.State(
            scratch=_simulator.address(scratch),
            memory=_simulator.address(memory),
            memory_words=len(memory),
            next_bundle=core.pc,
            cycles=self.cycle,
            oracle=_simulator.Oracle(self._expected) if self.enable_debug else _simulator.Oracle(),
            printer=_simulator.printer(self.prints),
            pauses=bool(self.enable_pause),
            traced=self._traced,
        )
        try:
            self._run_in_parts(state)
        finally:
            self.mem[:], core.scratch[:] = memory.tolist(), scratch.tolist()
            self.cycle, core.pc = state.cycles, state.next_bundle
            stops = {_PAUSED: CoreState.PAUSED, _ENDED: CoreState.STOPPED}
            core.state = stops.get(state.state, CoreState.RUNNING)
        if self._traced:
            _simulator.call("machine_save_trace", self._handle, TRACE_FILE)
        if self._lookup_error:
            error, self._lookup_error = self._lookup_error, None
            raise error
        _simulator.raise_fault(state.fault, state.message)

    def _run_in_parts(self, state: _simulator.State) -> None:
        limit = 2**63 - 1 if self.max_cycles is None else self.max_cycles
        while True:
            state.max_cycles = min(limit, state.cycles + _CYCLES_A_CALL)
            _simulator.call("machine_run", self._handle, state)
            self.cores[0].trace_buf += state.buffered[: state.buffered_words]
            if state.fault != _simulator.CYCLE_LIMIT or state.cycles >= limit:
                return

    def _expected(self, bundle: int, position: int, lane: int) -> int:
        """Called from C, so an exception has to wait until the run has stopped."""
        try:
            key = self.program[bundle]["debug"][position][2]
            if lane >= 0:
                key = key[lane]
            value = self.value_trace[key if type(key) is tuple else _hashable(key)]
        except KeyError:
            return _NO_SUCH_KEY
        except BaseException as error:
            self._lookup_error = error
            return _NO_SUCH_KEY
        try:
            return int(value) if 0 <= value < 2**32 and value == int(value) else _NOT_A_WORD
        except (TypeError, ValueError):
            return _NOT_A_WORD
