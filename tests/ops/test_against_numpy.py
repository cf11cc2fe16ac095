"""Every reference against NumPy, on random sizes (0 included), attributes, NaN and infinities."""

import inspect
import json
import math
import subprocess

import numpy as np
import pytest
import support

erf = np.vectorize(math.erf, otypes=[float])
LISTED = {op["name"]: op for op in support.run_json("ops")["operators"]}
TANH_SCALE = math.sqrt(2 / math.pi)
LISTED = {op["name"]: op for op in support.run_json("ops")["operators"]}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def matmul(a, b, transpose_a, transpose_b, alpha, beta, n_valid, old=0):
    a = a.swapaxes(1, 2) if transpose_a else a
    b = b.swapaxes(1, 2) if transpose_b else b
    out = alpha * np.einsum("bmk,bkn->bmn", a, b) + beta * old
    out[..., n_valid:] = 0
    return out


def qmatmul(a, b, a_scale, b_scale, relu):
    out = (a @ b) * a_scale[:, :, None] * b_scale[:, None, :]
    return np.maximum(out, 0) if relu else out


def scaled_matmul(a, b, a_scale, b_scale, b_zero, a_rows, b_rows, a_group, b_group, **rest):
    def spread(tiles, like, rows, group):
        for axis, each in enumerate((rows, group)):
            tiles = np.repeat(tiles, each or like.shape[axis], axis)
        return tiles[: like.shape[0], : like.shape[1]]

    b = b - rest["zero_point"] - spread(b_zero, b, b_rows, b_group)
    a, b = a * spread(a_scale, a, a_rows, a_group), b * spread(b_scale, b, b_rows, b_group)
    return rest["alpha"] * np.einsum("mk,nk->mn", a, b)


def quantize(x):
    """The input itself, where its block is finite. test_quantisers.py tests what is allowed."""
    finite = np.isfinite(x).reshape(-1, 32).all(1).repeat(32).reshape(x.shape)
    return np.where(finite, x, np.nan)


def quantize_rows(x):
    scale = np.where(np.isfinite(x).all(1), abs(x).max(1, initial=0) / 127, np.nan)
    return np.rint(x / scale[:, None]), scale


def normalised(x, eps, centred):
    x = x - x.mean(-1, keepdims=True) if centred else x
    r = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + eps)
    return x * r, r


def norm_backward(x, weight, grad_out, eps, bias=None):
    """Through the whole Jacobian of each row."""
    centred = bias is not None
    xh, r = normalised(x, eps, centred)
    n = x.shape[1]
    jacobian = np.eye(n) - (centred + xh[:, :, None] * xh[:, None, :]) / max(n, 1)
    grad_x = r * np.einsum("mij,mj->mi", jacobian, grad_out * weight)
    return (grad_x, (grad_out * xh).sum(0), grad_out.sum(0))[: 2 + centred]


