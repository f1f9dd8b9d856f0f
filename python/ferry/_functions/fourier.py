"""The functions of `numpy.fft`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._array import FUNCTIONS, Array, node_of
from .._core import Node, call
from .._forms import A, B, dim, f
from .._nodes import replaced, sliced
from .elementwise import formula
from .shapes import padded, roll

# The power of the length by which a forward transform is scaled.
_NORMS = {None: 0.0, "backward": 0.0, "ortho": -0.5, "forward": -1.0}


def _resized(node: Node, axis: int, size: int) -> Node:
    own = node.shape[axis]
    return sliced(node, axis, range(size)) if size <= own else padded(node, axis, 0, size - own)


def _transform(name: str) -> Callable[..., Array]:
    def function(a: object, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
        node = node_of(a)
        axis = normalize_axis_index(axis, node.ndim)
        if n is None:
            n = 2 * (node.shape[axis] - 1) if name == "irfft" else node.shape[axis]
        if n < 1 or norm not in _NORMS:
            raise ValueError("a transform needs a length above 0, and the norm 'backward', 'ortho' or 'forward'")
        node = _resized(node, axis, n // 2 + 1 if name == "irfft" else n)
        shape = replaced(node.shape, axis, n // 2 + 1 if name == "rfft" else n)
        axes = replaced(tuple(range(node.ndim)), axis, node.ndim)
        result = Array(call(f(name, A, dim(node.ndim), dim(axis)), shape, [(node, axes)], whole=(axis,)))
        power = -_NORMS[norm] if name.startswith("i") else _NORMS[norm]
        return formula(A * B, result, float(n) ** power) if power else result

    return function


def _several(name: str, usual: tuple[int, ...] | None) -> Callable[..., Array]:
    def function(
        a: object, s: Sequence[int] | None = None, axes: Sequence[int] | None = usual, norm: str | None = None
    ) -> Array:
        x = Array(node_of(a))
        axes = range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes
        lengths = (
            [None] * len(axes) if s is None else [x.shape[i] if n == -1 else n for n, i in zip(s, axes, strict=True)]
        )
        steps = [(name.replace("r", ""), n, axis) for n, axis in zip(lengths[:-1], axes[:-1], strict=True)]
        steps.append((name, lengths[-1], axes[-1]))
        for kind, n, axis in steps if name == "irfft" else steps[::-1]:
            x = FUNCTIONS[f"fft.{kind}"](x, n, axis, norm)
        return x

    return function


def _shifting(sign: int) -> Callable[..., Array]:
    def function(x: Array, axes: int | Sequence[int] | None = None) -> Array:
        chosen = range(x.ndim) if axes is None else np.atleast_1d(axes).tolist()
        return roll(x, [sign * (x.shape[axis] // 2) for axis in chosen], chosen)

    return function


for _name in ("fft", "ifft", "rfft", "irfft"):
    FUNCTIONS[f"fft.{_name}"] = _transform(_name)
    FUNCTIONS[f"fft.{_name}2"] = _several(_name, (-2, -1))
    FUNCTIONS[f"fft.{_name}n"] = _several(_name, None)
FUNCTIONS.update({"fft.fftshift": _shifting(1), "fft.ifftshift": _shifting(-1)})
