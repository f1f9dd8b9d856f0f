"""Arrays from memory, and from nothing."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._array import FUNCTIONS, Array, implements, node_of, operand_of
from .._nodes import broadcast, cast, from_memory, positions
from .views import shape_of


@implements("asarray")
def asarray(a: object, dtype: DTypeLike | None = None, *, device: None = None, copy: bool | None = None) -> Array:
    """A lazy array of the values that `a` has now. With `copy=False`, or of a memmap, each run reads `a` afresh."""
    if isinstance(a, Array) and (dtype is None or a.dtype == dtype) and not copy and not a._is_scalar:
        return a
    if isinstance(a, np.ndarray) and copy is not None:
        return Array.owning(cast(from_memory(a, copies=copy), dtype))
    return Array.owning(cast(operand_of(a, dtype), dtype))


@implements("full")
def full(shape: Any, fill_value: object, dtype: DTypeLike | None = None, *, device: None = None) -> Array:
    return Array.owning(broadcast(cast(operand_of(fill_value), dtype), shape_of(shape)))


@implements("full_like")
def full_like(
    a: object, fill_value: object, dtype: DTypeLike | None = None, *, shape: Any = None, device: None = None
) -> Array:
    node = node_of(a)
    return full(node.shape if shape is None else shape, fill_value, node.dtype if dtype is None else dtype)


def _add_constant(name: str, value: int) -> None:
    FUNCTIONS[name] = lambda shape, dtype=None, *, device=None: full(shape, value, float if dtype is None else dtype)
    FUNCTIONS[f"{name}_like"] = lambda a, *args, **keywords: full_like(a, value, *args, **keywords)


_add_constant("empty", 0)
_add_constant("zeros", 0)
_add_constant("ones", 1)


@implements("arange")
def arange(
    start: Any, stop: Any = None, step: Any = 1, dtype: DTypeLike | None = None, *, device: None = None
) -> Array:
    if stop is None:
        start, stop = 0, start
    if not all(isinstance(x, int | np.integer) for x in (start, stop, step)):
        return asarray(np.arange(start, stop, step, dtype=dtype))
    at = range(start, stop, step)
    return Array(cast(node_of(Array(positions(len(at))) * at.step + at.start), dtype))
