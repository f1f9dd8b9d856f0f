"""xarray's entry point for chunked arrays, through which it loads and writes ferry's."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np
from xarray.core.indexing import ImplicitToExplicitIndexingAdapter
from xarray.namedarray.parallelcompat import ChunkManagerEntrypoint

from . import _core
from ._array import Array, compute
from ._errors import Error
from ._functions.creation import asarray, full
from ._nodes import Shape
from ._saving import save

# xarray's writers get at most about this much at a time.
_SLAB_BYTES = 128 << 20


def _loaded(values: Sequence[Any], **flags: Any) -> tuple[Any, ...]:
    computed = iter(compute(*(x for x in values if isinstance(x, Array)), **flags))
    return tuple(next(computed) if isinstance(x, Array) else x for x in values)


def _applied(function: Callable[..., Any], args: Sequence[Any], **keywords: Any) -> Any:
    """Lazily if the function takes ferry's arrays, and otherwise to their values."""
    try:
        return function(*(x.copy() if isinstance(x, Array) else x for x in args), **keywords)
    except (Error, MemoryError):
        raise
    except Exception:  # Libraries refuse a foreign array in many ways. A real fault comes up again.
        pass
    return function(*_loaded(args), **keywords)


def _slabs(array: Array, grain: Shape) -> Iterator[tuple[slice, ...]]:
    """Of whole chunks of the shape `grain`."""
    lengths = [max(length, 1) for length in array.shape]
    for axis, step in enumerate(grain):
        fitting = _SLAB_BYTES * lengths[axis] // (math.prod(lengths) * array.itemsize)
        lengths[axis] = lengths[axis] if fitting >= lengths[axis] else max(fitting // step, 1) * step
    along = zip(array.shape, lengths, strict=True)
    return product(*([slice(i, min(i + step, size)) for i in range(0, size, step)] for size, step in along))


def _store_in_slabs(array: Array, target: Any, region: tuple[slice, ...] | None) -> None:
    starts = [part.start or 0 for part in region] if region else [0] * array.ndim
    grain = getattr(target, "shards", None) or getattr(target, "chunks", None) or (1,) * array.ndim
    for slab in _slabs(array, grain):
        place = tuple(slice(start + part.start, start + part.stop) for start, part in zip(starts, slab, strict=True))
        target[place or ...] = array[slab].compute()


class ChunkManager(ChunkManagerEntrypoint[Any]):
    """An array is one chunk to xarray, whatever it asks for, since each run chooses its own tiles."""

    def __init__(self) -> None:
        self.array_cls = Array

    def chunks(self, data: Array) -> Any:
        return data.chunks

    def normalize_chunks(self, chunks: Any, shape: Shape | None = None, *args: Any, **keywords: Any) -> Any:
        return chunks if shape is None else tuple((length,) for length in shape)

    def get_auto_chunk_size(self) -> int:
        return _SLAB_BYTES

    def rechunk(self, data: Array, chunks: Any, **keywords: Any) -> Array:
        return data

    def unify_chunks(self, *args: Any, **keywords: Any) -> Any:
        pairs = zip(args[::2], args[1::2], strict=True)
        return {dim: own for data, dims in pairs for dim, own in zip(dims, data.chunks, strict=True)}, list(args[::2])

    def from_array(self, data: Any, chunks: Any, **keywords: Any) -> Any:
        """Without Dask, `xarray.open_zarr` comes here by itself. So what xarray reads lazily stays its own."""
        if isinstance(data, ImplicitToExplicitIndexingAdapter):
            return data.array
        return asarray(data) if isinstance(data, np.ndarray) and data.dtype.name in _core.dtypes else data

    def compute(self, *data: Any, **flags: Any) -> tuple[Any, ...]:
        return _loaded(data, **flags)

    def persist(self, *data: Any, **flags: Any) -> tuple[Any, ...]:
        pairs = zip(data, _loaded(data, **flags), strict=True)
        return tuple(asarray(values, copy=False) if isinstance(x, Array) else x for x, values in pairs)

    @property
    def array_api(self) -> Any:
        return SimpleNamespace(full=lambda shape, fill_value, dtype, chunks: full(shape, fill_value, dtype))

    def shuffle(self, x: Array, indexer: list[list[int]], axis: int, chunks: Any) -> Array:
        return x.take([i for group in indexer for i in group], axis)

    def reduction(self, arr: Array, func: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        return _applied(func, [arr], axis=keywords.get("axis"), keepdims=keywords.get("keepdims", False))

    def map_blocks(self, func: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        own = {key: x for key, x in keywords.items() if key not in ("dtype", "chunks", "drop_axis", "new_axis")}
        return _applied(func, args, **own)

    def apply_gufunc(self, func: Callable[..., Any], signature: str, *args: Any, **keywords: Any) -> Any:
        if keywords.get("vectorize"):
            return np.vectorize(func, keywords.get("output_dtypes"), signature=signature)(*_loaded(args))
        return _applied(func, args)

    def store(self, sources: Any, targets: Any, **keywords: Any) -> None:
        """In one run, and at once even with `compute=False`. What is large goes by way of a scratch file."""
        regions = keywords.get("regions") or [None] * len(sources)
        flags = {key: x for key, x in keywords.items() if key not in ("regions", "lock", "compute", "flush")}
        if sum(source.nbytes for source in sources) <= _SLAB_BYTES:
            for values, target, region in zip(compute(*sources, **flags), targets, regions, strict=True):
                target[region or ...] = values
            return
        with tempfile.TemporaryDirectory(dir=flags.get("scratch") or os.getenv("TMPDIR") or "/var/tmp") as folder:
            arrays = {f"array{i}": source for i, source in enumerate(sources)}
            saved = save(os.path.join(folder, "arrays.h5"), arrays, **flags)
            for name, target, region in zip(arrays, targets, regions, strict=True):
                _store_in_slabs(saved.open(name), target, region)
