"""Tells whether the files behind lazy arrays are still those that were opened."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _core
from ._errors import Error
from ._nodes import Stamp, Stored

# The kernel's clock for files moves in steps of at most this many seconds.
_TICK = 0.01


def stamped(contents: Mapping[str, str]) -> dict[str, Stamp]:
    """From the engine's stamps. It waits if a file was written just now, since that could be written again and keep its own."""
    found = {file: os.stat(file) for file in contents}
    if abs(time.time() - max((status.st_mtime for status in found.values()), default=0)) < 2 * _TICK:
        time.sleep(2 * _TICK)
    return {file: Stamp(contents[file], status.st_ino, status.st_ctime_ns) for file, status in found.items()}


def _has_changed(file: str, then: Stamp) -> bool:
    """Another file may have the same size and time, as those from one archive do."""
    status = os.stat(file)
    # Neither says so alone: some file systems make up their inodes, and chmod moves the ctime.
    is_replaced = status.st_ino != then.inode and status.st_ctime_ns != then.ctime
    return is_replaced or _core.file_stamp(os.fsencode(file)) != then.contents


def _first_changed(nodes: Collection[Stored]) -> str | None:
    files = dict.fromkeys(pair for node in nodes for pair in node.stamps.items())
    patterns = dict.fromkeys((pattern, tuple(found)) for node in nodes for pattern, found in node.matches.items())
    try:
        for name, stamp in files:
            if _has_changed(name, stamp):
                return name
        for name, found in patterns:
            if tuple(_core.matching_files(os.fsencode(name))) != found:
                return name
    except (Error, OSError, RuntimeError):  # It has gone.
        return name
    return None


def require_unchanged(nodes: Collection[Stored], comm: Any = None) -> None:
    changed = _first_changed(nodes)
    for name in filter(None, [changed] if comm is None else comm.allgather(changed)):
        raise Error(f"'{name}' has changed since it was opened; open it again, or load its arrays before it changes")


@contextmanager
def unchanged(nodes: Collection[Stored], comm: Any) -> Iterator[None]:
    """Raises on all ranks if a file has changed, before the work or during it."""
    require_unchanged(nodes, comm)
    yield
    require_unchanged(nodes, comm)
