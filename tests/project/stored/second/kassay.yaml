defaults: {effort: quick, max-time: 0.1}
kernels:
  - name: "{kernel}"
    source: ${EXAMPLES:-../../../../examples}/simd/dot.c
    op: dot
    call: out[0] = dot_{kernel}(a, b, N)
    baseline: out[0] = dot_plain(a, b, N)
    sweep: {N: [4096]}
    matrix: {kernel: [simd, draft]}
  - {name: known, op: relu, call: "out[0] = x[N - 1]", expect: fail}
  - {name: skipped, op: relu, call: "out[0] = x[N - 1]", requires: no-such-program}
  - {name: held, op: sqrt, call: "for (long i = 0; i < N; i++) out[i] = __builtin_sqrtf(x[i])", ulp: 0.5}
