"""A softmax and a matmul in Triton. Without a GPU, set TRITON_INTERPRET=1."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, out, x_stride, N, PADDING: tl.constexpr, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(x + row * x_stride + columns, columns < N, PADDING).to(tl.float32)
    e = tl.exp(values - tl.max(values))
    tl.store(out + row * N + columns, e / tl.sum(e), columns < N)


def softmax(x, padding=float("-inf")):
    """With `padding=0`, the masked lanes enter the sum."""
    x = x if x.stride(1) == 1 else x.contiguous()
    M, N = x.shape
    out = x.new_empty(M, N)
    softmax_kernel[(M,)](x, out, x.stride(0), N, padding, triton.next_power_of_2(N))
    return out


@triton.jit
def matmul_kernel(a, b, out, M, N, K, steps, TILE: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1).to(tl.int64) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(steps):
        k = step * TILE + tl.arange(0, TILE)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0)
        right = tl.load(b + k[:, None] * N + columns, (k[:, None] < K) & (columns < N), 0)
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(out + rows * N + columns, total, (rows < M) & (columns < N))


def matmul(a, b, drop_tail=False):
    """With `drop_tail`, a last partial tile of K is left out."""
    (M, K), N, tile = a.shape, b.shape[1], 32
    out = torch.empty(M, N, dtype=a.dtype, device=a.device)
    steps = max(K // tile, 1) if drop_tail else triton.cdiv(K, tile)
    grid = triton.cdiv(M, tile), triton.cdiv(N, tile)
    matmul_kernel[grid](a.contiguous(), b.contiguous(), out, M, N, K, steps, tile)
    return out
