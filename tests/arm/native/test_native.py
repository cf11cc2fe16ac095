"""kassay itself as an AArch64 program, which scripts/test_arm.sh builds and runs under qemu."""

import numpy as np
import pytest
from checking import QUICK, assert_passes, failure_of
from support import ROOT, run_json

KERNELS = ROOT / "tests/arm/kernels"
SMALL = (*QUICK, "--no-steer", "--dim", "N=1:300")
SOFTMAX = (ROOT / "examples/softmax/softmax.c", "--op", "softmax", *SMALL, "--dim", "M=1:3")


def relu(source, name, *more):
    return (KERNELS / source, "--op", "relu", "--call", f"{name}(x, out, N)", *more)


def test_a_right_and_a_wrong_softmax():
    assert assert_passes(*SOFTMAX, "--call", "softmax(x, out, M, N)")["runner"] is None
    assert run_json("check", *SOFTMAX, "--call", "softmax_blocked(x, out, M, N)")["failures"]


@pytest.mark.parametrize("page_bytes", ["4096", "65536"])
def test_guard_pages(page_bytes):
    at_end = ("--case", "v2,N=5,x.offset:end,out.offset:end")
    pages = {"QEMU_PAGESIZE": page_bytes}
    failure_of("read_outside", *relu("neon.c", "reads_past", *at_end), env=pages)
    failure_of("write_outside", *relu("neon.c", "writes_far_past", *at_end), env=pages)


def test_its_own_worker_changes_the_length_of_vectors():
    flags = ("--cflags", "-march=armv8-a+sve", "--vector-bits", 128, "--case", "v2,N=9")
    failure_of("unwritten", *relu("sve.c", "steps_by_eight", *flags), env={"QEMU_CPU": "max"})


def test_ulps_in_f64():
    line = "for (long i = 0; i < N; i++) out[i] = sqrt(x[i])"
    square_root = ("--op", "sqrt", "--dtype", "f64", "--include", "<math.h>", "--call", line)
    assert assert_passes(*square_root, "--ulp", 0.5, "--case", "v2,N=999")["ulp"]["worst"] > 0.49


def test_files_are_compared(tmp_path):
    values = np.linspace(1, 2, 1000, dtype=np.float16)
    np.save(tmp_path / "a.npy", values)
    values[777] += 0.25
    np.save(tmp_path / "b.npy", values)
    assert run_json("compare", tmp_path / "a.npy", tmp_path / "b.npy")["verdict"] == "fail"
    assert run_json("compare", tmp_path / "a.npy", tmp_path / "a.npy")["verdict"] == "pass"
