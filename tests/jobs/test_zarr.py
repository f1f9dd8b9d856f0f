"""Zarr stores, against zarr-python and xarray."""

import json

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from numpy.testing import assert_array_equal
from zarr import codecs

from drawing import DTYPES, SEEDS, Draw, assert_same, copy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def options_for_2(draw, shape):
    blosc = numcodecs.Blosc(draw.one("lz4", "zstd", "zlib", "blosclz", "lz4hc"), 3, draw.one(0, 1, 2))
    others = numcodecs.Zstd(checksum=draw.one(True, False)), numcodecs.GZip(), numcodecs.Zlib(), numcodecs.LZ4()
    return {
        "chunks": draw.part(shape),
        "compressors": draw.one(None, blosc, blosc, *others),
        "order": draw.one("C", "F"),
        "chunk_key_encoding": {"name": "v2", "separator": draw.one(".", "/")},
    }


def options_for_3(draw, shape):
    chunks = draw.part(shape)
    blosc = codecs.BloscCodec(cname=draw.one("lz4", "zstd"), shuffle=draw.one("noshuffle", "shuffle", "bitshuffle"))
    compressor = draw.one([], [blosc], [codecs.ZstdCodec(checksum=draw.one(True, False))], [codecs.GzipCodec()])
    shard = {"shape": tuple(n * draw.one(1, 2, 3) for n in chunks), "index_location": draw.one("start", "end")}
    return {
        "chunks": chunks,
        "shards": draw.one(None, shard) if shape else None,
        "filters": draw.one([], [codecs.TransposeCodec(order=draw.random.permutation(len(shape)).tolist())]),
        "serializer": codecs.BytesCodec(endian=draw.one("little", "big")),
        "compressors": compressor + draw.one([], [codecs.Crc32cCodec()]),
        "chunk_key_encoding": {"name": draw.one("default", "v2"), "separator": draw.one(".", "/")},
    }


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_any_array_reads_as_in_zarr_python(ferry, version, seed):
    draw = Draw([seed, version])
    shape = draw.shape(draw.one(0, 1, 2, 2, 3, 3), 14)
    dtype = np.dtype(draw.one(*DTYPES)).newbyteorder(draw.one("<", ">") if version == 2 else "<")
    fill = draw.one(0, 1, np.nan if dtype.kind in "fc" else 1)
    options = (options_for_2 if version == 2 else options_for_3)(draw, shape)
    name = draw.one(None, "x", "deep/x")
    store = ferry.folder / "données 1"
    array = zarr.create_array(
        store, name=name, shape=shape, dtype=dtype, fill_value=fill, zarr_format=version, **options
    )
    written = draw.part(shape)
    array[tuple(map(slice, written))] = draw.array(written, dtype)
    dims = "abc"[: len(shape)]
    cuts, sliced = draw.slices(dims, shape)
    expected = np.asarray(np.asarray(array[...])[cuts])
    job = copy(f"file: données 1, dataset: {name or 'x'}, dims: [{', '.join(dims)}], {sliced}")
    assert_same(ferry.run(draw.tile(dims, expected.shape) + job, ranks=draw.one(0, 0, 2))["z"], expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_zarr_python_reads_any_output(ferry, seed):
    draw = Draw(seed)
    shape = draw.shape(draw.one(0, 1, 2, 3, 3), 14)
    x, dims = draw.array(shape, draw.one(*DTYPES)), "abc"[: len(shape)]
    ferry.data(x=x)
    storage = f"compression: {draw.one('none', 'gzip-1', 'zstd', 'lz4')}"
    storage += draw.one("", f", chunks: {list(draw.part(shape))}" if shape else "")
    job = copy(f"file: in.h5, dims: [{', '.join(dims)}]", f"file: new/Out.ZARR, dataset: group/z, {storage}")
    ferry.text("job.yaml", draw.tile(dims, shape) + job)
    ferry.call("run", "job.yaml", ranks=draw.one(0, 2, 3))
    assert_same(np.asarray(zarr.open_group(ferry.folder / "new/Out.ZARR")["group/z"][...]), x)
    assert [path.name for path in (ferry.folder / "new").iterdir()] == ["Out.ZARR"]
    assert_same(ferry.run(copy("file: new/Out.ZARR, dataset: group/z"))["z"], x)


def weather():
    tas = np.random.default_rng(1).normal(280, 9, (6, 3, 2))
    tas[1, 1] = np.nan
    coords = {"time": xarray.date_range("2000-02-27", periods=6), "lat": [60.0, 30, 0], "site": ["Kiel", "Århus"]}
    return xarray.Dataset({"tas": (list(coords), tas, {"units": "K"})}, coords, {"title": "Weather"})


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("encoding", [{}, {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280, "_FillValue": -999}])
def test_xarrays_names_and_coordinates_go_in_and_come_out(ferry, version, encoding):
    weather().to_zarr(ferry.folder / "in.zarr", zarr_format=version, encoding={"tas": encoding})
    ferry.text(
        "job.yaml",
        """
        inputs: {tas: {file: in.zarr, unpack: true, sel: {time: [2000-02-28, 2000-03-02]}}}
        outputs: {twice: {file: out.zarr/, attrs_from: tas, attrs: {_FillValue: -1}}}
        steps: [{compute: twice = 2 * tas}]
        """,
    )
    assert not ferry.call("run", "job.yaml", ranks=2).stderr
    expected = 2 * xarray.open_zarr(ferry.folder / "in.zarr").tas.sel(time=slice("2000-02-28", "2000-03-02"))
    out = xarray.open_zarr(ferry.folder / "out.zarr")
    xarray.testing.assert_allclose(out.twice, expected, rtol=1e-14)
    assert (out.twice.units, out.title, out.twice.encoding["_FillValue"]) == ("K", "Weather", -1)


def test_stores_join_with_each_other_and_with_hdf5(ferry):
    x = np.arange(36.0).reshape(3, 4, 3)
    zarr.save_array(ferry.folder / "part2", x[0], zarr_format=2)
    zarr.save_array(ferry.folder / "part10", x[1])
    ferry.data("part11", x=x[2])
    assert_array_equal(ferry.run(copy("file: part*, stack: k, dims: [a, b]"), ranks=2)["z"], x)


def small_store(ferry, **options):
    x = np.random.default_rng(0).integers(0, 99, (8, 64), "i4")
    zarr.create_array(ferry.folder / "in.zarr", data=x, chunks=(4, 64), **options)
    return x


def test_a_changed_chunk_makes_the_output_out_of_date(ferry):
    small_store(ferry)
    ferry.text("job.yaml", copy("file: in.zarr", "file: out.zarr"))
    ferry.call("run", "job.yaml")
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    zarr.open_array(ferry.folder / "in.zarr")[7, 7] = -1
    assert "in.zarr" in ferry.call("run", "job.yaml", status=2).stderr
    ferry.call("run", "job.yaml", "--update")
    assert zarr.open_group(ferry.folder / "out.zarr")["z"][7, 7] == -1
    assert not list(ferry.folder.glob("*partial*"))


@pytest.mark.parametrize(
    "options",
    [
        {"compressors": None},
        {"compressors": codecs.BloscCodec()},
        {"compressors": codecs.GzipCodec()},
        {"compressors": codecs.ZstdCodec()},
        {"compressors": None, "shards": (4, 64)},
    ],
)
@pytest.mark.parametrize("keep", [0, 3, 100, -1])
def test_a_short_chunk_is_named(ferry, options, keep):
    small_store(ferry, **options)
    chunk = ferry.folder / "in.zarr/c/1/0"
    chunk.write_bytes(chunk.read_bytes()[:keep])
    ferry.text("job.yaml", copy("file: in.zarr"))
    assert "in.zarr/c/1/0" in ferry.call("run", "job.yaml", status=1).stderr
    assert not (ferry.folder / "out.h5").exists()


def test_a_changed_bit_fails_the_checksum(ferry):
    small_store(ferry, compressors=codecs.Crc32cCodec())
    chunk = ferry.folder / "in.zarr/c/0/0"
    chunk.write_bytes(b"\xff" + chunk.read_bytes()[1:])
    ferry.text("job.yaml", copy("file: in.zarr"))
    assert "checksum" in ferry.call("run", "job.yaml", status=1).stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"codecs": [{"name": "bytes"}, {"name": "brotli"}]}, "'brotli'"),
        ({"codecs": [{"name": "numcodecs.zfpy"}, {"name": "bytes"}]}, "'numcodecs.zfpy'"),
        ({"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2**20, 2**20]}}}, "2 GiB"),
        ({"shape": [2**40, 2**40]}, "2^56"),
        ({"shape": [-1, 4]}, "length -1"),
        ({"data_type": "r24"}, "r24"),
        ({"zarr_format": 4}, "version 4"),
        ({"fill_value": "many"}, "fill value"),
        ({"coming_later": {"must_understand": True}}, "'coming_later'"),
    ],
)
def test_odd_metadata_is_refused(ferry, change, words):
    small_store(ferry)
    path = ferry.folder / "in.zarr/zarr.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    message = ferry.error(copy("file: in.zarr"))
    assert words in message
    assert "in.zarr" in message


