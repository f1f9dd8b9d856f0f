"""Lazy random numbers. Each depends only on the seed and on its place, so give each array a seed of its own."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ._array import Array, node_of
from ._calls import call, dims_of, weak
from ._functions.views import shape_of
from ._nodes import broadcast

Size = int | Sequence[int]


def _drawn(name: str, size: Size, seed: int) -> Array:
    shape = shape_of(size)
    axes = tuple(range(len(shape) or 1))
    text = f"{name}({dims_of(axes, axes)}, seed={{0}})"
    return Array(call(text, shape or (1,), (weak(operator.index(seed)), ()), whole=axes)).reshape(shape)


def random(size: Size, *, seed: int) -> Array:
    """Uniform in [0, 1)."""
    return _drawn("random", size, seed)


def normal(loc: object = 0.0, scale: object = 1.0, *, size: Size, seed: int) -> Array:
    result: Array = _drawn("normal", size, seed) * scale + loc
    return Array(broadcast(result._node, shape_of(size)))


def poisson(lam: object, size: Size | None = None, *, seed: int) -> Array:
    mean = node_of(lam)
    mean = mean if size is None else broadcast(mean, shape_of(size))
    axes = tuple(range(mean.ndim))
    text = f"poisson(broadcast({{0}}, {dims_of(axes, axes)}), seed={{1}})" if axes else "poisson({0}, seed={1})"
    return Array(call(text, mean.shape, (mean, axes), (weak(operator.index(seed)), ()), whole=axes))
