"""The dot product of memory words 0-15 and 16-31, stored in word 32.

kassay sim run examples/sim/dot_product.py --memory examples/sim/vectors.json
"""

from kassay.vliw import VLEN, DebugInfo, Instruction

LENGTH = 16


class KernelBuilder:
    def __init__(self) -> None:
        self.instrs: list[Instruction] = []
        self.names: dict[int, tuple[str, int]] = {}

    def debug_info(self) -> DebugInfo:
        return DebugInfo(self.names)

    def allocate(self, name: str, length: int = 1) -> int:
        address = sum(words for _, words in self.names.values())
        self.names[address] = (name, length)
        return address

    def build_kernel(self, forest_height: int, n_nodes: int, batch_size: int, rounds: int) -> None:
        """The sizes are the tree workload's, which this program has no use for."""
        a, b, sums = (self.allocate(name, VLEN) for name in ("a", "b", "sums"))
        a_at, b_at, step, out_at = map(self.allocate, ("a_at", "b_at", "step", "out_at"))
        emit = self.instrs.append
        emit({"load": [("const", a_at, 0), ("const", b_at, LENGTH)]})
        emit({"load": [("const", step, VLEN), ("const", out_at, 2 * LENGTH)]})

        # Slots read the state from before their bundle, so one vector is multiplied while the next
        # is loaded over it.
        fetch: Instruction = {
            "load": [("vload", a, a_at), ("vload", b, b_at)],
            "alu": [("+", a_at, a_at, step), ("+", b_at, b_at, step)],
        }
        accumulate: Instruction = {"valu": [("multiply_add", sums, a, b, sums)]}
        emit({**fetch, "valu": [("vbroadcast", sums, a_at)]})  # a_at is still 0
        for _ in range(LENGTH // VLEN - 1):
            emit({**fetch, **accumulate})
        emit(accumulate)

        for width in (4, 2, 1):
            emit({"alu": [("+", sums + i, sums + i, sums + width + i) for i in range(width)]})
        emit({"store": [("store", out_at, sums)]})
