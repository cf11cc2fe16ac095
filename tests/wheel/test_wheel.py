"""Each way of installing gives a working package in a new environment, away from the checkout."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from manual import README, ROOT, fenced, script_of

ENV = {key: value for key, value in os.environ.items() if not key.startswith(("KASSAY", "PYTHON"))}
CARRIED = ["libjansson", "libmd", "libseccomp", "libyaml"]
LANDLOCK_VERSION = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1)

USE = """
import kassay, kassay.vliw, numpy as np
assert "site-packages" in kassay.__file__
assert kassay.check(lambda x: np.maximum(x, 0), "relu", isolate=True, effort="quick")
assert not kassay.check(np.abs, "relu", effort="quick")
assert kassay.score("relu", lambda kernel: None).let_through
print(kassay.__version__)
"""


def run(*command, cwd, **env):
    env = {**ENV, "KASSAY_CACHE": str(cwd / "cache"), **env}
    done = subprocess.run(command, cwd=cwd, text=True, env=env, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_checkout(folder):
    """A repository with what is in the working tree now."""
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in ["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All of it"]:
        run("git", *command, cwd=folder)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`make wheel` builds it from the sdist, so this tries that too."""
    source, kept = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("kept")
    copy_checkout(source)
    run("make", "wheel", cwd=source)
    (made,) = source.glob("dist/kassay-*-py3-none-manylinux_*.whl")
    assert len(list(source.glob("dist/kassay-*.tar.gz"))) == 1
    made = Path(shutil.copy(made, kept))
    shutil.rmtree(source)
    return made


def new_environment(folder):
    run(sys.executable, "-m", "venv", "environment", cwd=folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder / "environment/bin"


def assert_works(tools, folder):
    installed = run(tools / "pip", "freeze", cwd=folder).splitlines()
    packages = [line.replace("=", " ").split()[0] for line in installed]
    assert packages == ["cloudpickle", "kassay", "numpy"]
    version = run(tools / "python", "-c", USE, cwd=folder).strip()
    assert version in run(tools / "kassay", "--version", cwd=folder).split()
    assert f"Version: {version}\n" in run(tools / "pip", "show", "kassay", cwd=folder)
    for file, call in (
        ("python/softmax.py", "softmax(x)"),
        ("softmax/softmax.c", "softmax(x, out, M, N)"),
    ):
        check = tools / "kassay", "check", f"examples/{file}", "--op", "softmax", "--call", call
        assert run(*check, "--effort", "quick", cwd=folder).startswith("PASS")
        if LANDLOCK_VERSION >= 3:
            assert run(*check, "--effort", "quick", "--sandbox", cwd=folder).startswith("PASS")


def test_the_wheel_describes_itself_and_carries_its_libraries(wheel):
    archive = zipfile.ZipFile(wheel)
    names = archive.namelist()
    assert set(names) >= {"kassay/kassay", "kassay/libkassay.so", "kassay/py.typed"}
    for ending in r"\.so", r"\.copyright":
        found = re.findall(rf"kassay\.libs/(lib[a-z]+)\S*{ending}", " ".join(names))
        assert sorted(found) == CARRIED
    (metadata,) = (archive.read(name).decode() for name in names if name.endswith("/METADATA"))
    assert README.read_text() in metadata and "Classifier: Framework :: Pytest" in metadata


def test_the_wheel_runs_the_readmes_commands(wheel, tmp_path):
    tools = new_environment(tmp_path)
    run(tools / "pip", "install", "-q", wheel, cwd=tmp_path)
    (package,) = tools.parent.glob("lib/*/site-packages/kassay")
    for file in "kassay", "libkassay.so":
        loaded = run("ldd", package / file, cwd=tmp_path)
        assert sorted(re.findall(r"kassay\.libs/(lib[a-z]+)", loaded)) == CARRIED
    assert_works(tools, tmp_path)
    run("bash", "-exc", script_of(README), cwd=tmp_path, PATH=f"{tools}:{ENV['PATH']}")


def test_the_wheel_runs_the_readmes_test_with_its_plugin(wheel, tmp_path):
    """The wheel goes beside an environment that has PyTorch, to save installing that again."""
    python = Path(run("scripts/environment.sh", "frameworks", cwd=ROOT).strip()) / "bin/python"
    run(python, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", wheel, cwd=tmp_path)
    shutil.copy(ROOT / "examples/python/fused.py", tmp_path)
    (tmp_path / "test_readme.py").write_text(fenced(README, "python"))
    env = {"PYTHONPATH": str(tmp_path / "site"), "TRITON_INTERPRET": "1"}
    output = run(python, "-m", "pytest", "--kassay-effort", "quick", cwd=tmp_path, **env)
    assert re.search(r"1 kernel on [\d,]+ cases: 1 passed, 0 failed", output)


@pytest.mark.parametrize("route", ["git", *["folder", "sdist"] * ("KASSAY_SEEDS" in os.environ)])
def test_installing_from_source(tmp_path, route):
    """All of these end in the same build, so only `make soak` tries each."""
    source, tools = tmp_path / "source", new_environment(tmp_path)
    copy_checkout(source)
    wanted = {"folder": ".", "git": f"git+{source.as_uri()}"}.get(route)
    if route == "sdist":
        builder = Path(run("scripts/environment.sh", "wheel", cwd=source).strip())
        run(builder / "bin/pyproject-build", "--sdist", cwd=source)
        (wanted,) = source.glob("dist/*.tar.gz")
    run(tools / "pip", "install", "-q", wanted, cwd=source)
    shutil.rmtree(source)
    assert_works(tools, tmp_path)


def test_a_build_names_every_missing_package(tmp_path):
    env = {**ENV, "PKG_CONFIG_LIBDIR": str(tmp_path)}
    done = subprocess.run(["cmake", ROOT], cwd=tmp_path, env=env, capture_output=True, text=True)
    wanted = "libjansson-dev libyaml-dev zlib1g-dev libmd-dev libseccomp-dev libmicrohttpd-dev"
    assert done.returncode == 1 and f"apt install {wanted}\n" in done.stderr
