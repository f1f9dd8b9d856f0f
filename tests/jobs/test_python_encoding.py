"""`ferry.save` of xarray's objects, against what xarray itself writes for them."""

import subprocess
import warnings

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from conftest import Ferry
from package import ferry, in_own_folder  # noqa: F401

DAYS = xr.date_range("2000-01-16", periods=4, freq="30D").values
HALF = np.timedelta64(15 * 24 + 12, "h")
PACKED = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32768}


def kelvin(dtype="f8"):
    values = np.random.default_rng(0).uniform(250, 310, (4, 3)).astype(dtype)
    values[1, 2] = np.nan
    return values


def field(values=None, attrs=None, **encoding):
    values = kelvin() if values is None else values
    coords = {"time": DAYS, "lat": ("lat", np.float32([-30, 0, 30]), {"units": "degrees_north"})}
    return xr.Dataset({"v": xr.Variable(("time", "lat"), values, attrs, encoding)}, coords)


def along_time(values, **encoding):
    return field().assign(t=xr.Variable("time", values, None, encoding))


def with_bounds(time=DAYS, half=HALF, **encoding):
    dataset = field().assign_coords(time=xr.Variable("time", time, {"bounds": "time_bnds"}, encoding))
    return dataset.assign(time_bnds=(("time", "nv"), np.c_[time - half, time + half]))


def with_coordinates():
    return field().assign_coords(
        height=((), 2.0, {"units": "m"}),
        member=((), "r1 $i", {"long_name": "member"}),
        area=(("time", "lat"), kelvin()),
        name=("lat", ["south", "équateur", ""]),
        grid=(("time", "lat"), np.array(list("abcdefghijkl"), object).reshape(4, 3)),
        alone=("other", [1, 2]),
        season=("season", ["1", "null"], {"long_name": "season"}),
    )


def with_projection():
    dataset = field(grid_mapping="crs").assign_coords(
        crs=((), np.int32(0), {"grid_mapping_name": "latitude_longitude"})
    )
    dataset = dataset.assign_coords(lat_bnds=(("lat", "nv"), [[-45.0, -15], [-15, 15], [15, 45]]))
    dataset.lat.encoding["bounds"] = "lat_bnds"
    return dataset


def with_unlimited():
    dataset = field()
    dataset.encoding["unlimited_dims"] = {"time"}
    return dataset


ATTRIBUTES = {
    "single": np.float32(0.1),
    "flag_values": np.int8([1, 2]),
    "large": np.uint64(2**64 - 1),
    "range": [-np.inf, np.nan],
    "whole": 3,
    "real": 3.0,
    "text": "1e5",
    "texts": ["a", "b"],
}
GAP = np.where([0, 1, 0, 0], np.datetime64("NaT", "ns"), DAYS)
DATASETS = {
    "plain": field,
    "attributes": lambda: field(attrs=ATTRIBUTES).assign_attrs(ATTRIBUTES),
    "packed": lambda: field(**PACKED),
    "packed singles": lambda: field(
        kelvin("f4"), **PACKED | {"scale_factor": np.float32(0.01), "add_offset": np.float32(280)}
    ),
    "scaled floats": lambda: field(scale_factor=2.0, _FillValue=-1.0),
    "rounded": lambda: field(dtype="int32", _FillValue=-1),
    "rounded without a mark": lambda: field(np.nan_to_num(kelvin()), dtype="uint16"),
    "narrowed": lambda: field(dtype="float32", _FillValue=1e20).assign(w=lambda self: self.v * 3),
    "narrowed integers": lambda: field(np.arange(12).reshape(4, 3), dtype="int8", _FillValue=-1),
    "both marks": lambda: field(_FillValue=-9.0, missing_value=-9.0),
    "no mark": lambda: field(_FillValue=None),
    "nan": lambda: field(_FillValue=np.nan),
    "unsigned": lambda: field(kelvin() - 100, dtype="int8", _Unsigned="true", _FillValue=np.int8(-1)),
    "stored": lambda: field(
        np.int16(np.nan_to_num(kelvin(), nan=-1)), {"scale_factor": 0.5, "_FillValue": np.int16(-1)}
    ),
    "filled by hand": lambda: field(_FillValue=-9.0, dtype="int16").pipe(lambda d: d.copy(data={"v": d.v.fillna(-9)})),
    "compressed": lambda: field(zlib=True, complevel=7, chunksizes=(2, 3)),
    "compression": lambda: field(compression="zlib", chunksizes=(1, 2)),
    "booleans": lambda: field(kelvin() > 280),
    "times": lambda: along_time(DAYS + HALF, units="hours since 1900-01-01", calendar="standard", dtype="int32"),
    "NaT": lambda: along_time(GAP),
    "NaT as floats": lambda: along_time(GAP, units="days since 1850-01-01", dtype="float64"),
    "NaT with a mark": lambda: along_time(GAP, units="days since 1850-01-01", dtype="int32", _FillValue=-1),
    "durations": lambda: along_time(GAP - DAYS[0]),
    "bounds": lambda: with_bounds(units="days since 1850-01-01", dtype="float64"),
    "noleap": lambda: with_bounds(
        xr.date_range("2000", periods=4, freq="MS", calendar="noleap").values,
        pd.Timedelta(days=3).to_pytimedelta(),
        units="days since 1850-01-01",
        calendar="noleap",
    ),
    "coordinates": with_coordinates,
    "no coordinates attribute": lambda: field(coordinates=None).assign_coords(height=2.0),
    "text": lambda: along_time(["a", "b", "c", "d"]),
    "projection": with_projection,
    "unlimited": with_unlimited,
}


