"""Sorting, searching and running totals."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from .._array import FUNCTIONS, Array, implements, node_of
from .._core import Node, call
from .._forms import A, B, C, D, E, F, dim, f
from .._indexing import gathered, reshaped
from .._nodes import cast
from .elementwise import formula


def _along(name: str, node: Node, axis: int | None) -> Node:
    if axis is None:
        node, axis = reshaped(node, [-1]), 0
    axis = normalize_axis_index(axis, node.ndim)
    return call(f(name, A, dim(axis)), node.shape, [(node, range(node.ndim))], whole=(axis,))


def _sorting(name: str) -> Callable[..., Array]:
    def function(a: object, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
        return Array(_along(name, node_of(a), axis))

    return function


def _running(name: str, neutral: int | None) -> Callable[..., Array]:
    def function(a: object, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        if neutral is not None and node_of(a).dtype.kind in "fc":
            a = formula(f("where", f("isnan", A), B, A), a, neutral)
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
    form = f("searchsorted", A, B, side=side)
    return Array(call(form, values.shape, [(edges, (values.ndim,)), (values, range(values.ndim))]))


@implements("isin")
def isin(element: object, test_elements: object, *, invert: bool = False) -> Array:
    wanted = reshaped(node_of(test_elements), [-1])
    if not wanted.shape[0]:
        return formula(f("where", A, B, B), element, np.bool_(invert))
    wanted = _along("sort", wanted, 0)
    nearest = gathered(wanted, [0], [node_of(searchsorted(Array(wanted), element))], 0, clips=True)
    return formula(A != B if invert else A == B, element, Array(nearest))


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
    between = formula(f("where", (A == B) | (B == C), D, (E - D) / (C - B) * (A - B) + D), at, x0, x1, y0, y1)
    between = formula(f("where", f("isnan", A) & (f("isinf", B) | f("isinf", C)), B + C, A), between, y0, y1)
    ends = [values[0] if left is None else left, values[-1] if right is None else right]
    form = f("where", f("isnan", A), A, f("where", A < B, D, f("where", A > C, E, F)))
    return formula(form, at, knots[0], knots[-1], *ends, between)
