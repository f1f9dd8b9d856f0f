"""What says where an input's values lie reaches its outputs, as xarray, CDO and GDAL read it."""

import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr

NAMING = (
    "coordinates",
    "grid_mapping",
    "bounds",
    "climatology",
    "cell_measures",
    "ancillary_variables",
    "formula_terms",
)


def cdo(ferry, *words):
    return subprocess.run(["cdo", "-s", *words], cwd=ferry.folder, text=True, capture_output=True, check=True).stdout


def load(ferry, name="out.nc", **options):
    return xr.load_dataset(ferry.folder / name, decode_coords="all", **options)


def job(more="", formula="tas", file="in.nc", out="out.nc", keys=""):
    return f"""
        inputs:
          tas: {{file: {file}, {more}}}
        outputs:
          y: {{file: {out}, {keys}}}
        steps:
          - compute: y = {formula}
        """


def run(ferry, text, **options):
    ferry.text("job.yaml", text)
    return ferry.call("run", "job.yaml", "--overwrite", **options)


def assert_nothing_dangles(path):
    with netCDF4.Dataset(path) as file:
        for variable in file.variables.values():
            for key in set(NAMING) & set(variable.ncattrs()):
                names = [word for word in variable.getncattr(key).split() if not word.endswith(":")]
                assert names and set(names) <= set(file.variables), (variable.name, key, names)


def ocean(year=2000, shift=0.0):
    """A curvilinear grid with corners and areas, a scalar depth, and months with bounds."""
    j, i = np.mgrid[:4, :6].astype(float)
    lat, lon = 10 * j + i + shift, 20 * i + j
    corners = np.array([[-5, -5, 5, 5], [-10, 10, 10, -10]])
    days = 30.0 * np.arange(4)
    times = {"units": f"days since {year}-01-01", "calendar": "360_day", "bounds": "time_bnds"}
    names = {"coordinates": "lat lon depth", "cell_measures": "area: area", "units": "K"}
    return xr.Dataset(
        {
            "tas": (("time", "j", "i"), np.random.default_rng(year).random((3, 4, 6)), names),
            "lat": (("j", "i"), lat, {"units": "degrees_north", "bounds": "lat_bnds"}),
            "lon": (("j", "i"), lon, {"units": "degrees_east", "bounds": "lon_bnds"}),
            "lat_bnds": (("j", "i", "nv"), lat[..., None] + corners[0]),
            "lon_bnds": (("j", "i", "nv"), lon[..., None] + corners[1]),
            "area": (("j", "i"), 1 + j + i, {"units": "m2"}),
            "depth": ((), 5.0, {"units": "m", "positive": "down", "standard_name": "depth"}),
            "time_bnds": (("time", "bnds"), np.c_[days[:-1], days[1:]]),
        },
        {"time": ("time", days[:-1] + 15, times)},
    )


def globe():
    lat, lon = np.arange(-75.0, 90, 30), np.arange(0.0, 360, 30)
    return xr.Dataset(
        {
            "tas": (("lat", "lon"), np.random.default_rng(0).random((6, 12)), {"actual_range": [0.0, 1.0]}),
            "lat_bnds": (("lat", "bnds"), lat[:, None] + [-15, 15]),
            "lon_bnds": (("lon", "bnds"), lon[:, None] + [-15, 15]),
        },
        {
            "lat": ("lat", lat, {"units": "degrees_north", "bounds": "lat_bnds", "actual_range": [-75.0, 75.0]}),
            "lon": ("lon", lon, {"units": "degrees_east", "bounds": "lon_bnds"}),
        },
        {"geospatial_lat_min": -90.0, "time_coverage_start": "2000", "title": "Globe"},
    )


def assert_same_coordinates(found, expected):
    assert set(found.coords) == set(expected.coords)
    for name, variable in expected.coords.variables.items():
        xr.testing.assert_equal(found[name].variable, variable)


@pytest.mark.parametrize(
    "file, out, ranks",
    [("in.nc", "out.nc", 0), ("in3.nc", "out.nc", 2), ("in.zarr", "out.zarr", 2), ("in.nc", "out.h5", 0)],
)
def test_a_slice_keeps_the_coordinates_that_xarray_keeps(ferry, file, out, ranks):
    if file.endswith(".zarr"):
        ocean().to_zarr(ferry.folder / file, consolidated=False)
    else:
        ocean().to_netcdf(ferry.folder / file, format="NETCDF3_64BIT" if "3" in file else "NETCDF4")
    text = job("slice: {time: 1, j: '::-2', i: index(i) % 3 > 0}", "tas - 273", file, out)
    run(ferry, text, ranks=ranks)
    assert_same_coordinates(load(ferry, out), load(ferry, file).isel(time=1, j=[3, 1], i=[1, 2, 4, 5]))
    assert "up to date" in ferry.call("run", "job.yaml").stdout


