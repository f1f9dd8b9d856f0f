"""For a netCDF file the reference is netCDF4."""

import itertools
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TYPES = "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split()


def read(ferry, paths, more=""):
    """What ferry reads of each variable, and its warnings."""
    inputs = "".join(f"\n  v{i}: {{file: in.nc, dataset: {path}, {more}}}" for i, path in enumerate(paths))
    outputs = "".join(f"\n  z{i}: {{file: out.h5, like: v{i}, init: v{i}}}" for i in range(len(paths)))
    ferry.text("job.yaml", f"inputs:{inputs}\noutputs:{outputs}")
    said = ferry.call("run", "job.yaml", "--overwrite").stderr
    out = ferry.read()
    return [out[f"z{i}"] for i in range(len(paths))], said


def reference(ferry, path, masks=True):
    with netCDF4.Dataset(ferry.folder / "in.nc") as file, warnings.catch_warnings(action="ignore"):
        file.set_auto_maskandscale(masks)
        return np.ma.filled(file[path][:].astype("f8"), np.nan) if masks else file[path][:]


def test_a_variable_shorter_than_its_unlimited_dims_is_padded(ferry):
    with netCDF4.Dataset(ferry.folder / "in.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("step", None)
        file.createDimension("n", 2)
        file.createVariable("time", "f8", ("time",))[:2] = [5, 6]
        group = file.createGroup("sub")
        group.createVariable("longest", "i1", ("step", "time"))[:3, :4] = 1
        for dtype in TYPES:
            file.createVariable(dtype, dtype, ("time", "n"))[:1] = [[7, 8]]
        file.createVariable("own", "i2", ("time", "n"), fill_value=-9, zlib=True)[:3] = 4
        file.createVariable("inner", "i2", ("n", "time"), fill_value=-9)[:, :3] = [[1, 2, 3], [4, 5, 6]]
        file.createVariable("unfilled", "f4", ("time",), fill_value=False)[:1] = 3
        file.createVariable("empty", "f4", ("time", "step"))
    names = [*TYPES, "time", "own", "unfilled", "empty", "sub/longest"]
    values, said = read(ferry, names, "unpack: false")
    for name, value in zip(names, values, strict=True):
        assert_array_equal(value, reference(ferry, name, masks=False), name, strict=True)
    assert "'/own' in 'in.nc' has values only for (3, 2) of its (4, 2), and the rest is read as -9" in said
    # libnetcdf 4.10 itself misplaces the rows of a variable that is short along a later axis.
    assert_array_equal(read(ferry, ["inner"], "unpack: false")[0][0], [[1, 2, 3, -9], [4, 5, 6, -9]])
    floats = ["f4", "f8", "own", "empty"]
    values, said = read(ferry, floats)
    for name, value in zip(floats, values, strict=True):
        assert_array_equal(value, reference(ferry, name), name)
    assert said.count("warning") == 1 and "'/time' in 'in.nc' has values only for (2) of its (4)" in said


def test_a_placeholder_for_a_dim_is_never_data(ferry):
    with netCDF4.Dataset(ferry.folder / "in.nc", "w") as file:
        for group in (file, file.createGroup("sub")):
            group.createDimension("lev", 2)
            group.createDimension("x", 3)
            group.createVariable("x", "i4", ("lev", "x"))[:] = [[1, 2, 3], [4, 5, len(group.path)]]
    for path, value in zip(("x", "sub/x"), read(ferry, ["x", "sub/x"])[0], strict=True):
        assert_array_equal(value, reference(ferry, path))
    job = "inputs: {lev: {file: in.nc}}\noutputs: {z: {file: other.h5}}\nsteps: [compute: z = lev]"
    assert "'/lev' in 'in.nc' only stands for a netCDF dim, and has no values" in ferry.error(job)
    starter = ferry.call("init", "in.nc").stdout
    assert starter.count("dataset:") == 2 and "Left out" not in starter


MARKS = {
    "none": {},
    "range": {"valid_range": [2, 100]},
    "min": {"valid_min": 2},
    "max": {"valid_max": 100},
    "min_max": {"valid_min": 2, "valid_max": 100},
    "missing": {"missing_value": [1, 101]},
    "fill": {"_FillValue": 100},
}


@pytest.mark.parametrize("dtype", TYPES)
def test_every_way_to_mark_missing_data(ferry, dtype):
    names = []
    with netCDF4.Dataset(ferry.folder / "in.nc", "w") as file:
        file.createDimension("n", 8)
        for mark, scaled, unsigned, filled in itertools.product(MARKS, (0, 1), (0, 1), (0, 1)):
            if (unsigned and dtype[0] != "i") or (mark == "fill" and not filled):
                continue
            attributes = {name: np.array(value, dtype) for name, value in MARKS[mark].items()}
            fill = attributes.pop("_FillValue", None) if filled else False
            names.append(f"{mark}_{scaled}{unsigned}{filled}")
            variable = file.createVariable(names[-1], dtype, ("n",), fill_value=fill)
            variable[:] = np.array(
                [0, 1, 2, 100, 101, 127, -3 if dtype[0] != "u" else 3, netCDF4.default_fillvals[dtype]], dtype
            )
            variable.setncatts(
                attributes
                | ({"scale_factor": 0.5, "add_offset": 3.0} if scaled else {})
                | ({"_Unsigned": "true"} if unsigned else {})
            )
    values, said = read(ferry, names)
    assert said == ""
    for name, value in zip(names, values, strict=True):
        if name.startswith("none_0") and dtype[0] != "f":  # The default fill value does not make floats of integers.
            assert_array_equal(value, reference(ferry, name, masks=False).view(value.dtype), name)
            assert value.dtype.kind == ("u" if name[-2] == "1" else dtype[0])
        elif value.dtype.kind != "f":  # Its 64-bit integers are large, so the copy has a mark in place of NaN.
            with h5py.File(ferry.folder / "out.h5") as out:
                valid = value != out[f"z{names.index(name)}"].attrs["_FillValue"]
            assert_array_equal(valid, ~np.isnan(reference(ferry, name)), name)
            assert_array_equal(value[valid], reference(ferry, name, masks=False).view(value.dtype)[valid], name)
        else:
            assert_allclose(value, reference(ferry, name), rtol=1e-7, err_msg=name)


def plain(ferry, values, **attributes):
    with h5py.File(ferry.folder / "in.nc", "w") as file:
        file["x"] = values
        file["x"].attrs.update(attributes)
    [value], said = read(ferry, ["x"])
    return value, said


def test_the_default_fill_value_is_data_in_a_plain_hdf5_file(ferry):
    values = np.float32([-0.0, netCDF4.default_fillvals["f4"]])
    assert plain(ferry, values)[0].tobytes() == values.tobytes()


def test_a_range_that_holds_every_value_leaves_integers(ferry):
    assert_array_equal(plain(ferry, np.uint8([0, 255]), valid_range=[0, 255])[0], np.uint8([0, 255]), strict=True)


@pytest.mark.parametrize(
    ("dtype", "attributes", "missing"),
    [
        ("f4", {"missing_value": np.bytes_("-99.9")}, [1]),
        ("f4", {"missing_value": "-99.9, 7"}, [1, 3]),
        ("f4", {"valid_max": 0.1}, [3]),
        ("f4", {"valid_range": "0 5"}, [1, 3]),
        ("i2", {"valid_min": 0.5}, [0, 1, 2]),
        ("i2", {"valid_min": 1e9}, [0, 1, 2, 3]),
        ("i2", {"_FillValue": 7.0}, [3]),
        ("f4", {"missing_value": "7.f"}, [3]),
        ("i2", {"_FillValue": np.uint16(2**16 - 99)}, [1]),
        ("i2", {"scale_factor": 0.1, "missing_value": -9.9}, [1]),
        ("c8", {"scale_factor": 2.0, "_FillValue": np.complex64(7)}, [3]),
        ("i2", {"scale_factor": [1.0, 1.0], "missing_value": 7}, [3]),
    ],
)
def test_an_odd_attribute_is_honoured(ferry, dtype, attributes, missing):
    value, said = plain(ferry, np.array([0, -99.9, 0.1, 7]).astype(dtype), **attributes)
    assert (np.flatnonzero(np.isnan(value)).tolist(), said) == (missing, "")


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("f4", {"missing_value": "n/a"}),
        ("f4", {"missing_value": h5py.Empty("f4")}),
        ("f4", {"_FillValue": np.True_}),
        ("i2", {"missing_value": 1e20}),
    ],
)
def test_a_mark_that_no_value_can_equal_is_named_in_a_warning(ferry, dtype, attributes):
    value, said = plain(ferry, np.array([1, 2, 7], dtype), **attributes)
    assert_array_equal(value, np.array([1, 2, 7]))
    assert f"'/x' in 'in.nc': its attribute {list(attributes)[-1]} marks nothing" in said


