"""Writes lazy arrays, now or by way of a job file."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from . import _core
from ._array import Array
from ._encoding import (
    PACKING,
    Variable,
    attributes_of,
    check_encoding,
    drop_stale_packing,
    encoded,
    is_inherited,
    kind_of_file,
)
from ._errors import Error
from ._files import absolute
from ._from_xarray import Contents, Encodings, contents_of
from ._functions.views import shape_of
from ._jobs import Result, run
from ._programs import Program
from ._stamps import require_unchanged
from ._tasks import FilePath, Flags
from ._text import as_yaml, literal

if TYPE_CHECKING:
    from typing_extensions import Unpack

# One for all arrays, or one for each of some.
Compression = str | Mapping[str, str] | None
Chunks = Sequence[int] | Mapping[str, Sequence[int]] | None
Pack = bool | Mapping[str, bool] | None
Attributes = Mapping[str, Mapping[str, Any]] | None
Dims = str | Iterable[str] | None


class _Storage(NamedTuple):
    """The keywords that say how the arrays are stored."""

    compression: Compression
    chunks: Chunks
    attrs: Attributes
    pack: Pack
    encoding: Encodings | None
    unlimited_dims: Dims


def _contents(arrays: Any, encodings: Encodings, kind: str) -> Contents:
    for name, encoding in encodings.items():
        check_encoding(name, encoding)
    if hasattr(arrays, "coords"):
        return contents_of(arrays, encodings, kind)
    if isinstance(arrays, Array) or not isinstance(arrays, Mapping):
        raise TypeError("give the arrays by their datasets' names, as in {'y': y}, or an xarray.Dataset")
    if any(hasattr(array, "coords") for array in arrays.values()):
        import xarray

        return contents_of(xarray.Dataset(arrays), encodings, kind)
    if not arrays:
        raise ValueError("there is nothing to save")
    return Contents({name: Variable(array, encoding=dict(encodings.get(name, {}))) for name, array in arrays.items()})


def _apply(storage: _Storage, name: str, variable: Variable, rank: int, keys: dict[str, Any]) -> None:
    """The keywords go before the variable's own encoding."""
    for key, given in (("compression", storage.compression), ("chunks", storage.chunks)):
        if isinstance(given, Mapping):
            if name in given:
                keys[key] = given[name]
        elif given is not None and not variable.is_coordinate and (key != "chunks" or len(given) == rank):
            keys[key] = given
    keys["attrs"] |= attributes_of((storage.attrs or {}).get(name, {}))
    if isinstance(storage.pack, Mapping):
        if name in storage.pack and (storage.pack[name] or keys["attrs"].keys() & set(PACKING)):
            keys["pack"] = storage.pack[name]
    elif storage.pack is not None and keys["attrs"].keys() & {"scale_factor", "add_offset"}:
        keys.setdefault("pack", storage.pack)


def _keys_of_file(contents: Contents, kind: str, unlimited: Dims) -> dict[str, Any]:
    keys: dict[str, Any] = {"global_attrs": contents.attributes, "labels": contents.labels}
    if unlimited is not None:
        keys["unlimited"] = [unlimited] if isinstance(unlimited, str) else list(unlimited)
    elif kind == "netcdf" and contents.unlimited is not None:
        used = {dim for variable in contents.variables.values() for dim in variable.dims or ()}
        keys["unlimited"] = [dim for dim in contents.unlimited if dim in used]
    return keys


def _lowered(path: FilePath, arrays: Any, storage: _Storage) -> tuple[Program, set[str]]:
    """Also gives the names of those that have a file's encoding."""
    file = absolute(path, False)[0]
    kind = kind_of_file(file)
    contents = _contents(arrays, storage.encoding or {}, kind)
    variables = contents.variables
    if storage.chunks is not None and not isinstance(storage.chunks, Mapping):
        storage = storage._replace(chunks=shape_of(storage.chunks))
    for given in storage:
        for name in given if isinstance(given, Mapping) else ():
            if name not in variables and not (given is storage.encoding and name in contents.labels):
                raise ValueError(f"there is no array '{name}' to save; they are {', '.join(variables)}")
    program = Program(has_literals=True)
    for dim, size in contents.sizes.items():
        program.declare_dim(dim, size)
    ranks = set()
    for name, variable in variables.items():
        pack = storage.pack.get(name) if isinstance(storage.pack, Mapping) else None
        drop_stale_packing(variable, (storage.attrs or {}).get(name, {}), pack)
        node, own = encoded(name, variable, kind)
        keys = {"file": file, "dataset": name, "attrs": own.pop("attrs")}
        keys |= own if program.names else _keys_of_file(contents, kind, storage.unlimited_dims) | own
        _apply(storage, name, variable, node.ndim, keys)
        keys = literal({key: value for key, value in keys.items() if value or key in ("pack", "unlimited")})
        program.add_output(name, node, keys, variable.dims)
        ranks.add(node.ndim)
    if isinstance(storage.chunks, Sequence) and len(storage.chunks) not in ranks:
        raise ValueError(f"no array has {len(storage.chunks)} axes, as the chunks do")
    return program, {name for name, variable in variables.items() if is_inherited(variable.encoding)}


