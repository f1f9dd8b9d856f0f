"""A GPU gets the inputs once and gives the outputs once. The stand-in counts the bytes.

A small card makes small data long: it fits, but no tile holds it. tests/unit/plan/once_over_the_bus_test.cpp has more
formulas, at real sizes.
"""

import json
import os
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage

from conftest import GPU, ROOT, Ferry
from traffic import measure

pytestmark = pytest.mark.skipif(GPU != "standin", reason="only the stand-in counts what crosses the bus")

SEEDS = int(os.environ.get("FERRY_SEEDS", "6"))
MIB = 1 << 20
DIMS = {"x": "thw", "u": "thw", "v": "n", "labels": "n", "at": "m", "months": "t", "rows": "tn"}


def card(mebibytes):
    return {"STANDIN_MEMORY": str(int(mebibytes * MIB))}


def job_of(formula, names, sizes=None, **keys):
    inputs = {name: {"file": "in.h5", "dims": list(DIMS[name])} | keys for name in names}
    steps = {"compute": f"z = {formula}"}
    return json.dumps({"inputs": inputs, "sizes": sizes or {}, "outputs": {"z": {"file": "out.h5"}}, "steps": steps})


def assert_once(measured, *inputs):
    assert measured.bus <= 1.1 * measured.least(*inputs)
    assert measured.up >= 0.9 * min(x.nbytes for x in inputs)


def data():
    rng = np.random.default_rng(0)
    return {
        "x": rng.random((96, 64, 80), "f4"),
        "u": rng.integers(0, 4000, (96, 64, 80), "u2"),
        "months": np.arange(96, dtype="i4") % 3,
        "v": rng.integers(0, 5000, 400_000).astype("f4"),
        "labels": rng.integers(0, 20, 400_000, "i4") * 7,
        "at": rng.integers(0, 400_000, 300_000),
    }


