"""Libraries written elsewhere must pass as they are."""

import platform
import signal
import subprocess

import pytest
from checking import assert_passes, check, write
from support import ROOT, SEEDS

pytestmark = pytest.mark.parametrize("seed", SEEDS)

BLIS_OVERREAD = ROOT / "examples/findings/blis_overread.c"
GEMM = (
    "cblas_{}gemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,"
    " transpose_b ? CblasTrans : CblasNoTrans, M, N, K, alpha, a, a_stride, b, b_stride,"
    " beta, out, out_stride)"
)
VECTORS = """
#include <immintrin.h>
#include <sleef.h>
#include <string.h>
static void map(__m128 (*function)(__m128), const float *x, float *out, long n)
{
    for (long i = 0; i < n; i += 4) {
        __m128 lanes = _mm_setzero_ps();
        size_t bytes = sizeof(float) * (n - i < 4 ? n - i : 4);
        memcpy(&lanes, x + i, bytes);
        lanes = function(lanes);
        memcpy(out + i, &lanes, bytes);
    }
}
"""


@pytest.mark.parametrize("library", ["openblas", "blis"])
@pytest.mark.parametrize(("letter", "dtype"), [("s", "f32"), ("d", "f64")])
def test_gemm(tmp_path, library, letter, dtype, seed):
    given = ("--op", "matmul", "--dtype", dtype, "--call", GEMM.format(letter), "--seed", seed)
    given += ("--include", "cblas.h", "--libs", f"-l{library}")
    result = check(*given)
    if result["verdict"] == "fail" and (library, dtype) == ("blis", "f32"):
        # A true finding, described in docs/findings.md. It has to show without kassay too.
        assert [failure["check"] for failure in result["failures"]] == ["read_outside"]
        program = tmp_path / "overread"
        subprocess.run(["cc", BLIS_OVERREAD, "-lblis", "-o", program], check=True)
        assert subprocess.run([program]).returncode == -signal.SIGSEGV
        result = check(*given, "--overread", "8")
    assert (result["verdict"], result["warnings"]) == ("pass", []), result
    assert result["cases"] >= 1000 and result["covered"]["padded"]
    assert result["covered"]["attributes"] == ["transpose_a", "transpose_b", "alpha", "beta"]
    assert 0 < result["worst_error_ratio"] < 1 and result["arithmetic"] == dtype


@pytest.mark.parametrize("op", ["exp", "tanh"])
@pytest.mark.parametrize(("function", "libs"), [("{}f", "-lm"), ("Sleef_{}f_u10", "-lsleef")])
def test_scalar_functions(op, function, libs, seed):
    line = f"for (long i = 0; i < N; i++) out[i] = {function.format(op)}(x[i])"
    headers = ("--include", "math.h", "--include", "sleef.h")
    assert_passes("--op", op, "--call", line, *headers, "--libs", libs, "--seed", seed)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses SSE2")
@pytest.mark.parametrize("op", ["exp", "tanh"])
def test_sleefs_vector_functions(tmp_path, op, seed):
    source, line = write(tmp_path, "k.c", VECTORS), f"map(Sleef_{op}f4_u10, x, out, N)"
    assert_passes(source, "--op", op, "--call", line, "--libs", "-lsleef", "--seed", seed)
