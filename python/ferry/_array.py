"""The lazy array."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from . import _xarray_hooks
from ._assignment import chosen
from ._core import Node, Pick, elementwise, in_order, view, weak
from ._evaluation import evaluate
from ._forms import A, B, infix
from ._indexing import Item, gathered, indexed, split_index
from ._integers import integer_type
from ._layouts import Strides, dense_strides, miniature, result_strides
from ._nodes import DType, Shape, broadcast, cast, from_memory
from ._views import Elements

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._tasks import Flags

Function = TypeVar("Function", bound=Callable[..., Any])
# By NumPy's name, after the package's if that is `fft` or `linalg`.
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}
_REDUCTIONS |= {"fmin": "nanmin", "fmax": "nanmax", "logical_and": "all", "logical_or": "any"}
_NUMBERS = frozenset((bool, int, float, complex))
_SCANS = {"add": "cumsum", "multiply": "cumprod"}
# The ufuncs of scipy.special that mean what ferry's functions of their names do.
_SPECIAL = ("cbrt", "erf", "erfc", "exp2", "expm1", "log1p")


def implements(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def _is_mapped(data: object) -> bool:
    """A copy of a memmap is one too by its type, but has no offset."""
    return isinstance(data, np.memmap) and data.offset is not None


def operand_of(value: object, dtype: DTypeLike | None = None) -> Node:
    """A Python number stays weak. A NumPy array is copied, since it may change before the work is done.

    `dtype` is for the numbers of a list.
    """
    if isinstance(value, Array):
        return value._node
    if type(value) in _NUMBERS:
        return weak(value)  # type: ignore[arg-type]
    if isinstance(value, list | tuple) and _holds_lazy(value):
        return node_of(FUNCTIONS["stack"](value))
    if not isinstance(value, np.ndarray | np.generic | list | tuple | range | int | float | complex):
        raise TypeError(
            f"ferry takes numbers, lists and arrays, not {type(value).__name__}; see ferry.open and np.asarray"
        )
    return from_memory(
        np.asanyarray(value, dtype if isinstance(value, list | tuple | range) else None), copies=not _is_mapped(value)
    )


def _holds_lazy(value: object) -> bool:
    return isinstance(value, Array) or (isinstance(value, list | tuple) and any(map(_holds_lazy, value)))


def node_of(value: object) -> Node:
    return cast(operand_of(value), None)


def _items(key: object) -> list[Item]:
    items: list[Item] = []
    for item in key if isinstance(key, tuple) else (key,):
        if item is None or item is ... or isinstance(item, slice):
            items.append(item)
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            items.append(int(item))
        elif isinstance(item, Array | np.ndarray | list | tuple | range):
            items.append(
                node_of(item if isinstance(item, Array | np.ndarray) or np.size(item) else np.array(item, int))
            )
        else:
            raise IndexError(f"an index is an integer, a slice, an ellipsis, None or an array, not {item!r}")
    return items


def _method(name: str) -> Callable[..., Array]:
    def method(self: Array, *args: Any, **keywords: Any) -> Array:
        result: Array = FUNCTIONS[name](self, *args, **keywords)
        return result

    method.__name__ = name
    method.__doc__ = f"As `numpy.ndarray.{name}`, but lazy."
    return method


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: Array, other: object) -> Any:
        # Python then binds the name to the result of the plain operator.
        return NotImplemented if self._is_scalar else getattr(NDArrayOperatorsMixin, f"__i{name}__")(self, other)

    return method


def _in_place_operator(name: str, operation: str) -> Callable[..., Any]:
    """As `_operator`, it skips NumPy's dispatch where the result simply takes the place of all the elements."""
    general = _in_place(name)
    form = infix(operation, A, B)

    def method(self: Array, other: object) -> Any:
        elements = self._elements
        if (
            (type(other) in _NUMBERS or type(other) is Array)
            and elements.is_writeable
            and not elements.is_view
            and not self._is_scalar
        ):
            node = elementwise(form, elements.node, operand_of(other))
            if node.dtype == elements.dtype and node.shape == elements.shape:
                elements.replace(node)
                return self
        return general(self, other)

    return method


