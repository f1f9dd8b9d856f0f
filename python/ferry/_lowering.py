"""Turns nodes, which line up by position, into a job, whose arrays line up by name.

It goes from the results to the inputs, and asks each node only for the part that is wanted. So slices reach the files.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ._calls import name_of
from ._nodes import Assigned, Call, InMemory, Joined, Node, Number, Padded, Pick, PythonNumber, Stored, View
from ._terms import Term, steps_for

RESERVED = frozenset({"null", "Null", "NULL", "pi", "inf", "nan", "true", "false", "and", "or", "not"})
# A value that is wanted in more parts than this is computed whole, or repeated stencils would grow without bound.
_MOST_PARTS = 8


class Range(NamedTuple):
    """The positions `start + step * index(dim)` along an axis. Without a dim it is `start` alone."""

    dim: str | None
    start: int = 0
    step: int = 1


Part = tuple[Range, ...]
# It yields what it needs, so that long chains of nodes need no recursion.
Lowered = Generator[tuple[Node, Part], Term, Term]


def identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name.isidentifier() else "_" + name


def _origin(node: Node, axis: int) -> tuple[Node, int]:
    """Behind a view that keeps all of the axis."""
    if isinstance(node, View) and (own := Pick(axis)) in node.picks:
        if node.base.shape[node.picks.index(own)] == node.shape[axis]:
            return node.base, node.picks.index(own)
    return node, axis


def _are_apart(at: range, region: range) -> bool:
    """True only if they share no position. `region` rises."""
    if not at or max(at[0], at[-1]) < region[0] or min(at[0], at[-1]) > region[-1]:
        return True
    period = math.gcd(*(each.step for each in (at, region) if len(each) > 1))
    return period > 1 and (at[0] - region[0]) % period != 0


class Lowering:
    def __init__(self, has_params: bool) -> None:
        """With params in place of numbers, a formula's kernel is the same for any of their values."""
        self.arrays: dict[str, NDArray[Any]] = {}  # The inputs that are in memory.
        self.stored: dict[Stored, None] = {}  # Those that are in files.
        self._has_params = has_params
        self._params: dict[str, PythonNumber] = {}
        self._sizes: dict[str, int] = {}
        self._inputs: dict[str, dict[str, Any]] = {}
        self._outputs: dict[str, dict[str, Any]] = {}
        self._results: dict[str, Term] = {}
        self._converted: set[str] = set()  # The outputs that have another type than their values.
        self._names = {*RESERVED, "mode", "fill", "stream"}
        self._next: Counter[str] = Counter()
        self._known: dict[tuple[Node, Part], Term] = {}
        self._parts: Counter[Node] = Counter()
        self._whole: dict[tuple[Node, int], str | None] = {}  # The first dim that an axis has had.
        self._equal: dict[tuple[str, tuple[Term, ...]], Term] = {}

    def declare_dim(self, name: str, size: int) -> None:
        self._names.add(name)
        self._sizes[name] = size

    def add_output(self, name: str, node: Node, keys: Mapping[str, Any], dims: Iterable[str] | None = None) -> str:
        """Gives its name in the job."""
        if dims is None:
            dims = []
            for axis, size in enumerate(node.shape):
                dims.append(self._dim(node, axis, size, dims))
        dims = list(dims)
        name = self._name(name)
        self._outputs[name] = {**keys, "dims": dims, "dtype": keys.get("dtype", name_of(node.dtype))}
        if "dtype" in keys:
            self._converted.add(name)
        if keys.get("dataset") == name:
            del self._outputs[name]["dataset"]
        term = self._term(node, tuple(Range(dim) for dim in dims))
        self._results[name] = self._along(term, dims)
        return name

    def job(self) -> dict[str, Any]:
        sections = {
            "params": self._params,
            "sizes": self._sizes,
            "inputs": self._inputs,
            "outputs": self._outputs,
            "steps": steps_for(self._results, self._name, self._converted),
        }
        return {key: section for key, section in sections.items() if section}

    def _name(self, wanted: str) -> str:
        name = stem = identifier(wanted)
        while name in self._names:
            self._next[stem] += 1
            name = f"{stem}_{self._next[stem] + 1}"
        self._names.add(name)
        return name

    def _dim(self, node: Node, axis: int, size: int, taken: Iterable[str | None]) -> str:
        """Axes of one length and one hint get one dim if they can, so that the job sees what they share."""
        name = stem = self._whole.get(_origin(node, axis)) or node.hints[axis] or f"axis{node.ndim - axis}"
        number = 1
        taken = set(taken)
        while name in taken or (name in self._names and self._sizes.get(name) != size):
            number += 1
            name = f"{stem}_{number}"
        self.declare_dim(name, size)
        return name

    def _term(self, node: Node, part: Part) -> Term:
        stack = [((node, part), self._lower(node, part))]
        term: Any = None
        while stack:
            try:
                wanted = stack[-1][1].send(term)
            except StopIteration as done:
                term = self._equal.setdefault((done.value.formula, done.value.operands), done.value)
                self._known[stack.pop()[0]] = term
                continue
            term = self._known.get(wanted)
            if term is None:
                stack.append((wanted, self._lower(*wanted)))
        assert isinstance(term, Term)
        return term

    def _lower(self, node: Node, part: Part) -> Lowered:
        if isinstance(node, Number):
            number = self._number(node.value)
            if node.is_weak:
                return number
            return Term(f"{name_of(node.dtype)}({number.formula})")
        if isinstance(node, View):
            ranges = [Range(None) if pick.axis is None else part[pick.axis] for pick in node.picks]
            inner = (
                Range(own.dim, pick.start + pick.step * own.start, pick.step * own.step if own.dim else 1)
                for pick, own in zip(node.picks, ranges, strict=True)
            )
            return (yield node.base, tuple(inner))
        if isinstance(node, Assigned):
            return (yield self._behind(node, part))
        cut = [axis for axis, own in enumerate(part) if not self._is_all(own, node.shape[axis])]
        self._parts[node] += bool(cut)
        for axis in set(range(node.ndim)).difference(cut):
            self._whole.setdefault((node, axis), part[axis].dim)
        if isinstance(node, Stored | InMemory):
            if isinstance(node, InMemory) or not node.keys.keys() & {"slice", "sel"}:
                cut = []
        elif self._parts[node] <= _MOST_PARTS:
            cut = [axis for axis in cut if isinstance(node, Call) and axis in node.whole]
        if cut:
            return (yield from self._taken(node, part, cut))
        if isinstance(node, Stored | InMemory):
            return self._input(node, part)
        if isinstance(node, Call):
            return (yield from self._call(node, part))
        if isinstance(node, Padded):
            return (yield from self._padded(node, part))
        assert isinstance(node, Joined)
        return (yield from self._joined(node, part))

    def _behind(self, last: Assigned, part: Part) -> tuple[Node, Part]:
        """What a part is read from: no more than the last write that touches it, if that covers it."""
        wanted = [self._positions(own) for own in part]
        node: Node = last
        while isinstance(node, Assigned) and any(map(_are_apart, wanted, node.regions)):
            node = node.base
        if not isinstance(node, Assigned):
            return node, part
        pairs = list(zip(wanted, node.regions, strict=True))
        if not all(place in region for at, region in pairs for place in (*at[:2], at[-1])):
            return node.merged, part
        return node.value, tuple(
            Range(own.dim, region.index(at[0]), at.step // region.step if len(at) > 1 else 1)
            for own, (at, region) in zip(part, pairs, strict=True)
        )

    def _is_all(self, own: Range, size: int) -> bool:
        return own.dim is not None and own.start == 0 and own.step == 1 and self._sizes[own.dim] == size

    def _positions(self, own: Range) -> range:
        return range(own.start, own.start + own.step * (1 if own.dim is None else self._sizes[own.dim]), own.step)

    def _number(self, value: PythonNumber) -> Term:
        if isinstance(value, bool):
            return Term("true" if value else "false")
        if isinstance(value, complex):
            return Term(f"complex({self._number(value.real).formula}, {self._number(value.imag).formula})")
        if isinstance(value, float) and math.isnan(value):
            return Term("nan" if math.copysign(1, value) > 0 else "-nan")
        if not self._has_params:
            return Term(repr(value))
        name = self._name("number")
        self._params[name] = value
        return Term(name)

    def _position(self, own: Range) -> Term:
        if own.dim is None:
            return self._number(own.start)
        term = Term(f"index({own.dim})", (), frozenset([own.dim]))
        if own.step != 1:
            term = Term("{0} * {1}", (self._number(own.step), term), term.dims)
        if own.start == 0:
            return term
        return Term("{0} + {1}" if own.start > 0 else "{0} - {1}", (term, self._number(abs(own.start))), term.dims)

    def _input(self, node: Stored | InMemory, part: Part) -> Term:
        name = self._name(node.name if isinstance(node, Stored) else "array")
        keys = self._inputs[name] = dict(node.keys) if isinstance(node, Stored) else {}
        if isinstance(node, InMemory):
            self.arrays[name] = node.data
        else:
            self.stored[node] = None
        stored = [hint or f"axis{node.ndim - axis}" for axis, hint in enumerate(node.hints)]
        slices: dict[str, int | str] = {}
        for dim, own, size in zip(stored, part, node.shape, strict=True):
            at = self._positions(own)
            if own.dim is None:
                slices[dim] = own.start
            elif not self._is_all(own, size):
                ends = f"{at[0]}:{at[-1] + 1 if at.step > 0 else at[-1] - 1 if at[-1] else ''}" if at else "0:0"
                slices[dim] = ends if at.step == 1 else f"{ends}:{at.step}"
        if slices:
            keys.update(dims=stored, slice=slices)
        elif not keys.keys() & {"slice", "sel", "concat", "stack"}:
            keys.pop("dims", None)
        keys["axes"] = [own.dim for own in part if own.dim is not None]
        return Term(name, (), frozenset(keys["axes"]))

    @staticmethod
    def _along(term: Term, dims: Iterable[str]) -> Term:
        missing = [dim for dim in dims if dim not in term.dims]
        return Term(f"broadcast({{0}}, {', '.join(missing)})", (term,), term.dims.union(missing)) if missing else term

    def _taken(self, node: Node, part: Part, axes: list[int], edge: str = "", *fill: Term) -> Lowered:
        """A part, by way of all that lies along `axes`. `edge` says what is beyond their ends."""
        inner = list(part)
        dims: list[str] = []
        for axis in axes:
            dims.append(self._dim(node, axis, node.shape[axis], [*dims, *(own.dim for own in part)]))
            inner[axis] = Range(dims[-1])
        whole = self._along((yield node, tuple(inner)), dims)
        positions = [self._position(part[axis]) for axis in axes]
        keywords = ", ".join(f"{dim}={{{i + 1 + len(fill)}}}" for i, dim in enumerate(dims))
        left = whole.dims.difference(dims).union(*(position.dims for position in positions))
        return Term(f"take({{0}}, {keywords}{edge})", (whole, *fill, *positions), left)

    def _call(self, node: Call, part: Part) -> Lowered:
        ranges = dict(enumerate(part))
        terms = []
        for operand, axes in zip(node.operands, node.axes, strict=True):
            needed = []
            for i, axis in enumerate(axes):
                if axis is None or (axis < node.ndim and axis not in node.whole):
                    continue
                if axis not in ranges:
                    ranges[axis] = Range(self._dim(operand, i, operand.shape[i], (own.dim for own in ranges.values())))
                needed.append(str(ranges[axis].dim))
            term = yield operand, tuple(Range(None) if axis is None else ranges[axis] for axis in axes)
            terms.append(self._along(term, needed))
        dims = frozenset().union(*(term.dims for term in terms))
        if len(ranges) == node.ndim and not node.whole and "{p" not in node.formula:
            return Term(node.formula, tuple(terms), dims)
        dims = dims.difference(own.dim for axis, own in ranges.items() if axis >= node.ndim)
        dims = dims.union(str(ranges[axis].dim) for axis in node.whole)
        words = {f"d{axis}": own.dim for axis, own in ranges.items()}
        for axis, own in enumerate(part):
            if f"{{p{axis}}}" in node.formula:
                position = self._position(own)
                words[f"p{axis}"] = ("({%d})" if position.operands else "{%d}") % len(terms)
                terms.append(position)
                dims |= position.dims
        if "{made}" in node.formula:
            words["made"] = self._name("kept")
        return Term(node.formula.format(*(f"{{{i}}}" for i in range(len(terms))), **words), tuple(terms), dims)

    def _moved(self, node: Node, part: Part, axis: int, by: int) -> tuple[Part, bool]:
        """The part for a node that starts at `by` along `axis`, and whether that lies inside it."""
        own = part[axis]._replace(start=part[axis].start - by)
        at = self._positions(own)
        is_inside = not at or (min(at[0], at[-1]) >= 0 and max(at[0], at[-1]) < node.shape[axis])
        return (*part[:axis], own, *part[axis + 1 :]), is_inside

    def _padded(self, node: Padded, part: Part) -> Lowered:
        base, axis = node.base, node.axis
        part, is_inside = self._moved(base, part, axis, node.before)
        if is_inside:
            return (yield base, part)
        fill = () if node.fill is None else ((yield node.fill, ()),)
        edge = f', mode="{node.mode}"' + (", fill={1}" if fill else "")
        own = part[axis]
        if own.dim is None or not self._is_all(own._replace(start=0), base.shape[axis]):
            return (yield from self._taken(base, part, [axis], edge, *fill))
        whole = self._along((yield base, (*part[:axis], Range(own.dim), *part[axis + 1 :])), [own.dim])
        return Term(f"shift({{0}}, {own.dim}, {own.start}{edge})", (whole, *fill), whole.dims)

    def _joined(self, node: Joined, part: Part) -> Lowered:
        axis = node.axis
        at = self._positions(part[axis])
        low, high = sorted((at[0], at[-1])) if at else (0, 0)
        pieces: list[tuple[int, Term]] = []
        start = 0
        for piece in node.parts:
            size = piece.shape[axis]
            if start <= high and low < start + size:
                own, is_inside = self._moved(piece, part, axis, start)
                if size == 1:
                    own, is_inside = (*part[:axis], Range(None), *part[axis + 1 :]), True
                term = (
                    (yield piece, own) if is_inside else (yield from self._taken(piece, own, [axis], ', mode="edge"'))
                )
                pieces.append((start, term))
            start += size
        position = self._position(part[axis])
        while len(pieces) > 1:
            pairs = zip(pieces[::2], pieces[1::2], strict=False)
            pieces = [
                (
                    first,
                    Term(
                        "where({0} < {1}, {2}, {3})",
                        (position, Term(str(border)), a, b),
                        position.dims | a.dims | b.dims,
                    ),
                )
                for (first, a), (border, b) in pairs
            ] + pieces[len(pieces) // 2 * 2 :]
        return pieces[0][1]
