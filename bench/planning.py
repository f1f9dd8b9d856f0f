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


def numbers(package: Any, operations: int) -> Any:
    """With other numbers in each round."""
    y = package.asarray(np.linspace(0, 1, 1000))
    for i in range(operations // 2):
        y = y * (1 + 1 / (i + 2)) + i / 1000
    return y


def in_place(package: Any, operations: int) -> Any:
    y = package.asarray(np.linspace(0, 1, 1000))
    for _ in range(operations):
        y += 1
    return y


def many_inputs(package: Any, operations: int) -> Any:
    return sum(package.asarray(np.full(100, float(i))) for i in range(operations // 2))


def many_outputs(package: Any, operations: int) -> Any:
    x = package.asarray(np.linspace(0, 1, 1000))
    return [x * float(i) + 1 for i in range(operations // 2)]


def centred(package: Any, operations: int) -> Any:
    """Each operation is a pass."""
    y = package.asarray(np.linspace(0, 1, 1000))
    for _ in range(operations // 2):
        y = y - y.mean()
    return y


def stencil(package: Any, operations: int) -> Any:
    y = package.asarray(np.linspace(0, 1, 1000))
    for _ in range(operations // 5):
        y[1:-1] = 0.5 * (y[2:] + y[:-2])
    return y


# Each with the smaller of its two sizes. A million operations of the last four would take several GiB.
SIZES: dict[Callable[[Any, int], Any], int] = {
    **dict.fromkeys((chain, in_place, numbers, shared, mixture, wide_sum), 100_000),
    **dict.fromkeys((many_inputs, many_outputs, centred, stencil), 10_000),
}
PROGRAMS = {program.__name__: program for program in SIZES}


def time_here(name: str, operations: int) -> None:
    package = importlib.import_module("ferry")
    package.check(PROGRAMS[name](package, 100), device="cpu")
    start = time.process_time()
    array = PROGRAMS[name](package, operations)
    built = time.process_time()
    package.check(array, device="cpu")
    print(built - start, time.process_time() - built)


def timed(name: str, operations: int) -> list[float]:
    """The seconds of CPU time to build it and to plan it, in a process of its own."""
    words = [sys.executable, __file__, name, str(operations)]
    printed = subprocess.check_output(words, env=ENVIRONMENT | {"PYTHONPATH": str(BUILD / "python")})
    return [float(word) for word in printed.split()]


def planning(folder: Path) -> None:
    print("planning:")
    for program, size in SIZES.items():
        seconds = {}
        for operations, runs in ((size, 3), (10 * size, 2)):
            # The quickest run is one whose kernels were in the cache.
            building, checking = min((timed(program.__name__, operations) for _ in range(runs)), key=sum)
            print(f"{program.__name__}, {operations:,}: Python's loop {building:.2f} s; ferry.check {checking:.2f} s")
            seconds[operations] = building + checking
        show("seconds for 100,000, with the loop", seconds[100_000], at_most=2)
        show("time for ten times as many", seconds[10 * size] / seconds[size], at_most=12)


if __name__ == "__main__":
    time_here(sys.argv[1], int(sys.argv[2]))