def _operator(name: str, operation: str, is_reflected: bool = False) -> Callable[..., Any]:
    """What the ufunc would give. A loop may call it a million times, so the usual operands skip NumPy's dispatch."""
    general = getattr(NDArrayOperatorsMixin, f"__{'r' * is_reflected}{name}__")
    form = infix(operation, A, B)

    def method(self: Array, other: object) -> Any:
        if type(other) in _NUMBERS:
            node = weak(other)  # type: ignore[arg-type]
        elif type(other) is Array and other._elements.is_in_c_order():
            node = other._elements.node
        else:
            return general(self, other)
        elements = self._elements
        if not elements.is_in_c_order():
            return general(self, other)
        return Array(elementwise(form, node, elements.node) if is_reflected else elementwise(form, elements.node, node))

    return method


def _part(name: str) -> property:
    def assign(self: Array, value: object) -> None:
        FUNCTIONS[name](self)[...] = value

    return property(_method(name), assign)


class Array(NDArrayOperatorsMixin):
    """An array that is computed only by `np.asarray`, `ferry.compute` or `ferry.save`. NumPy's functions take it."""

    __slots__ = ("_elements", "_is_scalar")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, values: Node | Elements) -> None:
        """Use `ferry.open` or `ferry.asarray`. A node without axes makes a scalar, which cannot be changed."""
        self._elements = values if isinstance(values, Elements) else Elements(values)
        self._is_scalar = self._elements is not values and not self._elements.shape
        _xarray_hooks.install()

    @staticmethod
    def owning(node: Node, like: Strides | None = None) -> Array:
        """One that is no scalar, even without axes. They lie in the order of `like`."""
        elements = Elements(node)
        elements.strides = dense_strides(node.shape, like)
        return Array(elements)

    @property
    def _node(self) -> Node:
        return self._elements.node

    def _viewed(self, elements: Elements) -> Array:
        """A scalar has no views."""
        return Array(elements.node if self._is_scalar else elements)

    def _miniature(self) -> NDArray[Any]:
        return miniature(self.shape, self.dtype, self._elements.strides)

    def _write(self, value: object, mask: Node | None = None) -> None:
        """`self[...] = value`, or that where a mask of its shape holds."""
        if self._is_scalar:
            raise TypeError("a scalar cannot be changed; ferry.asarray makes an array of it")
        if isinstance(value, Array) and value._elements.are(self._elements) and self._elements.is_writeable:
            return  # As at the end of `x[1:] += 1`.
        node = cast(operand_of(value, self.dtype), self.dtype)
        while node.ndim > self.ndim and node.shape[0] == 1:
            node = indexed(node, [0])
        node = broadcast(node, self.shape)
        self._elements.write(node if mask is None else chosen([mask], node, self._node))

    @property
    def shape(self) -> Shape:
        _xarray_hooks.install()  # xarray may be imported after the array is made, and asks for this when it is given one.
        return self._elements.shape

    @property
    def dtype(self) -> DType:
        return self._elements.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> None:
        """The array API asks for it. The device is chosen for each run."""

    @property
    def T(self) -> Array:
        return self.transpose()

    @property
    def mT(self) -> Array:
        return self.swapaxes(-1, -2)

    @property
    def chunks(self) -> tuple[Shape, ...] | None:
        """It tells xarray that the array has yet to be computed."""
        return _xarray_hooks.chunks_for(sys._getframe(1), self.shape)

    @property
    def flat(self) -> Flat:
        return Flat(self._viewed(self._elements.flat()))

    real, imag = _part("real"), _part("imag")
    all, any, argmax, argmin = map(_method, ["all", "any", "argmax", "argmin"])
    max, mean, min, prod, std, sum, var = map(_method, ["max", "mean", "min", "prod", "std", "sum", "var"])
    argsort, cumprod, cumsum, dot = map(_method, ["argsort", "cumprod", "cumsum", "dot"])
    astype, clip, diagonal, round = map(_method, ["astype", "clip", "diagonal", "round"])
    ravel, repeat, searchsorted = map(_method, ["ravel", "repeat", "searchsorted"])
    squeeze, swapaxes, take = map(_method, ["squeeze", "swapaxes", "take"])
    __add__, __radd__ = _operator("add", "add"), _operator("add", "add", True)
    __sub__, __rsub__ = _operator("sub", "subtract"), _operator("sub", "subtract", True)
    __mul__, __rmul__ = _operator("mul", "multiply"), _operator("mul", "multiply", True)
    __truediv__, __rtruediv__ = _operator("truediv", "divide"), _operator("truediv", "divide", True)
    __iadd__, __isub__ = _in_place_operator("add", "add"), _in_place_operator("sub", "subtract")
    __imul__, __itruediv__ = _in_place_operator("mul", "multiply"), _in_place_operator("truediv", "divide")
    __imatmul__, __ifloordiv__, __imod__, __ipow__ = map(_in_place, ["matmul", "floordiv", "mod", "pow"])
    __ilshift__, __irshift__, __iand__, __ixor__, __ior__ = map(_in_place, ["lshift", "rshift", "and", "xor", "or"])

    def conjugate(self) -> Array:
        return _method("conjugate")(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def copy(self, order: str = "C") -> Array:
        return self if self._is_scalar else _method("copy")(self, order)

    def flatten(self, order: str = "C") -> Array:
        return self.ravel(order).copy()

    def fill(self, value: object) -> None:
        if np.ndim(value):  # type: ignore[arg-type]
            raise ValueError("fill takes one number")
        self._write(value)

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        self._write(FUNCTIONS["sort"](self, operator.index(axis)))

    def view(self) -> Array:
        return self._viewed(self._elements.strided(self._elements.blank()))

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        return _method("reshape")(self, shape[0] if len(shape) == 1 else shape, order=order, copy=copy)

    def transpose(self, *axes: Any) -> Array:
        return _method("transpose")(self, axes[0] if len(axes) == 1 else axes or None)

    def compute(self, **flags: Unpack[Flags]) -> NDArray[Any]:
        """A copy of its values, in memory."""
        return evaluate([self._node], flags)[0]

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"only an array of one element is a number, and this has the shape {self.shape}")
        return self.compute().item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a ferry array has no values until they are computed, so they cannot be shared")
        values = np.asarray(self.compute(), dtype)
        values.flags.writeable = bool(copy)  # Or a write that is meant for this array would be lost.
        return values

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __format__(self, form: str) -> str:
        return format(self.item(), form) if form else repr(self)

    def __index__(self) -> int:
        if self.shape or self.dtype == bool or integer_type(self._node) is None:
            raise TypeError("only an integer array with no axes can be an index")
        return int(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def _basic(self, items: list[Item]) -> tuple[Elements, dict[int, Node], int]:
        """As `split_index`, but a lazy scalar is an index like any integer."""
        sliced, indices, at = split_index(self._elements.blank(), items)
        elements = self._elements.strided(sliced)
        if indices and not any(isinstance(item, Node) and item.shape for item in items):
            return elements.at(indices), {}, 0
        return elements, indices, at

    def __getitem__(self, key: object) -> Array:
        items = _items(key)
        elements, indices, at = self._basic(items)
        if indices:
            result = Array(gathered(elements.node, list(indices), list(indices.values()), at))
            if result.ndim > 1:
                small = tuple(map(_small_item, items))
                result._elements.strides = result_strides(result.shape, self._miniature().__getitem__, [small], {})
            return result
        if not elements.shape and not any(item is ... for item in items):
            return Array(elements.node)
        if self._is_scalar or any(map(_is_array_without_axes, key if isinstance(key, tuple) else (key,))):
            return Array.owning(elements.node, elements.strides)
        return Array(elements)

    def __setitem__(self, key: object, value: object) -> None:
        items = _items(key)
        arrays = [item for item in items if isinstance(item, Node) and (item.shape or item.dtype == bool)]
        if not arrays:
            return (self if self._is_scalar else Array(self._basic(items)[0]))._write(value)
        mask = arrays[0]
        if len(items) > 1 or mask.dtype != bool or np.ndim(value):  # type: ignore[arg-type]
            raise TypeError("ferry assigns to slices, or one number to a mask; use np.where")
        if mask.shape != self.shape[: mask.ndim]:
            raise IndexError(f"a mask of shape {mask.shape} does not suit the shape {self.shape}")
        return self._write(value, view(mask, self.shape, tuple(map(Pick, range(mask.ndim)))))

    def __pow__(self, other: Any) -> Any:
        """As with NumPy's arrays, which differ from `np.power` for booleans."""
        return np.square(self) if type(other) is int and other == 2 else super().__pow__(other)

    def __copy__(self) -> Array:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Array:
        return self.copy("K")

    def __reduce__(self) -> tuple[Callable[..., Array], tuple[Any, ...]]:
        return _unpickled, (in_order(self._node), self._is_scalar)

    def __repr__(self) -> str:
        return f"ferry.Array(shape={self.shape}, dtype={self.dtype})"

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        return sys.modules["ferry"]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if any(hasattr(x, "__array_ufunc__") and not isinstance(x, Array | np.ndarray) for x in inputs):
            return NotImplemented
        name = ufunc.__name__
        if name in _SPECIAL and getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
            kind = ufunc.resolve_dtypes((node_of(inputs[0]).dtype, None))[0]
            inputs = (Array(cast(node_of(inputs[0]), kind)), *inputs[1:])
        elif getattr(np._core.umath, name, None) is not ufunc:  # Its name says nothing of what it does.
            raise _lacking(name, "of another package than NumPy")
        names = {"__call__": {name: name}, "reduce": _REDUCTIONS, "accumulate": _SCANS}
        function = FUNCTIONS.get(names.get(method, {}).get(name, ""))
        if function is None:
            raise _lacking(name + ("" if method == "__call__" else f".{method}"))
        if method != "__call__":
            keywords.setdefault("axis", 0)
        return function(*inputs, **keywords)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], args: tuple[Any, ...], keywords: Mapping[str, Any]
    ) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        package, _, module = function.__module__.partition(".")
        name = f"{module.removeprefix('lib.stride_tricks')}.{function.__name__}".removeprefix(".")
        if package != "numpy" or name not in FUNCTIONS:
            raise _lacking(name)
        return FUNCTIONS[name](*args, **keywords)


