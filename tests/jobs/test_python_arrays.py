"""Lazy arrays: each function against NumPy's, what is read, and what is refused."""

import copy
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.special
import xarray as xr
import yaml

from conftest import Ferry
from package import ferry, in_own_folder  # noqa: F401

RNG = np.random.default_rng(1)
A = RNG.normal(size=(5, 6)).astype("f4")
N = np.where(A > 1, np.nan, A.astype("f8"))
K = RNG.integers(0, 5, 12)

# Of a, n and k.
CALLS = {
    "elementwise": """np.arctan2(a, n); scipy.special.erf(n); np.round(n, 2); np.round(k * 17, -1); np.fabs(k - 2); divmod(k, 3)[1]
        np.nan_to_num(n); np.isclose(a, n); np.isin(k, [3, 1]); np.clip(a, None, 0.5); np.angle(a + 1j, deg=True)
        np.isnan(n, dtype=bool); np.abs(a + 1j, dtype="f4"); np.isclose(a * 0 + 0.1, 0.1, 0, 0); np.where(k > 2)[0]
        np.add(k, 1, dtype="f4"); (a > 0) ** 2; np.where(a > 0, 1, 0); a * np.float64(2); np.ones_like(a, dtype=int)""",
    "reductions": """np.nanmean(n, 0); np.nanprod(n, 1); a.std(1, ddof=1); np.ptp(k); k.sum(dtype="i1"); np.nanargmax(n, 1)
        np.average(a, 1, np.arange(6)); np.nanpercentile(n, [10, 90], axis=0); np.add.reduce(a); np.linalg.norm(a, axis=1)""",
    "groups": """np.bincount(k, minlength=7); np.bincount(k, k * 0.5); np.histogram(a, 4, (-1, 1))[0]; np.histogram(a, 3)[0]
        np.histogram(a, [-1, 0, 3], weights=a, density=True)[0]; np.compress(k > 2, k); np.nancumsum(n, 1)""",
    "lines": """np.searchsorted(np.arange(3), a, "right"); np.interp(n, [-1, 0, 1], [5, 7, 4], right=0); np.convolve(k, [1, 2])
        np.convolve([1, 2, 4, 0], a[0], "same"); np.convolve(k, k[:5], "valid"); np.vstack([k, k]); np.hstack([a, n])""",
    "libraries": """a @ a.T; np.tensordot(a, a, 2); np.einsum("ij,kj", a, a); np.fft.fft2(a, norm="ortho"); np.fft.fftshift(a)
        np.fft.irfftn(np.fft.rfft2(a, (4, 9)), (4, 9), (0, 1))""",
}


@pytest.mark.parametrize("family", CALLS)
def test_functions_match_numpys(family):
    lines = [line.strip() for line in CALLS[family].replace("\n", ";").split(";")]
    arrays = {"a": A, "n": N, "k": K}
    lazy = {name: ferry.asarray(value) for name, value in arrays.items()}
    results = [eval(line, {"np": np, "scipy": scipy} | lazy) for line in lines]
    assert all(isinstance(result, ferry.Array) for result in results)
    for line, found in zip(lines, ferry.compute(*results), strict=True):
        expected = np.asarray(eval(line, {"np": np, "scipy": scipy} | arrays))
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, err_msg=line, strict=True)


def test_random_numbers_are_a_jobs():
    steps = ["u = random(h, w, seed=1)", "g = 2 * normal(h, w, seed=2) + 1", "p = poisson(0 * u + 9, seed=3)"]
    job = ferry.run(
        {"sizes": {"h": 4, "w": 5}, "outputs": dict.fromkeys("ugp"), "steps": [{"compute": s} for s in steps]}
    )
    drawn = (
        ferry.random.random((4, 5), seed=1),
        ferry.random.normal(1, 2, size=(4, 5), seed=2),
        ferry.random.poisson(9.0, (4, 5), seed=3),
    )
    for name, found in zip("ugp", ferry.compute(*(x.T[1:] for x in drawn)), strict=True):
        np.testing.assert_allclose(found, job[name].T[1:], strict=True)


def test_only_what_is_needed_is_read_and_only_once(tmp_path):
    data = RNG.random((20, 30, 30)).astype("f4")
    Ferry(tmp_path).data(data=data)
    x = ferry.open("in.h5", "data", dims=["angle", "h", "w"])
    y = -np.log(x - x.min(0) + 1)
    part = ferry.save("part.h5", {"median": np.median(y[:, 7, ::3], axis=0)})
    assert part.report["jobs"][0]["bytes_read"]["data"] <= 2 * data[:, 7, ::3].nbytes
    np.testing.assert_allclose(part["median"], np.median(-np.log(data - data.min(0) + 1)[:, 7, ::3], 0), rtol=1e-5)
    both = ferry.save("both.h5", {"y": 2 * x, "group/peak": (2 * x).max(axis=0)}, compression="zstd")
    assert sum(both.report["jobs"][0]["bytes_read"].values()) == data.nbytes
    np.testing.assert_array_equal(both["group/peak"], 2 * data.max(0))


