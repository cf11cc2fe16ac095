"""What the kassay program hands to `python -c` to run a builder. See src/vliw/builder.c.

The rest of the package follows on the command line, as pairs of a file's name and its source.
"""

# ruff: noqa: E402

import sys

# The current folder is on the path, and its files must not stand in for the standard library's.
sys.path = [folder for folder in sys.path if folder]
if sys.version_info < (3, 8):  # noqa: UP036
    sys.exit("a builder needs Python 3.8 or later; name one with --python")

import importlib.machinery
import importlib.util
import os
import traceback
import types
from pathlib import Path
from typing import Any


class CarriedPackage:
    """Imports `kassay` from the sources given, whether or not another is installed."""

    def __init__(self, files: "list[str]", folder: Path) -> None:
        self.sources = {"kassay/__init__.py": ""}
        for index in range(0, len(files), 2):
            self.sources[files[index]] = files[index + 1]
        self.folder = folder

    def find_spec(self, name: str, *_: Any) -> "importlib.machinery.ModuleSpec | None":
        stem = name.replace(".", "/")
        for file in (f"{stem}.py", f"{stem}/__init__.py"):
            if file in self.sources:
                loader: Any = self
                package = file.endswith("__init__.py")
                return importlib.util.spec_from_loader(
                    name, loader, origin=file, is_package=package
                )
        return None

    def create_module(self, spec: "importlib.machinery.ModuleSpec") -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        file = str(module.__spec__ and module.__spec__.origin)
        # The package looks for the C library beside itself.
        module.__file__ = str(self.folder / Path(file).name)
        exec(compile(self.sources[file], f"<{file}>", "exec"), vars(module))


def library_folder(program: Path) -> Path:
    for pattern in ("libkassay.so", "../lib*/libkassay.so", "../lib/*/libkassay.so"):
        for library in program.parent.glob(pattern):
            return library.parent
    return program.parent


def report(error: BaseException) -> None:
    """Prints the traceback from where it enters the user's code."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith("<"):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def main() -> None:
    path, program, numbers, *files = sys.argv[1:]
    descriptor, height, rounds, batch, scratch_size, *slots = map(int, numbers.split())
    sys.argv = [path]
    sys.meta_path.insert(0, CarriedPackage(files, library_folder(Path(program))))
    from kassay import vliw
    from kassay.vliw import _program

    vliw.SCRATCH_SIZE = scratch_size
    for index, engine in enumerate(_program.ENGINES):
        vliw.SLOT_LIMITS[engine] = slots[index]
    try:
        json = _program.encode(*_program.build(path, height, rounds, batch))
    except Exception as error:
        report(error)
        sys.exit(1)
    with os.fdopen(descriptor, "wb") as output:
        output.write(json)


if __name__ == "__main__":
    main()
