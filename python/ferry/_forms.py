"""Says what a call does: `f("where", f("isnan", A), B, A)` is the registry's `where` and `isnan` on its first two operands."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from . import _core
from ._core import Form, Kind

# A number is a literal, and a string is a word.
Item = Form | bool | int | float | str


def operand(number: int) -> Form:
    return Form(Kind.OPERAND, "", number, ())


def dim(axis: int) -> Form:
    return Form(Kind.AXIS, "", axis, ())


def dims(axes: Iterable[int]) -> list[Form]:
    return list(map(dim, axes))


def position(axis: int) -> Form:
    """Each element's, along an axis of the result."""
    return Form(Kind.POSITION, "", axis, ())


def keyword(name: str, item: Item) -> Form:
    return Form(Kind.KEYWORD, name, 0, (item,))


def along(axis: int, item: Item) -> Form:
    """With that axis's dim as its keyword, as the positions of `take` are."""
    return Form(Kind.AXIS_KEYWORD, "", axis, (item,))


def pair(first: Item, second: Item) -> Form:
    return Form(Kind.TUPLE, "", 0, (first, second))


def f(operation: str, *items: Item, **keywords: Item) -> Form:
    return Form(Kind.CALL, operation, 0, (*items, *(keyword(name, item) for name, item in keywords.items())))


def infix(operation: str, *items: Item) -> Form:
    """As its operator, which is what Python's operators on forms give."""
    return Form(Kind.OPERATOR, operation, 0, items)


@lru_cache(maxsize=256)
def plain(operation: str, count: int) -> Form:
    """On that many operands, in order."""
    return f(operation, *map(operand, range(count)))


def operation_of(form: Form) -> str | None:
    """None if one of its arguments without a keyword is an operation too."""
    return None if any(item.kind in (Kind.CALL, Kind.OPERATOR) for item in form.items) else form.text


A, B, C, D, E, F = map(operand, range(6))
FOUND = _core.found_axis  # In place of an axis: one of the call's own, whose length the run finds.
