# Gives a target the project's language level, warnings and sanitizers.
function(kassay_flags target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 17 C_STANDARD_REQUIRED ON C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  # Contraction is off so that a seed gives the same inputs on every instruction set.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes -Wformat=2
    -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno -fno-trapping-math
    -fopenmp-simd $<$<BOOL:${KASSAY_WERROR}>:-Werror>)
  if(KASSAY_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${KASSAY_SANITIZE} -fno-sanitize-recover=all -g1)
    target_link_options(${target} PRIVATE -fsanitize=${KASSAY_SANITIZE})
  endif()
  if(KASSAY_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# A file named *_avx2.c, *_avx512.c or *_neon.c is built for that instruction set, and left out on
# other architectures. Everything else is built for the baseline.
function(kassay_simd_sources list)
  set(sources ${${list}})
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(FILTER sources EXCLUDE REGEX "_avx(2|512)\\.c$")
  endif()
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(FILTER sources EXCLUDE REGEX "_neon\\.c$")
  endif()
  set(neon -O3)
  set(avx2 -O3 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
  foreach(source ${sources})
    if(source MATCHES "_(avx2|avx512|neon)\\.c$")
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${${CMAKE_MATCH_1}}")
    endif()
  endforeach()
  set(${list} ${sources} PARENT_SCOPE)
endfunction()
