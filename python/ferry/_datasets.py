"""Files as datasets of xarray, which is imported only when it is needed."""

from __future__ import annotations

import glob
import os
from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from . import _core, _files
from ._array import Array
from ._encoding import MARKS, without_packing
from ._files import Files, absolute
from ._from_xarray import is_name
from ._joining import join, opened_by_xarray
from ._nodes import stored_of

if TYPE_CHECKING:
    import xarray

# `unpack` has applied these, beside those that xarray moves to a variable's encoding.
_APPLIED = ("valid_range", "valid_min", "valid_max")


def _dims_of(variable: xarray.Variable) -> list[str]:
    """As a job can name them."""
    dims = variable.dims
    return [str(dim) if is_name(dim) and dims.count(dim) == 1 else f"axis_{i}" for i, dim in enumerate(dims)]


def open_dataset(
    path: Files, *, concat: str | None = None, align: str | None = None, **keywords: Any
) -> xarray.Dataset:
    """A netCDF file or a Zarr store, with lazy variables. `concat` joins a pattern's or a list's files along a dim.

    `align` is an input's key. The other keywords go to `xarray.open_dataset`, which reads the coordinates and whatever is
    no number.
    """
    import xarray

    given = absolute(path, concat is not None)
    files = [file for name in given for file in _core.matching_files(os.fsencode(name))] if concat else given
    if len(files) != 1 and not concat:
        raise ValueError("give the dim along which the files are joined, as in concat='time'")
    unpack = all(keywords.get(key) is not False for key in ("mask_and_scale", "decode_cf"))
    if isinstance(keywords.get("mask_and_scale"), Mapping):
        raise TypeError("mask_and_scale is one boolean for all variables")

    def opened(name: Hashable, variable: xarray.Variable, file: Files, **keys: Any) -> Array:
        dims = _dims_of(variable)
        if concat in variable.dims:
            file, keys = given, {"concat": dims[variable.dims.index(concat)], "align": align}
        return _files.open(file, f"{keywords.get('group') or ''}/{name}", dims=dims, unpack=unpack, **keys)

    with ExitStack() as closing:
        first = closing.enter_context(opened_by_xarray(files[0], keywords))
        if concat is not None and concat not in first.dims:
            raise ValueError(f"'{files[0]}' has no dim '{concat}' to join along; ferry.open has stack= for a new one")
        lazy = [name for name, variable in first.data_vars.items() if variable.dtype.kind in "biufc"]
        along = [name for name in lazy if concat in first[name].dims]
        arrays: dict[Hashable, Array] = {}
        if concat is not None and len(files) > 1:
            # The engine orders the files, and refuses those that do not belong together.
            if along or (concat in first.variables and first[concat].encoding["dtype"].kind in "iuf"):
                leader = along[0] if along else concat
                stored = stored_of(arrays.setdefault(leader, opened(leader, first.variables[leader], given))._node)
                assert stored is not None
                files = stored.files
                first = closing.enter_context(opened_by_xarray(files[0], keywords))
            dataset, lengths, varying, mixed = join(first, files, concat, lazy, align, keywords)
        else:
            dataset, lengths, varying, mixed = first.drop_vars(lazy).load(), [], set(), set()
    for name in lazy:
        variable = first.variables[name]
        dims = variable.dims
        if name in varying:
            data = opened(name, variable, list(map(glob.escape, files)), stack="ferry_file", align=align)
            data, dims = data if set(lengths) == {1} else data.repeat(lengths, 0), (concat, *dims)
        else:
            data = arrays[name] if name in arrays else opened(name, variable, files[0])
        data = data.astype(bool) if variable.dtype == bool else data
        attributes = {key: value for key, value in variable.attrs.items() if not unpack or key not in _APPLIED}
        dataset[name] = xarray.Variable(dims, data, attributes, _encoding_of(variable, unpack, name in mixed))
    dataset.encoding = dict(first.encoding)
    return dataset[list(first.data_vars)].assign_coords(dataset.coords) if first.data_vars else dataset


def _encoding_of(variable: xarray.Variable, unpack: bool, is_mixed: bool) -> dict[Hashable, Any]:
    """xarray's, but without a packing that the values may not fit."""
    encoding = variable.encoding
    # A valid range makes NaN, for which integers would need a mark.
    lacks_mark = unpack and encoding.keys().isdisjoint(MARKS) and not variable.attrs.keys().isdisjoint(_APPLIED)
    return without_packing(encoding) if is_mixed or lacks_mark else dict(encoding)
