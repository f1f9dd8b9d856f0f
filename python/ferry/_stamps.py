"""Tells whether the files behind lazy arrays are still those that were opened."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _core
from ._errors import Error
from ._nodes import Stored

# The kernel's clock for files moves in steps of at most this many seconds.
_TICK = 0.01


def outwait_tick(files: Iterable[str]) -> None:
    """A file that was written just now could be written again, and keep its stamp."""
    if abs(time.time() - max((os.stat(file).st_mtime for file in files), default=0)) < 2 * _TICK:
        time.sleep(2 * _TICK)


def _first_changed(pairs: Iterable[Mapping[str, object]], look: Callable[[bytes], object]) -> str | None:
    now: dict[str, object] = {}
    for name, then in (pair for each in pairs for pair in each.items()):
        try:
            if name not in now:
                now[name] = look(os.fsencode(name))
        except (Error, RuntimeError):  # It has gone.
            return name
        if now[name] != then:
            return name
    return None


def require_unchanged(nodes: Iterable[Stored], comm: Any = None) -> None:
    changed = _first_changed((node.stamps for node in nodes), _core.file_stamp) or _first_changed(
        (node.matches for node in nodes), _core.matching_files
    )
    for name in filter(None, [changed] if comm is None else comm.allgather(changed)):
        raise Error(f"'{name}' has changed since it was opened; open it again, or load its arrays before it changes")


@contextmanager
def unchanged(nodes: Iterable[Stored], comm: Any) -> Iterator[None]:
    """Raises on all ranks if a file has changed, before the work or during it."""
    require_unchanged(nodes, comm)
    yield
    require_unchanged(nodes, comm)
