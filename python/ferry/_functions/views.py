"""Functions whose result shares its elements with their argument, wherever NumPy's does."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._array import FUNCTIONS, Array, implements, node_of
from .._core import Node
from .._indexing import full, indexed, moved, reshaped, resolved
from .._layouts import is_contiguous
from .._nodes import Shape, broadcast, positions, transposed, with_new_axes
from .._views import Elements

Axis = int | Sequence[int]


def shape_of(shape: Any) -> Shape:
    return tuple(map(operator.index, shape)) if np.iterable(shape) else (operator.index(shape),)


def _lazy(a: object) -> Array:
    return a if isinstance(a, Array) else Array(node_of(a))


def strided(a: object, function: Callable[[Node], Node]) -> Array:
    """`function` only slices, transposes and broadcasts."""
    x = _lazy(a)
    return x._viewed(x._elements.strided(function(x._elements.blank())))


def _read_only(x: Array) -> Array:
    x._elements.is_writeable = False
    return x


def _is_fortran(order: str) -> bool:
    if order not in ("C", "F"):
        raise TypeError(f"ferry takes the order 'C' or 'F', not '{order}'")
    return order == "F"


@implements("reshape")
def reshape(a: object, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if _is_fortran(order):
        return reshape(transpose(a), shape_of(shape)[::-1], copy=copy).T
    x = _lazy(a)
    shape = resolved(shape_of(shape), x.size)
    if not copy and (elements := x._elements.reshaped(shape)):
        return x._viewed(elements)
    if copy is False:
        raise ValueError(f"this array cannot get the shape {shape} without a copy")
    return Array.owning(reshaped(x._node, shape))


@implements("ravel")
def ravel(a: object, order: str = "C") -> Array:
    x = transpose(a) if _is_fortran(order) else _lazy(a)
    return reshape(x, -1, copy=not is_contiguous(x.shape, x._elements.strides))


@implements("transpose", "permute_dims")
def transpose(a: object, axes: Sequence[int] | None = None) -> Array:
    x = _lazy(a)
    order = tuple(range(x.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError("axes don't match array")
    return strided(x, lambda node: transposed(node, order))


@implements("moveaxis")
def moveaxis(a: object, source: Axis, destination: Axis) -> Array:
    return strided(a, lambda node: moved(node, *(normalize_axis_tuple(x, node.ndim) for x in (source, destination))))


@implements("swapaxes")
def swapaxes(a: object, axis1: int, axis2: int) -> Array:
    x = _lazy(a)
    i, j = normalize_axis_tuple((axis1, axis2), x.ndim, allow_duplicate=True)
    return transpose(x, [{i: j, j: i}.get(axis, axis) for axis in range(x.ndim)])


FUNCTIONS["matrix_transpose"] = lambda x: swapaxes(x, -1, -2)


@implements("expand_dims")
def expand_dims(a: object, axis: Axis = 0) -> Array:
    return strided(a, lambda node: with_new_axes(node, normalize_axis_tuple(axis, node.ndim + np.size(axis))))


def at_least(ndim: int, a: object) -> Array:
    x = _lazy(a)
    new = (0, 2) if (ndim, x.ndim) == (3, 1) else (2,) if (ndim, x.ndim) == (3, 2) else range(ndim - x.ndim)
    return expand_dims(x, tuple(new))


def _each_at_least(ndim: int) -> Callable[..., Any]:
    return lambda *arrays: at_least(ndim, *arrays) if len(arrays) == 1 else tuple(at_least(ndim, x) for x in arrays)


FUNCTIONS.update({f"atleast_{ndim}d": _each_at_least(ndim) for ndim in (1, 2, 3)})


@implements("squeeze")
def squeeze(a: object, axis: Axis | None = None) -> Array:
    x = _lazy(a)
    ones = [i for i, length in enumerate(x.shape) if length == 1]
    removed = ones if axis is None else normalize_axis_tuple(axis, x.ndim)
    if not set(removed) <= set(ones):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return strided(x, lambda node: indexed(node, [0 if i in removed else slice(None) for i in range(node.ndim)]))


@implements("broadcast_to")
def broadcast_to(array: object, shape: Any) -> Array:
    return _read_only(strided(array, lambda node: broadcast(node, shape_of(shape))))


@implements("broadcast_arrays")
def broadcast_arrays(*arrays: object) -> tuple[Array, ...]:
    given = [_lazy(array) for array in arrays]
    shape = np.broadcast_shapes(*(x.shape for x in given))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in given)


@implements("flip")
def flip(m: object, axis: Axis | None = None) -> Array:
    x = _lazy(m)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


FUNCTIONS.update(flipud=lambda m: flip(m, 0), fliplr=lambda m: flip(m, 1))


@implements("rot90")
def rot90(m: object, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    x = _lazy(m)
    i, j = normalize_axis_tuple(axes, x.ndim)
    for _ in range(k % 4):
        x = swapaxes(flip(x, j), i, j)
    return x.view()


@implements("array_split")
def array_split(ary: object, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    x = _lazy(ary)
    axis = normalize_axis_index(axis, x.ndim)
    if np.ndim(indices_or_sections):
        borders = np.asarray(indices_or_sections).tolist()
    elif (count := int(indices_or_sections)) > 0:
        length, longer = divmod(x.shape[axis], count)
        borders = [i * length + min(i, longer) for i in range(1, count)]
    else:
        raise ValueError("the number of sections must be above 0")
    return [x[(*[slice(None)] * axis, slice(*ends))] for ends in pairwise([None, *borders, None])]


@implements("split")
def split(ary: object, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError("array split does not result in an equal division")
    return parts


FUNCTIONS["vsplit"] = lambda ary, indices_or_sections: split(ary, indices_or_sections, 0)
FUNCTIONS["hsplit"] = lambda ary, indices_or_sections: split(ary, indices_or_sections, int(np.ndim(ary) > 1))
FUNCTIONS["dsplit"] = lambda ary, indices_or_sections: split(ary, indices_or_sections, 2)
FUNCTIONS["unstack"] = lambda x, *, axis=0: tuple(moveaxis(x, axis, 0))


@implements("diagonal")
def diagonal(a: object, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    x = moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    size = min(x.shape[-2:])
    return Array(x[..., :size, :size]._elements.diagonal(positions(size)))


@implements("sliding_window_view")
def sliding_window_view(x: object, window_shape: Any, axis: Axis | None = None) -> Array:
    given = _lazy(x)
    along = tuple(range(given.ndim)) if axis is None else normalize_axis_tuple(axis, given.ndim)
    lengths = shape_of(window_shape)
    if len(lengths) != len(along) or not all(0 < n <= given.shape[i] for n, i in zip(lengths, along, strict=True)):
        raise ValueError(f"windows of {lengths} do not suit the axes {along} of the shape {given.shape}")
    return Array(given._elements.windows(along, lengths))


@implements("real")
def real(val: object) -> Array:
    x = _lazy(val)
    return x._viewed(x._elements.part("real")) if x.dtype.kind == "c" else x


@implements("imag")
def imag(val: object) -> Array:
    x = _lazy(val)
    if x.dtype.kind == "c":
        return x._viewed(x._elements.part("imag"))
    return _read_only(x._viewed(Elements(full(x.shape, x.dtype))))
