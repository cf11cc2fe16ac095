"""A project's own flags, several sources, NASM, and what the compiler really said."""

import json
import platform

import pytest
from checking import RELU_CALL, check, error_of
from history import put, relu

RELU = ("--op", "relu", "--effort", "quick", "--no-steer", "--dim", "N=1:64")
CALL = ("--call", "f(x, out, N)")
FLOORED = '#include "floor.h"\n' + relu("f", value="x[i] < 0 ? FLOOR + OFFSET : x[i]")
# It needs the rest of its project, as most files do.
NEEDY = "void elsewhere(void);\nvoid unrelated(void) { elsewhere(); }\n"


def database(folder, *entries):
    listed = [{"directory": str(folder / "build"), **entry} for entry in entries]
    put(folder, {"build/compile_commands.json": json.dumps(listed)})


def checked(folder, *args):
    return check(*args, *RELU, cwd=folder)


@pytest.mark.parametrize(
    "entry",
    [
        {
            "command": "cc -I../inc '-DOFFSET=(1 - 1)' -Wall -Werror -MD -MF k.d -o k.o "
            '-c "../a b/k.c"'
        },
        {"arguments": ["ccache", "cc", "-I", "../inc", "@flags", "-ok.o", "-c", "../a b/k.c"]},
    ],
    ids=["command", "arguments"],
)
def test_flags_come_from_the_database(tmp_path, entry):
    files = {"a b/k.c": FLOORED + NEEDY, "inc/floor.h": "#define FLOOR 0\n"}
    put(tmp_path, {**files, "build/flags": "-DOFFSET=0"})
    other = {"file": "../a b/other.c", "command": "cc -DOFFSET=1 -c other.c"}
    database(tmp_path, other, {"file": "../a b/k.c", **entry})
    given = ("a b/k.c", *CALL, "--compile-commands", "build")
    result = checked(tmp_path, *given)
    assert (result["verdict"], result["warnings"]) == ("pass", [])
    assert checked(tmp_path, *given, "--cflags", "-UOFFSET -DOFFSET=1")["verdict"] == "fail"
    assert not list(tmp_path.rglob("*.[od]"))


def test_each_file_has_its_own_flags_and_is_compiled_once(tmp_path):
    helper = "float floor_of(void) { return OFFSET - 5; }\n"
    source = "float floor_of(void);\n" + relu("f", value="x[i] < 0 ? floor_of() + OFFSET : x[i]")
    counting = '#!/bin/sh\necho "$@" >>log\nexec cc "$@"\n'
    put(tmp_path, {"k.c": source, "helper.c": helper, "counting-cc": counting})
    (tmp_path / "counting-cc").chmod(0o755)
    database(
        tmp_path,
        {"file": "../k.c", "command": "../counting-cc -DOFFSET=0 -c ../k.c"},
        {"file": "../helper.c", "command": "../counting-cc -DOFFSET=5 -c ../helper.c"},
    )
    for line in "f(x, out, N)", "f(x, out, N + 0)":
        given = ("helper.c", "k.c", "--compile-commands", "build", "--call", line)
        assert checked(tmp_path, *given)["verdict"] == "pass"
    log = (tmp_path / "log").read_text()
    assert (log.count("/k.c"), log.count("/helper.c")) == (1, 1)


def test_files_with_no_entry_borrow_the_nearest(tmp_path):
    private = FLOORED.replace("void f", "static void f")
    put(tmp_path, {"src/k.h": private, "src/k2.c": private})
    put(tmp_path, {"src/floor.h": "#define FLOOR 0\n"})
    database(
        tmp_path,
        {"file": "../far/k.c", "command": "cc -DOFFSET=1 -c ../far/k.c"},
        {"file": "../src/k.c", "command": "cc -DOFFSET=0 -c ../src/k.c"},
    )
    given = (*CALL, "--compile-commands", "build/compile_commands.json")
    header, source = (checked(tmp_path, name, *given) for name in ("src/k.h", "src/k2.c"))
    assert (header["verdict"], header["warnings"]) == ("pass", [])
    assert source["verdict"] == "pass" and "no entry for k2.c" in source["warnings"][0]


