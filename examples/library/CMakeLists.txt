# A small library of kernels, for docs/projects.md.
cmake_minimum_required(VERSION 3.18)
project(vec LANGUAGES C)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(vec SHARED src/vec.c src/gemv.c)
target_include_directories(vec PUBLIC include)
target_compile_options(vec PRIVATE -O3)
target_compile_definitions(vec PRIVATE VEC_LANES=16)
