"""Writes lazy arrays, now or by way of a job file."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ._array import Array, node_of
from ._datasets import Variable, attributes_of, variables_of
from ._errors import Error
from ._files import absolute
from ._functions.views import shape_of
from ._jobs import Result, run
from ._lowering import Lowering
from ._stamps import require_unchanged, unchanged
from ._tasks import FilePath, Flags, perform
from ._text import as_yaml, literal

if TYPE_CHECKING:
    from typing_extensions import Unpack

# One for all arrays, or one for each of some.
Compression = str | Mapping[str, str] | None
Chunks = Sequence[int] | Mapping[str, Sequence[int]] | None
Attributes = Mapping[str, Mapping[str, Any]] | None


def _variables(arrays: Any) -> dict[str, Variable]:
    if hasattr(arrays, "coords"):
        return variables_of(arrays)
    if isinstance(arrays, Array) or not isinstance(arrays, Mapping):
        raise TypeError("give the arrays by their datasets' names, as in {'y': y}, or an xarray.Dataset")
    if any(hasattr(array, "coords") for array in arrays.values()):
        import xarray

        return variables_of(xarray.Dataset(arrays))
    return {name: Variable(array, None, {}) for name, array in arrays.items()}


def _lowered(
    path: FilePath, arrays: Any, compression: Compression, chunks: Chunks, attrs: Attributes
) -> tuple[Lowering, dict[str, str]]:
    """Also gives the arrays' names, by the job's."""
    variables = _variables(arrays)
    if not variables:
        raise ValueError("there is nothing to save")
    if chunks is not None and not isinstance(chunks, Mapping):
        chunks = shape_of(chunks)
    for given in (compression, chunks, attrs):
        for name in given if isinstance(given, Mapping) else ():
            if name not in variables:
                raise ValueError(f"there is no array '{name}' to save; they are {', '.join(variables)}")
    lowering = Lowering(has_params=False)
    nodes = {name: node_of(variable.data) for name, variable in variables.items()}
    for name, variable in variables.items():
        for dim, size in zip(variable.dims or (), nodes[name].shape, strict=False):
            lowering.declare_dim(dim, size)
    names = {}
    for name, variable in variables.items():
        keys = {"file": absolute(path, False)[0], "dataset": name, **variable.keys}
        for key, given in (("compression", compression), ("chunks", chunks)):
            if isinstance(given, Mapping):
                keys[key] = given.get(name)
            elif not variable.is_coordinate and (key != "chunks" or given is None or len(given) == nodes[name].ndim):
                keys[key] = given
        keys["attrs"] = {**keys.get("attrs", {}), **attributes_of((attrs or {}).get(name, {}))}
        keys = literal({key: value for key, value in keys.items() if value})
        names[lowering.add_output(Path(name).name, nodes[name], keys, variable.dims)] = name
    if isinstance(chunks, Sequence) and all(node.ndim != len(chunks) for node in nodes.values()):
        raise ValueError(f"no array has {len(chunks)} axes, as the chunks do")
    return lowering, names


def save(
    path: FilePath,
    arrays: Any,
    *,
    compression: Compression = None,
    chunks: Chunks = None,
    attrs: Attributes = None,
    **flags: Unpack[Flags],
) -> Result:
    """Computes a dict of arrays, or an `xarray.Dataset`, into one file. Calling it again resumes it."""
    lowering, names = _lowered(path, arrays, compression, chunks, attrs)
    with unchanged(lowering.stored, flags.get("comm")):
        return Result(perform("run", "<job>", as_yaml(lowering.job()), flags, inputs=lowering.arrays)[0], names)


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
    resources: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes the job that `save` would run, for `ferry submit`. Arrays from memory go in `JOB-arrays.h5`, beside it."""
    job_path = Path(absolute(job, False)[0])
    lowering, _ = _lowered(path, arrays, compression, chunks, attrs)
    require_unchanged(lowering.stored)
    sections = lowering.job()
    if resources:
        sections["resources"] = literal(resources)
    storing = _place_beside(job_path, sections, lowering.arrays)
    text = os.fsencode(as_yaml(sections))
    if not overwrite:
        _check_may_replace(job_path, text)
    job_path.parent.mkdir(parents=True, exist_ok=True)
    if inputs := {name: lowering.arrays[name] for name in storing["inputs"]}:
        run(storing, inputs=inputs, overwrite=overwrite, update=True, device="cpu")
    job_path.write_bytes(_sealed(text))
    return job_path
