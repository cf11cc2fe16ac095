"""The System V convention of x86-64. tests/arm has AArch64's."""

import platform

import pytest
from checking import assert_passes, error_of, failure_of, write
from conventions import ONE_CASE, Conventions
from support import cpu_has, tool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")


class TestSystemV(Conventions):
    processor = "x86_64"
    saved = ("rbx", "rbp", "r12", "r13", "r14", "r15")
    swap = "xchg %r12, %r13"
    leak = "push %rbx; push %rbp"
    smash = "movq $0x1234, 16(%rsp)"

    @staticmethod
    def spoil(register):
        return f"mov $1, %{register}"

    def test_a_return_that_pops_too_much(self, tmp_path):
        assert "stack pointer 8 bytes too high" in self.breach(tmp_path, "ret $8")

    def test_the_return_address(self, tmp_path):
        assert "overwrites its return address" in self.breach(tmp_path, "movq $64, (%rsp)")

    def test_the_direction_flag(self, tmp_path):
        assert self.breach(tmp_path, "std") == "relu() returns with the direction flag set"

    @pytest.mark.skipif(not cpu_has("avx2"), reason="needs AVX2")
    def test_dirty_upper_halves_warn(self, tmp_path):
        dirty = "vpcmpeqd %ymm3, %ymm3, %ymm3"
        (warning,) = assert_passes(*self.kernel(tmp_path, dirty), quietly=False)["warnings"]
        assert warning.startswith("relu() returns with the upper halves")
        assert_passes(*self.kernel(tmp_path, f"{dirty}; vzeroupper"))

    def test_a_library_is_watched(self, tmp_path):
        source, *rest = self.kernel(tmp_path, self.spoil("r15"))
        tool("cc", "-shared", f"-I{tmp_path}", source, "-o", tmp_path / "librelu.so")
        assert "r15" in failure_of("convention", tmp_path / "librelu.so", *rest)["message"]

    def test_assembly_may_have_conventions_of_its_own(self, tmp_path):
        helper = ".globl helper; .type helper, @function; helper: mov $1, %rbx; ret\n"
        arguments = self.kernel(tmp_path, "push %rbx; call helper; pop %rbx")
        assert_passes(write(tmp_path, "helper.S", helper), *arguments)


def test_an_instruction_that_no_processor_has_is_not_judged():
    # An EVEX prefix with a map that is reserved.
    line = '__asm__(".byte 0x62, 0xf0, 0x7c, 0x48, 0x10, 0xc0"); out[0] = x[N - 1]'
    said = error_of("--call", line, *ONE_CASE)
    assert "could not judge" in said and "AVX-512" in said


def test_a_trap_is_the_kernels_fault():
    failure = failure_of("crash", "--call", "out[0] = x[N - 1]; __builtin_trap()", *ONE_CASE)
    assert "SIGILL" in failure["message"]
