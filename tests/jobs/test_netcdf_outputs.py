"""Outputs named .nc, as netCDF4, xarray, ncdump, NCO and CDO find them."""

import json
import os
import shutil
import signal
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

X = np.random.default_rng(3).normal(size=(5, 3, 4)).astype("f4")
COPY = "inputs: {x: {file: in.nc%s}}\noutputs: {y: {file: out.nc%s}}\nsteps: [compute: y = x]\n"
STORAGES = pytest.mark.parametrize("storage", ["", ", compression: gzip, chunks: [4, 2, 4]"], ids=["plain", "gzip"])


def tool(ferry, *words):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    ended = subprocess.run(words, cwd=ferry.folder, capture_output=True, text=True, errors="replace", check=False)
    assert ended.returncode == 0, f"{words}: {ended.returncode}\n{ended.stderr}"
    return ended.stdout


def write_input(ferry, name="in.nc", first_day=0, x=X, **options):
    with netCDF4.Dataset(ferry.folder / name, "w", **options) as file:
        for dim, length, units in [("time", None, "days since 2000-01-01"), ("lat", 3, "degrees_north"),
                                   ("lon", 4, "degrees_east")]:  # fmt: skip
            file.createDimension(dim, length)
            file.createVariable(dim, "f8", (dim,)).units = units
            file[dim][:] = np.arange(length) if length else first_day + np.arange(len(x))
        file["time"].calendar = "360_day"
        file.createVariable("x", x.dtype, ("time", "lat", "lon"))[:] = x
        file["x"].setncatts({"units": "K", "long_name": "heat", "comment": "made up"})


def run(ferry, job, *flags, **options):
    ferry.text("job.yaml", job)
    ferry.call("run", "job.yaml", "--overwrite", *flags, **options)


def status(ferry, *flags):
    ferry.call("run", "job.yaml", "--report", "report.json", *flags)
    return ferry.report()["status"]


def opened(ferry, name="out.nc", mode="r"):
    return netCDF4.Dataset(ferry.folder / name, mode)


def unlimited(ferry, name="out.nc"):
    with opened(ferry, name) as file:
        return [name for name, dim in file.dimensions.items() if dim.isunlimited()]


def values(ferry, name="out.nc", variable="y"):
    with opened(ferry, name) as file:
        return file[variable][...]


def read_back(ferry, dataset="y", **options):
    job = f"inputs: {{x: {{file: out.nc, dataset: {dataset}}}}}\noutputs: {{y: {{file: out.h5}}}}\n"
    return ferry.run(job + "steps: [compute: y = x]", **options)["y"]


@pytest.mark.parametrize("name", ["out.nc", "out.NC4"])
def test_ncdump_shows_what_it_shows_of_xarrays_file(ferry, name):
    write_input(ferry)
    run(
        ferry,
        f"""
        inputs: {{x: {{file: in.nc}}}}
        outputs:
          z: {{file: {name}, attrs: {{_FillValue: -1.0, b: "", a: [p, q], one: [r], n: 3, f: [1.5, 2]}}}}
          mask: {{file: {name}, global_attrs: {{title: t, Conventions: CF-1.8}}}}
          count: {{file: {name}}}
        steps: [compute: z = x, compute: mask = x > 0, compute: count = sum(x > 0)]
        """,
    )
    source = xr.load_dataset(ferry.folder / "in.nc", decode_times=False)
    expected = xr.Dataset(coords=source.coords, attrs={"title": "t", "Conventions": "CF-1.8"})
    expected["z"] = (source.x.dims, X, {"b": "", "a": ["p", "q"], "one": ["r"], "n": 3, "f": [1.5, 2]})
    expected["mask"] = (source.x.dims, X > 0)
    expected["count"] = (X > 0).sum()
    encoding = {dim: {"_FillValue": None} for dim in source.dims} | {"z": {"_FillValue": -1}}
    expected.to_netcdf(ferry.folder / "xarray.nc", unlimited_dims=["time"], encoding=encoding)

    def dump(name):
        return [line for line in tool(ferry, "ncdump", name).splitlines()[1:] if ":ferry_" not in line]

    assert dump(name) == dump("xarray.nc")


