"""Small sources and shorthands for the tests of kassay check."""

import shlex

from support import run, run_json

RELU = """
void relu(const float *x, float *out, long n)
{
    for (long i = 0; i < n; i++)
        out[i] = x[i] < 0 ? 0 : x[i];
}
"""
RELU_CALL = ("--op", "relu", "--call", "relu(x, out, N)")
QUICK = ("--effort", "quick")


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def check(*args, **options):
    return run_json("check", *args, **options)


def assert_passes(*args, quietly=True, **options):
    result = check(*args, **options)
    assert result["verdict"] == "pass", result.get("failures") or result["error"]
    assert not (quietly and result["warnings"]), result["warnings"]
    return result


def failure_of(kind, *args, **options):
    """The failure that the named check reported."""
    result = check(*args, **options)
    assert result["verdict"] == "fail", result
    found = [failure for failure in result["failures"] if failure["check"] == kind]
    assert found, result["failures"]
    return found[0]


def error_of(*args, **options):
    done = run("check", *args, **options)
    assert done.returncode == 2, done.stdout
    return done.stderr


def replay(failure, *more, **options):
    return run_json(*shlex.split(failure["replay"])[1:], *more, **options)


def example_arguments(path):
    """The arguments of the `kassay check` command in an example's opening comment."""
    comment = path.read_text().split("*/")[0].replace("\\\n *", " ")
    return (path, *shlex.split(comment.split(f"kassay check {path.name}")[1]))
