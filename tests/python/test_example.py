"""example=, in NumPy: a check with no signature to write."""

import kassay
import numpy as np
import pytest

pytestmark = pytest.mark.loads_library
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def check(kernel, reference, example, **options):
    return kassay.check(kernel, reference=reference, example=example, effort="quick", **options)


def scale(x, weight, shift=0.0):
    return x * weight + shift


def test_an_example_gives_types_shapes_and_scalars():
    example = normal(4, 6).astype(np.float64), np.ones(6), 0.5
    result = check(lambda a, b, c: c + b * a, scale, example).assert_passed()
    assert (result.signature, result.dtype) == ("x[4,6] weight[6] -> out[4,6]", "f64")
    assert "x[4,6] weight[6]" in result.text and "any sizes but the example's" in result.text
    assert "dim= or a second example" in result.not_covered[-1]
    assert "the example's" not in check(scale, scale, example, dim="x_0").text
    assert not check(lambda a, b, c: a + c, scale, example), "a weight of ones must vary"


def test_the_examples_own_values_are_a_case_that_replays():
    def kernel(x, weight):
        return np.where(x == 1234.5, 0, x) * weight

    example = normal(4, 6), normal(6)
    assert check(kernel, scale, example).passes[-1].kind == "inputs"
    example[0][2, 3] = 1234.5
    failure = check(kernel, scale, example).failures[0]
    assert failure["values"] == "given" and "out[2,3]" in failure.message
    names = {"kassay": kassay, "kernel": kernel, "scale": scale, "example": example}
    assert not eval(failure.replay, names)


