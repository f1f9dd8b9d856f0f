"""The strides that NumPy's arrays would have. No data lies so, but they decide whether a reshape is a view or a copy."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._indexing import runs_of_axes
from ._nodes import DType, Shape

Strides = tuple[int, ...]


def _slowest_first(strides: Strides) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


@lru_cache(maxsize=1024)
def dense_strides(shape: Shape, like: Strides | None = None) -> Strides:
    """In C order, or with the axes in the order of `like`."""
    strides = [0] * len(shape)
    stride = 1
    for axis in reversed(range(len(shape)) if like is None else _slowest_first(like)):
        strides[axis] = stride
        stride *= shape[axis]
    return tuple(strides)


def _that_count(shape: Shape, strides: Strides) -> list[int]:
    return [stride for length, stride in zip(shape, strides, strict=True) if length != 1]


def is_contiguous(shape: Shape, strides: Strides) -> bool:
    return _that_count(shape, strides) == _that_count(shape, dense_strides(shape))


def has_c_order(shape: Shape, strides: Strides) -> bool:
    """With or without gaps."""
    return all(abs(outer) > abs(inner) > 0 for outer, inner in pairwise(_that_count(shape, strides)))


def reshaped_strides(old: Shape, strides: Strides, new: Shape) -> Strides | None:
    """None if axes would be merged that do not follow each other in memory."""
    if 0 in old:
        return dense_strides(new)
    steps = _that_count(old, strides)
    before, after = (tuple(length for length in shape if length != 1) for shape in (old, new))
    found = []
    for own, others in runs_of_axes(before, after):
        if any(steps[outer] != steps[inner] * before[inner] for outer, inner in pairwise(own)):
            return None
        found += [steps[own[-1]] * math.prod(after[axis + 1 : others[-1] + 1]) for axis in others]
    return tuple(0 if length == 1 else found.pop(0) for length in new)


def miniature(shape: Shape, dtype: DType, strides: Strides) -> NDArray[Any]:
    """A few elements, whose axes lie in the same order."""
    small = [min(length, 3) for length in shape]
    order = _slowest_first(strides)
    data = np.ones([small[axis] if strides[axis] else 1 for axis in order], dtype)
    return np.broadcast_to(data.transpose([order.index(axis) for axis in range(len(shape))]), small)


def result_strides(shape: Shape, function: Callable[..., Any], args: Sequence[Any], keywords: Any) -> Strides:
    """For a result of `shape`, from what NumPy's `function` makes of miniatures. C order if it does not take those."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            like = function(*args, **keywords).strides
    except (TypeError, ValueError, IndexError):
        return dense_strides(shape)
    return dense_strides(shape, like if len(like) == len(shape) else None)
