import shutil
import subprocess

import pytest
from checking import QUICK, RELU, RELU_CALL, assert_passes, check, error_of, failure_of, write

SUM = """
float total(const float *x, long n)
{
    float sum = 0;
    for (long i = 0; i < n; i++)
        sum += x[i];
    return sum;
}
"""


@pytest.fixture
def relu(tmp_path):
    return write(tmp_path, "relu.c", RELU)


def test_a_static_function_beside_a_main(tmp_path):
    source = write(tmp_path, "k.c", "static" + RELU + "int main(void) { return 1; }\n")
    assert assert_passes(source, *RELU_CALL, *QUICK)["status"] == "identical"


def test_a_returned_scalar_leaves_the_unnamed_dimension_at_one(tmp_path):
    source = write(tmp_path, "k.c", SUM)
    result = assert_passes(source, "--op", "sum", "--call", "out[0] = total(x, N)", *QUICK)
    assert result["covered"]["dims"]["M"] == [1, 1]
    assert result["covered"]["dims"]["N"][1] > 256


def test_a_template_in_a_namespace(tmp_path):
    text = """#include <algorithm>
    namespace fast { template <class T> void relu(const T *x, T *out, long n) {
        std::transform(x, x + n, out, [](T v) { return v < 0 ? T(0) : v; }); } }"""
    source = write(tmp_path, "k.cpp", text)
    assert_passes(source, "--op", "relu", "--call", "fast::relu(x, out, N)", "--dtype=f64", *QUICK)


@pytest.mark.parametrize("form", ["k.o", "libk.a", "libk.so", "-lk"])
def test_objects_and_libraries(relu, tmp_path, form):
    header = write(tmp_path, "k.h", "void relu(const float *, float *, long);\n")
    for command in ("cc -fPIC -c relu.c -o k.o", "ar rc libk.a k.o", "cc -shared k.o -o libk.so"):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    given = ("--libs", f"-L{tmp_path} -lk") if form == "-lk" else (tmp_path / form,)
    assert_passes(*given, "--include", header, *RELU_CALL, *QUICK)


def test_several_sources_may_share_static_names(tmp_path):
    one = write(tmp_path, "one.c", "static int own;\nfloat zero(void) { return own; }\n")
    two = "static float own;\nfloat zero(void);\n" + RELU.replace("? 0", "? zero() + own")
    assert_passes(one, write(tmp_path, "two.c", two), *RELU_CALL, *QUICK)


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_another_compiler(relu):
    assert_passes(relu, *RELU_CALL, "--cc", "clang", "--cflags", "-Wall -Wextra -Werror", *QUICK)
    assert "--dtype" in error_of(relu, *RELU_CALL, "--cc", "clang", "--dtype", "f64")


def test_the_users_warning_flags_never_blame_the_shim(relu):
    flags = "-std=c99 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -fvisibility=hidden"
    assert_passes(relu, *RELU_CALL, "--cflags", flags, *QUICK)


def test_a_macro_that_hides_a_dimension(tmp_path):
    source = write(tmp_path, "k.c", "#define N 64\n" + RELU)
    (warning,) = assert_passes(source, *RELU_CALL, *QUICK, quietly=False)["warnings"]
    assert "--set N=" in warning
    assert_passes(source, *RELU_CALL, "--set", "N=64", *QUICK)


def test_setup_and_teardown_share_a_scope_with_the_call(relu):
    assert_passes(
        *(relu, "--op", "relu", "--include", "stdlib.h", "--include", "string.h", *QUICK),
        *("--setup", "float *room = malloc(N * sizeof *room)", "--teardown", "free(room)"),
        *("--call", "relu(x, room, N); memcpy(out, room, N * sizeof *room)"),
    )


def test_the_workspace_is_guarded_and_poisoned(relu):
    given = (relu, "--op", "relu", "--include", "string.h", *QUICK, "--workspace")
    through = ("--call", "relu(x, workspace, N); memcpy(out, workspace, 4 * N)")
    assert_passes(*given, "4 * N", *through)
    assert "workspace" in failure_of("write_outside", *given, "4 * N - 4", *through)["message"]
    stale = ("--call", "relu(x, out, N); out[0] += *(float *)workspace")
    assert "workspace" in failure_of("garbage", *given, "4", *stale)["diagnosis"]


