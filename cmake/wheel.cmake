# What a wheel holds besides python/kassay: the library and the program, inside the package.
install(TARGETS kassay kassay_shared RUNTIME DESTINATION kassay LIBRARY DESTINATION kassay)
