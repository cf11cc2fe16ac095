#!/bin/sh
# usage: wheel.sh FOLDER
# Writes an sdist there, and a manylinux wheel that is built from it. The wheel carries the libraries
# that manylinux does not promise, each with its licence, and needs a C library as new as this one.
set -eu
PATH=$(scripts/environment.sh wheel)/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

pyproject-build --outdir "$scratch/plain" .
auditwheel repair --strip --wheel-dir "$scratch/repaired" "$scratch"/plain/*.whl
wheel unpack --dest "$scratch/unpacked" "$scratch"/repaired/*.whl
for library in "$scratch"/unpacked/*/kassay.libs/*.so*; do
    # auditwheel has put a hash in the name.
    name=$(basename "$library" | sed -E 's/-[0-9a-f]{8}\.so/.so/')
    package=$(dpkg-query --search "*/$name" | sed 's/:.*//;q')
    cp "/usr/share/doc/$package/copyright" "$(dirname "$library")/$package.copyright"
done
mkdir -p "$1"
wheel pack --dest-dir "$1" "$scratch"/unpacked/*
cp "$scratch"/plain/*.tar.gz "$1"
