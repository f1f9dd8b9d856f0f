"""Outputs as other tools see them."""

import shutil
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from numpy.testing import assert_array_equal

from conftest import copy_job

CODECS = {
    "none": set(),
    "gzip": {"gzip", "shuffle"},
    "gzip-9": {"gzip", "shuffle"},
    "zstd-7": {"32015", "shuffle"},
    "lz4": {"32008"},
    "lz4-5": {"32008"},
}


@pytest.mark.parametrize("codec", CODECS)
def test_tiles_that_straddle_chunks_are_right_with_every_codec(ferry, codec):
    types = ["?", "u1", "i2", "f4", "f8", "c16"]
    x = np.random.default_rng(1).integers(0, 5, (50, 301))
    ferry.data(x=x)
    outputs = ", ".join(
        f"z{i}: {{file: out.h5, dtype: {np.dtype(t)}, compression: {codec}, chunks: [23, w - 100]}}"
        for i, t in enumerate(types)
    )
    job = f"inputs: {{x: {{file: in.h5, dims: [h, w]}}}}\noutputs: {{{outputs}}}\nsteps: [{', '.join(f'compute: z{i} = x' for i in range(6))}]"
    for flags, ranks in [([], 0), (["--tile", "h=30,w=250"], 3), (["--tile", "h=7,w=60"], 2)]:
        out = ferry.run(job, *flags, ranks=ranks)
        for i, dtype in enumerate(types):
            assert_array_equal(out[f"z{i}"], x.astype(dtype), strict=True)
    with h5py.File(ferry.folder / "out.h5") as file:
        assert (file["z4"].chunks, set(file["z4"]._filters)) == ((23, 201), CODECS[codec])
        assert codec == "none" or file["z4"].id.get_storage_size() < x.nbytes / 4
    assert ferry.files() == ["in.h5", "job.yaml", "out.h5", "report.json"]
    (ferry.folder / "out.h5").rename(ferry.folder / "in.h5")
    assert_array_equal(ferry.run(copy_job(["z5"]))["z5_"], x)


@pytest.mark.parametrize("length", [1, 7, 300, 4099, 300_001])
def test_zlib_reads_the_fastest_gzip_level(ferry, length):
    random = np.random.default_rng(length)
    noise = random.integers(0, 256, length, "u1")
    runs = [
        np.where(np.arange(length) < share * length, fill, noise) for fill in (0, 255, 7) for share in (0.5, 0.999, 1)
    ]
    x = np.stack([noise, noise % 3, np.arange(length).astype("u1"), *runs, *(run[::-1] for run in runs)])
    ferry.data(x=x)
    output = "z: {file: out.h5, compression: gzip-1, chunks: [1, w]}"
    job = f"inputs: {{x: {{file: in.h5, dims: [h, w]}}}}\noutputs: {{{output}}}\nsteps: {{compute: z = x}}"
    assert_array_equal(ferry.run(job)["z"], x, strict=True)


@pytest.mark.parametrize("rows", [1, 64])
def test_the_ranks_chunks_lie_side_by_side(ferry, rows):
    x = np.random.default_rng(2).integers(0, 99, (1500, 2000), "u1")
    ferry.data(x=x)
    outputs = f"y: {{file: out.h5}}, z: {{file: out.h5, compression: gzip, chunks: [{rows}, 2000]}}"
    job = f"inputs: {{x: {{file: in.h5, dims: [h, w]}}}}\noutputs: {{{outputs}}}\nsteps: [compute: y = x, compute: z = x + 1]"
    out = ferry.run(job, "--memory", "8MiB", "--tile", "h=128", ranks=3)
    assert_array_equal([out["y"], out["z"]], [x, x + 1])
    places = []
    with h5py.File(ferry.folder / "out.h5", "r+") as file:
        file["z"].id.chunk_iter(lambda chunk: places.append((chunk.byte_offset, chunk.byte_offset + chunk.size)))
        file["z"][700] = file["more"] = x[0]
    starts, ends = np.sort(places, axis=0).T
    assert_array_equal(starts[1:], ends[:-1])
    with h5py.File(ferry.folder / "out.h5") as file:  # libhdf5 has changed the file without harm.
        assert_array_equal(file["z"], np.where(np.arange(1500)[:, None] == 700, x[0], x + 1))