# A formula, its sizes, and the same in NumPy.
FAMILIES = {
    "sum": ("x - mean(x, t)", {}, lambda x: x - x.mean(0, "f8")),
    "var": ("var(x, t)", {}, lambda x: x.var(0, "f8")),
    "argmax": ("argmax(x, t)", {}, lambda x: x.argmax(0)),
    "histogram": ("histogram(u, range=(0, 4000), into=g)", {"g": 4000}, lambda u: np.bincount(u.ravel())),
    "groups": ("sum(x, t, by=months, into=g)", {"g": 3}, lambda x, months: [x[months == g].sum(0) for g in range(3)]),
    "found groups": (
        "sum(v, n, by=labels, into=g)",
        {},
        lambda v, labels: np.bincount(labels // 7, v),
    ),
    "scan": ("cumsum(v, n)", {}, lambda v: np.cumsum(v, dtype="f8")),
    "sort": ("argsort(v, n)", {}, lambda v: np.argsort(v, kind="stable")),
    "roll": ("v - roll(v, n, 1000)", {}, lambda v: v - np.roll(v, 1000)),
    "window": ("max(x, t, window=31)", {}, lambda x: ndimage.maximum_filter1d(x, 31, 0, mode="nearest")),
    "take": ("take(v, n=at)", {}, lambda v, at: v[at]),
    "compress": ("compress(v, n, where=v > 1000, into=g)", {}, lambda v: v[v > 1000]),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_crosses_the_bus_once(gpu, family):
    formula, sizes, reference = FAMILIES[family]
    inputs = {name: values for name, values in data().items() if re.search(rf"\b{name}\b", formula)}
    gpu.data(**inputs)
    # So few frames would otherwise be one tile, and have nothing to merge.
    tile = ["--tile", "t=8"] if "x" in inputs and family != "window" else []
    measured = measure(gpu, job_of(formula, inputs, sizes), *tile, env=card(48))
    assert_allclose(gpu.read()["z"], reference(**inputs), rtol=1e-5, atol=1e-6)
    assert measured.report["tiles"] > 1
    assert_once(measured, *inputs.values())
    if family not in ("found groups", "compress"):
        measured.assert_agreement()


TOTALS = """
inputs: {x: {file: in.h5, dims: [t, h, w]}}
outputs: {a: {file: out.h5}, b: {file: out.h5}, c: {file: out.h5}}
steps:
  - compute: a = sum(x, t)
  - compute: b = var(x, t)
  - compute: c = x - a
"""


@pytest.mark.parametrize("seed", range(SEEDS))
def test_totals_have_the_same_bits_wherever_they_are_merged(gpu, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rng.integers(20, 70), 48, 40)) * 10.0 ** rng.integers(-8, 8, (48, 40))
    x[:, 0, :3], x[3, 1, 0], x[5, 1, :2], x[9, 1, 1] = -0.0, -np.nan, np.inf, -np.inf
    gpu.data(x=x)
    tile = ["--tile", f"t={rng.integers(1, 4)}", "--tile", f"h={[48, 7, 20][seed % 3]}"]
    one = measure(gpu, TOTALS, *tile, "--streams", rng.integers(1, 6))
    first = gpu.read()
    with np.errstate(invalid="ignore"):
        assert_allclose(first["a"], x.sum(0), rtol=1e-9)
        assert_allclose(first["b"], x.var(0), rtol=1e-9)
    assert_once(one, x)
    one.assert_agreement()

    # On several ranks the host merges the top of the tree.
    measure(gpu, TOTALS, *tile, ranks=2 + seed % 2).assert_agreement()
    for name, values in gpu.read().items():
        assert values.tobytes() == first[name].tobytes(), name

    # And with a checkpoint after each tile, nodes are saved from the card.
    gpu.run(TOTALS, *tile, ranks=2 * (seed % 2), env={"FERRY_CHECKPOINT_SECONDS": "0"})
    for name, values in gpu.read().items():
        assert values.tobytes() == first[name].tobytes(), name


@pytest.mark.parametrize("seed", range(2 * SEEDS))
def test_the_card_makes_strided_views_of_stored_integers(gpu, seed):
    rng = np.random.default_rng(seed)
    u = rng.integers(0, 60000, (rng.integers(60, 90), 64, 80), "u2")
    gpu.data(u=u)
    mode = ["edge", "wrap", "reflect", "symmetric"][seed % 4]
    start, step, count = rng.integers(-120, 120), rng.choice([-1, 1]), rng.integers(20, 200)
    formula = f'take(u, t=index(p) * {step} + {start}, mode="{mode}")'
    job = job_of(formula, ["u"], {"p": int(count)}, dtype="float32")
    measured = measure(gpu, job, "--tile", f"p={rng.integers(3, 40)}", env=card([48, 12, 4096][seed % 3]))
    padded = np.pad(u, [(400, 400), (0, 0), (0, 0)], mode)
    assert_array_equal(gpu.read()["z"], padded[400 + start + step * np.arange(count)])
    assert measured.up <= count * u[0].nbytes * 1.01
    measured.assert_agreement()


@pytest.mark.parametrize("ranks", [1, 2])
def test_long_rows_are_gathered_in_their_stored_type(gpu, ranks):
    rows = np.random.default_rng(1).integers(0, 60000, (12, 100_000), "u2")
    at = np.array([3, 4, 5, 0, 11, 11, 7])
    gpu.data(rows=rows, at=at)
    job = json.loads(job_of("take(rows, t=at)", ["rows", "at"]))
    job["inputs"]["rows"]["dtype"] = "float32"
    measured = measure(gpu, json.dumps(job), "--tile", "m=4", ranks=ranks)
    assert_array_equal(gpu.read()["z"], rows[at])
    assert measured.up <= 1.01 * rows[at].nbytes
    measured.assert_agreement()


def frames(dtype="u2"):
    return np.random.default_rng(2).poisson(2000, (48, 64, 96)).astype(dtype)


def daily(ferry):
    tas = np.random.default_rng(3).normal(280, 9, (730, 20, 36)).astype("f4")
    with h5py.File(ferry.folder / "daily.nc", "w") as file:
        file.create_dataset("tas", data=tas, chunks=(1, 20, 36))
        for axis, name in enumerate(["time", "lat", "lon"]):
            file[name] = np.arange(tas.shape[axis], dtype="f8")
            file[name].make_scale(name)
            file["tas"].dims[axis].attach_scale(file[name])
        file["time"].attrs["units"] = np.bytes_("days since 2001-01-01")
    return tas


# Each writes a benchmark's input, and gives the arrays in it and the result.
def stream(ferry):
    x, y = np.random.default_rng(4).random((2, 300_000), "f4")
    ferry.data("stream.h5", x=x, y=y)
    return [x, y], 2.5 * x + y


def flatfield(ferry):
    proj, dark, flat = frames(), np.full((64, 96), 100, "f4"), np.full((64, 96), 4100, "f4")
    ferry.data("flatfield.h5", proj=proj, dark=dark, flat=flat)
    return [proj, dark, flat], -np.log((proj - dark) / (flat - dark))


def summed_frames(ferry):
    ferry.data("frames.h5", {"chunks": (1, 64, 96)}, data=frames())
    return [frames()], frames().sum(0)


def stencil(ferry):
    u = np.random.default_rng(5).integers(0, 99, (64, 64, 64)).astype("f4")
    ferry.data("stencil.h5", u=u)
    return [u], ndimage.laplace(u, mode="nearest")


def phase(ferry):
    ferry.data("radiographs.h5", data=frames())
    weight = 1 / (1 + 400 * (fft.fftfreq(64)[:, None] ** 2 + fft.rfftfreq(96) ** 2))
    return [frames()], fft.irfft2(fft.rfft2(frames()) * weight)


def rings(ferry):
    values, mask = frames().reshape(4, 256, 288), np.zeros((256, 288), "u1")
    ferry.data("detector.h5", data=values, mask=mask)
    ring_of = np.hypot(*(np.indices(mask.shape) - np.reshape([511.8, 511.7], (2, 1, 1)))).astype(int)
    with np.errstate(invalid="ignore"):
        return [values, mask], [ndimage.mean(frame, ring_of, range(500)) for frame in values]


def zingers(ferry):
    values = frames()
    values[::5, 7, 9] = 30000
    ferry.data("radiographs.h5", data=values)
    middle = ndimage.median_filter(values, (1, 3, 3), mode="nearest")
    return [values], np.where(values > middle + 1000, middle, values)


def normals(ferry):
    tas = daily(ferry)
    months = (np.datetime64("2001-01-01") + np.arange(730)).astype("M8[M]").astype(int) % 12
    return [tas], [tas[months == month].mean(0, "f8") for month in range(12)]


def extremes(ferry):
    tas = daily(ferry)
    return [tas], np.quantile(tas, 0.9, 0)


BENCHMARKS = {"frames": summed_frames} | {
    make.__name__: make for make in (stream, flatfield, stencil, phase, rings, zingers, normals, extremes)
}


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_crosses_the_bus_once(gpu, name):
    inputs, expected = BENCHMARKS[name](gpu)
    measured = measure(gpu, ROOT / f"bench/workloads/{name}.yaml", env=card(48))
    assert_allclose(gpu.read("ferry.h5")["z"], expected, rtol=1e-4)
    assert_once(measured, *inputs)


def datasets_in(path):
    found = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: found.append(item[()]) if isinstance(item, h5py.Dataset) else None)
    return found


