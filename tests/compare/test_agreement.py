"""The rule and the report, against NumPy in fp64."""

import numpy as np
import pytest
from support import ROOT, SEEDS, run

X = np.random.default_rng(0).standard_normal((12, 19)).astype("f4")
TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def random_array(rng, values):
    dtype = np.dtype(rng.choice(TYPES)).newbyteorder(rng.choice(["<", ">"]))
    values = values if dtype.kind == "c" else values.real
    values = np.abs(values) if dtype.kind == "u" else values
    return np.asarray(values).astype(dtype, order=rng.choice(["C", "F"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_any_two_types_and_orders_give_numpys_answer(compare, seed):
    rng = np.random.default_rng(seed)
    for _ in range(80):
        shape = rng.integers(1, 24, rng.integers(0, 4))
        values = rng.uniform(-50, 50, shape) + 1j * rng.uniform(-1, 1, shape)
        reference = random_array(rng, values)
        candidate = random_array(rng, values + rng.normal(0, 0.1, shape))
        atol, rtol = rng.choice([0, 0.1, 1]), rng.choice([0, 1e-3, 0.1])
        result = compare(reference, candidate, "--atol", atol, "--rtol", rtol)

        r, c = reference.astype("c16").ravel(), candidate.astype("c16").ravel()
        error, size = np.hypot((c - r).real, (c - r).imag), np.hypot(r.real, r.imag)
        bad = error > atol + rtol * size
        assert result["mismatch_count"] == bad.sum()
        assert result["max_absolute_error"] == error.max()
        assert result["max_relative_error"] == np.max(error[size > 0] / size[size > 0], initial=0)
        assert sum(each["count"] for each in result["histogram"]) == r.size
        if bad.any():
            assert result["first"]["position"] == list(np.unravel_index(bad.argmax(), shape))
            assert result["worst"]["index"] == (error * bad).argmax()


def test_three_statuses(compare):
    assert compare(X, X.astype("f8"))["status"] == "identical"
    result = compare(X, np.nextafter(X, X * 2))
    assert (result["status"], result["max_ulp_error"]) == ("tolerated_drift", 1)
    assert [each["count"] for each in result["histogram"]] == [0, X.size, 0, 0, 0, 0]
    assert compare(X, X + np.float32(0.01))["status"] == "drift"


@pytest.mark.parametrize(
    ("first", "second", "rtol", "atol"),
    [
        ("f2", "f2", 1e-3, 1e-5),
        ("f4", "f4", 1.3e-6, 1e-5),
        ("f8", "f8", 1e-7, 1e-7),
        ("f8", "f2", 1e-3, 1e-5),
        ("c8", "i4", 1.3e-6, 1e-5),
        ("i4", "i8", 0, 0),
    ],
)
def test_default_tolerances_are_the_looser_types(compare, first, second, rtol, atol):
    result = compare(np.ones(3, first), np.ones(3, second))
    assert (result["rtol"], result["atol"]) == (rtol, atol)
    assert "torch.testing.assert_close" in result["tolerance_source"]


def test_one_tolerance_makes_the_other_zero(compare):
    result = compare(X, X, "--rtol", 0.5)
    assert (result["atol"], result["rtol"], result["tolerance_source"]) == (0, 0.5, "given")


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "1e999", "x"])
def test_a_bad_tolerance_is_refused(compare, value):
    assert "atol" in compare(X, X, "--atol", value)["error"]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_infinities_and_nan(compare, dtype):
    def mismatches(reference, candidate, *flags):
        sides = (np.array([1] * 40 + [x] + [1] * 40, dtype) for x in (reference, candidate))
        return compare(*sides, "--rtol", 10, *flags)["mismatch_count"]

    assert mismatches(np.inf, np.inf) == mismatches(np.nan, np.nan, "--equal-nan") == 0
    assert mismatches(np.inf, -np.inf) == mismatches(np.inf, 1) == mismatches(1, np.inf) == 1
    assert mismatches(np.nan, np.nan) == mismatches(np.nan, 1, "--equal-nan") == 1
    assert mismatches(np.inf, np.nan, "--equal-nan") == 1


def test_nan_is_reported(compare):
    result = compare(np.array([1, np.nan]), np.array([1, np.nan]))
    assert result["max_absolute_error"] == result["worst"]["candidate"] == "nan"
    assert "--equal-nan" in result["warnings"][0]


def test_64_bit_integers_are_exact(compare):
    big = np.full(40, 2**63 - 2)
    assert compare(big, big + 1)["mismatch_count"] == 40
    assert compare(big, big + 1, "--atol", 1)["status"] == "tolerated_drift"
    assert compare(big, ("json", str(big.tolist())))["status"] == "identical"
    assert compare(("csv", f"{2**64 - 1}"), ("json", f"[{2**64 - 2}]"))["max_absolute_error"] == 1


def test_shapes_never_broadcast(compare):
    for other in X[:1], X.ravel(), X[None]:
        result = compare(X, other)
        assert result["verdict"] == "fail" and "the shapes differ" in result["diagnosis"]
    assert compare(X, X.T)["diagnosis"].endswith("which is the reference transposed")


@pytest.mark.parametrize(
    ("reference", "candidate", "diagnosis"),
    [
        (X[:, :12], X[:, :12].T, "the output is transposed"),
        (X, X.T.reshape(X.shape), "the output is transposed"),
        (X, 2 * X, "scaled: every output is 2.000 times the reference"),
        (X, X + (np.arange(19) >= 16), "tail: the last 3 columns are the reference plus 1"),
        (X[0], X[0] * (np.arange(19) < 16), "tail: the last 3 elements are zero"),
        (X * 1j, X * 1j * (np.arange(19) < 18), "tail: only the last column is wrong"),
        (X, np.sin(X * 1000), None),
    ],
)
def test_diagnosis(compare, reference, candidate, diagnosis):
    assert compare(reference, candidate)["diagnosis"] == diagnosis


def test_a_large_diagnosis_admits_to_sampling(compare):
    x = np.resize(X, (2100, 2100))
    assert compare(x, 3 * x)["diagnosis"].endswith("3.000 times the reference, going by a sample")


def test_vacuous_passes_get_a_warning(compare):
    assert "zeros would have passed" in compare(X * 1e-7, X * 1e-7)["warnings"][0]
    assert "empty" in compare(X[:0], X[:0])["warnings"][0]
    assert compare(X, X)["warnings"] == []


def test_the_manual_shows_what_is_printed():
    blocks = (ROOT / "docs/compare.md").read_text().split("```console\n$ kassay ")[1:]
    assert len(blocks) >= 2
    for block in blocks:
        command, shown = block.split("```")[0].split("\n", 1)
        assert run(*command.split(), cwd=ROOT).stdout == shown
