"""Devices, streams, kernels and device arrays."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._functions.views import shape_of
from ._nodes import DType, Shape, name_of
from ._tasks import FilePath, text_of

Extent = int | Sequence[int] | None
_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_LEGACY_STREAM = 1


@dataclass(frozen=True)
class Device:
    """A GPU or the CPU. It is opened when it is first used, and stays open."""

    is_gpu: bool
    ordinal: int
    name: str
    uuid: str
    arch: str
    memory_bytes: int

    @property
    def free_bytes(self) -> int:
        return _opened(self).free_bytes()


@functools.cache
def _opened(device: Device) -> _core.Device:
    return _core.Device.cuda(device.ordinal) if device.is_gpu else _core.Device.cpu()


@functools.cache
def _all_devices() -> tuple[Device, ...]:
    return tuple(Device(*fields) for fields in _core.list_devices())


def devices() -> list[Device]:
    """The GPUs, and then the CPU."""
    return list(_all_devices())


def _chosen(device: Device | str | None) -> Device:
    if isinstance(device, Device):
        return device
    known = {f"cuda:{each.ordinal}" if each.is_gpu else "cpu": each for each in devices()}
    name = next(iter(known)) if device in (None, "auto") else "cuda:0" if device == "cuda" else device
    if name not in known:
        raise ValueError(f"there is no device '{device}'; this process has {', '.join(known)}")
    return known[name]


class Kernel:
    """A CUDA kernel or a host function, loaded on a device."""

    def __init__(self, core: _core.Kernel) -> None:
        self._core = core
        self.name = core.name
        self.parameters = core.parameters()

    def __repr__(self) -> str:
        return f"<ferry.Kernel {self.name}({', '.join(self.parameters)})>"


class Library:
    """Code for one device: a file that a job's step could name, or CUDA `source`."""

    def __init__(
        self,
        file: FilePath | None = None,
        *,
        source: str | None = None,
        device: Device | str | None = None,
        defines: Mapping[str, object] | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        if (file is None) == (source is None):
            raise TypeError("a Library takes a file, or source=")
        self.device = _chosen(device)
        macros = {name: text_of(value) for name, value in (defines or {}).items()}
        if file is not None:
            self._core = _core.Library.open(_opened(self.device), os.fsencode(file), macros, flags)
        else:
            self._core = _core.Library.from_source(_opened(self.device), str(source), macros, flags)

    def kernel(self, name: str, signature: str = "") -> Kernel:
        """Compiles it, or finds it in the cache. Built code and Fortran need `signature`, a C prototype."""
        return Kernel(self._core.kernel(name, signature))


class Event:
    """A point in a stream's work."""

    def __init__(self, core: _core.Event) -> None:
        self._core = core

    def sync(self) -> None:
        self._core.sync()

    def seconds_since(self, earlier: Event) -> float:
        return self._core.seconds_since(earlier._core)


class DeviceArray:
    """An array in a device's memory, which other libraries take without a copy. Streams make them."""

    def __init__(self, core: _core.Array, stream: Stream) -> None:
        self._core = core
        self._stream = stream  # The last to have used it.
        self._consumers: set[int] = set()  # The streams that other libraries may use it in.

    @classmethod
    def _of(cls, interface: Mapping[str, Any], owner: object, stream: Stream) -> DeviceArray:
        if interface.get("mask") is not None:
            raise TypeError("ferry takes no device array with a mask")
        address, is_read_only = interface["data"]
        fields = (interface["shape"], interface["typestr"], address, is_read_only, interface.get("strides") or ())
        # An interface that is older than version 3 names no stream, and its library works in the default one.
        producer = interface.get("stream") if interface.get("version", 3) >= 3 else _LEGACY_STREAM
        return cls(_core.Array.of_cuda(stream._core, *fields, producer, owner), stream)

    @property
    def shape(self) -> Shape:
        return tuple(self._core.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        return np.dtype(self._core.dtype)

    @property
    def device(self) -> Device:
        return self._stream.device

    def get(self) -> NDArray[Any]:
        """A copy in the host's memory, once the work on it is done."""
        result = np.empty(self.shape, self.dtype)
        self._stream.copy(result, self)
        return result

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if self.device.is_gpu:
            raise TypeError("this array is on a GPU; get() copies it to the host")
        return np.asarray(np.from_dlpack(self), dtype, copy=copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.device.is_gpu:
            raise AttributeError("an array of the CPU has no __cuda_array_interface__")
        self._consumers.add(_LEGACY_STREAM)
        return {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else self._core.address, False),
            "strides": tuple(self._core.strides),
            "stream": self._stream.native or _LEGACY_STREAM,
            "version": 3,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CUDA if self.device.is_gpu else _DLPACK_CPU, self.device.ordinal)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if tuple(dl_device) != (_DLPACK_CPU, 0) or copy is False:
                raise BufferError(f"this array is on {self.device.name}, and can be copied only to the host")
            return self.get().__dlpack__(max_version=max_version)
        array = self._stream.array(self) if copy else self
        if self.device.is_gpu and stream != -1 and (consumer := stream or _LEGACY_STREAM) != self._stream.native:
            Stream.adopt(self.device, consumer).wait(self._stream.record())
            array._consumers.add(consumer)
        return array._core.exported().__dlpack__(max_version=max_version)

    def __repr__(self) -> str:
        return f"<ferry.DeviceArray {self.dtype} {self.shape} on {self.device.name}>"


def _extent(given: Extent) -> Sequence[int] | None:
    if given is None:
        return None
    lengths = shape_of(given)
    if not 1 <= len(lengths) <= 3:
        raise ValueError(f"a launch takes one to three lengths, x first, not {given}")
    return (*lengths, 1, 1)[:3]


class Stream:
    """Work for one device, which runs in order. One thread uses it at a time."""

    def __init__(self, device: Device | str | None = None) -> None:
        """By default on the first GPU, or on the CPU if there is none."""
        self.device = _chosen(device)
        self._core = _core.Stream(_opened(self.device))

    @classmethod
    def adopt(cls, device: Device | str, native: int) -> Stream:
        """Borrows a `cudaStream_t`, such as the `ptr` of CuPy's."""
        stream = cls.__new__(cls)
        stream.device = _chosen(device)
        stream._core = _core.Stream.adopt(_opened(stream.device), native)
        return stream

    @property
    def native(self) -> int:
        """The `cudaStream_t`; 0 on the CPU."""
        return self._core.native

    def sync(self) -> None:
        self._core.sync()

    def record(self) -> Event:
        return Event(self._core.record())

    def wait(self, event: Event) -> None:
        self._core.wait(event._core)

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> DeviceArray:
        return DeviceArray(_core.Array.on(_opened(self.device), shape_of(shape), name_of(np.dtype(dtype))), self)

    def array(self, data: ArrayLike | DeviceArray) -> DeviceArray:
        """A copy on the device."""
        source = self.asarray(data) if _is_on_device(data) else np.asarray(data)
        result = self.empty(source.shape, source.dtype)
        self.copy(result, source)
        return result

    def asarray(self, data: ArrayLike | DeviceArray) -> DeviceArray:
        """Another library's GPU array is shared, and anything else is copied to the device."""
        if isinstance(data, DeviceArray):
            return data
        interface = getattr(data, "__cuda_array_interface__", None)
        return self.array(data) if interface is None else DeviceArray._of(interface, data, self)

    def copy(self, to: Any, source: Any) -> None:
        """Between arrays of one shape and type, on the host or on the device."""
        self._core.copy(self._array_for(to), self._array_for(source))
        self._finish_with((to, source))

    def invoke(
        self,
        kernel: Kernel,
        *args: Any,
        threads: Extent = None,
        grid: Extent = None,
        block: Extent = None,
        shared: int = 0,
    ) -> None:
        """NumPy arrays are copied in, and out again unless the parameter is const. With any of those, it waits."""
        given: list[_core.Array | _core.Stream | complex] = []
        for argument in args:
            if isinstance(argument, np.number | np.bool_ | int | float | complex):
                given.append(argument.item() if isinstance(argument, np.generic) else argument)
            else:
                given.append(argument._core if isinstance(argument, Stream) else self._array_for(argument))
        self._core.invoke(kernel._core, given, _extent(threads), _extent(grid), _extent(block), shared)
        self._finish_with(args)

    def _finish_with(self, arrays: Sequence[object]) -> None:
        """Only ferry's own device arrays can tell their next user which stream to wait for."""
        if any(hasattr(x, "shape") and not isinstance(x, DeviceArray | np.generic) for x in arrays):
            self.sync()

    def _wait_for_others(self, arrays: Iterable[DeviceArray]) -> None:
        """Whoever has taken an array may have worked on it in another stream."""
        for other in {_LEGACY_STREAM}.union(*(array._consumers for array in arrays)) - {self.native}:
            self.wait(Stream.adopt(self.device, other).record())

    def _array_for(self, given: Any) -> _core.Array:
        if _is_on_device(given):
            array = self.asarray(given)
            if array._stream is not self and array.device == self.device:
                self.wait(array._stream.record())
                array._stream = self
            if array._consumers:
                self._wait_for_others([array])
            return array._core
        if not isinstance(given, np.ndarray):
            raise TypeError(f"a stream takes NumPy's arrays and device arrays, not a {type(given).__name__}")
        if not given.dtype.isnative or given.dtype.hasobject:
            raise TypeError(f"a stream takes numbers in this machine's byte order, not {given.dtype}")
        kind = given.itemsize if given.dtype.names else name_of(given.dtype)
        return _core.Array.of_host(
            given.ctypes.data, given.shape, given.strides, kind, not given.flags.writeable, given
        )


def _is_on_device(data: object) -> bool:
    return isinstance(data, DeviceArray) or hasattr(data, "__cuda_array_interface__")
