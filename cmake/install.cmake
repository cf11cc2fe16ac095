# What `cmake --install` and CPack deliver. Nothing installed names the prefix, so it can be chosen
# at install time, and the tree can be moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/generated)

# A static link needs these by name: the user's project does not have this build's targets.
set(static_needs ${KASSAY_DEPS_LIBRARIES} pthread ${CMAKE_DL_LIBS} m)
target_link_libraries(kassay_static INTERFACE "$<INSTALL_INTERFACE:${static_needs}>")

set_target_properties(kassay_shared PROPERTIES EXPORT_NAME kassay)
set_target_properties(kassay_static PROPERTIES EXPORT_NAME static)
set_target_properties(kassay PROPERTIES EXPORT_NAME program)
install(TARGETS kassay kassay_shared kassay_static EXPORT kassay-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/kassay.h TYPE INCLUDE)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/kassay)

# The CMake package.
write_basic_package_version_file(${generated}/kassay-config-version.cmake
  COMPATIBILITY SameMajorVersion)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kassay)
install(EXPORT kassay-targets NAMESPACE kassay:: FILE kassay-targets.cmake
  DESTINATION ${package_folder})
install(FILES cmake/kassay-config.cmake cmake/kassay-functions.cmake
  ${generated}/kassay-config-version.cmake DESTINATION ${package_folder})

# The pkg-config file.
foreach(folder LIBDIR INCLUDEDIR)
  set(pc_${folder} ${CMAKE_INSTALL_${folder}})
  if(NOT IS_ABSOLUTE ${pc_${folder}})
    string(PREPEND pc_${folder} "\${prefix}/")
  endif()
endforeach()
file(RELATIVE_PATH pc_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_prefix ${pc_prefix})
list(JOIN static_needs " -l" pc_private)
configure_file(cmake/kassay.pc.in ${generated}/kassay.pc @ONLY)
install(FILES ${generated}/kassay.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The program writes its own manual page and completions, from the tables that --help reads.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(share ${CMAKE_INSTALL_DATAROOTDIR})
  set(forms man bash zsh fish)
  set(paths ${CMAKE_INSTALL_MANDIR}/man1/kassay.1 ${share}/bash-completion/completions/kassay
    ${share}/zsh/site-functions/_kassay ${share}/fish/vendor_completions.d/kassay.fish)
  add_custom_target(kassay_descriptions ALL)
  foreach(form path IN ZIP_LISTS forms paths)
    get_filename_component(name ${path} NAME)
    get_filename_component(folder ${path} DIRECTORY)
    add_custom_command(OUTPUT ${generated}/${name}
      COMMAND kassay describe ${form} ${generated}/${name}
      DEPENDS kassay VERBATIM)
    target_sources(kassay_descriptions PRIVATE ${generated}/${name})
    install(FILES ${generated}/${name} DESTINATION ${folder})
  endforeach()
endif()

if(KASSAY_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The kassay project" CACHE STRING "The package's Maintainer field")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The kassay program, and libkassay with its header and build files.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "g++, python3, libmicrohttpd12 | libmicrohttpd12t64, libjansson-dev, libyaml-dev, zlib1g-dev, libmd-dev, libseccomp-dev")
  include(CPack)
endif()
