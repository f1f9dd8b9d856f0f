"""NumPy's indexing and reshaping, on nodes."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from types import EllipsisType

import numpy as np

from ._core import (
    Call,
    Node,
    Number,
    Pick,
    Role,
    View,
    axes_without,
    call,
    elementwise,
    lined_up,
    reduction,
    view,
    weak,
)
from ._evaluation import evaluate
from ._forms import FOUND, A, B, along, dim, dims, f, keyword, operand, position
from ._integers import integer_type
from ._nodes import Shape, broadcast, cast, data_of, from_memory, sliced, stored_of, transposed, with_hints

Item = int | slice | None | EllipsisType | Node


def known_values(node: Node) -> np.ndarray | None:
    """Of a node that only wraps memory."""
    if isinstance(node, Number):
        return np.array(node.value, node.dtype)
    if (data := data_of(node)) is not None:
        return data
    if not isinstance(node, View) or (base := known_values(node.base)) is None:
        return None
    grid = np.indices(node.shape, sparse=True)
    at = tuple(pick.start + (0 if pick.axis is None else pick.step * grid[pick.axis]) for pick in node.picks)
    return np.broadcast_to(base[at], node.shape)


def checked(index: Node, size: int, axis: int) -> Node:
    """Positions from 0. Those of a lazy array are looked at now, so that a wrong one is an IndexError."""
    if integer_type(index) is None or index.dtype == bool:
        raise IndexError(f"an index must be of integers or booleans, not of {index.dtype}")
    if 0 in index.shape:
        return cast(index, np.int64)
    source = index.base if isinstance(index, View) else index
    if isinstance(source, Call) and source.form.text in ("argsort", "argmin", "argmax"):
        among = [item.index for item in source.form.items[1:]]
        if (
            len(among) == 1
            and among[0] in source.axes[0]
            and source.operands[0].shape[source.axes[0].index(among[0])] <= size
        ):
            return index
    values = known_values(index)
    everything = tuple(range(index.ndim))
    low, high = (
        evaluate([reduction(name, index, everything) for name in ("nanmin", "nanmax")], {})
        if values is None
        else (values.min(), values.max())
    )
    low, high = low.item(), high.item()
    if low < -size or high >= size:
        wrong = int(low if low < -size else high)
        raise IndexError(f"index {wrong} is out of bounds for axis {axis} with size {size}")
    if values is not None:
        return from_memory(np.asarray(values.astype(np.int64) % size))
    index = cast(index, np.int64)
    return elementwise(f("where", A < 0, A + B, A), index, weak(size)) if low < 0 else index


def _lacks_a_part(node: Node) -> bool:
    stored = stored_of(node.base if isinstance(node, View) else node)
    return stored is not None and not stored.is_complete


def _narrowed(node: Node, axis: int, index: Node) -> tuple[Node, Node]:
    """`take` counts as a use of its whole axis. This leaves it the evenly spaced positions that hold those of `index`."""
    if (values := known_values(index)) is None:
        return node, index
    first = int(values.min())
    step = int(np.gcd.reduce((values - first).ravel())) or 1
    return sliced(node, axis, range(first, int(values.max()) + 1, step)), from_memory(
        np.asarray((values - first) // step)
    )


def gathered(node: Node, axes: Sequence[int], indices: Sequence[Node], at: int, clips: bool = False) -> Node:
    """The indices broadcast together, and their axes go before the axis `at` of those that are left.

    They lie within their axes, unless it `clips` them.
    """
    try:
        block = np.broadcast_shapes(*(index.shape for index in indices))
    except ValueError:
        shapes = " ".join(str(index.shape) for index in indices)
        raise IndexError(f"indexing arrays could not be broadcast together with shapes {shapes}") from None
    kept = [length for axis, length in enumerate(node.shape) if axis not in axes]
    shape = (*kept[:at], *block, *kept[at:])
    if 0 in shape:
        return full(shape, node.dtype)
    if not clips and _lacks_a_part(node):
        indices = list(indices)
        for i, axis in enumerate(axes):
            node, indices[i] = _narrowed(node, axis, indices[i])
    own = tuple(axis if axis < at else axis + len(block) for axis in axes_without(node.ndim, tuple(axes)))
    keywords = [along(own[axis], operand(i)) for i, axis in enumerate(axes, 1)]
    keywords += [keyword("mode", "edge")] if clips else []
    lined = [(index, lined_up(index.shape, block, at)) for index in indices]
    result = call(f("take", A, *keywords), shape, [(node, own), *lined], dtype=node.dtype)
    if len(axes) == len(block) == 1:
        return with_hints(result, (*result.hints[:at], node.hints[axes[0]], *result.hints[at + 1 :]))
    return result


def full(shape: Shape, dtype: np.dtype) -> Node:
    return broadcast(from_memory(np.zeros((), dtype)), shape)


def places(mask: Node) -> list[Node]:
    """NumPy's `nonzero`. A lazy mask is counted now, for the result's shape."""
    if (values := known_values(mask)) is not None:
        return [from_memory(np.ascontiguousarray(found)) for found in np.nonzero(values)]
    everything = tuple(range(mask.ndim))
    count = int(evaluate([reduction("sum", mask, everything)], {})[0])
    axes = tuple(range(1, mask.ndim + 1))
    kept = [f("compress", f("index", dim(axis)), *dims(axes), where=A, into=dim(FOUND)) for axis in axes]
    forms = [f("take", each, along(FOUND, position(0))) for each in kept]
    return [call(form, (count,), [(mask, axes)], dtype=np.dtype(np.int64)) for form in forms]


def _width(item: Item) -> int:
    if isinstance(item, Node) and item.dtype == bool:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _spelt_out(items: Sequence[Item], ndim: int) -> list[Item]:
    """With a slice for each axis that is left out. An ellipsis stays, since it parts the arrays on its two sides."""
    used = sum(map(_width, items))
    dots = [i for i, item in enumerate(items) if item is ...]
    if len(dots) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > ndim:
        raise IndexError(f"too many indices for array: array is {ndim}-dimensional, but {used} were indexed")
    at = dots[0] if dots else len(items)
    return [*items[:at], *[slice(None)] * (ndim - used), *items[at:]]


def _position(item: int, size: int, axis: int) -> int:
    if not -size <= item < size:
        raise IndexError(f"index {item} is out of bounds for axis {axis} with size {size}")
    return item % size


def split_index(node: Node, items: Sequence[Item]) -> tuple[Node, dict[int, Node], int]:
    """The view that leaves whole each axis that an array indexes; those arrays by its axes; and `gathered`'s `at`."""
    items = _spelt_out(items, node.ndim)
    shape: list[int] = []
    picks: list[Pick] = []
    indices: dict[int, Node] = {}
    advanced: list[tuple[int, int]] = []  # Each array's or integer's place in the key, and in `shape`.
    for number, item in enumerate(items):
        axis = len(picks)
        if isinstance(item, int | Node):
            advanced.append((number, len(shape)))
        if item is None:
            shape.append(1)
        elif isinstance(item, slice):
            at = range(*item.indices(node.shape[axis]))
            picks.append(Pick(len(shape), at.start if at else 0, at.step if len(at) > 1 else 1))
            shape.append(len(at))
        elif isinstance(item, int):
            picks.append(Pick(None, _position(item, node.shape[axis], axis)))
        elif isinstance(item, Node):
            if item.dtype == bool and (item.ndim == 0 or item.shape != node.shape[axis : axis + item.ndim]):
                raise IndexError(f"a mask of shape {item.shape} does not suit axis {axis} of the shape {node.shape}")
            for index in places(item) if item.dtype == bool else [checked(item, node.shape[axis], axis)]:
                indices[len(shape)] = index
                shape.append(node.shape[len(picks)])
                picks.append(Pick(len(shape) - 1))
    are_adjacent = indices and advanced[-1][0] - advanced[0][0] == len(advanced) - 1
    return view(node, tuple(shape), tuple(picks)), indices, advanced[0][1] if are_adjacent else 0


