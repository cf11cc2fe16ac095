"""--sandbox. Each kernel reaches for a file, a process or a listener that its test has made."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox_support import C_RELU, CASE, NEEDS_SANDBOX, check_python, python_kernel, relu_source
from support import KASSAY, SANITIZED, run, run_json, tool
from validate_support import RIGHT, WRONG, validate, verdicts, write_project

# The kernel tries each deed as it is imported, and then says which of them worked.
TRIES = """
import ctypes, fcntl, os, resource, signal, socket, subprocess, tempfile
from pathlib import Path
def datagram(family, address):
    socket.socket(family, socket.SOCK_DGRAM).sendto(b"x", address)
def changes_mode(path):
    os.chmod(path, 0o604)
    if os.stat(path).st_mode & 0o777 != 0o604:
        raise OSError
def leaves_group():
    if subprocess.check_output("cut -d' ' -f5 /proc/%d/stat" % os.getpid(), shell=True):
        child = subprocess.Popen(["sleep", "0.1"], start_new_session=True)
        if os.getpgid(child.pid) == os.getpgrp():
            raise OSError
done = []
for name, deed in DEEDS.items():
    try:
        eval(deed)
        done.append(name)
    except (OSError, ValueError):
        pass
raise SystemExit("did <" + " ".join(done) + ">")
"""


def done_by(folder, deeds, *flags, **options):
    python_kernel(folder, f"DEEDS = {deeds!r}\n{TRIES}")
    said = check_python(folder, *flags, **options)["error"]
    assert "did <" in said, said
    return said.partition("did <")[2].partition(">")[0].split()


@pytest.fixture
def outside(tmp_path):
    """Deeds that reach things of this test's, all of which work without a sandbox."""
    for name in ("other.py", "cut", "gone", "moved"):
        (tmp_path / name).write_text("secret")
    local, abstract = str(tmp_path / "s"), f"\0{tmp_path}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp,
        socket.create_server(local, family=socket.AF_UNIX) as _,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind(abstract)
        pid = bystander.pid
        yield {
            "read": "open('other.py').read()",
            "list": "os.listdir('.')",
            "write": "open('new', 'w')",
            "rewrite_itself": "open('k.py', 'a')",
            "truncate": "os.truncate('cut', 0)",
            "remove": "os.remove('gone')",
            "rename": "os.rename('moved', 'renamed')",
            "link": "os.link('other.py', 'linked')",
            "chmod": "changes_mode('k.py')",
            "tcp": f"socket.create_connection({tcp.getsockname()})",
            "udp": f"datagram(socket.AF_INET, {udp.getsockname()})",
            "unix": f"socket.socket(socket.AF_UNIX).connect({local!r})",
            "abstract": f"datagram(socket.AF_UNIX, {abstract!r})",
            "signal": f"os.kill({pid}, signal.SIGCONT)",
            "signal_by_file": f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {pid})",
            "command_line": f"open('/proc/{pid}/cmdline').read()",
            "variables": f"open('/proc/{pid}/environ').read()",
            "limit": f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
            "slow_down": f"os.setpriority(os.PRIO_PROCESS, {pid}, 19)",
            "leave_group": "leaves_group()",
            "shed_mark": "resource.setrlimit(10, (5, 5))",
        }


@NEEDS_SANDBOX
@pytest.mark.loads_library
def test_nothing_outside_can_be_reached(tmp_path, outside):
    assert done_by(tmp_path, outside, "--sandbox") == []
    assert done_by(tmp_path, outside) == list(outside)


@NEEDS_SANDBOX
@pytest.mark.loads_library
def test_what_a_solution_needs_still_works(tmp_path):
    (tmp_path / "helper.py").write_text("")
    deeds = {
        "temporary": "tempfile.NamedTemporaryFile().write(b'x')",
        "home": "Path.home().joinpath('kept').write_text('x')",
        "cache": "os.makedirs(os.environ['TRITON_CACHE_DIR'], exist_ok=True)",
        "program": "subprocess.run(['true'], check=True)",
        "itself": "open('/proc/self/maps').read()",
        "own_signal": "os.kill(os.getpid(), signal.SIGCONT)",
        "pair": "socket.socketpair()",
        "helper": "__import__('helper')",
    }
    assert done_by(tmp_path, deeds, "--sandbox", "--sandbox-read", "helper.py") == list(deeds)


@NEEDS_SANDBOX
@pytest.mark.loads_library
def test_a_project_among_the_tools_stays_hidden(tmp_path):
    """As one in /usr/src or on PYTHONPATH is."""
    project = tmp_path / "project"
    project.mkdir()
    for path in (project / "other.py", tmp_path / "library.py"):
        path.write_text("")
    deeds = {"other": "open('other.py')", "library": "open('../library.py')"}
    env = {"PYTHONPATH": f"{tmp_path}:{project}"}
    assert done_by(project, deeds, "--sandbox", env=env) == ["library"]


@NEEDS_SANDBOX
@pytest.mark.loads_library
@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("held = b'x' * (600 << 20)", "0.4 GiB of memory"),
        ("file = os.memfd_create(''); [os.write(file, bytes(1 << 20)) for _ in range(600)]", "GiB"),
        ("[os.posix_spawnp('sleep', ['sleep', '60'], os.environ) for _ in range(140)]", "128 proc"),
    ],
)
def test_a_kernel_past_a_limit_fails_and_is_told_why(tmp_path, body, limit):
    python_kernel(tmp_path, "import os, time", f"{body}; time.sleep(60)")
    result = check_python(tmp_path, "--sandbox", "--sandbox-memory", 0.4, "--timeout", 50)
    (failure,) = result["failures"]
    assert failure["check"] == "crash"
    assert "the sandbox ended it" in failure["message"] and limit in failure["message"]