def test_cdo_finds_the_inputs_curvilinear_grid(ferry):
    ocean().to_netcdf(ferry.folder / "in.nc")
    run(ferry, job())
    assert "curvilinear" in cdo(ferry, "griddes", "out.nc")
    for words in (["griddes"], ["zaxisdes"], ["outputf,%.12g", "-fldmean"]):
        assert cdo(ferry, *words, "out.nc") == cdo(ferry, *words, "in.nc")


@pytest.mark.parametrize(
    "formula, kept, picks",
    [
        ("mean(tas, time)", "lat lon lat_bnds lon_bnds area depth", {}),
        ("mean(tas, j, i)", "time time_bnds depth", {}),
        (
            "flip(tas, j, time)",
            "lat lon lat_bnds lon_bnds area depth time time_bnds",
            {"j": [3, 2, 1, 0], "time": [2, 1, 0]},
        ),
        ("take(tas, i=(index(i) * 5) % 6)", "time time_bnds depth", {}),
        ("mean(tas, i, block=2, into=k)", "time time_bnds depth", {}),
        ("mean(tas, j, i) + index(j) + index(i)", "time time_bnds depth lat lon lat_bnds lon_bnds area", {}),
    ],
)
def test_only_what_is_still_true_is_kept(ferry, formula, kept, picks):
    ocean().to_netcdf(ferry.folder / "in.nc")
    run(ferry, job(formula=formula, keys="attrs_from: tas"))
    whole = load(ferry, "in.nc").isel(picks)
    assert_same_coordinates(load(ferry), whole.drop_vars(set(whole.coords) - set(kept.split())))
    assert_nothing_dangles(ferry.folder / "out.nc")


def test_renamed_dims_rename_the_coordinates_and_the_cell_methods(ferry):
    given = ocean()
    given.tas.attrs["cell_methods"] = "area: mean time: maximum (interval: 1 hour)"
    given.to_netcdf(ferry.folder / "in.nc")
    run(ferry, job("dims: [t, row, column]", keys="attrs_from: tas"))
    assert_same_coordinates(load(ferry), load(ferry, "in.nc").rename(time="t", j="row", i="column"))
    assert load(ferry).y.cell_methods == "area: mean t: maximum (interval: 1 hour)"
    run(ferry, job(formula="min(tas, time)", keys="attrs_from: tas"))
    assert "cell_methods" not in load(ferry).y.attrs


def test_joined_files_convert_their_bounds_with_their_times(ferry):
    for year in range(2000, 2020):
        ocean(year).to_netcdf(ferry.folder / f"a{year}.nc")
    run(ferry, job("concat: time", file="a*.nc"), ranks=2)
    parts = [load(ferry, f"a{year}.nc") for year in range(2000, 2020)]
    assert_same_coordinates(load(ferry), xr.concat(parts, "time", coords="minimal", compat="equals", data_vars="all"))


def test_stacked_scalars_become_coordinates(ferry):
    for k in range(3):
        ocean(2000 + k).isel(time=k).assign(depth=1.0 + k).to_netcdf(ferry.folder / f"a{k}.nc")
        with netCDF4.Dataset(ferry.folder / f"a{k}.nc", "a") as file:
            file["tas"].coordinates = "lat lon depth time"
    run(ferry, job("stack: time", file="a*.nc"))
    parts = [load(ferry, f"a{k}.nc") for k in range(3)]
    assert_same_coordinates(load(ferry), xr.concat(parts, "time", coords="different", compat="equals", data_vars="all"))


