"""AAPCS64, under qemu-user."""

from checking import assert_passes
from conventions import Conventions


class TestAArch64(Conventions):
    processor = "aarch64"
    build = ("--cc", "aarch64-linux-gnu-gcc")
    saved = ("x19", "x24", "x27", "x28", "x29", "d8", "d15")
    swap = "mov x9, x27; mov x27, x28; mov x28, x9"
    leak = "sub sp, sp, #16"
    smash = "mov x9, #0x1234; str x9, [sp, #8]"

    @staticmethod
    def spoil(register):
        return f"mov {register}, #1" if register[0] == "x" else f"movi {register}, #0"

    def test_the_upper_halves_of_saved_vectors_are_free(self, tmp_path):
        assert_passes(*self.kernel(tmp_path, "mov v8.d[1], x0; mov x18, #0; movi d16, #0"))
