"""kassay: is an optimised kernel right, and is it really faster?"""

from ._native import KassayError

__all__ = ["KassayError"]
