"""A job that is built from nodes. The engine lowers them to its steps; this gives it its inputs and outputs."""

from __future__ import annotations

import os
import re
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

# A name in quotes, or one that is no part of a path.
_NAME = re.compile(r"'(\w+)'|(?<![\w/.-])(\w+)(?![\w/]|\.\w)")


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
            "sizes": {name: size for name, size, _ in self._lowering.dims()},
            "inputs": {name: _keys_of_input(node, axes) for name, node, axes in self._inputs},
            "outputs": plain(self._outputs),
        }
        return {key: section for key, section in sections.items() if section}

    @cached_property
    def job(self) -> _core.BuiltJob:
        return self._lowering.job(self.sections)

    def perform(self, command: str, flags: Mapping[str, Any]) -> tuple[_core.Task, list[str]]:
        with unchanged(self.stored, flags.get("comm")):
            return perform(command, "<job>", self.job, flags, inputs=self.arrays, reworded=self.in_users_words)

    @cached_property
    def _meanings(self) -> dict[str, str]:
        """What to say in place of each name that was made up for the job, with quotes and without."""
        meanings = {f"'{name}'": f"'{own}'" for name, own in self.names.items()}
        meanings |= {name: own for name, own in self.names.items() if name != os.path.basename(own)}
        for name, _, shown in self._lowering.dims():
            meanings |= {name: shown, f"'{name}'": f"'{shown}'"}
        for name, node, _ in self._inputs:
            if name != node.name:
                meanings[name] = node.name
            if isinstance(node.place, Stored):
                files = node.place.files or list(node.place.stamps)
                more = " and the files joined to it" if len(files) > 1 else ""
                meanings[f"'{name}'"] = f"'{node.name}' of '{files[0]}'{more}"
            else:
                meanings[f"'{name}'"] = f"the {node.dtype} array of shape {node.shape}"
        return meanings

    def in_users_words(self, message: str) -> str:
        return _NAME.sub(lambda found: self._meanings.get(found[0], found[0]), message)
