"""A plain C kernel for every operator, in every type.

Run it to print each default check's ratio and seconds: python3 tests/plain.py [OPERATOR...]
"""

import sys

from margins import DTYPES, FAMILIES, Family


def plain(op, call, room=None, dtypes=DTYPES, source="plain.c"):
    flags = ("--workspace", room, "--align", "8") if room else ()
    return Family(op, source, call, ("",), (), flags, dtypes)


def each(op, formula):
    """`formula` is of `u`, and of `w` if there are two inputs."""
    loads = "u = widen(a[i]), w = widen(b[i])" if " w" in formula else "u = widen(x[i])"
    body = f"real {loads}; out[i] = narrow({formula});"
    return plain(op, "for (int64_t i = 0; i < N; i++) {{ " + body + " }}")


def rows(op, statement):
    return plain(op, f"for (int64_t i = 0; i < M; i++) {statement}")


def norm_backward(op, grad_bias):
    tensors = f"x, weight, grad_out, grad_x, grad_weight, {grad_bias}"
    return plain(op, f"norm_backward({tensors}, M, N, eps, workspace)", "16*N")


def inference(op, call, room=None):
    return plain(op, call, room, source="inference.c")


MASK = "(mask){{scale, softcap, window, causal, causal_end}}"
KERNELS = [
    plain("matmul", "matmul(a, transpose_a, b, transpose_b, out, B, M, N, K, alpha, beta)"),
    plain("qmatmul_acc", "qmatmul_acc(a, b, out, M, N, K)", dtypes=("f32",)),
    Family("quantize", "narrow.c", "quantize(Q8_0, x, out, M*N, RIGHT)", ("",), ()),
    Family(
        "quantize_rows", "narrow.c", "quantize_rows(I8, x, code, scale, M, N, RIGHT)", ("",), ()
    ),
    Family(
        "scaled_matmul",
        "narrow.c",
        "scaled_matmul((operand){{E4M3, a, a_scale, a_rows, a_group}}, "
        "(operand){{E4M3, b, b_scale, b_rows, b_group}}, out, M, N, K, alpha, workspace, RIGHT)",
        ("",),
        (),
        ("--workspace", "4*(N + 1)*K"),
    ),
    each("relu", "u < 0 ? 0 : u"),
    each("sigmoid", "1 / (1 + MATH(exp)(-u))"),
    each("tanh", "MATH(tanh)(u)"),
    each("exp", "MATH(exp)(u)"),
    each("exp2", "MATH(exp2)(u)"),
    each("log", "MATH(log)(u)"),
    each("log2", "MATH(log2)(u)"),
    each("sqrt", "MATH(sqrt)(u)"),
    each("rsqrt", "1 / MATH(sqrt)(u)"),
    each("sin", "MATH(sin)(u)"),
    each("cos", "MATH(cos)(u)"),
    each("erf", "MATH(erf)(u)"),
    each("silu", "u / (1 + MATH(exp)(-u))"),
    each("add", "u + w"),
    each("mul", "u * w"),
    each("swiglu", "u / (1 + MATH(exp)(-u)) * w"),
    rows("softmax", "softmax(x + i*N, out + i*N, N, 0)"),
    rows("log_softmax", "softmax(x + i*N, out + i*N, N, 1)"),
    rows("cross_entropy", "out[i] = narrow(cross_entropy(x + i*N, target[i], N, ignore_index))"),
    rows("cumsum", "cumsum(x + i*N, out + i*N, N)"),
    rows("l2norm", "l2norm(x + i*N, out + i*N, N, eps)"),
    rows("rmsnorm", "norm(x + i*N, weight, 0, out + i*N, N, eps)"),
    rows("layernorm", "norm(x + i*N, weight, bias, out + i*N, N, eps)"),
    rows("sum", "out[i] = narrow(sum(x + i*N, N))"),
    rows("max", "out[i] = x[i*N + argmax(x + i*N, N)]"),
    rows("argmax", "out[i] = argmax(x + i*N, N)"),
    rows("transpose", "for (int64_t j = 0; j < N; j++) out[j*M + i] = x[i*N + j]"),
    rows("softmax_backward", "softmax_backward(y + i*N, grad_out + i*N, grad_x + i*N, N)"),
    plain("dot", "out[0] = narrow(dot(a, b, N))"),
    inference(
        "attention",
        f"attention(q, k, v, sink, out, lse, B, H, G, M, N, D, {MASK}, workspace)",
        "8*(N + D)",
    ),
    inference(
        "attention_backward",
        f"attention_backward(q, k, v, grad_out, grad_q, grad_k, grad_v, B, H, G, M, N, D, {MASK}, "
        "workspace)",
        "8*(3*N + 2*N*D + D)",
    ),
    inference(
        "varlen_attention",
        "varlen_attention(q, k, v, q_offsets, k_offsets, out, B, H, G, D, "
        "(mask){{scale, softcap, window, 0, causal}}, workspace)",
        "8*(N + D)",
    ),
    inference(
        "paged_attention",
        "paged_attention(q, k_cache, v_cache, table, length, out, lse, B, H, G, D, S, T, "
        "(mask){{scale, softcap, window}}, workspace)",
        "8*(T*S + D)",
    ),
    inference("topk", "topk(x, value, index, M, N, K); (void)sorted"),
    inference("linear_scan", "linear_scan(x, decay, out, C, T)"),
    inference(
        "embedding_backward",
        "embedding_backward(index, grad_out, grad_weight, M, D, V, workspace)",
        "8*V*D",
    ),
    plain("rope", "rope(x, cos_table, sin_table, out, H, M, D, interleaved)"),
    plain("fft", "dft(x, out, M, N, inverse, workspace)", "32*N"),
    norm_backward("rmsnorm_backward", "0"),
    norm_backward("layernorm_backward", "grad_bias"),
]
# A family's first right variant is the plain one.
PLAIN = {name: family for name, family in FAMILIES.items() if name == family.op} | {
    family.op: family for family in KERNELS
}


def check_plain(op, dtype, *more):
    return PLAIN[op].check(PLAIN[op].right[0], dtype, *more)


def cell(op, dtype):
    result = check_plain(op, dtype)
    ratio, seconds = float(result["worst_error_ratio"]), result["elapsed_s"]
    return f"{result['verdict']} {ratio:.2g}, {seconds:.1f} s ({result['kernel_s']:.1f})"


def main(*names):
    print("| operator (seconds in the kernel) |", " | ".join(DTYPES), "|")
    for op in names or PLAIN:
        cells = [cell(op, dtype) if dtype in PLAIN[op].dtypes else "" for dtype in DTYPES]
        print(f"| {op} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
