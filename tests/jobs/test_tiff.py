"""TIFF and PNG files, against tifffile and Pillow."""

import itertools
import struct
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from drawing import DTYPES, SEEDS, Draw, assert_same, copy


def tiff_options(draw, dtype):
    compression = draw.one(None, None, "zlib", "lzw", "zstd", "packbits")
    can_predict = compression in ("zlib", "lzw", "zstd") and dtype in ("u1", "u2", "i2", "u4")
    return {
        "bigtiff": draw.one(True, False),
        "byteorder": draw.one("<", ">"),
        "compression": compression,
        "predictor": can_predict and draw.one(True, False),
        "photometric": "minisblack",
    } | draw.one({}, {"rowsperstrip": draw.one(1, 7)}, {"tile": (16, draw.one(16, 32))})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["pages", "files"])
def test_any_tiff_reads_as_in_tifffile(ferry, form, seed):
    draw = Draw([seed, len(form) + ord(form[0])])
    dtype = draw.one(*DTYPES)
    shape = draw.shape(draw.one(0, 1, 1, 2) if form == "pages" else 1, 6) + draw.shape(2, 50)
    x, dims = draw.array(shape, dtype), "abcd"[: len(shape)]
    cuts, sliced = draw.slices(dims, shape)
    if form == "pages":
        tifffile.imwrite(ferry.folder / "é x.dat", x, **tiff_options(draw, dtype))
        source = f"file: é x.dat, dims: [{', '.join(dims)}]"
    else:
        for i, frame in enumerate(x):
            tifffile.imwrite(ferry.folder / f"f{i + 8}.TIF", frame, metadata=None, **tiff_options(draw, dtype))
        source = "file: f*.TIF, stack: a, dims: [b, c]"
    job = draw.tile(dims, x[cuts].shape) + copy(f"{source}, {sliced}")
    assert_same(ferry.run(job, ranks=draw.one(0, 0, 2))["z"], x[cuts])


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((7, 9, 3), {"photometric": "rgb", "metadata": None}),
        ((3, 7, 9), {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw", "metadata": None}),
        ((5, 7, 9), {"metadata": None}),
        ((5, 2, 7, 9), {"imagej": True}),
        # Beyond 4 GiB, ImageJ writes only the first page's directory.
        ((5, 7, 9), {"imagej": True, "truncate": True, "byteorder": ">"}),
        ((5, 7, 9), {"truncate": True}),
    ],
)
def test_colours_and_stacks_have_tifffiles_shapes(ferry, shape, options):
    tifffile.imwrite(ferry.folder / "in.tif", Draw(1).array(shape, "u2"), **options)
    assert_same(ferry.run(copy("file: in.tif"))["z"], tifffile.imread(ferry.folder / "in.tif"))


def test_the_end_of_an_imagej_stack_beyond_4_gib(ferry):
    stack = tifffile.memmap(ferry.folder / "in.tif", shape=(1030, 1024, 1024), dtype="f4", imagej=True, truncate=True)
    stack[-1, -1] = np.arange(1024)
    del stack  # It is flushed and closed.
    assert_array_equal(ferry.run(copy("file: in.tif, dims: [k, h, w], slice: {k: -1, h: -1}"))["z"], np.arange(1024))


@pytest.mark.parametrize("seed", SEEDS)
def test_tifffile_reads_any_output(ferry, seed):
    draw = Draw(seed)
    x = draw.array(draw.shape(3), draw.one(*DTYPES[:-1]))
    ferry.data(x=x)
    name, axis = draw.one(("all.tif", None), ("all.TIFF", None), ("{a:04}.tif", 0), ("{b:04}.tif", 1))
    output = f"file: 'rec/{name}', compression: {draw.one('none', 'none', 'gzip', 'zstd')}"
    ferry.text("job.yaml", draw.tile("abc", x.shape) + copy("file: in.h5, dims: [a, b, c]", output))
    ferry.call("run", "job.yaml", ranks=draw.one(0, 2, 3))
    files = sorted((ferry.folder / "rec").iterdir())
    assert [file.name for file in files] == ([name] if axis is None else [f"{i:04}.tif" for i in range(x.shape[axis])])
    images = [tifffile.imread(file) for file in files]
    assert_same(images[0] if axis is None else np.stack(images, axis), x)
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    assert_same(ferry.run(copy(f"file: rec/{files[0].name}"))["z"], images[0])


def test_the_pages_of_an_output_are_in_one_piece(ferry):
    x = Draw(1).array((4, 3, 5), "u2")
    ferry.data(x=x)
    ferry.text("job.yaml", copy("file: in.h5", "file: out.tif"))
    ferry.call("run", "job.yaml")
    assert_array_equal(tifffile.memmap(ferry.folder / "out.tif"), x)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_pillow_reads_pngs(ferry, dtype):
    x = Draw(2).array((3, 5, 7), dtype)
    ferry.data(x=x)
    ferry.text(
        "job.yaml",
        """
        inputs: {x: {file: in.h5, dims: [k, h, w]}}
        outputs: {z: {file: "look_{k}.png"}, top: {file: top.png}}
        steps: [{compute: z = x}, {compute: "top = max(x, k)"}]
        tile: {h: 2}
        """,
    )
    ferry.call("run", "job.yaml", ranks=2)
    assert_same(np.stack([Image.open(ferry.folder / f"look_{k}.png") for k in range(3)]), x)
    assert_same(np.asarray(Image.open(ferry.folder / "top.png")), x.max(0))
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    assert "does not read" in ferry.error(copy("file: top.png"))