def indexed(node: Node, items: Sequence[Item]) -> Node:
    node, indices, at = split_index(node, items)
    return gathered(node, list(indices), list(indices.values()), at) if indices else node


def runs_of_axes(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold as many elements in both shapes."""
    groups = []
    i = j = 0
    while i < len(old):
        own, others = [i], [j]
        while (difference := math.prod(old[k] for k in own) - math.prod(new[k] for k in others)) != 0:
            run = own if difference < 0 else others
            run.append(run[-1] + 1)
        groups.append((own, others))
        i, j = own[-1] + 1, others[-1] + 1
    return groups


def resolved(wanted: Sequence[int], size: int) -> Shape:
    """With a length in place of -1."""
    known = math.prod(length for length in wanted if length != -1)
    shape = tuple(size // known if length == -1 and known else length for length in wanted)
    if list(wanted).count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"cannot reshape array of size {size} into shape {tuple(wanted)}")
    return shape


def reshaped(node: Node, wanted: Sequence[int]) -> Node:
    shape = resolved(wanted, math.prod(node.shape))
    if 0 in shape:
        return full(shape, node.dtype)
    node = node.operands[0] if isinstance(node, Call) and node.role is Role.RESHAPE and node.shape != shape else node
    node = indexed(node, [0 if length == 1 else slice(None) for length in node.shape])
    new = tuple(length for length in shape if length != 1)
    if new != node.shape:
        node = _regrouped(node, new)
    return indexed(node, [None if length == 1 else slice(None) for length in shape])


def _regrouped(node: Node, shape: Shape) -> Node:
    axes: list[int] = []
    keywords = []
    for own, others in runs_of_axes(node.shape, shape):
        if len(own) == len(others) == 1:
            axes.append(others[0])
            continue
        strides = [math.prod(shape[axis + 1 : others[-1] + 1]) for axis in others]
        terms = [
            position(axis) * stride if stride > 1 else position(axis)
            for axis, stride in zip(others, strides, strict=True)
        ]
        flat = reduce(operator.add, terms)
        for axis in own:
            stride = math.prod(node.shape[axis + 1 : own[-1] + 1])
            place = flat // stride if stride > 1 else flat
            axes.append(len(shape) + axis)
            keywords.append(along(axes[-1], place % node.shape[axis] if axis != own[0] else place))
    return call(f("take", A, *keywords), shape, [(node, axes)], dtype=node.dtype, role=Role.RESHAPE)


def moved(node: Node, sources: Sequence[int], destinations: Sequence[int]) -> Node:
    order = [axis for axis in range(node.ndim) if axis not in sources]
    for destination, source in sorted(zip(destinations, sources, strict=True)):
        order.insert(destination, source)
    return transposed(node, tuple(order))
