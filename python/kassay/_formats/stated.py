"""The verdict of the problem's own test, on its own inputs, and the trace of a check.

The solution and the test never share a process. One question leaves the solution's outputs in a
folder, as bare bytes, and another reads them. src/check/workloads.c asks both.
"""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import platform
import re
import signal
from pathlib import Path
from typing import Any

from .._loading import explain
from .._problem_cost import torch
from .._spec import Spec
from . import open_folder
from .folder import Assessment, Folder, copies

QUOTED = 500
PATIENCE_S = 120  # for each workload; the solution has been built by now
# A fault that is not here is one of the values.
STATUSES = {"hang": "TIMEOUT", "build": "COMPILE_ERROR"}
STATUSES |= dict.fromkeys(("crash", "exit", "flood", "exception"), "RUNTIME_ERROR")
STATUSES |= dict.fromkeys(("read_outside", "write_outside", "input_changed"), "RUNTIME_ERROR")


def produce(spec: Spec) -> dict[str, Any]:
    assert spec.plan
    folder = open_folder(spec)
    at = folder.solution()
    for number in (one["number"] for one in spec.plan["judged"]):
        signal.alarm(PATIENCE_S)
        arguments = folder.inputs(number) + folder.buffers(number)
        try:
            with torch.no_grad():
                outputs = [one.detach().cpu().contiguous() for one in at(number)(*arguments)]
            head: Any = [(str(one.dtype).removeprefix("torch."), one.shape) for one in outputs]
        except Exception as error:
            outputs, head = [], explain(error)
        with open(Path(spec.plan["exchange"], str(number)), "wb") as file:
            file.write(json.dumps(head).encode() + b"\n")
            for tensor in outputs:
                file.write(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return {}


def _read_outputs(path: Path, device: str) -> list[Any]:
    """The solution may have written anything there."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        head, outputs = json.loads(file.readline(1 << 16)), []
        if isinstance(head, str):
            raise RuntimeError(head)
        left = os.fstat(file.fileno()).st_size
        for name, shape in head:
            like = torch.empty(shape, dtype=getattr(torch, name), device="meta")
            if (left := left - like.nbytes) < 0:
                raise EOFError
            data = torch.empty(like.nbytes, dtype=torch.uint8)
            file.readinto(data.numpy())
            outputs.append(data.view(like.dtype).reshape(like.shape).to(device))
    return outputs


def _assess(folder: Folder, number: int, exchange: str) -> Assessment:
    try:
        outputs = _read_outputs(Path(exchange, str(number)), folder.device)
    except Exception as error:
        said = str(error) if type(error) is RuntimeError else "it left no outputs"
        return Assessment("RUNTIME_ERROR", said)
    try:
        with torch.no_grad():
            return folder.assess(number, copies(folder.inputs(number)), outputs)
    except Exception as error:
        return Assessment("RUNTIME_ERROR", explain(error))


def _environment(device: str) -> dict[str, Any]:
    hardware = platform.machine()
    with contextlib.suppress(OSError, IndexError):
        hardware = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    hardware = hardware if device == "cpu" else torch.cuda.get_device_name(device)
    return {"hardware": hardware, "libs": {"torch": str(torch.__version__)}}


def _evaluation(judged: dict[str, Any], theirs: Assessment) -> dict[str, Any]:
    """The status is kassay's, and the errors are those on the problem's own inputs."""
    fault = judged.get("fault")
    status = STATUSES.get(fault, "INCORRECT_NUMERICAL") if fault else "PASSED"
    if fault == "exception" and theirs.status in ("INCORRECT_SHAPE", "INCORRECT_DTYPE"):
        status = theirs.status
    figures = {**theirs.correctness, "extra": {"stated_tolerance": theirs.status}}
    timing = dict.fromkeys(("latency_ms", "reference_latency_ms", "speedup_factor"), 0.0)
    return {
        "status": status,
        "log": judged.get("message", ""),
        "timestamp": datetime.datetime.now().isoformat(),
        "correctness": figures if status in ("PASSED", "INCORRECT_NUMERICAL") else None,
        "performance": timing if status == "PASSED" else None,
    }


def assess(spec: Spec) -> dict[str, Any]:
    assert spec.plan
    folder, workloads, trace = open_folder(spec), [], []
    name, environment = folder.solution_name(), _environment(folder.device)
    for judged in spec.plan["judged"]:
        number, fault = judged["number"], judged.get("fault")
        theirs = Assessment(STATUSES.get(fault, ""))
        if spec.plan["exchange"]:
            theirs = _assess(folder, number, spec.plan["exchange"])
        workload = folder.workloads[number]
        workloads.append(
            {
                "workload": number,
                "uuid": workload.get("uuid"),
                "axes": workload["axes"],
                "verdict": ("fail" if fault else "pass") if judged["reached"] else None,
                "stated": ("pass" if theirs.status == "PASSED" else "fail")
                if theirs.status
                else None,
                "stated_message": theirs.message[:QUOTED].encode(errors="replace").decode(),
            }
        )
        if judged["reached"]:
            evaluation = _evaluation(judged, theirs) | {"environment": environment}
            record = {"definition": folder.name, "solution": name, "workload": workload}
            trace.append(record | {"evaluation": evaluation})
    passed = all(one["stated"] == "pass" for one in workloads)
    stated = {"verdict": "pass" if passed else "fail", "tolerance": folder.tolerance}
    return {"stated": stated, "workloads": workloads, "trace": trace}
