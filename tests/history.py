"""Small git repositories, for the tests of --baseline-rev."""

import os

from support import tool

# The user's own settings of git, such as signing, have no part in these.
GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_NAME": "Tester" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "tester@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}


def git(folder, *args):
    return tool("git", "-c", "protocol.file.allow=always", *args, cwd=folder, env=GIT_ENV).strip()


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    put(folder, files)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


def relu(name, times="1", value="x[i] < 0 ? 0 : x[i]"):
    """It does its work that many times over."""
    return (
        f"void {name}(const float *x, float *o, long n) {{\n"
        f"    for (volatile int again = 0; again < {times}; again++)\n"
        f"        for (long i = 0; i < n; i++) o[i] = {value};\n}}\n"
    )
