import hashlib
import json
import math
import random
import struct

import pytest
from support import ROOT, SEEDS, run_json

EXAMPLES = ROOT / "examples/compare"
RECORD = json.loads((EXAMPLES / "agreement.json").read_text())
CONTEXT = RECORD["reference_context"]


@pytest.fixture
def judge(tmp_path):
    """Judges a record's text, or the example with some keys changed and those of ... removed."""

    def judge(text=None, **changes):
        record = {key: value for key, value in {**RECORD, **changes}.items() if value is not ...}
        (path := tmp_path / "record.json").write_text(text or json.dumps(record), "utf-8")
        return run_json("compare", path)

    return judge


def digest(record):
    text = json.dumps(record, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_example():
    path = EXAMPLES / "mismatch.json"
    expected = {
        "verdict": "fail",
        "status": "NUMERICAL_MISMATCH",
        "shape": [2, 2],
        "elements": 4,
        "mismatch_indexes": [3],
        "mismatch_count": 1,
        "max_absolute_error": 4.1 - 4,
        "atol": 1e-6,
        "rtol": 0,
        "timing_contexts_match": False,
        "median_speedup": None,
        "differing_context_fields": ["synchronized", "threads"],
        "timing_source": "CALLER_SUPPLIED",
        "timing_verified": False,
        "energy_joules": None,
        "input_sha256": digest(json.loads(path.read_text())),
    }
    result = run_json("compare", path)
    assert {key: result[key] for key in expected} == expected


def test_an_earned_speedup(judge):
    result = judge(reference_seconds=[9, 1, 4, 3], candidate_seconds=[0.5, 0.1, 7], extra={"a": 1})
    assert (result["status"], result["median_speedup"]) == ("AGREEMENT_ON_SUPPLIED_OUTPUTS", 7)
    assert result["speedup_withheld"] == []


def test_outputs(judge):
    assert judge(reference_output=1, candidate_output=1.0)["shape"] == []
    result = judge(reference_output=[0] * 300, candidate_output=[0, 1] * 150)
    assert (result["mismatch_indexes"], result["mismatch_count"]) == ([*range(1, 200, 2)], 150)
    assert result["timing_contexts_match"] and result["median_speedup"] is None


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("hardware", " \u00a0\n"),
        ("dtype", 32),
        ("measurement_method", None),
        ("input_sha256", "A" * 64),
        ("input_sha256", "a" * 64 + "\n"),
        ("threads", 0),
        ("threads", 1.0),
        ("threads", True),
        ("warmup", -1),
        ("warmup", ...),
        ("synchronized", 1),
    ],
)
def test_equal_contexts_must_also_be_complete(judge, field, value):
    context = {key: item for key, item in {**CONTEXT, field: value}.items() if item is not ...}
    result = judge(reference_context=context, candidate_context=context)
    assert result["verdict"] == "pass" and not result["timing_contexts_match"]
    assert result["median_speedup"] is None and field in result["speedup_withheld"][0]


@pytest.mark.parametrize("field", ["threads", "warmup", "synchronized"])
def test_the_candidates_context_only_has_to_equal_a_complete_one(judge, field):
    alike = CONTEXT | {field: float(CONTEXT[field])}
    assert judge(candidate_context=alike)["median_speedup"]
    assert judge(reference_context=alike)["median_speedup"] is None


def test_further_fields_are_compared_by_value(judge):
    def differing(first, second):
        result = judge(reference_context=CONTEXT | first, candidate_context=second | CONTEXT)
        assert result["timing_contexts_match"] == (not result["differing_context_fields"])
        return result["differing_context_fields"]

    assert differing({"x": {"a": [1, 10**22], "b": 0}}, {"x": {"b": -0.0, "a": [1.0, 1e22]}}) == []
    assert differing({"x": 2**53 + 1, "y": 1}, {"x": 2.0**53, "z": 1}) == ["x", "y", "z"]


