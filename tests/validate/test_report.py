"""The report's files."""

import copy
import csv
import json
import subprocess
from xml.etree import ElementTree

import pytest
from support import run, run_json
from validate_support import HOSTILE, make_report, validate, write_project

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project")
    return folder / "kassay-report", make_report(folder)


def render(folder, report):
    (folder / "report.json").write_text(json.dumps(report))
    return run_json("report", folder / "report.json")


def test_the_summary_counts_those_above_the_factor(made, tmp_path):
    out, report = made
    assert report == json.loads((out / "report.json").read_text())
    assert report["stages"]["profile"] == "not_requested"
    assessment = report["kernels"][0]["assessment"]
    low = assessment["interval"][0]
    assert low <= assessment["speedup"] and assessment["speedup"] > 2
    (tmp_path / "journal.jsonl").write_bytes((out / "journal.jsonl").read_bytes())
    for factor, count in (min(low * 0.99, 0.99), 1), (low * 1.01, 0):
        summary = validate(out.parent, "--faster-than", factor, "--out", tmp_path)["summary"]
        assert summary["correct_and_faster"] == count
        assert summary["share_correct_and_faster"] == pytest.approx(count / 3)


def test_rendering_again_gives_the_same_bytes(made, tmp_path):
    out, report = made
    assert run_json("report", out / "report.json", "--out", tmp_path) == report
    files = [path.relative_to(out) for path in out.rglob("*.*") if path.suffix != ".jsonl"]
    assert len(files) == 10
    for file in files:
        assert (tmp_path / file).read_bytes() == (out / file).read_bytes()


def test_junit(made):
    out, report = made
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    wrong = suite.find("testcase[failure]")
    assert wrong.get("name") == HOSTILE.replace("\x1b", "\\x1b").replace("\n", " ")
    assert report["kernels"][1]["check"]["failures"][0]["message"] in wrong[0].text
    assert "broken.c" in suite.find("testcase/error").get("message")


