"""What the tests of `kassay sim` share."""

import contextlib
import json
import signal
import subprocess
import time

from support import KASSAY, ROOT, run, run_json

EXAMPLES = ROOT / "examples/sim"
SMALL = ("--height", 3, "--rounds", 5, "--batch", 8, "--seed", 7)


def save(folder, name, value):
    path = folder / name
    path.write_text(json.dumps(value))
    return path


def simulate(folder, program, memory=(), *options, **how):
    """The result of `kassay sim run`."""
    files = save(folder, "program.json", program), "--memory", save(folder, "memory.json", memory)
    return run_json("sim", "run", *files, *options, **how)


def starter(*sizes):
    return json.loads(run("sim", "starter", *sizes).stdout)


def wait_for(condition, patience_s=60):
    """The first true value of condition()."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def watching(*arguments):
    """The port of a `kassay sim watch`, which must end cleanly when it is interrupted."""
    command = [KASSAY, "sim", "watch", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().split("http://127.0.0.1:")[1].strip("/\n"))
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
