"""Computes nodes into memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._core import Node
from ._programs import Program


def in_memory(output: _core.Output) -> NDArray[Any]:
    return np.ndarray(output.shape, output.dtype, output.data)


def program_for(nodes: Sequence[Node]) -> tuple[Program, list[str | None]]:
    """Also gives each node's output. One without elements needs none."""
    program = Program(has_literals=False)
    names = [f"result[{i}]" for i in range(len(nodes))] if len(nodes) > 1 else ["result"]
    return program, [
        program.add_output(name, node, {}) if 0 not in node.shape else None
        for name, node in zip(names, nodes, strict=False)
    ]


def evaluate(nodes: Sequence[Node], flags: Mapping[str, Any]) -> list[NDArray[Any]]:
    program, names = program_for(nodes)
    outputs = program.perform("run", flags)[0].outputs() if any(names) else {}
    return [
        in_memory(outputs[name]) if name else np.empty(node.shape, node.dtype)
        for name, node in zip(names, nodes, strict=True)
    ]