@pytest.mark.parametrize(
    ("text", "words"),
    [(None, "CMAKE_EXPORT"), ("[{", "not JSON"), ("{}", "not a list"), ("[{}]", "entry 1 needs")],
)
def test_a_bad_database_is_named(tmp_path, text, words):
    put(
        tmp_path,
        {"k.c": relu("f"), "build/compile_commands.json" if text else "build/x": text or ""},
    )
    assert words in checked(tmp_path, "k.c", *CALL, "--compile-commands", "build")["error"]


PRIVATE = "static float zero(void) { return 0; }\n"
CLEAR = "void clear(float *restrict o, long n) /* { */\n{ while (n--) o[n] = zero(); }\n"
ADDING = PRIVATE + relu("f", value="o[i] + (x[i] < 0 ? zero() : x[i])")
TYPED = """
typedef struct { long n; } size;
static void clear(float *o, size s) { while (s.n--) o[s.n] = 0; }
"""


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"k.c": ADDING, "c.c": PRIVATE + CLEAR}, "clear(out, N); f(x, out, N)"),
        ({"k.c": ADDING, "c.c": TYPED}, "clear(out, (size){N}); f(x, out, N)"),
        (
            {"k.cpp": ADDING, "c.c": PRIVATE + CLEAR},
            "if (0) f(x, out, N); clear(out, N); f(x, out, N)",
        ),
        (
            {"k.cpp": ADDING.replace("void f", 'extern "C" void f'), "c.c": PRIVATE + CLEAR},
            "clear(out, N); f(x, out, N)",
        ),
    ],
    ids=["same static names", "a type of its own", "C from C++", "C++ from C"],
)
def test_a_line_calls_into_several_sources(tmp_path, files, line):
    put(tmp_path, files)
    result = checked(tmp_path, *files, "--call", line)
    assert result["verdict"] == "pass", result


def test_the_other_sources_types_are_checked_too(tmp_path):
    put(tmp_path, {"k.c": ADDING, "c.c": PRIVATE + CLEAR})
    error = checked(tmp_path, "k.c", "c.c", "--call", "clear(out, N); f(x, N, out)")["error"]
    assert "changed places" in error and "redefinition" not in error


def test_a_mistake_in_the_line_is_not_hidden_by_a_later_attempt(tmp_path):
    only_c = "int class;\n" + PRIVATE + CLEAR
    put(tmp_path, {"k.cpp": ADDING, "c.c": only_c})
    line = ("--setup", "clear(0, 0)", "--call", "f(y, out, N)")
    assert "'y' was not declared" in checked(tmp_path, "k.cpp", "c.c", *line)["error"]


NASM = """
%include "pick.inc"
global f:function
section .text
f:  xorps xmm1, xmm1
.next:
    movss xmm0, [rdi + 4*rdx - 4]
    PICK xmm0, xmm1
    movss [rsi + 4*rdx - 4], xmm0
    sub rdx, STEP
    jg .next
    ret
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="NASM is for x86")
def test_nasm(tmp_path):
    files = {"asm/k.asm": NASM, "asm/pick.inc": "%define PICK maxss\n"}
    put(tmp_path, {**files, "k.h": "void f(const float *, float *, long);\n"})
    given = ("asm/k.asm", "k.h", *CALL, "--cflags", "-O3 -DSTEP=1")
    assert checked(tmp_path, *given)["verdict"] == "pass"
    put(tmp_path, {"asm/pick.inc": "%define PICK minss\n"})
    assert checked(tmp_path, *given)["verdict"] == "fail"
    assert "k.asm:10: error: symbol `STEP' not defined" in checked(tmp_path, *given[:-2])["error"]


def test_an_error_in_the_shim_is_shown(tmp_path):
    """As when Clang 14 refuses _Float16, in a line that the user did not write."""
    put(tmp_path, {"k.c": relu("f") + "#pragma GCC poison _Float16\n"})
    error = checked(tmp_path, "k.c", "--dtype", "f16", "--call", "f((void *)x, (void *)out, N)")
    assert "poisoned" in error["error"] and "kassay-shim" not in error["error"]
    assert "brackets" not in error["error"]


def test_a_source_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.c").open("wb") as file:
        file.truncate((64 << 20) + 1)
    assert "limit of 64 MiB" in error_of(path, *RELU_CALL)
