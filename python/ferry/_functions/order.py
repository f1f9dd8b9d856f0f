"""Sorting, searching and running totals."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .._array import FUNCTIONS, Array, implements, node_of
from .._calls import call, cast
from .._indexing import gathered, reshaped
from .._nodes import Node
from .elementwise import formula


def _along(name: str, node: Node, axis: int | None) -> Node:
    if axis is None:
        node, axis = reshaped(node, [-1]), 0
    axis = normalize_axis_index(axis, node.ndim)
    return call(f"{name}({{0}}, {{d{axis}}})", node.shape, (node, tuple(range(node.ndim))), whole=(axis,))


def _sorting(name: str) -> Callable[..., Array]:
    def function(a: object, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
        return Array(_along(name, node_of(a), axis))

    return function


def _running(name: str, neutral: int | None) -> Callable[..., Array]:
    def function(a: object, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        if neutral is not None and node_of(a).dtype.kind in "fc":
            a = formula("where(isnan({0}), {1}, {0})", a, neutral)
        return Array(cast(_along(name, cast(node_of(a), dtype), axis), dtype))

    return function


FUNCTIONS.update(sort=_sorting("sort"), argsort=_sorting("argsort"))
FUNCTIONS.update(cumsum=_running("cumsum", None), nancumsum=_running("cumsum", 0))
FUNCTIONS.update(cumprod=_running("cumprod", None), nancumprod=_running("cumprod", 1))
FUNCTIONS.update(cumulative_sum=FUNCTIONS["cumsum"], cumulative_prod=FUNCTIONS["cumprod"])


@implements("searchsorted")
def searchsorted(a: object, v: object, side: str = "left") -> Array:
    edges, values = node_of(a), node_of(v)
    if edges.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted takes a sorted array with one axis, and the side 'left' or 'right'")
    text = f'searchsorted({{0}}, {{1}}, side="{side}")'
    return Array(call(text, values.shape, (edges, (values.ndim,)), (values, tuple(range(values.ndim)))))


@implements("isin")
def isin(element: object, test_elements: object, *, invert: bool = False) -> Array:
    wanted = reshaped(node_of(test_elements), [-1])
    if not wanted.shape[0]:
        return formula("where({0}, {1}, {1})", element, np.bool_(invert))
    wanted = _along("sort", wanted, 0)
    nearest = gathered(wanted, [0], [node_of(searchsorted(Array(wanted), element))], 0, clips=True)
    return formula("{0} != {1}" if invert else "{0} == {1}", element, Array(nearest))


@implements("interp")
def interp(x: object, xp: object, fp: object, left: float | None = None, right: float | None = None) -> Array:
    at, knots = (Array(cast(node_of(given), np.float64)) for given in (x, xp))
    values = Array(node_of(fp))
    values = values.astype(np.result_type(values.dtype, np.float64))
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise ValueError("xp and fp need one axis, of one length above 0")
    above = searchsorted(knots, at, "right")
    x0, x1, y0, y1 = (
        Array(gathered(line._node, [0], [node_of(index)], 0, clips=True))
        for line in (knots, values)
        for index in (above - 1, above)
    )
    between = formula(
        "where(({0} == {1}) | ({1} == {2}), {3}, ({4} - {3}) / ({2} - {1}) * ({0} - {1}) + {3})", at, x0, x1, y0, y1
    )
    between = formula("where(isnan({0}) & (isinf({1}) | isinf({2})), {1} + {2}, {0})", between, y0, y1)
    ends = [values[0] if left is None else left, values[-1] if right is None else right]
    text = "where(isnan({0}), {0}, where({0} < {1}, {3}, where({0} > {2}, {4}, {5})))"
    return formula(text, at, knots[0], knots[-1], *ends, between)
