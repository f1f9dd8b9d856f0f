"""What xarray's entry point for chunked arrays leaves open. This module does not import xarray."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from types import FrameType
from typing import Any

from ._core import Node
from ._nodes import Shape, stored_in

_TARGETS = ("path", "filepath", "store", "paths")  # xarray's names for where it writes.
_GO_BETWEENS = ("is_chunked_array", "contains_only_chunked_or_numpy", "get_chunksizes", "chunks", "<genexpr>")
_GROUPING = ("xarray.groupers", "xarray.core.groupby", "xarray.core._aggregations")
_APPLYING = "xarray.computation.apply_ufunc"
_STORING = ("xarray.backends.zarr", "xarray.backends.chunks")


def chunks_for(asker: FrameType, shape: Shape) -> tuple[Shape, ...] | None:
    """One chunk, since each run chooses its own tiles.

    xarray loads an array only if it has `chunks`. But then a plain `apply_ufunc` refuses it, `groupby` refuses it as labels
    and hands work to flox or Dask, and a Zarr store gets its one chunk. So those are told of none.
    """
    frame = asker
    while frame.f_code.co_name in _GO_BETWEENS and frame.f_back is not None:
        frame = frame.f_back
    module = frame.f_globals.get("__name__")
    is_refusing = module in _GROUPING or (module == _APPLYING and frame.f_locals.get("dask") == "forbidden")
    if asker.f_code.co_name == "chunks":  # `Variable.chunks`, which has made sure of the attribute.
        if is_refusing or module in _STORING:
            return None
    elif is_refusing:
        raise AttributeError("chunks")
    return tuple((length,) for length in shape)


def _paths(target: Any) -> Iterator[Path]:
    """Of a name, a Zarr store, an open file, or a list of those."""
    if isinstance(target, str | os.PathLike):
        yield Path(os.path.expanduser(os.fsdecode(target).removeprefix("file://"))).resolve()
    elif isinstance(target, Collection) and not isinstance(target, Mapping):
        for each in target:
            yield from _paths(each)
    elif inner := next(filter(None, (getattr(target, key, None) for key in ("root", "store", "path", "name"))), None):
        yield from _paths(inner)


def _variables(given: Any) -> list[Any]:
    if hasattr(type(given), "subtree"):
        return [variable for node in given.subtree for variable in node.variables.values()]
    if hasattr(type(given), "data_vars"):
        return list(given.variables.values())
    if hasattr(type(given), "variable"):
        return [given.variable, *given.coords.variables.values()]
    is_list = isinstance(given, Collection) and not isinstance(given, str)
    return [variable for each in given for variable in _variables(each)] if is_list else []


def _reads(node: Node, targets: list[Path]) -> bool:
    files = {Path(file).resolve() for stored in stored_in(node) for file in stored.stamps}
    return any(
        file.is_relative_to(target) or (file.exists() and file.samefile(target)) for file in files for target in targets
    )


def _loading_first(write: Callable[..., Any]) -> Callable[..., Any]:
    """xarray empties its target before it asks for any values. So those that come from there are loaded before that."""

    @functools.wraps(write)
    def guarded(*args: Any, **keywords: Any) -> Any:
        from ._array import Array, compute

        given = args[0] if args else keywords.get("datasets")
        named = [*args[1:2], *(keywords.get(key) for key in _TARGETS)]
        lazy = [variable for variable in _variables(given) if isinstance(variable._data, Array)]
        targets = [path for path in _paths(named) if path.exists()] if lazy else []
        at_risk = [variable for variable in lazy if targets and _reads(variable._data._node, targets)]
        for variable, values in zip(at_risk, compute(*(variable._data for variable in at_risk)), strict=True):
            variable.data = values
        return write(*args, **keywords)

    return guarded


@functools.cache
def _install(xarray: Any) -> None:
    for kind in (xarray.DataArray, xarray.Dataset, xarray.DataTree):
        kind.to_netcdf, kind.to_zarr = _loading_first(kind.to_netcdf), _loading_first(kind.to_zarr)
    plain, guarded = xarray.save_mfdataset, _loading_first(xarray.save_mfdataset)
    for module in list(sys.modules.values()):  # xarray, and those that have imported the name from it.
        if inspect.getattr_static(module, "save_mfdataset", None) is plain:
            vars(module)["save_mfdataset"] = guarded
    # It may have looked for entry points before this package's folder was on the path.
    xarray.namedarray.parallelcompat.list_chunkmanagers.cache_clear()


def install() -> None:
    """Once the program has imported xarray."""
    if hasattr(xarray := sys.modules.get("xarray"), "DataTree"):
        _install(xarray)
