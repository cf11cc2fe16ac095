import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def cluster():
    # pytest's folders are too deep for the names of Ray's sockets.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        env = {
            "KASSAY_PYTHON": sys.executable,
            "RAY_USAGE_STATS_ENABLED": "0",
            # Despite its name, this keeps Ray on loopback on Linux too: it looks for no route out.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_worker_niceness": "0",
            "RAY_TMPDIR": folder,
            # Or a client's server dies at random as it starts, which costs 40 s.
            "GRPC_ENABLE_FORK_SUPPORT": "0",
        }
        with subprocess.Popen(
            [sys.executable, Path(__file__).with_name("nodes.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **env},
        ) as nodes:
            address, client = nodes.stdout.readline().split()
            assert address.startswith("127.0.0.1:")

            def kill_node():
                print(file=nodes.stdin, flush=True)
                assert nodes.stdout.readline() == "killed\n"

            yield SimpleNamespace(
                flags=("--ray", address), client=client, env=env, kill_node=kill_node
            )
            nodes.stdin.close()
            nodes.wait()
