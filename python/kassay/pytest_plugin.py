"""The pytest plug-in: an effort and a seed for a whole run, and a summary of what was covered."""

from __future__ import annotations

import argparse
import secrets
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from . import _judge
from ._results import Result

Digest = dict[str, Any]


def _seed(text: str) -> int:
    """One seed serves the whole run, so that one option repeats it."""
    if text == "random":
        return secrets.randbelow(2**31)
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"a number or 'random' is needed, not {text!r}")
    return int(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("kassay", "kassay, for the checks and benches that name none")
    group.addoption("--kassay-effort", choices=("quick", "normal", "deep"), help="how hard to look")
    group.addoption("--kassay-seed", type=_seed, metavar="N", help="a number, or 'random'")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Run(config), "kassay-run")


def _digest(result: Result) -> Digest:
    """What the summary needs, in the plain types that can leave an xdist worker."""
    largest = result.get("covered", {}).get("largest", [])
    shapes = (" ".join(f"{name}={size:,}" for name, size in dims.items()) for dims in largest)
    return {
        "headline": result.text.partition("\n")[0],
        "passed": result.passed,
        "partial": result.passed and not result.get("complete", True),
        "cases": result.get("cases") or sum(n or 0 for n in (result.get("checked") or {}).values()),
        "largest": "; ".join(shapes),
        "not_covered": "; ".join(result.get("not_covered", [])),
        "warnings": list(result["warnings"]),
    }


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class _Run:
    """Results travel on their test's report, which is how they reach xdist's controller."""

    def __init__(self, config: pytest.Config) -> None:
        self.pending: list[Digest] = []
        self.digests: list[tuple[str, Digest]] = []
        given = {name: config.getoption(f"kassay_{name}") for name in ("effort", "seed")}
        given = getattr(config, "workerinput", {}).get("kassay", given)
        self.given = {name: value for name, value in given.items() if value is not None}
        # pytest may be running inside a test.
        self.outer = _judge.defaults
        _judge.defaults = self.given
        _judge.listeners.append(self.hear)

    def hear(self, result: Result) -> None:
        self.pending.append(_digest(result))

    def pytest_unconfigure(self) -> None:
        _judge.defaults = self.outer
        _judge.listeners.remove(self.hear)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["kassay"] = self.given

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if self.pending:
            outcome.get_result().kassay, self.pending = self.pending, []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.digests += [(report.nodeid, digest) for digest in getattr(report, "kassay", [])]

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if self.digests:
            terminalreporter.section("kassay")
            for line in self.details(config.getoption("verbose")):
                terminalreporter.line(line)
            terminalreporter.line(self.totals())

    def details(self, verbosity: int) -> Iterator[str]:
        """Unless asked for more, only the passes that promise less than they seem to."""
        for test, digest in sorted(self.digests, key=lambda pair: pair[0]):
            doubtful = digest["partial"] or (digest["passed"] and digest["warnings"])
            if verbosity > 0 or (verbosity == 0 and doubtful):
                yield f"{test}: {digest['headline']}"
                rows = [("largest", digest["largest"]), ("not covered", digest["not_covered"])]
                rows += [("warning", warning) for warning in digest["warnings"]]
                yield from (f"  {label:<14}{text}" for label, text in rows if text)

    def totals(self) -> str:
        def total(key: str) -> int:
            return sum(digest[key] for _, digest in self.digests)

        warnings = sum(len(digest["warnings"]) for _, digest in self.digests)
        partial = f" ({total('partial'):,} only in part)" * (total("partial") > 0)
        options = "".join(f" --kassay-{name} {value}" for name, value in self.given.items())
        return (
            f"{_counted(len(self.digests), 'kernel')} on {_counted(total('cases'), 'case')}: "
            f"{total('passed'):,} passed{partial}, {len(self.digests) - total('passed'):,} failed, "
            f"{_counted(warnings, 'warning')}{options and f'; with{options}'}"
        )
