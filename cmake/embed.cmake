# kassay_embed(SYMBOL FOLDER FILE... [TARGET NAME] [WITH_HEADERS])
#
# Compiles files into the library as `const ka_embedded SYMBOL[]` (src/base/embedded.h). Each FILE
# is relative to FOLDER, and that relative path is its name in the table. The table is made again
# when a file changes. TARGET names the part of the library, by default kassay_objects.
# WITH_HEADERS adds each header that they include in quotes, from FOLDER or the project's include/.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(kassay_embed symbol folder)
    set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
    cmake_parse_arguments(embed WITH_HEADERS TARGET "" ${ARGN})
    if(NOT embed_TARGET)
      set(embed_TARGET kassay_objects)
    endif()
    list(TRANSFORM embed_UNPARSED_ARGUMENTS PREPEND ${folder}/ OUTPUT_VARIABLE paths)
    list(JOIN embed_UNPARSED_ARGUMENTS "," names)
    set(public "")
    if(embed_WITH_HEADERS)
      set(public ${PROJECT_SOURCE_DIR}/include)
      file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${folder}/*.h ${public}/*.h)
      list(APPEND paths ${headers})
    endif()
    add_custom_command(OUTPUT ${source}
      COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DFOLDER=${folder} -DNAMES=${names}
              -DPUBLIC=${public} -DSOURCE=${source} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${paths} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Embedding ${symbol}" VERBATIM)
    target_sources(${embed_TARGET} PRIVATE ${source})
  endfunction()
  return()
endif()

# The build runs this file as a script to write the table.
string(REPLACE "," ";" names "${NAMES}")
string(REPEAT "." 48 line)
set(rows "")
set(done "")
while(names)
  list(POP_FRONT names name)
  list(APPEND done ${name})
  set(path "${FOLDER}/${name}")
  if(PUBLIC)
    if(NOT EXISTS "${path}")
      set(path "${PUBLIC}/${name}")
    endif()
    file(STRINGS "${path}" included REGEX "^#include \"")
    list(TRANSFORM included REPLACE "^#include \"([^\"]+)\".*" "\\1")
    list(APPEND names ${included})
    list(REMOVE_DUPLICATES names)
    list(REMOVE_ITEM names ${done})
  endif()
  file(READ "${path}" bytes HEX)
  file(SIZE "${path}" size)
  string(REGEX REPLACE "(${line})" "\\1\"\n     \"" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "\\\\x\\1" bytes "${bytes}")
  string(APPEND rows "    {\"${name}\",\n     \"${bytes}\",\n     ${size}},\n")
endwhile()
file(WRITE "${SOURCE}"
  "#include \"base/embedded.h\"\n\nconst ka_embedded ${SYMBOL}[] = {\n${rows}    {0}};\n")
