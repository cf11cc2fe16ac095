#!/bin/sh
# usage: test_arm.sh BUILD quick|all JOBS
# Builds kassay for AArch64 with the cross compiler, and runs its tests under qemu-user.
set -eu
build=$1 which=$2 jobs=$3
KASSAY_SYSROOT=$(scripts/sysroot.sh)
export KASSAY_SYSROOT
# -O1 builds in half the time, and the NEON loops get -O3 anyway.
cmake -S . -B "$build" --toolchain cmake/aarch64.cmake -DKASSAY_TESTS=ON \
    -DKASSAY_INSTALL=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 \
    -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=aarch64 >/dev/null
build=$(cd "$build" && pwd)
quick="test_cpu test_dtype test_rows test_narrow test_compare test_generator test_faults"
# qemu-user turns vfork() into fork(), and has no seccomp.
unfit="^(test_launch|test_system_calls)\$"
if [ "$which" = all ]; then
    cmake --build "$build" -j "$jobs" >/dev/null
    pattern=.
else
    # shellcheck disable=SC2086
    cmake --build "$build" -j "$jobs" --target kassay $quick >/dev/null
    pattern="^($(echo "$quick" | tr ' ' '|'))\$"
fi

aarch64-linux-gnu-gcc -D_GNU_SOURCE -shared -fPIC tests/arm/exec_through_qemu.c -o "$build/exec.so"
libraries=/usr/aarch64-linux-gnu/lib:$KASSAY_SYSROOT/usr/lib/aarch64-linux-gnu
export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_CPU=neoverse-n1
export QEMU_SET_ENV="LD_PRELOAD=$build/exec.so,LD_LIBRARY_PATH=$libraries"
export CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ KASSAY_BUILD="$build"
printf '#!/bin/sh\nexec qemu-aarch64 -0 kassay "%s/aarch64/kassay" "$@"\n' "$build" >"$build/kassay"
chmod +x "$build/kassay"

(cd "$build" && ctest -j "$jobs" --output-on-failure -R "$pattern" -E "$unfit")
/usr/bin/python3 -m pytest -q -n "$jobs" tests/arm/native
