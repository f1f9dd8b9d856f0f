"""Zarr as other tools write and read it: numcodecs's filters, inherited coordinates, chunks' names and fill values."""

import json
import shutil

import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from numpy.testing import assert_array_equal
from zarr.codecs import numcodecs as wrapped

from drawing import Draw, assert_same, copy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")


def scaled(dtype, astype, scale=7.3, offset=-1.1):
    return "FixedScaleOffset", {"scale": scale, "offset": offset, "dtype": dtype, "astype": astype}


def delta(dtype, astype=None):
    return "Delta", {"dtype": dtype, "astype": astype or dtype}


CHAINS = [
    ("f4", [("BitRound", {"keepbits": 7})]),
    ("f8", [("Quantize", {"digits": 2, "dtype": "f8"})]),
    *((dtype, [delta(dtype)]) for dtype in ("i2", "u8", "f2", "f4", "c8")),
    ("i8", [delta("int64", "int8")]),
    ("f8", [delta("f8", "f4")]),
    ("f4", [delta("f4", "f8")]),
    *(("f4", [scaled("f4", astype)]) for astype in ("i2", "f2", "f4")),
    ("f8", [scaled("f8", "f4")]),
    ("i4", [scaled("i4", "i2", 0.3, 5)]),
    ("f8", [scaled("f8", "i4"), delta("i4", "i2"), ("Shuffle", {"elementsize": 2}), ("Zlib", {}), ("CRC32", {})]),
    ("f8", [("AsType", {"encode_dtype": "f2", "decode_dtype": "f8"})]),
    ("?", [("PackBits", {})]),
]
ONLY_IN_2 = [
    ("u1", [("AsType", {"encode_dtype": "f8", "decode_dtype": "u1"})]),
    ("f8", [("Quantize", {"digits": 2, "dtype": "f8", "astype": "f4"})]),
    (">i4", [delta(">i4", ">i2")]),
    (">f8", [scaled(">f8", "<i2")]),
    ("i4", [("Shuffle", {"elementsize": 4}), ("Adler32", {}), delta("u1")]),
]
CHECKSUMS = [
    *((name, where) for name in ("CRC32", "CRC32C", "Adler32") for where in ({}, {"location": "start"})),
    ("CRC32", {"location": "end"}),
    ("Fletcher32", {}),
    ("JenkinsLookup3", {}),
    ("JenkinsLookup3", {"initval": 99}),
]


def store(ferry, form, dtype, chain, chunks=(3, 7)):
    draw = Draw(len(chain))
    x = draw.array((8, 15), dtype) if np.dtype(dtype).kind in "fcb" else draw.random.integers(0, 99, (8, 15))
    if form in "CF":
        options = {"zarr_format": 2, "order": form, "filters": [getattr(numcodecs, name)(**own) for name, own in chain]}
    else:
        made = [getattr(wrapped, name)(**own) for name, own in chain]
        filters = [codec for codec in made if isinstance(codec, zarr.abc.codec.ArrayArrayCodec)]
        options = {"filters": filters, "compressors": made[len(filters) :]}
        options["shards"] = (2 * chunks[0], chunks[1]) if form == "shards" else None
    options = {"compressors": None} | options
    return zarr.create_array(ferry.folder / "in.zarr", data=x.astype(dtype), chunks=chunks, overwrite=True, **options)


@pytest.mark.parametrize(
    ("form", "dtype", "chain"),
    [(form, *case) for i, case in enumerate(CHAINS) for form in ("CF"[i % 2], ("plain", "shards")[i % 2])]
    + [("C", *case) for case in ONLY_IN_2],
)
def test_filters_are_undone_bit_for_bit(ferry, form, dtype, chain):
    expected = store(ferry, form, dtype, chain)[...]
    assert_same(ferry.run(copy("file: in.zarr"))["z"], expected)


@pytest.mark.parametrize(("number", "checksum"), list(enumerate(CHECKSUMS)))
def test_checksums_are_checked(ferry, number, checksum):
    for form, chunks, key in [("C", (3, 8), "0.0"), ("plain", (3, 1 + number), "c/0/0")]:
        expected = store(ferry, form, "u1", [checksum], chunks)[...]
        assert_same(ferry.run(copy("file: in.zarr"))["z"], expected)
        data = bytearray((ferry.folder / "in.zarr" / key).read_bytes())
        data[len(data) // 2] ^= 1
        (ferry.folder / "in.zarr" / key).write_bytes(data)
        assert "checksum does not match" in ferry.call("run", "job.yaml", "--overwrite", status=1).stderr


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"filters": [{"id": "delta", "dtype": "<U3"}]}, "<U3"),
        ({"filters": [{"id": "fixedscaleoffset", "dtype": "<f4", "scale": 0, "offset": 0}]}, "scale 0"),
        ({"filters": [{"id": "fixedscaleoffset", "dtype": "<f4", "offset": 0}]}, "scale"),
        ({"filters": [{"id": "astype", "encode_dtype": "f8", "decode_dtype": "u1"}] * 2}, "times as large"),
        ({"filters": [{"id": "astype", "encode_dtype": "f8"}], "chunks": [2**15, 2**15]}, "2 GiB"),
        ({"compressor": {"id": "bz2"}}, "'bz2'"),
    ],
)
def test_absurd_filters_are_refused(ferry, changes, words):
    store(ferry, "C", "u1", [])
    edit(ferry.folder / "in.zarr/.zarray", **changes)
    assert words in ferry.error(copy("file: in.zarr"))


