"""The workloads' kernels for the Numba peer. Each has a thread for each element of its first array."""

import math
from typing import Any

from numba import cuda, float32

Array = Any


def _stream(z: Array, x: Array, y: Array) -> None:
    i = cuda.grid(1)
    if i < z.size:
        z[i] = float32(2.5) * x[i] + y[i]


def _flatfield(z: Array, proj: Array, dark: Array, flat: Array) -> None:
    i = cuda.grid(1)
    if i < z.size:
        pixel = i % dark.size
        z[i] = -math.log(max((float32(proj[i]) - dark[pixel]) / (flat[pixel] - dark[pixel]), float32(1e-6)))


def _accumulate(total: Array, peak: Array, frames: Array) -> None:
    i = cuda.grid(1)
    if i < total.size:
        for frame in range(frames.shape[0]):
            total[i] += frames[frame, i]
            peak[i] = max(peak[i], frames[frame, i])


def _stencil(z: Array, u: Array) -> None:
    i = cuda.grid(1)
    if i < z.size:
        d, h, w = u.shape
        k, y, x = i // (h * w), i // w % h, i % w
        total = (
            u[max(k - 1, 0), y, x] + u[min(k + 1, d - 1), y, x] + u[k, max(y - 1, 0), x] + u[k, min(y + 1, h - 1), x]
        )
        z[i] = total + u[k, y, max(x - 1, 0)] + u[k, y, min(x + 1, w - 1)] - float32(6) * u[k, y, x]


stream, flatfield, accumulate, stencil = (cuda.jit(cache=True)(f) for f in (_stream, _flatfield, _accumulate, _stencil))
