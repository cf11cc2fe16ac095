style: {check: "true", fix: "true"}
test: "true"
repair: "true"
defaults: {source: ../../../examples/softmax/softmax.c, op: softmax, effort: quick}
kernels:
  - name: right
    call: "softmax(x, out, M, N)"
    baseline: "softmax(x, out, M, N)"
    cflags: [-O2]
    set: {M: 4}
    sweep: {N: [32, 64]}
    max-time: 0.1
  - {name: wrong, call: "softmax_blocked(x, out, M, N)"}
