"""The coordinates of a long dim are read a slab at a time, or held in their stored width."""

import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

N = 1_000_000
SECONDS = "seconds since 2000-01-01"
DAY = 86400
X = (np.arange(N) % 251).astype("u1")
TIMES = np.arange(N) * 6.0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("long")

    def write(name, values, x, units, dim="t", **options):
        with h5py.File(path / name, "w") as file:
            file.create_dataset(dim, data=values, **options).make_scale(dim)
            file[dim].attrs["units"] = units
            file["x"] = x
            file["x"].dims[0].attach_scale(file[dim])

    write("times.h5", TIMES, X, SECONDS)
    write("short.h5", TIMES[:10], X[:10], SECONDS)
    write("backwards.h5", (TIMES[::-1] + DAY).astype("i4"), X[::-1], "seconds since 1999-12-31", chunks=(30_001,))
    write("earlier.h5", TIMES + 0.5, X, "seconds since 1990-01-01")
    write("saw.h5", np.arange(N) % 1000 + 0.5, X, "m")
    write("lon.h5", np.arange(N) * (360 / N), X, "degrees_east", "lon")
    return path


MONTHS = (np.datetime64("2000-01-01T00:00:00") + TIMES.astype("m8[s]")).astype("M8[M]").astype(int) % 12 + 1
CASES = {
    "dates": (
        {"x": {"file": "times.h5", "sel": {"t": ["2000-01-05", "2000-02-06"]}}},
        "x",
        X[(TIMES >= 4 * DAY) & (TIMES < 37 * DAY)],
    ),
    "scattered": ({"x": {"file": "saw.h5", "sel": {"t": [100, 300]}}}, "x", X.reshape(-1, 1000)[:, 100:300].ravel()),
    "seam": ({"x": {"file": "lon.h5", "sel": {"lon": [-9, 9]}}}, "x", np.r_[X[-N // 40 :], X[: N // 40 + 1]]),
    "lined up": (
        {"x": {"file": "times.h5"}, "z": {"file": "backwards.h5", "dataset": "x"}},
        "x + z",
        X + X,
    ),
    "joined": ({"x": {"file": ["earlier.h5", "times.h5"], "concat": "t"}}, "x", np.r_[X, X]),
    "condition": ({"x": {"file": "times.h5", "slice": {"t": "t.month == 2"}}}, "x", X[MONTHS == 2]),
    "groups": ({"x": {"file": "times.h5"}}, "sum(x, t, by=t.month, into=month)", np.bincount(MONTHS, X)[1:]),
    "blocks": ({"x": {"file": "times.h5"}}, "sum(x, t, block=4, into=b)", X.reshape(-1, 4).sum(1)),
}


def peak_of(ferry, inputs, formula):
    outputs = {"y": {"file": "out.nc"}}
    ferry.text("job.yaml", json.dumps({"inputs": inputs, "outputs": outputs, "steps": [{"compute": f"y = {formula}"}]}))
    ferry.call("check", "job.yaml", "--memory", "4MiB")  # The compiler's memory must not count.
    return ferry.peak_kib("run", "job.yaml", "--overwrite", "--memory", "4MiB") * 1024


@pytest.mark.parametrize("case", CASES)
def test_memory_is_at_most_a_few_times_that_of_the_coordinates(ferry, folder, case):
    for path in folder.iterdir():
        (ferry.folder / path.name).symlink_to(path)
    inputs, formula, expected = CASES[case]
    idle = peak_of(ferry, {"x": {"file": "short.h5"}}, "x")
    assert peak_of(ferry, inputs, formula) - idle < 3 * TIMES.nbytes
    assert_array_equal(ferry.read("out.nc")["y"], expected)
