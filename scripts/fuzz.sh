#!/bin/sh
# usage: fuzz.sh BUILD SECONDS [NAME]
# Runs each tests/fuzz/fuzz_NAME.c for that long, from its seeds in tests/fuzz/seeds/NAME if any.
set -eu
build=$1 seconds=$2 only=${3:-*}
cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 \
    -DKASSAY_TESTS=ON -DKASSAY_FUZZ=ON -DKASSAY_SANITIZE=address,undefined >/dev/null
for source in tests/fuzz/fuzz_$only.c; do
    target=$(basename "$source" .c)
    cmake --build "$build" -j "$(nproc)" --target "$target" >"$build/build.log" ||
        { cat "$build/build.log"; exit 1; }
    corpus=$build/corpus/$target
    mkdir -p "$corpus"
    [ ! -d "tests/fuzz/seeds/${target#fuzz_}" ] || cp "tests/fuzz/seeds/${target#fuzz_}"/* "$corpus"
    # A plan under hard conditions takes up to 3 s, and fifteen times that when instrumented.
    [ "$target" = fuzz_problem ] && hang_s=90 || hang_s=10
    "$build/fuzz/$target" -max_total_time="$seconds" -timeout=$hang_s -artifact_prefix="$build/" \
        "$corpus" 2>"$corpus.log" || { tail -n 60 "$corpus.log"; exit 1; }
    echo "$target: $(tail -n 1 "$corpus.log")"
done
