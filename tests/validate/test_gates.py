"""The order of the stages, and the loop of repairs."""

import json

from support import run
from validate_support import LOOP, RIGHT, SLOW, TIMED, WRONG, add_source, validate, write_project

STYLE = {"check": "! grep -n UGLY k.c", "fix": "sed -i s/UGLY/tidy/ k.c"}
UGLY = "/* UGLY */"


def test_init_writes_a_file_that_works_and_replaces_nothing(tmp_path):
    assert "kassay init" in validate(tmp_path)["error"]
    assert run("init", cwd=tmp_path).returncode == 0
    with (tmp_path / "kassay.yaml").open("a") as file:
        file.write("    max-time: 0.02\n    effort: quick\n")
    before = (tmp_path / "kassay.yaml").read_text()
    report = validate(tmp_path)
    assert report["verdict"] == "pass" and len(report["kernels"][0]["bench"]["points"]) == 3
    assert "exists already" in run("init", cwd=tmp_path).stderr
    assert (tmp_path / "kassay.yaml").read_text() == before


def test_init_describes_the_users_own_kernel(tmp_path):
    (tmp_path / "a: b.c").write_text(RIGHT)
    flags = "--op", "add", "--call", 'f(a, b, out, N) /* "#" */', "--dim", "N=1:9", "--inplace"
    assert run("init", "a: b.c", *flags, cwd=tmp_path).returncode == 0
    covered = validate(tmp_path)["kernels"][0]["check"]["covered"]
    assert covered["dims"] == {"N": [1, 9]} and covered["inplace"]


def test_bad_style_stops_the_run(tmp_path):
    style = {**STYLE, "fix": "true"}
    write_project(
        tmp_path, {"k.c": UGLY + RIGHT}, style=style, test="touch ran", repair="touch ran"
    )
    report = validate(tmp_path)
    assert report["verdict"] == report["stages"]["style"] == "fail"
    assert report["stages"]["correctness"] == report["kernels"][0]["verdict"] == "not_run"
    assert not (tmp_path / "ran").exists()
    assert "1:/* UGLY */" in (tmp_path / "kassay-report/report.md").read_text()


def test_the_style_fix_runs_only_when_needed(tmp_path):
    write_project(tmp_path, {"k.c": UGLY + RIGHT}, style=STYLE)
    report = validate(tmp_path)
    assert report["verdict"] == "pass" and report["kernels"][0]["sources"][0]["changed"]
    (change,) = report["attempts"][0]["style_fix"]["changes"]
    assert change["path"] == "k.c" and "+/* tidy */" in change["diff"]
    assert "style_fix" not in validate(tmp_path)["attempts"][0]


def test_a_wrong_kernel_is_not_timed(tmp_path):
    write_project(tmp_path, {"k.c": WRONG + SLOW}, TIMED)
    report = validate(tmp_path)
    (kernel,) = report["kernels"]
    assert report["stages"]["correctness"] == "fail" and report["stages"]["benchmarks"] == "not_run"
    assert kernel["bench"] is None and kernel["cause"].startswith("value: ")
    assert not (tmp_path / "kassay-report/plots").exists()


def test_the_projects_test_shuts_the_gate(tmp_path):
    write_project(tmp_path, {"k.c": RIGHT + SLOW}, TIMED, test="echo 3 broke >&2; exit 7")
    report = validate(tmp_path)
    assert report["verdict"] == report["stages"]["test"] == "fail"
    assert report["kernels"][0]["correct"] and report["kernels"][0]["bench"] is None
    assert report["attempts"][0]["test"]["exit_status"] == 7
    assert "3 broke" in (tmp_path / "kassay-report/junit.xml").read_text()


def test_a_command_that_hangs_is_stopped(tmp_path):
    write_project(tmp_path, {"k.c": RIGHT}, style="sleep 500")
    report = validate(tmp_path, "--command-timeout", 0.1)
    assert report["verdict"] == "fail"
    assert "--command-timeout" in report["attempts"][0]["style_check"]["output"]