def lazy(dataset):
    numbers = {name: ferry.asarray(v.values) if v.dtype.kind in "biuf" else v.values for name, v in dataset.items()}
    return dataset.copy(data=numbers)


def attributes_of(item):
    attributes = {key: np.asarray(item.getncattr(key)) for key in item.ncattrs() if not key.startswith("ferry_")}
    return {key: (value.dtype, repr(value.tolist())) for key, value in attributes.items()}


def assert_same_files(found_path, expected_path, keeps_nan=False):
    """But for the marks: xarray's default is NaN, also on coordinates, and it leaves NaT undeclared."""
    with netCDF4.Dataset(found_path) as found, netCDF4.Dataset(expected_path) as expected:
        dims = [
            {name: (len(dim), dim.isunlimited()) for name, dim in file.dimensions.items()} for file in (found, expected)
        ]
        assert dims[0] == dims[1]
        assert attributes_of(found) == attributes_of(expected)
        assert found.variables.keys() == expected.variables.keys()
        for file in (found, expected):
            file.set_auto_maskandscale(False)
        for name, theirs in expected.variables.items():
            ours = found[name]
            assert (ours.dtype, ours.dimensions) == (theirs.dtype, theirs.dimensions), name
            wanted, attributes = theirs[...], attributes_of(theirs)
            if np.isnan(getattr(theirs, "_FillValue", 0)) and not (keeps_nan and name == "v"):
                del attributes["_FillValue"]
                if name not in expected.dimensions and not name.endswith("_bnds"):
                    mark = theirs.dtype.type(netCDF4.default_fillvals["f8"])
                    attributes["_FillValue"] = (mark.dtype, repr(mark.item()))
                    wanted = np.nan_to_num(wanted, nan=mark)
            elif theirs.dtype == np.int64 and (wanted == -(2**63)).any():
                attributes["_FillValue"] = (theirs.dtype, repr(-(2**63)))
            assert attributes_of(ours) == attributes, name
            assert_array_equal(ours[...], wanted, err_msg=name)
            if theirs.filters() and theirs.filters()["zlib"]:
                assert (ours.filters(), ours.chunking()) == (theirs.filters(), theirs.chunking())


@pytest.fixture(autouse=True)
def without_xarrays_advice():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", xr.SerializationWarning)
        warnings.filterwarnings("ignore", "Times can't be serialized")
        warnings.filterwarnings("ignore", ".*is stored as its mark")
        yield


@pytest.mark.parametrize("name", DATASETS)
def test_a_file_is_what_xarray_writes(name):
    dataset = DATASETS[name]()
    dataset.to_netcdf("theirs.nc")
    ferry.save("ours.nc", lazy(dataset))
    assert_same_files("ours.nc", "theirs.nc", name == "nan")
    assert DATASETS[name]().v.encoding.keys() == dataset.v.encoding.keys()


