"""AArch64 kernels under qemu-user, as `make test-arm` runs them."""

import platform
import shutil
from pathlib import Path

import pytest
from checking import QUICK, assert_passes, check, error_of, failure_of, replay, write
from support import run, run_json

KERNELS = Path(__file__).with_name("kernels")
CROSS = ("--cc", "aarch64-linux-gnu-gcc")
PLAIN = (*QUICK, "--no-steer")
# A native build needs no runner, so it would not be given one.
FOUND = ("--runner", "qemu-aarch64") if platform.machine() == "aarch64" else ()
AT_END = ("--case", "v2,N=5,x.offset:end,out.offset:end")


def neon(name, *runner):
    more = ("--runner", " ".join(("qemu-aarch64", *runner))) if runner else FOUND
    return (KERNELS / "neon.c", "--op", "relu", "--call", f"{name}(x, out, N)", *CROSS, *more)


def sve(name, *runner, flags=""):
    return (KERNELS / "sve.c", *neon(name, *runner)[1:], "--cflags", f"-march=armv8-a+sve {flags}")


def lengths(result):
    return sorted(one["vector_bits"] for one in result["passes"])


def test_the_runner_is_found_and_reported():
    result = assert_passes(*neon("relu"), *PLAIN)
    assert result["runner"] == "qemu-aarch64" and result["complete"] and result["cases"] > 200
    assert [one["vector_bits"] for one in result["passes"]] == [None]


def test_a_runner_may_bring_its_own_root():
    assert_passes(*neon("relu", "-L", "/usr/aarch64-linux-gnu"), *AT_END)


@pytest.mark.skipif(bool(FOUND), reason="this machine needs no emulator")
def test_a_missing_emulator_is_named(tmp_path):
    for tool in ("gcc", "as", "ld"):
        name = f"aarch64-linux-gnu-{tool}"
        (tmp_path / name).symlink_to(shutil.which(name))
    assert "install qemu-user" in error_of(*neon("relu"), env={"PATH": str(tmp_path)})


def test_bad_runners_are_errors():
    assert "no-such-emulator" in error_of(*neon("relu"), "--runner", "no-such-emulator")
    assert "cannot load the kernel under false" in error_of(*neon("relu"), "--runner", "false")
    assert "process of its own" in error_of(*neon("relu"), "--in-process")


def test_clang_may_name_its_target_among_the_flags():
    flags = ("--cc", "clang", "--cflags", "--target=aarch64-linux-gnu")
    assert_passes(KERNELS / "neon.c", *neon("relu")[1:5], *FOUND, *flags, *AT_END)


@pytest.mark.parametrize("page_bytes", [4096, 16384, 65536])
def test_guard_pages_tell_writes_from_reads(page_bytes):
    pages = ("-p", str(page_bytes))
    assert_passes(*neon("relu", *pages), *AT_END)
    read = failure_of("read_outside", *neon("reads_past", *pages), *AT_END)
    assert "reads past the end of x" in read["message"]
    wrote = failure_of("write_outside", *neon("writes_far_past", *pages), *AT_END)
    assert "writes past the end of out" in wrote["message"]


def test_the_whole_plan_runs_on_large_pages():
    assert_passes(*neon("relu", "-p", "65536"), *PLAIN)


def test_the_mode_is_named_in_the_guests_terms():
    failure = failure_of("fp_mode", *neon("leaves_flushing_on"), *AT_END)
    assert "(flush-to-zero)" in failure["message"]


def test_branches_are_followed():
    assert failure_of("unwritten", *neon("wrong_in_a_band"), *QUICK)["dims"] == {"N": 1237}


def test_a_reference_may_run_on_the_host(tmp_path):
    loop = "for (long i = 0; i < N; i++) out[i] = x[i] < 0 ? 0 : x[i]"
    host = ("--reference-cc", "cc", "--reference-source", write(tmp_path, "none.c", ""))
    assert_passes(*neon("relu", "-cpu", "max"), "--reference", loop, *host, *AT_END)


def test_sve_is_tried_at_several_lengths():
    assert lengths(assert_passes(*sve("relu"), *PLAIN)) == [128, 256, 512, 2048]


def test_a_fault_at_one_length_is_found_and_replayed():
    failure = failure_of("unwritten", *sve("steps_by_eight"), *PLAIN)
    assert "vectors of 128 bits, and it is right with 512" in failure["diagnosis"]
    assert replay(failure)["verdict"] == "fail"
    promised = assert_passes(*sve("steps_by_eight"), *PLAIN, "--vector-bits", "256,512")
    assert lengths(promised) == [256, 512]


def test_a_length_that_nobody_makes_only_warns():
    (warning,) = assert_passes(*sve("holds_512_bits"), *PLAIN, quietly=False)["warnings"]
    assert "2048 bits" in warning
    assert check(*sve("holds_512_bits"), "--vector-bits", 2048, "--case", "v2,N=40")["failures"]


def test_code_for_one_length_runs_only_there():
    assert lengths(assert_passes(*sve("relu", flags="-msve-vector-bits=256"), *AT_END)) == [256]


def test_an_sve_load_past_the_end_is_a_read():
    failure_of("read_outside", *sve("loads_whole_vectors"), *AT_END)


def test_what_the_processor_lacks_is_not_the_kernels_fault():
    said = error_of(*sve("relu", "-cpu", "cortex-a72"), *PLAIN)
    assert "could not judge" in said and "SVE" in said
    said = error_of(*sve("relu", "-cpu", "max,sve128=on"), "--vector-bits", 256)
    assert "256 bits, but this processor's have 128" in said
    assert "SIGILL" in failure_of("crash", *neon("traps"), *AT_END)["message"]


@pytest.mark.parametrize("text", ["100", "128,", "384", "4096", "128 256"])
def test_bad_lengths_are_refused(text):
    assert "must list some of 128" in error_of(*sve("relu"), "--vector-bits", text)


def test_nothing_is_timed(tmp_path):
    done = run("bench", *neon("relu"), "--set", "N=64")
    assert done.returncode == 2 and "runs under qemu-aarch64" in done.stderr
    entry = f"source: {KERNELS / 'neon.c'}, op: relu, call: 'relu(x, out, N)', cc: {CROSS[1]}"
    more = "runner: qemu-aarch64, set: N=64, no-steer: true, baseline: 'relu(x, out, N)'"
    write(tmp_path, "kassay.yaml", f"kernels: [{{{entry}, {more}}}]\n")
    (kernel,) = run_json("validate", tmp_path, "--out", tmp_path / "out")["kernels"]
    assert kernel["verdict"] == "pass" and kernel["bench"] is None