def test_bounds_cross_the_seam_and_old_ranges_go(ferry):
    globe().to_netcdf(ferry.folder / "in.nc")
    run(ferry, job("sel: {lon: [300, 30], lat: [0, 50]}", keys="attrs_from: tas"))
    found = load(ferry)
    assert found.lon_bnds.values.tolist() == [[-75, -45], [-45, -15], [-15, 15], [15, 45]]
    assert found.lat_bnds.values.tolist() == [[0, 30], [30, 60]]
    assert not {"actual_range"} & {*found.y.attrs, *found.lat.attrs}
    assert "geospatial_lat_min" not in found.attrs
    assert (found.title, found.time_coverage_start) == ("Globe", "2000")
    with netCDF4.Dataset(ferry.folder / "out.nc") as file:
        assert "_FillValue" not in file["lat"].ncattrs() + file["lat_bnds"].ncattrs()
    run(ferry, job(keys="attrs_from: tas, attrs: {actual_range: [3, 4], standard_name: ''}"))
    found = load(ferry)
    assert (found.geospatial_lat_min, list(found.y.actual_range)) == (-90, [3, 4])
    assert "standard_name" not in found.y.attrs


def test_blocks_have_the_outer_bounds_of_their_cells(ferry):
    globe().to_netcdf(ferry.folder / "in.nc")
    run(ferry, job(formula="mean(flip(tas, lat), lat, lon, block=(2, 6), into=(row, column))"))
    found = load(ferry)
    assert found.row_bnds.values.tolist() == [[90, 30], [30, -30], [-30, -90]]
    assert found.column_bnds.values.tolist() == [[-15, 165], [165, 345]]


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC", "zarr2", "zarr3"])
def test_stations_keep_their_names(ferry, format):
    names = {
        "name": ("station", ["Oslo", "Tromsø", "Bergen"]),
        "lat": ("station", [59.9, 69.6, 60.4]),
        "land": "Norway",
    }
    given = xr.Dataset({"tas": ("station", [1.0, 2, 3])}, names)
    file, out = ("in.zarr", "out.zarr") if "zarr" in format else ("in.nc", "out.nc")
    if "zarr" in format:
        given.to_zarr(ferry.folder / file, zarr_format=int(format[-1]), consolidated=False)
    else:
        given.to_netcdf(ferry.folder / file, format=format)
    run(ferry, job("slice: {station: '1:'}", file=file, out=out))
    found = load(ferry, out)
    assert {key: value.values.tolist() for key, value in found.coords.items()} == {
        "name": ["Tromsø", "Bergen"],
        "lat": [69.6, 60.4],
        "land": "Norway",
    }


@pytest.mark.parametrize("mapping, kind", [("crs", "S1"), ("crs: x y", "i4")])
def test_gdal_and_cdo_find_the_projection(ferry, mapping, kind):
    crs = rasterio.crs.CRS.from_epsg(32633)
    with netCDF4.Dataset(ferry.folder / "in.nc", "w") as file:
        for name, values in (("y", 6e6 - 100 * np.arange(4)), ("x", 5e5 + 100 * np.arange(6))):
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].setncatts({"units": "m", "standard_name": f"projection_{name}_coordinate"})
        file.createVariable("crs", kind).setncatts(
            {
                "grid_mapping_name": "transverse_mercator",
                "crs_wkt": crs.to_wkt(),
                "GeoTransform": "499950 100 0 6000050 0 -100",
            }
        )
        file.createVariable("tas", "f4", ("y", "x"))[:] = 1
        file["tas"].grid_mapping = mapping
    text = job().replace("y:", "z:").replace("y =", "z =")
    run(ferry, text)
    assert load(ferry).z.encoding["grid_mapping"] == mapping
    assert "GeoTransform" in load(ferry).crs.attrs
    if mapping == "crs":
        assert cdo(ferry, "griddes", "out.nc") == cdo(ferry, "griddes", "in.nc")
    run(ferry, text.replace("in.nc, ", "in.nc, slice: {x: '2:'}"))
    assert "GeoTransform" not in load(ferry).crs.attrs
    with rasterio.open(f"netcdf:{ferry.folder / 'out.nc'}:z") as image:
        assert (image.crs, image.bounds.left) == (crs, 500150)


def two_inputs(formula, more=""):
    return f"""
        inputs:
          a: {{file: a.nc, dataset: tas}}
          b: {{file: b.nc, dataset: tas, {more}}}
        outputs:
          y: {{file: out.nc}}
        steps:
          - compute: y = {formula}
        """


