"""The catalogue in terms of PyTorch's own operators."""

import torch
import torch.nn.functional as F


def matmul(a, b, transpose_a=False, transpose_b=False):
    return (a.mT if transpose_a else a) @ (b.mT if transpose_b else b)


def addmm(a, b, out, alpha=1.0, beta=0.0):
    out.addmm_(a, b, alpha=alpha, beta=beta)


def attention(q, k, v, scale=None, causal=False):
    return F.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=causal, enable_gqa=True)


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
