"""What all functions do alike with a result: `out`, and the order of its axes in memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._array import Array
from .._layouts import has_c_order, miniature, result_strides
from .writing import copyto

# For miniatures, where NumPy's function of that name would make a large array of them, or takes other keywords.
_STAND_INS: dict[str, Callable[..., Any] | None] = dict.fromkeys(("full", "pad", "ravel", "repeat", "reshape", "tile"))
_STAND_INS["astype"] = lambda x, *args, **keywords: np.copy(x)
_STAND_INS["erf"] = _STAND_INS["erfc"] = np.positive
# These can give another order than C's even to arrays that have it.
_REORDERING = ("copy", "einsum")


def _arrays_in(values: Iterable[object]) -> Iterator[Array | np.ndarray]:
    for value in values:
        for item in value if isinstance(value, list | tuple) else (value,):
            if isinstance(item, Array | np.ndarray):
                yield item


def _strides(array: Array | np.ndarray) -> tuple[int, ...]:
    return array._elements.strides if isinstance(array, Array) else array.strides


def _small(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_small, value))
    return miniature(value.shape, value.dtype, _strides(value)) if isinstance(value, Array | np.ndarray) else value


def _lay_out(result: Array, name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    arrays = list(_arrays_in((*args, *keywords.values())))
    if result._elements.is_view or keywords.get("shape") is not None or any(x is result for x in arrays):
        return
    if name in _REORDERING or not all(has_c_order(x.shape, _strides(x)) for x in arrays):
        function = _STAND_INS[name] if name in _STAND_INS else functools.reduce(getattr, name.split("."), np)
        if callable(function):
            small = {key: _small(value) for key, value in keywords.items()}
            result._elements.strides = result_strides(result.shape, function, _small(args), small)


def _stored_in(target: object, result: Array, rules: dict[str, Any]) -> Array:
    if target is None:
        return result
    if not isinstance(target, Array):
        raise TypeError("a lazy result cannot go into a NumPy array; write a = a + x, or use np.asarray(x)")
    if result.ndim > target.ndim:
        raise ValueError(f"a result of the shape {result.shape} does not fit an array of the shape {target.shape}")
    copyto(target, result, **rules)
    return target


def as_numpys(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    is_ufunc = isinstance(getattr(np, name, None), np.ufunc)

    @functools.wraps(function)
    def finished(*args: Any, out: Any = None, **keywords: Any) -> Any:
        if out is None:
            result = function(*args, **keywords)
            if isinstance(result, Array) and result.ndim > 1:
                _lay_out(result, name, args, keywords)
            return result
        rules: dict[str, Any] = {key: keywords.pop(key) for key in ("casting", "where") if is_ufunc and key in keywords}
        targets, results = (x if isinstance(x, tuple) else (x,) for x in (out, function(*args, **keywords)))
        stored = tuple(_stored_in(target, result, rules) for target, result in zip(targets, results, strict=True))
        return stored if len(stored) > 1 else stored[0]

    return finished