def test_a_repair_succeeds_at_the_second_attempt(tmp_path):
    script = 'cp "$1" given.json && cmp - "$KASSAY_REPORT" && cp better.txt k.c'
    files = {"k.c": WRONG + SLOW, "better.txt": UGLY + RIGHT + SLOW, "fix.sh": script, "o.c": RIGHT}
    write_project(tmp_path, files, TIMED, {"source": "o.c"}, style=STYLE, repair="./fix.sh")
    report = validate(tmp_path)
    first, second = report["attempts"]
    assert report["verdict"] == "pass" and report["gave_up"] is None
    assert [kernel["attempts"] for kernel in report["kernels"]] == [2, 1]
    assert (first["checked"], second["checked"]) == (2, 1) and "style_fix" in second
    assert f"+{LOOP}" in first["repair"]["changes"][0]["diff"]
    assert report["kernels"][0]["bench"]["points"]
    given = json.loads((tmp_path / "given.json").read_text())
    assert given["verdict"] == "fail" and given["kernels"][0]["check"]["failures"][0]["replay"]


def test_a_repair_gives_up_after_the_third_attempt(tmp_path):
    write_project(tmp_path, {"k.c": WRONG + SLOW}, TIMED, repair="echo '/* again */' >> k.c")
    report = validate(tmp_path)
    assert report["verdict"] == "fail" and "three attempts" in report["gave_up"]
    assert ["repair" in attempt for attempt in report["attempts"]] == [True, True, False]
    assert (tmp_path / "k.c").read_text().count("again */") == 2
    assert report["kernels"][0]["bench"] is None
    markdown = (tmp_path / "kassay-report/report.md").read_text()
    for part in "Attempt 3", "+/* again */", "Likely cause", "changed by this run":
        assert part in markdown


def test_an_unchanged_kernel_is_never_retried(tmp_path):
    write_project(tmp_path, {"k.c": WRONG}, repair="touch k.c; echo note > notes.txt")
    report = validate(tmp_path)
    assert len(report["attempts"]) == report["kernels"][0]["attempts"] == 1
    assert "changed no kernel" in report["gave_up"]


def test_a_repair_to_a_header_counts_and_one_to_the_file_of_settings_does_not(tmp_path):
    source = add_source(LOOP.replace("+ b", "SIGN b"), '#include "sign.h"')
    files = {"k.c": source, "inc/sign.h": "#define SIGN -\n"}
    repair = "sed -i s/-/+/ inc/sign.h; sed -i s/add/mul/ kassay.yaml"
    write_project(tmp_path, files, {"cflags": "-Iinc"}, repair=repair)
    report = validate(tmp_path)
    assert report["verdict"] == "pass" and len(report["attempts"]) == 2


def test_a_missed_speedup_fails_but_calls_for_no_repair(tmp_path):
    entry = {**TIMED, "require-speedup": 1e6, "sweep": {"N": 1024}}
    write_project(tmp_path, {"k.c": RIGHT + SLOW}, entry, repair="touch ran")
    report = validate(tmp_path)
    assert report["verdict"] == report["stages"]["benchmarks"] == "fail"
    assert report["summary"]["correct"] == report["summary"]["too_slow"] == 1
    assert not (tmp_path / "ran").exists()


def test_a_wrong_baseline_is_an_error_and_not_the_candidates(tmp_path):
    write_project(tmp_path, {"k.c": RIGHT + SLOW.replace("+ b", "* b")}, TIMED)
    report = validate(tmp_path)
    assert report["verdict"] == "error" and report["kernels"][0]["correct"]
    assert "the baseline is wrong" in report["kernels"][0]["cause"]
    said = run("report", tmp_path / "kassay-report").stdout
    assert "1 of 1 kernel correct (100%); 1 could not be timed." in said
