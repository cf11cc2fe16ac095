# Builds against an installed kassay:  cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.18)
project(runtime LANGUAGES C)

find_package(kassay 0.1 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)

add_executable(runtime runtime.c backends.c)
target_link_libraries(runtime PRIVATE kassay::kassay PkgConfig::OPENBLAS)

# The same kernels as a plug-in, for `kassay check build/libbackends.so`. It needs only the header.
add_library(backends MODULE backends.c)
target_link_libraries(backends PRIVATE PkgConfig::OPENBLAS)
target_include_directories(backends PRIVATE
  $<TARGET_PROPERTY:kassay::kassay,INTERFACE_INCLUDE_DIRECTORIES>)
