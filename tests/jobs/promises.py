"""The Python steps of test_promises.py."""

import time

import numpy as np
from scipy import ndimage, signal


def noted(x):
    with open("calls", "a") as file:
        print(x.size, file=file)
    return 2 * x


def slow(x):
    time.sleep(0.5)
    return noted(x)


def centred(x):
    return x - x.mean(0)


def rolled(x):
    return np.roll(x, -1, 0)


def noisy(x):
    return x + np.random.default_rng().random(x.shape)


def long_only(x, radius):
    if len(x) < 100:
        raise ValueError("too short")
    return ndimage.maximum_filter1d(x, 2 * radius + 1, 0)


def running_mean(x):
    sums = np.cumsum(np.pad(x, (3, 2), "edge"), dtype="f4")
    return (sums[5:] - sums[:-5]) / 5


def high_pass(x):
    return signal.fftconvolve(np.pad(x, 1, "edge"), np.float32([-1, 2, -1]), "valid")


def in_single(x):
    return high_pass(x.astype("f4"))


def wave(offset, n):
    step = np.float32(0.037)
    return np.sin(step * np.float32(offset) + step * np.arange(n, dtype="f4")) + 2
