"""Steering turns a --param as it does a size, and keeps it within what was declared."""

import pytest
from checking import QUICK, assert_passes, check

SOURCE = """
#include <stdlib.h>
void twice(const float *x, float *out, long m, long n, {kind} k)
{{
    if (!({declared}))
        abort();
    for (long i = 0; i < m * n; i++)
        out[i] = 2 * x[i];
    if (m == 61 && n == 1008 && {when})
        out[0] += {error};
}}
"""
SQUARES = ",".join(str(i * i) for i in range(1, 32))
PARAMETERS = [
    (["--param=k=0:999"], "k >= 0 && k <= 999", "k == 777", 777),
    (["--param=k=1:N"], "k >= 1 && k <= n", "k == n", 1008),
    (["--param=k=-100:100"], "labs(k) <= 100", "k == -77", -77),
    ([f"--param=k={SQUARES}"], "k >= 1 && k <= 961 && k % 4 < 2", "k > 850 && k < 950", 900),
    (["--param=k=0:999", "--where=k % 8 == 0"], "k % 8 == 0", "k == 776", 776),
    (["--param=k=1.0,0.1,0.25"], "k == 1 || k == 0.1f || k == 0.25f", "k == 0.1f", 0.1),
]


def command(folder, flags, declared, when, value, error):
    kind = "float" if isinstance(value, float) else "long"
    source = folder / f"twice_{error}.c"
    source.write_text(SOURCE.format(kind=kind, declared=declared, when=when, error=error))
    lines = ("--call", "twice(x, out, M, N, k)")
    lines += ("--reference", "for (long i = 0; i < M * N; i++) out[i] = 2 * x[i];")
    return source, "--signature", "x[M,N] -> out[M,N]", *lines, *flags, *QUICK, "--no-diagnosis"


@pytest.mark.parametrize(
    "parameter",
    [PARAMETERS[0], *(pytest.param(one, marks=pytest.mark.slow) for one in PARAMETERS[1:])],
)
def test_a_path_behind_one_value_is_found_and_its_right_twin_passes(tmp_path, parameter):
    failure = check(*command(tmp_path, *parameter, error=1000))["failures"][0]
    assert failure["dims"] == {"M": 61, "N": 1008}
    assert failure["attributes"]["k"] == pytest.approx(parameter[-1])
    assert_passes(*command(tmp_path, *parameter, error=0))