def test_text_of_any_length_is_characters_and_inherited_attributes_keep_their_order(ferry):
    write_input(ferry)
    long = "é" * 50_000
    run(ferry, COPY % ("", f", attrs_from: x, attrs: {{long: {long}}}, global_attrs: {{history: {long}}}"))
    assert "string " not in tool(ferry, "ncdump", "-h", "out.nc")
    with opened(ferry) as file:
        inherited = [name for name in file["y"].ncattrs() if name not in ("long", "_FillValue")]
        assert inherited == ["units", "long_name", "comment"]
        assert file["y"].long == file.history == long
        assert json.loads(file.ferry_job)["outputs"]["y"]["attrs"]["long"] == long
    assert xr.load_dataset(ferry.folder / "out.nc", engine="netcdf4", decode_times=False).y.long == long
    assert status(ferry) == "up-to-date"
    for words in (("ncks", "-3"), ("nccopy", "-k", "classic"), ("cdo", "-s", "-f", "nc", "copy")):
        tool(ferry, *words, "out.nc", f"{words[0]}.nc")
        assert_array_equal(values(ferry, f"{words[0]}.nc"), X)
    os.truncate(ferry.folder / "out.nc", (ferry.folder / "out.nc").stat().st_size - 9)
    assert status(ferry, "--update") == "done"


@STORAGES
def test_tools_edit_it_in_place_and_it_stays_up_to_date(ferry, storage):
    write_input(ferry)
    run(ferry, COPY % ("", storage))
    tool(ferry, "ncatted", "-a", "units,y,o,c,degC", "-a", "axis,time,c,c,T", "-a", "title,global,c,c,mine", "out.nc")
    tool(ferry, "ncrename", "-a", "y@units,unit", "out.nc")
    tool(ferry, "ncks", "-A", "-C", "-v", "x", "in.nc", "out.nc")
    xr.Dataset({"w": (("time", "lat"), X[..., 0])}).to_netcdf(ferry.folder / "out.nc", mode="a")
    assert status(ferry) == "up-to-date"
    tool(ferry, "ncrename", "-v", "y,tas", "-d", "lat,row", "out.nc")
    with opened(ferry) as file:
        assert (file["tas"].unit, file["time"].axis, file.title) == ("degC", "T", "mine")
        assert file["tas"].dimensions == ("time", "row", "lon")
        for name, expected in {"tas": X, "x": X, "w": X[..., 0]}.items():
            assert_array_equal(file[name][:], expected)


@STORAGES
def test_records_are_joined_and_appended(ferry, storage):
    for name, first_day in (("a.nc", 0), ("b.nc", 5)):
        write_input(ferry, first_day=first_day, x=X + first_day)
        run(ferry, COPY % ("", storage), ranks=2)
        (ferry.folder / "out.nc").rename(ferry.folder / name)
    tool(ferry, "ncrcat", "a.nc", "b.nc", "nco.nc")
    tool(ferry, "cdo", "-s", "mergetime", "b.nc", "a.nc", "cdo.nc")
    tool(ferry, "ncrcat", "--rec_apn", "b.nc", "a.nc")
    for name in ("nco.nc", "cdo.nc", "a.nc"):
        assert_array_equal(values(ferry, name), np.concatenate([X, X + 5]))
        assert_array_equal(values(ferry, name, "time"), np.arange(10))
    (ferry.folder / "a.nc").rename(ferry.folder / "out.nc")
    assert_array_equal(read_back(ferry), np.concatenate([X, X + 5]))


@STORAGES
@pytest.mark.parametrize("mark", ["", ", attrs: {_FillValue: -7}"])
def test_records_that_an_append_skips_are_missing(ferry, storage, mark):
    write_input(ferry, x=(X * 100).astype("i4"))
    run(ferry, COPY % ("", storage + mark))
    with opened(ferry, mode="a") as file:
        file["y"][9] = file["time"][9] = 1
    assert_array_equal(np.ma.getmaskarray(values(ferry)).all((1, 2)), [0] * 5 + [1] * 4 + [0])
    assert_array_equal(values(ferry, variable="time").mask, [0] * 5 + [1] * 4 + [0])


@pytest.mark.parametrize(
    "words",
    [
        "cdo -s -O fldmean out.nc t.nc",
        "cdo -s -O mulc,2 out.nc t.nc",
        "cdo -s -O shifttime,1day out.nc t.nc",
        "cdo -s -O -f nc copy out.nc t.nc",
        "ncks -h -x -v y out.nc t.nc",
        "ncrcat -h --rec_apn in.nc t.nc",
    ],
)
def test_another_tools_result_with_copied_provenance_is_kept(ferry, words):
    write_input(ferry)
    run(ferry, COPY % ("", ""))
    if "rec_apn" in words:
        shutil.copy(ferry.folder / "out.nc", ferry.folder / "t.nc")
        words = words.replace("in.nc", "out.nc")
    tool(ferry, *words.split())
    with opened(ferry, "t.nc") as file:
        assert "ferry_seal" in file.ncattrs()
    (ferry.folder / "t.nc").rename(ferry.folder / "out.nc")
    before = (ferry.folder / "out.nc").read_bytes()
    for flags in ((), ("--update",)):
        assert "pass --overwrite to replace it" in ferry.error(COPY % ("", ""), *flags)
    assert (ferry.folder / "out.nc").read_bytes() == before


