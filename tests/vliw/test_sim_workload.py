"""The workload, and judging programs on it."""

import json
import random

import pytest
from support import run, run_json
from vliw_model import Model
from vliw_support import SMALL, save, starter

# height, rounds, batch, seed; words, first node, first value in and out, sum out, starter's cycles
KNOWN = [
    ((10, 16, 256, 123), (2566, 112449971, 319861016, 677941075, 1406514393, 147734)),
    ((4, 8, 64, 123), (166, 112449971, 626638978, 609406546, 3850721967, 18518)),
    ((3, 5, 8, 7), (38, 695425564, 194804716, 3811285675, 2938828254, 1474)),
]
LADDER = [147734, 18532, 2164, 1790, 1579, 1548, 1487, 1363]
PAUSE = {"flow": [["pause"]]}


def image(*options):
    return json.loads(run("sim", "image", *options).stdout)


@pytest.fixture
def small():
    return starter(*SMALL)


def judge(folder, program, *options):
    return run_json("sim", "test", save(folder, "program.json", program), *SMALL, *options)


def without(engine, bundles):
    return [bundle for bundle in bundles if engine not in bundle]


@pytest.mark.parametrize(("sizes", "known"), KNOWN)
def test_known_answers(tmp_path, sizes, known):
    names = "height", "rounds", "batch", "seed"
    options = [f"--{name}={size}" for name, size in zip(names, sizes, strict=True)]
    program, memory = tmp_path / "starter.json", tmp_path / "image.json"
    run("sim", "starter", *options, "--out", program)
    run("sim", "image", *options, "--out", memory)
    before = json.loads(memory.read_text())
    result = run_json("sim", "run", program, "--memory", memory)
    values = result["memory"][before[6] :]
    found = len(before), before[7], before[before[6]], values[0], sum(values) % 2**32
    assert (*found, result["cycles"]) == known

    tested = run_json("sim", "test", program, *options, "--check-indices")
    assert (tested["cycles"], tested["speedup"], tested["warnings"]) == (known[-1], 1, [])


@pytest.mark.parametrize(("height", "rounds", "batch"), [(0, 3, 1), (1, 1, 2), (2, 1, 1516)])
def test_the_starter_at_the_edges(tmp_path, height, rounds, batch):
    sizes = "--height", height, "--rounds", rounds, "--batch", batch, "--extra-room"
    program = save(tmp_path, "starter.json", run_json("sim", "starter", *sizes))
    result = run_json("sim", "test", program, *sizes, "--check-indices")
    assert (result["verdict"], result["speedup"]) == ("pass", 1)


def test_the_model_agrees_on_the_starter(small):
    model = Model(small["instrs"], image(*SMALL)).run()
    assert (model.cycles, model.memory[-8]) == (1474, 3811285675)


@pytest.mark.parametrize("seed", [0, -5, 2**32 - 1, 2**32, 2**63 - 1, -(2**63)])
def test_seeds_mean_what_they_mean_in_python(seed):
    draw = random.Random(seed)
    nodes, values = ([draw.randint(0, 2**30 - 1) for _ in range(n)] for n in (1023, 5))
    header = [2, 1023, 5, 9, 7, 1030, 1035]
    made = image("--height", 9, "--rounds", 2, "--batch", 5, "--seed", seed)
    assert made == header + nodes + [0] * 5 + values


def test_extra_room():
    plain, roomy = image(*SMALL), run_json("sim", "image", *SMALL, "--extra-room")["memory"]
    assert roomy == [5, 15, 8, 3, 8, 23, 31, 39] + plain[7:] + [0] * (15 + 16 + 48)


def test_the_first_wrong_comparison_is_named(tmp_path, small):
    check = {"debug": [["compare", 11, [2, 6, "hash_stage", 1]]]}
    at = small["instrs"].index(check)
    small["instrs"][at - 1]["alu"][0][0] = "+"
    result = judge(tmp_path, small)
    failure = result["failure"]
    assert (failure["kind"], failure["bundle"], failure["walker"]) == ("comparison", at, 6)
    assert "tmp_val" in failure["message"] and '[2, 6, "hash_stage", 1]' in failure["message"]
    assert f"is {failure['actual']}, but the reference has {failure['expected']}" in str(failure)
    assert result["speedup"] is None

    small["instrs"] = without("debug", small["instrs"])
    failure = judge(tmp_path, small)["failure"]
    assert (failure["kind"], failure["walker"]) == ("wrong_result", 6)
    assert "walker 6" in failure["message"] and "1 of 8 differ" in failure["message"]


