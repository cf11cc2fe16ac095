"""A plain model of the VLIW machine, written from its description, not from the C."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Bundle = dict[str, list[Any]]

WORD = 2**32
VLEN = 8
LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1}
ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": lambda a, b: (a + b) % WORD,
    "-": lambda a, b: (a - b) % WORD,
    "*": lambda a, b: (a * b) % WORD,
    "//": lambda a, b: a // b,
    "cdiv": lambda a, b: (a + b - 1) // b,
    "%": lambda a, b: a % b,
    "^": lambda a, b: a ^ b,
    "&": lambda a, b: a & b,
    "|": lambda a, b: a | b,
    "<<": lambda a, b: (a << b) % WORD if b < 32 else 0,
    ">>": lambda a, b: a >> b,
    "<": lambda a, b: int(a < b),
    "==": lambda a, b: int(a == b),
}


@dataclass
class Model:
    """Runs with pauses and debugging off. A fault raises, and leaves `bundle` at the culprit."""

    program: list[Bundle]
    memory: list[int]
    scratch: list[int] = field(default_factory=lambda: [0] * 1536)
    trace_buffer: list[int] = field(default_factory=list)
    cycles: int = 0
    bundle: int = 0

    def run(self, max_cycles: int = 10**9) -> "Model":
        engines = {name: getattr(self, name) for name in LIMITS}
        while self.bundle < len(self.program):
            slots_by_engine = self.program[self.bundle]
            self.writes: list[tuple[list[int], int, int]] = []
            self.traced: list[int] = []
            self.next = self.bundle + 1
            cost = 0
            for engine, slots in slots_by_engine.items():
                if engine == "debug":
                    continue
                cost = 1
                if self.cycles == max_cycles:
                    raise TimeoutError
                if len(slots) > LIMITS[engine]:
                    raise OverflowError(engine)
                for slot in slots:
                    engines[engine](*slot)
            for words, address, value in self.writes:
                words[address] = value
            self.trace_buffer += self.traced
            self.cycles += cost
            self.bundle = self.next
        return self

    def write(self, words: list[int], address: int, value: int) -> None:
        if not -len(words) <= address < len(words):
            raise IndexError(address)
        self.writes.append((words, address, value))

    def alu(self, op: str, d: int, a: int, b: int) -> None:
        self.write(self.scratch, d, ARITHMETIC[op](self.scratch[a], self.scratch[b]))

    def valu(self, op: str, d: int, a: int, b: int = 0, c: int = 0) -> None:
        s = self.scratch
        for i in range(VLEN):
            if op == "vbroadcast":
                self.write(s, d + i, s[a])
            elif op == "multiply_add":
                self.write(s, d + i, (s[a + i] * s[b + i] + s[c + i]) % WORD)
            else:
                self.alu(op, d + i, a + i, b + i)

    def load(self, op: str, d: int, p: int, offset: int = 0) -> None:
        s = self.scratch
        if op == "const":
            self.write(s, d, p % WORD)
        elif op == "vload":
            for i in range(VLEN):
                self.write(s, d + i, self.memory[s[p] + i])
        else:
            self.write(s, d + offset, self.memory[s[p + offset]])

    def store(self, op: str, p: int, source: int) -> None:
        for i in range(VLEN if op == "vstore" else 1):
            self.write(self.memory, self.scratch[p] + i, self.scratch[source + i])

    def flow(self, op: str, *operands: int) -> None:
        s = self.scratch
        match op, *operands:
            case "select" | "vselect", d, c, a, b:
                for i in range(VLEN if op == "vselect" else 1):
                    self.write(s, d + i, (s[b + i], s[a + i])[s[c + i] != 0])
            case "add_imm", d, a, value:
                self.write(s, d, (s[a] + value) % WORD)
            case "coreid", d:
                self.write(s, d, 0)
            case "trace_write", a:
                self.traced.append(s[a])
            case "jump", target:
                self.next = target
            case "cond_jump", c, target:
                self.next = target if s[c] else self.next
            case "cond_jump_rel", c, offset:
                self.next += offset if s[c] else 0
            case "jump_indirect", a:
                self.next = s[a]
            case ("halt",):
                self.next = len(self.program)
            case ("pause",):
                pass
            case _:
                raise NotImplementedError(op)
        if self.next < 0:
            raise IndexError(self.next)
