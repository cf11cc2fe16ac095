"""What the kassay program runs in the user's interpreter. See src/target/python_launch.c."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from ._calling import Caller, bind
from ._cell import enter
from ._loading import explain, load_line, survey_line
from ._native import KassayError
from ._spec import Spec


def answer(question: str, spec: Spec) -> dict[str, Any]:
    if question == "survey":
        return survey_line(spec)
    if question == "example":
        from ._example_files import outline_files

        return outline_files(spec)
    from ._frameworks import require

    require("torch", "--problem")
    if spec.plan and "layout" in spec.plan:
        from ._formats.outline import outline_folder
        from ._formats.stated import assess, produce

        return {"outline": outline_folder, "produce": produce, "assess": assess}[question](spec)
    from ._problem_outline import outline_problem

    return outline_problem(spec)


def complaint(error: BaseException) -> str:
    return str(error) if isinstance(error, KassayError) else explain(error)


def load(spec: Spec) -> Caller:
    if spec.parcel:
        from ._parcel import unpack

        return bind(unpack(spec.parcel), spec.outline)
    if spec.plan and "layout" in spec.plan:
        from ._formats.player import load_player

        return load_player(spec)
    if spec.problem:
        from ._kernelbench import load_model

        return load_model(spec)
    return load_line(spec)


def select_device(spec: Spec) -> None:
    """Before the kernel's file is loaded, since that may put tensors on the default device."""
    from ._frameworks import open_framework

    if spec.framework == "torch" and (spec.device or "").startswith("cuda:"):
        open_framework("torch", spec.device, set()).selected().__enter__()


def serve(spec: Spec) -> None:
    from ._bridge import Step, entry
    from ._inputs import note_inputs

    if not entry("worker_begin")():
        sys.exit("this is for kassay's own use")
    note_inputs()
    try:
        numpy = __import__("numpy")
    except ImportError as error:
        failure = f"{sys.executable} has no NumPy ({error}); name an interpreter with --python"
        entry("worker_serve")(None, failure.encode(errors="replace"))
        return
    try:
        from ._kernel import open_kernel

        select_device(spec)
        caller = load(spec)
        kernels = [open_kernel(caller, spec, in_process=False)]
        # A caller that is prepared for each call, as a model is with its weights, holds that call.
        if not caller.prepare and not (spec.device or "").startswith("cuda"):
            kernels.append(open_kernel(caller, spec, in_process=False))
            kernels[0].has_twin = True
    except (Exception, SystemExit) as error:
        entry("worker_serve")(None, complaint(error).encode(errors="replace"))
        return

    def step(handle: int, number: int, batch: Any) -> None:
        if handle:
            numpy.seterr(all="ignore")  # each thread has its own
        kernels[handle].step(number, batch[0])

    with numpy.errstate(all="ignore"):
        entry("worker_serve")(Step(step), None)


def main() -> None:
    question, os.environ["KASSAY_LIBRARY"], *rest = sys.argv[1:]
    # JAX would take three quarters of the card, in each of several workers.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    forked = None
    if question == "warm":
        from ._warm import fork_workers

        forked = fork_workers(rest)
        question, _, *rest = forked.command[-3:]
    spec = Spec.parse(*rest)
    try:
        enter(spec.cell)
    except KassayError as error:
        sys.exit(str(error))
    if forked:
        forked.start_threads()
    sys.argv = spec.files[:1] or [""]
    if question == "serve":
        serve(spec)
    else:
        # Whatever the user's file prints must not mix with the answer.
        output = os.dup(1)
        os.dup2(2, 1)
        try:
            reply = answer(question, spec)
        except (Exception, SystemExit) as error:
            reply = {"error": complaint(error).encode(errors="replace").decode()}
        with os.fdopen(output, "w") as stream:
            stream.write(f"\n{json.dumps(reply)}")
    # The kernel's threads and exit handlers could hang, and nobody is listening any more.
    os._exit(0)
