"""To and from xarray, which is imported only when it is needed."""

from __future__ import annotations

import glob
import os
from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _files
from ._array import Array
from ._files import Files, absolute
from ._joining import join, opened_by_xarray
from ._lowering import RESERVED, identifier
from ._nodes import Stored
from ._text import Quoted

if TYPE_CHECKING:
    import xarray

# `unpack` has applied these, beside those that xarray moves to a variable's encoding.
_APPLIED = ("valid_range", "valid_min", "valid_max")
_OF_TIMES = ("units", "calendar", "dtype")


@dataclass
class Variable:
    """What is to be saved."""

    data: object
    dims: list[str] | None
    keys: dict[str, Any]  # Of a job's output.
    is_coordinate: bool = False


def _is_name(dim: Hashable) -> bool:
    return dim == identifier(str(dim)) and dim not in RESERVED


def _dims_of(variable: xarray.Variable) -> list[str]:
    """As a job can name them."""
    dims = variable.dims
    return [str(dim) if _is_name(dim) and dims.count(dim) == 1 else f"axis_{i}" for i, dim in enumerate(dims)]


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
                node = (arrays.setdefault(leader, opened(leader, first.variables[leader], given)))._node
                assert isinstance(node, Stored)
                files = node.files
                first = closing.enter_context(opened_by_xarray(files[0], keywords))
            dataset, lengths, varying = join(first, files, concat, lazy, align, keywords)
        else:
            dataset, lengths, varying = first.drop_vars(lazy).load(), [], set()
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
        dataset[name] = xarray.Variable(dims, data, attributes, _references(variable))
    return dataset[list(first.data_vars)].assign_coords(dataset.coords) if first.data_vars else dataset


def _references(variable: xarray.Variable) -> dict[str, Any]:
    """The attributes that name other variables, which `decode_coords="all"` moves to the encoding."""
    import xarray

    return {key: variable.encoding[key] for key in xarray.conventions.CF_RELATED_DATA if key in variable.encoding}


def attributes_of(given: Mapping[Any, Any]) -> dict[str, Any]:
    """As a job gives them."""
    attributes: dict[str, Any] = {}
    for name, value in given.items():
        array = np.asarray(value)
        if array.dtype.kind not in "biufSU" or array.ndim > 1:
            raise TypeError(f"the attribute '{name}' is {value!r}, and a file takes text, numbers or a list of them")
        if not str(name).startswith("ferry_"):
            items = array.astype(int) if array.dtype == bool else array
            values = [Quoted(os.fsdecode(x)) if array.dtype.kind in "SU" else x for x in items.ravel().tolist()]
            attributes[str(name)] = values if array.ndim else values[0]
    return attributes


def _encoded(name: Hashable, variable: xarray.Variable) -> xarray.Variable:
    """With times as CF's numbers. Other values are saved as they are, not packed as they were read."""
    import xarray

    if not isinstance(variable.dtype, np.dtype):  # pandas's intervals and categories.
        return xarray.Variable(variable.dims, np.asarray(variable.values).astype(str), variable.attrs)
    if variable.dtype == bool:
        return xarray.Variable(variable.dims, variable.data.astype(np.int8), {**variable.attrs, "dtype": "bool"})
    if variable.dtype.kind in "iufc":
        return variable
    if "grid_mapping_name" in variable.attrs and not variable.dims:  # Only its attributes count.
        return xarray.Variable((), np.int32(0), variable.attrs)
    variable = variable.to_base_variable()
    variable.encoding = {key: variable.encoding[key] for key in _OF_TIMES if key in variable.encoding}
    for coder in (xarray.coders.CFDatetimeCoder(), xarray.coders.CFTimedeltaCoder()):
        variable = coder.encode(variable, name)
    return variable


def _all_encoded(given: Mapping[Hashable, xarray.Variable]) -> dict[Hashable, xarray.Variable]:
    """The bounds of times get the units of those, which is how CF reads them."""
    encoded = {}
    for name, variable in given.items():
        encoded[name] = _encoded(name, variable).copy(deep=False)
        encoded[name].attrs.update(_references(variable))
    for name, variable in given.items():
        attributes = encoded[name].attrs
        if variable.dtype.kind in "MO" and (bounds := attributes.get("bounds")) in given and "units" in attributes:
            limits = given[bounds].copy(deep=False)
            limits.encoding = {
                "units": attributes["units"],
                "calendar": attributes["calendar"],
                "dtype": np.dtype(float),
            }
            encoded[bounds] = _encoded(bounds, limits)
    return encoded


def variables_of(given: xarray.Dataset | xarray.DataArray) -> dict[str, Variable]:
    import xarray

    if isinstance(given, xarray.DataArray):
        given = given.to_dataset(name=given.name or "data")
    for dim in given.dims:
        if not _is_name(dim):
            raise ValueError(f"a job cannot have a dim named '{dim}'; rename it, with letters, digits and _")
    labels = {}
    variables = {}
    described, attributes = xarray.conventions.encode_dataset_coordinates(given)
    for name, variable in _all_encoded(described).items():
        own = list(map(str, variable.dims))
        if variable.dtype.kind in "biufc":
            keys = {"attrs": attributes_of(variable.attrs)}
            variables[str(name)] = Variable(variable.data, own, keys, name in given.coords)
        elif variable.dims == (name,):
            labels[str(name)] = [os.fsdecode(x) if isinstance(x, bytes) else str(x) for x in variable.values.tolist()]
        elif not variable.dims and str(name) not in attributes:
            attributes[name] = variable.values.astype(str)
        else:
            raise TypeError(f"'{name}' is {variable.dtype}, and ferry saves text only as a dim's own labels; drop it")
    if not variables:
        raise ValueError("the dataset has no numbers to save")
    next(iter(variables.values())).keys.update(global_attrs=attributes_of(attributes), labels=labels)
    return variables
