"""Inputs and joined files whose coordinates disagree. The reference is xarray, which lines up by coordinate."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

LAT = np.array([-30.1, -10.1, 0.3, 20.7, 45.9])
ORDERS = {"reversed": [4, 3, 2, 1, 0], "rolled": [3, 4, 0, 1, 2], "shuffled": [2, 0, 4, 3, 1]}
FIELD = np.arange(10.0).reshape(2, 5) ** 2
TWO = "inputs: {x: {file: a.nc%s}, w: {file: b.nc, dataset: x%s}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = x - 2 * w]"
BY_POSITION = ", align: position"
JOINED = "inputs: {x: {file: '?.nc', %s}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = x]"


def save(ferry, name, lat=LAT, order=slice(None), time=(0, 1), encoding=None, units="degrees_north", **storage):
    """The same field, whatever the order of `lat`."""
    coordinates = {
        "time": ("time", list(time), {"units": "days since 2000-01-01"}),
        "lat": ("lat", np.asarray(lat)[order], {"units": units}),
    }
    data = xr.Dataset({"x": (("time", "lat"), FIELD[:, order])}, coordinates)
    data.to_netcdf(ferry.folder / name, encoding={"lat": encoding or {}, "x": storage})


def run(ferry, job, *args):
    ferry.text("job.yaml", job)
    warnings = ferry.call("run", "job.yaml", "--overwrite", *args).stderr
    with xr.open_dataset(ferry.folder / "out.h5", engine="netcdf4", decode_times=False) as out:
        return out["z"].load(), warnings


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("storage", [{}, {"zlib": True, "chunksizes": (1, 2)}], ids=["contiguous", "chunked"])
def test_inputs_in_another_order_are_lined_up(ferry, order, storage):
    save(ferry, "a.nc")
    save(ferry, "b.nc", LAT.astype("f4"), ORDERS[order], units="degree_N", **storage)
    z, warnings = run(ferry, TWO % ("", ""), "--tile", "lat=3")
    assert_array_equal(z, -FIELD)
    assert_array_equal(z.lat, LAT)
    assert warnings == ""


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("how", ["concat: time", "stack: member"])
def test_joined_files_in_another_order_are_lined_up(ferry, order, how):
    save(ferry, "a.nc")
    save(ferry, "b.nc", order=ORDERS[order], time=(2, 3) if how.startswith("concat") else (0, 1))
    z, warnings = run(ferry, JOINED % how)
    assert_array_equal(z.values.reshape(2, 2, 5), [FIELD, FIELD])
    assert_array_equal(z.lat, LAT)
    assert warnings == ""


@pytest.mark.parametrize("encoding", [{}, {"dtype": "S1"}], ids=["strings", "characters"])
def test_text_labels_are_lined_up_and_kept(ferry, encoding):
    names = np.array(["Oslo", "Zürich", "Rome", "Ny-Ålesund", "B"], object)
    save(ferry, "a.nc", names)
    save(ferry, "b.nc", names, ORDERS["shuffled"], time=(2, 3), encoding=encoding)
    z, warnings = run(ferry, JOINED % "concat: time")
    assert_array_equal(z, [*FIELD, *FIELD])
    assert (z.lat.values.tolist(), warnings) == (names.tolist(), "")
    save(ferry, "b.nc", names, ORDERS["reversed"], encoding=encoding)
    assert_array_equal(run(ferry, TWO % ("", ""))[0], -FIELD)
    save(ferry, "b.nc", names + "s", encoding=encoding)
    assert "differ along 'lat', with 'Oslo' and 'Oslos' at index 0" in ferry.error(TWO % ("", ""), "--overwrite")


@pytest.mark.parametrize(
    ("lat", "encoding"),
    [
        (LAT.astype("f4"), {}),
        (LAT.astype("f4").astype("f8"), {}),
        (LAT + 1e-14, {}),
        (LAT, {"dtype": "i2", "scale_factor": 0.007, "add_offset": 3.0, "_FillValue": -32768}),
    ],
    ids=["float32", "once-float32", "another-formula", "packed"],
)
def test_rounding_and_packing_make_no_difference(ferry, lat, encoding):
    save(ferry, "a.nc")
    save(ferry, "b.nc", lat, encoding=encoding)
    z, warnings = run(ferry, TWO % ("", ""))
    assert_array_equal(z.lat, LAT)
    assert warnings == ""
    z, warnings = run(ferry, JOINED % "stack: member")
    assert_array_equal(z.lat, LAT)
    assert warnings == ""


def test_a_joined_coordinate_may_change_its_type_and_its_packing(ferry):
    save(ferry, "a.nc", LAT.astype("f4"))
    save(
        ferry,
        "b.nc",
        LAT + 100,
        encoding={"dtype": "i2", "scale_factor": 0.1, "add_offset": 100.0, "_FillValue": -32768},
    )
    z, warnings = run(ferry, JOINED % "concat: lat")
    assert_allclose(z.lat, [*LAT, *(LAT + 100)], rtol=1e-6)
    assert warnings == ""


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LAT, LAT + 0.001),
        (2**60 + np.arange(5), 2**60 + np.arange(1, 6)),
        (1.7e9 + 3600 * np.arange(5), 1.7e9 + 3600 * np.arange(5) + 1),
    ],
    ids=["shifted", "long-integers", "a-second-later"],
)
def test_coordinates_that_differ_are_refused_unless_they_line_up_by_position(ferry, first, second):
    save(ferry, "a.nc", first)
    save(ferry, "b.nc", second)
    assert "the coordinates of 'x' and 'w' differ along 'lat'" in ferry.error(TWO % ("", ""))
    assert "the coordinates of 'a.nc' and 'b.nc' differ along 'lat'" in ferry.error(JOINED % "stack: member")
    for keys in ((BY_POSITION, ""), ("", BY_POSITION)):
        z, warnings = run(ferry, TWO % keys)
        assert_array_equal(z, -FIELD)
        assert warnings == "" and "lat" not in z.coords
    z, warnings = run(ferry, JOINED % ("stack: member" + BY_POSITION))
    assert_array_equal(z.lat, first)
    assert warnings == ""


def test_one_input_by_position_frees_no_others_and_is_still_reordered(ferry):
    save(ferry, "a.nc")
    save(ferry, "b.nc", order=ORDERS["reversed"], time=(7, 8))
    assert_array_equal(run(ferry, TWO % ("", BY_POSITION))[0], -FIELD)
    three = (TWO % (BY_POSITION, "")).replace("}}\n", "}, v: {file: a.nc, dataset: x}}\n", 1)
    assert "'w' and 'v' differ along 'time', with 7 and 0 at index 0" in ferry.error(three, "--overwrite", ranks=2)


def test_levels_that_differ_between_files_are_refused(ferry):
    save(ferry, "a.nc")
    save(ferry, "b.nc", LAT + 10, time=(2, 3))
    assert "differ along 'lat', with -30.1 and -20.1 at index 0" in ferry.error(JOINED % "concat: time")


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ({"units": "hPa"}, {"units": "millibars"}, True),
        ({"units": "m"}, {"units": "Meters"}, True),
        ({"units": "m"}, {}, True),
        ({"units": "m"}, {"units": "km"}, False),
        ({"units": "ms"}, {"units": "m"}, False),
        ({"units": "days since 2000-01-01", "calendar": "gregorian"}, {"calendar": "proleptic_gregorian"}, True),
        ({"units": "days since 1500-01-01", "calendar": "gregorian"}, {"calendar": "proleptic_gregorian"}, False),
        ({"units": "days since 2000-01-01", "calendar": "noleap"}, {"calendar": "360_day"}, False),
        ({"units": "days since 2000-01-01"}, {"calendar": "360_day"}, False),
        ({"units": "days since 1500-01-01"}, {"calendar": "gregorian"}, True),
    ],
)
def test_units_count_and_their_spelling_does_not(ferry, first, second, are_alike):
    for name, attrs, values in (("a.nc", first, [1, 2]), ("b.nc", first | second if second else {}, [2, 1])):
        xr.Dataset({"x": ("k", values)}, {"k": ("k", values, attrs)}).to_netcdf(ferry.folder / name)
    if are_alike:
        assert run(ferry, TWO % ("", ""))[0].values.tolist() == [-1, -2]
    else:
        assert "differ along 'k', with the " in ferry.error(TWO % ("", ""))


def test_slices_come_before_lining_up(ferry):
    save(ferry, "a.nc")
    save(ferry, "b.nc", order=ORDERS["reversed"])
    z, warnings = run(ferry, TWO % ("", ', slice: {lat: "::-1"}'))
    assert_array_equal(z, -FIELD)
    assert warnings == ""
    northern = ", slice: {lat: lat.values > 0}"
    assert_array_equal(run(ferry, TWO % (northern, northern))[0], -FIELD[:, 2:])


def test_a_condition_is_lined_up_with_what_it_slices(ferry):
    save(ferry, "a.nc")
    order = ORDERS["shuffled"]
    xr.Dataset({"land": ("lat", np.int8([1, 0, 0, 1, 0])[order])}, {"lat": LAT[order]}).to_netcdf(ferry.folder / "b.nc")
    job = "inputs: {x: {file: a.nc, slice: {lat: land == 1}}, land: {file: b.nc}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = x]"
    assert_array_equal(run(ferry, job)[0], FIELD[:, [0, 3]])
    xr.Dataset({"land": ("lat", np.int8([0, 1, 1, 0, 0]))}, {"lat": LAT + 1}).to_netcdf(ferry.folder / "b.nc")
    assert "the coordinates of 'x' and 'land' differ along 'lat'" in ferry.error(job, "--overwrite")
    assert_array_equal(run(ferry, job.replace("b.nc", "b.nc" + BY_POSITION))[0], FIELD[:, 1:3])


@pytest.mark.parametrize("sel", ["lat: [50, 60]", "lat: [1, 2]", "time: [1990, 1999]"])
def test_a_range_with_nothing_in_it_is_refused(ferry, sel):
    save(ferry, "a.nc")
    assert "'x' has nothing from" in ferry.error(JOINED.replace("?", "a") % f"sel: {{{sel}}}")


def save_unreadable(ferry, name):
    with h5py.File(ferry.folder / name, "w") as file:
        file.update(x=[1.0, 2], lat=np.zeros(2, "V4"))
        file["lat"].make_scale("lat")
        file["x"].dims[0].attach_scale(file["lat"])


def test_coordinates_that_cannot_be_read_cannot_be_compared(ferry):
    save_unreadable(ferry, "a.nc")
    save_unreadable(ferry, "b.nc")
    for job in (TWO % ("", ""), JOINED % "stack: member"):
        assert "cannot be compared" in ferry.error(job)
    for job in (TWO % ("", BY_POSITION), TWO.replace("b.nc", "a.nc") % ("", "")):
        z, warnings = run(ferry, job)
        assert z.values.tolist() == [-1, -2] and "so 'lat' has no coordinates" in warnings


def formula(text):
    return f"inputs: {{x: {{file: a.nc}}}}\noutputs: {{z: {{file: out.h5}}}}\nsteps:\n  - compute: z = {text}"


def test_a_dim_with_coordinates_is_no_number(ferry):
    save(ferry, "a.nc", encoding={"dtype": "i2", "scale_factor": 0.1, "_FillValue": -32768})
    message = ferry.error(formula("x * (lat > 4)"))
    assert "job.yaml:4:14: " in message and "lat.values" in message and "lat.total" in message
    z, warnings = run(ferry, formula("x * (lat.values > 4) / lat.total + sum(time.values, time)"), "--tile", "lat=2")
    assert_allclose(z, FIELD * (LAT > 4) / 5 + 1)
    assert warnings == ""


def test_a_dim_with_coordinates_is_no_number_in_a_condition(ferry):
    save(ferry, "a.nc")
    message = ferry.error(JOINED.replace("?", "a") % "slice: {lat: lat > 4}")
    assert "lat.values" in message and "lat.total" in message


def test_values_need_coordinates_that_are_numbers(ferry):
    with netCDF4.Dataset(ferry.folder / "a.nc", "w") as file:
        file.createDimension("lat", 2)
        file.createVariable("x", "f4", ("lat",))[:] = 1
    assert "the dim 'lat' has no coordinates; index(lat)" in ferry.error(formula("x * lat.values"))
    assert run(ferry, formula("x * lat"))[1] == ""
    save(ferry, "a.nc", np.array(list("abcde"), object))
    assert "the coordinates of 'lat' are text" in ferry.error(formula("x * lat.values"), "--overwrite")


def test_an_earlier_ferrys_result_counts_as_changed_only_where_the_order_differs(ferry):
    for order, is_changed in ((slice(None), False), (ORDERS["reversed"], True)):
        save(ferry, "a.nc")
        save(ferry, "b.nc", order=order)
        run(ferry, TWO % ("", ""))
        assert "up to date" in ferry.call("run", "job.yaml").stdout
        with h5py.File(ferry.folder / "out.h5", "a") as file:
            del file.attrs["ferry_corrections"]
        ended = ferry.call("run", "job.yaml", status=2 * is_changed)
        assert ("ferry has corrected how it lines up coordinates" in ended.stderr) == is_changed
    assert "wrote out.h5" in ferry.call("run", "job.yaml", "--update").stdout


@pytest.mark.parametrize(
    ("first", "shift"),
    [(2451545.5 + np.arange(5), 0.25), (4500000.5 + 5 * np.arange(5), 1.5), (np.array([2451545.5]), 1)],
)
def test_float64_values_that_end_in_halves_are_not_taken_for_float32(ferry, first, shift):
    for name, values in (("a.nc", first), ("b.nc", first + shift)):
        xr.Dataset({"x": ("lat", np.ones(len(first)))}, {"lat": values}).to_netcdf(ferry.folder / name)
    assert "differ along 'lat'" in ferry.error(TWO % ("", ""))


def test_arange_and_linspace_make_one_grid(ferry):
    for name, lat in (("a.nc", np.arange(-89.95, 90, 0.1)), ("b.nc", np.linspace(89.95, -89.95, 1800))):
        xr.Dataset({"x": ("lat", np.round(lat * 20))}, {"lat": lat}).to_netcdf(ferry.folder / name)
    assert_array_equal(run(ferry, TWO % ("", ""))[0], -np.arange(-1799, 1800, 2))


def test_one_input_sliced_backwards_meets_its_mirror_image_only_by_position(ferry):
    save(ferry, "a.nc")
    job = TWO.replace("b.nc", "a.nc") % ("", ", slice: {lat: '::-1'}%s")
    assert "just one of them sliced backwards" in ferry.error(job % "")
    assert_array_equal(run(ferry, job % BY_POSITION)[0], FIELD - 2 * FIELD[:, ::-1])


def test_coordinates_in_other_units_are_not_reordered(ferry):
    save(ferry, "a.nc", units="degrees_C")
    save(ferry, "b.nc", order=ORDERS["reversed"], units="degrees_F")
    assert_array_equal(run(ferry, TWO % ("", BY_POSITION))[0], FIELD - 2 * FIELD[:, ::-1])


@pytest.mark.parametrize("text", ["1999:2004", "199906:200401", "99-06-01:04-01-01"])
def test_years_and_short_dates_are_refused_in_a_slice(ferry, text):
    save(ferry, "a.nc")
    assert "looks like a date" in ferry.error(JOINED.replace("?", "a") % f"slice: {{time: '{text}'}}")


def test_a_subtraction_in_a_slice_is_no_date(ferry):
    save(ferry, "a.nc")
    assert_array_equal(run(ferry, JOINED.replace("?", "a") % "slice: {time: '0:2000-1'}")[0], FIELD)


def test_a_short_variable_and_a_short_coordinate_end_in_nan(ferry):
    with netCDF4.Dataset(ferry.folder / "a.nc", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", "time")[:2] = [1, 2]
        file.createVariable("longest", "f4", "time")[:3] = 0
        file.createVariable("x", "u1", "time")[:2] = [2, 4]
        file["x"].scale_factor = 0.5
    z, warnings = run(ferry, JOINED.replace("?", "a") % "unpack: true")
    assert_array_equal(z.time, [1, 2, np.nan])
    assert_array_equal(z, [1, 2, np.nan])
    assert "'/time' in 'a.nc' has values only" in warnings


def save_short(ferry, name, dtype):
    with netCDF4.Dataset(ferry.folder / name, "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", dtype, "time")[:2] = [1, 2]
        file.createVariable("x", "f4", "time")[:3] = 0


def test_a_short_coordinate_of_integers_ends_in_nan_too(ferry):
    save_short(ferry, "a.nc", "i4")
    assert_array_equal(run(ferry, formula("time.values"))[0], [1, 2, np.nan])


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_batch_shows_each_kind_of_warning(ferry, ranks):
    save_short(ferry, "b.nc", "f8")
    save_short(ferry, "c.nc", "f8")
    save_unreadable(ferry, "d.nc")
    job = (JOINED % "").replace("?", "$f").replace("out.h5", "$f.h5")
    ferry.text("job.yaml", "foreach: {f: [b, c, d]}\n" + job)
    warnings = ferry.call("run", "job.yaml", ranks=ranks).stderr
    assert warnings.count("which is taken as NaN") == 1 and "has no coordinates (for f=d)" in warnings
