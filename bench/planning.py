"""Building, binding and planning long programs from Python."""

import importlib
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from measure import BUILD, ENVIRONMENT, show


def chain(package: Any, operations: int) -> Any:
    y = package.asarray(np.linspace(0, 1, 1000))
    for _ in range(operations // 2):
        y = y * 0.5 + 1
    return y


def shared(package: Any, operations: int) -> Any:
    """Each round's value is used twice, so it is a step of its own."""
    y = package.asarray(np.linspace(0.1, 0.9, 1000))
    for _ in range(operations // 3):
        y = 2.5 * y * (1 - y)
    return y


def mixture(package: Any, operations: int) -> Any:
    """Rounds of 100 operations, with a reduction and slices in each."""
    y = package.asarray(np.linspace(0, 1, 1200).reshape(30, 40))
    for _ in range(operations // 100):
        for _ in range(47):
            y = y * 0.5 + 1
        y = np.sqrt(abs(y - y[:, ::2].mean(axis=1)[:, None]))
    return y


def wide_sum(package: Any, operations: int) -> Any:
    """Of an array from memory for every ten operations."""
    total = 0
    for i in range(operations // 10):
        term = package.asarray(np.full(100, float(i)))
        for _ in range(3):
            term = term * 0.5 + 1
        total = total + (term - 2) * 3 / 4
    return total


PROGRAMS: dict[str, Callable[[Any, int], Any]] = {f.__name__: f for f in (chain, shared, mixture, wide_sum)}


def time_here(name: str, operations: int) -> None:
    package = importlib.import_module("ferry")
    package.check(PROGRAMS[name](package, 100), device="cpu")
    start = time.perf_counter()
    array = PROGRAMS[name](package, operations)
    built = time.perf_counter()
    package.check(array, device="cpu")
    print(built - start, time.perf_counter() - built)


def timed(name: str, operations: int) -> list[float]:
    """The seconds to build it and to plan it, in a process of its own."""
    words = [sys.executable, __file__, name, str(operations)]
    printed = subprocess.check_output(words, env=ENVIRONMENT | {"PYTHONPATH": str(BUILD / "python")})
    return [float(word) for word in printed.split()]


def planning(folder: Path) -> None:
    print("planning:")
    for name in PROGRAMS:
        # The quickest run is one whose kernels were in the cache.
        small = min((timed(name, 100_000) for _ in range(3)), key=sum)
        large = min((timed(name, 1_000_000) for _ in range(2)), key=sum)
        for operations, (building, checking) in (("100,000", small), ("1,000,000", large)):
            print(f"{name}, {operations} operations: Python's loop {building:.2f} s; ferry.check {checking:.2f} s")
        show("seconds for 100,000, with the loop", sum(small), at_most=2)
        show("time for ten times as many", sum(large) / sum(small), at_most=12)


if __name__ == "__main__":
    time_here(sys.argv[1], int(sys.argv[2]))
