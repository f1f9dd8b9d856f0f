"""Universal functions, casts and choices."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._array import FUNCTIONS, Array, implements, node_of, operand_of
from .._core import Form, elementwise
from .._forms import A, B, C, D, f, infix, plain
from .._integers import as_integers
from .._nodes import DType, cast

_OPERATORS = {
    "add",
    "subtract",
    "multiply",
    "divide",
    "floor_divide",
    "remainder",
    "power",
    "left_shift",
    "right_shift",
}
_OPERATORS |= {"bitwise_and", "bitwise_or", "bitwise_xor", "equal", "not_equal", "less", "less_equal", "greater"}
_OPERATORS |= {"greater_equal"}
_ALIASES = {"true_divide": "divide", "bitwise_invert": "invert", "bitwise_not": "invert"}
_ALIASES |= {"bitwise_left_shift": "left_shift", "bitwise_right_shift": "right_shift"}
_OF_BITS = {"bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"}
_NO_UFUNCS = {*_core.dtypes, "complex", "real", "imag"}


def _ufunc(name: str) -> Callable[..., Array]:
    as_operator = infix(name, A, B) if name in _OPERATORS else None

    def function(*inputs: object, dtype: DTypeLike | None = None) -> Array:
        operands = [operand_of(x) for x in inputs]
        if name in _OF_BITS:
            operands = list(map(as_integers, operands))
        if dtype is not None:
            with suppress(TypeError, OverflowError):
                if (usual := function(*inputs)).dtype == dtype:
                    return usual
            if not all(
                np.can_cast(np.result_type(getattr(x, "value", x.dtype), dtype), dtype, "same_kind") for x in operands
            ):
                raise TypeError(f"cannot cast the inputs of {name} to {np.dtype(dtype)} with the rule 'same_kind'")
            result = function(*(Array(cast(x, dtype)) for x in operands))
            if result.dtype != dtype:
                raise TypeError(f"{name} cannot give {np.dtype(dtype)}")
            return result
        if as_operator is not None and len(operands) == 2 and any(isinstance(x, Array) for x in inputs):
            return Array(elementwise(as_operator, *operands))
        return Array(
            elementwise(-A if name == "negative" and operands[0].shape else plain(name, len(operands)), *operands)
        )

    function.__name__ = function.__qualname__ = name
    return function


FUNCTIONS.update({name: _ufunc(name) for name in _core.elementwise_functions() if name not in _NO_UFUNCS})
FUNCTIONS.update({alias: FUNCTIONS[name] for alias, name in _ALIASES.items()})


def formula(form: Form, *operands: object) -> Array:
    return Array(elementwise(form, *map(operand_of, operands)))


@implements("astype")
def astype(x: object, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True, device: None = None) -> Array:
    node = node_of(x)
    if not np.can_cast(node.dtype, dtype, casting):
        raise TypeError(f"cannot cast {node.dtype} to {np.dtype(dtype)} with the rule '{casting}'")
    if isinstance(x, Array) and not copy and x.dtype == dtype:
        return x
    return Array(cast(node, dtype)) if getattr(x, "_is_scalar", False) else Array.owning(cast(node, dtype))


@implements("where")
def where(condition: object, x: object = None, y: object = None) -> Any:
    if x is None and y is None:
        return FUNCTIONS["nonzero"](condition)
    return Array.owning(formula(plain("where", 3), condition, x, y)._node)


@implements("clip")
def clip(a: object, a_min: object = None, a_max: object = None, *, min: object = None, max: object = None) -> Array:
    low, high = a_min if min is None else min, a_max if max is None else max
    node = node_of(a)
    if node.dtype.kind in "iu":
        limits = np.iinfo(node.dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
    if low is None:
        return Array(node) if high is None else formula(plain("minimum", 2), Array(node), high)
    if high is None:
        return formula(plain("maximum", 2), Array(node), low)
    return formula(plain("clip", 3), Array(node), low, high)


@implements("round", "around")
def rounded(a: object, decimals: int = 0) -> Array:
    x = Array(node_of(a))
    if x.dtype.kind in "iu":
        return x if decimals >= 0 else rounded(x.astype(np.float64), decimals).astype(x.dtype)
    if decimals == 0:
        return formula(f("round", A), x)
    return formula(f("rint", A * B) / B if decimals > 0 else f("rint", A / B) * B, x, 10.0 ** abs(decimals))


@implements("angle")
def angle(z: object, deg: bool = False) -> Array:
    return formula(f("degrees", f("angle", A)) if deg else f("angle", A), z)


@implements("fabs")
def fabs(x: object) -> Array:
    return formula(f("copysign", A, True), x)


@implements("reciprocal")
def reciprocal(x: Array) -> Array:
    if x.dtype.kind not in "fc":
        raise TypeError("ferry has no reciprocal of integers; write 1 / x")
    return formula(infix("divide", 1, A), x)


@implements("divmod")
def quotient_and_remainder(x: object, y: object) -> tuple[Array, Array]:
    return formula(A // B, x, y), formula(A % B, x, y)


@implements("nan_to_num")
def nan_to_num(
    x: Array, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    if not copy and not x._is_scalar:
        x[...] = nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
        return x
    if x.dtype.kind == "c":
        parts = [nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (x.real, x.imag)]
        return formula(plain("complex", 2), *parts)
    if x.dtype.kind != "f":
        return x.copy()
    limits = np.finfo(x.dtype)
    ends = [limits.max if posinf is None else posinf, limits.min if neginf is None else neginf]
    form = f("where", f("isnan", A), B, f("where", A == np.inf, C, f("where", A == -np.inf, D, A)))
    return formula(form, x, *map(x.dtype.type, [nan, *ends]))


@implements("isclose")
def isclose(a: object, b: object, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    form = ((f("abs", A - B) <= D + C * f("abs", B)) & f("isfinite", B)) | (A == B)
    near = formula(form, a, b * 1.0 if isinstance(b, Array | int | float) else np.multiply(b, 1.0), rtol, atol)  # type: ignore[call-overload]
    return formula(A | (f("isnan", B) & f("isnan", C)), near, a, b) if equal_nan else near


@implements("allclose")
def allclose(*args: Any, **keywords: Any) -> bool:
    return bool(isclose(*args, **keywords).all())


@implements("array_equal")
def array_equal(a1: object, a2: object, equal_nan: bool = False) -> bool:
    form = (A == B) | (f("isnan", A) & f("isnan", B)) if equal_nan else A == B
    return operand_of(a1).shape == operand_of(a2).shape and bool(formula(form, a1, a2).all())


@implements("result_type")
def result_type(*items: Any) -> DType:
    return np.result_type(*(item.dtype if isinstance(item, Array) else item for item in items))


@implements("can_cast")
def can_cast(source: Any, to: DTypeLike, casting: Any = "safe") -> bool:
    return np.can_cast(result_type(source), to, casting)


FUNCTIONS["iscomplexobj"] = lambda x: x.dtype.kind == "c"
FUNCTIONS["isrealobj"] = lambda x: x.dtype.kind != "c"