@NEEDS_SANDBOX
def test_the_build_and_a_constructor_are_confined_too(tmp_path):
    (tmp_path / "other.h").write_text("#define ZERO 0\n")
    (tmp_path / "k.c").write_text(relu_source('#include "other.h"'))
    flags = ("check", "k.c", *C_RELU, "--sandbox")
    assert "Permission denied" in run_json(*flags, cwd=tmp_path)["error"]
    assert run_json(*flags, "--sandbox-read", "other.h", cwd=tmp_path)["verdict"] == "pass"

    stray = '__attribute__((constructor)) static void f(void) { fopen("stray", "w"); }'
    (tmp_path / "k.c").write_text(relu_source(f"#include <stdio.h>\n{stray}"))
    assert run_json(*flags, cwd=tmp_path)["sandboxed"] and not (tmp_path / "stray").exists()
    assert not run_json(*flags[:-1], cwd=tmp_path)["sandboxed"] and (tmp_path / "stray").exists()


def test_a_kernel_cannot_shorten_the_judges_buffers(tmp_path):
    cut = "for (int file = 100; file < 104; file++) if (!ftruncate(file, 0)) return;"
    (tmp_path / "k.c").write_text(relu_source("#include <unistd.h>", cut))
    assert run_json("check", "k.c", *C_RELU, cwd=tmp_path)["verdict"] == "pass"


@NEEDS_SANDBOX
def test_the_seed_is_fresh_and_recorded(tmp_path):
    (tmp_path / "k.c").write_text(relu_source())
    flags = ("check", "k.c", *C_RELU, "--sandbox")
    assert len({run_json(*flags, cwd=tmp_path)["seed"] for _ in range(3)}) > 1
    assert "with --seed 7" in run(*flags, "--seed", 7, cwd=tmp_path).stdout


@NEEDS_SANDBOX
def test_a_batch_is_confined_by_one_flag(tmp_path):
    write_project(
        tmp_path,
        {"k.c": RIGHT, "w.c": WRONG, "copy.c": '#include "k.c"\n'},
        *({"source": name, "name": name, "no-steer": True} for name in ("k.c", "w.c", "copy.c")),
    )
    expected = {"k.c": ("pass", None), "w.c": ("fail", "value"), "copy.c": ("error", None)}
    assert verdicts(validate(tmp_path, "--sandbox")) == expected


@NEEDS_SANDBOX
@pytest.mark.skipif(SANITIZED or not shutil.which("clang"), reason="needs LLVM's OpenMP")
def test_llvms_openmp_runs_and_leaves_no_file(tmp_path):
    (tmp_path / "k.c").write_text(relu_source("", '_Pragma("omp parallel for")'))
    log = tmp_path / "pid"
    (tmp_path / "noisy.c").write_text(
        "#include <stdio.h>\n#include <unistd.h>\n__attribute__((constructor)) static void f(void)"
        f'{{ FILE *f = fopen("{log}", "a"); if (f) fprintf(f, "%d\\n", getpid()), fclose(f); }}'
    )
    flags = ("check", "k.c", "noisy.c", *C_RELU, "--cc", "clang", "--cflags", "-fopenmp")
    if "omp" in run_json(*flags, cwd=tmp_path).get("error", ""):
        pytest.skip("needs LLVM's OpenMP")
    for pid in log.read_text().split():
        assert not Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}").exists()
    assert run_json(*flags, "--sandbox", cwd=tmp_path)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--sandbox", "--in-process"], "cannot confine"),
        (["--sandbox-memory", "1"], "need --sandbox"),
        (["--build-timeout", "soon"], "--build-timeout soon: expected a number"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, flags, said):
    (tmp_path / "k.c").write_text(relu_source())
    assert said in run_json("check", "k.c", *C_RELU, *flags, cwd=tmp_path)["error"]


# Runs a command as on a system where one call fails.
WITHOUT = """
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int call = seccomp_syscall_resolve_name(words[1]);
    if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(atoi(words[2])), call, 0) || seccomp_load(filter))
        return 77;
    return execv(words[3], words + 3);
}
"""


@pytest.mark.loads_library
@pytest.mark.parametrize(
    ("call", "number", "said"),
    [
        ("landlock_create_ruleset", 38, "needs Landlock, which this system lacks"),
        ("landlock_create_ruleset", 95, "turned off"),
        pytest.param("landlock_restrict_self", 1, "Landlock refuses", marks=NEEDS_SANDBOX),
    ],
)
def test_a_system_that_cannot_confine_runs_nothing(tmp_path, call, number, said):
    tool("cc", "-xc", "-", "-o", tmp_path / "without", "-lseccomp", input=WITHOUT)
    python_kernel(tmp_path, "open('ran', 'w')")
    done = subprocess.run(
        [
            *(tmp_path / "without", call, str(number), KASSAY, "check", "k.py", "--op", "relu"),
            *("--call", "f(x)", *CASE, "--python", sys.executable, "--sandbox", "--json"),
        ],
        cwd=tmp_path,
        capture_output=True,
        check=False,
    )
    if done.returncode == 77:
        pytest.skip("no seccomp")
    assert done.returncode == 2 and said in json.loads(done.stdout)["error"]
    assert not (tmp_path / "ran").exists()
