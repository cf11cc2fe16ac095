"""The files that a bench writes for other tools."""

import csv
import json
import statistics

import pytest
from benching import BRIEF, ONCE, honest, repeated
from support import run_json

LIGER_COLUMNS = (
    "kernel_name kernel_provider kernel_operation_mode metric_name metric_unit x_name x_label"
    " x_value y_value_50 y_value_20 y_value_80 extra_benchmark_config_str gpu_name timestamp"
    " liger_version"
)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    files = [f"--{name}={folder / name}" for name in ("record", "benchmark-json", "csv")]
    result = honest(ONCE, "--sweep", "N=100,10000", *files, *BRIEF, baseline=repeated(3), size=None)
    return result, folder


def test_compare_accepts_a_sampled_record(swept):
    result, folder = swept
    point, record = result["points"][-1], json.loads((folder / "record").read_text())
    assert record["outputs_sampled"] and record["output_elements"] == 10000
    assert len(record["candidate_output"]) == 4096 and 0 < record["atol"] < 1e-5
    judged = run_json("compare", folder / "record")
    assert judged["status"] == "AGREEMENT_ON_SUPPLIED_OUTPUTS" and judged["timing_contexts_match"]
    ratio = point["baseline"]["median_s"] / point["candidate"]["median_s"]
    assert judged["median_speedup"] == pytest.approx(ratio)


def test_a_lone_kernels_record_holds_the_reference_and_no_speedup(tmp_path):
    honest(ONCE, "--record", tmp_path / "record", *BRIEF, baseline=None, size=50)
    record = json.loads((tmp_path / "record").read_text())
    assert not record["outputs_sampled"] and len(set(record["reference_output"])) == 50
    judged = run_json("compare", tmp_path / "record")
    assert judged["verdict"] == "pass" and judged["median_speedup"] is None


def test_google_benchmark_has_an_entry_for_each_round(swept):
    result, folder = swept
    entries = json.loads((folder / "benchmark-json").read_text())["benchmarks"]
    assert len(entries) == 2 * sum(point["rounds"] for point in result["points"])
    for point in result["points"]:
        for side in "candidate", "baseline":
            name = f"sigmoid/{side}/forward/N:{point['dims']['N']}"
            own = [entry for entry in entries if entry["name"] == name]
            assert [entry["repetition_index"] for entry in own] == list(range(point["rounds"]))
            assert all(entry["time_unit"] == "ns" and entry["cpu_time"] > 0 for entry in own)
            middle_s = statistics.median(entry["real_time"] for entry in own) / 1e9
            assert point[side]["min_s"] <= middle_s < 100 * point[side]["median_s"]


def test_ligers_csv_has_speed_and_memory(swept):
    result, folder = swept
    with (folder / "csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert " ".join(rows[0]) == LIGER_COLUMNS and len(rows) == 8
    points = {point["dims"]["N"]: point for point in result["points"]}
    for row in rows:
        side = points[int(row["x_value"])][row["kernel_provider"]]
        wanted = {
            ("speed", "ms"): [1e3 * side[key] for key in ("median_s", "p20_s", "p80_s")],
            ("memory", "MB"): [side["peak_memory_bytes"] / 2**20] * 3,
        }[row["metric_name"], row["metric_unit"]]
        assert [float(row[f"y_value_{n}"]) for n in (50, 20, 80)] == pytest.approx(wanted)
        assert json.loads(row["extra_benchmark_config_str"])["dtype"] == "f32"
        mode = "full" if row["metric_name"] == "memory" else "forward"
        assert (row["x_name"], row["kernel_operation_mode"]) == ("N", mode)


def test_a_wrong_kernel_leaves_the_old_file(tmp_path):
    path = tmp_path / "csv"
    path.write_text("old")
    assert honest("out[0] = x[0]", "--csv", path)["verdict"] == "fail"
    assert path.read_text() == "old"


def test_a_file_that_cannot_be_written_loses_nothing(tmp_path):
    files = ("--record", tmp_path / "missing/record", "--csv", tmp_path / "csv")
    result = honest(ONCE, *files, *BRIEF)
    assert result["verdict"] == "error" and "missing/record" in result["error"]
    assert result["candidate"]["median_s"] > 0 and (tmp_path / "csv").exists()
