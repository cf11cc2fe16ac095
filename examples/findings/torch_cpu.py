"""Faults of PyTorch's CPU operators that docs/findings.md describes. Needs only torch."""

import torch
import torch.nn.functional as F

row = torch.arange(18, dtype=torch.int8).reshape(18, 1).T
one = torch.ones(1, 1, dtype=torch.int8)
print("_int_mm, should be 0 to 17:", torch._int_mm(one, row).tolist())

print("gelu, should be inf:", F.gelu(torch.full((2,), torch.inf)).tolist())

query, keys = torch.full((1, 1, 1, 2), torch.nan), torch.ones(1, 1, 2, 2)
print("attention, should be nan:", F.scaled_dot_product_attention(query, keys, keys).tolist())

logits = torch.zeros(65536, dtype=torch.float16)
print("log_softmax, should be -11.09:", logits.log_softmax(0)[0].item())

torch.set_num_threads(2)
terms = torch.zeros(65536, dtype=torch.bfloat16)
terms[0], terms[1], terms[-1] = 256, 1, -256
print("sum, should be 1:", terms.sum().item())

small = torch.tensor(4e-4, dtype=torch.float16, requires_grad=True)
(small.rsqrt() / 4).backward()
print("rsqrt's gradient, should be about -15621:", small.grad.item())

for dtype in (torch.float16, torch.bfloat16):
    word = torch.zeros(1, 1, dtype=dtype, requires_grad=True)
    F.embedding(torch.zeros(3000, dtype=torch.long), word).sum().backward()
    print("embedding's gradient, should be about 3000:", word.grad.item())

flat = torch.ones(1, 4, dtype=torch.float16)
weight = torch.ones(4, dtype=torch.float16, requires_grad=True)
F.layer_norm(flat, (4,), weight, eps=1e-12).sum().backward()
print("layer_norm's weight gradient, should be 0:", weight.grad.tolist())

around = torch.full((129,), torch.nan, dtype=torch.bfloat16)
pixel = around[64:65].fill_(1).view(1, 1, 1, 1)
filters = torch.ones(16, 1, 1, 1, dtype=torch.bfloat16, requires_grad=True)
F.conv2d(pixel, filters, stride=2).sum().backward()
print("conv2d's weight gradient, should be 1:", filters.grad[0].item())

row, filters = torch.ones(1, 1, 1, 5).bfloat16(), torch.ones(129, 1, 1, 1).bfloat16()
print("conv2d's wrong outputs, should be 0:", (F.conv2d(row, filters) != 1).sum().item())

for length in (32771, 32772, 32776):
    signal = torch.randn(length, dtype=torch.complex64)
    exact = torch.fft.fft(signal.cdouble())
    error = (torch.fft.fft(signal) - exact).abs().max() / exact.std()
    print(f"fft's error at {length}, should be about 1e-6: {error:.1e}")
