"""What `open_dataset` joins itself: the variables that are in memory, and those that lack the joined dim."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._encoding import PACKING, without_packing
from ._errors import printable

if TYPE_CHECKING:
    import xarray

_COMPARED_BYTES = 32 << 20  # At a time.


class Joined(NamedTuple):
    loaded: xarray.Dataset
    lengths: list[int]  # Each file's, along the dim.
    varying: set[Hashable]  # The lazy variables that lack the dim, and differ between files.
    mixed: set[Hashable]  # The variables that the files pack in different ways.


@contextmanager
def opened_by_xarray(file: str, keywords: Mapping[str, Any]) -> Iterator[xarray.Dataset]:
    """netCDF4 opens only names that are UTF-8, so it reaches any other by a link."""
    import xarray

    with ExitStack() as closing:
        if printable(file) != file:
            os.stat(file)  # So that an error names the file, and not the link.
            link = os.path.join(closing.enter_context(tempfile.TemporaryDirectory()), "link")
            link += printable(os.path.splitext(file)[1])
            os.symlink(file, link)
            file = link
        yield closing.enter_context(xarray.open_dataset(file, **keywords))


def _are_equal(a: xarray.Variable, b: xarray.Variable) -> bool:
    if a.dims != b.dims or a.shape != b.shape:
        return False
    if not a.size or not a.ndim:
        return bool(a.equals(b))
    step = math.ceil(len(a) * _COMPARED_BYTES / a.nbytes)
    return all(a[i : i + step].equals(b[i : i + step]) for i in range(0, len(a), step))


def _packing(variable: xarray.Variable) -> list[str]:
    return [repr(variable.encoding.get(key)) for key in PACKING]


def _places(wanted: NDArray[Any], own: NDArray[Any], may_turn: bool) -> NDArray[Any] | None:
    """Where each wanted coordinate is among a file's own. Numbers may be rounded, and longitudes a turn apart."""
    if wanted.shape != own.shape:
        return None
    are_numbers = wanted.dtype.kind in "iuf" and own.dtype.kind in "iuf"
    rounding = 1e-6 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
    for period in (None, 360.0) if are_numbers and may_turn else (None,):
        a, b = ((x + rounding) % period if period else x for x in (wanted, own))
        places = np.argsort(b, kind="stable")[np.argsort(np.argsort(a, kind="stable"))]
        if np.allclose(a, b[places], 0, rounding) if are_numbers else np.array_equal(a, b[places]):
            return places
    return None


def _lined_up(
    other: xarray.Dataset, first: xarray.Dataset, dims: Mapping[Hashable, bool], align: str | None, pair: str
) -> xarray.Dataset:
    """In the first file's order, as the lazy variables are. `dims` says of each whether the engine has compared it."""
    for name, is_compared in dims.items():
        if name in other.indexes and not first.indexes[name].equals(other.indexes[name]):
            if (places := _places(first[name].values, other[name].values, align != "position")) is not None:
                other = other.isel({name: places})
            elif align != "position" and not is_compared:
                raise ValueError(f"'{name}' differs between {pair}; align='position' joins them all the same")
    return other


def _concatenated(parts: Sequence[xarray.Variable], dim: str, lengths: Sequence[int]) -> xarray.Variable:
    import xarray

    if dim not in parts[0].dims:
        if all(part is parts[0] for part in parts):
            return parts[0]
        parts = [part.set_dims({dim: length, **part.sizes}) for part, length in zip(parts, lengths, strict=True)]
    joined: xarray.Variable = xarray.Variable.concat([part.to_base_variable() for part in parts], dim)
    return joined


def join(
    first: xarray.Dataset,
    files: Sequence[str],
    dim: str,
    lazy: Sequence[Hashable],
    align: str | None,
    keywords: Mapping[str, Any],
) -> Joined:
    """`files` are in order, and `first` is the first of them, opened with xarray's `keywords`."""

    loaded = first.drop_vars(lazy).load()
    parts = {name: [variable] for name, variable in loaded.variables.items() if name == dim or name not in loaded.dims}
    lengths = [first.sizes[dim]]
    along = {name for name, variable in first.variables.items() if dim in variable.dims}
    constant = set(lazy) - along
    compared = {each for name in along.intersection(lazy) for each in first[name].dims}
    others = {name: name in compared for name in first.indexes if name != dim}
    varying: set[Hashable] = set()
    mixed: set[Hashable] = set()
    for file in files[1:]:
        pair = f"'{file}' and '{files[0]}'"
        with opened_by_xarray(file, keywords) as opened:
            if odd := set(opened.data_vars) ^ set(first.data_vars) or along - set(opened.variables):
                raise ValueError(f"only one of {pair} has '{odd.pop()}'; see drop_variables=")
            mixed |= {
                name
                for name, own in opened.variables.items()
                if _packing(own) != _packing(first.variables.get(name, own))
            }
            other = _lined_up(opened, first, others, align, pair)
            lengths.append(other.sizes[dim])
            varying |= {
                name for name in constant - varying if not _are_equal(first[name].variable, other[name].variable)
            }
            for name, each in parts.items():
                usual = each[0]
                own = other.variables.get(name, usual).compute()
                is_new = name in along or not own.equals(usual)
                if is_new and " since " in (units := str(usual.attrs.get("units"))) and own.attrs.get("units") != units:
                    raise ValueError(
                        f"'{name}' has other units in {pair}; let xarray decode it, or see drop_variables="
                    )
                each.append(own if is_new else usual)
    variables = {name: _concatenated(each, dim, lengths) for name, each in parts.items()}
    for name in mixed & variables.keys():
        variables[name].encoding = without_packing(variables[name].encoding)
    starts = [part.values[0] for part in parts.get(dim, ()) if part.size]
    if align != "position" and len(set(starts)) < len(starts):
        del variables[dim]  # A counter that starts again in each file. Any other such overlap has been refused.
    coordinates = {name: variables.pop(name) for name in loaded.coords if name in variables}
    return Joined(loaded.drop_vars(list(parts)).assign_coords(coordinates).assign(variables), lengths, varying, mixed)