@pytest.mark.parametrize(("stored", "stated"), [("/", None), ("/", "."), (".", "/")])
@pytest.mark.parametrize("shape", [(5,), (5, 4), (3, 4, 3)])
def test_chunks_are_found_whatever_the_metadata_calls_them(ferry, shape, stored, stated):
    x, keys = Draw(1).array(shape, "i2"), {"name": "v2", "separator": stored}
    x[:2] = 0  # So the first chunks are absent.
    zarr.create_array(ferry.folder / "in.zarr", data=x, chunks=[2] * x.ndim, zarr_format=2, chunk_key_encoding=keys)
    edit(ferry.folder / "in.zarr/.zarray", dimension_separator=stated)
    assert_same(ferry.run(copy("file: in.zarr"), ranks=2 * (x.ndim == 2))["z"], x)


def test_chunks_of_version_3_are_found_too(ferry):
    expected = store(ferry, "plain", "i2", [])[...]
    edit(ferry.folder / "in.zarr/zarr.json", chunk_key_encoding={"name": "v2"})
    assert_same(ferry.run(copy("file: in.zarr"))["z"], expected)


def test_chunks_that_are_both_nested_and_flat_need_a_separator(ferry):
    expected = store(ferry, "C", "i2", [])[...]
    (ferry.folder / "in.zarr/0").mkdir()
    shutil.copy(ferry.folder / "in.zarr/1.1", ferry.folder / "in.zarr/0/0")
    assert_same(ferry.run(copy("file: in.zarr"))["z"], expected)
    edit(ferry.folder / "in.zarr/.zarray", dimension_separator=None)
    assert "both nested and flat" in ferry.error(copy("file: in.zarr"), "--overwrite")


@pytest.mark.parametrize("form", [2, 3, "netcdf"])
def test_coordinates_are_inherited_from_groups_above(ferry, form):
    for name, lat in [("a", [0.0, 10, 20]), ("b", [20.0, 10, 0])]:
        values = xarray.Dataset({"v": (("lat", "site"), np.outer(lat, [1, 2]))})
        groups = {"/": xarray.Dataset(coords={"lat": lat}), "/g": xarray.Dataset(coords={"site": ["p", "q"]})}
        tree, path = xarray.DataTree.from_dict(groups | {"/g/h": values}), ferry.folder / name
        tree.to_netcdf(path, engine="netcdf4") if form == "netcdf" else tree.to_zarr(path, zarr_format=form)
    job = """
        inputs: {a: {file: a, dataset: /g/h/v}, b: {file: b, dataset: g/h/v}}
        outputs: {z: {file: out.h5}}
        steps: [{compute: z = a + b}]
        """
    out = ferry.run(job, ranks=2)
    assert_array_equal(out["z"], [[0, 0], [20, 40], [40, 80]])
    assert (out["lat"].tolist(), out["site"].tolist()) == ([0, 10, 20], [b"p", b"q"])


def test_the_nearest_coordinates_count_and_only_if_they_are_as_long(ferry):
    group = zarr.open_group(ferry.folder / "in.zarr", mode="w")
    for name, values in [("s", [1, 2]), ("near/s", [3, 4]), ("near/g/x", [0, 0]), ("longer/x", [0, 0, 0])]:
        group.create_array(name, data=np.array(values), dimension_names=["s"])
    assert ferry.run(copy("file: in.zarr, dataset: near/g/x"))["s"].tolist() == [3, 4]
    assert "s" not in ferry.run(copy("file: in.zarr, dataset: longer/x"))


# GDAL takes the fill value for no-data, but reads these stores only from its version 3.11.
@pytest.mark.parametrize(
    ("dtype", "mark", "fill"),
    [
        ("f4", None, np.nan),
        ("f8", -9.5, -9.5),
        ("c8", None, np.nan),
        ("i2", None, -32768),
        ("u8", None, 2**64 - 1),
        ("i4", 6, 6),
    ],
)
def test_an_outputs_fill_value_is_its_mark_and_never_a_true_zero(ferry, dtype, mark, fill):
    x = np.array([[0, 2], [0, mark or (np.nan if dtype[0] in "fc" else 3)]], dtype)
    ferry.data(x=x)
    attrs = f", attrs: {{_FillValue: {mark}}}" if mark else ""
    ferry.text("job.yaml", copy("file: in.h5, dims: [h, w]", f"file: out.zarr{attrs}"))
    ferry.call("run", "job.yaml")
    assert_array_equal(zarr.open_array(ferry.folder / "out.zarr/z").fill_value, fill)
    assert_array_equal(xarray.open_zarr(ferry.folder / "out.zarr").z, np.where(x == mark, np.nan, x))
    assert_array_equal(ferry.run(copy("file: out.zarr, dataset: z"))["z"], np.where(x == mark, np.nan, x))
