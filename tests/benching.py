"""Shorthands for the tests of kassay bench, whose kernels all work out a sigmoid."""

from support import ROOT, run, run_json

TRICKS = ROOT / "tests/kernels/timed/tricks.c"
HONEST = ROOT / "tests/kernels/timed/honest.c"
SIGMOID = ("--op", "sigmoid", "--libs", "-lm -lpthread", "--effort", "quick")
BRIEF = ("--max-time", "0.05")
# Long enough to settle a gross difference on the busiest machine; it stops far sooner.
PATIENT = ("--max-time", "3")


def repeated(times):
    return f"repeat(x, out, N, {times})"


ONCE = repeated(1)


def bench(*args, **options):
    return run_json("bench", *args, **options)


def honest(line, *args, baseline=ONCE, size=4000, **options):
    given = ("--baseline", baseline) if baseline else ()
    given += ("--set", f"N={size}") if size else ()
    return bench(HONEST, *SIGMOID, "--call", line, *given, *args, **options)


def error_of(*args, **options):
    done = run("bench", *args, **options)
    assert done.returncode == 2, done.stdout
    return done.stderr
