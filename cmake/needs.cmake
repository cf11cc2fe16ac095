# Finds the libraries that a build needs, or names the packages of all that are missing.
set(missing)
macro(kassay_need found package)
  if(NOT ${found})
    list(APPEND missing ${package})
  endif()
endmacro()

find_package(PkgConfig)
kassay_need(PKG_CONFIG_FOUND pkg-config)
set(modules jansson yaml-0.1 zlib libmd libseccomp)
set(packages libjansson-dev libyaml-dev zlib1g-dev libmd-dev libseccomp-dev)
foreach(module package IN ZIP_LISTS modules packages)
  pkg_check_modules(KASSAY_HAS_${module} QUIET ${module})
  kassay_need(KASSAY_HAS_${module}_FOUND ${package})
endforeach()
# Only the headers: the OpenCL library is loaded when a kernel needs it.
find_path(KASSAY_OPENCL_HEADERS CL/cl.h)
kassay_need(KASSAY_OPENCL_HEADERS opencl-c-headers)
# Only its header: `kassay sim watch` loads the library. A project that links libkassay needs neither.
if(KASSAY_TOP_LEVEL)
  pkg_check_modules(KASSAY_HTTP libmicrohttpd>=0.9.73)
  kassay_need(KASSAY_HTTP_FOUND libmicrohttpd-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Building kassay needs packages that are not installed. On Debian or Ubuntu:\n"
    "  sudo apt install ${missing}\n"
    "Elsewhere, install their equivalents. A manylinux wheel needs none of them.")
endif()
pkg_check_modules(KASSAY_DEPS REQUIRED IMPORTED_TARGET ${modules})
