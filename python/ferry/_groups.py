"""Finds reductions by groups. xarray's `groupby` and `resample` reduce each group alone, and then join the results."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ._core import Call, Node, Number, Pick, Role, View, elementwise, grouped, uniform, view
from ._forms import A, B, along, f
from ._indexing import known_values
from ._nodes import from_memory, replaced

# The reductions that give a position. Within a group or a window, the engine's would count from another start.
PLACES = ("argmin", "argmax", "nanargmin", "nanargmax")


class _Mismatch(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Mismatch


def _is_elementwise(node: Node) -> bool:
    return isinstance(node, Call) and node.role is Role.ELEMENTWISE


def _constant(nodes: Sequence[Node]) -> Node | None:
    values = [uniform(node) for node in nodes]
    keys = {(repr(x.value), x.dtype, x.is_weak) if isinstance(x, Number) else x for x in values}
    return values[0] if len(keys) == 1 else None


def _operands(nodes: Sequence[Node]) -> tuple[Call, list[tuple[Node, ...]]]:
    """Of calls that differ in nothing else."""
    calls = [node for node in nodes if isinstance(node, Call)]
    _require(len(calls) == len(nodes) and all(x.role is calls[0].role and x.form.is_same(calls[0].form) for x in calls))
    _require(all(x.shape in ((), node.shape) for node in calls if _is_elementwise(node) for x in node.operands))
    return calls[0], list(zip(*(node.operands for node in calls), strict=True))


def _rows(node: Node, axis: int) -> tuple[Node, NDArray[np.int64]]:
    """What it is picked from along `axis`, and where."""
    if isinstance(node, View):
        own = next((i for i, pick in enumerate(node.picks) if pick.axis == axis), None)
        if own is None:
            raise _Mismatch
        pick = node.picks[own]
        shape = (*node.shape[:axis], node.base.shape[own], *node.shape[axis + 1 :])
        whole = view(node.base, shape, (*node.picks[:own], Pick(axis), *node.picks[own + 1 :]))
        return whole, pick.start + pick.step * np.arange(node.shape[axis])
    if not isinstance(node, Call) or not node.form.is_same(f("take", A, along(node.ndim, B))):
        raise _Mismatch
    base, index = node.operands
    _require(node.axes == (tuple(node.ndim if i == axis else i for i in range(node.ndim)), (axis,)))
    if (values := known_values(index)) is None:
        raise _Mismatch
    return base, values


def _are_same(a: Node, b: Node) -> bool:
    return a is b or (
        isinstance(a, View) and isinstance(b, View) and (a.base, a.picks, a.shape) == (b.base, b.picks, b.shape)
    )


def _members(nodes: Sequence[Node], axis: int, found: list[NDArray[np.int64]]) -> Node:
    """The array of which each node is a group. `found` gets the labels."""
    if (constant := _constant(nodes)) is not None:
        return constant
    if _is_elementwise(nodes[0]):
        first, operands = _operands(nodes)
        return elementwise(first.form, *(_members(each, axis, found) for each in operands))
    views = [node for node in nodes if isinstance(node, View) and Pick(axis) in node.picks]
    if len(views) == len(nodes) and len({node.picks for node in views}) == 1:
        picks, shape = views[0].picks, views[0].shape
        inner = picks.index(Pick(axis))
        _require(all(node.shape[axis] == node.base.shape[inner] for node in views))
        whole = _members([node.base for node in views], inner, found)
        _require(whole.ndim == len(picks))
        return view(whole, replaced(shape, axis, whole.shape[inner]), picks)
    bases, places = zip(*(_rows(node, axis) for node in nodes), strict=True)
    base: Node = bases[0]
    _require(all(_are_same(base, other) for other in bases) and all(len(own) for own in places))
    rows = np.concatenate(places)
    _require(rows.min() >= 0 and rows.max() < base.shape[axis] <= 4 * len(rows))  # Or most of it is not wanted.
    _require(all(np.all(np.diff(own) > 0) for own in places) and len(np.unique(rows)) == len(rows))
    labels = np.full(base.shape[axis], -1)
    labels[rows] = np.repeat(np.arange(len(nodes)), [len(own) for own in places])
    _require(not found or np.array_equal(found[0], labels))
    found.append(labels)
    return base


def _results(nodes: Sequence[Node]) -> Node:
    """The nodes, stacked."""
    if (constant := _constant(nodes)) is not None:
        return constant
    first, operands = _operands(nodes)
    if _is_elementwise(first):
        _require(all(each[0].shape == first.shape or _constant(each) for each in operands))
        return elementwise(first.form, *map(_results, operands))
    if first.role is not Role.REDUCTION or first.form.text in PLACES:
        raise _Mismatch
    _require(len({(node.axes, node.shape) for node in nodes if isinstance(node, Call)}) == 1)
    for parameters in operands[1:]:
        values = [known_values(node) for node in parameters]
        _require(all(own is not None and np.array_equal(own, values[0]) for own in values))  # type: ignore[arg-type]
    for axis, own in enumerate(first.axes[0]):
        found: list[NDArray[np.int64]] = []
        with suppress(_Mismatch):
            _require(own is not None and own >= first.ndim)
            whole = _members(operands[0], axis, found)
            _require(found and whole.shape == replaced(operands[0][0].shape, axis, len(found[0])))
            return grouped(first, whole, axis, from_memory(found[0]), len(nodes))
    raise _Mismatch


def by_groups(parts: Sequence[Node], axis: int) -> Node | None:
    """The parts joined along `axis`, as one pass over their data; None if they are not such groups."""
    views = [part for part in parts if isinstance(part, View) and part.shape[axis] == 1]
    if len(views) < len(parts) or len({(part.picks, part.base.shape) for part in views}) > 1:
        return None
    if any(pick.axis == axis for pick in views[0].picks):
        return None
    try:
        stacked = _results([part.base for part in views])
    except (_Mismatch, RecursionError):
        return None
    if stacked.shape != (len(parts), *views[0].base.shape):
        return None
    shape = (*views[0].shape[:axis], len(parts), *views[0].shape[axis + 1 :])
    return view(stacked, shape, (Pick(axis), *views[0].picks))
