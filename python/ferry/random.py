"""Lazy random numbers. Each depends only on the seed and on its place, so give each array a seed of its own."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ._array import Array, node_of
from ._core import call, weak
from ._forms import A, B, dims, f
from ._functions.views import shape_of
from ._nodes import broadcast

Size = int | Sequence[int]


def _drawn(name: str, size: Size, seed: int) -> Array:
    shape = shape_of(size)
    axes = tuple(range(len(shape) or 1))
    return Array(
        call(f(name, *dims(axes), seed=A), shape or (1,), [(weak(operator.index(seed)), ())], whole=axes)
    ).reshape(shape)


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
    form = f("poisson", f("broadcast", A, *dims(axes)) if axes else A, seed=B)
    return Array(call(form, mean.shape, [(mean, axes), (weak(operator.index(seed)), ())], whole=axes))