def test_csv(made):
    out, report = made
    with (out / "kernels.csv").open(newline="") as file:
        rows = [(row["name"], row["verdict"]) for row in csv.DictReader(file)]
    assert rows == [("fast", "pass"), ("'" + HOSTILE, "fail"), ("broken", "error")]
    with (out / "benchmarks.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    median_s = report["kernels"][0]["bench"]["points"][0]["baseline"]["median_s"]
    assert len(rows) == 8 and (rows[1]["kernel_provider"], rows[1]["x_value"]) == (
        "baseline",
        "1024",
    )
    assert float(rows[1]["y_value_50"]) == pytest.approx(1e3 * median_s)
    assert json.loads(rows[1]["extra_benchmark_config_str"])["dtype"] == "f32"


def test_names_stay_text_in_markdown_and_on_a_terminal(made):
    out, _ = made
    markdown = (out / "report.md").read_text()
    assert (
        r"\<script\>alert(1)\</script\> \| \`x\` \*\*b\*\* \[l\](http\://a.b) @<!-- -->me"
        in markdown
    )
    assert "<script>" not in markdown and "\x1b" not in markdown
    assert "\x1b" not in run("report", out).stdout


def test_output_cannot_close_its_fence(tmp_path):
    write_project(tmp_path, {}, style="printf '```\\n# loose\\n````'; false")
    validate(tmp_path)
    markdown = (tmp_path / "kassay-report/report.md").read_text()
    assert "`````text\n```\n# loose\n````\n`````\n" in markdown


def test_a_replay_works_from_where_the_run_was_started(made, tmp_path):
    project = made[0].parent
    text = run("validate", project.name, "--out", tmp_path, cwd=project.parent).stdout
    (replay,) = (line for line in text.splitlines() if "(cd " in line)
    done = subprocess.run(replay, shell=True, cwd=project.parent, capture_output=True, text=True)
    assert done.returncode == 1 and "unwritten" in done.stdout


def test_a_plot_puts_each_time_where_it_belongs(made, tmp_path):
    report = copy.deepcopy(made[1])
    for point, times in zip(
        report["kernels"][0]["bench"]["points"], [(1, 10), (100, 1000)], strict=True
    ):
        for side, time_us in zip(("candidate", "baseline"), times, strict=True):
            point[side] |= dict.fromkeys(("median_s", "p20_s", "p80_s"), time_us * 1e-6)
    plots = render(tmp_path, report)["kernels"][0]["plots"]
    assert list(plots) == ["time", "speedup", "memory", "roofline"]
    svg = ElementTree.parse(tmp_path / plots["time"])
    dots = {dot[0].text: float(dot.get("cy")) for dot in svg.iter(SVG + "circle") if len(dot)}
    labels = {label.text: float(label.get("y")) for label in svg.iter(SVG + "text")}
    assert sorted(dots, key=dots.get) == ["1 ms", "100 us", "10 us", "1 us"]
    assert all(labels[name] - y == pytest.approx(4, abs=0.2) for name, y in dots.items())


def test_the_numbers_survive_plots_that_cannot_be_saved(made, tmp_path):
    (tmp_path / "plots").write_text("in the way")
    report = render(tmp_path, made[1])
    assert report["stages"]["plots"] == "error" and "plots" in report["plots_error"]
    markdown = (tmp_path / "report.md").read_text()
    assert "| forward | N=4096 |" in markdown and "![" not in markdown
    assert (tmp_path / "plots").read_text() == "in the way"


def test_only_kassays_own_plots_are_removed(made, tmp_path):
    render(tmp_path, made[1])
    (tmp_path / "plots/mine-time.svg").touch()
    render(tmp_path, {**made[1], "kernels": []})
    assert [path.name for path in (tmp_path / "plots").iterdir()] == ["mine-time.svg"]


def test_markdown_fits_a_pull_request_with_the_failures_first(made, tmp_path):
    fast, wrong, _ = made[1]["kernels"]
    kernels = [{**fast, "bench": None}] * 1000 + [{**wrong, "name": f"w{i}"} for i in range(1000)]
    render(tmp_path, {**made[1], "kernels": kernels})
    markdown = (tmp_path / "report.md").read_text()
    assert len(markdown) < 65536 and "| w0 |" in markdown and "1950 more kernels" in markdown
    assert markdown.count("<details") == markdown.count("</details>") > 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n[", "line 2: this is not JSON"),
        ('{"format_version": 1, "verdict": "pass"}', "no valid 'kernels'"),
        ('{"format_version": 2}', "this kassay reads 1"),
    ],
)
def test_what_is_not_a_report_is_refused(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    assert message in run_json("report", tmp_path)["error"]
    assert (tmp_path / "report.json").read_text() == text


def test_forward_backward_and_full(tmp_path):
    source = """
#include <math.h>
static double s(double x) { return 1 / (1 + exp(-x)); }
void up(const float *x, float *out, long n) { while (n--) out[n] = x[n] * s(x[n]); }
void down(const float *x, const float *g, float *out, long n)
{ while (n--) out[n] = g[n] * s(x[n]) * (1 + x[n] * s(-x[n])); }
"""
    entry = {"op": "silu", "call": "up(x, out, N)", "backward-call": "down(x, grad_out, grad_x, N)"}
    entry |= {"set": {"N": 64}, "dim": [], "max-time": 0.01}
    write_project(tmp_path, {"k.c": source}, entry)
    assert validate(tmp_path)["kernels"][0]["assessment"] is None
    markdown = (tmp_path / "kassay-report/report.md").read_text()
    assert [markdown.count(f"| {mode} |") for mode in ("forward", "backward", "full")] == [2, 2, 2]

    write_project(tmp_path, {"k.c": source.replace("g[n] * ", "")}, entry)
    report = validate(tmp_path)
    assert report["stages"]["correctness"] == "fail" and not report["kernels"][0]["correct"]