def test_a_folder_that_is_no_store_is_never_replaced(ferry):
    ferry.data(x=np.arange(3))
    ferry.text("out.zarr/thesis.tex", "Years of work")
    assert "out.zarr" in ferry.error(copy("file: in.h5", "file: out.zarr"), "--overwrite")


@pytest.mark.parametrize("output", ["in.zarr", "in.zarr/c/more.zarr", "in.zarr/c/0/0"])
def test_an_output_cannot_touch_a_store_that_is_read(ferry, output):
    small_store(ferry)
    assert "in.zarr" in ferry.error(copy("file: in.zarr", f"file: {output}"), "--overwrite")


def store_with_scale(ferry, scale, dim="s", **options):
    group = zarr.open_group(ferry.folder / "in.zarr", mode="w")
    group.create_array("x", data=np.arange(3), dimension_names=["s"])
    group.create_array("s", data=scale, dimension_names=[dim], **options)


def test_numpys_dates_are_times(ferry):
    store_with_scale(ferry, np.array(["1999-12-31", "2000-01-01", "NaT"], "M8[s]"))
    assert ferry.run(copy("file: in.zarr, sel: {s: 2000}"))["z"].tolist() == [1]


def test_an_array_along_another_dim_is_no_coordinate(ferry):
    store_with_scale(ferry, np.arange(3), "other")
    assert "s" not in ferry.run(copy("file: in.zarr"))


