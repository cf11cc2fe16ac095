"""Problems that come as a folder, with a list of workloads.

folder.py      what every format provides
definition.py  SOL-ExecBench and FlashInfer-Bench, with solution.py, values.py and tolerance.py
task.py        GPU MODE
modules.py     loads their code, on the processor if need be
cost.py        what a workload costs
outline.py     describes a problem to the judge
player.py      runs the reference or the solution in a worker
stated.py      the verdict of the problem's own test, and its trace records
"""

from __future__ import annotations

from .._spec import Spec
from .definition import Definition
from .folder import Folder
from .task import Task


def open_folder(spec: Spec) -> Folder:
    assert spec.plan
    return Task(spec) if "task" in spec.plan["layout"] else Definition(spec)
