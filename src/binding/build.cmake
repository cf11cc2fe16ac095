# The whole package, so that a worker's interpreter needs only NumPy installed.
file(GLOB_RECURSE package CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python
  ${PROJECT_SOURCE_DIR}/python/kassay/*.py)
kassay_embed(ka_python_files ${PROJECT_SOURCE_DIR}/python ${package})
