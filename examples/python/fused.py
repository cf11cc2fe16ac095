"""An RMSNorm and a SiLU, in plain PyTorch and as one Triton kernel.

Without a GPU, set TRITON_INTERPRET=1.
"""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def eager(x, weight):
    return F.silu(x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight)


@triton.jit
def kernel(x, weight, out, N, count, BLOCK: tl.constexpr):
    start, columns = tl.program_id(0).to(tl.int64) * N, tl.arange(0, BLOCK)
    row = tl.load(x + start + columns, columns < N, 0).to(tl.float32)
    scales = tl.load(weight + columns, columns < N, 0).to(tl.float32)
    y = row * tl.rsqrt(tl.sum(row * row) / count + 1e-6) * scales
    tl.store(out + start + columns, y * tl.sigmoid(y), columns < N)


def launch(x, weight, count):
    (M, N), out = x.shape, x.new_empty(x.shape)
    kernel[(M,)](x.contiguous(), weight.contiguous(), out, N, count, triton.next_power_of_2(N))
    return out


def fused(x, weight):
    return launch(x, weight, x.shape[1])


def draft(x, weight):
    """Wrong: it takes the mean over the whole block, with its padding."""
    return launch(x, weight, triton.next_power_of_2(x.shape[1]))