def test_vector_comparisons_in_any_order_of_rounds(tmp_path, small):
    def compare(at, round_, name):
        return {"debug": [["vcompare", at, [[round_, walker, name] for walker in range(8)]]]}

    fetch = {"load": [["vload", 100, 9]]}  # word 9 points to the values
    body = small["instrs"][:-1]
    body.insert(body.index(PAUSE), {"load": [["vload", 200, 9]]})
    good = [*body, fetch, compare(100, 4, "hashed_val"), compare(200, 0, "val")]
    assert judge(tmp_path, good)["verdict"] == "pass"
    failure = judge(tmp_path, [*good, {"load": [["const", 103, 0]]}, good[-2]])["failure"]
    assert (failure["walker"], failure["actual"]) == (3, 0) and "scratch 103" in failure["message"]


@pytest.mark.parametrize(
    "key", [[5, 0, "val"], [0, 8, "val"], [0, 0, "vall"], [0, 0, "hash_stage", 6], "x", {"a": []}]
)
def test_an_unknown_key_fails(tmp_path, key):
    failure = judge(tmp_path, [{"debug": [["compare", 0, key]]}])["failure"]
    assert failure["kind"] == "unknown_key" and json.dumps(key) in failure["message"]


def test_pauses(tmp_path, small):
    body = [bundle for bundle in small["instrs"] if bundle != PAUSE]
    assert judge(tmp_path, body)["cycles"] == 1472
    assert judge(tmp_path, [PAUSE, *body])["cycles"] == 1473
    assert "at the first pause" in judge(tmp_path, [*body, PAUSE])["failure"]["message"]
    assert "at the second pause" in judge(tmp_path, [PAUSE, PAUSE, *body])["failure"]["message"]
    assert "at the end" in judge(tmp_path, [])["failure"]["message"]
    result = judge(tmp_path, [PAUSE, *body, PAUSE, {"alu": []}])
    assert (result["verdict"], result["cycles"]) == ("pass", 1474)
    assert "a submission would go on" in result["warnings"][0]


def test_indices_count_only_if_asked(tmp_path, small):
    spoilt = [*small["instrs"][:-1], {"store": [["store", 8, 9]]}]  # word 8 points to the indices
    assert judge(tmp_path, spoilt)["verdict"] == "pass"
    assert "wrong index" in judge(tmp_path, spoilt, "--check-indices")["failure"]["message"]


def test_a_program_cannot_move_the_goalposts(tmp_path):
    """Zero rounds and no walkers in the header would make doing nothing right."""
    program = [{"load": [["const", 2, 2]]}, {"store": [["store", 0, 0], ["store", 2, 0]]}]
    assert judge(tmp_path, program)["failure"]["kind"] == "wrong_result"


def test_prints(tmp_path, small):
    command = "sim", "test", save(tmp_path, "p.json", small), *SMALL, "--prints"
    line = "cycle 1, bundle 1\n  load  load rounds tmp1  ->  rounds = 5\n"
    assert line in run(*command).stdout
    done = run(*command, "--json")
    assert line in done.stderr and json.loads(done.stdout)["cycles"] == 1474


def test_submissions(tmp_path):
    whole = starter()["instrs"]
    program = save(tmp_path, "program.json", whole)
    result = run_json("sim", "submit", program)
    assert (result["verdict"], result["cycles"], result["runs"]) == ("pass", 147734, 8)
    assert result["thresholds"] == [{"cycles": cycles, "passed": False} for cycles in LADDER]

    # One cycle less, and a comparison that would fail if debugging were on.
    save(tmp_path, program.name, [*without("debug", whole[:-1]), {"debug": [["compare", 0, "x"]]}])
    again = run_json("sim", "submit", program, "--runs", 2)
    assert [rung["passed"] for rung in again["thresholds"]] == [True] + [False] * 7
    assert len({*result["seeds"], *again["seeds"]}) == 10


def test_a_remembered_answer_gets_no_credit(tmp_path):
    memory = save(tmp_path, "image.json", image())
    final = run_json("sim", "run", save(tmp_path, "s.json", starter()), "--memory", memory)[
        "memory"
    ]
    cheat = []
    for at in range(final[6], len(final)):
        cheat += [
            {"load": [["const", 0, at], ["const", 1, final[at]]]},
            {"store": [["store", 0, 1]]},
        ]
    program = save(tmp_path, "cheat.json", cheat)
    assert run_json("sim", "test", program)["cycles"] == 512

    result = run_json("sim", "submit", program)
    assert (result["verdict"], result["cycles"], result["speedup"]) == ("fail", None, None)
    assert not any(rung["passed"] for rung in result["thresholds"])
    replayed = run_json("sim", "test", program, "--seed", result["seeds"][-1])
    assert replayed["failure"] == result["failure"]
    text = run("sim", "submit", program).stdout
    assert text.count("not passed") == 8 and "512" not in text.split("\n\n")[1]
