"""The engine. Text that may hold file names goes in as bytes."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import CapsuleType

version: str
dtypes: list[str]
reserved_names: list[str]
most_steps: int  # Of a job file.
found_axis: int

def elementwise_functions() -> list[str]: ...
def describe(
    job: bytes, name: str, shown: bytes, /
) -> tuple[list[int], str, str, list[str], list[str], dict[str, str], bool]:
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
        self,
        arguments: Arguments,
        text: bytes | None,
        job: BuiltJob | None,
        inputs: Mapping[str, Array],
        communicator: int | None,
        /,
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

# Lazy nodes. The headers of src/lazy describe them.

_Shape = tuple[int, ...]
_Axes = tuple[int | None, ...]

class Kind(Enum):
    CALL = 0
    OPERATOR = 1
    NUMBER = 2
    NAME = 3
    WORD = 4
    TUPLE = 5
    KEYWORD = 6
    BRACKETS = 7
    RESULT = 8
    OPERAND = 9
    AXIS = 10
    AXIS_KEYWORD = 11
    POSITION = 12

class Form:
    kind: Kind
    text: str
    index: int
    items: tuple[Form, ...]
    def __init__(self, kind: Kind, text: str, index: int, items: Sequence[_Item], /) -> None: ...
    def is_same(self, other: Form, /) -> bool: ...
    def __neg__(self) -> Form: ...
    def __add__(self, other: _Item, /) -> Form: ...
    def __sub__(self, other: _Item, /) -> Form: ...
    def __mul__(self, other: _Item, /) -> Form: ...
    def __truediv__(self, other: _Item, /) -> Form: ...
    def __floordiv__(self, other: _Item, /) -> Form: ...
    def __mod__(self, other: _Item, /) -> Form: ...
    def __and__(self, other: _Item, /) -> Form: ...
    def __or__(self, other: _Item, /) -> Form: ...
    def __eq__(self, other: _Item, /) -> Form: ...  # type: ignore[override]
    def __ne__(self, other: _Item, /) -> Form: ...  # type: ignore[override]
    def __lt__(self, other: _Item, /) -> Form: ...
    def __le__(self, other: _Item, /) -> Form: ...
    def __gt__(self, other: _Item, /) -> Form: ...
    def __ge__(self, other: _Item, /) -> Form: ...

_Item = Form | bool | int | float | str

class Pick:
    axis: int | None
    start: int
    step: int
    def __init__(self, axis: int | None, start: int = 0, step: int = 1) -> None: ...
    def through(self, picks: Sequence[Pick], /) -> Pick: ...

class Node:
    shape: _Shape
    ndim: int
    dtype: np.dtype[Any]
    hints: tuple[str | None, ...]
    operands: tuple[Node, ...]

class Input(Node):
    name: str
    takes_slices: bool
    place: Any

class Number(Node):
    value: bool | int | float | complex
    is_weak: bool

class View(Node):
    base: Node
    picks: tuple[Pick, ...]

class Role(Enum):
    OTHER = 0
    ELEMENTWISE = 1
    REDUCTION = 2
    RESHAPE = 3
    WINDOWS = 4

class Call(Node):
    form: Form
    axes: tuple[_Axes, ...]
    whole: _Shape
    along: _Shape
    role: Role
    results: int

class Padded(Node):
    axis: int
    before: int
    mode: str

class Joined(Node):
    axis: int

class Assigned(Node):
    regions: tuple[range, ...]

class Argument:
    @staticmethod
    def value(node: Node, axes: Sequence[int] | None, /) -> Argument: ...
    @staticmethod
    def axis(axis: int, /) -> Argument: ...
    @staticmethod
    def new_axis(length: int, /) -> Argument: ...
    @staticmethod
    def word(word: str, /) -> Argument: ...
    @staticmethod
    def group(items: Sequence[Argument], /) -> Argument: ...
    def named(self, keyword: str, /) -> Argument: ...
    def along(self, axis: int, /) -> Argument: ...

def apply(operation: str, arguments: Sequence[Argument], /) -> list[Node]: ...
def input(
    shape: Sequence[int],
    dtype: np.dtype[Any],
    hints: Sequence[str | None],
    name: str,
    takes_slices: bool,
    place: object,
    /,
) -> Node: ...
def weak(value: complex, /) -> Node: ...
def number(value: complex, dtype: np.dtype[Any], /) -> Node: ...
def view(base: Node, shape: Sequence[int], picks: Sequence[Pick], /) -> Node: ...
def padded(operands: Sequence[Node], shape: _Shape, axis: int, before: int, mode: str, /) -> Node: ...
def joined(parts: Sequence[Node], shape: _Shape, hints: Sequence[str | None], axis: int, /) -> Node: ...
def assigned(base: Node, regions: tuple[range, ...], value: Node, merged: Node, /) -> Node: ...
def call(
    form: Form,
    shape: _Shape,
    operands: Sequence[tuple[Node, Sequence[int | None]]],
    /,
    whole: _Shape = (),
    dtype: np.dtype[Any] | None = None,
    role: Role = ...,
    hints: Sequence[str | None] | None = None,
    along: _Shape = (),
    results: int = 1,
) -> Call: ...
def elementwise(form: Form, /, *operands: Node) -> Call: ...
def windows(node: Node, along: _Shape, lengths: _Shape, /) -> Call: ...
def reduction(operation: str, node: Node, removed: _Shape, /, *keywords: Form) -> Call: ...
def moving(reduced: Call, /) -> Node: ...
def grouped(like: Call, node: Node, axis: int, labels: Node, groups: int, /) -> Call: ...
def uniform(node: Node, /) -> Node | None: ...
def in_order(root: Node, /) -> list[Node]: ...
def lined_up(own: _Shape, shape: _Shape, /, first: int = 0) -> _Axes: ...
def axes_without(ndim: int, removed: _Shape, /, first: int = 0) -> _Shape: ...
def identifier(text: bytes, /) -> str: ...
def default_dim(ndim: int, axis: int, /) -> str: ...
def read_job(text: bytes, /) -> None:
    """Raises if the command would refuse a file with that text before it looks at any data."""

class BuiltJob:
    steps: list[str]  # As a job file would have them.

class Lowering:
    def __init__(self, has_literals: bool, /) -> None: ...
    def declare_dim(self, name: str, size: int, /) -> None: ...
    def add_output(
        self, name: str, node: Node, dims: Sequence[str] | None, is_converted: bool, /
    ) -> tuple[str, list[str]]: ...
    def dims(self) -> Sequence[tuple[str, int]]:
        """Each one's name and size."""

    def inputs(self) -> Sequence[tuple[str, Input, Sequence[tuple[str, bool, int, int, int]]]]:
        """With each axis's dim or "", whether it is whole, and the start, step and count of its positions."""

    def job(self, sections: dict[str, Any], shown_arrays: dict[str, str], /) -> BuiltJob:
        """The sections are a job file's, without `steps`."""
