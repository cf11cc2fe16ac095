# nvcc compiles these with each CUDA kernel, so the library carries their text.
kassay_embed(ka_cuda_glue_files ${PROJECT_SOURCE_DIR}/src/target/device cuda_glue.cu runtime.h)
# The store's kernels, as one source for OpenCL's compiler or NVRTC, in this order.
kassay_embed(ka_device_code_files ${PROJECT_SOURCE_DIR}/src target/device/code/dialect.cl
  cases/portable.h target/device/code/arguments.h target/device/code/elements.cl
  target/device/code/draw.cl target/device/code/inspect.cl target/device/code/peaks.cl
  target/device/code/gate.cl)
# The hooks of a kernel's second build, likewise.
kassay_embed(ka_coverage_hook_files ${PROJECT_SOURCE_DIR}/src/target coverage_hooks.h)
# What stands between a kernel's assembly and its callers.
kassay_embed(ka_convention_files ${PROJECT_SOURCE_DIR}/src/target convention_glue.S
  convention_record.h)
# The worker that a kernel's own compiler builds, to run under an emulator. It has only libc.
kassay_embed(ka_guest_files ${PROJECT_SOURCE_DIR}/src target/guest_main.h
  base/common.c base/cpu.c base/delay.c base/format.c base/launch.c base/text.c ops/expr.c
  target/arena.c target/branch_log.c target/convention.c target/elf.c target/faults.c
  target/invoke.c target/line.c target/linger.c target/loaded.c target/native.c
  target/second_caller.c target/stage.c target/stalls.c target/target.c target/threads_loaded.c
  target/traced.c target/vectors.c target/worker.c WITH_HEADERS)
