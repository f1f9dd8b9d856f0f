"""Pickles nodes. Each names its operands, so a pickle must meet them in the order of `in_order`, or it would recurse."""

from __future__ import annotations

import copyreg
from typing import Any

from . import _core
from ._core import Assigned, Call, Form, Input, Joined, Node, Number, Padded, Pick, View


def remade(function: str, *args: Any) -> Node:
    node: Node = getattr(_core, function)(*args)
    return node


def _recipe(node: Node) -> tuple[Any, ...]:
    """The arguments of `remade`."""
    match node:
        case Call():
            operands = list(zip(node.operands, node.axes, strict=True))
            details = node.whole, node.dtype, node.role, node.hints, node.along, node.results
            return "call", node.form, node.shape, operands, *details
        case Number():
            return ("weak", node.value) if node.is_weak else ("number", node.value, node.dtype)
        case View():
            return "view", node.base, node.shape, node.picks
        case Input():
            return "input", node.shape, node.dtype, node.hints, node.name, node.takes_slices, node.place
        case Padded():
            return "padded", node.operands, node.shape, node.axis, node.before, node.mode
        case Joined():
            return "joined", node.operands, node.shape, node.hints, node.axis
    assert isinstance(node, Assigned)
    return "assigned", node.operands[0], node.regions, *node.operands[1:]


for _kind in (Assigned, Call, Input, Joined, Number, Padded, View):
    copyreg.pickle(_kind, lambda node: (remade, _recipe(node)))
copyreg.pickle(Pick, lambda pick: (Pick, (pick.axis, pick.start, pick.step)))
copyreg.pickle(Form, lambda form: (Form, (form.kind, form.text, form.index, form.items)))
