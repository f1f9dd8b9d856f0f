"""On a GPU, each tile unfolds its own large windows, so they are never stored."""

import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy import ndimage

from conftest import GPU
from traffic import measure

pytestmark = pytest.mark.skipif(GPU != "standin", reason="only the stand-in counts what crosses the bus")


def with_gaps(x):
    padded = np.pad(np.where(x > 900, np.nan, x), [(0, 0), (0, 0), (25, 25)], constant_values=np.nan)
    usual = np.nanmedian(sliding_window_view(padded, 51, 2), -1)
    return np.concatenate([usual[..., 1:], usual[..., -1:]], 2) - usual


CASES = {
    "three dims": (
        ['z = median(x, w, t, h, window=(7, 3, 3), origin=(2, 0, -1), mode="reflect")'],
        lambda x: ndimage.median_filter(x, (3, 3, 7), origin=(0, -1, 2), mode="mirror"),
    ),
    "a halo follows": (
        ['m = nanmedian(where(x > 900, nan, x), w, window=51, mode="constant", fill=nan)', "z = shift(m, w, 1) - m"],
        with_gaps,
    ),
}


@pytest.mark.parametrize("case, ranks", [("three dims", 2), ("a halo follows", 0)])
def test_large_windows_are_right_in_tiles(gpu, case, ranks):
    formulas, reference = CASES[case]
    x = np.random.default_rng(0).integers(0, 1000, (3, 3, 19), "u2")
    gpu.data(x=x)
    job = {
        "inputs": {"x": {"file": "in.h5", "dims": ["t", "h", "w"], "dtype": "float32"}},
        "outputs": {"z": {"file": "out.h5"}},
        "steps": [{"compute": formula} for formula in formulas],
    }
    measured = measure(gpu, json.dumps(job), "--tile", "t=2", "--tile", "w=8", ranks=ranks)
    assert_allclose(gpu.read()["z"], reference(x.astype("f4")))
    if not ranks:
        measured.assert_agreement()


def test_a_convolution_along_dims_that_no_tile_holds(gpu):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 1000, (40, 30, 30), "i4"), rng.integers(-3, 4, (4, 3, 5), "i4")
    gpu.data(x=x, weights=weights)
    job = """
inputs: {x: {file: in.h5, dims: [t, h, w]}, weights: {file: in.h5, dims: [a, b, c]}}
outputs: {z: {file: out.h5}}
steps:
  compute: z = convolve(x, weights, t, h, w, mode="wrap")
"""
    measured = measure(gpu, job, "--memory", "4MiB")
    assert_allclose(gpu.read()["z"], ndimage.convolve(x, weights, mode="wrap"))
    assert measured.bus <= 1.1 * measured.least(x, weights)
    measured.assert_agreement()