@pytest.mark.parametrize(
    ("kind", "source", "output", "expected"),
    [
        ("NETCDF3_CLASSIC", "in.nc", "", ["time"]),
        ("NETCDF4", "[in.nc, later.nc], concat: time, slice: {time: '1::2'}", "", ["time"]),
        ("NETCDF4", "in.nc, sel: {time: [2000-01-02, 2000-01-03]}", "", ["time"]),
        ("NETCDF4", "in.nc, dims: [t, a, b]", "", ["t"]),
        ("NETCDF4", "[in.nc, in.nc], stack: run", "", ["time"]),
        ("NETCDF4", "in.nc, slice: {time: 1}", "", []),
        ("NETCDF4", "in.nc", ", unlimited: []", []),
        ("NETCDF4", "in.nc", ", unlimited: [lon, lat]", ["lat", "lon"]),
    ],
)
def test_which_dims_are_unlimited(ferry, kind, source, output, expected):
    write_input(ferry, format=kind)
    write_input(ferry, "later.nc", 5, format=kind)
    run(ferry, (COPY % ("", output)).replace("in.nc", source), ranks=2)
    assert unlimited(ferry) == expected
    tool(ferry, "ncdump", "out.nc")


def test_a_chain_of_jobs_keeps_its_unlimited_dim_and_plain_hdf5_has_none(ferry):
    write_input(ferry)
    ferry.text("one.yaml", (COPY % ("", "")).replace("out.nc", "between.nc"))
    ferry.text("two.yaml", (COPY % (", dataset: y", "")).replace("in.nc", "between.nc"))
    ferry.call("check", "one.yaml", "two.yaml")
    ferry.call("run", "one.yaml", "two.yaml")
    assert unlimited(ferry) == ["time"]
    ferry.data(x=X, options={"maxshape": (None, None, None)})
    run(ferry, (COPY % (", dims: [a, b, c]", "")).replace("in.nc", "in.h5"))
    assert unlimited(ferry) == []


@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((700_001,), "a"),
        ((301, 1000), "a"),
        ((2, 1_100_009), "a"),
        ((2, 1_100_009), "b"),
        ((2, 1100, 1000), "a"),
        ((7, 3, 50_001), "b, c"),
    ],
)
def test_series_and_records_of_any_size(ferry, shape, dims):
    x = np.random.default_rng(1).integers(0, 2**30, shape, "i4")
    ferry.data(x=x)
    names = ", ".join("abc"[: len(shape)])
    run(ferry, (COPY % (f", dims: [{names}]", f", unlimited: [{dims}]")).replace("in.nc", "in.h5"), ranks=2)
    with opened(ferry) as file:
        assert_array_equal(file["y"][:], x)
        assert 2**18 <= 4 * np.prod(file["y"].chunking()) <= 2**22
    assert (ferry.folder / "out.nc").stat().st_size < x.nbytes + 2**16
    assert status(ferry) == "up-to-date"
    assert_array_equal(read_back(ferry, ranks=2), x)


def test_every_rank_knows_an_inputs_unlimited_dim(ferry):
    """Records of a prime length leave gaps between them."""
    x = np.random.default_rng(4).integers(0, 2**30, (2, 1_100_009), "i4")
    xr.Dataset({"x": (("time", "cell"), x)}).to_netcdf(ferry.folder / "in.nc", unlimited_dims=["time"])
    run(ferry, COPY % ("", ""), ranks=3)
    assert unlimited(ferry) == ["time"]
    assert_array_equal(values(ferry), x)


