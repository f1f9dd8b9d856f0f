"""Longitudes, which come round again. The boxes' coordinates are those of CDO's sellonlatbox."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from test_file_order import counts_as_changed

EAST = {"units": "degrees_east"}
PACIFIC, ATLANTIC = np.arange(0, 360, 30), np.arange(-180, 180, 30)


def save(ferry, name, lon, attrs=EAST, dim="lon", **storage):
    """Each value is its meridian, from 0 to 360."""
    data = xr.Dataset({"x": (dim, np.round(np.mod(lon, 360.0), 3))}, {dim: (dim, lon, attrs)})
    data.to_netcdf(ferry.folder / name, encoding={"x": storage})


def box(ends, dim="lon"):
    return f"inputs: {{x: {{file: a.nc, sel: {{{dim}: {ends}}}}}}}\noutputs: {{z: {{file: out.h5, like: x, init: x}}}}"


@pytest.mark.parametrize(
    ("grid", "ends", "expected"),
    [
        (PACIFIC, [300, 30], [-60, -30, 0, 30]),
        (PACIFIC, [-60, 30], [-60, -30, 0, 30]),
        (PACIFIC, [300, 390], [-60, -30, 0, 30]),
        (PACIFIC, [-70, -20], [300, 330]),
        (PACIFIC, [150, -150], [150, 180, 210]),
        (PACIFIC, [30, 90], [30, 60, 90]),
        (PACIFIC, [120, 60], np.arange(120, 421, 30)),
        (PACIFIC, [0, 360], PACIFIC),
        (PACIFIC, [-180, 180], ATLANTIC),
        (PACIFIC, [360, 0], PACIFIC),
        (PACIFIC, [-1000, 1000], PACIFIC),
        (PACIFIC, "[290, inf]", [300, 330]),
        (PACIFIC[::-1], [300, 30], [30, 0, -30, -60]),
        (PACIFIC.astype("u2"), [330, 0], [-30, 0]),
        (ATLANTIC, [300, 30], [-60, -30, 0, 30]),
        (ATLANTIC, [150, -150], [150, 180, 210]),
        (ATLANTIC, [150, 210], [150, 180, 210]),
        (ATLANTIC, [0, 360], PACIFIC),
        (np.arange(0, 361, 30), [330, 30], [-30, 0, 30]),
        (np.arange(0, 361, 30), [0, 30], [0, 30]),
        (np.arange(3600, dtype="f4") / np.float32(10), [359.8, 0.1], [-0.2, -0.1, 0, 0.1]),
        (np.arange(-20, 41, 10), [350, 10], [-10, 0, 10]),
        (np.arange(-20, 41, 10), [0, 360], np.arange(-20, 41, 10)),
        (np.arange(-20, 41, 10), [25, 100], [30, 40]),
        (np.array([340, 350, 0, 10]), [-10, 50], [-10, 0, 10]),
    ],
    ids=lambda value: str(value) if len(value) == 2 else "",
)
def test_a_box_runs_east(ferry, grid, ends, expected):
    save(ferry, "a.nc", grid, chunksizes=(3,))
    out = ferry.run(box(ends))
    assert_allclose(out["lon"], expected, atol=1e-4)
    assert_allclose(out["z"], np.mod(expected, 360), atol=1e-3)


def test_a_box_in_formulas_on_two_ranks(each):
    save(each, "a.nc", PACIFIC.astype("f4"), EAST | {"valid_range": [0.0, 360.0]})
    save(each, "b.nc", ATLANTIC)
    job = """
        inputs: {x: {file: a.nc, sel: &box {lon: [300, 60]}}, w: {file: b.nc, dataset: x, sel: *box}}
        outputs: {z: {file: out.h5}}
        steps: [compute: z = x - w + lon.values]
    """
    assert_array_equal(each.run(job, "--tile", "lon=2", ranks=2)["z"], [-60, -30, 0, 30, 60])
    assert xr.load_dataset(each.folder / "out.h5", engine="netcdf4").lon.attrs == EAST


@pytest.mark.parametrize(
    ("dim", "attrs", "is_longitude"),
    [
        ("u", {"units": "degreeE"}, True),
        ("u", {"standard_name": "longitude", "units": "degrees"}, True),
        ("longitude", {}, True),
        ("angle", {"units": "degrees"}, False),
        ("lon", {"units": "km"}, False),
    ],
)
def test_which_coordinates_are_longitudes(ferry, dim, attrs, is_longitude):
    save(ferry, "a.nc", np.arange(0, 360, 90), attrs, dim)
    assert ferry.run(box([270, 90], dim))["z"].tolist() == ([270, 0, 90] if is_longitude else [90, 180, 270])
    assert counts_as_changed(ferry) == is_longitude


def test_values_far_beyond_one_turn_are_plain_numbers(ferry):
    save(ferry, "a.nc", np.arange(1440), {})
    assert_array_equal(ferry.run(box([100, 500]))["lon"], np.arange(100, 501))


def test_one_longitude_in_either_convention_and_a_plain_box_as_ever(ferry):
    save(ferry, "a.nc", np.arange(0, 361, 30))
    assert [ferry.run(box(value))["z"] for value in (-30, 360)] == [330, 0]
    ferry.run(box([30, 90]))
    assert not counts_as_changed(ferry)


@pytest.mark.parametrize(
    ("grid", "ends", "words"),
    [
        (np.arange(10, 60, 10), [40, 20], "regional grid, which is from 10 to 50"),
        (np.arange(0, 60, 10), [350, 10], "regional grid"),
        (np.arange(50, -30, -10), [40, 20], "regional grid, which is from -20 to 50"),
        (np.arange(10, 60, 10), [100, 200], "has nothing from 100 to 200"),
        (PACIFIC, [350, 355], "has nothing from 350 to 355"),
    ],
)
def test_a_box_that_cannot_be_meant_is_refused(ferry, grid, ends, words):
    save(ferry, "a.nc", grid)
    assert words in ferry.error(box(ends))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PACIFIC, ATLANTIC),
        (ATLANTIC[::-1], PACIFIC),
        (np.arange(190, 200), np.arange(-170, -160)),
        (np.arange(3600, dtype="f4") / np.float32(10), np.linspace(-180, 179.9, 3600)),
    ],
)
def test_inputs_and_joined_files_line_up_modulo_360(ferry, first, second):
    save(ferry, "a.nc", first)
    save(ferry, "b.nc", second)
    two = "inputs: {x: {file: a.nc}, w: {file: b.nc, dataset: x}}\noutputs: {z: {file: out.h5, like: w, init: w}}"
    stacked = (
        "inputs: {x: {file: '?.nc', dtype: float64, stack: member}}\noutputs: {z: {file: out.h5, like: x, init: x}}"
    )
    for job in (two, stacked):
        out = ferry.run(job)
        assert_array_equal(out["lon"], first)
        assert_allclose(out["z"] % 360, np.broadcast_to(first % 360, out["z"].shape), atol=1e-3)
        assert counts_as_changed(ferry)
    assert_allclose(ferry.run(two.replace("b.nc", "b.nc, align: position"))["z"], second % 360, atol=1e-3)
    save(ferry, "b.nc", second + 0.04)
    assert "differ along 'lon'" in ferry.error(two, "--overwrite")


@pytest.mark.parametrize("grid", [np.arange(3601) / 10, np.arange(1799, -1801, -1) / 10])
def test_a_formula_finds_a_meridian_in_either_convention(ferry, grid):
    save(ferry, "a.nc", grid.astype("f4"))
    job = """
inputs: {x: {file: a.nc}, wanted: {values: [-0.1, 359.9, 360, 45, -170.3, 189.7, 0.05], dims: [site]}}
outputs: {z: {file: out.h5}}
steps: [{compute: "z = sel(x, lon=wanted)"}]
"""
    assert_allclose(ferry.run(job)["z"], [359.9, 359.9, 0, 45, 189.7, 189.7, np.nan], atol=1e-3)
    assert counts_as_changed(ferry)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_small_box_across_the_seam_meets_that_of_the_other_convention(ferry, dtype):
    save(ferry, "a.nc", (np.arange(3600) / 10).astype("f4"))
    save(ferry, "b.nc", (np.arange(-1800, 1800) / 10).astype(dtype))
    job = """
inputs: {x: {file: a.nc, sel: &box {lon: [-0.2, 0.2]}}, w: {file: b.nc, dataset: x, sel: *box}}
outputs: {z: {file: out.h5, like: w, init: w}}
"""
    assert_allclose(ferry.run(job)["z"], [359.8, 359.9, 0, 0.1, 0.2], atol=1e-3)
