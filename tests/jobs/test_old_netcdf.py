"""netCDF-4 files without the attributes that libnetcdf has written since 4.4, and HDF5 files that only look alike."""

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

FILL = netCDF4.default_fillvals["f4"]


def age(path):
    def strip(_, item):
        for name in {"_NCProperties", "_Netcdf4Dimid", "_Netcdf4Coordinates"} & set(item.attrs):
            del item.attrs[name]

    with h5py.File(path, "a") as file:
        strip("", file)
        file.visititems(strip)


def read(ferry, name, keys=""):
    job = f"inputs: {{x: {{file: in.nc, dataset: {name}, {keys}}}}}\noutputs: {{y: {{file: out.h5}}}}"
    return ferry.run(job + "\nsteps: [compute: y = x]")["y"]


@pytest.mark.parametrize("model", ["NETCDF4", "NETCDF4_CLASSIC"])
@pytest.mark.parametrize("has_coordinates", [False, True])
def test_an_old_file_reads_as_in_netcdf4(ferry, model, has_coordinates):
    with netCDF4.Dataset(ferry.folder / "in.nc", "w", format=model) as file:
        for dim, size in {"n": 4, "time": None}.items():
            file.createDimension(dim, size)
            if has_coordinates:
                file.createVariable(dim, "f8", dim)[:] = range(4)
        file.createVariable("long", "f8", "time")[:] = range(4)
        file.createVariable("floats", "f4", "n")[:2] = [1, 2]
        file.createVariable("scalar", "f8")
        file.createVariable("short", "i2", "time", fill_value=-5)[:1] = 7
        file.createVariable("packed", "i2", "n").scale_factor = 0.5
        file["packed"][1] = 3
        names = ["floats", "scalar", "short", "packed"]
        if model == "NETCDF4":
            file.createGroup("g").createVariable("inner", "f4", ("time", "n"))[0, 1] = 2
            names.append("g/inner")
    with netCDF4.Dataset(ferry.folder / "in.nc") as file:
        wanted = {name: np.ma.filled(file[name][...].astype("f8"), np.nan) for name in names}
    age(ferry.folder / "in.nc")
    for name in names:
        assert np.isnan(wanted[name]).any()
        assert_array_equal(read(ferry, name), wanted[name], name)


@pytest.mark.parametrize("sign", ["bare dim", "conventions", "fill value"])
def test_other_writers_files_are_known_by_one_sign(ferry, sign):
    """As h5netcdf once wrote them, and as h5repack leaves them."""
    with h5py.File(ferry.folder / "in.nc", "w") as file:
        file["n"] = [0.0, 1]
        file["n"].make_scale("This is a netCDF dimension but not a netCDF variable." if sign == "bare dim" else "n")
        x = file.create_dataset("x", data=np.array([1, FILL], "f4"), fillvalue=FILL if sign == "fill value" else None)
        x.dims[0].attach_scale(file["n"])
        if sign == "conventions":
            file.attrs["Conventions"] = "CF-1.6"
    assert_array_equal(read(ferry, "x"), [1, np.nan])


@pytest.mark.parametrize("has_scales", [False, True])
@pytest.mark.parametrize("track_order", [False, True])
def test_plain_hdf5_reads_as_in_h5py(ferry, has_scales, track_order):
    with h5py.File(ferry.folder / "in.nc", "w", track_order=track_order) as file:
        for name, values in {"n": [0.0, 1, 2], "x": np.array([1, FILL], "f4")}.items():
            file.create_dataset(name, data=values, maxshape=(None,), track_order=track_order)
        file.create_dataset("scalar", data=FILL, track_order=track_order)
        if has_scales:
            file["n"].make_scale("n")
            file["x"].dims[0].attach_scale(file["n"])
    assert_array_equal(read(ferry, "x"), np.array([1, FILL], "f4"))
    assert read(ferry, "scalar") == FILL


def test_ferrys_own_hdf5_is_no_netcdf(ferry):
    ferry.data(x=[1, FILL])
    ferry.run("inputs: {x: {file: in.h5, dims: [n]}}\noutputs: {y: {file: out.h5}}\nsteps: [compute: y = x]")
    (ferry.folder / "out.h5").rename(ferry.folder / "in.nc")
    assert_array_equal(read(ferry, "y"), [1, FILL])
