# One kernel that is right and faster, and one that is wrong.
kernels:
  - name: gemm_tiled
    source: ../gemm/gemm.c
    op: matmul
    call: "gemm_tiled(a, b, out, M, N, K)"
    baseline: "gemm_plain(a, b, out, M, N, K)"
    cflags: -O3
    set: {M: 32, K: 128}
    sweep: {N: [32, 96, 320, 1000]}
    threads: 1

  - name: softmax_blocked
    source: ../softmax/softmax.c
    op: softmax
    call: "softmax_blocked(x, out, M, N)"
