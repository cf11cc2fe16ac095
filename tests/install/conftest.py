import subprocess

import pytest
from support import BUILD


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An install that was then moved, so that nothing in it can depend on where it was put."""
    root = tmp_path_factory.mktemp("install")
    command = ["cmake", "--install", BUILD, "--prefix", root / "first"]
    subprocess.run(command, check=True, capture_output=True)
    return (root / "first").rename(root / "moved")


@pytest.fixture(scope="session")
def libdir(prefix):
    (library,) = prefix.rglob("libkassay.so")
    return library.parent
