"""NumPy's views. Arrays that would share memory share a buffer, which holds the node that they are all read from."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from . import _core
from ._assignment import assigned, assigned_at
from ._core import Node, Pick, View, elementwise, view, windows
from ._forms import A, B, f
from ._indexing import gathered, reshaped
from ._layouts import Strides, dense_strides, reshaped_strides
from ._nodes import Shape


class _Strided(NamedTuple):
    """Any number of slices, transposes and broadcasts in a row."""

    shape: Shape
    picks: tuple[Pick, ...]

    def read(self, base: Node) -> Node:
        return view(base, self.shape, self.picks)

    def write(self, base: Node, value: Node) -> Node:
        return assigned(base, self.picks, value)


class _Mapped(NamedTuple):
    read: Callable[[Node], Node]
    write: Callable[[Node, Node], Node] | None = None  # From the base and the view's new values, the base's.


_Step = _Strided | _Mapped


@dataclass(eq=False, slots=True)
class _Buffer:
    node: Node


class Elements:
    """An array's way to its values: a buffer, and the steps that lead from that to the array."""

    __slots__ = ("_buffer", "_node", "_seen", "_steps", "dtype", "is_writeable", "shape", "strides")

    def __init__(self, node: Node) -> None:
        """With a buffer of their own."""
        self.shape = node.shape
        self.dtype = node.dtype
        self.strides = dense_strides(node.shape)  # Those that NumPy's array would have, in elements.
        self.is_writeable = True
        self._buffer = _Buffer(node)
        self._steps: tuple[_Step, ...] = ()
        self._node = self._seen = node  # The values, as they were when the buffer held `_seen`.

    @property
    def is_view(self) -> bool:
        return bool(self._steps)

    @property
    def node(self) -> Node:
        if self._seen is not self._buffer.node:
            node = seen = self._buffer.node
            for step in self._steps:
                node = step.read(node)
            self._node, self._seen = node, seen
        return self._node

    def is_in_c_order(self) -> bool:
        return len(self.shape) < 2 or self.strides == dense_strides(self.shape)

    def are(self, other: Elements) -> bool:
        return self._buffer is other._buffer and self._steps == other._steps

    def write(self, value: Node) -> None:
        """It has their shape and type."""
        if not self.is_writeable:
            raise ValueError("assignment destination is read-only; change a copy()")
        steps = self._steps or (_Strided(self.shape, tuple(map(Pick, range(len(self.shape))))),)
        bases = [self._buffer.node]
        for step in steps[:-1]:
            bases.append(step.read(bases[-1]))
        for step, base in zip(steps[::-1], bases[::-1], strict=True):
            assert step.write is not None
            value = step.write(base, value)
        self._buffer.node = value

    def replace(self, value: Node) -> None:
        """`write`, for those that are writeable and no view, and a value that has their axes' names."""
        self._buffer.node = value

    def _after(self, step: _Step, strides: Strides) -> Elements:
        result = Elements(step.read(self.node))
        result.strides = strides
        result.is_writeable = self.is_writeable and step.write is not None
        result._buffer, result._seen, result._steps = self._buffer, self._seen, (*self._steps, step)
        if isinstance(step, _Strided) and self._steps and isinstance(last := self._steps[-1], _Strided):
            picks = tuple(pick.through(step.picks) for pick in last.picks)
            result._steps = (*self._steps[:-1], _Strided(step.shape, picks))
        return result

    def blank(self) -> Node:
        """A node of their shape that is made from nothing."""
        return _core.input(self.shape, self.dtype, (None,) * len(self.shape), "", True, None)

    def strided(self, made: Node) -> Elements:
        """`made` is their `blank`, sliced, transposed or broadcast."""
        picks = made.picks if isinstance(made, View) else tuple(map(Pick, range(made.ndim)))
        strides = {pick.axis: pick.step * stride for pick, stride in zip(picks, self.strides, strict=True)}
        return self._after(_Strided(made.shape, picks), tuple(strides.get(axis, 0) for axis in range(made.ndim)))

    def reshaped(self, shape: Shape) -> Elements | None:
        """None where NumPy would have to copy."""
        strides = reshaped_strides(self.shape, self.strides, shape)
        return None if strides is None else self._regrouped(shape, strides)

    def flat(self) -> Elements:
        """In C order, whatever their strides."""
        return self._regrouped((math.prod(self.shape),), (1,))

    def _regrouped(self, shape: Shape, strides: Strides) -> Elements:
        if 0 not in shape and [n for n in shape if n != 1] == [n for n in self.shape if n != 1]:
            return self.strided(reshaped(self.blank(), shape))
        step = _Mapped(lambda base: reshaped(base, shape), lambda base, value: reshaped(value, base.shape))
        return self._after(step, strides)

    def at(self, indices: dict[int, Node]) -> Elements:
        """Each index is one lazy position along its axis."""
        step = _Mapped(
            lambda base: gathered(base, list(indices), list(indices.values()), 0),
            lambda base, value: assigned_at(base, indices, value),
        )
        return self._after(step, tuple(stride for axis, stride in enumerate(self.strides) if axis not in indices))

    def part(self, name: str) -> Elements:
        """The `real` or the `imag` of complex numbers."""
        merging = f("complex", B, f("imag", A)) if name == "real" else f("complex", f("real", A), B)
        step = _Mapped(lambda base: elementwise(f(name, A), base), lambda *nodes: elementwise(merging, *nodes))
        return self._after(step, tuple(2 * stride for stride in self.strides))

    def windows(self, along: tuple[int, ...], lengths: Shape) -> Elements:
        step = _Mapped(lambda base: windows(base, along, lengths))
        return self._after(step, (*self.strides, *(self.strides[axis] for axis in along)))

    def diagonal(self, index: Node) -> Elements:
        """Of the last two axes, which are as long as `index`."""
        ndim = len(self.shape)
        step = _Mapped(lambda base: gathered(base, [ndim - 2, ndim - 1], [index, index], ndim - 2))
        return self._after(step, (*self.strides[:-2], sum(self.strides[-2:])))