def save(
    path: FilePath,
    arrays: Any,
    *,
    compression: Compression = None,
    chunks: Chunks = None,
    attrs: Attributes = None,
    pack: Pack = None,
    encoding: Encodings | None = None,
    unlimited_dims: Dims = None,
    **flags: Unpack[Flags],
) -> Result:
    """Computes a dict of arrays, or an `xarray.Dataset`, into one file. Calling it again resumes it.

    `compression`, `chunks`, `attrs` and `pack` are a job's keys. `encoding` and `unlimited_dims` are `to_netcdf`'s.
    """
    storage = _Storage(compression, chunks, attrs, pack, encoding, unlimited_dims)
    program, inherited = _lowered(path, arrays, storage)
    try:
        return Result(program.perform("run", flags)[0], program.names)
    except Error as error:
        misfit = re.match(r"'([^']+)' is (packed into )?\w+, ", error.reason)
        if not misfit or (name := misfit[1]) not in inherited:
            raise
        advice = f"'{name}' has the encoding of the file that it came from, which drop_encoding() gives up"
        raise Error(f"{error}. {advice}", error.status) from None


def _sealed(text: bytes) -> bytes:
    return text + b"# Written by ferry.to_job: %s\n" % hashlib.sha256(text).hexdigest()[:16].encode()


def _check_may_replace(job_path: Path, text: bytes) -> None:
    old = job_path.read_bytes() if job_path.is_file() else b""
    if old not in (b"", text, _sealed(old[: -len(_sealed(b""))])):
        raise Error(f"'{job_path}' exists, and is not as to_job wrote it; pass overwrite=True to replace it")


def _place_beside(job_path: Path, job: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """Gives the job's inputs from memory a file. The result is the job that writes it."""
    file = literal(str(job_path.with_name(f"{job_path.stem}-arrays.h5")))
    stored: dict[int, str] = {}
    for name, data in arrays.items():
        job["inputs"][name] = {"file": file, "dataset": stored.setdefault(id(data), name), **job["inputs"][name]}
    names = stored.values()
    outputs = {f"copy_of_{name}": {"file": file, "dataset": name, "like": name, "init": name} for name in names}
    return {"inputs": dict.fromkeys(names), "outputs": outputs}


def to_job(
    job: FilePath,
    path: FilePath,
    arrays: Any,
    *,
    compression: Compression = None,
    chunks: Chunks = None,
    attrs: Attributes = None,
    pack: Pack = None,
    encoding: Encodings | None = None,
    unlimited_dims: Dims = None,
    resources: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes the job that `save` would run, for `ferry submit`. Arrays from memory go in `JOB-arrays.h5`, beside it."""
    job_path = Path(absolute(job, False)[0])
    program = _lowered(path, arrays, _Storage(compression, chunks, attrs, pack, encoding, unlimited_dims))[0]
    require_unchanged(program.stored)
    steps = program.job.steps
    if len(steps) > _core.most_steps:
        raise Error(
            f"this program is too large for a job file: it needs {len(steps)} steps, and a file may have {_core.most_steps}; "
            "ferry.save has no such limit, and runs on several ranks with comm="
        )
    sections = {**program.sections, "steps": [{"compute": step} for step in steps]}
    if resources:
        sections["resources"] = literal(resources)
    storing = _place_beside(job_path, sections, program.arrays)
    text = os.fsencode(as_yaml(sections))
    try:
        _core.read_job(_sealed(text))
    except Error as error:
        raise Error(f"this program cannot be a job file: {error.reason}") from None
    if not overwrite:
        _check_may_replace(job_path, text)
    job_path.parent.mkdir(parents=True, exist_ok=True)
    if inputs := {name: program.arrays[name] for name in storing["inputs"]}:
        run(storing, inputs=inputs, overwrite=overwrite, update=True, device="cpu")
    job_path.write_bytes(_sealed(text))
    return job_path
