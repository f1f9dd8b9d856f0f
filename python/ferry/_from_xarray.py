"""An xarray object as the variables of a file, as `to_netcdf` would have them. xarray is imported only if needed."""

from __future__ import annotations

import os
import warnings
from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._array import node_of
from ._encoding import MARKS, Variable, attributes_of
from ._nodes import data_of, stored_of
from ._programs import identifier

if TYPE_CHECKING:
    import xarray

Encodings = Mapping[str, Mapping[str, Any]]

_LISTS_OF_NAMES = ("coordinates", "bounds", "climatology", "grid_mapping", "ancillary_variables")
_NOT_A_TIME = np.iinfo(np.int64).min
# Bounds have these from their coordinate.
_OF_COORDINATE = ("units", "standard_name", "axis", "positive", "calendar", "long_name")


@dataclass
class Contents:
    """What a file is to hold."""

    variables: dict[str, Variable]
    sizes: dict[str, int] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)  # As a job gives them.
    attributes: dict[str, Any] = field(default_factory=dict)
    unlimited: list[str] | None = None  # None leaves it to the files that are read.


def is_name(dim: Hashable) -> bool:
    return dim == identifier(str(dim)) and dim not in _core.reserved_names


def _without_absent(given: Mapping[Any, Any], variables: Container[Hashable]) -> dict[Any, Any]:
    """Attributes or an encoding, without the names of variables that a selection has left behind."""
    kept = dict(given)
    for key in _LISTS_OF_NAMES:
        if isinstance(text := given.get(key), str):
            names = text.replace(":", " ").split()
            present = [name for name in names if name in variables]
            if present != names:
                kept[key] = " ".join(present)
                if not present or ":" in text:
                    del kept[key]
    return kept


def _with_encodings(given: xarray.Dataset, encodings: Encodings) -> xarray.Dataset:
    """An argument replaces a variable's own encoding, but for the names of other variables."""
    import xarray

    given = given.copy(deep=False)
    for name, variable in given.variables.items():
        encoding = _without_absent(variable.encoding, given.variables)
        variable.attrs = _without_absent(variable.attrs, given.variables)
        if name in encodings:
            references = (*xarray.conventions.CF_RELATED_DATA, "coordinates")
            encoding = {key: encoding[key] for key in references if key in encoding} | dict(encodings[str(name)])
        variable.encoding = encoding
    return given


def _times_as_numbers(name: Hashable, variable: xarray.Variable) -> xarray.Variable:
    import xarray

    numbers = variable.to_base_variable()
    for coder in (xarray.coders.CFDatetimeCoder(), xarray.coders.CFTimedeltaCoder()):
        numbers = coder.encode(numbers, name)
    if numbers.dtype != np.int64 or not (is_missing := numbers.values == _NOT_A_TIME).any():
        return numbers
    # xarray alone knows its integer for NaT, unless that is declared.
    encoding = numbers.encoding
    stored = np.dtype(encoding.get("dtype", np.int64))
    mark = next((encoding[key] for key in MARKS if encoding.get(key) is not None), np.nan)
    if stored.kind == "f":
        return numbers.copy(data=np.where(is_missing, np.nan, numbers.values))
    if np.isnan(mark).all():
        mark = encoding["_FillValue"] = np.iinfo(stored).min if stored.kind == "i" else np.iinfo(stored).max
    if (numbers.values[~is_missing] == mark).any():
        raise ValueError(f"a time in '{name}' would be stored as its mark for missing values, {mark}")
    return numbers.copy(data=np.where(is_missing, mark, numbers.values))


def _bounds_as_numbers(name: Hashable, bounds: xarray.Variable, times: xarray.Variable) -> xarray.Variable:
    """In the units of their times, which is how CF reads them. Integers may be too coarse for that."""
    bounds = bounds.copy(deep=False)
    encoding = bounds.encoding | {key: times.attrs[key] for key in ("units", "calendar") if key in times.attrs}
    bounds.encoding = {key: value for key, value in encoding.items() if key != "dtype"}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Time.* can't be serialized faithfully")
        numbers = _times_as_numbers(name, bounds)
    if "dtype" in encoding and (numbers.dtype.kind == "i" or np.dtype(encoding["dtype"]).kind == "f"):
        bounds.encoding = encoding
        return _times_as_numbers(name, bounds)
    return numbers


def _as_stored(name: Hashable, variable: xarray.Variable, kind: str) -> xarray.Variable:
    """As numbers or text."""
    import xarray

    if not isinstance(variable.dtype, np.dtype):  # pandas's intervals and categories.
        return xarray.Variable(variable.dims, np.asarray(variable.values).astype(str), variable.attrs)
    if variable.dtype == bool and kind != "zarr" and np.dtype(variable.encoding.get("dtype", bool)).kind == "b":
        attributes = {**variable.attrs, "dtype": "bool"}
        return xarray.Variable(variable.dims, variable.data.astype(np.int8), attributes, variable.encoding)
    if variable.dtype.kind in "biufc":
        return variable
    if "grid_mapping_name" in variable.attrs and not variable.dims:  # Only its attributes count.
        return xarray.Variable((), np.int32(0), variable.attrs)
    if variable.dtype.kind == "O" and (numbers := np.array(variable.values.tolist())).dtype.kind in "iuf":
        return xarray.Variable(variable.dims, numbers.reshape(variable.shape), variable.attrs, variable.encoding)
    return _times_as_numbers(name, variable)


