"""The catalogue in terms of PyTorch's own operators."""

import torch
import torch.nn.functional as F


def matmul(a, b, transpose_a=False, transpose_b=False):
    return (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)


def addmm(a, b, out, alpha=1.0, beta=0.0):
    out.addmm_(a, b, alpha=alpha, beta=beta)


def attention(q, k, v, scale=None, causal=False):
    return F.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=causal, enable_gqa=True)


def visible(queries, keys, causal, window, causal_end):
    end = torch.arange(queries)[:, None] + 1 + (keys - queries if causal_end else 0)
    end = end.clamp(0, keys) if causal or causal_end else torch.full_like(end, keys)
    key = torch.arange(keys)
    return (key < end) & (key >= end - (window or keys))


def masked_attention(q, k, v, scale=None, causal=False, window=0, causal_end=False):
    mask = visible(q.shape[2], k.shape[2], causal, window, causal_end)
    return F.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)


def eager_attention(q, k, v, sink, scale, causal, window, softcap, causal_end, lse=None):
    """As model code has it, with each step rounded to the tensors' type."""
    k, v = (t.repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    scores = (q * scale) @ k.mT
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    seen = visible(q.shape[2], k.shape[2], causal, window, causal_end)
    sinks = sink[:, None, None].expand(*scores.shape[:3], 1)
    scores = torch.cat([scores.masked_fill(~seen, -torch.inf), sinks], -1).float()
    out = scores.softmax(-1)[..., :-1].to(v.dtype) @ v
    return out if lse is None else (out, scores.logsumexp(-1))


def one_sequence(q, k, v, **attrs):
    """Of tensors that are [position, head, D]."""
    dense = (t.transpose(0, 1)[None] for t in (q, k, v))
    return masked_attention(*dense, **attrs)[0].transpose(0, 1)


def varlen_attention(q, k, v, q_offsets, k_offsets, scale=None, causal=False, window=0):
    lengths = q_offsets.diff().tolist(), k_offsets.diff().tolist()
    parts = zip(q.split(lengths[0]), k.split(lengths[1]), v.split(lengths[1]), strict=True)
    attrs = {"scale": scale, "causal_end": causal, "window": window}
    return torch.cat(
        [one_sequence(*t, **attrs) if len(t[1]) else t[0] * 0 for t in parts if len(t[0])]
    )


def paged_attention(q, k_cache, v_cache, table, length, scale=None, window=0):
    k, v = (cache[table.long()].flatten(1, 2).transpose(1, 2) for cache in (k_cache, v_cache))
    key, end = torch.arange(k.shape[2]), length[:, None]
    seen = ((key < end) & (key >= end - (window or len(key))))[:, None, :, None]
    k, v = (t.masked_fill(~seen, 0) for t in (k, v))
    return F.scaled_dot_product_attention(
        q[:, :, None], k, v, seen.mT, scale=scale, enable_gqa=True
    )[:, :, 0]


def topk(x, K, sorted=True):
    value, index = torch.topk(x, K, sorted=sorted)
    return value, index.int()


def embedding_backward(index, grad_out, V):
    weight = torch.zeros(V, grad_out.shape[1], dtype=grad_out.dtype, requires_grad=True)
    with torch.enable_grad():
        return torch.autograd.grad(F.embedding(index, weight), weight, grad_out)[0]


def linear_scan(x, decay):
    """By doubling, in f32."""
    out, kept, step = x.float(), decay.float(), 1
    while step < x.shape[1]:
        out = out + kept * F.pad(out[:, :-step], (step, 0))
        kept, step = kept * F.pad(kept[:, :-step], (step, 0)), 2 * step
    return out.to(x.dtype)


def rope(x, cos_table, sin_table, interleaved=False):
    wide = x.float()
    first, second = (wide[..., 0::2], wide[..., 1::2]) if interleaved else wide.chunk(2, -1)
    turn = torch.complex(cos_table.float(), sin_table.float())
    pairs = torch.view_as_real(torch.complex(first, second) * turn)
    return (pairs if interleaved else pairs.mT).flatten(-2).to(x.dtype)


def fft(x, inverse=False):
    z = torch.complex(x[..., 0].float(), x[..., 1].float())
    z = torch.fft.ifft(z, norm="forward") if inverse else torch.fft.fft(z)
    return torch.view_as_real(z).to(x.dtype)


def l2norm(x, eps=1e-12):
    wide = x.float()
    return (wide * (wide.square().sum(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)


def qmatmul_acc(a, b):
    return torch._int_mm(a.contiguous(), b.contiguous())


def qmatmul(a, b, a_scale, b_scale, relu=False):
    out = qmatmul_acc(a, b) * a_scale[:, None] * b_scale
    return out.relu() if relu else out


OPERATORS = {
    "matmul": matmul,
    "qmatmul": qmatmul,
    "qmatmul_acc": qmatmul_acc,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "exp": torch.exp,
    "exp2": torch.exp2,
    "log": torch.log,
    "log2": torch.log2,
    "sqrt": torch.sqrt,
    "rsqrt": torch.rsqrt,
    "sin": torch.sin,
    "cos": torch.cos,
    "erf": torch.erf,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "leaky_relu": lambda x, slope: F.leaky_relu(x, slope),
    "elu": F.elu,
    "add": torch.add,
    "mul": torch.mul,
    "swiglu": lambda a, b: F.silu(a) * b,
    "softmax": lambda x: torch.softmax(x, -1),
    "log_softmax": lambda x: torch.log_softmax(x, -1),
    "cumsum": lambda x: torch.cumsum(x, -1),
    "l2norm": l2norm,
    "rmsnorm": lambda x, weight, eps: F.rms_norm(x, x.shape[-1:], weight, eps),
    "layernorm": lambda x, weight, bias, eps: F.layer_norm(x, x.shape[-1:], weight, bias, eps),
    "sum": lambda x: x.sum(-1),
    "max": lambda x: x.amax(-1),
    "argmax": lambda x: x.argmax(-1),
    "dot": torch.dot,
    "transpose": lambda x: x.T.contiguous(),
    "attention": attention,
    "varlen_attention": varlen_attention,
    "paged_attention": paged_attention,
    "topk": topk,
    "linear_scan": linear_scan,
    "embedding_backward": embedding_backward,
    "rope": rope,
    "cross_entropy": lambda x, target, ignore_index: F.cross_entropy(
        x, target, ignore_index=ignore_index, reduction="none"
    ),
    "conv2d": lambda x, weight, stride, padding, dilation: F.conv2d(
        x, weight, None, stride, padding, dilation
    ),
    "fft": fft,
    "softmax_backward": lambda y, grad_out: torch._softmax_backward_data(grad_out, y, -1, y.dtype),
}
