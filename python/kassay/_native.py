"""Finds and loads the C library and the kassay program.

The kassay program carries a copy of this file for the builders that `kassay sim` runs, so it
imports only the standard library and works on Python 3.8.
"""

from __future__ import annotations

import ctypes
import functools
import os
from pathlib import Path


class KassayError(Exception):
    """kassay could not judge. A wrong kernel is a verdict, not one of these."""


class Error(ctypes.Structure):
    """ka_error."""

    _fields_ = (("code", ctypes.c_int), ("message", ctypes.c_char * 4096))

    def __str__(self) -> str:
        return bytes(self.message).decode(errors="replace")

    def check(self, code: int) -> None:
        """Raises the recorded message unless `code` is KA_OK."""
        if code != 0:
            raise KassayError(str(self))


def _find(name: str) -> Path:
    package = Path(__file__).resolve().parent
    build = os.environ.get("KASSAY_BUILD")
    folders = [package, Path(build) if build else package.parent.parent / "build"]
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise KassayError(
        f"{name} is in neither {folders[0]} nor {folders[1]}; "
        "run make, or set KASSAY_BUILD to the folder that has it"
    )


def program() -> Path:
    """The kassay program."""
    return _find("kassay")


@functools.lru_cache(maxsize=None)  # noqa: UP033 (functools.cache needs Python 3.9)
def library() -> ctypes.CDLL:
    """libkassay, loaded on first use."""
    path = os.environ.get("KASSAY_LIBRARY") or str(_find("libkassay.so"))
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        raise KassayError(f"cannot load kassay's library: {error}") from None
