# libkassay, static and shared, from every folder of src/ but cli/; and the kassay program.
find_package(Threads REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/needs.cmake)
include_directories(SYSTEM ${KASSAY_OPENCL_HEADERS})
set(KASSAY_LIBS PkgConfig::KASSAY_DEPS Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/[^/]*$|/src/score/kernels/")
kassay_simd_sources(library_sources)

# The simulator is a library of its own, which libkassay takes in. It needs only base and formats.
set(vliw_sources ${library_sources})
list(FILTER vliw_sources INCLUDE REGEX "/src/vliw/[^/]*$")
list(REMOVE_ITEM library_sources ${vliw_sources})
add_library(kassay_vliw OBJECT ${vliw_sources})
add_library(kassay_objects OBJECT ${library_sources})
foreach(part kassay_vliw kassay_objects)
  kassay_flags(${part})
  target_link_libraries(${part} PRIVATE ${KASSAY_LIBS})
endforeach()
set(kassay_parts $<TARGET_OBJECTS:kassay_objects> $<TARGET_OBJECTS:kassay_vliw>)

# A folder that needs more than its .c files compiled says so in its own build.cmake.
file(GLOB folder_rules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/build.cmake)
foreach(rules ${folder_rules})
  include(${rules})
endforeach()

add_library(kassay_static STATIC ${kassay_parts})
add_library(kassay_shared SHARED ${kassay_parts})
foreach(library kassay_static kassay_shared)
  kassay_flags(${library})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME kassay)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE "$<BUILD_INTERFACE:${KASSAY_LIBS}>")
endforeach()
# A wheel cannot hold the links that a version brings.
if(NOT SKBUILD)
  set_target_properties(kassay_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

file(GLOB program_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*.c)
add_executable(kassay ${program_sources})
kassay_flags(kassay)
target_include_directories(kassay PRIVATE ${KASSAY_HTTP_INCLUDE_DIRS})
target_link_libraries(kassay PRIVATE kassay_static ${KASSAY_LIBS})

# The names that the installed package has. Inside another project, kassay::kassay follows that
# project's BUILD_SHARED_LIBS, and only what the project uses or installs is built.
add_library(kassay::static ALIAS kassay_static)
add_executable(kassay::program ALIAS kassay)
if(BUILD_SHARED_LIBS)
  add_library(kassay::kassay ALIAS kassay_shared)
else()
  add_library(kassay::kassay ALIAS kassay_static)
endif()
if(NOT KASSAY_TOP_LEVEL AND NOT KASSAY_INSTALL)
  set_target_properties(kassay_objects kassay_vliw kassay_static kassay_shared kassay
    PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
