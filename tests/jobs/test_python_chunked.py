"""xarray's loading and writing of lazy variables, and datasets that are joined from files."""

import numpy as np
import pytest
import xarray as xr
import zarr

from package import ferry, in_own_folder, script  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
DATA = xr.Dataset(
    {"a": (("t", "n"), np.arange(12.0).reshape(4, 3)), "b": ("n", [4, 5, 4]), "c": 2.5}, {"t": [0, 1, 2, 3]}
)


def write(data, name, **keywords):
    (data.to_zarr if name.endswith("zarr") else data.to_netcdf)(name, **{"mode": "w"} | keywords)


def test_load_compute_and_persist_load():
    write(DATA, "a.nc")
    lazy = ferry.open_dataset("a.nc")
    with pytest.raises(ValueError, match="read-only"):
        lazy.a.values[0] = 5
    computed, kept = lazy.compute(memory="64MiB"), lazy.persist()
    assert isinstance(lazy.a.data, ferry.Array) and isinstance(kept.a.data, ferry.Array)
    lazy.load()
    write(DATA + 1, "a.nc")
    for each in (computed, lazy):
        assert all(type(variable.data) is np.ndarray for variable in each.data_vars.values())
        each.b.values[0] = 7
        xr.testing.assert_identical(each, DATA.assign(b=("n", [7, 5, 4])))
    xr.testing.assert_identical(kept.compute(), DATA)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_writing_over_the_source_loses_nothing(name, tmp_path):
    edits = [
        lambda x: write(x.load().assign(a=x.a * 2), name),
        lambda x: write(x.assign(a=x.a * 2), str(tmp_path / name)),
        lambda x: write((x.a * 2).rename("a"), name, mode="a"),
        lambda x: write(xr.DataTree(x.assign(a=x.a * 2)), name),
    ]
    for edit in edits:
        write(DATA, name)
        edit(ferry.open_dataset(name))
        xr.testing.assert_equal(xr.load_dataset(name), DATA.assign(a=DATA.a * 2))


@pytest.mark.parametrize(
    "writing", ["data.to_netcdf('a.nc')", "save_mfdataset({0: data}.values(), np.array(['a.nc']))"]
)
def test_nor_does_it_if_xarray_is_imported_late(writing, tmp_path):
    write(DATA, "a.nc")
    imports = "import numpy as np, xarray as xr\nfrom xarray import save_mfdataset"
    making = "data = xr.Dataset({'a': (('t', 'n'), y)})"
    script(tmp_path, f"import ferry\ny = ferry.open('a.nc', 'a') * 2\n{imports}\n{making}\n{writing}\n")
    np.testing.assert_array_equal(xr.load_dataset("a.nc").a, DATA.a * 2)


def test_there_is_no_place_of_an_extreme_among_nan():
    values = DATA.a.where(DATA.t != 1).assign_coords(n=[10.0, 20, 30])
    lazy = values.copy(data=ferry.asarray(values.data))
    for place in (np.nanargmax(lazy.data, 1), np.nanargmin(lazy.data[1]), lazy.argmax("n")):
        with pytest.raises(ferry.Error, match="all NaN"):
            place.compute()
    np.testing.assert_array_equal(np.nanargmax(lazy.data, 0), np.nanargmax(values.data, 0))
    xr.testing.assert_equal(lazy.idxmax("n").compute(), values.idxmax("n"))


@pytest.mark.parametrize("slab", [32, 1 << 20])
def test_xarrays_writers_take_lazy_variables(slab, monkeypatch):
    monkeypatch.setattr("ferry._chunk_manager._SLAB_BYTES", slab)
    write(DATA, "a.nc")
    lazy = ferry.open_dataset("a.nc")
    for name in ("b.nc", "b.zarr"):
        write(lazy, name, encoding={"a": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}})
        xr.testing.assert_equal(xr.load_dataset(name), DATA)
    write(lazy[["a"]], "c.zarr", encoding={"a": {"chunks": (3, 2)}})
    lazy[["a"]].to_zarr("c.zarr", append_dim="t")
    lazy[["a"]].isel(t=slice(2)).drop_vars("t").to_zarr("c.zarr", region={"t": slice(1, 3)})
    np.testing.assert_array_equal(xr.load_dataset("c.zarr").a, DATA.a[[0, 0, 1, 3, 0, 1, 2, 3]])
    assert isinstance(lazy.a.data, ferry.Array)


def test_a_large_array_is_not_one_chunk_of_a_store():
    xr.DataArray(ferry.zeros((2000, 1000), "u1"), name="x").to_zarr("a.zarr")
    assert np.prod(zarr.open("a.zarr")["x"].chunks) < 2000 * 1000


ODD = (DATA.t % 2).rename("odd")
WORDS = {
    "like": lambda x: xr.full_like(x.a, 3) + xr.zeros_like(x.b),
    "apply": lambda x: xr.apply_ufunc(np.hypot, x.a, x.b) + xr.apply_ufunc(np.sqrt, x.a, dask="parallelized"),
    "chunk": lambda x: x.chunk(t=2, chunked_array_type="ferry").unify_chunks().a,
    "groups": lambda x: x.a.groupby(x.b).sum(),
    "bins": lambda x: x.a.groupby_bins(x.b, 2).sum().drop_vars("b_bins"),
    "anomaly": lambda x: x.a.groupby(ODD) - DATA.a.groupby(ODD).mean(),
}