@pytest.mark.parametrize(
    "name",
    ["packed singles", "rounded", "unsigned", "compressed", "booleans", "NaT", "bounds", "coordinates", "unlimited"],
)
def test_a_file_survives_being_opened_and_saved(name):
    DATASETS[name]().to_netcdf("theirs.nc")
    opened, expected = ferry.open_dataset("theirs.nc"), xr.load_dataset("theirs.nc")
    assert repr(opened.v.encoding) == repr(expected.v.encoding) and opened.encoding == expected.encoding
    expected.to_netcdf("again.nc")
    for dataset in (opened, expected):
        ferry.save("ours.nc", dataset, overwrite=True)
        assert_same_files("ours.nc", "again.nc")
    ferry.save("stored.nc", ferry.open_dataset("theirs.nc", decode_cf=False))
    xr.testing.assert_equal(xr.load_dataset("stored.nc"), expected)
    opened.to_netcdf("again.nc")
    xr.testing.assert_identical(xr.load_dataset("again.nc"), expected)


@pytest.mark.parametrize("name", ["packed", "narrowed", "booleans", "NaT", "bounds", "coordinates", "projection"])
def test_a_store_reads_as_xarrays_does(name):
    dataset = DATASETS[name]()
    dataset.to_netcdf("theirs.nc")
    ferry.save("ours.zarr", lazy(dataset))
    found, expected = xr.load_dataset("ours.zarr", consolidated=False), xr.load_dataset("theirs.nc")
    xr.testing.assert_equal(found, expected)
    assert found.v.attrs == expected.v.attrs and found.v.encoding["dtype"] == expected.v.encoding["dtype"]


def test_a_stores_packing_reaches_a_file_that_any_tool_reads():
    field(**PACKED).to_zarr("in.zarr", consolidated=False)
    ferry.save("out.nc", ferry.open_dataset("in.zarr", consolidated=False))
    subprocess.run(["ncwa", "out.nc", "mean.nc"], check=True)
    assert_allclose(xr.load_dataset("mean.nc").v, np.nanmean(kelvin()), atol=0.011, rtol=0)
    assert xr.load_dataset("out.nc").v.encoding["dtype"] == np.int16


def test_arguments_replace_the_encoding_also_in_a_job(tmp_path):
    dataset = field(dtype="float32", zlib=True)
    options = {"encoding": {"v": PACKED, "time": {"units": "hours since 1999-01-01"}}, "unlimited_dims": "time"}
    dataset.to_netcdf("theirs.nc", **options)
    result = ferry.save("ours.nc", dataset, **options)
    assert_same_files("ours.nc", "theirs.nc")
    assert_array_equal(result["v"], xr.load_dataset("theirs.nc").v)
    Ferry(tmp_path).call("run", ferry.to_job("job.yaml", "job.nc", dataset, **options))
    assert_same_files("job.nc", "theirs.nc")


def test_unlimited_dims_come_from_the_files_unless_something_else_names_them():
    with_unlimited().to_netcdf("in.nc")
    dataset = ferry.open_dataset("in.nc")
    for given, dims, expected in ((dataset.v + 1, None, {"time"}), (dataset, [], set()), (dataset, ["lat"], {"lat"})):
        ferry.save("out.nc", given, unlimited_dims=dims, overwrite=True)
        assert xr.load_dataset("out.nc").encoding["unlimited_dims"] == expected


def test_all_coordinates_are_decoded_and_written_again():
    with_projection().to_netcdf("theirs.nc")
    ferry.save("ours.nc", ferry.open_dataset("theirs.nc", decode_coords="all"))
    xr.load_dataset("theirs.nc", decode_coords="all").to_netcdf("again.nc")
    assert_same_files("ours.nc", "again.nc")


def test_no_attribute_names_a_variable_that_was_left_behind():
    with_projection().assign_coords(height=2.0).to_netcdf("all.nc")
    ferry.save("part.nc", ferry.open_dataset("all.nc").v.drop_vars("height"))
    with netCDF4.Dataset("part.nc") as file:
        assert file["v"].ncattrs() == ["_FillValue"] and file["lat"].ncattrs() == ["units"]


@pytest.mark.parametrize("opened", [ferry.open_dataset, xr.load_dataset])
def test_no_attribute_states_an_old_range(opened):
    dataset = field(attrs={"actual_range": [np.nanmin(kelvin()), np.nanmax(kelvin())]})
    dataset.lat.attrs["actual_range"] = np.float32([-30, 30])
    dataset.to_netcdf("in.nc")
    v = opened("in.nc").v
    for given, expected in ((v, {"v", "lat"}), (v.copy(data=v.data - 273), {"lat"}), (v[:1, :2], set())):
        ferry.save("out.nc", given, overwrite=True)
        found = xr.load_dataset("out.nc").variables
        assert {name for name in found if "actual_range" in found[name].attrs} == expected
        assert "actual_range" in given.attrs


