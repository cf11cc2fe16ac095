"""What the library's reports become."""

from __future__ import annotations

import html
from typing import Any


class Fields(dict[str, Any]):
    """A JSON object whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no field '{name}'; there are {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def _wrap(value: Any) -> Any:
    if isinstance(value, dict):
        return Fields({key: _wrap(item) for key, item in value.items()})
    return [_wrap(item) for item in value] if isinstance(value, list) else value


class Result(Fields):
    """What the command would print: its --json object as fields, and its report as the text.

    It is true if the verdict is "pass".
    """

    def __init__(self, fields: dict[str, Any], text: str) -> None:
        super().__init__(_wrap(fields))
        self.text = text.rstrip("\n")

    @property
    def passed(self) -> bool:
        return bool(self["verdict"] == "pass")

    def assert_passed(self) -> Result:
        """Raises AssertionError with the report unless it passed; otherwise returns itself."""
        __tracebackhide__ = True  # pytest then points at the caller
        if not self.passed:
            raise AssertionError(self.text)
        return self

    def with_remarks(self, not_covered: list[str], warnings: list[str]) -> Result:
        """Adds what the package has to say to the library's remarks, and returns itself."""
        self["not_covered"] += not_covered
        self["warnings"] += warnings
        self.text += "".join(f"\n  not covered   {gap}" for gap in not_covered if self.passed)
        self.text += "".join(f"\n  warning       {warning}" for warning in warnings)
        return self

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        colour = "#2a9d5c" if self.passed else "#d64045"
        headline, _, rest = html.escape(self.text).partition("\n")
        return (
            f'<pre style="border-left: 4px solid {colour}; padding-left: 0.8em; '
            f'white-space: pre-wrap"><strong>{headline}</strong>\n{rest}</pre>'
        )
