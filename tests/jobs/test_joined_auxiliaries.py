"""The auxiliary variables of many joined files are compared in all, and survive a kill."""

import signal

import netCDF4
import numpy as np
import pytest

from test_auxiliaries import globe, job, load, ocean, run


def test_one_odd_file_among_many_large_grids_is_refused(ferry):
    lat = np.repeat(np.linspace(-80, 80, 1024), 1024).reshape(1024, 1024)
    for number in range(20):
        with netCDF4.Dataset(ferry.folder / f"a{number:02}.nc", "w") as file:
            for dim in "ji":
                file.createDimension(dim, 1024)
            file.createVariable("tas", "f4", ("j", "i"), zlib=True).coordinates = "lat"
            file.createVariable("lat", "f8", ("j", "i"), zlib=True, complevel=1)[:] = lat + (number == 4) * (lat > 79)
    assert "'a00.nc' and 'a04.nc' differ in 'lat'" in ferry.error(job("stack: member", "max(tas)", "a*.nc"))


@pytest.mark.parametrize("ranks", [0, 2])
def test_one_odd_file_among_many_keeps_its_scalar_and_drops_the_mapping(ferry, ranks):
    heights = [10.0 if number == 4 else 2.0 for number in range(20)]
    for number, height in enumerate(heights):
        crs = ((), 0, {"grid_mapping_name": "latitude_longitude", "earth_radius": 6e6 + height})
        given = globe().assign_coords(height=height).assign(crs=crs)
        given.tas.attrs["grid_mapping"] = "crs"
        given.to_netcdf(ferry.folder / f"a{number:02}.nc")
    run(ferry, job("stack: member", file="a*.nc"), ranks=ranks)
    assert load(ferry).height.values.tolist() == heights
    assert "crs" not in load(ferry).variables


@pytest.mark.parametrize("name", ["area", "lat_bnds"])
def test_one_odd_file_among_many_drops_the_measure_or_the_bounds(ferry, name):
    for number in range(20):
        given = ocean(2000 + number)
        given[name] += number == 4
        given.to_netcdf(ferry.folder / f"a{number:02}.nc")
    run(ferry, job("concat: time", file="a*.nc"))
    assert {"area", "lat_bnds", "lon_bnds"} - set(load(ferry).variables) == {name}


@pytest.mark.parametrize("keys", ["", ", compression: gzip"])
def test_kills_of_a_packed_record_variable_with_coordinates_resume_bit_for_bit(ferry, faults, keys):
    for year in range(2000, 2004):
        given = ocean(year).assign_coords(region=("j", list("abcd")))
        given.tas.attrs["coordinates"] += " region"
        given.tas[1, 2] = np.nan
        given.to_netcdf(ferry.folder / f"a{year}.nc", unlimited_dims="time")
    packing = f"attrs_from: tas, dtype: int16, attrs: {{scale_factor: 0.001}}{keys}"
    ferry.text("job.yaml", job("concat: time", file="a*.nc", keys=packing) + "tile: {time: 2}")
    out = ferry.folder / "out.nc"

    def contents():
        """With compression, where the chunks lie depends on the checkpoints."""
        with netCDF4.Dataset(out) as file:
            file.set_auto_maskandscale(False)
            assert file.dimensions["time"].isunlimited() and file["y"].dtype == np.int16
            found = {name: (v[...].tolist(), repr(v.__dict__)) for name, v in file.variables.items()}
        assert {"lat_bnds", "time_bnds", "area", "depth", "region"} < set(found)
        return found if keys else out.read_bytes()

    env = {"LD_PRELOAD": faults, "FAULT_LOG": "calls", "FERRY_CHECKPOINT_SECONDS": "0"}
    ferry.call("run", "job.yaml", "--threads", 1, env=env)
    calls = len((ferry.folder / "calls").read_text().splitlines())
    whole = contents()
    resumed = 0
    for at in np.linspace(2, calls - 2, 8, dtype=int):
        out.unlink()
        kill = {"FAULT_HOW": "kill", "FAULT_AT": str(at)}
        ferry.call("run", "job.yaml", "--threads", 1, env=env | kill, status=-signal.SIGKILL)
        ferry.call("run", "job.yaml", "--report", "report.json", ranks=2 if at % 2 else 0)
        resumed += ferry.report().get("tiles_resumed", 0)
        assert contents() == whole, at
    assert resumed > 0
