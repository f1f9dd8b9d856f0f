"""Makes nodes from values and from the functions of `compute`. The engine says what type each call gives."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._errors import Error
from ._nodes import (
    Axes,
    Call,
    DType,
    Elementwise,
    InMemory,
    Node,
    Number,
    Padded,
    PythonNumber,
    Reduction,
    Shape,
    View,
    Windows,
    broadcast,
    lined_up,
    sliced,
    with_new_axes,
)

# A Python number of each kind, by its default type.
_WEAK = {"b": "true", "i": "1", "f": "1.0", "c": "1j"}
_DEFAULT_TYPES: dict[type, DType] = {kind: np.dtype(kind) for kind in (bool, int, float, complex)}


@lru_cache(maxsize=256)
def name_of(dtype: DType) -> str:
    """The job's name for a type."""
    if dtype.name not in _core.dtypes:
        raise TypeError(f"ferry has no type {dtype}; its types are {', '.join(_core.dtypes)}")
    return dtype.name


def weak(value: PythonNumber) -> Node:
    return Number((), _DEFAULT_TYPES[type(value)], (), value, True)


def from_memory(data: NDArray[Any], copies: bool = False) -> Node:
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("ferry would lose the mask of a masked array; use its filled() first")
    dtype = np.dtype(name_of(data.dtype))
    if data.ndim == 0 or (data.size == 1 and copies):
        return broadcast(Number((), dtype, (), data.item(), False), data.shape)
    own = data[(*(slice(0, 1) if stride == 0 else slice(None) for stride in data.strides), ...)]
    own = np.array(own, order="C") if copies else own
    return broadcast(InMemory(own.shape, dtype, (None,) * own.ndim, own), data.shape)


@lru_cache(maxsize=4096)
def _type_of(formula: str, kinds: tuple[str | DType, ...], axes: tuple[Axes, ...], ndim: int) -> DType:
    dims = [[f"d{axis}" for axis in own if axis is not None] for own in axes]
    arrays = {
        f"a{i}": {"dims": dims[i], "dtype": name_of(kind)} for i, kind in enumerate(kinds) if not isinstance(kind, str)
    }
    sizes = dict.fromkeys([f"d{axis}" for axis in range(ndim)] + [dim for own in dims for dim in own], 2)
    operands = [kind if isinstance(kind, str) else f"a{i}" for i, kind in enumerate(kinds)]
    step = {"compute": "z = " + formula.format(*operands, **{dim: dim for dim in sizes})}
    try:
        described = _core.describe(json.dumps({"sizes": sizes, "scratch": arrays, "steps": [step]}).encode(), "z")
    except Error as error:
        raise TypeError(error.reason) from None
    return np.dtype(described[1])


def _kinds(operands: tuple[Node, ...]) -> tuple[str | DType, ...]:
    return tuple(_WEAK[x.dtype.kind] if isinstance(x, Number) and x.is_weak else x.dtype for x in operands)


def _hints(ndim: int, operands: tuple[Node, ...], axes: tuple[Axes, ...]) -> tuple[str | None, ...]:
    hints: dict[int | None, str | None] = defaultdict(lambda: None)
    for operand, own in zip(operands, axes, strict=True):
        for axis, hint in zip(own, operand.hints, strict=True):
            hints[axis] = hints[axis] or hint
    return tuple(hints[axis] for axis in range(ndim))


def call(
    formula: str,
    shape: Shape,
    *arguments: tuple[Node, Axes],
    whole: tuple[int, ...] = (),
    dtype: DType | None = None,
) -> Call:
    operands = tuple(node for node, _ in arguments)
    axes = tuple(own for _, own in arguments)
    if dtype is None:
        dtype = _type_of(formula, _kinds(operands), axes, len(shape))
    return Call(shape, dtype, _hints(len(shape), operands, axes), formula, operands, axes, frozenset(whole))


def axes_without(ndim: int, removed: tuple[int, ...], first: int = 0) -> tuple[int, ...]:
    """An operand's axes, when the result has `first` of its own and then those that are not `removed`."""
    order = [axis for axis in range(ndim) if axis not in removed] + list(removed)
    return tuple(first + order.index(axis) for axis in range(ndim))


def dims_of(axes: Axes, chosen: tuple[int, ...]) -> str:
    return ", ".join(f"{{d{axes[axis]}}}" for axis in chosen)


def uniform(node: Node) -> Node | None:
    """The one value, if it has no other."""
    base = node.base if isinstance(node, View) and node.shape else node
    return base if base.ndim == 0 else None


