"""The order of joined files, files that overlap, and the bounds of their times."""

import cftime
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

DAYS = {"units": "days since 2001-01-01"}
MONTHS = {"jan": [10, 20], "feb": [40, 50], "mar": [70, 80]}


def save(ferry, files, dim="time", attrs=None, ending="nc", **options):
    """Each value of x is 100 more than its coordinate."""
    for name, values in files.items():
        own = (DAYS if dim == "time" else {}) if attrs is None else attrs
        data = xr.Dataset({"x": (dim, np.add(values, 100, dtype="f8"))}, {dim: (dim, values, own)})
        (data.to_zarr if ending == "zarr" else data.to_netcdf)(ferry.folder / f"a_{name}.{ending}", **options)


def job(keys="concat: time", file="'a_*'"):
    return f"inputs: {{x: {{file: {file}, {keys}}}}}\noutputs: {{z: {{file: out.h5, like: x, init: x}}}}"


def counts_as_changed(ferry):
    """Whether the output would, if it were of the release before."""
    with h5py.File(ferry.folder / "out.h5", "a") as file:
        file.attrs.modify("ferry_corrections", type(file.attrs["ferry_corrections"])(10))
    ended = ferry.start("run", "job.yaml")
    return "ferry has corrected" in ended.communicate()[1]


@pytest.mark.parametrize(
    ("dim", "files", "expected"),
    [
        ("time", MONTHS, [10, 20, 40, 50, 70, 80]),
        ("time", {"jan": [1], "feb": [2]}, [1, 2]),
        ("time", {"a": [5], "b": [1, 2], "c": [], "d": [3]}, [1, 2, 3, 5]),
        ("time", {"a": [2, 1], "b": [4, 3]}, [4, 3, 2, 1]),
        ("time", {"a": [7, 5, 6], "b": [1, 2]}, [1, 2, 7, 5, 6]),
        ("lat", {"a": [-10, -20], "b": [0], "c": [20, 10]}, [20, 10, 0, -10, -20]),
        ("level", {"a": [1000], "b": [850], "c": [500]}, [1000, 850, 500]),
        ("level", {"a": [850], "b": [1000], "c": [500]}, [500, 850, 1000]),
        ("frame", {"a": [2, 3], "b": [0, 1]}, [0, 1, 2, 3]),
        ("station", {"a": [9, 4, 7], "b": [1, 8, 2]}, [9, 4, 7, 1, 8, 2]),
    ],
)
def test_a_patterns_files_run_as_their_coordinate_does(ferry, dim, files, expected):
    save(ferry, files, dim)
    out = ferry.run(job(f"concat: {dim}"))
    assert_array_equal(out[dim], expected)
    assert_array_equal(out["z"], np.add(expected, 100))
    assert counts_as_changed(ferry) == (expected != [value for name in sorted(files) for value in files[name]])


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_files_of_any_format_and_epoch_join_as_in_xarray(ferry, seed):
    random = np.random.default_rng(seed)
    times = xr.date_range("2001", periods=60, freq="12h")
    whole = xr.Dataset({"x": (("time", "w"), random.normal(size=(60, 3)))}, {"time": times})
    for name, rows in zip(random.permutation(20), np.split(np.arange(60), 20), strict=True):
        units = f"{random.choice(['hours', 'minutes'])} since {random.integers(1990, 2010)}-01-01"
        calendar = str(random.choice(["standard", "proleptic_gregorian"]))
        encoding = {"time": {"units": units, "calendar": calendar, "dtype": "i4"}}
        if name % 7 == 0:
            whole.isel(time=rows).to_zarr(ferry.folder / f"a_{name}.zarr", encoding=encoding, consolidated=False)
        else:
            form = "NETCDF3_64BIT" if name % 2 else "NETCDF4"
            whole.isel(time=rows).to_netcdf(ferry.folder / f"a_{name}.nc", encoding=encoding, format=form)
    ferry.run(job("concat: time, slice: {time: '5:'}"), "--memory", "1KiB", ranks=2 * seed)
    xr.testing.assert_equal(xr.load_dataset(ferry.folder / "out.h5", engine="netcdf4").z, whole.x[5:])


def test_a_list_and_align_position_keep_their_order(ferry):
    save(ferry, MONTHS)
    assert_array_equal(ferry.run(job(file="[a_mar.nc, a_jan.nc]"))["time"], [70, 80, 10, 20])
    assert_array_equal(ferry.run(job(file="[a_mar.nc, 'a_[fj]*']"))["time"], [70, 80, 10, 20, 40, 50])
    assert_array_equal(ferry.run(job("concat: time, align: position"))["time"], [40, 50, 10, 20, 70, 80])
    assert "overlap" in ferry.error(job(file="[a_mar.nc, a_mar.nc]"), "--overwrite")