def _all_as_stored(
    given: Mapping[Hashable, xarray.Variable], kind: str
) -> tuple[dict[Hashable, xarray.Variable], set[Hashable]]:
    """Also gives the names of bounds."""
    import xarray

    references = {
        name: {key: own.encoding[key] for key in xarray.conventions.CF_RELATED_DATA if own.encoding.get(key)}
        for name, own in given.items()
    }
    owners: dict[Hashable, Hashable] = {
        bounds: name
        for name, own in given.items()
        for key in ("bounds", "climatology")
        if isinstance(bounds := (own.attrs | references[name]).get(key), str) and bounds in given and bounds != name
    }
    stored: dict[Hashable, xarray.Variable] = {}
    for name in sorted(given, key=owners.__contains__):
        own, owner = given[name], stored.get(owners.get(name))
        if owner is not None and own.dtype.kind in "MmO" and given[owners[name]].dtype.kind in "MmO":
            stored[name] = _bounds_as_numbers(name, own, owner)
        else:
            stored[name] = _as_stored(name, own, kind).copy(deep=False)
        attributes = stored[name].attrs
        attributes.update(references[name])
        if owner is not None and owner.attrs.get("bounds") == name:
            for key in _OF_COORDINATE:
                if key in attributes and np.array_equal(attributes[key], owner.attrs.get(key)):  # type: ignore[arg-type]
                    del attributes[key]
    return {name: stored[name] for name in given}, set(owners)


def _labels(name: Hashable, variable: xarray.Variable) -> Any:
    if variable.dtype.kind not in "SUOT":
        raise TypeError(f"'{name}' is {variable.dtype}, and ferry saves numbers, times and text; drop it")
    items = np.asarray(variable.values, object).ravel().tolist()
    texts = [os.fsdecode(x) if isinstance(x, bytes) else "" if x is None or x != x else str(x) for x in items]
    attributes = attributes_of({key: value for key, value in variable.attrs.items() if key not in MARKS})
    if variable.dims == (name,) and not attributes:
        return texts
    return {"dims": list(variable.dims), "values": texts} | ({"attrs": attributes} if attributes else {})


def _has_its_range(variable: xarray.Variable) -> bool:
    """Whether its `actual_range` is known to be true still. xarray keeps that through arithmetic and selections."""
    values = variable.data
    if not isinstance(values, np.ndarray):
        node = node_of(values)
        if (values := data_of(node)) is None:
            return (stored := stored_of(node)) is not None and len(stored.files) <= 1
    stated = np.ravel(variable.attrs["actual_range"])
    if stated.dtype.kind not in "iuf" or stated.size != 2 or values.dtype.kind not in "iuf" or values.size == 0:
        return False
    return np.allclose(np.sort(stated), [np.fmin.reduce(values, None), np.fmax.reduce(values, None)], 1e-6, 0)


def _is_text(variable: xarray.DataArray) -> bool:
    return all(isinstance(item, str | bytes) for item in variable.values[:1])


def contents_of(given: xarray.Dataset | xarray.DataArray, encodings: Encodings, kind: str) -> Contents:
    import xarray

    if isinstance(given, xarray.DataArray):
        given = given.to_dataset(name=given.name or "data")
    if kind == "image":  # It holds one array, and of coordinates only the names of channels.
        given = given.drop_vars(
            [name for name, own in given.coords.items() if own.dims != (name,) or not _is_text(own)]
        )
    for dim in given.dims:
        if not is_name(dim):
            raise ValueError(f"a job cannot have a dim named '{dim}'; rename it, with letters, digits and _")
    described, attributes = xarray.conventions.encode_dataset_coordinates(_with_encodings(given, encodings))
    contents = Contents({}, {str(dim): size for dim, size in given.sizes.items()}, attributes=attributes_of(attributes))
    if (unlimited := given.encoding.get("unlimited_dims")) is not None:
        contents.unlimited = [unlimited] if isinstance(unlimited, str) else sorted(map(str, unlimited))
    stored, bounds = _all_as_stored(described, kind)
    for name, own in stored.items():
        if own.dtype.kind in "biufc":
            if "actual_range" in own.attrs and not _has_its_range(own):
                del own.attrs["actual_range"]
            dims = list(map(str, own.dims))
            is_axis = own.dims == (name,) or name in bounds
            contents.variables[str(name)] = Variable(
                own.data, dims, own.attrs, own.encoding, name in given.coords, is_axis
            )
        else:
            contents.labels[str(name)] = _labels(name, own)
    if not contents.variables:
        raise ValueError("the dataset has no numbers to save")
    return contents
