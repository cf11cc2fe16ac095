"""`kassay validate --ray`, on a cluster that the tests start on loopback."""

import json
import runpy
import socket
from unittest.mock import Mock

import pytest
from support import ROOT
from validate_support import (
    LOOP,
    RIGHT,
    SLOW,
    TIMED,
    WRONG,
    add_source,
    journal,
    kill_after,
    start,
    validate,
    verdicts,
    wait_until,
    write_batch,
    write_project,
)

SCRIPT = runpy.run_path(ROOT / "python/kassay/_ray.py")

# Notes the command that it serves, and the threads that Ray gave that command. A check sets its own
# count for the kernel.
SPY = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void note(void)
{
    char path[64], *entry = NULL;
    size_t room = 0;
    sprintf(path, "/proc/%d/environ", getppid());
    FILE *log = fopen("LOG", "a"), *given = fopen(path, "r");
    const char *threads = "unset";
    while (getdelim(&entry, &room, 0, given) > 0)
        if (strncmp(entry, "OMP_NUM_THREADS=", 16) == 0)
            threads = strdup(entry + 16);
    fprintf(log, "%d %s\\n", getppid(), threads);
    fclose(given);
    fclose(log);
}
"""


def test_sources_travel_with_the_task_and_repairs_follow(cluster, tmp_path):
    source = add_source(LOOP.replace("+ b", "SIGN b"), '#include "../headers/sign.h"')
    files = {"k.c": source + SLOW, "../headers/sign.h": "#define SIGN -\n", "w.c": WRONG}
    project = tmp_path / "project"
    repair = "sed -i s/-/+/ ../headers/sign.h"
    write_project(project, files, TIMED, {"source": "w.c"}, repair=repair)
    report = validate(project, *cluster.flags, env=cluster.env)
    mended, wrong = report["kernels"]
    assert (mended["verdict"], mended["attempts"], wrong["attempts"]) == ("pass", 2, 1)
    assert mended["assessment"]["speedup"] > 1
    assert " check w.c " in wrong["check"]["failures"][0]["replay"]


def test_a_bench_has_all_of_a_nodes_cores_and_a_check_is_not_held_to_one(cluster, tmp_path):
    """Ray tells a task how many cores it has reserved, in OMP_NUM_THREADS."""
    log = tmp_path / "log"
    entry = {key: value for key, value in TIMED.items() if key != "threads"}
    write_project(tmp_path, {"k.c": SPY.replace("LOG", str(log)) + RIGHT + SLOW}, entry)
    assert validate(tmp_path, *cluster.flags, env=cluster.env)["summary"]["timed"] == 1
    commands = dict(line.split() for line in log.read_text().splitlines())
    assert list(commands.values()) == ["unset", "2"]


def test_a_cuda_kernel_gets_a_gpu_of_its_own(cluster, tmp_path):
    """The cluster's GPU is only a number, so a stand-in compiler says what it was given."""
    log = tmp_path / "log"
    files = {"k.cu": RIGHT, "nvcc.sh": f'echo "[$CUDA_VISIBLE_DEVICES]" >> {log}; exit 1'}
    entries = [{"source": "k.cu", "cc": "./nvcc.sh", "name": name} for name in "ab"]
    write_project(tmp_path, files, *entries)
    assert validate(tmp_path, *cluster.flags, env=cluster.env)["summary"]["errors"] == 2
    assert set(log.read_text().split()) == {"[0]"}


def test_whatever_may_use_a_gpu_reserves_one_and_the_rest_see_none(cluster, tmp_path):
    """Each entry's stand-in for a compiler or for Python notes the GPUs that it is shown."""
    log = tmp_path / "log"
    entries = {
        "cublas": {"source": "k.c", "include": "cublas_v2.h"},
        "second": {"source": "k.cu", "device": "cuda:1"},
        "problem": {"source": "k.py", "problem": "k.py"},
        "plain": {"source": "k.c"},
    }
    files = {"k.c": RIGHT, "k.cu": RIGHT, "k.py": ""}
    for name, entry in entries.items():
        note = f'echo "{name} [$CUDA_VISIBLE_DEVICES]" >> {log}; exit 1'
        files[f"{name}-nvcc.sh" if name == "second" else f"{name}.sh"] = note
        program = tmp_path / list(files)[-1]
        entry |= {"name": name, "python" if name == "problem" else "cc": str(program)}
    write_project(tmp_path, files, *entries.values())
    config = json.loads((tmp_path / "kassay.yaml").read_text())
    config["kernels"][2] = entries["problem"]
    (tmp_path / "kassay.yaml").write_text(json.dumps(config))
    assert validate(tmp_path, *cluster.flags, env=cluster.env)["summary"]["errors"] == 4
    shown = dict(line.split() for line in log.read_text().splitlines())
    assert shown == {"cublas": "[0]", "second": "[0]", "problem": "[0]", "plain": "[]"}


def test_gpus_are_numbered_as_ray_shows_them():
    words = ["kassay", "--device", "cuda:3", "--call", "cuda:3", "--baseline-device", "cuda"]
    renumbered = ["kassay", "--device", "cuda:0", "--call", "cuda:3", "--baseline-device", "cuda:1"]
    assert SCRIPT["renumber_gpus"](words) == (renumbered, 2)


def test_a_client_from_outside_the_cluster_gets_the_same_verdicts(cluster, tmp_path):
    expected = write_batch(tmp_path, 9)
    assert verdicts(validate(tmp_path, "--ray", cluster.client, env=cluster.env)) == expected


def ray_that_fails_with(*errors):
    return Mock(**{"init.side_effect": [*errors, None]})


def test_a_client_whose_server_dies_joins_again_from_a_clean_state():
    ray = ray_that_fails_with(*[ConnectionAbortedError] * 3)
    SCRIPT["join"](ray, "ray://head:10001")
    assert [call[0] for call in ray.mock_calls] == ["init", "shutdown"] * 3 + ["init"]


@pytest.mark.parametrize(("error", "tries"), [(ConnectionAbortedError, 4), (RuntimeError, 1)])
def test_a_lasting_failure_to_join_is_reported(error, tries):
    ray = ray_that_fails_with(*[error("the cause")] * 9)
    with pytest.raises(error, match="the cause"):
        SCRIPT["join"](ray, "ray://head:10001")
    assert ray.init.call_count == tries


def test_a_cluster_that_is_down_is_an_error_at_once(cluster, tmp_path):
    write_project(tmp_path, {"k.c": RIGHT})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        report = validate(tmp_path, "--ray", address, env=cluster.env, timeout=60)
    assert "cannot join the cluster" in report["error"] and "refused" in report["error"]


def test_200_candidates_here_and_after_a_kill(tmp_path):
    expected = write_batch(tmp_path, 200)
    assert verdicts(validate(tmp_path, "--out", "whole")) == expected

    kept = kill_after(tmp_path, 80)
    resumed = validate(tmp_path)
    assert verdicts(resumed) == expected and resumed["summary"]["reused"] == kept < 200


def test_200_candidates_on_a_cluster_that_loses_a_node(cluster, tmp_path):
    expected = write_batch(tmp_path, 200)
    with start(tmp_path, *cluster.flags, env=cluster.env) as process:
        wait_until(lambda: len(journal(tmp_path)) > 60, process)
        cluster.kill_node()
        assert len(journal(tmp_path)) < 150
        report = json.loads(process.communicate()[0])
    assert verdicts(report) == expected