@pytest.mark.parametrize(
    ("dim", "attrs", "files"),
    [
        ("time", DAYS, {"a": [0, 10], "b": [10, 20]}),
        ("time", DAYS, {"a": [0, 10], "b": [5, 15]}),
        ("time", DAYS, {"a": [2, 3], "b": [0, 10]}),
        ("time", DAYS, {"a": [10, 6], "b": [7, 3]}),
        ("time", DAYS, {"a": [0.1, 0.3], "b": np.float32([0.3, 0.5])}),
        ("time", DAYS, {"a": [0, 1], "b": [0, 1]}),
        ("depth", {"units": "m"}, {"a": [0, 1], "b": [0, 1]}),
        ("year", {}, {"a": [2000, 2001], "b": [2000, 2001]}),
        ("frame", {}, {"a": [0, 1, 2], "b": [1, 2, 3]}),
        ("station", {}, {"a": [9, 4, 7], "b": [1, 9, 2]}),
        ("lon", {"units": "degrees_east"}, {"a": [0, 90, 180], "b": [-180, -90]}),
    ],
)
def test_files_that_overlap_are_refused(ferry, dim, attrs, files):
    save(ferry, files, dim, attrs)
    assert f"'a_a.nc' and 'a_b.nc' overlap along '{dim}'" in ferry.error(job(f"concat: {dim}"))
    assert_array_equal(ferry.run(job(f"concat: {dim}, align: position"))[dim], [*files["a"], *files["b"]])


def test_labels_keep_the_order_of_names_and_may_not_repeat(ferry):
    for name, sites in {"a": ["Rome", "Oslo"], "b": ["Kiel"], "c": ["Oslo"]}.items():
        xr.Dataset({"x": ("site", list(map(len, sites)))}, {"site": sites}).to_netcdf(ferry.folder / f"a_{name}.nc")
    assert "'a_a.nc' and 'a_c.nc' overlap" in ferry.error(job("concat: site"), ranks=2)
    assert ferry.run(job("concat: site", "'a_[ab].nc'"))["site"].tolist() == [b"Rome", b"Oslo", b"Kiel"]


def test_missing_times_neither_overlap_nor_give_the_order(ferry):
    save(ferry, {"a": [3, 4, -9], "b": [1, 2, -9]}, attrs=DAYS | {"missing_value": -9})
    assert_array_equal(ferry.run(job())["z"], [101, 102, 91, 103, 104, 91])


@pytest.mark.parametrize("start", [0, 1])
def test_a_counter_that_starts_again_is_no_coordinate(ferry, start):
    for name, length in {10: 1, 2: 3, 9: 2}.items():
        data = xr.Dataset({"x": ("frame", np.full(length, name))}, {"frame": start + np.arange(length)})
        data.to_netcdf(ferry.folder / f"a_{name}.nc")
    out = ferry.run(job("concat: frame"), ranks=2 * start)
    assert out["z"].tolist() == [2, 2, 2, 9, 9, 10] and "frame" not in out


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"time": ("time", [5, 6], DAYS | {"calendar": "noleap"})}, "the calendars 'standard' and 'noleap'"),
        ({"time": ("time", [5, 6], {"units": "months since 2001-01-01"})}, "the units 'days since"),
        ({}, "only one of them has any"),
        ({"time": ("time", [6, 5], DAYS)}, "rise in 'a_a.nc' and fall in 'a_b.nc'"),
    ],
)
def test_files_that_have_no_order_are_refused(ferry, second, words):
    save(ferry, {"a": [1, 2]}, attrs=DAYS | {"calendar": "standard"})
    xr.Dataset({"x": ("time", [3.0, 4])}, second).to_netcdf(ferry.folder / "a_b.nc")
    assert words in ferry.error(job())
    assert_array_equal(ferry.run(job("concat: time, align: position"))["z"], [101, 102, 3, 4])


