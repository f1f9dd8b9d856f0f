"""An output's keys from an array's attributes and its `encoding`, which is xarray's word for how it is stored."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ._array import node_of
from ._core import Node
from ._nodes import name_of
from ._text import Quoted

MARKS = ("_FillValue", "missing_value")
_SCALING = ("scale_factor", "add_offset")
PACKING = ("dtype", "_Unsigned", *_SCALING, *MARKS)
# Only a variable that xarray has read from a file has these.
_OF_A_FILE = {"source", "original_shape", "preferred_chunks"}
_CODECS = {"zlib": "gzip", "gzip": "gzip", "zstd": "zstd"}
_OTHER_CODECS = ("szip", "bzip2", "blosc")
_KNOWN = {
    *(*PACKING, *_OF_A_FILE, *_OTHER_CODECS, "units", "calendar", "coordinates", "grid_mapping", "bounds"),
    *("zlib", "zstd", "compression", "complevel", "compression_opts", "compressors", "chunksizes", "chunks"),
    *("contiguous", "shuffle", "fletcher32", "endian"),
}


@dataclass
class Variable:
    """What is to be saved."""

    data: Any
    dims: list[str] | None = None
    attributes: dict[Any, Any] = field(default_factory=dict)
    encoding: dict[Any, Any] = field(default_factory=dict)
    is_coordinate: bool = False
    is_axis: bool = False  # A dim's own coordinates, or their bounds, which CF allows no missing values.


def kind_of_file(path: str) -> str:
    ending = Path(path).suffix.lower()
    if ending in (".tif", ".tiff", ".png"):
        return "image"
    return {".nc": "netcdf", ".nc4": "netcdf", ".zarr": "zarr"}.get(ending, "hdf5")


def is_inherited(encoding: Mapping[Any, Any]) -> bool:
    return not _OF_A_FILE.isdisjoint(encoding)


def without_packing(encoding: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in encoding.items() if key not in PACKING}


def _has_outgrown_integers(variable: Variable) -> bool:
    """Whether its file's plain integers would change it, as they would the levels 1.5 and 2.5 after a `reindex`."""
    data, encoding = variable.data, variable.encoding
    stored = np.dtype(encoding.get("dtype", float))
    is_marked = any(encoding.get(key) is not None for key in MARKS)
    if stored.kind not in "iu" or encoding.keys() & {"_Unsigned", *_SCALING}:
        return False
    if not isinstance(data, np.ndarray):
        return not is_marked and not np.can_cast(data.dtype, stored)
    if is_marked and not variable.is_coordinate:
        return False
    present = data[data == data] if is_marked else data
    with np.errstate(invalid="ignore"):
        return not np.array_equal(present.real.astype(stored), present)


def drop_stale_packing(variable: Variable, attributes: Mapping[str, Any], pack: bool | None) -> None:
    """A packing that came from a file gives way to the caller's own, and to values that it cannot hold."""
    has_own = pack is False or bool({*variable.attributes, *attributes} & {*PACKING[1:]})
    if is_inherited(variable.encoding) and (has_own or _has_outgrown_integers(variable)):
        variable.encoding = without_packing(variable.encoding)


def check_encoding(name: str, encoding: Mapping[Any, Any]) -> None:
    """Of one that a caller has spelt out."""
    if not is_inherited(encoding) and (unknown := sorted(map(str, encoding.keys() - _KNOWN))):
        raise ValueError(f"the encoding of '{name}' has '{unknown[0]}', which ferry does not know")


