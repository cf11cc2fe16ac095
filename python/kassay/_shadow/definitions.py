"""Operators in PyTorch's terms, for autograd to differentiate.

These are the references for gradients where the catalogue has no backward operator that takes the
forward inputs. They work in f64, and round only what a kernel must store.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

torch: Any = importlib.import_module("torch")
functional = torch.nn.functional


def _matmul(a: Any, b: Any, transpose_a: int = 0, transpose_b: int = 0, alpha: float = 1) -> Any:
    return alpha * ((a.mT if transpose_a else a) @ (b.mT if transpose_b else b))


def _attention(
    q: Any,
    k: Any,
    v: Any,
    sink: Any = None,
    scale: float | None = None,
    causal: bool = False,
    window: int = 0,
    softcap: float = 0,
    causal_end: bool = False,
    *,
    storage: Any,
) -> Any:
    k, v = (tensor.repeat_interleave(q.shape[1] // k.shape[1], 1) for tensor in (k, v))
    (queries, depth), keys = q.shape[2:], k.shape[2]
    scores = q @ k.mT * (depth**-0.5 if scale is None else scale)
    if softcap > 0:
        scores = softcap * (scores / softcap).tanh()
    lead = keys - queries if causal_end else 0 if causal else keys
    key = torch.arange(keys, device=q.device)
    end = (torch.arange(queries, device=q.device)[:, None] + lead + 1).clamp(0, keys)
    scores = scores.masked_fill((key >= end) | (key < end - (window or keys)), -torch.inf)
    # Without a sink, a query that sees no key gets one, which takes its whole share.
    if sink is None:
        sink = torch.zeros_like(end, dtype=q.dtype).masked_fill(end > 0, -torch.inf)
    else:
        sink = sink[:, None, None]
    every = torch.cat([scores, sink.expand(*scores.shape[:3], 1)], -1)
    # The bound must allow for a flash kernel. That goes through each row's logsumexp, and gets the
    # gradient of that from its stored output, in the same type. The second term is zero, and takes
    # autograd the same way.
    total = every.logsumexp(-1, keepdim=True)
    out = (scores - total.detach()).exp() @ v
    zero, saved = (t.to(storage).double() for t in (total - total.detach(), out.detach()))
    return out - zero * saved


def _varlen_attention(
    q: Any, k: Any, v: Any, q_offsets: Any, k_offsets: Any, causal: bool = False, **attrs: Any
) -> Any:
    queries, keys = (offsets.diff().tolist() for offsets in (q_offsets, k_offsets))
    q, k, v = (tensor.transpose(0, 1)[None] for tensor in (q, k, v))
    sequences = zip(q.split(queries, 2), k.split(keys, 2), v.split(keys, 2), strict=True)
    outputs = [_attention(*one, causal_end=causal, **attrs) for one in sequences if one[0].numel()]
    return torch.cat(outputs, 2)[0].transpose(0, 1)


def _linear_scan(x: Any, decay: Any) -> Any:
    step = 1
    x = x + 0 * decay  # a row of one step still has a gradient for its decay
    while step < x.shape[1]:
        x = x + decay * functional.pad(x[:, :-step], (step, 0))
        decay, step = decay * functional.pad(decay[:, :-step], (step, 0)), 2 * step
    return x


def _rope(x: Any, cos: Any, sin: Any, interleaved: bool = False) -> Any:
    first, second = (x[..., 0::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    turned = first * cos - second * sin, first * sin + second * cos
    return torch.stack(turned, -1).flatten(-2) if interleaved else torch.cat(turned, -1)


def _fft(x: Any, inverse: bool = False) -> Any:
    z = torch.complex(x[..., 0], x[..., 1])
    return torch.view_as_real(torch.fft.ifft(z, norm="forward") if inverse else torch.fft.fft(z))


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "matmul": lambda a, b, beta=0, n_valid=0, **attrs: _matmul(a, b, **attrs),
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
    "leaky_relu": lambda x, slope=0.01: functional.leaky_relu(x, slope),
    "elu": functional.elu,
    "add": torch.add,
    "mul": torch.mul,
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "l2norm": lambda x, eps=1e-12: x * (x.square().sum(-1, keepdim=True) + eps).rsqrt(),
    "sum": lambda x: x.sum(-1),
    "max": lambda x: x.amax(-1),
    "dot": torch.dot,
    "transpose": lambda x: x.T,
    "attention": _attention,
    "varlen_attention": _varlen_attention,
    "linear_scan": _linear_scan,
    "rope": _rope,
    "conv2d": functional.conv2d,
    "fft": _fft,
}


def run(op: str, *tensors: Any, **attrs: Any) -> Any:
    if DEFINITIONS[op] in (_attention, _varlen_attention):
        attrs["storage"] = tensors[0].dtype
    result = DEFINITIONS[op](
        *[t.double() if t.is_floating_point() else t for t in tensors], **attrs
    ).to(tensors[0].dtype)
    if result.requires_grad:
        # A result that overflows has no gradient to hold a kernel to.
        overflows = result.detach().isposinf()
        result.register_hook(lambda gradient: gradient.masked_fill(overflows, torch.nan))
    return result