@pytest.mark.parametrize("name", WORDS)
def test_being_chunked_keeps_xarrays_words_lazy(name):
    write(DATA, "a.nc")
    result = WORDS[name](ferry.open_dataset("a.nc"))
    assert isinstance(result.data, ferry.Array)
    xr.testing.assert_allclose(result.compute(), DATA.a if name == "chunk" else WORDS[name](DATA))


def test_what_needs_numpys_arrays_gets_them():
    write(DATA, "a.nc")
    for word in (
        lambda x: x.a.interp(t=[0.5]),
        lambda x: x.a.where(x.t != 1).interpolate_na("t"),
        lambda x: x.a.groupby(ODD).first(),
        lambda x: x.a.weighted(x.b).quantile(0.5, dim="n"),
        lambda x: xr.apply_ufunc(np.sinc, x.a, dask="parallelized"),
    ):
        xr.testing.assert_allclose(word(ferry.open_dataset("a.nc")).compute(), word(DATA))


def test_xarrays_own_stores_open_as_they_do_without_ferry(tmp_path):
    write(DATA.assign(text=("n", np.array(list("abc"), object))), "a.zarr")
    printed = script(
        tmp_path,
        "import xarray as xr\n"
        "from xarray.namedarray.parallelcompat import list_chunkmanagers\n"
        "x = xr.open_zarr('a.zarr')\n"
        "print('ferry' in list_chunkmanagers(), 'ferry' in repr(x), x.a[1:].sum().values, x.text.values[0])\n",
    )
    assert printed.split() == ["True", "False", "63.0", "a"]


def part(times, lat=(10, 20), **variables):
    coordinates = {"time": times, "lat": list(lat), "run": times[0] * 10}
    values = np.add.outer(times, lat) * 1.0
    return xr.Dataset({"v": (("time", "lat"), values), "area": ("lat", np.multiply(lat, 2)), **variables}, coordinates)


def test_variables_without_the_joined_dim_get_it_where_they_differ():
    parts = [
        part([5], ash=("lat", [1.0, 2])),
        part([1, 2], ash=("lat", [3.0, 4])),
        part([7], (20, 10), ash=("lat", [6.0, 5])),
    ]
    for i, each in enumerate(parts):
        each.assign(source=f"file {i}", site="here").to_netcdf(f"a{i}.nc")
    expected = xr.concat(
        [xr.load_dataset(f"a{i}.nc").sortby("lat") for i in (1, 0, 2)], "time", "different", "different", "equals"
    )
    assert expected.ash.dims == ("time", "lat") and expected.area.dims == ("lat",)
    xr.testing.assert_equal(ferry.open_dataset("a?.nc", concat="time").compute(), expected)


def test_joined_coordinates_are_the_engines():
    for i in range(2):
        part([0, 1]).assign(v=lambda x, i=i: x.v + i).to_netcdf(f"counted{i}.nc")
        part([i + 1], (10, 20 + i)).to_netcdf(f"grid{i}.nc")
    counted = ferry.open_dataset("counted?.nc", concat="time")
    assert "time" not in counted.coords and counted.v[:, 0].values.tolist() == [10, 11, 11, 12]
    with pytest.raises(ferry.Error, match="lat"):
        ferry.open_dataset("grid?.nc", concat="time")
    found = ferry.open_dataset("grid?.nc", concat="time", align="position")
    assert found.lat.values.tolist() == [10, 20] and found.v.values.tolist() == [[11, 21], [12, 23]]


def test_times_and_their_bounds_follow_the_files_order():
    for name, month in (("jan", 1), ("feb", 2), ("mar", 3)):
        time = xr.date_range(f"2001-{month}", periods=2)
        lon = [0.0, 120, 240] if month == 1 else [-120.0, 0, 120]
        data = xr.Dataset({"v": (("time", "lon"), np.add.outer([month] * 2, np.mod(lon, 360)))}, {"time": time})
        data = data.assign_coords(lon=("lon", lon, {"units": "degrees_east"}))
        data.assign(
            limits=(("time", "nv"), np.c_[time, time + np.timedelta64(1, "D")]), land=data.lon % 360 > 0
        ).to_netcdf(f"{name}.nc")
    found = ferry.open_dataset("*.nc", concat="time").compute()
    assert found.time.dt.month.values.tolist() == [1, 1, 2, 2, 3, 3] and found.land.values.tolist() == [
        False,
        True,
        True,
    ]
    np.testing.assert_array_equal(found.v, found.time.dt.month + found.lon)
    np.testing.assert_array_equal(found.limits[:, 0], found.time)
    with pytest.raises(ValueError, match="'time' has other units"):
        ferry.open_dataset("*.nc", concat="time", decode_times=False)


def test_saved_bounds_have_the_units_of_their_times_and_stay_named():
    time = xr.date_range("2000-01-16", periods=2, freq="30D").values
    bounds = np.add.outer(time, np.array([-15, 15], "m8[D]"))
    data = xr.Dataset({"v": ("time", [1.0, 2]), "limits": (("time", "nv"), bounds)}, {"time": time})
    data.time.attrs["bounds"] = "limits"
    data.to_netcdf("a.nc", encoding={"time": {"units": "days since 1850-01-01", "dtype": "f8"}})
    lazy = ferry.open_dataset("a.nc", decode_coords="all")
    lazy.limits.encoding = {}
    ferry.save("b.nc", lazy)
    found, expected = (xr.load_dataset(name, decode_times=False) for name in ("b.nc", "a.nc"))
    assert found.time.attrs["bounds"] == "limits"
    np.testing.assert_array_equal(found.limits, expected.limits)
