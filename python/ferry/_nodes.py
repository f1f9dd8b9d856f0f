"""What a lazy array is made of. Nodes never change, so arrays share them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
DType = np.dtype[Any]
PythonNumber = bool | int | float | complex
# For each axis of an operand, the number of a call's axis; None for one of length 1 that broadcasts.
Axes = tuple[int | None, ...]


@dataclass(eq=False, slots=True)
class Node:
    shape: Shape
    dtype: DType
    hints: tuple[str | None, ...]  # What a job should call each axis, if it can.

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Stamp(NamedTuple):
    contents: str  # The engine's, of sizes and times of writing.
    inode: int
    ctime: int


@dataclass(eq=False, slots=True)
class Stored(Node):
    name: str
    keys: Mapping[str, Any]  # Of a job's input.
    integers: DType | None  # The stored type, if only missing values make floats of it.
    files: list[str]  # Those that it names, in the order in which they are joined.
    stamps: Mapping[str, Stamp]  # Of each file that it is read from, when it was opened.
    matches: Mapping[str, list[str]]  # The files that each of its patterns had then.
    is_complete: bool  # False if it lacks a part, as an aborted scan does.


@dataclass(eq=False, slots=True)
class InMemory(Node):
    data: NDArray[Any]


@dataclass(eq=False, slots=True)
class Number(Node):
    value: PythonNumber
    is_weak: bool  # Whether it takes the type of the array that it meets.


class Pick(NamedTuple):
    """The positions `start + step * i`, where `i` runs along `axis`. Without an axis it is `start` alone."""

    axis: int | None
    start: int = 0
    step: int = 1

    def through(self, picks: Sequence[Pick]) -> Pick:
        """For a view of its view, which has `picks`."""
        if self.axis is None:
            return self
        outer = picks[self.axis]
        return Pick(outer.axis, self.start + self.step * outer.start, self.step * outer.step)


@dataclass(eq=False, slots=True)
class View(Node):
    """Slices, transposes and broadcasts."""

    base: Node
    picks: tuple[Pick, ...]  # For each axis of the base.


@dataclass(eq=False, slots=True)
class Call(Node):
    """A function of `compute`. Its axes are numbered: the result's first, and then those that it removes.

    In `formula`, `{0}` is an operand, `{d0}` an axis's dim, `{p0}` the position along an axis of the result, and
    `{made}` a dim whose length the job finds.
    """

    formula: str
    operands: tuple[Node, ...]
    axes: tuple[Axes, ...]
    whole: frozenset[int]  # The axes of the result of which no part can be computed alone.


@dataclass(eq=False, slots=True)
class Elementwise(Call):
    pass


@dataclass(eq=False, slots=True)
class Reduction(Call):
    """Of its first operand."""


@dataclass(eq=False, slots=True)
class Regrouped(Call):
    """A reshape of its operand."""


@dataclass(eq=False, slots=True)
class Windows(Call):
    """NumPy's `sliding_window_view`."""

    along: tuple[int, ...]


@dataclass(eq=False, slots=True)
class Padded(Node):
    base: Node
    axis: int
    before: int
    mode: str
    fill: Node | None


@dataclass(eq=False, slots=True)
class Joined(Node):
    parts: tuple[Node, ...]
    axis: int


@dataclass(eq=False, slots=True)
class Assigned(Node):
    """`base`, with `value` at the rising positions `regions`. `merged` is the same, for parts that have some of both."""

    base: Node
    regions: tuple[range, ...]
    value: Node
    merged: Node


def stored_in(root: Node) -> Iterator[Stored]:
    """The datasets that it is made from."""
    seen = {root}
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, Stored):
            yield node
        for value in (getattr(node, field.name) for field in fields(node)):
            found = {x for x in (value if isinstance(value, tuple) else (value,)) if isinstance(x, Node)} - seen
            seen |= found
            stack.extend(found)


def replaced(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def view(base: Node, shape: Shape, picks: tuple[Pick, ...]) -> Node:
    if isinstance(base, View):
        picks = tuple(pick.through(picks) for pick in base.picks)
        base = base.base
    if shape == base.shape and all(pick == (axis, 0, 1) for axis, pick in enumerate(picks)):
        return base
    hints = {pick.axis: hint for pick, hint in zip(picks, base.hints, strict=True)}
    return View(shape, base.dtype, tuple(hints.get(axis) for axis in range(len(shape))), base, picks)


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


def lined_up(own: Shape, shape: Shape, first: int = 0) -> Axes:
    """The axes of an operand that broadcasts to `shape`, which starts at the axis `first`."""
    extra = len(shape) - len(own)
    return tuple(first + extra + i if length == shape[extra + i] else None for i, length in enumerate(own))


def broadcast(node: Node, shape: Shape) -> Node:
    if np.broadcast_shapes(node.shape, shape) != shape:
        raise ValueError(f"cannot broadcast the shape {node.shape} to {shape}")
    return view(node, shape, tuple(Pick(axis) for axis in lined_up(node.shape, shape)))
