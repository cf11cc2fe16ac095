"""kassay.score."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _bridge
from ._native import KassayError
from ._results import Result
from ._settings import flags

Test = Callable[[Callable[..., Any]], object]


def _objection(test: Test, op: str, control: str, mutant: str | None) -> BaseException | None:
    """Why the test fails this kernel, if it does."""
    from ._subject import open_subject

    with open_subject(op, control, mutant) as kernel:
        try:
            verdict = test(kernel)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # pytest.fail raises no Exception
            return error
    return None if verdict is None or verdict else AssertionError(f"it returned {verdict!r}")


def score(op: str, test: Test, *, dtype: Any = "f32") -> Result:
    """Which bugs would your own test let through?

    Calls `test(kernel)` with a right kernel of the operator, and then with each of its mutants. The
    test fails a kernel by raising, or by returning something false other than None. The kernel
    takes NumPy, PyTorch or JAX tensors in signature order and attributes by keyword, and returns
    its outputs; it also fills those that it is given by keyword.

    The result has passed if `let_through` is empty. KassayError means that the test called the
    kernel wrongly, or failed the right one.
    """
    from ._loading import explain

    names = _bridge.encode(op), _bridge.encode(flags({"dtype": dtype or "f32"})[1])
    corpus, _ = _bridge.ask("score", *names, _bridge.strings([]))
    if error := _objection(test, op, corpus["control"], None):
        raise KassayError(f"the test fails a right {op}: {explain(error)}") from error
    caught = [m for m in corpus["let_through"] if _objection(test, op, corpus["control"], m)]
    return Result(*_bridge.ask("score", *names, _bridge.strings(caught)))