def test_three_rows_with_gzip_on_four_ranks(each):
    x = np.arange(3000.0).reshape(3, 1000)
    each.data(x=x, empty=np.zeros((0, 4)), scalar=5)
    job = "inputs: {x: {file: in.h5, dims: [h, w]}}\noutputs: {z: {file: out.h5, compression: gzip}}\nsteps: {compute: z = x}"
    for ranks in (1, 4):
        assert_array_equal(each.run(job, "--tile", "h=1,w=1000", ranks=ranks)["z"], x)
    out = each.run(copy_job(["x", "empty", "scalar"], output="compression: gzip"), ranks=4)
    assert (out["x_"].sum(), out["empty_"].shape, out["scalar_"]) == (x.sum(), (0, 4), 5)


def test_default_chunks_follow_the_input_or_hold_about_a_mebibyte(ferry):
    ferry.data(x=np.zeros((40, 300, 300), "f4"), options={"chunks": (20, 50, 50)})
    job = """
        inputs: {x: {file: in.h5, dims: [d, h, w]}}
        outputs: {a: {file: out.h5, like: x, init: 0, compression: lz4},
                  b: {file: out.h5, dims: [h, d, w], dtype: float32, init: 0, compression: lz4}}
    """
    ferry.run(job)
    with h5py.File(ferry.folder / "out.h5") as file:
        assert (file["a"].chunks, file["b"].chunks) == ((20, 50, 50), (21, 40, 300))


def test_xarray_netcdf4_and_h5dump_see_names_coordinates_and_attributes(ferry):
    times = np.array(["2020-01-01", "2020-01-02", "2020-01-04"], "M8[ns]")
    source = xarray.DataArray(
        np.arange(24.0).reshape(3, 4, 2), {"time": times, "depth": [1, 2, 5, 9]}, ("time", "depth", "side"), "x"
    )
    source.to_netcdf(ferry.folder / "in.h5")
    job = """
        inputs: {x: {file: in.h5, slice: {time: "::-2"}}}
        outputs:
          z:
            file: out.h5
            compression: gzip
            attrs: {units: m, note: "42", range: [0, 2.5], count: 010, tags: [a, é], _FillValue: -1}
          depth: {file: out.h5}
          total: {file: out.h5}
          nested: {file: out.h5, dataset: /more/nested}
        steps: [compute: z = x, compute: depth = 10 * index(depth), compute: total = sum(x), compute: "nested = sum(x, time)"]
    """
    ferry.run(job, ranks=2)
    with xarray.open_dataset(ferry.folder / "out.h5", engine="netcdf4") as out:
        assert out["z"].dims == ("time", "depth", "side")
        assert_array_equal(out["z"], source[::-2])
        assert_array_equal(out["time"], times[::-2])
        assert_array_equal(out["depth"], [0, 10, 20, 30])
        assert set(out.variables) == {"z", "total", "time", "depth"}
    with netCDF4.Dataset(ferry.folder / "out.h5") as out:
        z = out["z"]
        assert (z.units, z.note, list(z.range), z.count, z.tags, z._FillValue) == (
            "m",
            "42",
            [0, 2.5],
            10,
            ["a", "é"],
            -1,
        )
        assert out["more/nested"].dimensions == ("depth", "side")
    if not shutil.which("h5dump"):
        pytest.skip("h5dump is not installed")
    assert "16, 17" in subprocess.check_output(["h5dump", "-d", "z", ferry.folder / "out.h5"], text=True)


def test_coordinates_on_which_inputs_disagree_are_left_out(ferry):
    for name, lat, lon in [("a", [1, 2], [5, 6]), ("b", [3, 4], [5.0, 6.0])]:
        xarray.DataArray(np.ones((2, 2)), {"lat": lat, "lon": lon}, name=name).to_netcdf(ferry.folder / f"{name}.nc")
    ferry.run(
        "inputs: {a: {file: a.nc}, b: {file: b.nc, align: position}}\noutputs: {y: {file: out.h5, like: b, init: b}}"
    )
    with xarray.open_dataset(ferry.folder / "out.h5", engine="netcdf4") as out:
        assert (out["y"].dims, list(out.coords)) == (("lat", "lon"), ["lon"])
        assert_array_equal(out["lon"], [5, 6])


def test_a_coordinate_variable_is_its_own_coordinates(ferry):
    source = xarray.Dataset(coords={"lat": [2.0, 4.0, 8.0]})
    source.to_netcdf(ferry.folder / "in.h5")
    ferry.run("""
        inputs: {lat: {file: in.h5, slice: {lat: "1:"}}}
        outputs: {y: {file: out.h5}}
        steps: [compute: y = lat * 2]
    """)
    with xarray.open_dataset(ferry.folder / "out.h5", engine="netcdf4") as out:
        xarray.testing.assert_equal(out["y"], source["lat"][1:] * 2)
