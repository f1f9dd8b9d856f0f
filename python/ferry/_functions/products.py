"""Matrix products, contractions and convolution."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._array import Array, implements, node_of
from .._core import Node, Pick, call, moving, reduction, view
from .._forms import A, B, dim, dims, f
from .._indexing import known_values
from .._nodes import cast, sliced
from .elementwise import formula
from .shapes import padded
from .views import ravel, transpose

Labels = Sequence[Hashable]


def _contracted(operands: Sequence[tuple[Node, Labels]], result: Labels) -> Array:
    """Einstein's sum. An axis of length 1 broadcasts."""
    sizes: dict[Hashable, int] = {}
    for node, labels in operands:
        if len(set(labels)) != len(labels):
            raise TypeError("ferry's einsum takes no diagonals")
        for label, size in zip(labels, node.shape, strict=True):
            (sizes[label],) = np.broadcast_shapes((sizes.get(label, 1),), (size,))
    order = [*result, *(label for label in sizes if label not in result)]
    shape = tuple(sizes[label] for label in order)
    removed = tuple(range(len(result), len(order)))
    dtype = np.result_type(*(node.dtype for node, _ in operands))
    axes = [
        tuple(
            order.index(label) if size == sizes[label] else None for label, size in zip(labels, node.shape, strict=True)
        )
        for node, labels in operands
    ]
    if len(operands) == 2 and removed and dtype.kind in "fc":
        a, b = (set(own) - {None} for own in axes)
        if a & b >= set(removed) and a - b and b - a:
            both = [(cast(node, dtype), own) for (node, _), own in zip(operands, axes, strict=True)]
            return Array(call(f("matmul", A, B, *dims(removed)), shape[: len(result)], both))
    factors = [
        Array(view(cast(node, dtype), shape, tuple(map(Pick, own))))
        for (node, _), own in zip(operands, axes, strict=True)
    ]
    product = factors[0]
    for factor in factors[1:]:
        product = formula(A * B, product, factor)
    return Array(cast(moving(reduction("sum", node_of(product), removed)), dtype)) if removed else product


@implements("einsum")
def einsum(subscripts: str, *arrays: object, optimize: Any = False) -> Array:
    if not isinstance(subscripts, str):
        raise TypeError("ferry's einsum takes its subscripts as text")
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    nodes = [node_of(array) for array in arrays]

    def labels_of(text: str, unnamed: int) -> list[Hashable]:
        before, dots, after = text.partition("...")
        if not set(before + after) <= set(string.ascii_letters):
            raise ValueError(f"'{subscripts}' are no subscripts")
        return [*before, *(range(-unnamed, 0) if dots else ()), *after]

    operands = [
        (node, labels_of(text, node.ndim - len(text) + 3)) for node, text in zip(nodes, given.split(","), strict=True)
    ]
    counts = Counter(label for _, labels in operands for label in labels)
    if not arrow:
        wanted = "..." + "".join(sorted(x for x, count in counts.items() if count == 1 and isinstance(x, str)))
    unnamed = sum(isinstance(label, int) for label in counts)
    result = labels_of(wanted, unnamed)
    if not set(result) <= set(counts) or len(set(result)) < len(result) or (unnamed and "..." not in wanted):
        raise ValueError(f"the result's subscripts in '{subscripts}' do not suit the operands")
    if len(operands) == 1 and result and len(result) == len(operands[0][1]):
        return transpose(arrays[0], [operands[0][1].index(label) for label in result])
    return _contracted(operands, result)


@implements("tensordot")
def tensordot(a: object, b: object, axes: Any = 2) -> Array:
    x, y = node_of(a), node_of(b)
    own, others = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    own, others = normalize_axis_tuple(own, x.ndim), normalize_axis_tuple(others, y.ndim)
    if [x.shape[i] for i in own] != [y.shape[i] for i in others]:
        raise ValueError(f"the shapes {x.shape} and {y.shape} differ along the axes to be summed")
    labels = [own[others.index(i)] if i in others else x.ndim + i for i in range(y.ndim)]
    return _contracted([(x, range(x.ndim)), (y, labels)], [i for i in (*range(x.ndim), *labels) if i not in own])


@implements("dot")
def dot(a: object, b: object) -> Array:
    x, y = Array(node_of(a)), Array(node_of(b))
    return tensordot(x, y, (-1, max(-2, -y.ndim)) if x.ndim and y.ndim else 0)


@implements("matmul", "linalg.matmul")
def matmul(a: object, b: object) -> Array:
    x, y = Array(node_of(a)), Array(node_of(b))
    if not x.ndim or not y.ndim or x.shape[-1] != y.shape[max(-2, -y.ndim)]:
        raise ValueError(f"the shapes {x.shape} and {y.shape} have no matrix product")
    rows, columns = "i" * (x.ndim > 1), "j" * (y.ndim > 1)
    return einsum(f"...{rows}k,...k{columns}->...{rows}{columns}", x, y)


@implements("outer")
def outer(a: object, b: object) -> Array:
    return tensordot(ravel(a), ravel(b), 0)


@implements("convolve")
def convolve(a: object, v: object, mode: str = "full") -> Array:
    short, long = sorted((node_of(v), node_of(a)), key=lambda node: node.shape)
    if short.ndim != 1 or long.ndim != 1 or not short.shape[0] or mode not in ("full", "same", "valid"):
        raise ValueError("convolve takes two arrays with one axis each, and the mode 'full', 'same' or 'valid'")
    if (weights := known_values(short)) is not None and not np.isfinite(weights).all():
        raise ValueError("ferry's convolve needs the shorter array to be finite")
    (m,), (n,) = short.shape, long.shape
    dtype = np.result_type(short.dtype, long.dtype)
    line = padded(long, 0, m // 2, (m - 1) // 2)
    form = f("convolve", A, B, dim(0), mode="constant")
    result = cast(call(form, line.shape, [(cast(line, dtype), (0,)), (cast(short, dtype), (1,))], whole=(0,)), dtype)
    parts = {"full": range(n + m - 1), "same": range((m - 1) // 2, (m - 1) // 2 + n), "valid": range(m - 1, n)}
    return Array(sliced(result, 0, parts[mode]))
