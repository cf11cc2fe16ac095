#!/bin/sh
# usage: lint.sh BUILD [PATH...]   checks formatting, lint and types
#        lint.sh --fix [PATH...]   formats
set -eu
build=$1
shift
tools=$(scripts/environment.sh lint)/bin
files() {
    pattern=$1
    shift
    git ls-files --cached --others --exclude-standard -- "$@" | grep -E "$pattern" || true
}
c_family=$(files '\.(c|h|cpp|cu|cl)$' "$@")
python=$(files '\.py$' "$@")

if [ "$build" = --fix ]; then
    echo "$c_family" | xargs -r clang-format -i
    echo "$python" | xargs -r "$tools/ruff" check -q --select I --fix
    echo "$python" | xargs -r "$tools/ruff" format -q
    exit
fi

echo "$c_family" | xargs -r clang-format --dry-run --Werror
echo "$python" | xargs -r "$tools/ruff" format -q --check
echo "$python" | xargs -r "$tools/ruff" check -q
files '^(python|benchmarks|scripts)/.*\.py$' "$@" | xargs -r "$tools/mypy" --no-error-summary

# Kernels that kassay itself compiles are not in the build's database, so they get flags here.
for file in $(files '\.(c|cpp)$' "$@"); do
    if grep -qF "/$file\"" "$build/compile_commands.json"; then
        echo "$file -p $build"
    elif grep -qE '<arm_(neon|sve)\.h>|NARROW_TABLE ka_narrow_neon' "$file"; then
        echo "$file -- -Iinclude -Isrc -D_GNU_SOURCE --target=aarch64-linux-gnu -march=armv8-a+sve"
    else
        echo "$file -- -Iinclude -D_GNU_SOURCE -march=sapphirerapids"
    fi
done | xargs -r -P "$(nproc)" -L 1 clang-tidy --quiet --extra-arg=-fno-caret-diagnostics
