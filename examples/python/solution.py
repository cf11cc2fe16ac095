"""A solution of problem.py."""

import torch
from torch import nn


class ModelNew(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = nn.Linear(features, features)

    def forward(self, x):
        logits = torch.addmm(self.linear.bias, x, self.linear.weight.T)
        return (logits - logits.logsumexp(1, keepdim=True)).exp()
