"""Each kind of condition is solved: a fault behind it is found, and its right twin passes."""

import shlex
from pathlib import Path

import pytest
from checking import QUICK, assert_passes, check

HERE = Path(__file__).parent
CONDITIONS = [
    "m == 61 && n == 1003",
    "m * n * sizeof(float) == 4 * 1234 * 77",
    "n % 1000 == 0 && m % 7 == 0 && m > 20",
    "n > 100 * m && m > 33 && n < 101 * m",
    "n / 4096 == 2 && m / 16 == 3",
    "m == 3 * n && n >= 200",
    "in_table(m, n) == 6",
    "bucket(n) == 3 && m == 11",
    "(n & (n - 1)) == 0 && n > 50000 && m == 6",
    "(m == 77) & (n == 913)",
    "(m + 63) / 64 * ((n + 127) / 128) == 91",
]


def softmax(condition, *flags):
    cflags = shlex.join([f"-DWHEN=({condition})", *flags])
    call = ("--op", "softmax", "--call", "softmax(x, out, M, N)")
    return (HERE / "softmax.c", *call, "--cflags", cflags, *QUICK)


def steered_failure(*args):
    """The plan has passed the kernel, so only steering can have found this."""
    result = check(*args)
    assert result["verdict"] == "fail", result
    assert [one["kind"] for one in result["passes"]] == ["main", "steered"]
    return result["failures"][0]


@pytest.mark.slow
@pytest.mark.parametrize("condition", CONDITIONS[1:])
def test_a_fault_behind_a_condition_is_found(condition):
    assert check(*softmax(condition, "-DWRONG"))["verdict"] == "fail"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_one_shape_meets_every_kind_of_values(compiler):
    args = (*softmax(CONDITIONS[0], "-DWRONG"), "--cc", compiler)
    failure = steered_failure(*args)
    assert failure["values"] != "normal"
    assert failure["dims"] == {"M": 61, "N": 1003}
    assert assert_passes(*args, "--no-steer")["branches"]["status"] == "off"


@pytest.mark.slow
def test_two_thresholds_at_once():
    failure = steered_failure(*softmax("m >= 512 && n >= 2048", "-DWRONG"))
    assert failure["dims"] == {"M": 512, "N": 2048}


@pytest.mark.parametrize(
    ("where", "m", "n"),
    [
        ("N % 64 == 0", 61, 1984),
        *(
            pytest.param(*one, marks=pytest.mark.slow)
            for one in [
                ("N % 256 == 0 && M % 128 == 0", 384, 2816),
                ("N % M == 0", 61, 1037),
                ("M == N", 777, 777),
                ("M * N % 512 == 0", 61, 1536),
                ("M <= N && N % 48 == 0", 642, 1248),
                ("N / 256 % 4 == 3", 61, 1003),
            ]
        ),
    ],
)
def test_steering_keeps_to_the_conditions_of_where(where, m, n):
    failure = steered_failure(*softmax(f"m == {m} && n == {n}", "-DWRONG"), "--where", where)
    assert failure["dims"] == {"M": m, "N": n}


@pytest.mark.parametrize(
    ("where", "dims"),
    [("N % 5 == 2", {"M": 1, "N": 702}), ("N % 64 == 0 && M % 8 == 0", {"M": 8, "N": 704})],
)
def test_a_size_that_where_rules_out_is_not_taken_to_pass(where, dims):
    failure = check(*softmax("n > 700", "-DWRONG"), "--where", where)["failures"][0]
    assert failure["dims"] == dims
    assert f"only when N > {dims['N'] - 1}" in failure["diagnosis"]


def test_the_right_twin_passes_and_all_its_lines_run():
    branches = assert_passes(*softmax("in_table(m, n) == 6 || bucket(n) == 9"))["branches"]
    assert branches["paths"] > 3
    assert not branches["never_ran"]  # is_multiple() is never called, and so is not listed


MATMUL = (
    HERE / "matmul.c",
    "--op",
    "matmul",
    "--call",
    "matmul(a, b, out, M, N, K, out_stride, alpha)",
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "pins", "dims"),
    [
        (3, "K=21", {"M": 3}),  # a tail within the path's multiples
        (4, "K=52", {"M": 48, "N": 176}),  # an attribute
        (6, "K=18", {"M": 23, "N": 1000}),  # the end of its range
    ],
)
def test_a_path_meets_what_it_may_have_forgotten(bug, pins, dims):
    sizes = ("--dim", "M=1:60", "--dim", "N=1:2900")
    failure = steered_failure(*MATMUL, "--cflags", f"-DBUG={bug}", "--set", pins, *sizes)
    assert dims.items() <= failure["dims"].items()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "least"),
    [
        ("after_a_long_loop", 123457),
        ("from_a_table", 1 << 17),
        ("in_openmp", 54321),
        ("in_threads", 54321),
        ("with_state", 54321),
        ("in_shares", 500000),
        ("in_strips", 500010),
    ],
)
def test_styles_of_dispatch(function, least):
    call = ("--op", "relu", "--call", f"{function}(x, out, N)", "--cflags", "-fopenmp -DWRONG")
    assert steered_failure(HERE / "styles.cpp", *call, *QUICK)["dims"]["N"] >= least


@pytest.mark.parametrize("outputs", ["N - 200", "N - R + 1"])
def test_steering_keeps_to_what_a_signature_implies(tmp_path, outputs):
    source = tmp_path / "gate.c"
    source.write_text("int gate(long r, long n) { return r == 333 && n == 1003; }")
    line = f"for (long i = 0; i < {outputs}; i++) out[i] = x[i] * f[R - 1];"
    failure = steered_failure(
        *(source, "--signature", f"x[N] f[R] -> out[{outputs}]", *QUICK, "--no-diagnosis"),
        *("--reference", line, "--call", f"{line} if (gate(R, N)) out[0] += 1000;"),
    )
    assert failure["dims"] == {"N": 1003, "R": 333}
