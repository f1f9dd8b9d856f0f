"""The engine. Text that may hold file names goes in as bytes."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from typing_extensions import CapsuleType

version: str
dtypes: list[str]

def elementwise_functions() -> list[str]: ...
def describe(job: bytes, name: str, /) -> tuple[list[int], str, str, list[str], list[str], dict[str, str], bool]:
    """Of one of a job's arrays: its shape; its type; that of its unscaled integers with missing values, or ""; its dims;
    and its files, in order. Then the stamps of all the files that are read, and whether no part of it is absent."""

def file_stamp(path: bytes, /) -> str: ...
def matching_files(pattern: bytes, /) -> list[str]: ...
def run_command(own_command: Sequence[bytes], words: Sequence[bytes], /) -> int: ...
def list_devices() -> list[tuple[bool, int, str, str, str, int]]: ...

class Arguments:
    def __init__(self, words: Sequence[bytes], /) -> None: ...

class Output:
    shape: list[int]
    dtype: str
    files: list[str]
    dataset: str
    is_packed: bool
    mark: float | None
    data: NDArray[np.uint8] | None

class Task:
    def __init__(
        self, arguments: Arguments, job: bytes | None, inputs: Mapping[str, Array], communicator: int | None, /
    ) -> None: ...
    def wait(self, seconds: float, /) -> bool: ...
    def cancel(self) -> None: ...
    def raise_if_failed(self) -> None: ...
    def messages(self) -> list[tuple[str, str]]: ...
    def json(self) -> str: ...
    def outputs(self) -> dict[str, Output]: ...

class Device:
    @staticmethod
    def cpu() -> Device: ...
    @staticmethod
    def cuda(ordinal: int, /) -> Device: ...
    def free_bytes(self) -> int: ...

class Exported:
    def __dlpack__(self, *, max_version: tuple[int, int] | None = None) -> CapsuleType: ...

class Array:
    shape: list[int]
    strides: list[int]
    dtype: str
    address: int
    @staticmethod
    def of_host(
        address: int, shape: Sequence[int], strides: Sequence[int], dtype: str | int, read_only: bool, owner: object, /
    ) -> Array:
        """A number for `dtype` is the size of a record."""

    @staticmethod
    def of_cuda(
        stream: Stream,
        shape: Sequence[int],
        typestr: str,
        address: int,
        read_only: bool,
        strides: Sequence[int],
        producer: int | None,
        owner: object,
        /,
    ) -> Array: ...
    @staticmethod
    def on(device: Device, shape: Sequence[int], dtype: str, /) -> Array: ...
    def exported(self) -> Exported: ...

class Kernel:
    name: str
    def parameters(self) -> list[str]: ...

class Library:
    @staticmethod
    def open(device: Device, file: bytes, defines: Mapping[str, str], flags: Sequence[str], /) -> Library: ...
    @staticmethod
    def from_source(device: Device, source: str, defines: Mapping[str, str], flags: Sequence[str], /) -> Library: ...
    def kernel(self, name: str, signature: str, /) -> Kernel: ...

class Event:
    def sync(self) -> None: ...
    def seconds_since(self, earlier: Event, /) -> float: ...

class Stream:
    native: int
    def __init__(self, device: Device, /) -> None: ...
    @staticmethod
    def adopt(device: Device, native: int, /) -> Stream: ...
    def sync(self) -> None: ...
    def record(self) -> Event: ...
    def wait(self, event: Event, /) -> None: ...
    def copy(self, to: Array, source: Array, /) -> None: ...
    def invoke(
        self,
        kernel: Kernel,
        args: list[Array | Stream | complex],
        threads: Sequence[int] | None,
        grid: Sequence[int] | None,
        block: Sequence[int] | None,
        shared: int,
        /,
    ) -> None: ...
