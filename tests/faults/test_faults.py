"""Trouble that is not the kernel's. Each ends in the right verdict or a clear error, and leaves no
process and no damaged file."""

import contextlib
import json
import os
import random
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from checking import QUICK, RELU, RELU_CALL, assert_passes, failure_of, write
from support import KASSAY, ROOT, SANITIZED, SEEDS, run, run_json

SOFTMAX = (ROOT / "examples/softmax/softmax.c", "--op", "softmax")
RIGHT = (*SOFTMAX, "--call", "softmax(x, out, M, N)")
WRONG = (*SOFTMAX, "--call", "softmax_blocked(x, out, M, N)", *QUICK)
TIMED = (*RIGHT, "--baseline", "softmax(x, out, M, N)", "--set", "M=8", "--set", "N=256")


def start(cache, *args):
    """Every process that descends from this one can be told by its cache folder."""
    return subprocess.Popen(
        [KASSAY, *args, "--json"],
        env={**os.environ, "KASSAY_CACHE": str(cache)},
        stdout=subprocess.PIPE,
    )


def processes_of(cache):
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"KASSAY_CACHE={cache}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_bytes().split(b"\0")
    return found


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return value


def await_clearing(cache):
    wait_for(lambda: not processes_of(cache) and not list(cache.glob("run-*")))
    assert not [path for path in cache.glob("builds/*") if path.is_dir()]


def kill_a_worker(cache, judge, sent):
    for pid, words in processes_of(cache).items():
        if words[1:2] == [b"worker"] and judge.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, sent)
                return True
    return judge.poll() is not None


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("command", [("check", *RIGHT), ("bench", *TIMED)], ids=["check", "bench"])
def test_a_killed_worker_is_not_held_against_the_kernel(tmp_path, command, sent, seed):
    judge = start(tmp_path, *command)
    wait_for(lambda: any(b"worker" in words for words in processes_of(tmp_path).values()))
    time.sleep(random.Random(seed + sent).uniform(0, 0.5))
    wait_for(lambda: kill_a_worker(tmp_path, judge, sent))
    result = json.loads(judge.communicate()[0])
    if result["verdict"] != "pass":
        assert result["verdict"] == "error", result
        assert any(word in result["error"].lower() for word in ("kill", "terminated"))
    assert not processes_of(tmp_path)


