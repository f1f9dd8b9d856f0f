"""Integers with missing values are unpacked to floats, but serve as positions, labels and operands of bits.

The engine reads a cast of such a dataset from its stored integers, also through integer arithmetic.
"""

from __future__ import annotations

import numpy as np

from ._calls import cast
from ._nodes import Call, DType, Node, Number, Stored, View

_ARITHMETIC = {f"{{0}} {operator} {{1}}" for operator in ("+", "-", "*", "//", "%")}
_ARITHMETIC |= {"minimum({0}, {1})", "maximum({0}, {1})", "clip({0}, {1}, {2})"}


def integer_type(root: Node) -> DType | None:
    """The type that it would have if nothing were unpacked. None if that is no type of integers or booleans."""
    types = []
    seen, stack = {root}, [root]
    while stack:
        node = stack.pop()
        inner: tuple[Node, ...] = ()
        if node.dtype.kind in "biu":
            types += [] if isinstance(node, Number) and node.is_weak and node is not root else [node.dtype]
        elif isinstance(node, Stored) and node.integers is not None:
            types.append(node.integers)
        elif isinstance(node, View):
            inner = (node.base,)
        elif isinstance(node, Call) and node.formula in _ARITHMETIC:
            inner = node.operands
        elif isinstance(node, Call) and node.formula.startswith("take("):
            inner = node.operands[:1]
        elif isinstance(node, Call) and node.formula == "where({0}, {1}, {2})":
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