def test_an_input_without_coordinates_moves_with_its_files(ferry):
    save(ferry, {"jan": [1], "feb": [2], "mar": [3]})
    for number, name in enumerate(MONTHS):
        with netCDF4.Dataset(ferry.folder / f"a_{name}.nc", "a") as file:
            file.createVariable("gain", "f8")[...] = number
        ferry.data(f"b_{name}.h5", gain=float(number))
    text = """
        inputs: {gain: {file: 'a_*', stack: time}, x: {file: 'a_*', concat: time}}
        outputs: {z: {file: out.h5, like: gain, init: gain}}
    """
    out = ferry.run(text)
    assert (out["time"].tolist(), out["z"].tolist()) == ([1, 2, 3], [0, 1, 2])
    assert "those of 'gain' have none" in ferry.error(text.replace("'a_*', stack", "'b_*', stack"), "--overwrite")
    assert ferry.run(text.replace("'a_*', stack", "[b_jan.h5, b_feb.h5, b_mar.h5], stack"))["z"].tolist() == [0, 1, 2]


def test_a_stack_is_in_the_order_of_a_scalar_coordinate_of_its_name(ferry):
    for name, day in {"jan": 10, "feb": 40, "mar": 70}.items():
        data = xr.Dataset({"x": ("w", [day])}, {"time": ((), day, DAYS), "height": 2})
        data.to_netcdf(ferry.folder / f"a_{name}.nc")
    assert ferry.run(job("stack: time"), ranks=2)["z"].tolist() == [[10], [40], [70]]
    assert ferry.run(job("stack: time, dataset: time"))["z"].tolist() == [10, 40, 70]
    assert ferry.run(job("stack: member"))["z"].tolist() == [[40], [10], [70]]
    assert "overlap along 'height'" in ferry.error(job("stack: height"), "--overwrite")


def test_a_scalar_that_is_no_coordinate_gives_no_order(ferry):
    for i, angle in enumerate([90, 0, 0]):
        ferry.data(f"a_{i}.h5", angle=angle, x=[i])
    assert ferry.run(job("stack: angle, dataset: angle"))["z"].tolist() == [90, 0, 0]


def save_bounds(path, time, units, name="time_bnds", key="bounds", own=None, form="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("time", 1)
        file.createDimension("side", 2)
        file.createVariable("time", "f8", "time")[:] = time
        file["time"].setncatts({"units": units, "calendar": "noleap"} | ({key: name} if key else {}))
        file.createVariable(name, "i4", ("time", "side"))[:] = [time - 1, time + 1]
        file[name].setncatts(own or {})


@pytest.mark.parametrize(
    ("name", "key", "has_units", "form"),
    [
        ("edges", "bounds", False, "NETCDF4"),
        ("span", "climatology", False, "NETCDF3_CLASSIC"),
        ("time_bnds", None, False, "NETCDF4"),
        ("edges", "bounds", True, "NETCDF4"),
    ],
)
def test_bounds_are_converted_with_their_times(ferry, name, key, has_units, form):
    units = {"b": "days since 2000-01-01", "a": "hours since 2001-01-01"}
    for file, own in units.items():
        save_bounds(ferry.folder / f"a_{file}.nc", 12, own, name, key, {"units": own} if has_units else {}, form)
    dates = [cftime.num2date([11, 13], own, "noleap") for own in units.values()]
    out = ferry.run(job(f"dataset: {name}, concat: time"), ranks=2 * has_units)
    np.testing.assert_allclose(out["z"], cftime.date2num(np.array(dates), units["b"], "noleap"), rtol=1e-15)
    assert_array_equal(out["time"], [12, 365.5])
    assert counts_as_changed(ferry)


def test_bounds_follow_the_times_of_another_input(ferry):
    save_bounds(ferry.folder / "a.nc", 366, "days since 2000-01-01")
    save_bounds(ferry.folder / "b.nc", 1, "days since 2001-01-01")
    out = ferry.run(
        "inputs: {time: {file: a.nc}, time_bnds: {file: b.nc}}\n"
        "outputs: {z: {file: out.h5, like: time_bnds, init: time_bnds}}"
    )
    assert (out["time"].tolist(), out["z"].tolist()) == ([366], [[365, 367]])


@pytest.mark.parametrize("attrs", [DAYS, {"units": "s"}])
def test_stacked_times_may_differ_and_are_then_dropped(ferry, attrs):
    save(ferry, {"a": [1, 2], "b": [1, 2]}, attrs=attrs)
    assert_array_equal(ferry.run(job("stack: year"))["time"], [1, 2])
    assert not counts_as_changed(ferry)
    save(ferry, {"c": [366, 367]}, attrs=attrs)
    out = ferry.run(job("stack: year"))
    assert out["z"].tolist() == [[101, 102], [101, 102], [466, 467]] and "time" not in out
    assert counts_as_changed(ferry)
    assert "no coordinates along 'time'" in ferry.error(job("stack: year, sel: {time: 2001}"), "--overwrite")
