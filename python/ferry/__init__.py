"""Runs NumPy's formulas, CUDA kernels and Python functions over arrays of any size. docs/python.md is the manual.

This module is also the array API's namespace for `Array`: `ferry.sum` is what `np.sum` does with one.
"""

import warnings as _warnings
from types import SimpleNamespace as _Namespace
from typing import Any

import numpy as _np

from . import _core, _functions, _pickling, random  # noqa: F401
from ._array import FUNCTIONS as _FUNCTIONS
from ._array import Array, compute
from ._datasets import open_dataset
from ._errors import Error, JobWarning
from ._files import open
from ._jobs import Plan, Result, check, run, tune
from ._operations import Axis, NewAxis, call
from ._saving import save, to_job
from ._streams import Device, DeviceArray, Event, Kernel, Library, Stream, devices

asarray = _FUNCTIONS["asarray"]
__version__ = _core.version
__all__ = [
    "Array",
    "Axis",
    "Device",
    "DeviceArray",
    "Error",
    "Event",
    "JobWarning",
    "Kernel",
    "Library",
    "NewAxis",
    "Plan",
    "Result",
    "Stream",
    "asarray",
    "call",
    "check",
    "compute",
    "devices",
    "open",
    "open_dataset",
    "random",
    "run",
    "save",
    "to_job",
    "tune",
]

# NumPy shuffles another library's array by swapping rows, which are views, so half of them would be lost. It only warns.
_warnings.filterwarnings("error", "you are shuffling a 'Array' object")

_FROM_NUMPY = {*_core.dtypes, "e", "inf", "nan", "newaxis", "pi", "finfo", "iinfo", "isdtype"}


def __getattr__(name: str) -> Any:
    if name in _FROM_NUMPY:
        return getattr(_np, name)
    if name in ("fft", "linalg"):
        return _Namespace(**{key[len(name) + 1 :]: f for key, f in _FUNCTIONS.items() if key.startswith(name + ".")})
    if name == "lib":  # xarray looks for it.
        return _Namespace(stride_tricks=_Namespace(sliding_window_view=_FUNCTIONS["sliding_window_view"]))
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    raise AttributeError(f"module 'ferry' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*__all__, *_FROM_NUMPY, *(name.split(".")[0] for name in _FUNCTIONS)})