@pytest.mark.parametrize("encoding", [{}, {"units": "days since 1850-01-01", "dtype": "int32"}])
def test_bounds_have_the_units_of_their_times(encoding):
    dataset = with_bounds(**encoding)
    dataset.time_bnds.encoding = {"units": "hours since 1970-01-01", "dtype": np.dtype("int32")}
    ferry.save("out.nc", dataset)
    with netCDF4.Dataset("out.nc") as file:
        dates = netCDF4.num2date(file["time_bnds"][:], file["time"].units, only_use_cftime_datetimes=False)
    assert_array_equal(dates.astype("M8[ns]"), dataset.time_bnds)


def test_nco_leaves_out_what_xarray_had_marked_with_nan():
    field().to_netcdf("theirs.nc")
    result = ferry.save("ours.nc", ferry.open_dataset("theirs.nc"))
    assert_array_equal(result["v"], kelvin())
    subprocess.run(["ncwa", "ours.nc", "mean.nc"], check=True)
    with netCDF4.Dataset("mean.nc") as file:
        assert_allclose(file["v"][...], np.nanmean(kelvin()))


def test_an_inherited_packing_never_wraps():
    field(**PACKED).to_netcdf("a.nc")
    later = field(kelvin() + 500, **PACKED | {"add_offset": 780.0})
    later.assign_coords(time=DAYS + np.timedelta64(200, "D")).to_netcdf("b.nc")
    ferry.save("joined.nc", ferry.open_dataset("[ab].nc", concat="time"))
    assert_allclose(xr.load_dataset("joined.nc").v, np.r_[kelvin(), kelvin() + 500], atol=0.0051, rtol=0)
    for dataset in (ferry.open_dataset("a.nc"), xr.load_dataset("a.nc")):
        with pytest.raises(ferry.Error, match=r"holds -47\.67 to 607\.67, and cannot hold 7\d\d.*drop_encoding"):
            ferry.save("out.nc", dataset.copy(data={"v": dataset.v.data + 450}))
    with pytest.raises(ferry.Error, match="cannot hold 300"):
        ferry.save("out.nc", field(np.full((4, 3), 300), dtype="int8"))


@pytest.mark.parametrize("mark", [None, -1])
@pytest.mark.parametrize("levels", [[1.5, 2.5], [1, 70000], [1.0, 3.0]])
def test_new_coordinates_are_not_forced_into_their_files_integers(levels, mark):
    level = xr.Variable("level", np.int16([1, 2, 3]), None, {"_FillValue": mark})
    xr.Dataset({"v": ("level", [4.0, 5, 6])}, {"level": level}).to_netcdf("in.nc")
    ferry.save("out.nc", ferry.open_dataset("in.nc").reindex(level=levels, method="nearest"))
    found = xr.load_dataset("out.nc").level
    assert_array_equal(found, levels)
    assert (found.encoding["dtype"] == np.int16) == (levels == [1, 3])


@pytest.mark.parametrize("opened", [ferry.open_dataset, xr.load_dataset])
def test_plain_integers_that_have_become_something_else_keep_their_values(opened):
    counts = np.arange(12, dtype="i2").reshape(4, 3)
    field(counts).to_netcdf("in.nc")
    v = opened("in.nc").v
    changed = {"half": v.copy(data=v.data / 2), "wide": v.copy(data=v.data.astype("i4") * 9000), "gap": v.shift(lat=1)}
    ferry.save("out.nc", changed)
    found = xr.load_dataset("out.nc")
    assert_array_equal(found.half, counts / 2)
    assert_array_equal(found.wide, counts.astype("i4") * 9000)
    assert_array_equal(found.gap, field(counts).v.shift(lat=1))


