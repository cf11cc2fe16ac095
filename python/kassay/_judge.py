"""kassay.check and kassay.bench."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _bridge
from ._calling import describe
from ._native import program
from ._results import Result
from ._settings import flags

Kernel = Callable[..., Any] | str | os.PathLike[str]

# The options whose value is a line, and so may be a callable.
LINES = ("reference", "baseline", "make_inputs")
# What a replay leaves out, since it names the cases itself.
NOT_REPLAYED = ("case", "effort", "seed", "budget", "save", "load", "backward", "gradients")
BENCH_ONLY = (
    *("baseline", "sweep", "cache", "noise", "require", "max_time", "no_control"),
    *("record", "benchmark_json", "csv"),
)
# The pytest plug-in sets these: options for calls that leave them out, and who gets each result.
defaults: dict[str, Any] = {}
listeners: list[Callable[[Result], None]] = []


def _replay(kernel: Kernel, options: dict[str, Any], isolate: bool) -> str:
    """The start of a call to check(), which the library completes with a failure's cases."""
    shown = [describe(kernel).replace("the lambda", "kernel")]
    for name, value in {**options, "isolate": isolate or None}.items():
        if value is not None and name not in NOT_REPLAYED and not name.startswith(BENCH_ONLY):
            named = callable(value) and name in LINES
            # An example is too long to show, so the replay stands for it by its name.
            text = (
                name
                if name == "example"
                else describe(value).replace("the lambda", name)
                if named
                else repr(value)
            )
            shown.append(f"{name}={repr(flags({name: value})[-1]) if '<' in text else text}")
    return f"kassay.check({', '.join(shown)}"


def _run(command: str, kernel: Kernel, isolate: bool, options: dict[str, Any]) -> Result:
    left_out = {name: value for name, value in defaults.items() if options.get(name) is None}
    result = _judge_example(command, kernel, isolate, {**options, **left_out})
    for listener in listeners:
        listener(result)
    return result


def _judge_example(command: str, kernel: Kernel, isolate: bool, options: dict[str, Any]) -> Result:
    replay = _replay(kernel, options, isolate) if callable(kernel) else None
    example = options.pop("example")
    described = options["op"] is not None or options["signature"] is not None
    saved = options.get("inputs") and callable(options["reference"]) and not described
    if example is None and not (saved and callable(kernel)):
        return _judge(command, kernel, isolate, options, replay)
    from ._example import Example, buffers_restored, from_files

    restoring = buffers_restored(kernel, example, *map(options.get, LINES))
    with tempfile.TemporaryDirectory(prefix="kassay-") as folder, restoring:
        example = from_files(options) if example is None else example
        made = Example(example, kernel, options, Path(folder), timed=command == "bench")
        result = _judge(command, made.kernel, isolate, made.options, replay)
        return result.with_remarks(made.not_covered, made.warnings)


def _judge(
    command: str, kernel: Kernel, isolate: bool, options: dict[str, Any], replay: str | None
) -> Result:
    from ._host import Host

    # Libraries read the number of threads when they start, and a second caller needs a worker.
    isolate = isolate or options.get("threads") is not None or bool(options.get("concurrent"))
    host, settings, files = Host(isolate), dict(options), []
    if callable(kernel):
        if settings.get("call") is not None:
            raise TypeError("call= is for a kernel in a file; a callable is called as it is")
        settings["call"] = host.lend(kernel)
    elif isinstance(kernel, str | os.PathLike):
        files = [os.fspath(kernel)]
    else:
        raise TypeError(f"a kernel is a callable or a file's path, not {type(kernel).__name__}")
    for role in LINES:
        if callable(settings.get(role)):
            settings[role] = host.lend(settings[role])
            if role != "make_inputs":
                settings[f"{role}_source"] = ""
    if host.callables and settings.get("framework") is None:
        settings["framework"] = "numpy"
    if settings.get("python") is None:
        settings["python"] = sys.executable

    words = _bridge.strings(flags(settings)), _bridge.strings(files)
    call = replay and _bridge.encode(replay)
    with host.serving() as callbacks:
        answer = _bridge.ask(command, callbacks, os.fsencode(program()), *words, call)
    return Result(*answer)


def check(
    kernel: Kernel,
    op: str | None = None,
    *,
    reference: Callable[..., Any] | str | None = None,
    example: Any = None,
    signature: str | None = None,
    framework: str | None = None,
    backward: bool = False,
    isolate: bool = False,
    **options: Any,
) -> Result:
    """Judges a kernel against a built-in operator, or against your own `reference`.

    `example` is the arguments of one call, as a tuple or a dict, or a list of several such. It
    gives the framework, device, types and shapes, and its values are one of the cases. Sizes vary
    if they differ between examples, or if `dim` names them. Without one, a reference needs a
    `signature`.

    The kernel gets its tensors in signature order, and an attribute by keyword if it has a
    parameter of that name. It returns its outputs, or fills parameters named after them. It may
    also be a file's path, with `call=` or `problem=`.

    `framework` is "numpy" (the default), "torch" or "jax". `backward` judges autograd's gradients
    too. `isolate` runs the kernel in a worker, where a crash or a hang is only a failure;
    `threads` and `concurrent` imply it. Every other keyword is a long flag of `kassay check`:
    `dtype="bf16"`, `device="cuda"`, `set={"N": 128}`, `dim={"D": [64, 128]}`, `views=True`,
    `effort="quick"`.

    A wrong kernel gives a result that has not passed. KassayError means that kassay could not
    judge.
    """
    named = {
        "op": op,
        "reference": reference,
        "example": example,
        "signature": signature,
        "framework": framework,
    }
    return _run("check", kernel, isolate, {**named, "backward": backward or None, **options})


def bench(
    kernel: Kernel,
    op: str | None = None,
    *,
    baseline: Callable[..., Any] | str | None = None,
    reference: Callable[..., Any] | str | None = None,
    example: Any = None,
    signature: str | None = None,
    framework: str | None = None,
    backward: bool = False,
    isolate: bool = False,
    **options: Any,
) -> Result:
    """Checks a kernel and its baseline, and then times them; a wrong kernel gets no speedup.

    It takes what check() takes, and the long flags of `kassay bench`: `set={"M": 512}`,
    `sweep={"N": [1024, 4096]}`, `require_speedup=1.2`. With `backward`, each shape has three
    points: forward, backward and full. Given an `example` or a `signature`, a callable baseline
    is also the default reference. `threads` implies `isolate`.
    """
    own = signature or (op is None and (example is not None or options.get("inputs")))
    if own and reference is None and callable(baseline):
        reference = baseline
    named = {
        "op": op,
        "reference": reference,
        "example": example,
        "signature": signature,
        "framework": framework,
    }
    more = {"baseline": baseline, "backward": backward or None}
    return _run("bench", kernel, isolate, {**named, **more, **options})