def test_files_line_up_by_position_and_take_an_inputs_keys():
    values = np.arange(12.0).reshape(4, 3)
    for name, lat in (("$up é.nc", [1, 2, 3, 4]), ("down.nc", [4, 3, 2, 1])):
        xr.Dataset({"v": (("lat", "lon"), values)}, {"lat": lat}).to_netcdf(name)
    up, down = ferry.open("$up é.nc", "v", unpack=True), ferry.open(Path("down.nc"), "v", unpack=True)
    assert not (up - down).any()
    part = ferry.open("down.nc", "v", sel={"lat": [2, 3]}, slice={"lon": slice(1, None)}, dtype="f4", unpack=True)
    stacked = ferry.open("*.nc", "v", stack="file", dtype=int, unpack=True)
    np.testing.assert_array_equal(np.asarray(part[::-1] + up[:2, :2]), values[2:0:-1, 1:] + values[:2, :2])
    np.testing.assert_array_equal(np.asarray(stacked[:, 1:, 0]), [values[1:, 0], values[2::-1, 0]])


def test_a_job_is_readable_and_is_what_save_runs(tmp_path):
    plain = Ferry(tmp_path)
    plain.data(data=A)
    y = -np.log(np.maximum((ferry.open("in.h5", "data", dims=["h", "w"]) - A[0]) / 2, 1e-6))
    path = ferry.to_job("jobs/job.yaml", "out.h5", {"y": y}, attrs={"y": {"units": "1"}}, resources={"nodes": 2})
    job = yaml.safe_load(path.read_text())
    assert job["steps"] == [{"compute": "y = -log(maximum((data - array) / 2, 1e-06))"}]
    assert job["resources"] == {"nodes": 2} and Path(job["inputs"]["array"]["file"]) == tmp_path / "jobs/job-arrays.h5"
    Ferry(tmp_path / "jobs").call("run", "job.yaml")
    np.testing.assert_array_equal(plain.read()["y"], y.compute())
    assert h5py.File("out.h5")["y"].attrs["units"] in ("1", b"1")


def test_long_chains_and_repeated_stencils():
    x, expected = ferry.asarray(K), K
    for i in range(1200):
        x, expected = x + i % 3, expected + i % 3
    np.testing.assert_array_equal(x.compute(), expected)
    x, expected = ferry.arange(40) ** 3, np.arange(40) ** 3
    for _ in range(12):
        x, expected = x[2:] - x[:-2], expected[2:] - expected[:-2]
    for _ in range(10):
        for each in (x, expected):
            each[1:-1] = each[2:] + each[:-2] + 1
    np.testing.assert_array_equal(x.compute(), expected)


def test_values_are_those_of_the_moment_that_they_were_used():
    total, buffer = ferry.zeros(3), np.zeros(3)
    first = copy.copy(total)
    for i in range(3):
        buffer[:] = i
        total += buffer
    total[1:] = pickle.loads(pickle.dumps(total))[:2] + 1
    assert total.compute().tolist() == [3, 4, 4] and not first.any()


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("np.unique(x)", TypeError),
        ("np.linalg.svd(x)", TypeError),
        ("np.emath.sqrt(x)", TypeError),
        ("scipy.special.gamma(x)", TypeError),
        ("np.add.outer(x, x)", TypeError),
        ("np.add(A, x, out=A.copy())", TypeError),
        ("np.sum(x, where=x > 0)", TypeError),
        ("np.quantile(x, 0.5, method='nearest')", TypeError),
        ("x & x", TypeError),
        ("x.astype(str)", TypeError),
        ("x + np.ma.masked_less(A, 0)", TypeError),
        ("np.add(x, x, dtype=int)", TypeError),
        ("x.astype(int) * 10**20", OverflowError),
        ("x.astype('u1') + 300", OverflowError),
        ("np.pad(x.astype(int), 1, constant_values=np.nan)", ValueError),
        ("x + x.T", ValueError),
        ("x.reshape(7, -1)", ValueError),
        ("x[:0].max()", ValueError),
        ("bool(x)", ValueError),
        ("x[5]", IndexError),
        ("x[[0, 5]]", IndexError),
        ("x[0.5]", IndexError),
        ("x[0, 0, 0]", IndexError),
    ],
)
def test_what_cannot_be_done_is_refused_without_a_run(line, error, monkeypatch):
    monkeypatch.setattr(ferry._core, "Task", None)
    with pytest.raises(error) as raised:
        eval(line, {"np": np, "scipy": scipy, "x": ferry.asarray(A), "A": A})
    assert "NoneType" not in str(raised.value)


def test_a_lazy_index_beyond_the_end_is_refused():
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        ferry.asarray(A)[ferry.arange(6)]