def test_a_series_is_replaced_whole(ferry):
    ferry.text("job.yaml", copy("file: in.h5, dims: [k, h, w]", "file: '{k}.tif'"))
    ferry.data(x=np.ones((4, 2, 2)))
    ferry.call("run", "job.yaml")
    (ferry.folder / "2.tif").unlink()
    assert "up to date" not in ferry.call("run", "job.yaml", "--update").stdout
    assert (ferry.folder / "2.tif").exists()
    ferry.data(x=np.zeros((2, 2, 2)))
    ferry.call("run", "job.yaml", "--update")
    assert ferry.files() == ["0.tif", "1.tif", "in.h5", "job.yaml"]
    assert not tifffile.imread(ferry.folder / "1.tif").any()


def test_a_series_spares_a_file_that_is_in_its_way(ferry):
    ferry.data(x=np.ones((4, 2, 2)))
    tifffile.imwrite(ferry.folder / "2.tif", np.zeros((2, 2)))
    assert "2.tif" in ferry.error(copy("file: in.h5, dims: [k, h, w]", "file: '{k}.tif'"))
    job = "inputs: {x: {file: 2.tif, dims: [h, w]}}\nsizes: {k: 3}\noutputs: {z: {file: '{k}.tif'}}\n"
    assert "2.tif" in ferry.error(job + "steps: [{compute: 'z = index(k) + x'}]", "--overwrite")


