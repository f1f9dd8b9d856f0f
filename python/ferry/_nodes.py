"""NumPy's values and views as the engine's lazy nodes. Nodes never change, so arrays share them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._core import Call, Input, Node, Number, Pick, elementwise, lined_up, uniform, view
from ._forms import dim, f, plain

Shape = tuple[int, ...]
DType = np.dtype[Any]


class Stamp(NamedTuple):
    contents: str  # The engine's, of sizes and times of writing.
    inode: int
    ctime: int


@dataclass(eq=False, slots=True)
class Stored:
    """The place of an input that is in files. That of one in memory is its NumPy array."""

    name: str  # Its dataset's, without the group.
    keys: Mapping[str, Any]  # Of a job's input.
    integers: DType | None  # The stored type, if only missing values make floats of it.
    files: list[str]  # Those that it names, in the order in which they are joined.
    stamps: Mapping[str, Stamp]  # Of each file that it is read from, when it was opened.
    matches: Mapping[str, list[str]]  # The files that each of its patterns had then.
    is_complete: bool  # False if it lacks a part, as an aborted scan does.


def stored_of(node: Node) -> Stored | None:
    return node.place if isinstance(node, Input) and isinstance(node.place, Stored) else None


def data_of(node: Node) -> NDArray[Any] | None:
    return node.place if isinstance(node, Input) and isinstance(node.place, np.ndarray) else None


def stored_in(root: Node) -> Iterator[Stored]:
    """The datasets that it is made from."""
    return filter(None, map(stored_of, _core.in_order(root)))


@lru_cache(maxsize=256)
def name_of(dtype: DType) -> str:
    """The job's name for a type."""
    if dtype.name not in _core.dtypes:
        raise TypeError(f"ferry has no type {dtype}; its types are {', '.join(_core.dtypes)}")
    return dtype.name


def from_memory(data: NDArray[Any], copies: bool = False) -> Node:
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("ferry would lose the mask of a masked array; use its filled() first")
    dtype = np.dtype(name_of(data.dtype))
    if data.ndim == 0 or (data.size == 1 and copies):
        return broadcast(_core.number(data.item(), dtype), data.shape)
    own = data[(*(slice(0, 1) if stride == 0 else slice(None) for stride in data.strides), ...)]
    own = np.array(own, order="C") if copies else own
    return broadcast(_core.input(own.shape, dtype, (None,) * own.ndim, "array", True, own), data.shape)


def cast(node: Node, dtype: DTypeLike | None) -> Node:
    """It also ends a Python number's weakness. None keeps the type."""
    wanted = node.dtype if dtype is None else np.dtype(name_of(np.dtype(dtype)))
    if isinstance(node, Number) and node.is_weak:
        return from_memory(np.array(node.value, dtype=wanted))
    if wanted == node.dtype:
        return node
    if isinstance(node, Number) and np.can_cast(node.dtype, wanted, "same_kind"):
        with np.errstate(over="ignore"):
            return from_memory(np.array(node.value, node.dtype).astype(wanted))
    if (value := uniform(node)) is not None and node.shape:
        return broadcast(cast(value, wanted), node.shape)
    return elementwise(plain(name_of(wanted), 1), node)


def positions(length: int) -> Node:
    return _core.call(f("index", dim(0)), (length,), (), whole=(0,), dtype=np.dtype(np.int64))


def with_hints(node: Call, hints: tuple[str | None, ...]) -> Call:
    operands = list(zip(node.operands, node.axes, strict=True))
    return _core.call(node.form, node.shape, operands, node.whole, node.dtype, node.role, hints, node.along)


def replaced(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def transposed(node: Node, order: tuple[int, ...]) -> Node:
    picks = tuple(Pick(order.index(axis)) for axis in range(node.ndim))
    return view(node, tuple(node.shape[axis] for axis in order), picks)


def sliced(node: Node, axis: int, positions: range) -> Node:
    picks = tuple(Pick(i, positions.start, positions.step) if i == axis else Pick(i) for i in range(node.ndim))
    return view(node, replaced(node.shape, axis, len(positions)), picks)


def with_new_axes(node: Node, new: tuple[int, ...]) -> Node:
    """`new` are axes of the result."""
    kept = [axis for axis in range(node.ndim + len(new)) if axis not in new]
    shape = tuple(1 if axis in new else node.shape[kept.index(axis)] for axis in range(node.ndim + len(new)))
    return view(node, shape, tuple(Pick(axis) for axis in kept))


def broadcast(node: Node, shape: Shape) -> Node:
    if node.shape == shape:
        return node
    if np.broadcast_shapes(node.shape, shape) != shape:
        raise ValueError(f"cannot broadcast the shape {node.shape} to {shape}")
    return view(node, shape, tuple(Pick(axis) for axis in lined_up(node.shape, shape)))
