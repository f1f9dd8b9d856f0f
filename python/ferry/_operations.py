"""Calls any operation of formulas by its name."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._array import Array, operand_of
from ._core import Argument


@dataclass(frozen=True)
class Axis:
    """In `ferry.call`, an axis where a formula has a dim."""

    number: int


@dataclass(frozen=True)
class NewAxis:
    """In `ferry.call`, an axis that the operation makes, as for `into=`."""

    length: int


def _argument(given: object, axes: Iterator[Sequence[int]] | None) -> Argument:
    if isinstance(given, Axis):
        return Argument.axis(operator.index(given.number))
    if isinstance(given, NewAxis):
        return Argument.new_axis(operator.index(given.length))
    if isinstance(given, str):
        return Argument.word(given)
    if isinstance(given, tuple):
        return Argument.group([_argument(item, axes) for item in given])
    node = operand_of(given)
    if axes is None or not node.shape:
        return Argument.value(node, None)
    if (own := next(axes, None)) is None:
        raise TypeError("axes= needs an entry for each array that has axes")
    return Argument.value(node, own)


def call(
    operation: str,
    /,
    *args: object,
    axis: int | Sequence[int] | None = None,
    axes: Sequence[Sequence[int]] | None = None,
    **keywords: object,
) -> Any:
    """Any function of formulas, as a lazy array, or a tuple of them if it has several results.

    The arguments are a formula's, with `Axis` and `NewAxis` for dims, and `{AXIS: value}` where a dim is a keyword.
    `axis` adds axes after the other arguments. Arrays broadcast together, unless `axes` numbers the axes of each.
    """
    left = None if axes is None else iter(axes)
    arguments = []
    for given in args:
        if isinstance(given, Mapping):
            arguments += [_argument(value, left).along(operator.index(key)) for key, value in given.items()]
        else:
            arguments.append(_argument(given, left))
    arguments += [Argument.axis(operator.index(each)) for each in (() if axis is None else np.atleast_1d(axis))]
    arguments += [_argument(value, left).named(name) for name, value in keywords.items()]
    if left is not None and next(left, None) is not None:
        raise TypeError("axes= has more entries than there are arrays with axes")
    results = tuple(map(Array, _core.apply(operation, arguments)))
    return results[0] if len(results) == 1 else results
