# kassay_add_check(NAME FILE... OPTION...) adds a test that runs `kassay check` with those
# arguments, in the current source folder. A FILE may be a library's target, which brings its
# include folders and definitions. With CMAKE_EXPORT_COMPILE_COMMANDS, sources get the project's
# compiler and flags.
function(kassay_add_check name)
  if(ARGC LESS 2)
    message(FATAL_ERROR "kassay_add_check(${name}) needs the arguments of `kassay check`")
  endif()
  set(words "")
  set(flags "")
  set(among_files TRUE)
  set(previous "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE 1 ${last})
    # A line of C may hold semicolons, which would split it.
    string(REPLACE ";" "$<SEMICOLON>" word "${ARGV${index}}")
    if(word MATCHES "^--")
      set(among_files FALSE)
    endif()
    if(among_files AND TARGET "${word}")
      list(APPEND words "$<TARGET_FILE:${word}>")
      set(folders "$<TARGET_PROPERTY:${word},INTERFACE_INCLUDE_DIRECTORIES>")
      set(macros "$<TARGET_PROPERTY:${word},INTERFACE_COMPILE_DEFINITIONS>")
      string(APPEND flags "$<$<BOOL:${folders}>:'-I$<JOIN:${folders},' '-I>' >"
        "$<$<BOOL:${macros}>:'-D$<JOIN:${macros},' '-D>' >")
    elseif(previous STREQUAL "--cflags")
      string(APPEND flags "${word} ")
    elseif(NOT word STREQUAL "--cflags")
      list(APPEND words "${word}")
    endif()
    set(previous "${word}")
  endforeach()
  # These come first, so that the caller's own win.
  if(flags)
    list(PREPEND words "--cflags=${flags}")
  endif()
  if(CMAKE_EXPORT_COMPILE_COMMANDS)
    list(PREPEND words --compile-commands "${CMAKE_BINARY_DIR}")
  endif()
  add_test(NAME "${name}" COMMAND kassay::program check ${words}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  # Inside another project, only what that uses is built.
  get_target_property(program kassay::program ALIASED_TARGET)
  get_target_property(imported kassay::program IMPORTED)
  if(program AND NOT imported)
    set_target_properties(${program} PROPERTIES EXCLUDE_FROM_ALL OFF)
  endif()
endfunction()