def test_in_place(relu):
    assert assert_passes(relu, *RELU_CALL, "--inplace", *QUICK)["covered"]["inplace"]
    assert_passes(relu, "--op", "relu", "--call", "relu(x, x, N)", "--inplace", *QUICK)
    clears = (relu, "--op", "relu", "--call", "out[0] = 0; relu(x, out, N)", *QUICK)
    assert_passes(*clears)
    assert check(*clears, "--inplace")["verdict"] == "fail"


def test_stated_sizes_are_the_only_ones_tried(relu):
    line = ("--op", "relu", "--call", "relu(x, out, N / 8 * 8)", *QUICK)
    assert check(relu, *line)["verdict"] == "fail"
    assert assert_passes(relu, *line, "--dim", "N=8:4096:8")["covered"]["dims"]["N"] == [8, 4096]
    assert assert_passes(relu, *line, "--dim", "N=64,128")["covered"]["dims"]["N"] == [64, 128]


def test_an_empty_tensor_is_tried_only_when_admitted(relu):
    line = ("--op", "relu", "--call", "out[0] = 0; relu(x, out, N)", *QUICK)
    assert_passes(relu, *line)
    assert failure_of("write_outside", relu, *line, "--dim", "N=0:100")["dims"] == {"N": 0}


def test_a_range_narrows_the_values():
    copy = ("--op", "relu", "--include", "string.h", "--call", "memcpy(out, x, 4 * N)", *QUICK)
    assert check(*copy)["verdict"] == "fail"
    assert_passes(*copy, "--range", "x=0:1")


def test_mixed_types(tmp_path):
    source = write(tmp_path, "k.c", RELU.replace("const float", "const _Float16"))
    assert_passes(source, *RELU_CALL, "--dtype", "f16,out=f32", *QUICK)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--call", "relux(x, out, N)"), ["relux", "--include"]),
        (("--call", "relu(x, out, n)", "--set", "N=4"), ["'n'", "did you mean 'N'"]),
        (("--call", "relu(x, out, N)", "--dtype", "f64"), ["'double *'", "--dtype"]),
        (("--call", "relu(x, out, N * 0.5f)"), ["real number", "cast"]),
        (("--call", "relu(N, x, out)"), ["order of the arguments"]),
        (("--call", "relu(x, out, N"), ["relu(x, out, N"]),
        (("--call", "relu(x, out, N); }"), ["relu(x, out, N); }"]),
        (("--call", "relu(x, out)", "--set", "N=4"), ["too few arguments"]),
        (("--call", "relu(x, out, 1)"), ["names no dimension"]),
        (("--call", "relu(x, y, N)"), ["never names the output 'out'"]),
        (("--call", "void gone(void); gone(); relu(x, out, N)"), ["gone", "--libs"]),
        (("--call", "relu(x, out, N)", "--include", "absent.h"), ["absent.h"]),
        (("--call", "relu(x, out, N)", "--libs", "-labsent"), ["-labsent"]),
        (("--call", "relu(x, out, N)", "--cc", "no-such-cc"), ["no-such-cc", "--cc"]),
        (("--call", "relu(x, out, N)", "--setup", "int plan = make()"), ["--setup", "make"]),
        (("--call", "relu(x, out, N)", "--set", "M=4"), ["no dimension or attribute 'M'"]),
        (("--call", "relu(x, out, N)", "--dim", "N=9:3"), ["--dim N=9:3"]),
        (("--call", "relu(x, out, N)", "--align", "24"), ["power of two"]),
        (("--call", "relu(x, out, N)", "--efort", "quick"), ["--effort"]),
        (("--call", "relu(x, out, N)", "--op", "rellu"), ["did you mean 'relu'"]),
        (("--call", "relu(x, out, N)", "--set", "N=1000000000000"), ["GiB"]),
        ((), ["--call"]),
    ],
)
def test_a_mistake_is_explained_in_the_users_terms(relu, args, words):
    message = error_of(relu, "--op", "relu", *args)
    assert all(word in message for word in words), message
    assert "shim" not in message and "kassay_" not in message


def test_an_error_in_the_source_names_its_line(tmp_path):
    source = write(tmp_path, "k.c", RELU.replace("i++)", "i++"))
    result = check(source, *RELU_CALL)
    assert result["verdict"] == "error" and "k.c:4" in result["error"]


def test_paths_and_text_stay_text(tmp_path):
    source = write(tmp_path, """it's a "$(touch made)" #folder/-k; .c""", RELU)
    assert_passes(source, *RELU_CALL, *QUICK, cwd=tmp_path)
    assert not (tmp_path / "made").exists()
