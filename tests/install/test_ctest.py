"""kassay_add_check(), from the installed CMake package."""

import re

import pytest
from history import put, relu
from support import tool

PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(user C)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(kassay REQUIRED)
enable_testing()
add_library(k SHARED k.c)
target_include_directories(k PUBLIC "public headers")
target_compile_definitions(k PRIVATE FLOOR=0 PUBLIC "CALL=f")
set(relu --op relu --effort quick --no-steer --dim N=1:64)
kassay_add_check(source k.c ${relu} --call "long n = N; f(x, out, n)")
kassay_add_check(library k ${relu} --include k.h --cflags -DZ=0 --call "CALL(x, out, N + Z)")
kassay_add_check(wrong k.c ${relu} --call "f(x, out, N); out[0] = 7")
"""


@pytest.mark.slow
def test_one_line_adds_a_check(prefix, tmp_path):
    source = relu("f", value="x[i] < 0 ? FLOOR : x[i]")
    header = "void f(const float *, float *, long);\n"
    put(tmp_path, {"CMakeLists.txt": PROJECT, "k.c": source, "public headers/k.h": header})
    build = tmp_path / "build"
    tool("cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    tool("cmake", "--build", build)
    said = tool("ctest", "--output-on-failure", cwd=build, status=8)
    endings = re.findall(r"Test +#\d: (\w+) \.+[ *]*(\w+)", said)
    assert endings == [("source", "Passed"), ("library", "Passed"), ("wrong", "Failed")], said
    assert "FAIL  relu" in said
