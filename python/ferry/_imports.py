"""The user's own modules, which unlike installed ones may be edited at any time."""

from __future__ import annotations

import ast
import hashlib
import importlib.util
import os
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

_NOT_OWN = ("/site-packages/", "/dist-packages/", os.path.dirname(os.__file__), os.path.dirname(__file__) + "/")
STEP_PREFIX = "ferry_step_"  # Of the modules that steps' files become.


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""


def _own_file(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file).resolve() if isinstance(file, str) and not any(part in file for part in _NOT_OWN) else None


def _on_path(name: str) -> Iterator[Path]:
    """For a module that is imported only inside a function."""
    for entry in sys.path:
        stem = Path(entry, *name.split(".")).absolute()
        for file in (stem / "__init__.py", stem.with_name(stem.name + ".py")):
            if file.is_file():
                yield from [] if any(part in str(file) for part in _NOT_OWN) else [file.resolve()]
                return


def _imported_names(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parts = package.split(".")
            start = parts[: len(parts) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


def own_files(module: ModuleType) -> set[Path]:
    """Its file and those that it imports, directly or not; none if it is installed."""
    files: set[Path] = set()
    names = [module.__name__]
    seen = set()
    while names:
        name = names.pop()
        if not name or name in seen:
            continue
        seen.add(name)
        names.append(package := name.rpartition(".")[0])
        file = _own_file(sys.modules[name]) if name in sys.modules else next(_on_path(name), None)
        if file and file.is_file():
            files.add(file)
            if file.suffix.lower() == ".py":
                names += _imported_names(file, name if file.name == "__init__.py" else package)
    return files


class Imports:
    """The user's files that some code runs, also those that no import statement names."""

    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}  # As they were when they were run.

    @contextmanager
    def noted(self) -> Iterator[None]:
        """The interpreter tells of each file that it runs meanwhile, on any thread."""
        _listen()
        _noting.append(self)
        try:
            yield
        finally:
            _noting.remove(self)

    def add(self, file: Path) -> None:
        if file not in self.digests:
            self.digests[file] = _first_digests.setdefault(file, digest(file))

    def add_known(self, named: Collection[Path]) -> None:
        """It is silent about a module that was imported before. Those that the files may ask for are added here."""
        modules = {name: file for name, module in list(sys.modules.items()) if (file := _own_file(module))}
        waiting, seen = [*named, *self.digests], set()
        while waiting:
            if (file := waiting.pop()) in seen or not file.is_file():
                continue
            seen.add(file)
            self.add(file)
            waiting += _modules_asked_for(file, modules)


_noting: list[Imports] = []
_first_digests: dict[Path, str] = {}  # Of files that are imported, until they are forgotten.


def _modules_asked_for(file: Path, modules: Mapping[str, Path]) -> list[Path]:
    if file.suffix.lower() != ".py":
        return []
    if any(word in file.read_bytes() for word in (b"import_module", b"__import__", b"sys.modules")):
        return [each for name, each in modules.items() if name != "__main__" and not name.startswith(STEP_PREFIX)]
    own = next((name for name, each in modules.items() if each == file), "")
    try:
        names = list(_imported_names(file, own if file.name == "__init__.py" else own.rpartition(".")[0]))
    except SyntaxError:  # It is being edited, which its digest shows.
        return []
    return [each for name, each in modules.items() if any(f"{asked}.".startswith(f"{name}.") for asked in names)]


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if not _noting or event not in ("exec", "import", "open"):
        return
    name = getattr(args[0], "co_filename", None) if event == "exec" else args[1 if event == "import" else 0]
    if not isinstance(name, str) or any(part in name for part in _NOT_OWN):
        return
    if event == "open" and name.endswith(".pyc") and args[1] == "r":
        with suppress(OSError, ValueError):
            if _has_old_bytecode(Path(importlib.util.source_from_cache(name))):
                os.remove(name)
    elif event != "open" and os.path.isfile(name):
        file = Path(name).absolute()
        _first_digests[file] = digest(file)
        for imports in list(_noting):
            imports.add(file)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def is_newer_than_process(file: Path) -> bool:
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
    start = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + (ticks + 1) / os.sysconf("SC_CLK_TCK")
    return file.stat().st_ctime > start


def _has_old_bytecode(file: Path) -> bool:
    """Python's own check misses an edit within a second of the last."""
    cached = Path(importlib.util.cache_from_source(file))
    return cached.is_file() and cached.stat().st_mtime < file.stat().st_mtime


def may_be_stale(files: Collection[Path], earlier: Mapping[str, ModuleType]) -> bool:
    """Whether any of them may have been edited since it was compiled, or imported as one of the `earlier` modules."""
    imported = set(map(_own_file, earlier.values()))
    return any(_has_old_bytecode(file) or (file in imported and is_newer_than_process(file)) for file in files)


def _drop(name: str) -> None:
    del sys.modules[name]
    package, _, own = name.rpartition(".")
    getattr(sys.modules.get(package), "__dict__", {}).pop(own, None)


def forget(files: Collection[Path]) -> None:
    """The next import reads them again."""
    for file in files:
        _first_digests.pop(file, None)
    files = {file.resolve() for file in files}
    for name, module in list(sys.modules.items()):
        if name != "__main__" and _own_file(module) in files:
            _drop(name)
    for file in files:
        with suppress(OSError):
            os.remove(importlib.util.cache_from_source(file))
    importlib.invalidate_caches()


def forget_namesakes(folders: Collection[Path]) -> None:
    """Drops the modules from elsewhere that would hide those in the folders."""
    for name, module in list(sys.modules.items()):
        if name == "__main__" or (file := _own_file(module)) is None:
            continue
        top = name.split(".")[0]
        places = [
            path
            for folder in folders
            for path in (folder / top / "__init__.py", folder / f"{top}.py")
            if path.is_file()
        ]
        if places and not file.is_relative_to(
            (places[0].parent if places[0].stem == "__init__" else places[0]).resolve()
        ):
            _drop(name)
    importlib.invalidate_caches()