def elementwise(formula: str, *operands: Node) -> Node:
    shapes = {x.shape for x in operands if x.shape}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    first = next((x for x in operands if isinstance(x, Windows) and x.shape == shape), None)
    if first is not None:
        # Once for each element, and not once for each window that it is in.
        bases = [
            x.operands[0] if isinstance(x, Windows) and (x.shape, x.along) == (shape, first.along) else uniform(x)
            for x in operands
        ]
        if None not in bases:
            inside = elementwise(formula, *(base for base in bases if base is not None))
            return windows(inside, first.along, shape[-len(first.along) :])
    axes = tuple(lined_up(x.shape, shape) for x in operands)
    dtype = _type_of(formula, _kinds(operands), ((),) * len(operands), 0)
    for x in operands if dtype.kind in "iu" and not formula.startswith("clip") else ():
        if isinstance(x, Number) and x.is_weak and isinstance(x.value, int):
            np.array(x.value, dtype)  # It raises OverflowError if the number does not fit.
    return Elementwise(shape, dtype, _hints(len(shape), operands, axes), formula, operands, axes, frozenset())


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
    return elementwise(name_of(wanted) + "({0})", node)


def windows(node: Node, along: tuple[int, ...], lengths: Shape) -> Node:
    shape = list(node.shape)
    for axis, length in zip(along, lengths, strict=True):
        shape[axis] -= length - 1
    ndim = node.ndim + len(along)
    axes = tuple(ndim + axis if axis in along else axis for axis in range(node.ndim))
    positions = ", ".join(f"{{d{ndim + axis}}}={{p{axis}}} + {{p{node.ndim + i}}}" for i, axis in enumerate(along))
    hints = (*node.hints, *("window",) * len(along))
    formula = f"take({{0}}, {positions})"
    return Windows((*shape, *lengths), node.dtype, hints, formula, (node,), (axes,), frozenset(), along)


def reduction(name: str, node: Node, removed: tuple[int, ...], keywords: str = "") -> Node:
    if not removed:
        node, removed = with_new_axes(node, (0,)), (0,)
    axes = axes_without(node.ndim, removed)
    shape = tuple(length for axis, length in enumerate(node.shape) if axis not in removed)
    plain = call(f"{name}({{0}}, {dims_of(axes, removed)}{keywords})", shape, (node, axes))
    if isinstance(node, Windows) and "arg" not in name and 0 not in node.shape:
        base = node.operands[0]
        if sorted(removed) == list(range(base.ndim, node.ndim)):
            return _moving(name, node, keywords, plain.dtype)
    return as_reduction(plain)


def as_reduction(node: Call) -> Reduction:
    return Reduction(node.shape, node.dtype, node.hints, node.formula, node.operands, node.axes, node.whole)


def _tuple(numbers: Sequence[int]) -> str:
    return str(numbers[0] if len(numbers) == 1 else tuple(numbers))


def _moving(name: str, node: Windows, keywords: str, dtype: DType) -> Node:
    base = node.operands[0]
    lengths = node.shape[base.ndim :]
    axes = tuple(range(base.ndim))
    start = f"{name}({{0}}, {dims_of(axes, node.along)}{keywords}, window={_tuple(lengths)}"
    pads: dict[int, Padded] = {}
    inner = base
    while isinstance(inner, Padded) and inner.axis in node.along and inner.axis not in pads:
        pads[inner.axis] = inner
        inner = inner.base
    edges = {(pad.mode, repr(getattr(pad.fill, "value", pad.fill))) for pad in pads.values()}
    if inner.shape == node.shape[: base.ndim] and len(edges) == 1 and len(pads) == len(lengths):
        # The padding is just what keeps the shape, so the windows can do it themselves.
        origins = [pads[axis].before - length // 2 for axis, length in zip(node.along, lengths, strict=True)]
        pad = pads[node.along[0]]
        start += f", origin={_tuple(origins)}" if any(origins) else ""
        fill = [] if pad.fill is None else [(pad.fill, ())]
        formula = f'{start}, mode="{pad.mode}"{", fill={1}" if fill else ""})'
        return call(formula, inner.shape, (inner, axes), *fill, whole=node.along, dtype=dtype)
    result: Node = call(start + ")", base.shape, (base, axes), whole=node.along, dtype=dtype)
    for axis, length in zip(node.along, lengths, strict=True):
        result = sliced(result, axis, range(length // 2, length // 2 + node.shape[axis]))
    return result


def grouped(like: Reduction, node: Node, axis: int, labels: Node, groups: int) -> Node:
    """That reduction of `node` by groups, which come first. `labels` lie along `axis`, and -1 is in no group."""
    axes = [tuple(None if own is None else own + 1 for own in each) for each in like.axes]
    formula = re.sub(r"\{d(\d+)\}", lambda found: f"{{d{int(found[1]) + 1}}}", like.formula)
    formula = f"{formula[:-1]}, by={{{len(axes)}}}, into={{d0}})"
    arguments = [*zip((node, *like.operands[1:]), axes, strict=True), (labels, (axes[0][axis],))]
    return call(
        formula, (groups, *like.shape), *arguments, whole=(0, *(own + 1 for own in like.whole)), dtype=like.dtype
    )


def positions(length: int) -> Node:
    return call("index({d0})", (length,), whole=(0,), dtype=np.dtype(np.int64))
