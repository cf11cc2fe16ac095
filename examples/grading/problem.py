"""A problem in KernelBench's format: the mean of each row's squared distances to all rows."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return (x[:, None] - x[None]).square().sum(-1).mean(-1)


rows = 128
features = 64


def get_inputs():
    return [torch.rand(rows, features)]


def get_init_inputs():
    return []
