#!/bin/sh
# usage: sysroot.sh
# Unpacks the AArch64 builds of kassay's libraries, once, and prints their folder. It has package
# lists of its own, so the system gains no architecture and no package.
set -eu
packages="libjansson4 libjansson-dev libyaml-0-2 libyaml-dev zlib1g zlib1g-dev libmd0 libmd-dev
libseccomp2 libseccomp-dev libcmocka0 libcmocka-dev libmicrohttpd-dev opencl-c-headers libmpfr6 libgmp10"
root=${XDG_CACHE_HOME:-$HOME/.cache}/kassay-dev/aarch64
if [ "$(cat "$root/packages" 2>/dev/null)" != "$packages" ]; then
    rm -rf "$root"
    mkdir -p "$root/apt/lists/partial"
    apt="apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=$(id -un)
        -o Dir::State::Lists=$root/apt/lists -o Dir::State::status=/dev/null -o Dir::Cache=$root/apt"
    # shellcheck disable=SC2086
    (cd "$root/apt" && $apt update && $apt download $packages) >&2
    for package in "$root"/apt/*.deb; do dpkg-deb --extract "$package" "$root"; done
    rm -rf "$root/apt"
    # Some live in /lib, behind absolute links; and only the HTTP server's header is used.
    libraries=$root/usr/lib/aarch64-linux-gnu
    [ ! -d "$root/lib" ] || cp -a "$root"/lib/aarch64-linux-gnu/. "$libraries"
    for link in $(find "$libraries" -lname '/*'); do ln -sf "$(basename "$(readlink "$link")")" "$link"; done
    sed -i '/^Requires.private/d' "$libraries/pkgconfig/libmicrohttpd.pc"
    echo "$packages" >"$root/packages"
fi
echo "$root"