@pytest.mark.parametrize(("name", "keys"), [("out.nc", ""), ("out.nc", ", unlimited: []"), ("out.h5", "")])
def test_long_coordinates_are_not_copied_for_a_checkpoint(ferry, faults, name, keys):
    time = np.random.default_rng(5).random(700_001).cumsum()
    xr.Dataset({"x": ("time", -time)}, {"time": time}).to_netcdf(ferry.folder / "in.nc", unlimited_dims=["time"])
    ferry.text("job.yaml", (COPY % ("", keys)).replace("out.nc", name) + "tile: {time: 100000}")
    env = {"LD_PRELOAD": faults, "FAULT_LOG": "calls", "FERRY_CHECKPOINT_SECONDS": "0"}
    ferry.call("run", "job.yaml", "--threads", 1, env=env)
    calls = len((ferry.folder / "calls").read_text().splitlines())
    whole = (ferry.folder / name).read_bytes()
    (ferry.folder / name).unlink()
    env |= {"FAULT_HOW": "kill", "FAULT_AT": str(calls - 25)}
    ferry.call("run", "job.yaml", "--threads", 1, env=env, status=-signal.SIGKILL)
    assert (ferry.folder / f"{name}.partial.structure").stat().st_size < 50_000
    assert status(ferry) == "done" and ferry.report()["tiles_resumed"] > 0
    assert (ferry.folder / name).read_bytes() == whole
    assert_array_equal(values(ferry, name, "time"), time)


@pytest.mark.parametrize("name", ["out.nc", "out.h5"])
def test_the_seal_covers_auxiliary_coordinates(ferry, name):
    generator = np.random.default_rng(8)
    coordinates = {
        "lat": (("j", "i"), generator.random((700, 801))),
        "height": 2.0,
        "region": "north",
        "age": (("time", "j"), generator.random((2, 700))),
    }
    source = xr.Dataset({"x": (("time", "j", "i"), np.ones((2, 700, 801), "i1"))}, coordinates)
    source.to_netcdf(ferry.folder / "in.nc", unlimited_dims=["time"])
    job = (COPY % ("", "")).replace("out.nc", name)
    run(ferry, job)
    tool(ferry, "ncdump", "-h", name)
    xr.testing.assert_equal(xr.load_dataset(ferry.folder / name, engine="netcdf4").y, source.x)
    assert status(ferry) == "up-to-date"
    whole = (ferry.folder / name).read_bytes()
    for variable, at, value in [("lat", (699, 5), 0), ("height", (), 3), ("region", (), "south"), ("age", (1, 1), 0)]:
        (ferry.folder / name).write_bytes(whole)
        with h5py.File(ferry.folder / name, "a") as file:
            file[variable][at] = value
        assert f"'/{variable}' has been edited" in ferry.error(job, "--update")


def test_provenance_that_changes_on_resuming_is_characters_too(ferry):
    write_input(ferry)
    job = """
        inputs: {x: {file: in.nc}}
        outputs: {y: {file: out.nc, like: x, init: x}}
        steps: [{repeat: 2, until: "max(y) < -9", steps: [compute: y = y / 2]}]
        """
    ferry.text("job.yaml", job)
    ferry.call("run", "job.yaml", status=1)
    ferry.text("job.yaml", job.replace("repeat: 2", "repeat: 2, on_limit: keep"))
    assert status(ferry) == "done" and ferry.report()["tiles_resumed"] > 0
    header = tool(ferry, "ncdump", "-h", "out.nc")
    assert "on_limit" in header and "string " not in header
    assert status(ferry) == "up-to-date"
    assert_array_equal(values(ferry), X / 4)


def test_dims_of_no_length_are_unlimited(ferry):
    ferry.data(x=np.zeros((3, 0), "f4"))
    run(ferry, (COPY % (", dims: [a, b]", ", compression: gzip")).replace("in.nc", "in.h5"))
    assert unlimited(ferry) == ["b"] and status(ferry) == "up-to-date"
    with opened(ferry, mode="a") as file:
        file["y"][:, 0] = [1, 2, 3]
    assert_array_equal(values(ferry), [[1], [2], [3]])


def test_booleans_and_unnamed_axes_come_back_as_they_were(ferry):
    x = np.random.default_rng(2).random((3, 3, 2)) > 0.5
    ferry.data(x=x)
    run(ferry, (COPY % ("", "")).replace("in.nc", "in.h5"))
    found = xr.load_dataset(ferry.folder / "out.nc").y
    assert found.dims == ("phony_dim_0", "phony_dim_1", "phony_dim_2") and found.dtype == bool
    assert_array_equal(found, x)
    assert status(ferry) == "up-to-date"
    job = "inputs: {x: {file: in.h5}, y: {file: out.nc}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = x ^ ~y]"
    z = ferry.run(job)["z"]
    assert z.dtype == bool and z.shape == x.shape and z.all()


def test_bytes_have_no_missing_value_unless_they_say_so(ferry):
    ferry.data(x=np.arange(256, dtype="u1"))
    run(ferry, (COPY % (", dims: [n]", ", unlimited: [n]")).replace("in.nc", "in.h5"))
    assert values(ferry).count() == 256


