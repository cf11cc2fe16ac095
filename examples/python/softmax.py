"""Two NumPy softmaxes. The second passes a test on uniform inputs, but is wrong."""

import numpy as np


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def softmax_from_zero(x):
    e = np.exp(x - x.max(-1, keepdims=True, initial=0))
    return e / e.sum(-1, keepdims=True)
