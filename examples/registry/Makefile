# Builds against an installed kassay:  make PKG_CONFIG_PATH=PREFIX/lib/pkgconfig
CFLAGS ?= -O2
PKG_CONFIG = PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)' pkg-config
LIBDIR = $(shell $(PKG_CONFIG) --variable=libdir kassay)
INCLUDES = $(shell $(PKG_CONFIG) --cflags kassay)
BLAS = $(shell $(PKG_CONFIG) --cflags --libs openblas)

all: runtime runtime-static libbackends.so

runtime: runtime.c backends.c
	$(CC) $(CFLAGS) $^ -o $@ $(shell $(PKG_CONFIG) --cflags --libs kassay) $(BLAS) -Wl,-rpath,$(LIBDIR)

# The registry needs nothing but the C library.
runtime-static: runtime.c backends.c
	$(CC) $(CFLAGS) -DWITHOUT_BLAS $(INCLUDES) $^ -o $@ -static $(LIBDIR)/libkassay.a -lm -pthread

# The same kernels as a plug-in, for `kassay check libbackends.so`. It needs only the header.
libbackends.so: backends.c
	$(CC) $(CFLAGS) -shared -fPIC $(INCLUDES) $^ -o $@ $(BLAS)

clean:
	rm -f runtime runtime-static libbackends.so

.PHONY: all clean
