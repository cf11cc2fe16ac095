"""Reading programs and memories."""

import json

import pytest
from support import run, run_json
from vliw_support import EXAMPLES, save, simulate

PROGRAM = EXAMPLES / "vector_add.json"
MEMORY = EXAMPLES / "vectors.json"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends early"),
        ('[{"alu": [["+", 1, 2, 3]]}', "ends early"),
        ("[] []", "the end of the JSON"),
        ("7", "a list of bundles, not a number"),
        ('{"code": []}', '"instrs"'),
        ('{"instrs": [], "instrs": []}', "twice"),
        ("[{}, []]", "bundle 1 must map engines"),
        ('[{}, {"alu": 3}]', "bundle 1: alu must have a list of slots"),
        ('[{"alu": ["+", 1, 2, 3]}]', "bundle 0, alu slot 0: a slot must be a list"),
        ('[{"alu": [], "alu": []}]', "bundle 0 names alu twice"),
        ("[{'alu': [('+', 1, 2, 3)]}]", "line 1, column 3"),
        ('[{"debug": [' + "[" * 999 + "]}]", "nested deeper"),
        ('{"instrs": [], "scratch_map": {"x": ["a", 1]}}', "'x' is not an address"),
        ('{"instrs": [], "scratch_map": {"3": "a"}}', "address 3 must have [name, length]"),
    ],
)
def test_a_malformed_program_is_refused(tmp_path, text, message):
    (tmp_path / "p.json").write_text(text)
    error = run_json("sim", "run", tmp_path / "p.json", "--memory", MEMORY)["error"]
    assert "p.json: line 1" in error and message in error


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ([1, -1], "word 1 is -1"),
        ([2**32], "word 0 is 4294967296"),
        ([2**64 + 1], "word 0 is 18446744073709551617"),
        ([0, 0, 1.5], "word 2 is 1.5"),
        ([[1]], "word 0 must be an integer, not an array"),
        ({"words": []}, '"memory"'),
    ],
)
def test_a_malformed_memory_is_refused(tmp_path, memory, message):
    assert message in simulate(tmp_path, [], memory)["error"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    for source in (PROGRAM, MEMORY):
        text = json.dumps(json.loads(source.read_text()), indent="\t").replace("\n", "\r\n")
        (tmp_path / source.name).write_bytes(text.encode(encoding))
    saved = run_json("sim", "run", tmp_path / PROGRAM.name, "--memory", tmp_path / MEMORY.name)
    assert saved == run_json("sim", "run", PROGRAM, "--memory", MEMORY)


def test_what_python_may_write(tmp_path):
    text = r"""{"scratch_map": null, "note": [NaN], "instrs": [
        {"\u006coad": [["const", 0, true], ["const", 1, 3]]}, {"alu": [["\u003c\u003c", 2, 1, 0]]},
        {"debug": [["comment", "}"]], "alu": [["+", 2, 2, 2]]},
        {"debug": [["comment", "}"]], "alu": [["+", 2, 2, 0]]}]}"""
    assert run_json("sim", "run", "-", "--memory", MEMORY, input=text)["scratch"][:3] == [1, 3, 13]


def test_names_stay_text(tmp_path):
    name = '\x1b[2J"%s\\\0\ud800é'
    program = {"instrs": [{"alu": [["%", 0, 0, 0]]}], "scratch_map": {0: [name, 1]}}
    assert '\x1b[2J"%s\\\ufffd\ufffdé' in simulate(tmp_path, program)["failure"]["message"]
    shown = run("sim", "run", tmp_path / "program.json", "--memory", MEMORY).stdout
    assert "\x1b" not in shown and '[2J"%s' in shown


def test_a_result_is_a_memory(tmp_path):
    first = save(tmp_path, "first.json", run_json("sim", "run", PROGRAM, "--memory", MEMORY))
    again = run_json("sim", "run", save(tmp_path, "nothing.json", []), "--memory", first)
    assert again["memory"][32:34] == [11, 22]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", PROGRAM), "--memory FILE"),
        (("run", "absent.json", "--memory", MEMORY), "absent.json"),
        (("test", "absent.py"), "absent.py"),
        (("test", PROGRAM, "--height", 25), "--height is '25'"),
        (("test", PROGRAM, "--rounds", 99999, "--batch", 99999), "rounds times batch"),
        (("test", PROGRAM, "--slots", "debug=2"), "--slots is 'debug=2'"),
        (("test", PROGRAM, "--trace", "/absent/trace.json"), "/absent/trace.json"),
        (("submit", PROGRAM, "--slots", "alu=20"), "slots"),
        (("submit", PROGRAM, "--scratch-size", 2000), "scratch-size"),
        (("submit", PROGRAM, "--rounds", 1), "rounds"),
        (("submit", PROGRAM, "--runs", 0), "--runs is '0'"),
        (("starter", "--batch", 1517), "limited to 1516"),
        (("starter", "--rounds", 9999), "unrolled"),
        (("watch", "absent.json"), "absent.json"),
    ],
)
def test_bad_arguments(arguments, message):
    assert message in run_json("sim", *arguments)["error"]
