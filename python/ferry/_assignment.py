"""What a node is after a write to a part of it. The value has the node's type already."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from . import _core
from ._core import Node, Pick, call, elementwise, uniform, view, weak
from ._forms import A, B, C, along, f, operand, plain
from ._nodes import positions, with_hints, with_new_axes


def _places(node: Node, axis: int) -> Node:
    size = node.shape[axis]
    return view(positions(size), (size, *(1,) * (node.ndim - axis - 1)), (Pick(0),))


def chosen(conditions: Sequence[Node], value: Node, node: Node) -> Node:
    """`value` where all the conditions hold, and `node` elsewhere."""
    mask = reduce(lambda a, b: elementwise(A & B, a, b), conditions)
    result = elementwise(plain("where", 3), mask, value, node)
    return with_hints(result, tuple(own or other for own, other in zip(node.hints, result.hints, strict=True)))


def _conditions(node: Node, axis: int, region: range) -> list[Node]:
    place = _places(node, axis)
    if len(region) == 1:
        return [elementwise(A == B, place, weak(region[0]))]
    tests = [
        (region[0] > 0, A >= B, [region[0]]),
        (region[-1] < node.shape[axis] - 1, A <= B, [region[-1]]),
        (region.step > 1, A % B == C, [region.step, region[0] % region.step]),
    ]
    return [elementwise(form, place, *map(weak, numbers)) for is_needed, form, numbers in tests if is_needed]


def _spread(value: Node, node: Node, regions: Sequence[range]) -> Node:
    """It broadcasts to the node's shape, with each element in its place and any of them elsewhere."""
    if (only := uniform(value)) is not None:
        return only
    moved = [axis for axis, region in enumerate(regions) if 1 < len(region) < node.shape[axis]]
    if not moved:
        return value
    indices = []
    for axis in moved:
        index = elementwise(A - B, positions(node.shape[axis]), weak(regions[axis].start))
        index = index if regions[axis].step == 1 else elementwise(A // B, index, weak(regions[axis].step))
        indices.append((index, (axis,)))
    shape = tuple(node.shape[axis] if axis in moved else length for axis, length in enumerate(value.shape))
    own = tuple(node.ndim + axis if axis in moved else axis for axis in range(node.ndim))
    form = f("take", A, *(along(own[axis], operand(i)) for i, axis in enumerate(moved, 1)), mode="edge")
    return call(form, shape, [(value, own), *indices], dtype=value.dtype)


def assigned(node: Node, picks: Sequence[Pick], value: Node) -> Node:
    """`value` has the shape of the view that `picks` make, which has no element twice."""
    if 0 in value.shape:
        return node
    regions = []
    back = [Pick(None)] * value.ndim
    for axis, pick in enumerate(picks):
        if pick.axis is None:
            regions.append(range(pick.start, pick.start + 1))
            continue
        region = range(pick.start, pick.start + pick.step * value.shape[pick.axis], pick.step)
        regions.append(region if pick.step > 0 else region[::-1])
        back[pick.axis] = Pick(axis) if pick.step > 0 else Pick(axis, len(region) - 1, -1)
    value = view(value, tuple(map(len, regions)), tuple(back))
    if value.shape == node.shape:
        if all(own in (None, other) for own, other in zip(node.hints, value.hints, strict=True)):
            return value
        merged = value
    else:
        cut = [axis for axis, region in enumerate(regions) if len(region) < node.shape[axis]]
        conditions = [each for axis in cut for each in _conditions(node, axis, regions[axis])]
        merged = chosen(conditions, _spread(value, node, regions), node)
    return _core.assigned(node, tuple(regions), value, merged)


def assigned_at(node: Node, indices: dict[int, Node], value: Node) -> Node:
    """Each index is one lazy position along its axis, and `value` has the other axes."""
    conditions = [elementwise(A == B, _places(node, axis), index) for axis, index in indices.items()]
    return chosen(conditions, with_new_axes(value, tuple(indices)), node)