@pytest.mark.parametrize(
    "attributes",
    [
        {"scale_factor": [0.5, 2.0]},
        {"scale_factor": h5py.Empty("f4")},
        {"scale_factor": 1 + 2j},
        {"valid_range": [1, 2, 3]},
        {"valid_range": [9, 0]},
        {"valid_range": [0, 9], "valid_max": 1},
        {"missing_value": "below 0"},
        {"_Unsigned": 1},
    ],
)
def test_an_attribute_that_could_only_be_guessed_at_is_refused(ferry, attributes):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file["x"] = [1, 2]
        file["x"].attrs.update(attributes)
    job = "inputs: {x: {file: in.h5}}\noutputs: {z: {file: out.h5, like: x, init: x}}"
    assert f"cannot unpack '/x' in 'in.h5' with {next(iter(attributes))}" in ferry.error(job)


def test_files_with_valid_ranges_of_their_own_can_be_joined_raw(ferry):
    for i in (1, 2):
        with h5py.File(ferry.folder / f"{i}.h5", "w") as file:
            file["x"] = [float(i)]
            file["x"].attrs["valid_max"] = i
    job = (
        "inputs: {x: {file: '?.h5', dims: n, concat: n, unpack: false}}\noutputs: {z: {file: out.h5, like: x, init: x}}"
    )
    assert_array_equal(ferry.run(job)["z"], [1, 2])
