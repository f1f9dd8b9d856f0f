"""Has the engine work on a thread of its own, while this one shows progress and waits for Ctrl-C."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
import warnings
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._errors import Error, JobWarning, printable, without_lines
from ._nodes import name_of

FilePath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_PACKAGE = Path(__file__).parent
_running: dict[_core.Task, threading.Thread] = {}
_exiting = threading.Event()
loading = threading.local()  # Its `step` is the one whose file this thread is running.
os.register_at_fork(after_in_child=_running.clear)


class Flags(TypedDict, total=False):
    """The flags of `ferry run`, and an mpi4py communicator whose ranks all make the call."""

    device: str
    memory: int | str
    tile: Mapping[str, int]
    overwrite: bool
    update: bool
    threads: int
    streams: int
    scratch: FilePath
    decode: str
    report: FilePath
    trace: FilePath
    quiet: bool
    verbose: bool
    comm: Any


def text_of(value: object) -> str:
    """As a job or a command line spells it."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    return repr(value.item()) if isinstance(value, np.number) else str(value)


def words_for(flags: Mapping[str, Any], params: Mapping[str, object] | None = None) -> list[str]:
    words = [f"--set={name}={text_of(value)}" for name, value in (params or {}).items()]
    for key, value in flags.items():
        flag = "--" + key.replace("_", "-")
        if isinstance(value, Mapping):
            words.extend(f"{flag}={name}={text_of(item)}" for name, item in value.items())
        elif value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words.append(f"{flag}={text_of(value)}")
    return words


@lru_cache(maxsize=64)
def _parsed(*words: str) -> _core.Arguments:
    return _core.Arguments([os.fsencode(word) for word in words])


def host_array(data: ArrayLike) -> _core.Array:
    """It is copied unless it is dense, in C order and in this machine's byte order."""
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("ferry would lose the mask of a masked array; use its filled() first")
    data = np.asarray(data)
    name = name_of(data.dtype)
    dense = np.require(data, name, ["C", "A"])
    return _core.Array.of_host(dense.ctypes.data, dense.shape, dense.strides, name, True, dense)


class _Display:
    def __init__(self, is_verbose: bool) -> None:
        self.lines: list[str] = []
        self.warnings: list[str] = []
        self._is_verbose = is_verbose
        self._drawn = 0
        self._next_line = time.monotonic() + 5

    def show(self, task: _core.Task) -> None:
        for kind, text in task.messages():
            if kind == "progress" or text.startswith("ferry: compiling"):
                self._progress(text)
            elif kind == "warning":
                self.warnings.append(without_lines(text))
            else:
                self.lines.append(text)
                if self._is_verbose:
                    self.clear()
                    print(printable(text), flush=True)

    def clear(self) -> None:
        if self._drawn:
            print(f"\r{'':{self._drawn}}\r", end="", flush=True)
        self._drawn = 0

    def _progress(self, text: str) -> None:
        if "ipykernel" in sys.modules or sys.stdout.isatty():
            print(f"\r{printable(text):{self._drawn}}", end="", flush=True)
            self._drawn = max(self._drawn, len(text))
        elif time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + 60
            print(f"ferry: {text.removeprefix('ferry: ')}", file=sys.stderr, flush=True)


def _stop(task: _core.Task) -> None:
    task.cancel()
    while not task.wait(0.05):
        pass
    is_exiting = _exiting.is_set() and threading.current_thread().daemon
    _running.pop(task, None)
    if is_exiting:
        threading.Event().wait()  # Python would end this thread inside the engine, which aborts.


@atexit.register
def _stop_all() -> None:
    """A step must not outlive the interpreter."""
    _exiting.set()
    try:
        for task, thread in list(_running.items()):
            _stop(task) if thread is threading.current_thread() else task.cancel()
        while _running:
            time.sleep(0.01)
    except KeyboardInterrupt:
        os._exit(130)


def _callers_level() -> int:
    frame, level = sys._getframe(1), 1
    while frame.f_back is not None and Path(frame.f_code.co_filename).parent == _PACKAGE:
        frame, level = frame.f_back, level + 1
    return level


def perform(
    command: str,
    path: str,
    job: str | _core.BuiltJob | None,
    flags: Mapping[str, Any],
    params: Mapping[str, object] | None = None,
    inputs: Mapping[str, ArrayLike] | None = None,
) -> tuple[_core.Task, list[str]]:
    """Gives the finished task, and the lines that the command would have printed. `job` stands for the file's text."""
    if step := getattr(loading, "step", None):
        raise Error(f"loading '{step}' starts a run itself; put that under `if __name__ == '__main__'`")
    flags = dict(flags)
    comm = flags.pop("comm", None)
    task = _core.Task(
        _parsed(command, *words_for(flags, params), "--", path),
        os.fsencode(job) if isinstance(job, str) else None,
        job if isinstance(job, _core.BuiltJob) else None,
        {name: host_array(data) for name, data in (inputs or {}).items()},
        None if comm is None else comm.py2f(),
    )
    display = _Display(command == "run" and bool(flags.get("verbose")))
    _running[task] = threading.current_thread()
    try:
        while not task.wait(0.05):
            display.show(task)
        display.show(task)
    finally:
        _stop(task)
        display.clear()
    for message in display.warnings:
        warnings.warn(message, JobWarning, stacklevel=_callers_level())
    task.raise_if_failed()
    return task, display.lines