def test_inputs_on_different_curvilinear_grids_are_refused(ferry):
    ocean().to_netcdf(ferry.folder / "a.nc")
    ocean(shift=0.5).rename(lat="nav_lat").pipe(
        lambda d: d.assign(tas=d.tas.assign_attrs(coordinates="nav_lat lon"))
    ).to_netcdf(ferry.folder / "b.nc")
    assert "'a' and 'b' differ in 'lat', with 0 and 0.5 at (0, 0)" in ferry.error(two_inputs("a - b"))
    run(ferry, two_inputs("a - b", "align: position"))
    assert not {"lat", "nav_lat"} & set(load(ferry).variables)
    run(ferry, two_inputs("a - mean(b, j, i)"))
    xr.testing.assert_equal(load(ferry).lat.variable, load(ferry, "a.nc").lat.variable)


def test_one_grid_may_be_rounded_and_transposed_and_scalars_may_conflict(ferry):
    given = ocean(shift=0.1)
    given.to_netcdf(ferry.folder / "a.nc")
    other = given.assign(depth=10.0, lon=given.lon.copy(data=given.lon - 360)).transpose("time", "i", "j", ...)
    other.to_netcdf(ferry.folder / "b.nc", encoding={"lat": {"dtype": "f4"}})
    run(ferry, two_inputs("a - b"))
    assert_same_coordinates(load(ferry), load(ferry, "a.nc").drop_vars("depth"))


def test_joined_files_on_different_grids_are_refused(ferry):
    for year in range(2000, 2020):
        ocean(year, shift=year == 2004).to_netcdf(ferry.folder / f"a{year}.nc")
    assert "'a2000.nc' and 'a2004.nc' differ in 'lat'" in ferry.error(job("concat: time", file="a*.nc"))
    run(ferry, job("concat: time, align: position", file="a*.nc"))
    assert "lat" not in load(ferry).variables


def test_outputs_of_one_file_keep_their_own_grids_and_an_output_wins(ferry):
    ocean().to_netcdf(ferry.folder / "a.nc")
    ocean(shift=1).to_netcdf(ferry.folder / "b.nc")
    text = """
        inputs:
          a: {file: a.nc, dataset: tas}
          b: {file: b.nc, dataset: tas}
        outputs:
          y: {file: out.nc}
          z: {file: out.nc}
          depth: {file: out.nc}
        steps:
          - compute: y = a
          - compute: z = b
          - compute: depth = 7
        """
    run(ferry, text)
    with netCDF4.Dataset(ferry.folder / "out.nc") as file:
        assert (file["y"].coordinates, file["z"].coordinates) == ("lat lon depth", "lat_2 lon depth")
        assert file["depth"][()] == 7
        assert np.array_equal(file[file["lat_2"].bounds][:], ocean(shift=1).lat_bnds)


def test_an_input_that_is_reordered_takes_its_coordinates_along(ferry):
    globe().drop_vars(["lat_bnds", "lon_bnds"]).to_netcdf(ferry.folder / "a.nc")
    given = globe().assign_coords(zone=("lat", list("abcdef")))
    given.isel(lat=slice(None, None, -1)).to_netcdf(ferry.folder / "b.nc")
    run(ferry, two_inputs("a + b"))
    found = load(ferry)
    assert found.zone.values.tolist() == list("abcdef")
    assert np.array_equal(found.lat_bnds, given.lat_bnds)


def test_hybrid_levels_keep_their_formula_while_it_has_all_terms(ferry):
    level = {"standard_name": "atmosphere_hybrid_sigma_pressure_coordinate", "formula_terms": "ap: ap b: b ps: ps"}
    given = globe().assign_coords(lev=("lev", [0.9, 0.5, 0.1], level))
    given = given.assign(ap=("lev", [0.0, 10, 20]), b=given.lev.variable.to_base_variable(), ps=given.tas * 1e5)
    given["b"].attrs = {}
    given.assign(tas=given.b * given.tas).to_netcdf(ferry.folder / "in.nc")
    run(ferry, job("slice: {lev: '1:', lon: ':3'}"))
    assert_same_coordinates(load(ferry), load(ferry, "in.nc").isel(lev=[1, 2], lon=[0, 1, 2]))
    run(ferry, job(formula="mean(tas, lon)"))
    assert_nothing_dangles(ferry.folder / "out.nc")
    assert set(load(ferry).variables) == {"y", "lev", "lat", "lat_bnds"}


