"""Right, with far less work: a row's distance to the mean, plus the mean of those."""

from torch import nn


class ModelNew(nn.Module):
    def forward(self, x):
        distances = (x - x.mean(0)).square().sum(-1)
        return distances + distances.mean()
