"""The VLIW simulator beside the plain Python model that the tests keep."""

import importlib
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import BUILD, KASSAY, ROOT, report, side_by_side

sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "python")]
Model = importlib.import_module("vliw_model").Model
vliw = importlib.import_module("kassay.vliw")

ROUNDS = 9
RUNS = 21


def kassay(*arguments: object) -> bytes:
    return subprocess.run([KASSAY, "sim", *map(str, arguments)], check=True, stdout=-1).stdout


def dense_program(slots: int) -> list[dict[str, list[Any]]]:
    """Every bundle fills the vector, load and flow engines, with operations and operands drawn at
    random: harder on the host's branch predictor than a real kernel, whose loop body repeats."""
    draw = random.Random(1)
    pointers, vectors = range(64), range(64, 1536, 8)
    arithmetic = ["+", "-", "*", "^", "&", "|", "<<", ">>", "<", "=="]

    def registers(count: int) -> list[int]:
        return draw.choices(vectors, k=count)

    def vector_slot() -> list[Any]:
        if draw.random() < 0.25:
            return ["multiply_add", *registers(4)]
        return [draw.choice(arithmetic), *registers(3)]

    program: list[dict[str, list[Any]]] = [
        {"load": [["const", p, 8 * p], ["const", p + 1, 8 * p + 8]]} for p in pointers[::2]
    ]
    program += [
        {
            "valu": [vector_slot() for _ in range(6)],
            "load": [["vload", *registers(1), draw.choice(pointers)] for _ in range(2)],
            "store": [["vstore", draw.choice(pointers), *registers(1)]],
            "flow": [["vselect", *registers(4)]],
        }
        for _ in range(slots // 10)
    ]
    return program


def measure(path: Path, memory_path: Path) -> list[float]:
    """Median seconds of the model's run, our load and first run, and our later runs."""
    program = json.loads(path.read_bytes())["instrs"]
    memory = json.loads(memory_path.read_bytes())
    samples = []
    for _ in range(ROUNDS):
        model = Model(program, list(memory))
        start = time.perf_counter()
        model.run()
        model_s = time.perf_counter() - start
        first_s, run_s, cycles, total = subprocess.check_output(
            [BUILD / "benchmarks/sim_speed", path, memory_path, str(RUNS)]
        ).split()
        assert (int(cycles), int(total)) == (model.cycles, sum(model.scratch + model.memory))
        samples.append((model_s, float(first_s), float(run_s)))
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def report_ratio(name: str, ours_s: float, model_s: float, target: int) -> None:
    measured = f"{model_s / ours_s:.1f}x, {1e3 * ours_s:.3f} ms against {1e3 * model_s:.1f} ms"
    report(name, measured, f"{target}x the Python model", model_s >= target * ours_s)


def report_whole_jobs(name: str, path: Path, memory_path: Path) -> None:
    program = json.loads(path.read_bytes())["instrs"]
    memory = json.loads(memory_path.read_bytes())

    def run_machine() -> None:
        machine = vliw.Machine(memory, program)
        machine.enable_pause = machine.enable_debug = False
        machine.run()

    times = side_by_side(
        lambda: kassay("run", path, "--memory", memory_path),
        run_machine,
        lambda: Model(program, list(memory)).run(),
    )
    command, machine, model = (f"{1e3 * seconds:.1f} ms" for seconds in times)
    print(f"        {name}: the whole command {command}, Machine() and run() {machine}, ", end="")
    print(f"the model's run {model}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        starter, dense, image = (Path(folder, f"{name}.json") for name in ("s", "d", "i"))
        # As json.dump writes it, which is how users' programs arrive.
        starter.write_text(json.dumps(json.loads(kassay("starter"))))
        dense.write_text(json.dumps({"instrs": dense_program(20000)}))
        image.write_bytes(kassay("image"))

        model_s, first_s, run_s = measure(starter, image)
        report_ratio("sim, the decoded starter", run_s, model_s, 400)
        report_ratio("sim, loading the starter and running it once", first_s, model_s, 5)
        model_s, _, run_s = measure(dense, image)
        report_ratio("sim, a decoded dense vector program", run_s, model_s, 400)
        report_whole_jobs("starter", starter, image)
        report_whole_jobs("dense", dense, image)


if __name__ == "__main__":
    main()