def _attribute(name: object, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "biufSU" or array.ndim > 1:
        raise TypeError(f"the attribute '{name}' is {value!r}, and a file takes text, numbers or a list of them")
    if array.dtype.kind in "SU":
        texts = [Quoted(os.fsdecode(text)) for text in array.ravel().tolist()]
        return texts if array.ndim else texts[0]
    array = array.astype({"bool": "int64", "float16": "float32"}.get(array.dtype.name, array.dtype.name))
    if array.dtype.name in ("int64", "float64") and np.isfinite(array).all():
        return array.tolist()
    numbers = [number if np.isfinite(number) else str(number) for number in array.ravel().tolist()]
    return {"dtype": array.dtype.name, "values": numbers if array.ndim else numbers[0]}


def attributes_of(given: Mapping[Any, Any]) -> dict[str, Any]:
    """As a job gives them."""
    return {str(name): _attribute(name, value) for name, value in given.items() if not str(name).startswith("ferry_")}


def _compression(name: str, encoding: Mapping[Any, Any], kind: str) -> str | None:
    flagged = next((codec for codec in ("zlib", "zstd", *_OTHER_CODECS) if encoding.get(codec)), None)
    codec = encoding.get("compression") or flagged
    # Zarr's are objects of several libraries. Its default is zstd, for which CDO and NCO need a plugin.
    if codec is None and kind == "zarr" and encoding.get("compressors"):
        return "zstd" if "zstd" in repr(encoding["compressors"]).lower() else "gzip"
    level = encoding.get("complevel", encoding.get("compression_opts"))
    if codec is None or level == 0:
        return None
    if codec in _CODECS:
        return _CODECS[codec] if level is None else f"{_CODECS[codec]}-{level}"
    if is_inherited(encoding):
        return "gzip"
    raise ValueError(f"the encoding of '{name}' asks for {codec}, and ferry compresses with zlib or zstd")


def _chunks(encoding: Mapping[Any, Any], shape: tuple[int, ...], kind: str) -> list[int] | None:
    chunks = encoding.get("chunks" if kind == "zarr" and "chunks" in encoding else "chunksizes")
    if chunks is None or not shape:
        return None
    lengths = [chunks] * len(shape) if np.ndim(chunks) == 0 else list(chunks)
    is_stale = is_inherited(encoding) and (len(lengths), encoding.get("original_shape", shape)) != (len(shape), shape)
    return None if is_stale else [int(length) for length in lengths]


def _coding(name: str, variable: Variable, stored: np.dtype[Any]) -> dict[str, Any]:
    """The attributes that the encoding asks for."""
    encoding = variable.encoding
    coding = {key: encoding[key] for key in PACKING[1:] if encoding.get(key) is not None}
    if both := sorted(coding.keys() & variable.attributes.keys()):
        raise ValueError(f"'{name}' has '{both[0]}' in its attributes and in its encoding; remove one")
    for key in MARKS if is_inherited(encoding) else ():
        mark = np.asarray(coding.get(key, np.nan))
        # NaN is only the default of the xarray that wrote the file, and NCO cannot leave it out.
        if mark.dtype.kind not in "iuf" or np.isnan(mark).all() or (variable.is_axis and stored.kind == "f"):
            coding.pop(key, None)
    return coding


def _default_integer_mark(variable: Variable, stored: np.dtype[Any], is_scaled: bool) -> Any:
    """For floats that become integers, whose encoding has no mark. None leaves the choice to the job."""
    data = variable.data
    if isinstance(data, np.ndarray) and np.isnan(data).any():
        return None if is_scaled else np.iinfo(stored).min if stored.kind == "i" else np.iinfo(stored).max
    # A file that was packed without a mark may use every integer. Ferry's own reader spares netCDF's default.
    may_be_full = is_inherited(variable.encoding) and (isinstance(data, np.ndarray) or stored.itemsize == 1)
    return None if is_scaled and not may_be_full else "none"


def _packed(name: str, variable: Variable, own: np.dtype[Any]) -> tuple[Any, dict[str, Any]]:
    data, encoding = variable.data, variable.encoding
    stored = np.dtype(encoding.get("dtype", own))
    stored = np.dtype(stored.name) if stored.kind in "iufc" else own
    coding = _coding(name, variable, stored)
    if stored.kind == "u" and str(coding.get("_Unsigned")).lower() == "false":  # Only xarray would read that.
        unsigned, stored = stored, np.dtype(f"i{stored.itemsize}")
        del coding["_Unsigned"]
        coding.update({key: np.asarray(coding[key]).astype(unsigned).view(stored) for key in MARKS if key in coding})
    attributes = {**variable.attributes, **coding}
    is_scaled = not coding.keys().isdisjoint(_SCALING)
    is_rounded = own.kind == "f" and stored.kind in "iu"
    if attributes.keys().isdisjoint(MARKS):
        if "_FillValue" in encoding and encoding["_FillValue"] is None:
            attributes["_FillValue"] = "none"
        elif is_rounded and (mark := _default_integer_mark(variable, stored, is_scaled)) is not None:
            attributes["_FillValue"] = mark
    keys: dict[str, Any] = {"attrs": attributes_of(attributes)}
    if stored != own:
        keys["dtype"] = name_of(stored)
    # To xarray, such attributes describe the values as they are.
    if not is_scaled and not variable.attributes.keys().isdisjoint((*_SCALING, *MARKS)):
        return np.rint(data) if is_rounded else data, {**keys, "pack": False}
    if is_scaled and not variable.attributes.keys().isdisjoint(_SCALING):
        raise ValueError(f"'{name}' has a part of its packing in its attributes, and the rest in its encoding")
    return data, {**keys, "pack": True} if is_scaled or is_rounded or "_Unsigned" in coding else keys


def encoded(name: str, variable: Variable, kind: str) -> tuple[Node, dict[str, Any]]:
    """The array to compute, and the keys of its output in that kind of file."""
    node = node_of(variable.data)
    if kind == "image" and is_inherited(variable.encoding):  # Most of its readers would not unpack it.
        variable = Variable(variable.data, variable.dims, variable.attributes)
    data, keys = _packed(name, variable, node.dtype)
    encoding = variable.encoding
    storage = {"compression": _compression(name, encoding, kind), "chunks": _chunks(encoding, node.shape, kind)}
    keys |= {key: value for key, value in storage.items() if value}
    return node if data is variable.data else node_of(data), keys
