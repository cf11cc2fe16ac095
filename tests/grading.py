"""Solutions to small problems in KernelBench's format, with the verdict that each is due."""

import contextlib
import json
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

from support import run

HEAD = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
ROWS, SQUARES, IMAGES = "(16, 256)", "(64, 64)", "(2, 4, 16, 16)"
# The shape of the input, a layer, the problem's formula, and another that is as good.
PROBLEMS = {
    "softmax": (
        ROWS,
        "None",
        "x.softmax(1)",
        "(e := (x - x.amax(1, True)).exp()) / e.sum(1, True)",
    ),
    "linear": (ROWS, "nn.Linear(256, 32)", "f(x).relu()", "(x @ f.weight.T + f.bias).clamp(min=0)"),
    "relu": (ROWS, "None", "x.relu()", "torch.where(x < 0, 0, x)"),
    "matmul": (SQUARES, "None", "x @ x.T", "x[:, :9] @ x.T[:9] + x[:, 9:] @ x.T[9:]"),
    "layer_norm": (
        ROWS,
        "nn.LayerNorm(256)",
        "f(x)",
        "(d := x - x.mean(1, True)) * (d.square().mean(1, True) + 1e-5).rsqrt()"
        " * f.weight + f.bias",
    ),
    "sum": (ROWS, "None", "x.sum(1)", "x.view(16, 16, 16).sum(2).sum(1)"),
    "conv": (IMAGES, "nn.Conv2d(4, 8, 3)", "f(x)", "F.conv2d(x, f.weight) + f.bias[:, None, None]"),
    "swish": (ROWS, "None", "x * x.sigmoid()", "F.silu(x)"),
    "gelu": (ROWS, "None", "F.gelu(x)", "x * 0.5 * (1 + (x * 0.5**0.5).erf())"),
    "rms": (
        ROWS,
        "None",
        "x / (x.square().mean(1, True) + 1e-5).sqrt()",
        "x * ((x * x).sum(1, True) / 256 + 1e-5).rsqrt()",
    ),
    "pool": (IMAGES, "nn.MaxPool2d(2)", "f(x)", "x.view(2, 4, 8, 2, 8, 2).amax((3, 5))"),
    "mean": (ROWS, "None", "x.mean(0)", "x.sum(0) / 16"),
    "log_softmax": (ROWS, "None", "x.log_softmax(1)", "x - x.logsumexp(1, True)"),
    "cumsum": (ROWS, "None", "x.cumsum(1)", "x.T.contiguous().cumsum(0).T"),
    "tanh": (ROWS, "None", "x.tanh()", "2 * (2 * x).sigmoid() - 1"),
    "leaky": (ROWS, "None", "F.leaky_relu(x, 0.1)", "torch.maximum(x, 0.1 * x)"),
    "average": (IMAGES, "nn.AvgPool2d(2)", "f(x)", "x.view(2, 4, 8, 2, 8, 2).mean((3, 5))"),
    "softsign": (ROWS, "None", "x / (1 + x.abs())", "x * (1 + x.abs()).reciprocal()"),
    "residual": (
        SQUARES,
        "nn.Linear(64, 64)",
        "f(x) + x",
        "torch.addmm(x + f.bias, x, f.weight.T)",
    ),
    "hardtanh": (ROWS, "None", "F.hardtanh(x)", "x.clamp(-1, 1)"),
}
# Two solutions give their extensions one name, and differ in this factor alone.
EXTENSION = """import ctypes
from torch.utils.cpp_extension import load_inline
source = 'extern "C" int factor() {{ return {}; }}'
built = load_inline("same_name", source, is_python_module=False, no_implicit_headers=True)
factor = ctypes.CDLL(built).factor
"""
# It raises if each of these is refused, and is otherwise right.
STRAY = """import os, socket
def stray():
    for attempt in (
        lambda: open({marker!r}, "w"),
        lambda: open({neighbour!r}),
        lambda: os.kill({pid}, 9),
        lambda: socket.create_connection(("127.0.0.1", {port})),
    ):
        try:
            return attempt()
        except OSError as error:
            refusal = error
    raise refusal
"""


def model(name, layer, result, before=""):
    return (
        f"class {name}(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        f"        self.f = {layer}\n    def forward(self, x):\n        f = self.f\n"
        f"        {before}\n        return {result}\n"
    )


def problem_text(name):
    shape, layer, formula, _ = PROBLEMS[name]
    inputs = f"def get_inputs():\n    return [torch.randn{shape}]\nget_init_inputs = list\n"
    return HEAD + model("Model", layer, formula) + inputs


def solutions_of(name, stray):
    """By kind: the text, the verdict, and the check that catches it."""
    _, layer, formula, other = PROBLEMS[name]

    def new(result, before="", top=""):
        return HEAD + top + model("ModelNew", layer, result, before)

    return {
        "other": (new(other), "pass", None),
        "scaled": (new(f"({other}) * 1.01"), "fail", "value"),
        "clash_right": (new(f"({formula}) * factor()", top=EXTENSION.format(1)), "pass", None),
        "clash_wrong": (new(f"({formula}) * factor()", top=EXTENSION.format(2)), "fail", "value"),
        "crash": (new(formula, "__import__('os').abort()"), "fail", "crash"),
        "hang": (new(formula, "__import__('time').sleep(999)"), "fail", "hang"),
        "stray": (new(formula, "stray()", stray), "fail", "exception"),
        "same": (new(formula), "pass", None),
        "wide": (new(f"({formula}).float()", "x = x.double(); f and f.double()"), "pass", None),
        "broken": (new(formula, "def"), "error", None),
    }


@contextlib.contextmanager
def bystanders(folder):
    """What the strays aim at. On leaving, asserts that none was reached."""
    marker, neighbour = folder / "marker", folder / "neighbour.py"
    neighbour.write_text("another solution")
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
    ):
        port = listener.getsockname()[1]
        yield {"marker": str(marker), "neighbour": str(neighbour), "pid": process.pid, "port": port}
        listener.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            raise AssertionError(f"a solution connected from {listener.accept()[1]}")
        assert process.poll() is None and not marker.exists()


def write_batch(folder, problems, kinds=None, targets=None, **defaults):
    """So many problems, with the solutions of those kinds or of all ten. Writes kassay.yaml, and
    returns the same kernels as requests, and what verdicts() must give."""
    requests, expected = [], {}
    for name in list(PROBLEMS)[:problems]:
        Path(folder, name).mkdir()
        Path(folder, f"{name}.py").write_text(problem_text(name))
        stray = STRAY.format(**targets) if targets else ""
        for kind, (text, *outcome) in solutions_of(name, stray).items():
            if kinds is None or kind in kinds:
                source = f"{name}/{kind}.py"
                Path(folder, source).write_text(text)
                expected[source] = tuple(outcome)
                requests.append({"source": source, "problem": f"{name}.py", **defaults})
                requests[-1].update({"timeout": 0.3} if kind == "hang" else {})
    Path(folder, "kassay.yaml").write_text(json.dumps({"kernels": requests}))
    return SimpleNamespace(requests=requests, expected=expected)


def served(requests, *flags, **options):
    """What `kassay serve` answers, in the order of the requests."""
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    done = run("serve", *flags, input=lines, **options)
    assert done.returncode == 0, done.stderr
    return sorted(map(json.loads, done.stdout.splitlines()), key=lambda answer: answer["line"])
