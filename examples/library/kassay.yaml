defaults:
  source: src/vec.c
  compile-commands: ${BUILD_DIR:-build}
  effort: quick
  sweep: {N: [4096]}
kernels:
  - {name: dot, op: dot, call: "out[0] = vec_dot(a, b, N)"}
  - name: add
    op: add
    call: vec_add_{dtype}(a, b, out, N)
    matrix:
      dtype: [f32, f64]
      level: [{isa: plain}, {isa: avx512, cflags: -mavx512f, requires: avx512f}]
  - {name: max, op: max, call: "out[0] = vec_max(x, N)", expect: fail}
