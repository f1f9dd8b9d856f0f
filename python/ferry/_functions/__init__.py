"""NumPy's functions for lazy arrays. Importing a module enters its functions in `FUNCTIONS`."""

from .._array import FUNCTIONS
from . import creation, elementwise, fourier, order, products, reductions, shapes, views, writing
from .results import as_numpys

__all__ = ["creation", "elementwise", "fourier", "order", "products", "reductions", "shapes", "views", "writing"]

for _name, _function in FUNCTIONS.items():
    if "<" in _function.__qualname__:  # For Python's own messages about arguments.
        _function.__name__ = _function.__qualname__ = _name
    FUNCTIONS[_name] = as_numpys(_name, _function)
