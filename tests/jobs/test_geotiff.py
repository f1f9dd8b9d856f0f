"""No-data values, scales, offsets and masks in TIFF files, against GDAL."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_array_equal

from drawing import Draw, assert_same, copy
from test_ome_tiff import ome, write_pages

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
LOWEST = np.finfo("f4").min


def write(path, x, scales=None, offsets=None, mask=None, **options):
    count, height, width = x.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=x.dtype, **options) as file:
        file.write(x)
        if scales:
            file.scales, file.offsets = scales, offsets
        if mask is not None:
            file.write_mask(mask)


def write_tags(path, x, no_data=None, metadata=None):
    tags = [(code, "s", 0, text, True) for code, text in [(42112, metadata), (42113, no_data)] if text is not None]
    tifffile.imwrite(path, x, metadata=None, photometric="minisblack", extratags=tags)


def as_gdal_means(path):
    """With the bands where tifffile has them."""
    with rasterio.open(path) as file:
        scales, offsets = np.reshape([file.scales, file.offsets], (2, -1, 1, 1))
        x = (file.read(masked=True).astype("f8").filled(np.nan) * scales) + offsets
        return x[0] if file.count == 1 else np.moveaxis(x, 0, 2) if file.profile["interleave"] == "pixel" else x


def bands(count, dtype="i2"):
    return Draw(count).random.integers(0, 9, (count, 40, 37)).astype(dtype)


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    ("scales", "offsets"), [(None, None), ([0.5] * 3, [100] * 3), ([0.1, 1, -3], [0, 0, 7])], ids=["no", "one", "each"]
)
def test_bands_are_unpacked(ferry, interleave, scales, offsets):
    path, x = ferry.folder / "in.tif", bands(3)
    write(path, x, scales, offsets, nodata=4, interleave=interleave, compress="lzw", blockysize=8)
    job = "tile: {a: 2, b: 11, c: 2}\n" + copy("file: in.tif, dims: [a, b, c]")
    z = ferry.run(job, ranks=2)["z"]
    assert_array_equal(z, as_gdal_means(path))
    assert z.dtype == ("f8" if scales else "f4")
    assert_same(ferry.run(copy("file: in.tif, unpack: false"))["z"], tifffile.imread(path))


@pytest.mark.parametrize(
    ("dtype", "text", "values", "missing"),
    [
        ("f4", "nan", [np.nan, 0], 1),
        ("f4", "1.#QNAN", [np.nan, 0], 1),
        ("f4", "-1.#INF", [-np.inf, 0, np.inf], 1),
        ("f4", "-3.4028234663852886e+38", [LOWEST, -3.402823e38, 0, -np.inf], 2),
        ("f4", "-3.40282e+38", [LOWEST, -3.40282e38, 0], 2),
        ("f4", "-3.4028235e+38", [LOWEST, 0], 1),
        ("f4", "-3,40282346639e+038", [LOWEST, 0], 1),
        ("f4", "-3.4e38", [LOWEST, -3.4e38, 0], 2),
        ("f4", "-1.7976931348623157e+308", [-np.inf, 0], 1),
        ("f4", "-9999,9", [-9999.9, -9999], 1),
        ("f8", "-9999.9", [-9999.9, np.float32(-9999.9), -9999], 2),
        ("f8", "-1.79769e+308", [np.finfo("f8").min, 0], 1),
        ("u1", " 255 ", [255, 0], 1),
        ("i2", "-9999.0", [-9999, 0], 1),
        ("u1", "-9999", [0, 241, 255], 0),
        ("u1", "nan", [0, 255], 0),
        ("i2", "", [0, 1], 0),
    ],
)
def test_spellings_of_no_data(ferry, dtype, text, values, missing):
    x = np.array([values], dtype)
    write_tags(ferry.folder / "in.tif", x, text)
    z = ferry.run(copy("file: in.tif"))["z"]
    assert_array_equal(z, as_gdal_means(ferry.folder / "in.tif"))
    assert np.isnan(z).sum() == missing
    assert missing or z.dtype == dtype


@pytest.mark.parametrize(("count", "photometric"), [(3, "rgb"), (1, "palette"), (4, "cmyk")])
def test_colours_stay_as_stored(ferry, count, photometric):
    x = bands(count, "u1")
    write(ferry.folder / "in.tif", x, [2] * count, [1] * count, x[0] > 3, nodata=0, photometric=photometric)
    assert_same(ferry.run(copy("file: in.tif"))["z"], np.moveaxis(x, 0, 2).squeeze())


@pytest.mark.parametrize(("dtype", "no_data"), [("int16", -9999), ("float32", np.nan), ("uint8", None)])
def test_absent_tiles_are_no_data(ferry, dtype, no_data):
    path = ferry.folder / "in.tif"
    options = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    with rasterio.open(path, "w", "GTiff", 40, 40, 1, dtype=dtype, nodata=no_data, **options) as file:
        file.write(np.ones((1, 16, 16), dtype), window=((16, 32), (0, 16)))
    with tifffile.TiffFile(path) as tiff, rasterio.open(path) as file:
        assert tiff.pages[0].databytecounts.count(0) == 8
        assert_same(ferry.run(copy("file: in.tif, unpack: false"))["z"], file.read(1))
    assert_array_equal(ferry.run(copy("file: in.tif"))["z"], as_gdal_means(path))


@pytest.mark.parametrize("where", ["inside", "beside", "cog"])
def test_a_mask_marks_what_is_missing(ferry, where):
    path, x = ferry.folder / "in.tif", bands(2)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=where != "beside"):
        write(ferry.folder / "plain.tif" if where == "cog" else path, x, mask=x[0] > 2, nodata=8)
    if where == "cog":
        rasterio.shutil.copy(ferry.folder / "plain.tif", path, driver="COG", blocksize=128, overview_count=2)
    z = ferry.run("tile: {h: 7, w: 20}\n" + copy("file: in.tif, dims: [h, w, c]"), ranks=2)["z"]
    assert_array_equal(z, as_gdal_means(path))
    assert_array_equal(np.isnan(z[..., 1]), x[0] <= 2)


@pytest.mark.parametrize("kind", ["mask", "bands", "files"])
def test_a_job_that_unpacks_by_hand_is_not_unpacked_twice(ferry, kind):
    x = bands(1 if kind == "files" else 2)
    scales = {"mask": [0.5, 0.5], "bands": [3, 0.5], "files": [3]}[kind]
    write(ferry.folder / "0.tif", x, scales, [1] * len(x), x[0] != 4 if kind == "mask" else None, nodata=4)
    write(ferry.folder / "1.tif", x, [0.5] * len(x), [1] * len(x), nodata=4)
    job = copy("file: '?.tif', stack: t" if kind == "files" else "file: 0.tif")
    assert "would unpack it again" in ferry.error(job.replace("z = x", "z = x * 0.5 + 1"), ranks=2)
    missing = ferry.run(job.replace("z = x", "z = sum(x == 4)"))["z"]
    assert missing == {"mask": 2 * (x[0] == 4).sum(), "bands": (x == 4).sum(), "files": 2 * (x == 4).sum()}[kind]


def test_show_and_init_know_of_a_mask(ferry):
    write(ferry.folder / "in.tif", np.uint8([[[7, 8]]]), mask=np.array([[True, False]]))
    assert "packed with a mask" in ferry.call("show", "in.tif").stdout
    assert "nan" in ferry.call("show", "in.tif", "image").stdout
    assert "unpacked with a mask" in ferry.call("init", "in.tif").stdout


def test_a_sidecar_overrides_the_tags(ferry):
    path = ferry.folder / "in.tif"
    write(path, bands(2), [2, 2], [1, 1], nodata=4)
    ferry.run(copy("file: in.tif"))
    with rasterio.open(path) as file:
        file.stats()
    assert "in.tif.aux.xml" in ferry.files()
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    band = '<PAMRasterBand band="2"><NoDataValue>5.0E+00</NoDataValue><Scale>3</Scale></PAMRasterBand>'
    ferry.text("in.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>")
    ferry.call("run", "job.yaml", "--update")
    assert_array_equal(ferry.read()["z"], as_gdal_means(path))
    assert_array_equal(np.isnan(ferry.read()["z"][..., 1]), bands(2)[1] == 5)


def test_each_joined_file_has_its_own_packing(ferry):
    x = bands(1)
    options = [{"nodata": 1}, {"nodata": 2, "scales": [0.5], "offsets": [3]}, {}, {"mask": x[0] > 4}]
    for i, own in enumerate(options):
        write(ferry.folder / f"{i}.tif", x, **own)
    expected = [as_gdal_means(ferry.folder / f"{i}.tif") for i in range(4)]
    assert_array_equal(ferry.run(copy("file: '?.tif', stack: t"))["z"], expected)


def test_each_page_has_its_own_packing(ferry):
    path, x = ferry.folder / "in.tif", bands(1)
    write(path, x, nodata=1)
    write(ferry.folder / "second.tif", x, [2], [0], nodata=3)
    rasterio.shutil.copy(ferry.folder / "second.tif", path, driver="GTiff", append_subdataset=True)
    assert_array_equal(ferry.run(copy("file: in.tif"))["z"], [as_gdal_means(f"GTIFF_DIR:{i}:{path}") for i in (1, 2)])


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"metadata": '<GDALMetadata><Item sample="0" role="scale">2</It'}, "damaged XML"),
        ({"metadata": '<GDALMetadata><Item sample="0" role="scale">x</Item></GDALMetadata>'}, "'x'"),
        ({"no_data": "1 2"}, "'1 2'"),
    ],
)
def test_damaged_tags_are_refused_unless_they_are_not_needed(ferry, tags, words):
    write_tags(ferry.folder / "in.tif", bands(1)[0], **tags)
    message = ferry.error(copy("file: in.tif"))
    assert all(part in message for part in ("in.tif", words, "unpack: false"))
    assert_same(ferry.run(copy("file: in.tif, unpack: false"))["z"], bands(1)[0])


@pytest.mark.parametrize("output", ["file: 0.tif", "file: 0.tif, compression: gzip", "file: '{k}.tif'"])
def test_gdal_leaves_out_the_nans_of_an_output(ferry, output):
    x = np.float32([[[0, np.nan], [2, 7]]] * 2)
    ferry.data(x=x)
    ferry.text("job.yaml", copy("file: in.h5, dims: [k, h, w]", output))
    ferry.call("run", "job.yaml")
    with rasterio.open(ferry.folder / "0.tif") as file:
        assert file.read(masked=True).mean() == 3
    assert "up to date" in ferry.call("run", "job.yaml").stdout


def test_gdal_unpacks_an_output(ferry):
    x = np.int16([[[0, -1], [2, 7]]] * 2)
    ferry.data(x=x)
    attrs = "{_FillValue: -1, scale_factor: 0.1, add_offset: 5}"
    ferry.text("job.yaml", copy("file: in.h5, dims: [k, h, w]", f"file: z.tif, pack: false, attrs: {attrs}"))
    ferry.call("run", "job.yaml")
    expected = np.where(x == -1, np.nan, x * 0.1 + 5)
    assert_array_equal([as_gdal_means(f"GTIFF_DIR:{i}:{ferry.folder}/z.tif") for i in (1, 2)], expected)
    assert_array_equal(ferry.run(copy("file: z.tif"))["z"], expected)


SCALE = '<GDALMetadata><Item name="SCALE" sample="0" role="scale">0.5</Item></GDALMetadata>'


@pytest.mark.parametrize("once", [True, False], ids=["on the first page", "on each page"])
def test_ome_tiff_is_unpacked(ferry, once):
    x = bands(6).reshape(2, 3, 40, 37)
    tags = [(42113, "s", 0, "4", once), (42112, "s", 0, SCALE, once)]
    path = ferry.folder / "in.ome.tif"
    tifffile.imwrite(path, x, photometric="minisblack", metadata={"axes": "TZYX"}, extratags=tags)
    z = ferry.run(copy("file: in.ome.tif"), ranks=2)["z"]
    assert_array_equal(z[0, 0], as_gdal_means(path))
    assert_array_equal(z, np.where(x == 4, np.nan, x / 2))
    assert_same(ferry.run(copy("file: in.ome.tif, unpack: false"))["z"], x)


def test_each_series_of_ome_tiff_has_its_own_no_data_value(ferry):
    x = bands(2)
    with tifffile.TiffWriter(ferry.folder / "in.ome.tif") as file:
        for name, tags in [("a", [(42113, "s", 0, "4", True)]), ("b", [(42113, "s", 0, "5", True)]), ("c", [])]:
            file.write(x, photometric="minisblack", metadata={"axes": "ZYX", "Name": name}, extratags=tags)
    for name, mark in {"a": 4, "b": 5, "c": None}.items():
        assert_array_equal(ferry.run(copy(f"file: in.ome.tif, dataset: {name}"))["z"], np.where(x == mark, np.nan, x))


@pytest.mark.parametrize("planes", [2, 3], ids=["whole", "aborted"])
def test_each_file_of_an_ome_set_has_its_own_packing(ferry, planes):
    x = bands(2, "u2")
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0"><UUID FileName="{z}.ome.tif">u{z}</UUID></TiffData>' for z in (0, 1)
    )
    for z, tags in enumerate(
        [[(42113, "s", 0, "4", True)], [(42113, "s", 0, "5", True), (42112, "s", 0, SCALE, True)]]
    ):
        xml = ome(data, f'UUID="u{z}"', SizeX=37, SizeY=40, SizeZ=planes)
        write_pages(ferry, f"{z}.ome.tif", x[z], xml, extratags=tags)
    z = ferry.run(copy("file: 0.ome.tif, slice: {z: '0:2'}"), ranks=2)["z"]
    assert_array_equal(z, [as_gdal_means(ferry.folder / f"{z}.ome.tif") for z in (0, 1)])


@pytest.mark.parametrize("internal", [True, False])
def test_ome_tiff_that_gdal_has_masked_is_masked(ferry, internal):
    path, x = ferry.folder / "in.ome.tif", bands(1, "u2")
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal),
        rasterio.open(path, "w", "GTiff", 37, 40, 1, dtype="uint16") as file,
    ):
        file.write(x)
        file.write_mask(x[0] > 2)
        file.update_tags(
            TIFFTAG_IMAGEDESCRIPTION=ome('<TiffData IFD="0" PlaneCount="1"/>', SizeX=37, SizeY=40, SizeZ=1)
        )
    assert_array_equal(ferry.run(copy("file: in.ome.tif"))["z"], np.where(x[0] > 2, x[0], np.nan))
