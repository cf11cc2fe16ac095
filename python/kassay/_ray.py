"""Runs a batch of `kassay check` or `kassay bench` commands on a Ray cluster.

`kassay validate --ray` runs this file as a script, so that Ray sends its functions by value and a
node needs only the kassay program. It reads an order on standard input, and prints a line of JSON
as each task ends.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import itertools
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import types
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MOST_TRIES = 4
NODE_PATIENCE_S = 30.0
QUOTED_BYTES = 8000

Answer = dict[str, Any]


def refusal(message: str) -> Answer:
    return {"status": -1, "timed_out": False, "output": "", "errors": message}


def unpack(root: Path, digests: dict[str, str], contents: dict[str, bytes]) -> Path:
    """Lays out the sources under `root`, and returns the folder that their paths start from."""
    depth = max((Path(path).parts.count("..") for path in contents), default=0)
    folder = root.joinpath(*["project"] * (depth + 1))
    folder.mkdir(parents=True)
    for path, digest in digests.items():
        file = folder / path
        if path in contents:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents[path])
            file.chmod(0o700)  # it may be a compiler's wrapper
        if hashlib.sha256(file.read_bytes()).hexdigest() != digest:
            raise OSError(f"{path} is not as it was where the run began")
    return folder


def find_program(path: str, version: str) -> str:
    for program in (path, shutil.which("kassay"), Path(sys.executable).with_name("kassay")):
        if program and os.access(program, os.X_OK):
            said = subprocess.run([program, "--version"], capture_output=True, check=False)
            if said.stdout.decode(errors="replace").split() == ["kassay", version]:
                return str(program)
    raise OSError(f"kassay {version} is not installed")


def renumber_gpus(words: list[str]) -> tuple[list[str], int]:
    """Ray shows a task only the GPUs that it reserved, from 0. Also returns how many it names."""
    numbers: dict[int, int] = {}
    renumbered = words[:1]
    for flag, word in itertools.pairwise(words):
        if re.fullmatch(r"--[a-z-]*device", flag) and re.fullmatch(r"cuda(:\d+)?", word):
            word = f"cuda:{numbers.setdefault(int(word[5:] or 0), len(numbers))}"
        renumbered.append(word)
    return renumbered, len(numbers)


def environment(order: dict[str, Any], gpus: int) -> dict[str, str]:
    env = {"KASSAY_PYTHON": sys.executable, **os.environ}
    # Ray sets this to the cores that it reserved, and one thread would hide every race.
    if not order["exclusive"]:
        env.pop("OMP_NUM_THREADS", None)
    # A task that reserved no GPU is shown all of them, including one that is being timed.
    if not gpus:
        env["CUDA_VISIBLE_DEVICES"] = ""
    return env


@dataclass
class Depot:
    """What the tasks of one Ray worker share: see src/base/depot.h. It ends with the worker."""

    process: subprocess.Popen[bytes]
    lifeline: socket.socket
    sockets: list[int]  # the one that a task gets; none if the node's kassay has no depot
    root: str  # where each task's sources lie in turn, since a warm interpreter is for one folder


def find_depot(program: str) -> Depot:
    """Ray keeps a task's globals for the next, but only a module lasts for certain."""
    kept = vars(sys.modules.setdefault("kassay_depots", types.ModuleType("kassay_depots")))
    if program not in kept:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [program, "depot", str(len(os.sched_getaffinity(0)))]
            process = subprocess.Popen(command, stdin=theirs.fileno(), stderr=subprocess.DEVNULL)
        root = os.path.join(tempfile.gettempdir(), f"kassay-{secrets.token_hex(8)}")
        kept[program] = Depot(process, ours, socket.recv_fds(ours, 1, 1)[1], root)
    depot: Depot = kept[program]
    return depot


def clear(root: str) -> None:
    """Moves it away first, so that nothing that a kernel left can be in the next one's way."""
    with tempfile.TemporaryDirectory(prefix="kassay-", ignore_cleanup_errors=True) as leftovers:
        os.rename(root, os.path.join(leftovers, "root"))


def run_on_node(order: dict[str, Any], task: dict[str, Any], contents: dict[str, bytes]) -> Answer:
    """Only a fault of the node or of Ray raises; whatever the kernel does is an answer."""
    try:
        program = find_program(order["program"], order["version"])
        depot = find_depot(program)
        shared = {"KASSAY_DEPOT": str(depot.sockets[0])} if depot.sockets else {}
        with contextlib.ExitStack() as cleanup:
            os.mkdir(depot.root, 0o700)
            cleanup.callback(clear, depot.root)
            done = subprocess.run(
                renumber_gpus(task["words"])[0],
                executable=program,
                cwd=unpack(Path(depot.root), task["sources"], contents),
                env=environment(order, task["gpus"]) | shared,
                pass_fds=depot.sockets,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=order["timeout_s"],
                check=False,
            )
    except subprocess.TimeoutExpired:
        return {**refusal(""), "timed_out": True}
    except OSError as error:
        return refusal(f"on the node {os.uname().nodename}: {error}")
    if done.returncode in (-9, -15):
        raise InterruptedError("kassay was killed")
    return {
        "status": done.returncode if done.returncode >= 0 else 128 - done.returncode,
        "timed_out": False,
        "output": done.stdout.decode(errors="replace"),
        "errors": done.stderr[-QUOTED_BYTES:].replace(b"\0", b" ").decode(errors="replace"),
    }


@dataclass
class Booking:
    index: int
    node: str
    resources: Counter[str]