@pytest.mark.parametrize("key", ["reference_seconds", "candidate_seconds", "candidate_context"])
@pytest.mark.parametrize("value", [..., None])
def test_optional_parts(judge, key, value):
    result = judge(**{key: value})
    assert (result["median_speedup"], result["speedup_withheld"]) == (None, [f"{key} is missing"])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"candidate_output": ...}, "no candidate_output"),
        ({"candidate_output": [1, 2, 3, 4]}, "shapes differ"),
        ({"candidate_output": [[1, 2], [3]]}, "candidate_output: line 1"),
        ({"candidate_output": [[1, 2], [3, True]]}, "boolean"),
        ({"candidate_output": [[1, 2], [3, "4"]]}, "string"),
        ({"candidate_output": [[1, 2], [3, math.nan]]}, "finite"),
        ({"candidate_output": [[1, 2], [3, 10**400]]}, "overflows"),
        ({"reference_output": [[]], "candidate_output": [[]]}, "empty"),
        ({"reference_output": [1e308], "candidate_output": [-1e308]}, "difference overflows"),
        ({"rtol": 1e308}, "tolerance overflows"),
        ({"atol": ...}, "no atol"),
        ({"atol": -1}, "atol must be"),
        ({"rtol": False}, "rtol must be"),
        ({"rtol": math.inf}, "rtol must be"),
        ({"reference_seconds": [1, 2]}, "at least three"),
        ({"reference_seconds": [[1, 2, 3]]}, "at least three"),
        ({"candidate_seconds": [1, 2, 0]}, "positive"),
        ({"candidate_seconds": [5e-324] * 3}, "overflows"),
        ({"note": math.nan}, "finite"),
        ({"text": '{"a":' * 10000}, "limit of 64"),
        ({"text": json.dumps(RECORD)[:-1]}, "ends early"),
        ({"text": "[1]"}, "give two files"),
    ],
)
def test_bad_records(judge, changes, words):
    error = judge(**changes)["error"]
    assert words in error and "record.json" in error


def test_options_of_files_are_refused():
    assert "--atol" in run_json("compare", EXAMPLES / "agreement.json", "--atol", 1)["error"]


def random_json(rng, depth=0):
    """JSON text with repeated keys and every spelling of numbers and strings."""

    def string():
        pieces = ["a", "b", "é", "\U0001f600", "\uffff", "\x7f", "/", "\\/", "\\n", '\\"', "\\\\"]
        pieces += ["\\u0000", "\\u00E9", "\\ud83d", "\\ude00", "\\u0061", "\\b\\f\\r\\t\\u001f"]
        return '"' + "".join(rng.choices(pieces, k=rng.randrange(3))) + '"'

    kind = rng.randrange(6 if depth < 3 else 4)
    if kind == 0:
        return string()
    if kind == 1:
        return rng.choice(["true", "null", "-0", "-0.0", "1E2", "1e-999", "0.10", str(7**70)])
    if kind < 4:
        return f"{rng.randrange(10 ** rng.randrange(1, 22))}e{rng.randrange(-25, 20)}"
    items = [random_json(rng, depth + 1) for _ in range(rng.randrange(8))]
    if kind == 4:
        return "[" + " , ".join(items) + "]"
    return "{" + ",\n".join(f"{string()}: {item}" for item in items) + "}"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_digest_is_pythons(judge, seed):
    rng = random.Random(seed)
    for _ in range(20):
        extra = ",".join(random_json(rng) for _ in range(100))
        text = f'{{"atol": 5, "extra": [{extra}], {json.dumps(RECORD)[1:]}'
        assert judge(text)["input_sha256"] == digest(json.loads(text))


@pytest.mark.parametrize("seed", SEEDS)
def test_reals_are_written_as_python_writes_them(judge, seed):
    rng = random.Random(seed)
    reals = [x for x in struct.unpack("20000d", rng.randbytes(160000)) if math.isfinite(x)]
    reals += [rng.gauss(0, 1) for _ in range(20000)]
    reals += struct.unpack("5000f", struct.pack("5000f", *reals[-5000:]))
    reals += [5e-324 * rng.randrange(10 ** rng.randrange(1, 17)) for _ in range(2000)]
    edges = [2.0**n for n in range(-1074, 1024)] + [float(f"1e{n}") for n in range(-323, 309)]
    reals += [math.nextafter(x, to) for x in edges for to in (0, x, math.inf)]
    assert judge(extra=reals)["input_sha256"] == digest({**RECORD, "extra": reals})