def _unpickled(nodes: list[Node], is_scalar: bool) -> Array:
    """The array's node is the last. The others come first so that pickling does not recurse."""
    return Array(nodes[-1]) if is_scalar else Array.owning(nodes[-1])


class Flat:
    """An array's `flat`. What is read from it is a copy."""

    def __init__(self, line: Array) -> None:
        self._line = line

    def __len__(self) -> int:
        return len(self._line)

    def __getitem__(self, key: object) -> Array:
        return self._line[key].copy()

    def __setitem__(self, key: object, value: object) -> None:
        self._line[key] = value


def _is_array_without_axes(item: object) -> bool:
    """As an index, it makes a copy where a scalar makes a view."""
    return isinstance(item, np.ndarray) or (isinstance(item, Array) and not item._is_scalar)


def _small_item(item: Item) -> object:
    """The like of it, for a miniature."""
    if isinstance(item, Node):
        return np.full([min(length, 3) for length in item.shape], item.dtype == bool, item.dtype)
    return slice(None) if isinstance(item, slice) else 0 if isinstance(item, int) else item


def _lacking(name: str, whose: str = "") -> TypeError:
    what = f"'{name}' {whose}".rstrip()
    return TypeError(f"ferry has no {what}; np.asarray loads an array, and a Python step can run it tile by tile")


def compute(*arrays: Any, **flags: Unpack[Flags]) -> tuple[Any, ...]:
    """The values of several arrays, from one run that shares their work. xarray's objects come back as copies."""
    copies = [array.copy(deep=False) if hasattr(array, "coords") else None for array in arrays]
    variables = [
        variable
        for copy in copies
        if copy is not None
        for variable in (
            copy.variables.values() if hasattr(copy, "data_vars") else [copy.variable, *copy.coords.variables.values()]
        )
        if isinstance(variable._data, Array)
    ]
    plain = [array for array, copy in zip(arrays, copies, strict=True) if copy is None]
    values = iter(evaluate([node_of(x) for x in (*(variable.data for variable in variables), *plain)], flags))
    for variable in variables:
        variable.data = next(values)
    return tuple(next(values) if copy is None else copy for copy in copies)
