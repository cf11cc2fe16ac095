"""kassay.vliw."""

import json
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from kassay import KassayError, vliw
from kassay.vliw import DebugInfo, Input, Machine, Tree, build_mem_image, do_kernel_test
from support import run
from vliw_support import EXAMPLES, SMALL, save, starter

PAUSE = {"flow": [("pause",)]}
pytestmark = pytest.mark.loads_library


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small_input():
    random.seed(7)
    tree = Tree.generate(3)
    return tree, Input.generate(tree, 8, 5)


def test_constants_and_the_hash():
    assert [vliw.myhash(a) for a in (0, 1, 2**32 - 1)] == [1800329511, 3028713910, 4268016002]
    assert vliw.HASH_STAGES[0] == ("+", 0x7ED55D16, "+", "<<", 12)
    assert vliw.SLOT_LIMITS == {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1, "debug": 64}
    assert (vliw.VLEN, vliw.N_CORES, vliw.SCRATCH_SIZE) == (8, 1, 1536)
    assert (vliw.cdiv(8, 4), vliw.cdiv(9, 4)) == (2, 3)


def test_images_match_the_command_s():
    for flags in ([], ["--extra-room"]):
        made = build_mem_image(*small_input(), extra_room=bool(flags))
        assert made == json.loads(run("sim", "image", *SMALL, *flags).stdout)


def test_the_references_work_in_place_and_as_defined():
    tree, inp = small_input()
    inp.indices[:] = range(7, 15)
    expected = {}
    for walker, (index, value) in enumerate(zip(inp.indices, inp.values, strict=True)):
        for round_ in range(5):
            facts = {"idx": index, "val": value, "node_val": tree.values[index]}
            value = vliw.myhash_traced(value ^ tree.values[index], expected, round_, walker)
            facts |= {"hashed_val": value, "next_idx": 2 * index + 1 + value % 2}
            index = facts["wrapped_idx"] = facts["next_idx"] if facts["next_idx"] < 15 else 0
            expected |= {(round_, walker, name): fact for name, fact in facts.items()}

    mem, trace = build_mem_image(tree, inp), {}
    steps = vliw.reference_kernel2(mem, trace)
    assert next(steps) is mem and mem == build_mem_image(tree, inp) and not trace
    assert next(steps) is mem and trace == expected and not list(steps)

    values = inp.values
    vliw.reference_kernel(tree, inp)
    assert inp.values is values and mem == build_mem_image(tree, inp)
    assert values == [expected[4, walker, "hashed_val"] for walker in range(8)]
    inp.indices[2] = 15
    with pytest.raises(KassayError, match="walker 2 starts at node 15"):
        vliw.reference_kernel(tree, inp)


def test_the_take_home_s_way_of_testing():
    """The trace is still empty when the machine is made, and the reference changes `mem`."""
    program, mem, trace = starter(*SMALL), build_mem_image(*small_input()), {}
    machine = Machine(mem, program["instrs"], DebugInfo(program["scratch_map"]), value_trace=trace)
    cycles = []
    for reference in vliw.reference_kernel2(mem, trace):
        machine.run()
        assert machine.mem == reference and machine.mem is not reference
        cycles.append(machine.cycle)
    assert cycles == [33, 1474]
    assert machine.scratch_map(machine.cores[0])["n_nodes"] == [15]


def test_recorded_vectors():
    for line in Path(__file__).with_name("vectors.jsonl").read_text().splitlines():
        vector = json.loads(line)
        machine = Machine(vector["memory"], vector["instrs"], DebugInfo({}))
        machine.enable_pause = machine.enable_debug = False
        machine.run()
        core = machine.cores[0]
        found = {"cycles": machine.cycle, "memory": machine.mem, "scratch": core.scratch[:96]}
        assert {**found, "trace_buffer": core.trace_buf} == vector["expect"]


def test_state_can_be_changed_at_a_pause():
    program = [PAUSE, {"load": [("load", 1, 0)], "flow": [("halt",)]}, {"load": [("const", 1, 0)]}]
    machine = Machine([1, 2], program, DebugInfo({}), scratch_size=4)
    core = machine.cores[0]
    machine.run()
    assert (core.state, core.pc) == (vliw.CoreState.PAUSED, 1)
    machine.mem.append(33)
    core.scratch[0] = 2
    machine.run()
    machine.run()
    assert (core.scratch, machine.cycle, core.state) == ([2, 33, 0, 0], 2, vliw.CoreState.STOPPED)