def test_a_kernel_that_is_killed_each_time_fails(tmp_path):
    source = write(tmp_path, "k.c", "#include <signal.h>\n" + RELU)
    call = "if (N == 5) raise(SIGKILL); relu(x, out, N)"
    failure = failure_of("crash", source, "--op", "relu", "--call", call, *QUICK)
    assert failure["dims"] == {"N": 5} and "SIGKILL" in failure["message"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_judge_leaves_no_process_and_a_sound_cache(tmp_path, sent, seed):
    chance = random.Random(seed * 100 + sent)
    for longest_s in (0.03, 0.1, 0.4):
        judge = start(tmp_path, "check", *WRONG, "--save", tmp_path / "saved")
        time.sleep(chance.uniform(0, longest_s))
        judge.send_signal(sent)
        judge.communicate()
        await_clearing(tmp_path)
    for case in tmp_path.glob("saved/case.txt"):
        failure_of("value", *WRONG, "--load", case.parent)
    assert_passes(*RIGHT, *QUICK, env={"KASSAY_CACHE": str(tmp_path)})


def kill_once_there(cache, judge, mark):
    wait_for(mark.exists)
    assert len(processes_of(cache)) > 1
    judge.kill()
    judge.communicate()
    await_clearing(cache)


@pytest.mark.parametrize("deed", ["", "if (fork())", "setpgid(0, getpgid(getppid()));"])
def test_a_hung_worker_ends_with_its_judge(tmp_path, deed):
    """So does what it started, and so does a worker that has left its process group."""
    mark = tmp_path / "hanging"
    call = f'{deed} fclose(fopen("{mark}", "w")); for (volatile int on = N; on; ) out[0] = x[0]'
    headers = ("--include", "stdio.h", "--include", "unistd.h")
    judge = start(tmp_path, "check", "--op", "relu", *headers, "--call", call)
    kill_once_there(tmp_path, judge, mark)


def test_a_command_and_its_children_end_with_their_judge(tmp_path):
    kernel = {"source": "relu.c", "op": "relu", "call": "relu(x, out, N)", "effort": "quick"}
    command = "sleep 100 & sh -c 'sleep 100 & touch started; wait'"
    write(tmp_path, "relu.c", RELU)
    config = write(tmp_path, "kassay.yaml", json.dumps({"test": command, "kernels": [kernel]}))
    kill_once_there(tmp_path, start(tmp_path, "validate", config), tmp_path / "started")


def test_a_compiler_ends_with_its_judge(tmp_path):
    compiler = write(tmp_path, "cc", f"#!/bin/sh\nsleep 100 & touch {tmp_path}/started; wait\n")
    compiler.chmod(0o700)
    judge = start(tmp_path, "check", *RIGHT, "--cc", compiler)
    kill_once_there(tmp_path, judge, tmp_path / "started")


def on_a_small_disk(folder, kilobytes, *args):
    """Runs with a file system of that size at `folder`; the result, and its empty files."""
    folder.mkdir(exist_ok=True)
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", folder]).returncode:
        pytest.skip("this user may not mount a file system")
    script = 'mount -t tmpfs -o "size=$1k" none "$0" && shift && "$@" 2>/dev/null'
    script += '; find "$0" -type f -empty >&2'
    command = ["unshare", "-rm", "sh", "-c", script, folder, str(kilobytes), *args, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("kilobytes", [4, 16, 32, 48])
def test_a_full_cache(tmp_path, kilobytes):
    args = ("env", f"KASSAY_CACHE={tmp_path}", KASSAY, "check", *RIGHT, *QUICK)
    result, empty_files = on_a_small_disk(tmp_path, kilobytes, *args)
    assert result["verdict"] == "pass" or "No space left on device" in result["error"]
    assert str(tmp_path) not in empty_files


def test_a_full_disk_does_not_cost_the_verdict(tmp_path):
    args = (KASSAY, "check", *WRONG, "--save", tmp_path)
    result, empty_files = on_a_small_disk(tmp_path, 4, *args)
    assert result["verdict"] == "fail" and result["failures"][0]["saved"] is None
    assert any("No space left on device" in warning for warning in result["warnings"])
    assert str(tmp_path) not in empty_files


@pytest.mark.parametrize("args", [("ops",), ("check", *RIGHT, *QUICK, "--json")])
def test_a_report_that_cannot_be_written_is_no_pass(args):
    with open("/dev/full", "w") as full:
        done = subprocess.run([KASSAY, *args], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "No space left on device" in done.stderr


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@pytest.mark.skipif(SANITIZED, reason="a sanitizer reserves terabytes of addresses")
@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
@pytest.mark.parametrize("megabytes", [12, 24, 48, 96, 192])
def test_capped_memory(kind, megabytes):
    assert_passes(*RIGHT, *QUICK)
    result = run_json("check", *RIGHT, preexec_fn=limited(kind, megabytes << 20))
    assert result["verdict"] == "pass" or "memory" in result["error"]


def test_a_limit_on_file_size():
    done = run("check", *RIGHT, preexec_fn=limited(resource.RLIMIT_FSIZE, 1 << 20))
    assert done.returncode == 2 and "File too large" in done.stderr


def test_a_limit_on_open_files():
    assert_passes(*RIGHT, *QUICK)
    for count in (5, 8, 12, 16):
        result = run_json(
            "check", *RIGHT, *QUICK, preexec_fn=limited(resource.RLIMIT_NOFILE, count)
        )
        assert result["verdict"] == "pass" or "open files" in result["error"], count


def test_closed_standard_files(tmp_path):
    source = write(tmp_path, "relu.c", RELU)
    command = ["sh", "-c", '"$@" <&- 2>&-', "sh", KASSAY, "check", source, *RELU_CALL, *QUICK]
    assert subprocess.run(command, stdout=subprocess.PIPE).stdout.startswith(b"PASS")


def test_a_starved_worker_has_not_hung(tmp_path):
    """The worker gives way to a busy process on its core, and needs a few milliseconds of it."""
    core = {min(os.sched_getaffinity(0))}
    on_that_core = {"preexec_fn": lambda: os.sched_setaffinity(0, core)}
    source = write(tmp_path, "k.c", "#include <time.h>\n#include <unistd.h>\n" + RELU)
    call = "(void)!nice(19); for (clock_t end = clock() + 20000; clock() < end;); relu(x, out, N)"
    args = (source, "--op", "relu", "--call", call, "--timeout", 0.1, "--case", "v1,N=5")
    with subprocess.Popen(["sh", "-c", "while :; do :; done"], **on_that_core) as busy:
        try:
            assert_passes(*args, **on_that_core)
        finally:
            busy.kill()
