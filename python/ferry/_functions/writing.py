"""Functions that change an array that they are given."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._array import Array, implements, node_of, operand_of
from .._core import Number, Pick, elementwise, view
from .._forms import A, B
from .._nodes import broadcast, cast, positions


def _target(a: object, name: str) -> Array:
    if not isinstance(a, Array):
        raise TypeError(f"{name} cannot put lazy values into a NumPy array; np.asarray computes them")
    return a


@implements("copyto")
def copyto(dst: object, src: object, casting: Any = "same_kind", where: object = True) -> None:
    target, value = _target(dst, "copyto"), operand_of(src)
    is_weak = isinstance(value, Number) and value.is_weak
    kind = np.result_type(getattr(value, "value", None), target.dtype) if is_weak else value.dtype
    if not np.can_cast(kind, target.dtype, casting):
        raise TypeError(f"cannot cast {kind} to {target.dtype} with the rule '{casting}'")
    mask = None if where is True else broadcast(cast(node_of(where), bool), target.shape)
    target._write(Array(cast(value, target.dtype)), mask)


@implements("putmask")
def putmask(a: object, mask: object, values: object) -> None:
    target = _target(a, "putmask")
    if node_of(values).shape not in ((), (1,), target.shape):
        raise TypeError("ferry's putmask takes one number, or values of the array's shape")
    target._write(values, cast(node_of(Array(node_of(mask)).reshape(target.shape)), bool))


@implements("fill_diagonal")
def fill_diagonal(a: object, val: object) -> None:
    target = _target(a, "fill_diagonal")
    if target.ndim != 2:
        raise TypeError("ferry's fill_diagonal takes an array with two axes")
    size = min(target.shape)
    rows, columns = (view(positions(size), (size, size), (Pick(axis),)) for axis in range(2))
    target[:size, :size]._write(Array(cast(operand_of(val), target.dtype)).ravel(), elementwise(A == B, rows, columns))
