"""`kassay serve`, for a training loop in Python."""

from __future__ import annotations

import concurrent.futures
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from ._native import KassayError, program
from ._results import Result
from ._settings import flags

# These go into a request as they are. Any other keyword is a flag of `kassay check` or `bench`.
OWN_KEYS = ("name", "code", "filename", "problem_code", "bench", "diagnose")
QUOTED_BYTES = 2000
PARTING_S = 2


def _request(source: Any, options: dict[str, Any]) -> dict[str, Any]:
    request = {key: options.pop(key) for key in OWN_KEYS if key in options}
    sources = source if isinstance(source, list | tuple) else [] if source is None else [source]
    request["source"] = [os.fsdecode(path) for path in sources]
    words = flags(options)
    for option in options:
        values = [v for name, v in zip(words[::2], words[1::2], strict=True) if name == option]
        request[option] = values[0] if len(values) == 1 else values or None
    return request


def _result(answer: dict[str, Any]) -> Result:
    del answer["id"], answer["line"]
    remark = answer["cause"] or (answer["assessment"] or {}).get("text") or "correct"
    verdict = "PASS (partial)" if answer["partial"] else answer["verdict"].upper()
    return Result(answer, f"{verdict}  {answer['name']}: {remark}")


class Grader:
    """Judges solutions in processes of their own, and keeps PyTorch imported and each problem's
    answers worked out between them. Any thread may use it.

        with kassay.Grader(jobs=8, bench=False) as grader:
            reward = float(grader.grade(code=text, problem="level1/19_ReLU.py").correct)

    The keywords are the flags of `kassay serve`, and so the defaults of each request.
    """

    def __init__(self, *, bench: bool = True, **options: Any) -> None:
        words = flags({"python": sys.executable, "no_bench": not bench, **options})
        pairs = zip(words[::2], words[1::2], strict=True)
        command = [str(program()), "serve", *(f"--{name}={value}" for name, value in pairs)]
        self._waiting: dict[int, Future[Result]] = {}
        self._numbers = itertools.count(1)
        self._sending, self._counting = threading.Lock(), threading.Lock()
        self._ending: str | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (_listen() closes it)
        pipe = subprocess.PIPE
        self._server = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._errors)
        self._listener = threading.Thread(target=self._listen, name="kassay", daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._server.stdout
        with self._server.stdout as answers:
            for line in answers:
                if not line.endswith(b"\n"):
                    break
                answer = json.loads(line)
                with self._counting:
                    future = self._waiting.pop(answer["line"])
                future.set_result(_result(answer))
        status = self._server.wait()
        with self._errors as errors:
            errors.seek(0)
            said = errors.read()[-QUOTED_BYTES:].decode(errors="replace").strip()
        with self._counting:
            self._ending = said.removeprefix("kassay: ") or f"the grader has ended ({status=})"
            lost, self._waiting = self._waiting, {}
        for future in lost.values():
            future.set_exception(KassayError(self._ending))

    def submit(self, source: Any = None, **options: Any) -> Future[Result]:
        """Starts on a solution: a path or a list of them, or `code=` with its text. Waits only if
        the server is far behind. A solution that cannot be judged has the verdict "error"; the
        future raises KassayError only if the server itself has ended."""
        line = json.dumps(_request(source, options)).encode() + b"\n"
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        requests = self._server.stdin
        assert requests
        with self._sending:
            with self._counting:
                if self._ending or requests.closed:
                    raise KassayError("the grader is closed" if requests.closed else self._ending)
                self._waiting[next(self._numbers)] = future
            with contextlib.suppress(BrokenPipeError):  # _listen() will say why
                requests.write(line)
                requests.flush()
        return future

    def grade(self, source: Any = None, **options: Any) -> Result:
        """As submit(), and waits for the result."""
        return self.submit(source, **options).result()

    def map(self, requests: Iterable[Mapping[str, Any]]) -> list[Result]:
        """The results of many solutions, in their order. Each request has submit()'s keywords."""
        futures = [self.submit(**request) for request in requests]
        return [future.result() for future in futures]

    def close(self, wait: bool = True) -> None:
        """Ends the server: once each solution has its result, or unless `wait`, at once."""
        assert self._server.stdin
        if not wait:
            self._server.terminate()
        with self._sending, contextlib.suppress(BrokenPipeError):
            self._server.stdin.close()
        with self._counting:
            pending = list(self._waiting.values())
        concurrent.futures.wait(pending)
        # A fork of this process, such as a data loader's, may be holding the pipe open.
        self._listener.join(PARTING_S)
        self._server.terminate()
        self._listener.join()

    def __enter__(self) -> Grader:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close(wait=kind is None)
