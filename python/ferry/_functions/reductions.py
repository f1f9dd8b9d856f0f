"""Reductions, quantiles and histograms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from .._array import FUNCTIONS, Array, compute, implements, node_of, operand_of
from .._core import Form, Node, Role, axes_without, call, moving, reduction, weak
from .._forms import A, B, C, dim, dims, f, infix, keyword, pair
from .._groups import PLACES
from .._indexing import known_values, reshaped
from .._integers import integer_type
from .._nodes import cast, with_new_axes
from .elementwise import formula
from .order import searchsorted

Axis = int | Sequence[int] | None
_NEED_ELEMENTS = ("min", "max")


def _removed(node: Node, axis: Axis) -> tuple[int, ...]:
    return tuple(range(node.ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, node.ndim)))


def _reduced(name: str, node: Node, axis: Axis, keepdims: bool, *keywords: Form) -> Array:
    removed = _removed(node, axis)
    if name.endswith(_NEED_ELEMENTS) and any(node.shape[i] == 0 for i in removed):
        raise ValueError(f"there is no {name} of an array with no elements")
    total = reduction(name, node, removed, *keywords)
    result = total if name in PLACES else moving(total)
    return Array(with_new_axes(result, removed) if keepdims else result)


def _no_out(out: None) -> None:
    if out is not None:
        raise TypeError("ferry takes `out` only as a keyword of one of NumPy's functions")


def _plain(name: str) -> Callable[..., Array]:
    def function(a: object, axis: Axis = None, out: None = None, keepdims: bool = False) -> Array:
        _no_out(out)
        return _reduced(name, node_of(a), axis, keepdims)

    return function


def _accumulating(name: str) -> Callable[..., Array]:
    def function(
        a: object, axis: Axis = None, dtype: DTypeLike | None = None, out: None = None, keepdims: bool = False
    ) -> Array:
        _no_out(out)
        if name == "nanprod" and node_of(a).dtype.kind in "fc":
            a = formula(f("where", f("isnan", A), 1, A), a)
        result = _reduced(name.replace("nanprod", "prod"), cast(node_of(a), dtype), axis, keepdims)
        return Array(cast(result._node, dtype))

    return function


def _spread(name: str) -> Callable[..., Array]:
    def function(
        a: object,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        correction: float | None = None,
    ) -> Array:
        _no_out(out)
        taken = float(ddof if correction is None else correction)
        node = node_of(a)
        node = node if dtype is None else cast(node, np.result_type(node.dtype, dtype))
        return Array(
            cast(_reduced(name, node, axis, keepdims, *([keyword("ddof", taken)] if taken else []))._node, dtype)
        )

    return function


def _place(name: str) -> Callable[..., Array]:
    def function(a: object, axis: int | None = None, out: None = None, *, keepdims: bool = False) -> Array:
        _no_out(out)
        node = node_of(a)
        strict = [keyword("all_nan", "fail")] if name.startswith("nan") else []  # Or -1 would pick the last element.
        if axis is not None:
            return _reduced(name, node, axis, keepdims, *strict)
        return _reduced(name, reshaped(node, [-1]), 0, False, *strict).reshape((1,) * node.ndim if keepdims else ())

    return function


def _quantile(name: str, scale: int) -> Callable[..., Array]:
    def function(a: object, q: Any, axis: Axis = None, *, method: str = "linear", keepdims: bool = False) -> Array:
        if method != "linear":
            raise TypeError(f"ferry's quantiles have only the method 'linear', not '{method}'")
        node = node_of(a)
        q = q if scale == 1 else q / scale if type(q) in (int, float) else np.true_divide(q, scale)
        fraction = operand_of(q)
        if (values := known_values(fraction)) is not None and not np.all((values >= 0) & (values <= 1)):
            raise ValueError(f"q must be in the range [0, {scale}]")
        removed = _removed(node, axis)
        shape = tuple(length for i, length in enumerate(node.shape) if i not in removed)
        kept = tuple(1 if i in removed else length for i, length in enumerate(node.shape)) if keepdims else shape
        if not removed:
            node, removed = with_new_axes(node, (0,)), (0,)
        line = reshaped(fraction, [] if math.prod(fraction.shape) == 1 else [-1]) if fraction.shape else fraction
        axes = axes_without(node.ndim, removed, line.ndim)
        form = f(name, A, B, *dims(axes[i] for i in removed))
        first = (0,) * line.ndim
        result = call(form, (*line.shape, *shape), [(node, axes), (line, first)], whole=first, role=Role.REDUCTION)
        return Array(reshaped(result, (*fraction.shape, *kept)))

    return function


FUNCTIONS.update(
    {name: _plain(name) for name in ("min", "max", "nanmin", "nanmax", "any", "all", "median", "nanmedian")}
)
FUNCTIONS.update({name: _accumulating(name) for name in ("sum", "prod", "mean", "nansum", "nanprod", "nanmean")})
FUNCTIONS.update({name: _spread(name) for name in ("var", "std", "nanvar", "nanstd")})
FUNCTIONS.update({name: _place(name) for name in PLACES})
FUNCTIONS.update(amin=FUNCTIONS["min"], amax=FUNCTIONS["max"])
for _prefix in ("", "nan"):
    FUNCTIONS[f"{_prefix}quantile"] = _quantile(f"{_prefix}quantile", 1)
    FUNCTIONS[f"{_prefix}percentile"] = _quantile(f"{_prefix}quantile", 100)


@implements("count_nonzero")
def count_nonzero(a: object, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return _reduced("sum", cast(node_of(a), bool), axis, keepdims)


@implements("ptp")
def ptp(a: object, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return formula(A - B, *(_reduced(name, node_of(a), axis, keepdims) for name in ("max", "min")))


@implements("average")
def average(a: object, axis: Axis = None, weights: object = None, *, keepdims: bool = False) -> Array:
    x = Array(node_of(a))
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    given = Array(node_of(weights))
    if given.shape != x.shape:
        if not isinstance(axis, int | np.integer) or given.shape != (x.shape[axis],):
            raise TypeError("the weights need the array's shape, or to lie along the one axis")
        given = given.reshape([-1 if i == axis % x.ndim else 1 for i in range(x.ndim)])
    given = given.astype(np.result_type(x.dtype, given.dtype, *([np.float64] if x.dtype.kind in "biu" else [])))
    return formula(A / B, (x * given).sum(axis, keepdims=keepdims), given.sum(axis, keepdims=keepdims))


@implements("linalg.norm", "linalg.vector_norm")
def norm(x: object, *, axis: Axis = None, keepdims: bool = False) -> Array:
    return formula(f("sqrt", A), formula(f("square", f("abs", A * 1.0)), x).sum(axis, keepdims=keepdims))


def _totals(labels: Node, weights: Node | None, count: int) -> Array:
    axes = tuple(range(1, labels.ndim + 1))
    if weights is not None and weights.shape != labels.shape:
        raise ValueError(f"the weights have the shape {weights.shape}, and the values {labels.shape}")
    values = node_of(formula(infix("equal", A, A), Array(labels))) if weights is None else weights
    form = f("sum", A, *dims(axes), by=B, into=dim(0))
    return Array(call(form, (count,), [(values, axes), (cast(labels, np.int64), axes)], whole=(0,)))


@implements("bincount")
def bincount(x: object, weights: object = None, minlength: int = 0) -> Array:
    labels = Array(node_of(x))
    if labels.ndim != 1 or integer_type(labels._node) is None:
        raise TypeError("bincount takes integers with one axis")
    low, high = compute(np.nanmin(labels), np.nanmax(labels)) if labels.size else (0, -1)
    if low < 0:
        raise ValueError("bincount takes no negative numbers")
    given = None if weights is None else cast(node_of(weights), np.float64)
    return _totals(labels._node, given, max(0 if np.isnan(high) else int(high) + 1, minlength))


@implements("histogram")
def histogram(
    a: object, bins: Any = 10, range: tuple[float, float] | None = None, density: bool = False, weights: object = None
) -> tuple[Array, NDArray[Any]]:
    if isinstance(bins, str):
        raise TypeError("ferry's histogram takes a number of bins, or their edges")
    x = Array(node_of(a))
    x = x if x.shape else x[None]
    given = None if weights is None else node_of(weights)
    ends = compute(x.min(), x.max()) if range is None and np.ndim(bins) == 0 and x.size else []
    edges = np.histogram_bin_edges(np.array(ends, x.dtype), np.asarray(bins) if np.ndim(bins) else bins, range)
    count = len(edges) - 1
    if range is not None and np.ndim(bins) == 0 and given is None:
        axes = tuple(i + 1 for i, _ in enumerate(x.shape))
        form = f("histogram", A, *dims(axes), range=pair(B, C), into=dim(0))
        low, high = (weak(float(end)) for end in range)
        counts = Array(call(form, (count,), [(x._node, axes), (low, ()), (high, ())], whole=(0,)))
    else:
        labels = formula(A - 1 - (B == C), searchsorted(edges, x, "right"), x, edges[-1])
        counts = _totals(labels._node, given, count)
        counts = counts if given is None else counts.astype(given.dtype)
    return (counts / np.diff(edges).astype(float) / counts.sum() if density else counts), edges


FUNCTIONS["size"] = lambda a, axis=None: math.prod(a.shape) if axis is None else a.shape[axis]
