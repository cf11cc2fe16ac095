"""The tests of the calling convention, which a class runs for one processor."""

from checking import assert_passes, failure_of, write
from support import ROOT

ONE_CASE = ("--op", "relu", "--case", "v2,N=5")
DECLARED = """
void relu(const float *, float *, long);
void relu_of_nine(long, long, long, long, long, long, const float *, float *, long);
"""


class Conventions:
    processor = ""
    build = ()

    def kernel(self, folder, fault, line="relu(x, out, N)"):
        write(folder, "fault.h", fault + "\n")
        return (
            ROOT / f"tests/target/kernels/convention_{self.processor}.S",
            write(folder, "relu.h", DECLARED),
            *("--cflags", f"-I{folder}", "--call", line, *self.build, *ONE_CASE),
        )

    def breach(self, folder, fault):
        return failure_of("convention", *self.kernel(folder, fault))["message"]

    def test_arguments_on_the_stack_arrive_and_may_be_overwritten(self, tmp_path):
        assert_passes(*self.kernel(tmp_path, "", "relu_of_nine(0, 0, 0, 0, 0, 0, x, out, N)"))

    def test_a_function_is_watched_behind_a_pointer(self, tmp_path):
        driver = """
        void relu(const float *, float *, long);
        void (*volatile chosen)(const float *, float *, long) = relu;
        void dispatch(const float *x, float *out, long n) { chosen(x, out, n); }
        """
        fault = f"{self.spoil(self.saved[0])}\n.type relu, %function"
        arguments = self.kernel(tmp_path, fault, "dispatch(x, out, N)")
        failure = failure_of("convention", write(tmp_path, "driver.c", driver), *arguments)
        assert failure["message"].startswith("relu() does not restore")

    def test_each_saved_register_is_named(self, tmp_path):
        for register in self.saved:
            said = self.breach(tmp_path, self.spoil(register))
            assert said == f"relu() does not restore the callee-saved register {register}"

    def test_swapped_registers_are_both_named(self, tmp_path):
        assert self.breach(tmp_path, self.swap).endswith(f"{self.saved[2]} and {self.saved[3]}")

    def test_the_stack(self, tmp_path):
        assert "stack pointer 16 bytes too low" in self.breach(tmp_path, self.leak)
        assert "caller's stack, 8 bytes above" in self.breach(tmp_path, self.smash)