@pytest.mark.parametrize(
    ("reference", "shapes", "signature"),
    [
        (scale, [[(4, 6), (6,)], [(5, 8), (8,)]], "x[x_0,x_1] weight[x_1] -> out[x_0,x_1]"),
        (scale, [[(4, 6), (6,)], [(5, 6), (6,)]], "x[x_0,6] weight[6] -> out[x_0,6]"),
        (lambda x: np.multiply(*np.split(x, 2)), [[(8,)], [(12,)]], "x[x_0] -> out[x_0/2]"),
        (lambda x: x[2::3] + 1, [[(8,)], [(13,)]], "x[x_0] -> out[x_0/3]"),
        (lambda x: -x.ravel(), [[(2, 3)], [(4, 5)]], "x[x_0,x_1] -> out[x_0*x_1]"),
        (
            lambda a, b: np.append(a, b),
            [[(2,), (3,)], [(4,), (9,)]],
            "a[a_0] b[b_0] -> out[a_0+b_0]",
        ),
        (lambda a, b: np.diff(a) + b, [[(5,), (4,)], [(8,), (7,)]], "a[b_0+1] b[b_0] -> out[b_0]"),
        (
            lambda q, k: q + np.repeat(k, len(q) // len(k)),
            [[(8,), (2,)], [(12,), (3,)]],
            "q[4*k_0] k[k_0] -> out[4*k_0]",
        ),
    ],
)
def test_sizes_that_differ_vary(reference, shapes, signature):
    examples = [tuple(normal(*shape) for shape in one) for one in shapes]
    assert check(reference, reference, examples).assert_passed().signature == signature


@pytest.mark.parametrize("dim", ["x_1", 16, {"x.-1": range(1, 40)}, ["weight_0"]])
def test_dim_finds_a_tail_that_the_example_lacks(dim):
    def forgetful(x, weight):
        return np.where(np.arange(len(weight)) < len(weight) // 8 * 8, x * weight, x)

    example = normal(4, 16), normal(16)
    assert check(forgetful, scale, example)
    assert not check(forgetful, scale, example, dim=dim)


def test_indices_follow_their_dimension_and_a_domain_is_kept():
    def pick(p, label):
        return np.log(p[np.arange(len(p)), label])

    example = RANDOM.random((5, 9), np.float32), np.array([3, 8, 0, 2, 7])
    result = check(pick, pick, example, dim=["p_0", "p_1"]).assert_passed()
    assert not result.warnings and result.covered.dims.p_1 == [1, 18]
    assert not check(lambda p, label: pick(p, label % 9), pick, example, dim="p_1")


def test_masks_and_offsets_keep_their_values():
    def reference(x, mask, offsets):
        return np.add.reduceat(x * mask, offsets[:-1])

    def kernel(x, mask, offsets):
        return np.add.reduceat(np.where(mask > 0, x, x * 0), offsets[:-1])

    example = normal(6), np.float32([1, 0, 1, 1, 0, 1]), np.array([0, 2, 6])
    check(kernel, reference, example).assert_passed()


def test_nested_arguments_keywords_and_lengths():
    def reference(x, pair, n):
        return {"sum": x + pair[0], "rest": (None, pair[1] / np.float32(n))}

    examples = [{"x": normal(n), "pair": (normal(n), normal(n)), "n": n} for n in (3, 5)]
    result = check(lambda x, pair, n: (x + pair[0], pair[1] / len(x)), reference, examples)
    assert result.assert_passed().signature.startswith("x[x_0] pair0[x_0] pair1[x_0] -> out0")


def test_an_input_that_the_reference_overwrites_is_an_output():
    def reference(x, residual):
        residual += x
        return residual * 2

    example = normal(8), normal(8)
    before = example[1].copy()
    assert check(reference, reference, example).signature.endswith("residual_after[8]")
    assert (example[1] == before).all()
    stale = check(lambda x, residual: (x + residual) * 2, reference, example)
    assert "residual_after" in stale.failures[0].message


def test_so_is_one_that_writes_names_for_a_signature():
    def reference(x, residual):
        residual += x
        return residual * 2

    options = {"signature": "x[N] r[N] -> out[N]", "writes": "r", "effort": "quick"}
    kassay.check(reference, reference=reference, **options).assert_passed()
    assert "r_after" in kassay.check(lambda x, r: (x + r) * 2, reference=reference, **options).text


def test_writes_allows_only_the_named_input():
    def scratch(x, weight):
        x *= weight
        return x

    example = normal(4, 6), normal(6)
    assert check(scratch, scale, example, writes="weight").failures[0].check == "input_changed"
    check(scratch, scale, example, writes="x").assert_passed()


def test_a_transposed_example_stays_transposed():
    def kernel(x, weight):
        assert x.flags.f_contiguous
        return x * weight

    check(kernel, scale, (normal(6, 4).T, normal(6)), strict=True).assert_passed()


def test_a_built_in_operator_takes_an_example():
    result = kassay.check(np.exp, "exp", example=np.ones(7), effort="quick").assert_passed()
    assert result.dtype == "f64" and result.passes[-1].covered.dims == {"N": [7, 7]}


def test_bench_times_the_first_example():
    examples = [(normal(4, 6), normal(6)), (normal(5, 6), normal(6))]
    result = kassay.bench(
        lambda x, w: w * x, baseline=scale, example=examples, effort="quick", max_time=0.05
    )
    assert [point.dims for point in result.assert_passed().points] == [{"x_0": 4}]


def test_a_file_is_an_example(tmp_path):
    np.savez(tmp_path / "saved.npz", weight=normal(6), x=normal(4, 6), other=normal(2))
    result = kassay.check(scale, reference=scale, inputs=tmp_path / "saved.npz", effort="quick")
    assert result.assert_passed().signature == "x[4,6] weight[6] -> out[4,6]"


@pytest.mark.parametrize(
    ("example", "options", "message"),
    [
        ((1.0, 2.0), {}, "holds no tensor"),
        ((normal(3),), {}, "scale cannot be called with the example's arguments"),
        ((normal(3), normal(4)), {}, "the reference fails on the example: ValueError"),
        ((normal(0), normal(0)), {}, "x is empty"),
        ((normal(3).astype(complex), normal(3)), {}, "x has the type complex128"),
        ([(normal(3), normal(3)), (normal(2, 3), normal(3))], {}, "differ only in their sizes"),
        ([(normal(3), normal(3), 1.0), (normal(3), normal(3), 2.0)], {}, "is 1.0 and 2.0"),
        ((normal(3), normal(3)), {"dim": "N"}, "no axis or size 'N'; it has x_0=3, weight_0=3"),
        ((normal(3), normal(3)), {"writes": "wieght"}, "did you mean 'weight'"),
    ],
)
def test_a_bad_example_is_explained(example, options, message):
    with pytest.raises(kassay.KassayError, match=message):
        check(scale, scale, example, **options)