@dataclass
class Dispatcher:
    """Chooses each task's node itself, since a bench must have all of one, whatever its size."""

    ray: Any
    order: dict[str, Any]
    tasks: list[dict[str, Any]]
    running: dict[Any, Booking] = field(default_factory=dict)
    tries: Counter[int] = field(default_factory=Counter)
    has_gpus: bool = False

    def __post_init__(self) -> None:
        self.waiting = deque(range(len(self.tasks)))
        self.remote = self.ray.remote(run_on_node)

    def nodes(self) -> dict[str, Counter[str]]:
        """The cores and GPUs of each living node that could run a task."""
        found = {
            node["NodeID"]: Counter({k: int(node["Resources"].get(k, 0)) for k in ("CPU", "GPU")})
            for node in self.ray.nodes()
            if node["Alive"]
        }
        return {name: has for name, has in found.items() if has["CPU"]}

    def gpus_for(self, index: int, nodes: dict[str, Counter[str]]) -> int:
        task = self.tasks[index]
        # Once seen, a GPU is waited for: a batch must not change its device half-way.
        self.has_gpus |= any(has["GPU"] for has in nodes.values())
        if task["gpu"] == "needed" or (task["gpu"] == "preferred" and self.has_gpus):
            return max(renumber_gpus(task["words"])[1], 1)
        return 0

    def book(self, index: int, gpus: int, nodes: dict[str, Counter[str]]) -> Booking | None:
        used: dict[str, Counter[str]] = {name: Counter() for name in nodes}
        for booking in self.running.values():
            used.get(booking.node, Counter()).update(booking.resources)
        for name in sorted(nodes, key=lambda name: used[name]["CPU"]):
            cores = nodes[name]["CPU"] if self.order["exclusive"] else 1
            wanted = Counter(CPU=cores, GPU=gpus)
            if used[name] + wanted <= nodes[name]:
                return Booking(index, name, wanted)
        return None

    def start(self, booking: Booking) -> None:
        task = {**self.tasks[booking.index], "gpus": booking.resources["GPU"]}
        contents = {p: Path(p).read_bytes() for p in task["sources"] if not os.path.isabs(p)}
        strategies = importlib.import_module("ray.util.scheduling_strategies")
        options = self.remote.options(
            num_cpus=booking.resources["CPU"],
            num_gpus=booking.resources["GPU"],
            max_retries=0,
            scheduling_strategy=strategies.NodeAffinitySchedulingStrategy(booking.node, soft=False),
        )
        self.running[options.remote(self.order, task, contents)] = booking

    def start_what_fits(self, impatient: bool) -> Iterator[tuple[int, Answer]]:
        nodes = self.nodes()
        while self.waiting and len(self.running) < (self.order["jobs"] or len(self.tasks)):
            index = self.waiting[0]
            gpus = self.gpus_for(index, nodes)
            suitable = {name: has for name, has in nodes.items() if has["GPU"] >= gpus}
            booking = self.book(index, gpus, suitable)
            if booking is None and (suitable or not impatient):
                return
            self.waiting.popleft()
            if booking is None:
                lack = f"{gpus} GPUs" if gpus > 1 else "a GPU" if gpus else "a core"
                yield index, refusal(f"no node of the cluster has {lack}")
                continue
            try:
                self.start(booking)
            except OSError as error:
                yield index, refusal(f"cannot send the sources: {error}")

    def collect(self) -> Iterator[tuple[int, Answer]]:
        for reference in self.ray.wait(list(self.running), timeout=1)[0]:
            index = self.running.pop(reference).index
            try:
                yield index, self.ray.get(reference)
            except self.ray.exceptions.RayError as error:
                self.tries[index] += 1
                if self.tries[index] < MOST_TRIES:
                    self.waiting.append(index)
                else:
                    yield index, refusal(f"Ray lost this task {MOST_TRIES} times: {error}")

    def answers(self) -> Iterator[tuple[int, Answer]]:
        impatient, idle_since = False, time.monotonic()
        while self.waiting or self.running:
            impatient |= time.monotonic() - idle_since > NODE_PATIENCE_S
            yield from self.start_what_fits(impatient)
            if self.running:
                yield from self.collect()
                idle_since = time.monotonic()
            elif self.waiting:
                time.sleep(0.5)


def knock(address: str) -> None:
    """Raises if nothing listens there, where Ray would keep trying for minutes in silence."""
    if address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), NODE_PATIENCE_S).close()


def join(ray: Any, address: str) -> None:
    """A head node forks a server for each client, which now and then dies in gRPC's fork handlers
    (Ray's issue 63202). The client learns of it as an aborted connection."""
    for tries in range(1, MOST_TRIES + 1):
        try:
            ray.init(address=address, logging_level="ERROR", log_to_driver=False)
            return
        except ConnectionAbortedError:
            if tries == MOST_TRIES:
                raise
            ray.shutdown()


def main() -> None:
    order = json.load(sys.stdin)
    tasks = order.pop("tasks")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        ray = importlib.import_module("ray")
    except ImportError:
        sys.exit(
            f"{sys.executable} has no Ray; pip install 'kassay[ray]', "
            "or name another Python in $KASSAY_PYTHON"
        )
    if order["address"].startswith("ray://") and not importlib.util.find_spec("grpc"):
        sys.exit(f"ray:// needs Ray's client in {sys.executable}; pip install 'kassay[ray]'")
    try:
        knock(order["address"])
        join(ray, order["address"])
    except (OSError, OverflowError, RuntimeError, ValueError) as error:
        hint = "" if "://" in order["address"] else ". From outside it, use ray://HOST:10001"
        sys.exit(f"cannot join the cluster: {error}{hint}")
    for index, answer in Dispatcher(ray, order, tasks).answers():
        print(json.dumps({"index": index, **answer}), file=answers, flush=True)


if __name__ == "__main__":
    main()