@STORAGES
def test_variables_named_like_dims_and_in_groups(ferry, storage):
    write_input(ferry)
    run(
        ferry,
        f"""
        inputs: {{x: {{file: in.nc}}}}
        outputs:
          a: {{file: out.nc, dataset: time{storage}}}
          b: {{file: out.nc, dataset: lat{storage}}}
          c: {{file: out.nc, dataset: lon}}
          d: {{file: out.nc, dataset: "g/é h/time"{storage}}}
        steps: [compute: a = x, compute: b = -x, compute: "c = max(x, time, lat)", compute: d = 2 * x]
        """,
    )
    tool(ferry, "ncdump", "out.nc")
    tool(ferry, "ncatted", "-a", "note,,c,c,seen", "out.nc")
    assert status(ferry) == "up-to-date"
    with opened(ferry, mode="a") as file:
        file["g/é h"].createVariable("more", "i4", ("time",))[:] = range(5)
    for name, expected in {"time": X, "lat": -X, "lon": X.max((0, 1)), "g/é h/time": 2 * X}.items():
        with opened(ferry) as file:
            assert file[name].dimensions == ("time", "lat", "lon")[-expected.ndim :]
            assert_array_equal(file[name][:], expected)
        assert_array_equal(read_back(ferry, name), expected)


def test_what_is_inherited_is_adapted(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file["x"] = X
        file["x"].attrs.update({"half": np.float16(0.1), "a/b ": 1, "_Format": "mine", "_ARRAY_DIMENSIONS": ["p"]})
        scales = {"a": np.arange(5, dtype="f2") / 3, "b": np.array([b"x", b"", "é".encode()]), "c": np.arange(4) > 1}
        for axis, (name, scale) in enumerate(scales.items()):
            file[name] = scale
            file[name].make_scale(name)
            file["x"].dims[axis].attach_scale(file[name])
    run(ferry, (COPY % ("", ", attrs_from: x, unlimited: [a, b]")).replace("in.nc", "in.h5"))
    tool(ferry, "ncdump", "out.nc")
    found = xr.load_dataset(ferry.folder / "out.nc")
    assert found.y.attrs == {"half": np.float16(0.1), "a_b_": 1}
    assert found.a.dtype == "f4" and found.c.dtype == bool
    for name, scale in (scales | {"b": ["x", "", "é"]}).items():
        assert_array_equal(found[name], scale)
    assert status(ferry) == "up-to-date"


def test_zstd_is_netcdfs_own_filter(ferry):
    write_input(ferry)
    run(ferry, COPY % ("", ", compression: zstd"))
    with h5py.File(ferry.folder / "out.nc") as file:
        assert_array_equal(file["y"], X)
    assert 'y:_Filter = "32015,' in tool(ferry, "ncdump", "-hs", "out.nc")


@pytest.mark.parametrize(
    ("output", "said"),
    [
        ("dtype: float16", "netCDF has no float16; give it 'dtype: float32'"),
        ("dtype: complex64", "netCDF has no complex64"),
        ("compression: lz4", "cannot read lz4; give it 'compression: gzip'"),
        ("dataset: '-y'", "does not allow '-y' as the name of a variable"),
        ("dataset: 'g /y'", "does not allow 'g '"),
        ("dataset: _nc4_non_coord_y", "netCDF's own prefix"),
        (f"dataset: {'y' * 256}", "at most 255 bytes"),
        ("dataset: time/y", "both a dim and a group called 'time'"),
        ("attrs: {a/b: 1}", "does not allow 'a/b' as the name of an attribute"),
        ("attrs: {_Netcdf4Dimid: 1}", "keeps the attribute '_Netcdf4Dimid'"),
        ("global_attrs: {_Format: mine}", "keeps the attribute '_Format'"),
        ("attrs: {_FillValue: [1, 2]}", "_FillValue"),
        ("unlimited: [tim]", "nothing in 'out.nc' has the dim 'tim'; did you mean 'time'?"),
    ],
    ids=lambda text: text[:24],
)
def test_what_netcdf_cannot_hold_is_refused(ferry, output, said):
    write_input(ferry)
    for command in ("check", "run"):
        message = ferry.error(COPY % ("", ", " + output), command=command)
        assert said in message and message.startswith("job.yaml:2:")


def test_records_and_unlimited_dims_each_need_their_format(ferry):
    ferry.data(x=np.zeros(3, "i4, f8"))
    job = "inputs: {x: {file: in.h5, dims: [n]}}\noutputs: {y: {file: out.nc, like: x, init: x}}"
    assert "records, which only HDF5 can" in ferry.error(job)
    assert "only netCDF has 'unlimited' dims" in ferry.error(job.replace("out.nc", "out.h5, unlimited: [n]"))
