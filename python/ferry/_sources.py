"""Finds a Python step's function, as its files are now, and tells one version of its code from another."""

from __future__ import annotations

import hashlib
import importlib
import itertools
import os
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ._errors import Error
from ._imports import (
    STEP_PREFIX,
    Imports,
    digest,
    forget,
    forget_namesakes,
    is_newer_than_process,
    may_be_stale,
    own_files,
)
from ._tasks import loading

Function = Callable[..., Any]


class Code(NamedTuple):
    """What a step's module is made of."""

    named: dict[Path, str]  # Its file and those that import statements name, with their digests when it was loaded.
    loaded: frozenset[Path]  # The files that ran then.
    imports: Imports  # All that it has used since.


_lock = threading.RLock()
_lent: dict[str, tuple[Function, str]] = {}
_loaded: dict[str, tuple[ModuleType, Code]] = {}


@contextmanager
def lent(function: Function, comm: Any) -> Iterator[str]:
    """A name for a function in memory. Nothing says what it depends on, so it counts as changed in every run."""
    token = uuid.uuid4().hex if comm is None else comm.bcast(uuid.uuid4().hex)
    own = getattr(function, "__name__", type(function).__name__)
    with _lock:
        name = next(name for i in itertools.count(1) if (name := f"<function {i}>:{own}") not in _lent)
        _lent[name] = function, token
    try:
        yield name
    finally:
        del _lent[name]


def _load(where: str, file: Path | None) -> ModuleType:
    loading.step = where
    try:
        if file is None:
            return importlib.import_module(where)
        module = ModuleType(STEP_PREFIX + hashlib.sha256(bytes(file)).hexdigest()[:8])
        module.__file__ = str(file)
        sys.modules[module.__name__] = module
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
        return module
    finally:
        loading.step = None


def _load_code(where: str, file: Path | None) -> tuple[ModuleType, Code]:
    imports = Imports()
    with imports.noted():
        module = _load(where, file)
    code = Code({path: digest(path) for path in own_files(module)}, frozenset(imports.digests), imports)
    imports.add_known(code.named)
    return module, code


def _current(where: str, file: Path | None) -> tuple[ModuleType, Code]:
    """Python imports a module once, and a notebook outlives many edits."""
    key = str(file or where)
    if key in _loaded:
        module, code = _loaded[key]
        digests = code.imports.digests | code.named
        if sys.modules.get(module.__name__) is module and all(digest(path) == then for path, then in digests.items()):
            return module, code
        forget(digests)
    before = dict(sys.modules)
    module, code = _load_code(where, file)
    if may_be_stale(files := {*code.named, *code.imports.digests}, before):
        forget(files)
        module, code = _load_code(where, file)
    _loaded[key] = module, code
    return module, code


def _version_of(module: ModuleType) -> str:
    """Of one that is installed."""
    from importlib import metadata  # It is slow to import.

    top = module.__name__.split(".")[0]
    version = getattr(sys.modules[top], "__version__", None)
    if version is None and top not in sys.stdlib_module_names:
        version = [metadata.version(name) for name in metadata.packages_distributions().get(top, [])]
    file = getattr(module, "__file__", None)
    return f"{version} {digest(Path(file)) if file else ''}"


def find(name: str, job_folder: str) -> tuple[Function, str, Code]:
    """The function of `file.py:function` or `package.module:function`, a hash of its named files, and all its code."""
    if name in _lent:
        return *_lent[name], Code({}, frozenset(), Imports())
    where, _, attribute = name.rpartition(":")
    folders = [
        Path(each).resolve() for each in (job_folder, *filter(None, os.getenv("FERRY_KERNEL_PATH", "").split(":")))
    ]
    file = None
    if where.lower().endswith(".py"):
        file = next(((folder / where).resolve() for folder in folders if (folder / where).is_file()), None)
        if file is None:
            raise Error(f"'{where}' was not found in {', '.join(map(str, folders))}")
        folders = [file.parent]
    running = sys.modules.get(where)
    if running and (where == "__main__" or getattr(running.__spec__, "_initializing", False)):
        module, files = running, own_files(running)  # It cannot be loaded again.
        code = Code({path: digest(path) for path in files}, frozenset(), Imports())
        is_known = files and not any(map(is_newer_than_process, files))
        versions = sorted(code.named.values()) if is_known else [uuid.uuid4().hex]
    else:
        with _lock:
            first = list(map(str, folders))
            sys.path[:] = first + [entry for entry in sys.path if entry not in first]
            forget_namesakes(folders)
            module, code = _current(where, file)
        versions = sorted(code.named.values()) or [_version_of(module)]
    try:
        function: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise Error(f"'{where}' has no '{attribute}'") from None
    if not callable(function):
        raise Error(f"'{attribute}' in '{where}' is no function")
    return function, hashlib.sha256(" ".join(versions).encode()).hexdigest()[:32], code
