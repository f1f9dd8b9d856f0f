"""Joined files and held files, from Python."""

import h5py
import numpy as np
import pytest
import xarray as xr

from package import ferry, in_own_folder  # noqa: F401


def test_a_dataset_is_joined_by_time_and_longitude_or_else_by_position():
    lon = ("lon", np.arange(0, 360, 90), {"units": "degrees_east"})
    whole = xr.Dataset({"v": (("time", "lon"), np.arange(12.0).reshape(3, 4))}, {"time": [10, 40, 70], "lon": lon})
    whole.coords["number"] = whole.v
    parts = {"jan": whole.isel(time=[0]), "feb": whole.isel(time=[1]), "mar": whole.isel(time=[2])}
    parts["mar"] = parts["mar"].roll(lon=2, roll_coords=True).assign_coords(lon=whole.lon.copy(data=whole.lon - 180))
    for name, part in parts.items():
        part.to_netcdf(f"{name}.nc")
    xr.testing.assert_equal(ferry.open_dataset("*.nc", concat="time").compute(), whole)
    by_name = xr.concat([parts[name] for name in sorted(parts)], "time", join="override")
    xr.testing.assert_equal(ferry.open_dataset("*.nc", concat="time", align="position").compute(), by_name)
    np.testing.assert_array_equal(ferry.open("*.nc", "v", concat="time", align="position"), by_name.v)
    parts["jan"].to_netcdf("copy.nc")
    with pytest.raises(ferry.Error, match="overlap along 'time'"):
        ferry.open_dataset("*.nc", concat="time")


def test_a_file_that_this_process_writes_is_refused_until_it_is_closed():
    with h5py.File("a.h5", "w") as file:
        file["x"] = [1, 2]
        file.flush()
        with pytest.raises(ferry.Error, match="is still open for writing"):
            ferry.open("a.h5", "x")
    with h5py.File("a.h5"):
        assert np.asarray(ferry.open("a.h5", "x")).tolist() == [1, 2]
