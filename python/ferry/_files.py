"""Lazy arrays from files."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._array import Array
from ._nodes import Stored
from ._programs import identifier
from ._stamps import stamped
from ._tasks import FilePath
from ._text import as_json, literal, plain

Files = FilePath | Sequence[FilePath]


def absolute(files: Files, are_patterns: bool) -> list[str]:
    """So that neither a change of the working directory nor a job in another folder loses them."""
    here = glob.escape(os.getcwd()) if are_patterns else os.getcwd()
    names = [files] if isinstance(files, str | bytes | os.PathLike) else files
    return [os.path.join(here, os.path.expanduser(os.fsdecode(name))) for name in names]


def open(
    file: Files,
    dataset: str | int | None = None,
    *,
    dims: Sequence[str] | None = None,
    dtype: DTypeLike | None = None,
    slice: Mapping[str, Any] | None = None,
    sel: Mapping[str, Any] | None = None,
    field: str | None = None,
    unpack: bool | None = None,
    units: str | None = None,
    concat: str | None = None,
    stack: str | None = None,
    align: str | None = None,
) -> Array:
    """A dataset, of which nothing is read yet. The keywords are the keys of a job's input. An image needs no dataset."""
    are_patterns = concat is not None or stack is not None
    files = absolute(file, are_patterns)
    given = {
        "file": files[0] if len(files) == 1 else files,
        "dataset": None if dataset is None else str(dataset),
        "dims": dims,
        "dtype": None if dtype is None else np.dtype(dtype),
        "field": field,
        "unpack": unpack,
        "units": units,
        "concat": concat,
        "stack": stack,
        "align": align,
        "slice": slice,
        "sel": sel,
    }
    keys = plain(literal({key: value for key, value in given.items() if value is not None}))
    name = (Path(dataset).name if isinstance(dataset, str) else "") or "data"
    shape, kind, integers, names, joined, stamps, is_complete = _core.describe(
        os.fsencode(as_json({"inputs": {"data": keys}})), "data", os.fsencode(name)
    )
    keys.setdefault("dataset", "data")
    hints = tuple(name or None for name in names)
    matches = {pattern: _core.matching_files(os.fsencode(pattern)) for pattern in files if are_patterns}
    whole = np.dtype(integers) if integers and dtype is None else None
    place = Stored(name, keys, whole, joined, stamped(stamps), matches, is_complete)
    takes_slices = not keys.keys() & {"slice", "sel"}
    return Array.owning(_core.input(shape, np.dtype(kind), hints, identifier(name), takes_slices, place))
