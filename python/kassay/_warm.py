"""A warm interpreter: it imports a framework once, and forks a clean process for each worker.

It runs none of the user's code, and is never told of any, so it has nothing of one worker to pass
on to the next. src/base/warm.h describes the messages.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import gc
import importlib
import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ._bridge import entry

SOCKET = 3  # KA_FIRST_SHARED_FILE
PLACED_FILES = 5  # the standard three, and KA_MAX_SHARED_FILES
HIGH_FILES = 64
BLAS_THREADS = "OPENBLAS_NUM_THREADS"
SETTLING_S = 0.2


class Forked(NamedTuple):
    command: list[str]  # that would have started it cold
    start_threads: Callable[[], None]


def _lift(file: int) -> int:
    """Out of the way of those that a worker is given."""
    moved = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, HIGH_FILES)
    os.close(file)
    return moved


def _import(modules: list[str]) -> None:
    """OpenBLAS would start its threads as NumPy is imported; _start_threads() does that instead."""
    given = os.environ.get(BLAS_THREADS)
    os.environ[BLAS_THREADS] = "1"
    gc.disable()
    for module in ("kassay._kernel", *modules):
        importlib.import_module(module)
    if given is None:
        del os.environ[BLAS_THREADS]
    else:
        os.environ[BLAS_THREADS] = given
    entry("threads_set")(0, 1)  # which changes nothing, but finds the libraries once for all
    # A collection in a worker would write to each of these objects, and so copy every page.
    gc.freeze()
    gc.enable()


def _keep(keeper: socket.socket, pid: int) -> None:
    os.setpgid(pid, pid)
    with contextlib.suppress(OSError):
        keeper.send(struct.pack("i", pid))
        while options := keeper.recv(4):
            about = os.waitid(os.P_PID, pid, *struct.unpack("i", options))
            answer = (about.si_pid, about.si_code, about.si_status) if about else (0, 0, 0)
            keeper.send(struct.pack("3i", *answer))
    os.waitpid(pid, 0)


def _count_in(*names: str) -> int:
    counts = (os.environ.get(name, "").partition(",")[0] for name in names)
    return next((int(count) for count in counts if count.isdecimal() and int(count)), 0)


def _others_are_running() -> bool:
    for task in Path("/proc/self/task").iterdir():
        if task.name != str(os.getpid()) and ") R " in (task / "stat").read_text():
            return True
    return False


def _start_threads(changed: bool, cores_before: int) -> None:
    """Gives each library the count that it would have found for itself."""
    cores, wanted = len(os.sched_getaffinity(0)), _count_in("OMP_NUM_THREADS")
    # PyTorch settles its own count when it is first asked, which would undo a later one.
    usual = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else cores
    count = wanted if changed else min(usual, cores) if cores < cores_before and not wanted else 0
    entry("threads_set")(count, min(_count_in(BLAS_THREADS, "OMP_NUM_THREADS") or cores, cores))
    # Threads that were still starting would be taken for the kernel's, if it is to be checked.
    deadline = time.monotonic() + SETTLING_S * changed
    with contextlib.suppress(OSError):
        while time.monotonic() < deadline and _others_are_running():
            time.sleep(1e-4)


def _reseed() -> None:
    """Or a kernel and its reference that both draw at random would agree. Python's own generator
    sees to itself."""
    if generator := sys.modules.get("numpy.random"):
        generator.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _become(channel: socket.socket, cores_before: int) -> Forked:
    orders, files, _, _ = socket.recv_fds(channel, 1, 1 + PLACED_FILES)
    if not files:
        os._exit(0)
    with channel, channel.makefile("rb") as rest:
        count, *words = map(os.fsdecode, (orders + rest.read()).split(b"\0")[:-1])
    folder, *placed = map(_lift, files)
    os.fchdir(folder)
    os.close(folder)
    os.closerange(len(placed), PLACED_FILES)
    for number, file in enumerate(placed):
        os.dup2(file, number)
        os.close(file)
    variables = dict(word.split("=", 1) for word in words[int(count) :] if "=" in word[1:])
    os.environ.update(variables)
    _reseed()
    changed = any(name.endswith("_NUM_THREADS") for name in variables)
    return Forked(words[: int(count)], functools.partial(_start_threads, changed, cores_before))


def _reap(options: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def fork_workers(modules: list[str]) -> Forked:
    """Returns in each worker, which has one thread so far."""
    requests = socket.socket(fileno=_lift(SOCKET))
    # No library may take a number that a worker's files will have.
    for number in range(SOCKET, PLACED_FILES):
        os.dup2(0, number)
    _import(modules)
    cores = len(os.sched_getaffinity(0))
    requests.send(b"!")
    while files := socket.recv_fds(requests, 1, 2)[1]:
        keeper, channel = (socket.socket(fileno=file) for file in files)
        if not os.fork():
            requests.close()
            os.setpgid(0, 0)  # it serves its worker even if this interpreter is ended
            if not (pid := os.fork()):
                keeper.close()
                return _become(channel, cores)
            try:
                channel.close()
                _keep(keeper, pid)
            finally:
                os._exit(0)
        keeper.close()
        channel.close()
        _reap(os.WNOHANG)
    _reap(0)
    os._exit(0)