def test_coordinates_that_cannot_be_read_are_never_passed_over(ferry):
    ferry.text("job.yaml", copy("file: in.zarr"))
    store_with_scale(ferry, np.array(list("abc")), chunks=(1,), shards=(3,))
    assert "'s' has no coordinates" in ferry.call("check", "job.yaml").stderr
    store_with_scale(ferry, np.array(list("abc")))
    assert ferry.call("show", "in.zarr", "s").stdout == "[a, b, c]\n"
    (ferry.folder / "in.zarr/s/c/0").write_bytes(b"cut")
    assert "in.zarr/s" in ferry.error(copy("file: in.zarr"))


def test_a_store_that_was_moved_away_for_a_dead_run_comes_back(ferry):
    x = small_store(ferry)
    zarr.save_array(ferry.folder / "out.zarr.partial.old", x)
    (ferry.folder / "in.zarr/c/0/0").write_bytes(b"cut")
    ferry.text("job.yaml", copy("file: in.zarr", "file: out.zarr"))
    ferry.call("run", "job.yaml", status=1)
    assert_array_equal(zarr.load(ferry.folder / "out.zarr"), x)


def test_a_batch_over_stores(ferry):
    x = small_store(ferry)
    ferry.text("job.yaml", "foreach: {s: '*.zarr/'}\n" + copy("file: $s", "file: 'out/${s.stem}.zarr'"))
    ferry.call("run", "job.yaml")
    assert_array_equal(zarr.open_group(ferry.folder / "out/in.zarr")["z"], x)
