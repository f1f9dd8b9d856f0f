"""Computes nodes into memory."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._lowering import Lowering
from ._nodes import Node
from ._stamps import unchanged
from ._tasks import perform


def in_memory(output: _core.Output) -> NDArray[Any]:
    return np.ndarray(output.shape, output.dtype, output.data)


def evaluate(nodes: Sequence[Node], flags: Mapping[str, Any]) -> list[NDArray[Any]]:
    lowering = Lowering(has_params=True)
    names = [lowering.add_output("result", node, {}) if 0 not in node.shape else None for node in nodes]
    outputs = {}
    if any(names):
        text = json.dumps(lowering.job(), ensure_ascii=False)
        with unchanged(lowering.stored, flags.get("comm")):
            outputs = perform("run", "<job>", text, flags, inputs=lowering.arrays)[0].outputs()
    return [
        in_memory(outputs[name]) if name else np.empty(node.shape, node.dtype)
        for name, node in zip(names, nodes, strict=True)
    ]