def test_braces_are_plain_in_other_names(ferry):
    ferry.data(x=np.arange(3))
    ferry.text("job.yaml", copy("file: in.h5, dims: [k]", "file: '{k}.h5'"))
    ferry.call("run", "job.yaml")
    assert_array_equal(ferry.read("{k}.h5")["z"], np.arange(3))


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("file: z.png", "uint8 or uint16"),
        ("file: z.png, dtype: uint8", "{k:04}"),
        ("file: '{q}.tif'", "[k, h, w]"),
        ("file: '{k:x}.tif'", "{k:04}"),
        ("file: '{k}/z.tif'", "folder"),
        ("file: 'scan1{k}.tif'", "runs into a digit"),
        ("file: '{k}_{h}.tif'", "two dims"),
        ("file: z.tif, compression: lz4", "gzip or zstd"),
        ("file: z.tif, chunks: [1, 1, 1]", "chunks"),
    ],
)
def test_what_an_image_cannot_hold_is_refused(ferry, output, words):
    ferry.data(x=np.ones((11, 2, 2)))
    assert words in ferry.error(copy("file: in.h5, dims: [k, h, w]", output))


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"imagej": True, "truncate": True}, {"metadata": None}]
)
@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.9])
def test_a_short_tiff_is_refused(ferry, options, share):
    path = ferry.folder / "in.tif"
    tifffile.imwrite(path, Draw(1).array((5, 32, 32), "u2"), **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "in.tif" in ferry.error(copy("file: in.tif"))


def test_a_damaged_strip_is_named(ferry):
    path = ferry.folder / "in.tif"
    tifffile.imwrite(path, Draw(1).array((5, 32, 32), "u2") // 999, compression="zlib")
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages[3].dataoffsets[0] + 200)
        file.write(b"damage")
    ferry.text("job.yaml", copy("file: in.tif"))
    assert "page 3 of 'in.tif'" in ferry.call("run", "job.yaml", status=1).stderr


def test_pages_that_differ_are_refused(ferry):
    for shape in [(4, 5), (4, 6)]:
        tifffile.imwrite(ferry.folder / "in.tif", np.ones(shape, "u1"), append=True)
    assert "page 1" in ferry.error(copy("file: in.tif"))


def test_a_shorter_series_removes_no_input_and_nothing_of_another_run(ferry):
    ferry.data(x=np.ones((4, 2, 2)))
    ferry.text("job.yaml", copy("file: in.h5, dims: [k, h, w]", "file: '{k}.tif'"))
    ferry.call("run", "job.yaml")
    job = copy("file: '[23].tif', stack: k", "file: '{k}.tif'")
    assert "2.tif" in ferry.error(job, "--overwrite")
    for name in ("0.tif", "1.tif"):
        (ferry.folder / name).unlink()
    ferry.call("run", "job.yaml")
    assert len(list(ferry.folder.glob("*.tif"))) == 4


def test_a_file_that_ends_in_a_directory_is_refused(ferry):
    path = ferry.folder / "in.tif"
    tifffile.imwrite(path, np.ones((5, 4, 6), "u1"), metadata=None)
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[2].offset + 2 + 12 * len(tiff.pages[2].tags)
    path.write_bytes(path.read_bytes()[: end + 1])
    assert "cut short" in ferry.error(copy("file: in.tif"))


def test_a_jpeg_strip_is_read_whole_or_not_at_all(ferry):
    path = ferry.folder / "in.tif"
    tifffile.imwrite(path, Draw(1).array((64, 64), "u1"), compression="jpeg")
    assert np.abs(ferry.run(copy("file: in.tif"))["z"] - tifffile.imread(path).astype(int)).max() <= 1
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["StripByteCounts"].overwrite(tiff.pages[0].databytecounts[0] // 2)
    assert "damaged" in ferry.call("run", "job.yaml", "--overwrite", status=1).stderr


def test_absent_tiles_are_zeros(ferry):
    tiles = iter([np.ones((16, 16), "i2"), None])
    tifffile.imwrite(ferry.folder / "in.tif", tiles, shape=(16, 32), dtype="i2", tile=(16, 16), compression="zlib")
    assert_same(ferry.run(copy("file: in.tif"))["z"], tifffile.imread(ferry.folder / "in.tif"))


def write_packed(path, x, bits, *, order, tile, is_planar, is_deflated, is_reversed, has_predictor):
    """Writes rows, columns and samples by the TIFF specification, since tifffile cannot pack them."""
    rows, columns, samples = x.shape
    height, width = (16, 16) if tile else (5, columns)
    padded = np.pad(x.astype(int), [(0, -rows % height if tile else 0), (0, -columns % width), (0, 0)])
    segments = []
    for plane in np.split(padded, samples if is_planar else 1, axis=2):
        for top, left in itertools.product(range(0, rows, height), range(0, columns, width)):
            part = plane[top : top + height, left : left + width]
            part = np.diff(part, axis=1, prepend=0) if has_predictor else part
            digits = (part[..., None] >> np.arange(bits)[::-1]) & 1
            data = np.packbits(digits.reshape(len(part), -1), axis=1).tobytes()
            data = zlib.compress(data) if is_deflated else data
            segments.append(bytes(int(f"{byte:08b}"[::-1], 2) for byte in data) if is_reversed else data)
    sizes = [len(data) for data in segments]
    offsets = np.cumsum([8, *sizes]).tolist()
    tags = {256: [columns], 257: [rows], 258: [bits] * samples, 259: [8 if is_deflated else 1], 262: [1]}
    tags |= {266: [1 + is_reversed], 277: [samples], 284: [1 + is_planar], 339: [1 + (x.dtype.kind == "i")] * samples}
    tags |= {322: [16], 323: [16], 324: offsets[:-1], 325: sizes} if tile else {273: offsets[:-1], 278: [5], 279: sizes}
    tags |= ({317: [2]} if has_predictor else {}) | ({338: [0] * (samples - 1)} if samples > 1 else {})
    body, entries = b"".join(segments) + bytes(offsets[-1] % 2), b""
    for tag, values in sorted(tags.items()):
        data = struct.pack(f"{order}{len(values)}H", *values)
        entries += struct.pack(f"{order}HHI", tag, 3, len(values))
        entries += data.ljust(4, b"\0") if len(data) <= 4 else struct.pack(f"{order}I", 8 + len(body))
        body += data
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    path.write_bytes(header + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4))


@pytest.mark.parametrize("kind", "ui")
@pytest.mark.parametrize("bits", [2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15])
def test_samples_of_any_width(ferry, bits, kind):
    draw = Draw([bits, ord(kind)])
    dtype = np.dtype(f"{kind}{(bits + 7) // 8}")
    x = draw.array((19, 21, draw.one(1, 2, 3)), dtype) >> (8 * dtype.itemsize - bits)
    options = {name: draw.one(True, False) for name in ("tile", "is_planar", "is_deflated", "is_reversed")}
    options |= {"order": draw.one("<", ">"), "has_predictor": options["is_deflated"] and draw.one(True, False)}
    write_packed(ferry.folder / "in.tif", x, bits, **options)
    expected = (np.moveaxis(x, 2, 0) if options["is_planar"] else x).squeeze()
    if kind == "u" and not options["has_predictor"]:
        assert_same(tifffile.imread(ferry.folder / "in.tif"), expected)
    assert_same(ferry.run(copy("file: in.tif"))["z"], expected)


def test_metamorphs_planes(ferry):
    path, x = ferry.folder / "in.stk", Draw(1).array((3, 8, 8), "u1")
    tags = [(33629, 5, 9, (1, 1, 2451545, 0, 2451545, 0) * 3, True)]
    tifffile.imwrite(path, x, photometric="minisblack", truncate=True, extratags=tags)
    planes = path.read_bytes().replace(struct.pack("<HHI", 33629, 5, 9), struct.pack("<HHI", 33629, 5, 3))
    path.write_bytes(planes.replace(b'"shape"', b'"other"'))
    assert_same(ferry.run(copy("file: in.stk"))["z"], x)
