"""Inputs made of many files, packed values, and slices by condition."""

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

from conftest import copy_job, sample


def test_a_missing_virtual_source_or_linked_file_is_an_error(ferry):
    ferry.data("part.h5", x=np.arange(5))
    layout = h5py.VirtualLayout((5,), "i8")
    layout[:] = h5py.VirtualSource("part.h5", "x", (5,))
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["linked"] = h5py.ExternalLink("part.h5", "x")
    for value in ferry.run(copy_job(["virtual", "linked"])).values():
        assert_array_equal(value, np.arange(5))
    for name in ("virtual", "linked"):
        assert "a file that the job reads" in ferry.error(copy_job([name]).replace("out.h5", "part.h5"), "--overwrite")
    (ferry.folder / "part.h5").unlink()
    for name in ("virtual", "linked"):
        assert "'part.h5'" in ferry.error(copy_job([name]))


def write_virtual(ferry, shape, dtype, mappings, **options):
    layout = h5py.VirtualLayout(shape, dtype)
    for place, source in mappings:
        layout[place] = source
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_virtual_dataset("x", layout, **options)


@pytest.mark.parametrize("dtype", ["u2", "u1"], ids=["direct", "converted-by-libhdf5"])
def test_virtual_mappings_with_gaps_steps_and_overlaps(ferry, dtype):
    for i in range(3):
        ferry.data(f"{i}.h5", x=np.arange(240, dtype="u2").reshape(4, 6, 10) + 9 * i, options=hdf5plugin.Bitshuffle())
    a, b, c = (h5py.VirtualSource(f"{i}.h5", "x", (4, 6, 10), "u2") for i in range(3))
    mappings = [
        (np.s_[0:8:2, :6], a),
        (np.s_[1:8:2, :6], b),
        (np.s_[2:4, 5, 1:6], c[1:3, 2, ::2]),
        (np.s_[8, 3:], c[3, 2:]),
    ]
    write_virtual(ferry, (10, 7, 10), dtype, mappings, fillvalue=7)
    assert_array_equal(
        ferry.run(copy_job("x"), "--memory", "1KiB", ranks=2)["x_"], ferry.read("in.h5")["x"], strict=True
    )


def test_300_files_with_128_descriptors(ferry):
    x = np.random.default_rng(1).integers(1, 99, (300, 4, 5))
    for i, frame in enumerate(x):
        ferry.data(f"part{i}.h5", x=frame, options={"compression": "gzip"} if i % 2 else {})
    limited = {"prefix": ["prlimit", "--nofile=128"], "ranks": 2}
    stacked = copy_job("x", "stack: t").replace("in.h5", "part*.h5")
    assert_array_equal(ferry.run(stacked, **limited)["x_"], x)
    mappings = [(i, h5py.VirtualSource(f"part{i}.h5", "x", (4, 5))) for i in range(300)]
    write_virtual(ferry, x.shape, "i8", mappings)
    assert_array_equal(ferry.run(copy_job("x"), **limited)["x_"], x)
    write_virtual(ferry, x.shape, "i4", mappings)
    assert "raise 'ulimit -n'" in ferry.error(copy_job("x"), **limited)