def for_each_head(q, t):
    return np.repeat(t, q.shape[1] // max(t.shape[1], 1), axis=1)


def shares(q, k, scale, causal, window, softcap, causal_end, sink=None):
    """Each key's share, the logarithm of their total, and the slope of each final score."""
    scores = scale * np.einsum("bhmd,bhnd->bhmn", q, for_each_head(q, k))
    slope = 1 / np.cosh(scores / softcap) ** 2 if softcap else 1
    scores = softcap * np.tanh(scores / softcap) if softcap else scores
    m, n = scores.shape[2:]
    seen = np.tri(m, n, n - m if causal_end else 0 if causal else n, dtype=bool)
    if window:
        seen &= seen[:, ::-1].cumsum(1)[:, ::-1] <= window
    scores = np.where(seen, scores, -np.inf)
    sunk = np.full(q.shape[:3], -np.inf) if sink is None else np.zeros(q.shape[:3]) + sink[:, None]
    every = np.concatenate([scores, sunk[..., None]], -1)
    top = every.max(-1)
    lse = np.where(seen.any(1), top + np.log(np.exp(every - top[..., None]).sum(-1)), sunk)
    return np.where(seen, np.exp(scores - lse[..., None]), 0), lse, slope, seen


def attention(q, k, v, **rest):
    p, lse, *_ = shares(q, k, **rest)
    return np.einsum("bhmn,bhnd->bhmd", p, for_each_head(q, v)), lse


def attention_backward(q, k, v, grad_out, **attrs):
    p, _, slope, seen = shares(q, k, **attrs)
    grad_p = np.einsum("bhmd,bhnd->bhmn", grad_out, for_each_head(q, v))
    grad_s = attrs["scale"] * slope * p * (grad_p - (p * grad_p).sum(-1, keepdims=True))
    grad_s = np.where(seen, grad_s, 0)
    grouped = (*k.shape[:2], q.shape[1] // max(k.shape[1], 1), *k.shape[2:])
    finite_q = np.nan_to_num(q, posinf=0, neginf=0)
    return (
        np.einsum("bhmn,bhnd->bhmd", grad_s, for_each_head(q, k)),
        np.einsum("bhmn,bhmd->bhnd", grad_s, finite_q).reshape(grouped).sum(2),
        np.einsum("bhmn,bhmd->bhnd", p, grad_out).reshape(grouped).sum(2),
    )


def one_sequence(q, k, v, causal, **attrs):
    """Of tensors that are [position, head, D]."""
    dense = (t.swapaxes(0, 1)[None] for t in (q, k, v))
    return (t[0].swapaxes(0, 1) for t in attention(*dense, causal=0, causal_end=causal, **attrs))


def varlen_attention(q, k, v, q_offsets, k_offsets, **attrs):
    out = np.empty_like(q)
    for b in range(len(q_offsets) - 1):
        rows, keys = (slice(*t[b : b + 2].astype(int)) for t in (q_offsets, k_offsets))
        out[rows], _ = one_sequence(q[rows], k[keys], v[keys], **attrs)
    return out


def paged_attention(q, k_cache, v_cache, table, length, **attrs):
    out, lse = np.empty_like(q), np.empty(q.shape[:2])
    for b, keys in enumerate(length.astype(int)):
        k, v = (np.concatenate(t[table[b].astype(int)])[:keys] for t in (k_cache, v_cache))
        out[b : b + 1], lse[b : b + 1] = one_sequence(q[b : b + 1], k, v, 0, **attrs)
    return out, lse


def argmax(x, ties):
    return x.shape[1] - 1 - x[:, ::-1].argmax(1) if ties == 1 else x.argmax(1)


def topk(x, sorted, shape):
    """The reference starts from a kernel's answer, which here is all zeros."""
    index = np.argsort(x, 1)[:, ::-1][:, : shape[1]]
    if not sorted:
        index = np.take_along_axis(index, np.argsort(index != 0, 1, kind="stable"), 1)
    return np.take_along_axis(x, index, 1), index


def embedding_backward(index, grad_out, shape):
    grad_weight = np.zeros(shape)
    np.add.at(grad_weight, index.astype(int), grad_out)
    return grad_weight


def linear_scan(x, decay):
    out = x.copy()
    for t in range(1, x.shape[1]):
        out[:, t] += decay[:, t] * out[:, t - 1]
    return out


def rope(x, cos_table, sin_table, interleaved):
    half = x.shape[2] // 2
    first, second = np.s_[..., :half], np.s_[..., half:]
    if interleaved:
        first, second = np.s_[..., ::2], np.s_[..., 1::2]
    out = np.empty_like(x)
    out[first] = x[first] * cos_table - x[second] * sin_table
    out[second] = x[second] * cos_table + x[first] * sin_table
    return out


def cross_entropy(x, target, ignore_index):
    chosen = np.arange(x.shape[1]) == target[:, None]
    return np.where(target == ignore_index, 0, -log_softmax(x).sum(1, where=chosen))


def cross_entropy_backward(x, target, grad_out, ignore_index):
    grad = (np.exp(log_softmax(x)) - (np.arange(x.shape[1]) == target[:, None])) * grad_out[:, None]
    return np.where(target[:, None] == ignore_index, 0, grad)


def conv2d(x, weight, stride, padding, dilation):
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    reach = [dilation * (taps - 1) + 1 for taps in weight.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, axis=(2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    return np.einsum("bcpqrs,fcrs->bfpq", windows, weight)


def fft(x, inverse):
    if not x.size:
        return x
    signal = x[..., 0] + 1j * x[..., 1]
    out = np.fft.ifft(signal, norm="forward") if inverse else np.fft.fft(signal)
    return np.stack([out.real, out.imag], -1)


def silu_slope(x):
    return sigmoid(x) * (1 + x * (1 - sigmoid(x)))


def gelu_slope(x):
    return (1 + erf(x / math.sqrt(2))) / 2 + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def gelu_tanh_slope(x):
    t = np.tanh(TANH_SCALE * (x + 0.044715 * x**3))
    return (1 + t) / 2 + x * (1 - t * t) * TANH_SCALE * (1 + 3 * 0.044715 * x * x) / 2


DEFINITIONS = {
    "matmul": matmul,
    "qmatmul": qmatmul,
    "qmatmul_acc": lambda a, b: a @ b,
    "scaled_matmul": scaled_matmul,
    "quantize": quantize,
    "quantize_rows": quantize_rows,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)),
    "sigmoid": sigmoid,
    "tanh": lambda x: np.tanh(x),
    "exp": lambda x: np.exp(x),
    "exp2": lambda x: np.exp2(x),
    "log": lambda x: np.log(x),
    "log2": lambda x: np.log2(x),
    "sqrt": lambda x: np.sqrt(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": lambda x: np.sin(x),
    "cos": lambda x: np.cos(x),
    "erf": lambda x: erf(x),
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(TANH_SCALE * (x + 0.044715 * x**3))) / 2,
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b,
    "swiglu": lambda a, b: a * sigmoid(a) * b,
    "softmax": lambda x: np.exp(log_softmax(x)),
    "log_softmax": log_softmax,
    "cumsum": lambda x: x.cumsum(1),
    "l2norm": lambda x, eps: x / np.sqrt((x * x).sum(1, keepdims=True) + eps),
    "rmsnorm": lambda x, weight, eps: normalised(x, eps, False)[0] * weight,
    "layernorm": lambda x, weight, bias, eps: normalised(x, eps, True)[0] * weight + bias,
    "sum": lambda x: x.sum(1),
    "max": lambda x: x.max(1),
    "argmax": argmax,
    "topk": topk,
    "linear_scan": linear_scan,
    "dot": lambda a, b: (a * b).sum(keepdims=True),
    "transpose": lambda x: x.T,
    "attention": attention,
    "varlen_attention": varlen_attention,
    "paged_attention": paged_attention,
    "rope": rope,
    "cross_entropy": cross_entropy,
    "conv2d": conv2d,
    "fft": fft,
    "silu_backward": lambda x, grad_out: grad_out * silu_slope(x),
    "gelu_backward": lambda x, grad_out: grad_out * gelu_slope(x),
    "gelu_tanh_backward": lambda x, grad_out: grad_out * gelu_tanh_slope(x),
    "swiglu_backward": lambda a, b, grad_out: (
        grad_out * b * silu_slope(a),
        grad_out * a * sigmoid(a),
    ),
    "softmax_backward": lambda y, grad_out: y * (grad_out - (y * grad_out).sum(1, keepdims=True)),
    "rmsnorm_backward": norm_backward,
    "layernorm_backward": norm_backward,
    "attention_backward": attention_backward,
    "embedding_backward": embedding_backward,
    "cross_entropy_backward": cross_entropy_backward,
}


def decode(value):
    if not isinstance(value, dict):
        return value
    return np.array(value["values"].split(), dtype=float).reshape(value["shape"])


@pytest.fixture(scope="module")
def tasks():
    program = support.BUILD / "tests" / "test_references"
    lines = subprocess.run([program, "--dump"], capture_output=True, check=True).stdout.splitlines()
    return [{name: decode(value) for name, value in json.loads(line).items()} for line in lines]


def test_every_operator_has_a_definition_here(tasks):
    assert {task["op"] for task in tasks} == set(DEFINITIONS)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", DEFINITIONS)
def test_reference(op, tasks):
    for task in (task for task in tasks if task["op"] == op):
        outputs = [tensor["name"] for tensor in LISTED[op]["outputs"]]
        given = {n: v for n, v in task.items() if n not in ("op", *outputs)}
        if "shape" in inspect.signature(DEFINITIONS[op]).parameters:
            given["shape"] = task[outputs[0]].shape
        expected = DEFINITIONS[op](**given)
        expected = expected if isinstance(expected, tuple) else (expected,)
        for name, values in zip(outputs, expected, strict=True):
            assert task[name].shape == values.shape
            np.testing.assert_allclose(task[name], values, rtol=1e-11, atol=1e-11, equal_nan=True)
