"""A job that is built from nodes. The engine lowers them to its steps; this gives it its inputs and outputs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from . import _core
from ._core import Input, Node
from ._nodes import Stored, name_of
from ._stamps import unchanged
from ._tasks import perform
from ._text import plain


def identifier(text: str) -> str:
    return _core.identifier(text.encode(errors="replace"))


def _slice(start: int, step: int, count: int) -> str:
    last = start + step * (count - 1)
    ends = f"{start}:{last + 1 if step > 0 else last - 1 if last else ''}" if count else "0:0"
    return ends if step == 1 else f"{ends}:{step}"


def _keys_of_input(node: Input, axes: Sequence[tuple[str, bool, int, int, int]]) -> dict[str, Any]:
    keys = dict(node.place.keys) if isinstance(node.place, Stored) else {}
    if not all(is_whole for _, is_whole, *_ in axes):
        keys["dims"] = [hint or _core.default_dim(node.ndim, axis) for axis, hint in enumerate(node.hints)]
        keys["slice"] = {
            stored: _slice(*at) if dim else at[0]
            for stored, (dim, is_whole, *at) in zip(keys["dims"], axes, strict=True)
            if not is_whole
        }
    elif not keys.keys() & {"slice", "sel", "concat", "stack"}:
        keys.pop("dims", None)
    keys["axes"] = [dim for dim, *_ in axes if dim]
    return keys


def _first_file(place: Stored) -> str:
    return next(iter(place.files or place.stamps), "")


class Program:
    """Give it its dims, then its outputs, and then ask for its job."""

    def __init__(self, has_literals: bool) -> None:
        """Without literals, a formula's kernel is the same for any values of its numbers."""
        self._lowering = _core.Lowering(has_literals)
        self._outputs: dict[str, dict[str, Any]] = {}
        self.names: dict[str, str] = {}  # What the user calls each output, by the job's name.

    def declare_dim(self, name: str, size: int) -> None:
        self._lowering.declare_dim(name, size)

    def add_output(self, own: str, node: Node, keys: Mapping[str, Any], dims: Sequence[str] | None = None) -> str:
        """Gives its name in the job."""
        wanted = identifier(os.path.basename(own.rstrip("/")))
        name, found = self._lowering.add_output(wanted, node, dims, "dtype" in keys)
        self._outputs[name] = {**keys, "dims": found, "dtype": keys.get("dtype", name_of(node.dtype))}
        if keys.get("dataset") == name:
            del self._outputs[name]["dataset"]
        self.names[name] = own
        return name

    @cached_property
    def _inputs(self) -> Sequence[tuple[str, Input, Sequence[tuple[str, bool, int, int, int]]]]:
        return self._lowering.inputs()

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The inputs that are in memory."""
        return {name: node.place for name, node, _ in self._inputs if not isinstance(node.place, Stored)}

    @cached_property
    def stored(self) -> list[Stored]:
        return list(dict.fromkeys(node.place for _, node, _ in self._inputs if isinstance(node.place, Stored)))

    @cached_property
    def sections(self) -> dict[str, Any]:
        """Those of a job file, but for its steps."""
        sections = {
            "sizes": {name: size for name, size in self._lowering.dims()},
            "inputs": {name: _keys_of_input(node, axes) for name, node, axes in self._inputs},
            "outputs": plain(self._outputs),
        }
        return {key: section for key, section in sections.items() if section}

    def _shown(self) -> dict[str, str]:
        """The user's words for each array. A dataset whose name is not its alone is shown with its file's."""
        files: dict[str, set[str]] = {own: {""} for own in self.names.values()}
        for place in self.stored:
            files.setdefault(place.name, set()).add(_first_file(place))
        words = {
            place: f"{os.path.basename(_first_file(place))}:{place.name}" if len(files[place.name]) > 1 else place.name
            for place in self.stored
        }
        return self.names | {
            name: words[node.place] if isinstance(node.place, Stored) else node.name for name, node, _ in self._inputs
        }

    @cached_property
    def job(self) -> _core.BuiltJob:
        return self._lowering.job(self.sections, self._shown())

    def perform(self, command: str, flags: Mapping[str, Any]) -> tuple[_core.Task, list[str]]:
        with unchanged(self.stored, flags.get("comm")):
            return perform(command, "<job>", self.job, flags, inputs=self.arrays)
