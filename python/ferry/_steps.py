"""Python steps. The engine's threads call them, several at once."""

from __future__ import annotations

import ctypes
import importlib
import json
import math
import os
import sys
import traceback
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import Error
from ._imports import digest
from ._sources import find
from ._streams import DeviceArray, Stream, devices


class Tile(NamedTuple):
    address: int
    shape: list[int]
    dtype: str
    is_written: bool
    name: str

    def memory(self) -> NDArray[Any]:
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        return np.ndarray(self.shape, self.dtype, memoryview((ctypes.c_byte * size).from_address(self.address)))

    def interface(self) -> dict[str, Any]:
        return {"shape": self.shape, "typestr": np.dtype(self.dtype).str, "data": (self.address, False)}


def explained(error: BaseException) -> bytes:
    """For the job's error: ferry's own words, or else the traceback from where the user's code starts."""
    frames = error.__traceback__
    while frames is not None and _is_plumbing(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    text = str(error) if isinstance(error, Error) and frames is None else "".join(lines).rstrip()
    return text.encode(errors="replace")


def _is_plumbing(file: str) -> bool:
    return Path(file).parent in (Path(__file__).parent, Path(json.__file__).parents[1]) or "importlib" in file


class Step:
    def __init__(self, name: str, job_folder: str, keywords: str, results: int) -> None:
        self._function, self.source_hash, self._code = find(name, job_folder)
        self._keywords = keywords
        self._results = results

    def loaded(self) -> dict[bytes, bool]:
        return self._beyond_the_hash(self._code.loaded)

    def imported(self) -> dict[bytes, bool]:
        self._code.imports.add_known(self._code.named)
        return self._beyond_the_hash(list(self._code.imports.digests))

    def _beyond_the_hash(self, files: Iterable[Path]) -> dict[bytes, bool]:
        """With whether each still is as it was imported."""
        then = self._code.imports.digests
        return {os.fsencode(x): digest(x) == then[x] for x in files if x.resolve() not in self._code.named}

    def call(self, given: Sequence[Any]) -> None:
        """The function gets copies, so that nothing that it keeps can point into the engine's buffers."""
        items = [Tile(*item) if isinstance(item, tuple) else item for item in given]
        taken = items[: len(items) - self._results]
        copies = {(x.address, x.name): (x, x.memory().copy()) for x in taken if isinstance(x, Tile)}
        for tile, copy in copies.values():
            copy.flags.writeable = tile.is_written
        results = self._invoke([copies[x.address, x.name][1] if isinstance(x, Tile) else x for x in taken], items)
        for tile, copy in copies.values():
            if tile.is_written:
                np.copyto(tile.memory(), copy)
        for tile, result in results:
            np.copyto(tile.memory(), _as_host(result, tile))

    def call_on_gpu(self, given: Sequence[Any], ordinal: int, native: int) -> None:
        items = [Tile(*item) if isinstance(item, tuple) else item for item in given]
        stream = Stream.adopt(devices()[ordinal], native)
        arrays = [DeviceArray._of(x.interface(), None, stream) if isinstance(x, Tile) else x for x in items]
        taken = arrays[: len(arrays) - self._results]
        try:
            with ExitStack() as current:
                stream.sync()  # For a library that takes no notice of an array's stream.
                if cupy := _if_imported("cupy"):
                    current.enter_context(cupy.cuda.Device(ordinal))
                    current.enter_context(cupy.cuda.ExternalStream(native, ordinal))
                if (torch := _if_imported("torch")) and torch.cuda.is_available():
                    current.enter_context(torch.cuda.device(ordinal))
                    current.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(native, ordinal)))
                results = self._invoke(taken, items)
                stream._wait_for_others(x for x in taken if isinstance(x, DeviceArray))
                for (tile, result), target in zip(results, arrays[len(taken) :], strict=True):
                    if hasattr(result, "__cuda_array_interface__"):
                        result = stream.asarray(result)
                        result = result if result.dtype == tile.dtype else result.get()
                    stream.copy(target, result if isinstance(result, DeviceArray) else _as_host(result, tile))
        finally:
            stream.sync()

    def _invoke(self, args: list[Any], items: list[Any]) -> list[tuple[Tile, Any]]:
        """Gives each result, after the tile that takes it."""
        with self._code.imports.noted():
            result = self._function(*args, **json.loads(self._keywords))
        tiles = items[len(args) :]
        if not tiles:
            if len(getattr(result, "shape", ())) > 0 and not any(_shares(result, x) for x in args):
                raise Error("it returns an array, which would be lost; add 'returns' to the step, or return nothing")
            return []
        if result is None:
            raise Error("it returns nothing, but the step has 'returns'")
        results = [result] if len(tiles) == 1 else result
        if not isinstance(results, list | tuple) or len(results) != len(tiles):
            raise Error(f"'returns' has {len(tiles)} names, so it must return a tuple of as many arrays")
        for tile, each in zip(tiles, results, strict=True):
            if (shape := tuple(getattr(each, "shape", None) or np.shape(each))) != tuple(tile.shape):
                raise Error(f"it returns the shape {shape}, but this tile of '{tile.name}' has {tuple(tile.shape)}")
        return list(zip(tiles, results, strict=True))


def _if_imported(name: str) -> Any:
    """It waits if another thread is still importing it."""
    return importlib.import_module(name) if name in sys.modules else None


def _shares(result: Any, argument: Any) -> bool:
    """Whether a result is one of the arrays that the function writes."""
    if isinstance(argument, DeviceArray):
        return bool(getattr(result, "__cuda_array_interface__", {}).get("data", [0])[0] == argument._core.address)
    return isinstance(argument, np.ndarray) and argument.flags.writeable and np.may_share_memory(result, argument)


def _as_host(result: Any, tile: Tile) -> NDArray[Any]:
    if isinstance(result, np.ma.MaskedArray):
        raise Error("it returns a masked array, whose mask would be lost; return its filled()")
    array = np.asarray(result)
    if array.dtype.kind not in {"c": "biufc", "f": "biuf"}.get(np.dtype(tile.dtype).kind, "biu"):
        raise Error(f"it returns {array.dtype}, but '{tile.name}' is {tile.dtype}")
    with np.errstate(over="ignore"):
        held = array.astype(tile.dtype, copy=False)
    if held.dtype.kind != "b" and not np.can_cast(array.dtype, held.dtype):
        is_ruined = np.isinf(held) & np.isfinite(array) if held.dtype.kind in "fc" else held != array
        if is_ruined.any():
            raise Error(f"it returns {array[is_ruined][0]}, but '{tile.name}' is {tile.dtype}, and cannot hold that")
    return held