def test_any_key_and_any_kind_of_integer():
    key = object()
    bundle = defaultdict(list, load=[("const", np.int64(0), np.uint32(7))])
    checks = {"debug": [("comment", {key: key}), ("compare", 0, key), ("vcompare", 0, range(8))]}
    trace = {key: np.uint32(7), 0: 7, **dict.fromkeys(range(1, 8), 0)}
    Machine([], [bundle, checks], None, value_trace=trace).run()
    for wrong in (1, 2**32, -1, None):
        machine = Machine([], [bundle, checks], DebugInfo({0: ("v", 8)}), value_trace=trace)
        trace[5] = wrong
        with pytest.raises(AssertionError, match=r"bundle 1, debug slot 2 .* v\[5\]"):
            machine.run()


@pytest.mark.parametrize(
    ("bundle", "builtin"),
    [
        ({"alu": [("//", 0, 0, 0)]}, ZeroDivisionError),
        ({"load": [("load", 0, 0)]}, IndexError),
        ({"load": [("const", 0, 0)] * 3}, AssertionError),
        ({"flow": [("wait",)]}, NotImplementedError),
        ({"debug": [("compare", 0, (0, 0, "val"))]}, KeyError),
        ({"flow": [("jump", 1)]}, RuntimeError),
    ],
)
def test_faults_are_the_exceptions_that_python_would_raise(bundle, builtin):
    with pytest.raises(builtin, match=r"^bundle 1") as caught:
        Machine([], [{"alu": []}, bundle], DebugInfo({}), max_cycles=99).run()
    assert isinstance(caught.value, vliw.Fault)


def test_bad_arguments():
    with pytest.raises(KassayError, match="bundle 0, alu slot 0"):
        Machine([], [{"alu": ("+", 0, 0, 0)}])
    with pytest.raises(KassayError, match="scratch_size"):
        Machine([], [], scratch_size=2**32 + 8)
    with pytest.raises(ValueError, match="one core"):
        Machine([], [], n_cores=2)
    with pytest.raises(ValueError, match="mem must hold integers"):
        Machine([-1], []).run()
    with pytest.warns(UserWarning, match="negative scratch address"):
        Machine([], [{"load": [("const", -1, 0)]}])


def test_a_long_run_is_made_in_parts():
    countdown = {"alu": [("-", 0, 0, 1)], "flow": [("cond_jump", 0, 2)]}
    setup = {"load": [("const", 0, 5000000), ("const", 1, 1)]}
    machine = Machine([], [setup, {"flow": [("trace_write", 1)]}, countdown])
    machine.run()
    assert (machine.cycle, machine.cores[0].trace_buf) == (5000003, [1])


def test_slot_limits_are_read_from_the_table(monkeypatch):
    monkeypatch.setitem(vliw.SLOT_LIMITS, "load", 3)
    machine = Machine([], [{"load": [("const", i, 1) for i in range(3)]}])
    machine.run()
    assert sum(machine.cores[0].scratch) == 3


def test_trace_and_prints(capsys):
    program = [{"load": [("const", 0, 6)]}, PAUSE, {"alu": [("*", 0, 0, 0)]}]
    machine = Machine([], program, DebugInfo({0: ("x", 1)}), trace=True)
    for values in (["6"], ["6", "36"]):
        machine.run()
        machine.prints = True
        events = json.loads(Path("trace.json").read_text())["traceEvents"]
        assert [event["name"] for event in events if event.get("cat") == "value"] == values
    assert capsys.readouterr().out == "cycle 2, bundle 2\n  alu   * x x x  ->  x = 36\n"


def test_a_file_as_the_program():
    for name, answer in (("dot_product.py", 14960), ("vector_add.json", 11)):
        machine = Machine(json.loads((EXAMPLES / "vectors.json").read_text()), EXAMPLES / name)
        machine.run()
        assert machine.mem[32] == answer and "a_at" in machine.scratch_map(machine.cores[0])
    assert "problem" not in sys.modules


def test_do_kernel_test(tmp_path, capsys):
    assert do_kernel_test(10, 16, 256) == 147734
    assert "CYCLES: 147734" in capsys.readouterr().out

    class KernelBuilder:
        def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
            assert (forest_height, n_nodes, batch_size, rounds) == (3, 15, 8, 5)
            self.instrs = starter(*SMALL)["instrs"][:-1]

        def debug_info(self):
            return DebugInfo({})

    assert do_kernel_test(3, 5, 8, builder=KernelBuilder) == 1473
    assert do_kernel_test(3, 5, 8, seed=1, trace=True, builder=KernelBuilder()) == 1473
    assert len(json.loads(Path("trace.json").read_text())["traceEvents"]) > 1473
    assert do_kernel_test(3, 5, 8, builder=save(tmp_path, "s.json", starter(*SMALL))) == 1474
    with pytest.raises(AssertionError, match="walker 0 has the wrong value"):
        do_kernel_test(4, 5, 8, builder=str(EXAMPLES / "dot_product.py"))
