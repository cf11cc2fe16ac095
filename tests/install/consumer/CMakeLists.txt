# A C++ project that gets kassay in the way that FROM names.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES CXX)

if(FROM STREQUAL "package")
  find_package(kassay REQUIRED)
  find_package(GTest REQUIRED)
  add_executable(one_line one_line.cpp)
  target_link_libraries(one_line PRIVATE kassay::kassay GTest::gtest_main)
elseif(FROM STREQUAL "subdirectory")
  add_subdirectory(${CHECKOUT} kassay)
else()
  include(FetchContent)
  FetchContent_Declare(kassay SOURCE_DIR ${CHECKOUT})
  FetchContent_MakeAvailable(kassay)
endif()

add_executable(boot boot.cpp)
target_link_libraries(boot PRIVATE $<IF:$<STREQUAL:${FROM},package>,kassay::static,kassay::kassay>)