def write_netcdf(path, raw, times=None, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createDimension("station", raw.shape[1])
        variable = file.createVariable(
            "x", raw.dtype, ("time", "station"), fill_value=attributes.pop("_FillValue", False)
        )
        variable.set_auto_maskandscale(False)
        variable.setncatts(attributes)
        variable[:] = raw
        if times is not None:
            file.createVariable("time", "f8", ("time",))[:] = times
            file["time"].units = "days since 2000-01-01"


def as_netcdf4_reads(path, name="x"):
    with netCDF4.Dataset(path) as file:
        return file[name][:].astype("f8").filled(np.nan)


@pytest.mark.parametrize("unsigned", ["true", "false", None])
@pytest.mark.parametrize(
    "more", [{}, {"_FillValue": np.int8(-1), "scale_factor": np.float32(0.5)}], ids=["plain", "packed"]
)
def test_unsigned_bytes_read_as_netcdf4_gives(ferry, unsigned, more):
    raw = np.array([[-128, -100, -1, 0, 127]], "i1")
    write_netcdf(ferry.folder / "in.h5", raw, **more, **({"_Unsigned": unsigned} if unsigned else {}))
    assert_array_equal(ferry.run(copy_job("x"))["x_"], as_netcdf4_reads(ferry.folder / "in.h5"))
    assert_array_equal(ferry.run(copy_job("x", "unpack: false"))["x_"], raw, strict=True)


def test_a_real_packed_file(ferry):
    path = sample("tmmx_20190121.nc")
    ferry.run(copy_job(["air_temperature"], "unpack: true, slice: {lat: '10:300:7'}").replace("in.h5", str(path)))
    with xarray.open_dataset(ferry.folder / "out.h5", engine="netcdf4") as out, xarray.open_dataset(path) as original:
        assert_allclose(out["air_temperature_"], as_netcdf4_reads(path, "air_temperature")[10:300:7])
        assert out["air_temperature_"].dims == ("lat", "lon")
        assert_array_equal(out["lat"], original["lat"][10:300:7])
        assert out["lat"].attrs["units"] == original["lat"].attrs["units"]


def test_files_are_joined_in_natural_order_and_unpacked_one_by_one(ferry):
    paths = [ferry.folder / f"day{i}.nc" for i in (2, 9, 10)]
    for i, path in enumerate(paths):
        raw = np.arange(3 * (i + 1), dtype="i2").reshape(-1, 3)
        write_netcdf(
            path,
            raw,
            10 * i + np.arange(i + 1),
            scale_factor=0.1 + i,
            add_offset=5.0 * i,
            missing_value=np.int16(i),
            units="K",
        )
    job = copy_job("x", "concat: time, unpack: true").replace("in.h5", "day*.nc")
    out = ferry.run(job, ranks=2)
    assert_allclose(out["x_"], np.concatenate([as_netcdf4_reads(path) for path in paths]))
    assert_array_equal(out["time"], [0, 10, 11, 20, 21, 22])

    assert "leave 'unpack: false' out" in ferry.error(job.replace("unpack: true", "unpack: false"))
    assert "'day9.nc' has the shape (2, 3), but 'day2.nc' has (1, 3)" in ferry.error(
        job.replace("concat: time", "stack: day")
    )
    assert "no file matches 'night*.nc'" in ferry.error(job.replace("day*", "night*"))
    write_netcdf(paths[1], np.ones((1, 3), "i2"), [10], units="degC")
    assert "'day9.nc' has the units 'degC', but 'day2.nc' has 'K'" in ferry.error(job)


def test_a_condition_picks_frames(ferry):
    random = np.random.default_rng(2)
    data, key, time = random.integers(0, 99, (40, 6, 5)), random.integers(0, 3, 40), np.arange(40, dtype="f4") / 10
    job = """
        params: {flat: 1}
        inputs:
          key: {file: in.h5, dims: [angle]}
          time: {file: in.h5}
          proj: {file: in.h5, dataset: data, dims: [angle, h, w], slice: {angle: key == 0, h: -1}}
          flats: {file: in.h5, dataset: data, dims: [f, h2, w], slice: {f: (key == flat) & ~(time <= 1.1)}}
          none: {file: in.h5, dataset: data, dims: [g, h2, w], slice: {g: key > 5}}
        outputs: {a: {file: out.h5}, b: {file: out.h5}, c: {file: out.h5}}
        steps: [compute: a = proj, compute: b = flats, compute: c = none]
    """
    key[11] = 1
    ferry.data(data=data, key=key, time=time, options={"compression": "gzip", "chunks": True})
    out = ferry.run(job, "--tile", "angle=3,f=2", ranks=2)
    assert_array_equal(out["a"], data[key == 0, -1])
    assert_array_equal(out["b"], data[(key == 1) & ~(time <= 1.1)])
    assert out["c"].shape == (0, 6, 5)
    assert "the index 6 is outside 'h'" in ferry.error(job.replace("h: -1", "h: 6"))
    assert "did you mean 'key'?" in ferry.error(job.replace("key > 5", "kye > 5"))


@pytest.mark.parametrize("how", ["concat: time", "stack: day"])
def test_joined_files_must_have_their_dims_in_one_order(ferry, how):
    x = np.arange(18).reshape(2, 3, 3)
    for name, dims in {"first": "a b", "swapped": "b a", "renamed": "a c"}.items():
        xarray.DataArray(x, dims=["time", *dims.split()], name="x").to_netcdf(ferry.folder / f"{name}.nc")

    def job(other, more=""):
        return copy_job("x", how + more).replace("in.h5", f"[first.nc, {other}.nc]")

    for more in ("", ", dims: [time, h, w]"):
        assert "'swapped.nc' has the dims [time, b, a], but 'first.nc' has [time, a, b]" in ferry.error(
            job("swapped", more)
        )
    assert "has the dims [time, a, c]" in ferry.error(job("renamed"))
    expected = np.stack([x, x]) if "stack" in how else np.concatenate([x, x])
    assert_array_equal(ferry.run(job("renamed", ", dims: [time, h, w]"))["x_"], expected)


def test_unpacking_keeps_complex_values_and_unsigned_types_and_refuses_text(ferry):
    parts = [np.array([1 + 2j], "c8"), np.array([0.1 - 0.3j]), np.array([5], "f4")]
    for i, part in enumerate(parts):
        ferry.data(f"part{i}.h5", x=part)
    joined = copy_job("x", "dims: [n], concat: n, unpack: true").replace("in.h5", "part*.h5")
    assert_array_equal(ferry.run(joined)["x_"], np.concatenate(parts), strict=True)

    raw, job = np.array([[1, 200, 254]], "u1"), copy_job("x", "unpack: true")
    write_netcdf(ferry.folder / "in.h5", raw, _Unsigned="false")
    assert_array_equal(ferry.run(job)["x_"], as_netcdf4_reads(ferry.folder / "in.h5"))
    write_netcdf(ferry.folder / "in.h5", raw, scale_factor="0.5")
    assert "scale_factor='0.5', which is text" in ferry.error(job)
    assert_array_equal(ferry.run(job.replace("true", "false"))["x_"], raw)


def test_conditions_round_and_wrap_as_numpy_does(ferry):
    real = np.array([0.1, 0.2, 0.3, 0.7, np.inf, np.nan])
    columns = {"key": np.array([0, 1, 2, 3, 200, 0], "u1"), "h": real.astype("f2"), "f": real.astype("f4"), "d": real}
    conditions = [
        "~(key == 0 or key == 1)",
        "~(key and listed)",
        "f > d + 0",
        "h == 0.1",
        "f * 3 == 0.3",
        "f + h > 1 / 5",
        "key - 1 < 2",
        "int64(key) - 1 < 2",
        "~key > 253",
        "key / 3 == 1 / 3",
        "key > -1",
        "sqrt(key) == 1.414",
        "~isfinite(f) & ~isinf(d)",
        "listed == 1",
    ]
    ferry.data(x=np.arange(6), **columns)
    job = "inputs:\n  listed: {values: [1, 0, 1, 0, 1, 1], dims: [n0]}\n"
    job += "".join(f"  {name}: {{file: in.h5}}\n" for name in columns)
    for i, condition in enumerate(conditions):
        job += f"  x{i}: {{file: in.h5, dataset: x, dims: [n{i}], slice: {{n{i}: '{condition}'}}}}\n"
    job += "outputs:\n" + "".join(f"  y{i}: {{file: out.h5, like: x{i}, init: x{i}}}\n" for i in range(len(conditions)))
    out = ferry.run(job)
    names = vars(np) | columns | {"listed": np.array([1, 0, 1, 0, 1, 1])}
    spelled = ["~((key == 0) | (key == 1))", "~logical_and(key, listed)", *conditions[2:]]
    for i, condition in enumerate(spelled):
        assert_array_equal(out[f"y{i}"], np.flatnonzero(eval(condition, names)), condition)
    assert "300 does not fit uint8" in ferry.error(job.replace("key - 1", "key - 300"))


@pytest.mark.parametrize("condition", ["lat == 4", "lat > 2"])
def test_a_selector_needs_the_same_slice_to_meet_what_it_picked(ferry, condition):
    x = xarray.DataArray(np.arange(9.0).reshape(3, 3), {"lat": [2, 4, 6]}, ("lat", "lon"), "x")
    x.to_netcdf(ferry.folder / "in.h5")
    job = f"""
        inputs: {{x: {{file: in.h5, slice: &s {{lat: {condition}}}}}, lat: {{file: in.h5}}}}
        outputs: {{y: {{file: out.h5}}}}
        steps: [compute: y = x * lat]
    """
    assert "'lat' is in a slice's condition but is not sliced itself" in ferry.error(job)
    assert_array_equal(ferry.run(job.replace("x * lat", "2 * lat"))["y"], 2 * x.lat)
    out = ferry.run(job.replace("lat: {file: in.h5", "lat: {file: in.h5, slice: *s"))
    assert_array_equal(out["y"], (x * x.lat).rename("y").query(lat=condition))