@pytest.mark.parametrize(
    ("job", "output", "name"),
    [("jobs/tomography/fourier", "slices.h5", "slices"), ("bench/workloads/slices", "ferry.h5", "z")],
)
def test_a_reconstruction_crosses_the_bus_once(gpu, job, output, name):
    size, depths, theta = 101, np.linspace(1, 2, 24), np.arange(0, 180, 0.75)
    across = np.arange(size) - size // 2 - 12 * np.cos(np.radians(theta))[:, None]
    path = np.sqrt(2 * np.pi) * 6 * np.exp(-(across**2) / 72)[:, None] * depths[:, None] / 50  # Of a Gaussian.
    ones = np.ones((2, 24, size))
    scan = {"data": np.exp(-path), "data_white": ones, "data_dark": 0 * ones, "theta": theta}
    gpu.data("scan.h5", **{f"exchange/{key}": value for key, value in scan.items()})
    measured = measure(gpu, ROOT / f"{job}.yaml")
    row, column = np.indices((size, size)) - size // 2
    expected = np.exp(-((column - 12) ** 2 + row**2) / 72) * depths[:, None, None] / 50
    inside = np.hypot(row, column) < 45
    assert_allclose(gpu.read(output)[name][:, inside], expected[:, inside], atol=2e-4)
    assert_once(measured, *scan.values())


@pytest.mark.parametrize("name", ["reduce", "find-hits"])
def test_a_detector_job_crosses_the_bus_once(gpu, name):
    Ferry(gpu.folder).call("run", ROOT / "jobs/detector/simulate.yaml")
    measured = measure(gpu, ROOT / f"jobs/detector/{name}.yaml")
    out = gpu.read("reduced.h5" if name == "reduce" else "hits.h5")
    assert_array_equal(out["hit_frame"] if name == "reduce" else np.flatnonzero(out["hit"]), np.arange(3, 60, 7))
    written = sum(values.nbytes for values in out.values())
    assert measured.bus <= 1.1 * (sum(x.nbytes for x in datasets_in(gpu.folder / "frames.h5")) + written)


USERS_TOTAL = """
inputs: {x: {file: in.h5, dims: [t, w]}}
scratch: {total: {dims: [w], dtype: float32, init: 3}}
outputs: {z: {file: out.h5}}
tile: {t: 3}
steps:
  - repeat: 2
    steps:
      - kernel: add_rows
        code: |
          __global__ void add_rows(float* total, const float* x, int t, int w) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            for (int row = 0; row < t && i < w; ++row) total[i] += x[row * w + i];
          }
        args: [total, x, t, w]
        threads: w
        split: t
        reduce: {total: sum}
  - compute: z = x - total
"""


def test_a_kernels_total_meets_its_earlier_contents_on_the_card(gpu):
    x = np.random.default_rng(6).integers(0, 99, (20, 5000)).astype("f4")
    gpu.data(x=x)
    measured = measure(gpu, USERS_TOTAL)
    assert_array_equal(gpu.read()["z"], x - (3 + 2 * x.sum(0)))
    assert measured.down == x.nbytes
    assert_once(measured, x)
    measured.assert_agreement()


@pytest.mark.parametrize("ranks", [2, 3])
def test_views_of_arrays_on_several_cards_add_only_what_passes_between_ranks(gpu, ranks):
    v = data()["v"]
    gpu.data(v=v)
    measured = measure(gpu, job_of("roll(cumsum(v, n), n, 150000)", ["v"]), ranks=ranks, env=card(48))
    assert_allclose(gpu.read()["z"], np.roll(np.cumsum(v, dtype="f8"), 150000), rtol=1e-6)
    assert measured.bus <= 1.1 * (measured.least(v) + 2 * measured.counted["between_ranks"])
    measured.assert_agreement()