def test_plain_hdf5_with_groups_and_absent_or_damaged_variables(ferry):
    lat = np.random.default_rng(0).random((400, 700))
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file["geo/lat"], file["height"], file["odd"] = lat, 2.0, np.arange(5)
        file.create_dataset("data/lon", data=lat, compression="gzip", chunks=(200, 700))
        file["data/tas"] = lat
        file["data/tas"].attrs.update(
            coordinates="../geo/lat lon height gone /odd", grid_mapping="none", ancillary_variables="flags"
        )
        damaged = file["data/lon"].id.get_chunk_info(1).byte_offset
    with open(ferry.folder / "in.h5", "r+b") as file:
        file.seek(damaged)
        file.write(bytes(100))
    result = run(ferry, job("dataset: data/tas, dims: [j, i]", file="in.h5", keys="attrs_from: tas"), ranks=2)
    assert "do not get 'lon'" in result.stderr
    assert_nothing_dangles(ferry.folder / "out.nc")
    found = load(ferry)
    assert set(found.coords) == {"lat", "height"}
    assert np.array_equal(found.lat, lat)


def test_an_image_names_no_variables(ferry):
    ocean().to_netcdf(ferry.folder / "in.nc")
    run(ferry, job(out="out.tif", keys="attrs_from: tas"))
    content = (ferry.folder / "out.tif").read_bytes()
    assert b"units" in content
    assert b"lat lon" not in content and b"time_bnds" not in content


def test_a_changed_zarr_coordinate_is_noticed_and_sealed(ferry):
    ocean().to_zarr(ferry.folder / "in.zarr", consolidated=False)
    run(ferry, job(file="in.zarr", out="out.zarr"))
    ocean(shift=1)[["lat"]].to_zarr(ferry.folder / "in.zarr", mode="r+", consolidated=False)
    assert "lat' has changed" in ferry.call("run", "job.yaml", status=2).stderr
    ferry.call("run", "job.yaml", "--overwrite")
    assert np.array_equal(load(ferry, "out.zarr").lat, ocean(shift=1).lat)
    (ferry.folder / "out.zarr/lat/c/0/0").write_bytes(bytes(192))
    assert "edited" in ferry.call("run", "job.yaml", status=2).stderr


def test_an_output_from_before_auxiliaries_does_not_depend_on_them(ferry):
    ocean().to_zarr(ferry.folder / "in.zarr", consolidated=False)
    run(ferry, job(file="in.zarr", out="out.h5"))
    with h5py.File(ferry.folder / "out.h5", "a") as file:
        file.attrs.update(ferry_corrections=np.int32(22), ferry_dependencies="{}")
    assert "up to date" in ferry.call("run", "job.yaml").stdout


def test_a_chain_is_checked_with_the_coordinates_that_it_will_have(ferry):
    ocean().to_netcdf(ferry.folder / "in.nc")
    ocean(shift=1).to_netcdf(ferry.folder / "b.nc")
    ferry.text("first.yaml", job(out="a.nc", keys="dataset: tas"))
    ferry.text("second.yaml", two_inputs("a - b"))
    assert "differ in 'lat'" in ferry.call("check", "first.yaml", "second.yaml", status=2).stderr


def test_a_kernel_passes_an_unstructured_grid_on(ferry):
    cells = ocean().stack(cell=("j", "i"), create_index=False).transpose("time", "cell", ...).drop_vars("area")
    del cells.tas.attrs["cell_measures"]
    cells.to_netcdf(ferry.folder / "in.nc")
    text = """
        inputs:
          tas: {file: in.nc}
        outputs:
          y: {file: out.nc, dims: [time, cell], dtype: float64}
        steps:
          - kernel: copy
            code: |
              __global__ void copy(const double* x, double* y, int n) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) y[i] = x[i];
              }
            args: [tas, y, y.size]
            threads: y.size
        """
    run(ferry, text)
    assert "unstructured" in cdo(ferry, "griddes", "out.nc")
    for words in (["griddes"], ["outputf,%.12g", "-fldmean"]):
        assert cdo(ferry, *words, "out.nc") == cdo(ferry, *words, "in.nc")


def test_one_value_leaves_a_scalar_and_an_empty_attribute_leaves_it_out(ferry):
    globe().to_netcdf(ferry.folder / "in.nc")
    run(ferry, job("sel: {lat: 45}"))
    assert_same_coordinates(load(ferry), load(ferry, "in.nc").sel(lat=45))
    run(ferry, job("sel: {lat: 45}", keys="attrs: {coordinates: ''}"))
    assert set(load(ferry).variables) == {"y", "lon", "lon_bnds"}
    assert_nothing_dangles(ferry.folder / "out.nc")