@pytest.mark.parametrize(
    ("own", "options"),
    [({}, {"pack": {"v": False}}), ({}, {"attrs": {"v": {"_FillValue": 1e20}}}), ({"_FillValue": 1e20}, {})],
)
def test_a_files_packing_gives_way_to_the_callers(own, options):
    field(**PACKED).to_netcdf("in.nc")
    ferry.save("out.nc", ferry.open_dataset("in.nc").v.assign_attrs(own), **options)
    found = xr.load_dataset("out.nc").v
    assert_array_equal(found, xr.load_dataset("in.nc").v)
    assert "scale_factor" not in found.encoding


@pytest.mark.parametrize("file", ["out.nc", "out.h5", "out.zarr"])
def test_text_may_have_any_name_that_a_variable_may(file):
    dataset = field().assign({"run id": "r1", "site-name": ("lat", ["a", "b", "c"])})
    ferry.save(file, dataset)
    xr.testing.assert_equal(xr.load_dataset(file, **({"consolidated": False} if "zarr" in file else {})), dataset)
    with pytest.raises(ferry.Error, match="without a group, not '../up'"):
        ferry.save(file, field().assign({"../up": "r1"}), overwrite=True)


def test_plain_arrays_take_an_encoding_and_pack():
    result = ferry.save("out.nc", {"y": kelvin()}, encoding={"y": {"dtype": "i2", "scale_factor": 0.5}})
    assert_array_equal(result["y"], np.rint(kelvin() * 2) / 2)
    options = {"arrays": {"y": np.int16([2, 4])}, "attrs": {"y": {"scale_factor": 0.5}}, "overwrite": True}
    with pytest.raises(ferry.Error, match="may be packed already"):
        ferry.save("out.nc", **options)
    for pack, expected in ((False, [1, 2]), (True, [2, 4])):
        ferry.save("out.nc", pack=pack, **options)
        assert_array_equal(xr.load_dataset("out.nc").y, expected)


@pytest.mark.parametrize("encoding", [{"_FillValue": -1.0}, {"dtype": "int16", "scale_factor": 0.5}])
def test_the_result_of_a_tiff_has_nan_again(encoding):
    halves = np.rint(kelvin("f4") * 2) / 2
    assert_array_equal(ferry.save("out.tif", {"y": halves}, encoding={"y": encoding})["y"], halves)


def test_an_output_in_memory_is_what_its_file_would_give():
    keys = {"dtype": "int16", "attrs": {"scale_factor": 0.25, "add_offset": 280}}
    outputs = {"y": keys, "z": keys | {"file": "out.nc"}}
    job = {"inputs": {"x": {}}, "outputs": outputs, "steps": [{"compute": "y = x"}, {"compute": "z = x"}]}
    for _ in range(2):  # The second time the file is up to date.
        result = ferry.run(job, inputs={"x": kelvin()})
        for name in outputs:
            assert_array_equal(result[name], np.rint((kelvin() - 280) * 4) / 4 + 280)


def test_a_python_steps_result_is_marked_and_packed():
    outputs = {
        "y": {"file": "out.nc", "like": "x"},
        "z": {"file": "out.nc", "like": "x", "dtype": "int16", "attrs": {"scale_factor": 0.25}},
    }
    steps = [{"python": "numpy:negative", "args": ["x"], "returns": name} for name in outputs]
    job = {"inputs": {"x": {"dims": ["a", "b"]}}, "outputs": outputs, "steps": steps}
    with pytest.raises(ferry.Error, match="come from a kernel or a function"):
        ferry.run(job, inputs={"x": kelvin()})
    outputs["z"]["pack"] = True
    ferry.run(job, inputs={"x": kelvin()})
    with netCDF4.Dataset("out.nc") as file:
        for name, expected in (("y", -kelvin()), ("z", np.rint(kelvin() * -4) / 4)):
            assert file[name][:].mask.sum() == 1
            assert_array_equal(file[name][:].filled(np.nan), expected)


@pytest.mark.parametrize(
    ("dataset", "encoding", "words"),
    [
        (field(), {"v": {"scale": 2}}, "has 'scale', which ferry does not know"),
        (field(), {"w": {}}, "there is no array 'w'"),
        (field(), {"v": {"compression": "szip"}}, "asks for szip"),
        (field(attrs={"_FillValue": 1.0}), {"v": {"_FillValue": 2.0}}, "in its attributes and in its encoding"),
    ],
)
def test_a_wrong_encoding_is_refused(dataset, encoding, words):
    with pytest.raises(ValueError, match=words):
        ferry.save("out.nc", dataset, encoding=encoding)
