"""The analysis and the trace, on programs small enough to work out by eye."""

import json
from collections import defaultdict

import pytest
from support import run
from vliw_support import SMALL, save, simulate, starter

PROGRAM = {
    "instrs": [
        {"load": [["const", 0, 2], ["const", 1, 5]]},
        {"debug": [["comment", "free"]]},
        {"alu": [["*", 2, 1, 1], ["+", 3, 0, 0]]},
        {"store": [["store", 0, 2]]},
        {"alu": []},
        {"load": [["load", 1, 0]], "alu": [["+", 3, 1, 1]]},
        {"valu": [["vbroadcast", 8, 1]]},
    ],
    "scratch_map": {
        0: ["p", 1],
        1: ['x "\\\n', 1],
        8: ["v", 8],
        9: ["second lane", 1],
        16: ["unused", 1],
    },
}


def test_analysis(tmp_path):
    result = simulate(tmp_path, PROGRAM, [0] * 4)
    analysis = result["analysis"]
    assert (analysis["cycles"], analysis["complete"], result["warnings"]) == (6, True, [])
    assert analysis["engines"]["load"] == {
        "limit": 2,
        "slots": 3,
        "use": 0.25,
        "lower_bound": 2,
        "idle_cycles": 4,
        "idle_stretches": [{"start": 1, "cycles": 3}, {"start": 5, "cycles": 1}],
    }
    assert [engine["lower_bound"] for engine in analysis["engines"].values()] == [1, 1, 2, 1, 0]
    # The path goes through memory.
    path = [(step["cycle"], step["engine"]) for step in analysis["critical_path"]["steps"]]
    assert path == [(0, "load"), (1, "alu"), (2, "store"), (4, "load"), (5, "valu")]
    assert (analysis["lower_bound"], analysis["bottleneck"]) == (5, "critical path")


def test_reusing_a_word_is_no_dependence(tmp_path):
    analysis = simulate(tmp_path, [{"load": [["const", 0, i]]} for i in range(7)])["analysis"]
    assert analysis["critical_path"]["length"] == 1
    assert (analysis["lower_bound"], analysis["bottleneck"]) == (4, "load")


def test_a_loop_counts_each_time_round_up_to_the_limit(tmp_path):
    loop = [{"load": [["const", 0, 100]]}, {"flow": [["add_imm", 0, 0, -1]]}]
    loop.append({"flow": [["cond_jump_rel", 0, -2]]})
    whole = simulate(tmp_path, loop)["analysis"]
    assert (whole["engines"]["flow"]["slots"], whole["critical_path"]["length"]) == (200, 102)
    part = simulate(tmp_path, loop, [], "--analyse", 50)
    assert (part["cycles"], part["analysis"]["cycles"]) == (201, 50)
    assert not part["analysis"]["complete"]


@pytest.mark.parametrize(
    ("bundle", "parts"),
    [
        ({"valu": [["+", 16, 8, 8]]}, ["valu slot 0", "reads v[0] (scratch 8)", "never written"]),
        ({"load": [["const", 1, 1]], "alu": [["+", 2, 1, 0]]}, ["scratch 1", "never written"]),
        (
            {"valu": [["vbroadcast", 8, 0]], "load": [["const", 10, 1]]},
            ["load slot 0", "two writes to v[2] (scratch 10)", "over valu slot 0"],
        ),
        ({"store": [["store", 0, 0]] * 2}, ["store slot 1", "two writes to memory address 0"]),
    ],
)
def test_warnings(tmp_path, bundle, parts):
    program = {"instrs": [{"flow": [["coreid", 0]]}, bundle], "scratch_map": {8: ["v", 8]}}
    (warning,) = simulate(tmp_path, program, [0])["warnings"]
    assert all(part in warning for part in ["bundle 1", *parts]), warning


def test_many_warnings_are_counted(tmp_path):
    warnings = simulate(tmp_path, [{"flow": [["trace_write", i]]} for i in range(25)])["warnings"]
    assert len(warnings) == 11 and warnings[-1].startswith("and 15 more")


def read_trace(path):
    """The slices of each named track, and each counter's values."""
    events = json.loads(path.read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks, counters = {name: [] for name in names.values()}, defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[names[event["tid"]]].append((event["ts"], event["dur"], event["name"]))
        elif event["ph"] == "C":
            counters[event["name"]].append((event["ts"], event["args"]["slots"]))
    return tracks, counters


def test_trace(tmp_path):
    simulate(tmp_path, PROGRAM, [0] * 4, "--trace", tmp_path / "trace.json")
    tracks, counters = read_trace(tmp_path / "trace.json")
    assert len(tracks) == 1 + 23 + 5
    assert tracks["load-0"] == [(0, 1, "const"), (4, 1, "load")]
    assert (tracks["alu-1"], tracks["alu-11"]) == ([(1, 1, "+")], [])
    assert [ts for ts, _, _ in tracks["critical path"]] == [0, 1, 2, 4, 5]
    assert tracks['x "\\\n'] == [(0, 4, "5"), (4, 2, "25")]
    assert tracks["v"] == [(5, 1, ", ".join(["25"] * 8))]
    assert (tracks["second lane"], tracks["unused"]) == ([(5, 1, "25")], [])
    assert counters["alu"] == [(0, 0), (1, 2), (2, 0), (4, 1), (5, 0)]


def test_a_long_variable_shows_what_was_written(tmp_path):
    program = {"instrs": [{"load": [["const", 98, 7]]}], "scratch_map": {0: ["table", 100]}}
    simulate(tmp_path, program, [], "--trace", tmp_path / "trace.json")
    assert read_trace(tmp_path / "trace.json")[0]["table"] == [(0, 1, "[98] 7, 0")]


def test_a_failed_test_still_leaves_its_trace(tmp_path):
    program = starter(*SMALL)
    program["instrs"].insert(20, {"alu": [["//", 0, 0, 1000]]})
    trace = tmp_path / "trace.json"
    done = run("sim", "test", save(tmp_path, "p.json", program), *SMALL, "--trace", trace)
    assert done.returncode == 1 and len(read_trace(trace)[0]["load-0"]) == 20
