# What find_package(kassay) reads.
include("${CMAKE_CURRENT_LIST_DIR}/kassay-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kassay-functions.cmake")
