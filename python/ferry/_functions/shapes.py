"""Functions that only move elements, into a new array."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from .. import _core
from .._array import FUNCTIONS, Array, implements, node_of
from .._core import Node, call, lined_up
from .._forms import A, B, along, f
from .._groups import by_groups
from .._indexing import checked, full, gathered, indexed, places, reshaped
from .._integers import as_integers
from .._layouts import is_contiguous
from .._nodes import broadcast, cast, from_memory, positions, replaced, sliced, with_new_axes
from .elementwise import formula
from .views import Axis, at_least, expand_dims, ravel, shape_of


def _line(a: object, axis: int | None) -> tuple[Node, int]:
    """No axis means along the flattened array."""
    node = node_of(a)
    return (reshaped(node, [-1]), 0) if axis is None else (node, normalize_axis_index(axis, node.ndim))


FUNCTIONS.update(shape=lambda a: a.shape, ndim=lambda a: a.ndim)


@implements("copy")
def copy(a: object, order: str = "K") -> Array:
    return Array.owning(node_of(a))


def padded(node: Node, axis: int, before: int, after: int, mode: str = "constant", fill: Any = 0) -> Node:
    if min(before, after) < 0:
        raise ValueError("a padding cannot be negative")
    if before == after == 0:
        return node
    shape = replaced(node.shape, axis, before + node.shape[axis] + after)
    value = from_memory(np.array(np.asarray(fill).item(), node.dtype)) if mode == "constant" else None
    if node.shape[axis] > 0:
        return _core.padded([node] if value is None else [node, value], shape, axis, before, mode)
    if value is None:
        raise ValueError(f"an empty axis cannot be padded in the mode '{mode}'")
    return broadcast(value, shape)


@implements("pad")
def pad(array: object, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise TypeError(f"ferry pads in the modes constant, edge, wrap, reflect and symmetric, not '{mode}'")
    node = node_of(array)
    shape = node.shape
    widths = np.broadcast_to(pad_width, (node.ndim, 2)).tolist()
    for axis, (first, last) in enumerate(np.broadcast_to(constant_values, (node.ndim, 2))):
        before, after = map(operator.index, widths[axis])
        if np.array_equal(first, last, equal_nan=True):
            node = padded(node, axis, before, after, mode, first)
        else:
            node = padded(padded(node, axis, before, 0, mode, first), axis, 0, after, mode, last)
    strides = array._elements.strides if isinstance(array, Array) else ()
    is_fortran = strides and is_contiguous(shape[::-1], strides[::-1]) and not is_contiguous(shape, strides)
    return Array.owning(node, tuple(range(node.ndim)) if is_fortran else None)


@implements("roll")
def roll(a: object, shift: Any, axis: Axis | None = None) -> Array:
    node = node_of(a)
    if axis is None:
        return Array(reshaped(roll(ravel(a), shift, 0)._node, node.shape))
    axes = normalize_axis_tuple(axis, node.ndim, allow_duplicate=True)
    for distance, i in np.broadcast(shift, axes):
        if size := node.shape[i]:
            node = sliced(padded(node, int(i), int(distance) % size, 0, "wrap"), int(i), range(size))
    return Array(node)


@implements("diff")
def diff(a: object, n: int = 1, axis: int = -1) -> Array:
    if n == 0 and isinstance(a, Array):
        return a
    node, axis = _line(a, axis)
    if n < 0:
        raise ValueError(f"the order of a difference cannot be {n}")
    for _ in range(n):
        at = range(node.shape[axis])
        ends = (Array(sliced(node, axis, part or range(0))) for part in (at[1:], at[:-1]))
        node = node_of(formula(A != B if node.dtype == bool else A - B, *ends))
    return Array(node)


@implements("concatenate", "concat")
def concatenate(arrays: Iterable[object], axis: int | None = 0, *, dtype: DTypeLike | None = None) -> Array:
    lines = [_line(array, axis) for array in arrays]
    if not lines:
        raise ValueError("need at least one array to concatenate")
    first, axis = lines[0]
    shapes = [node.shape for node, _ in lines]
    if any(len(shape) != first.ndim or replaced(shape, axis, 0) != replaced(first.shape, axis, 0) for shape in shapes):
        raise ValueError(f"the shapes {shapes} may differ only along the axis {axis}")
    common = np.result_type(*{node.dtype for node, _ in lines}) if dtype is None else np.dtype(dtype)
    if not all(np.can_cast(node.dtype, common, "same_kind") for node, _ in lines):
        raise TypeError(f"cannot cast the arrays to {common} with the rule 'same_kind'")
    parts = tuple(cast(node, common) for node, _ in lines if node.shape[axis])
    shape = replaced(first.shape, axis, sum(part.shape[axis] for part in parts))
    if len(parts) <= 1:
        return Array(parts[0] if parts else full(shape, common))
    return Array(by_groups(parts, axis) or _core.joined(parts, shape, first.hints, axis))


@implements("stack")
def stack(arrays: Iterable[object], axis: int = 0, *, dtype: DTypeLike | None = None) -> Array:
    return concatenate([expand_dims(array, axis) for array in arrays], axis, dtype=dtype)


@implements("hstack")
def hstack(tup: Iterable[object]) -> Array:
    arrays = [at_least(1, x) for x in tup]
    return concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


FUNCTIONS["vstack"] = lambda tup: concatenate([at_least(2, x) for x in tup])


@implements("take")
def take(a: object, indices: object, axis: int | None = None, *, mode: str = "raise") -> Array:
    node, axis = _line(a, axis)
    index = node_of(indices)
    index = cast(index, np.int64) if index.dtype == bool or 0 in index.shape else index
    if mode == "wrap":
        index = node_of(formula(f("int64", A) % B, Array(index), node.shape[axis]))
    elif mode == "raise":
        index = checked(index, node.shape[axis], axis)
    elif mode == "clip":
        index = as_integers(index)
    else:
        raise ValueError(f"the mode is 'raise', 'wrap' or 'clip', not '{mode}'")
    return Array(gathered(node, [axis], [index], axis, clips=mode == "clip"))


@implements("take_along_axis")
def take_along_axis(arr: object, indices: object, axis: int | None = -1) -> Array:
    node, axis = _line(arr, axis)
    index = checked(node_of(indices), node.shape[axis], axis)
    if index.ndim != node.ndim:
        raise ValueError("the indices need as many axes as the array")
    shape = np.broadcast_shapes(replaced(node.shape, axis, 1), index.shape)
    node = broadcast(node, replaced(shape, axis, node.shape[axis]))
    form = f("take", A, along(node.ndim, B))
    axes = replaced(tuple(range(node.ndim)), axis, node.ndim)
    return Array(call(form, shape, [(node, axes), (index, lined_up(index.shape, shape))], dtype=node.dtype))


@implements("nonzero")
def nonzero(a: object) -> tuple[Array, ...]:
    mask = cast(node_of(a), bool)
    if not mask.ndim:
        raise ValueError("nonzero needs an array with an axis")
    return tuple(map(Array, places(mask)))


@implements("compress")
def compress(condition: object, a: object, axis: int | None = None) -> Array:
    node, axis = _line(a, axis)
    mask = cast(node_of(condition), bool)
    if mask.ndim != 1 or mask.shape[0] > node.shape[axis]:
        raise ValueError("the condition needs one axis, no longer than the array's")
    return Array(indexed(sliced(node, axis, range(mask.shape[0])), [*[slice(None)] * axis, mask]))


@implements("repeat")
def repeat(a: object, repeats: Any, axis: int | None = None) -> Array:
    node, axis = _line(a, axis)
    size = node.shape[axis]
    if np.ndim(repeats):
        return take(Array(node), np.repeat(np.arange(size), np.asarray(repeats)), axis)
    if repeats < 0:
        raise ValueError("the number of repeats cannot be negative")
    return take(Array(node), Array(positions(size * int(repeats))) // int(repeats), axis, mode="clip")


@implements("tile")
def tile(a: object, reps: Any) -> Array:
    counts = shape_of(reps)
    node = node_of(a)
    node = with_new_axes(node, tuple(range(len(counts) - node.ndim)))
    for axis, count in enumerate(counts, node.ndim - len(counts)):
        size = node.shape[axis]
        node = padded(node, axis, 0, size * (count - 1), "wrap") if count else sliced(node, axis, range(0))
    return Array(node)
