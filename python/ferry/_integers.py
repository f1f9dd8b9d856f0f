"""Integers with missing values are unpacked to floats, but serve as positions, labels and operands of bits.

The engine reads a cast of such a dataset from its stored integers, also through integer arithmetic.
"""

from __future__ import annotations

import numpy as np

from ._core import Call, Node, Number, View
from ._forms import operation_of
from ._nodes import DType, cast, stored_of

_ARITHMETIC = {"add", "subtract", "multiply", "floor_divide", "remainder", "minimum", "maximum", "clip"}


def integer_type(root: Node) -> DType | None:
    """The type that it would have if nothing were unpacked. None if that is no type of integers or booleans."""
    types = []
    seen, stack = {root}, [root]
    while stack:
        node = stack.pop()
        inner: tuple[Node, ...] = ()
        operation = operation_of(node.form) if isinstance(node, Call) else None
        if node.dtype.kind in "biu":
            types += [] if isinstance(node, Number) and node.is_weak and node is not root else [node.dtype]
        elif (stored := stored_of(node)) is not None and stored.integers is not None:
            types.append(stored.integers)
        elif isinstance(node, View):
            inner = (node.base,)
        elif operation in _ARITHMETIC:
            inner = node.operands
        elif operation == "take":
            inner = node.operands[:1]
        elif operation == "where":
            inner = node.operands[1:]
        else:
            return None
        stack.extend(set(inner) - seen)
        seen.update(inner)
    return np.result_type(*types) if types else None


def as_integers(node: Node) -> Node:
    """Anything but such floats stays as it is."""
    kind = integer_type(node) if node.dtype.kind == "f" else None
    return node if kind is None else cast(node, kind)
