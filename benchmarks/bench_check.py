"""The cost of kassay check, beside PyTorch and beside the matmul that it judges."""

import ctypes
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from harness import BUILD, KASSAY, ROOT, report, side_by_side

torch = importlib.import_module("torch")

SIDE = 4096
SGEMM = "cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, N, K, 1, a, K, b, N, 0, out, N)"


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def check_from_cold() -> None:
    source = ROOT / "tests/kernels/right/avx2.c"
    with tempfile.TemporaryDirectory() as cache:
        output_of(
            *("env", f"KASSAY_CACHE={cache}", KASSAY, "check", source, "--op", "softmax"),
            *("--call", "softmax_scalar_tail(x, out, M, N)", "--cflags", "-O2 -mavx2 -mfma"),
        )


def whole_check() -> None:
    ours, theirs = side_by_side(
        check_from_cold, lambda: output_of(sys.executable, "-c", "import torch")
    )
    measured = f"{ours:.2f} s against {theirs:.2f} s"
    report(
        "a softmax check with its compile, against import torch", measured, "less", ours < theirs
    )


def torch_steps(shapes: list[tuple[int, int]]) -> float:
    spent = 0.0
    for shape in shapes:
        spent -= time.perf_counter()
        x = torch.randn(shape)
        spent += time.perf_counter()
        got = torch.softmax(x, 1)
        spent -= time.perf_counter()
        torch.testing.assert_close(got, torch.softmax(x.double(), 1).float())
        spent += time.perf_counter()
    return spent


def steps() -> None:
    ours, theirs = [], []
    for _ in range(5):
        seconds, *sizes = output_of(BUILD / "benchmarks/check_steps").split()
        shapes = list(zip(map(int, sizes[::2]), map(int, sizes[1::2]), strict=True))
        ours.append(float(seconds))
        theirs.append(torch_steps(shapes))
    mine, peer = statistics.median(ours), statistics.median(theirs)
    report(
        f"generating, referencing and comparing {len(shapes)} shapes, against PyTorch",
        f"{peer / mine:.1f}x ({mine * 1e3:.0f} ms against {peer * 1e3:.0f} ms)",
        "10x",
        peer >= 10 * mine,
    )


def dgemm_seconds() -> float:
    blas = ctypes.CDLL(output_of("cc", "-print-file-name=libopenblas.so").strip())
    blas.openblas_get_corename.restype = ctypes.c_char_p
    print(f"OpenBLAS runs its {blas.openblas_get_corename().decode()} kernels")
    matrices = np.random.default_rng(1).random((3, SIDE, SIDE))
    a, b, out = (ctypes.c_void_p(matrix.ctypes.data) for matrix in matrices)
    one, zero, row_major, plain = ctypes.c_double(1), ctypes.c_double(0), 101, 111
    given = (row_major, plain, plain, SIDE, SIDE, SIDE, one, a, SIDE, b, SIDE, zero, out, SIDE)
    return side_by_side(lambda: blas.cblas_dgemm(*given), rounds=3)[0]


def judge_matmul(*cases: str) -> tuple[float, int, int]:
    """The seconds outside the kernel, the calls judged, and the judge's peak bytes, which include
    the buffers that it shares with the worker."""
    command = [str(KASSAY), "check", "--op", "matmul", "--call", SGEMM, "--json", *cases]
    command += ["--include", "cblas.h", "--libs", "-lopenblas"]
    command += [f"--set={dim}={SIDE}" for dim in "MNK"]
    # The peak is read by a small parent: a child inherits the peak of the process that spawns it.
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True)
    result = json.loads(done.stdout)
    outside = result["elapsed_s"] - result["kernel_s"]
    return outside, result["calls"], 1024 * int(done.stderr)


def large_matmul() -> None:
    dgemm = dgemm_seconds()
    both = [f"--case=v1,values:{values}" for values in ("normal", "cancelling")]
    pair = statistics.median(judge_matmul(*both)[0] for _ in range(3))
    report(
        f"judging a {SIDE}-cubed matmul on real values and on an exact probe, against one dgemm",
        f"{pair / dgemm:.2f} ({pair:.2f} s against {dgemm:.2f} s)",
        "under 0.25",
        pair < dgemm / 4,
    )
    whole, calls, peak = judge_matmul()
    print(f"        its default check: {calls} calls, {whole / calls / dgemm:.2f} of a dgemm each")
    operands = 3 * SIDE * SIDE * 4
    report("its memory", f"{peak / operands:.2f}x the operands", "under 3x", peak < 3 * operands)


if __name__ == "__main__":
    # Where these are set, they hold OpenBLAS to older kernels, which would flatter kassay.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    whole_check()
    steps()
    large_matmul()
