"""kassay: is an optimised kernel right, and is it really faster?

    kassay.check(my_softmax, op="softmax", framework="torch", dtype="bf16").assert_passed()
    kassay.bench(fused, baseline=eager, op="rmsnorm", framework="torch", sweep={"N": [1024, 4096]})

This package only carries tensors to and from the C library, which makes the cases, holds the
references and bounds, and writes the reports. Importing it loads neither that nor NumPy.
"""

from ._compare import assert_close, compare_record
from ._grader import Grader
from ._judge import bench, check
from ._native import KassayError
from ._results import Fields, Result
from ._score import score
from ._timing import time_callable

__version__ = "0.2.0"

__all__ = [
    "Fields",
    "Grader",
    "KassayError",
    "Result",
    "assert_close",
    "bench",
    "check",
    "compare_record",
    "score",
    "time_callable",
]
