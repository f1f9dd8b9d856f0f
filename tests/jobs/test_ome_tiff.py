"""OME-TIFF and ImageJ's TIFF as inputs, against tifffile."""

import itertools
import os
import shutil

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from drawing import SEEDS, Draw, assert_same, copy

X = np.arange(2 * 3 * 4 * 5 * 6, dtype="u2").reshape(2, 3, 4, 5, 6)
STACK = X[0, 0]
SIZES = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2.0}


def write(ferry, name, data, axes, **metadata):
    tifffile.imwrite(ferry.folder / name, data, photometric="minisblack", metadata={"axes": axes} | metadata)


def ome(content, root="", **given):
    """By default it is about STACK."""
    pixels = {"DimensionOrder": "XYZCT", "SizeX": 6, "SizeY": 5, "SizeZ": 4, "SizeC": 1, "SizeT": 1} | given
    attributes = " ".join(f'{key}="{value}"' for key, value in pixels.items())
    return (
        f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" {root}>'
        f'<Image ID="Image:0"><Pixels ID="Pixels:0" Type="uint16" {attributes}>{content}</Pixels></Image></OME>'
    )


def write_pages(ferry, name, pages, description, **options):
    tifffile.imwrite(
        ferry.folder / name, pages, photometric="minisblack", metadata=None, description=description, **options
    )


def result(ferry, inputs, formula, **options):
    """Its values, its dims and their coordinates."""
    found = ferry.run(
        f"inputs: {{{inputs}}}\noutputs: {{r: {{file: out.h5}}}}\nsteps: [compute: 'r = {formula}']", **options
    )
    with h5py.File(ferry.folder / "out.h5") as file:
        dims = [dim[0].name[1:] if len(dim) else "" for dim in file["r"].dims]
    return found.pop("r"), dims, found


def read(ferry, source, **options):
    return result(ferry, f"a: {{{source}}}", "a", **options)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_ome_tiff_has_tifffiles_axes(ferry, seed):
    draw = Draw(seed)
    axes = "".join(draw.one(*itertools.permutations("TCZ"))) + draw.one("YX", "YX", "YXS", "SYX")
    x = draw.array([{"Y": 17, "X": 20, "S": 3}.get(axis) or draw.one(1, 2, 5) for axis in axes], draw.one("u1", "f4"))
    options = {"photometric": "rgb" if "S" in axes else "minisblack", "compression": draw.one(None, "zlib")}
    options |= {"bigtiff": draw.one(True, False), "byteorder": draw.one("<", ">"), "tile": draw.one(None, (16, 16))}
    if "SYX" in axes:
        options["planarconfig"] = "separate"
    tifffile.imwrite(ferry.folder / "a.ome.tif", x, metadata={"axes": axes}, **options)
    values, dims, _ = read(ferry, "file: a.ome.tif", ranks=draw.one(0, 0, 2))
    with tifffile.TiffFile(ferry.folder / "a.ome.tif") as tiff:
        assert dims == list(tiff.series[0].axes.lower())
        assert_same(values, tiff.asarray())


def test_planes_in_any_order_and_a_namespace_prefix(ferry):
    order = np.random.default_rng(1).permutation(12)
    data = "".join(f'<TiffData IFD="{i}" FirstC="{k // 4}" FirstZ="{k % 4}"/>' for i, k in enumerate(order))
    xml = (
        ome(data, SizeC=3).replace("<", "<o:").replace("<o:/", "</o:").replace("<o:?", "<?").replace("xmlns", "xmlns:o")
    )
    write_pages(ferry, "a.tif", X[0].reshape(12, 5, 6)[order], xml)
    assert_same(read(ferry, "file: a.tif")[0], X[0])
    assert_same(read(ferry, "file: a.tif, slice: {z: '::-2', c: 1}")[0], X[0, 1, ::-2])


def test_sizes_are_coordinates_and_names_are_labels(ferry):
    names = ["DAPI", "α <&>", "GFP"]
    more = {"TimeIncrement": 30, "TimeIncrementUnit": "ms", "Channel": {"Name": names}}
    write(ferry, "a.ome.tif", X, "TCZYX", **SIZES, **more)
    _, _, coordinates = read(ferry, "file: a.ome.tif", ranks=2)
    assert [name.decode() for name in coordinates["c"]] == names
    for dim, step, units in [("t", 30, "ms"), ("z", 2, "µm"), ("y", 0.5, "µm"), ("x", 0.25, "µm")]:
        assert_array_equal(coordinates[dim], step * np.arange(X.shape["tczyx".index(dim)]))
        with h5py.File(ferry.folder / "out.h5") as file:
            assert file[dim].attrs["units"] in (units, units.encode())
    assert_same(read(ferry, "file: a.ome.tif, sel: {c: GFP, z: [2, 4]}")[0], X[:, 2, 1:3])


def test_dataset_picks_a_series_at_its_finest_level(ferry):
    with tifffile.TiffWriter(ferry.folder / "a.ome.tif") as tiff:
        tiff.write(X[0], photometric="minisblack", subifds=1, metadata={"axes": "CZYX", "Name": "left"})
        tiff.write(X[0, ..., ::2, ::2], photometric="minisblack", subfiletype=1)
        tiff.write(np.float32(STACK[0].T), metadata={"Name": "well B"})
    assert "0 ('left'), 1 ('well B')" in ferry.error(copy("file: a.ome.tif"))
    assert "2 OME series" in ferry.error(copy("file: a.ome.tif, dataset: 2"))
    for dataset, expected in [("0", X[0]), ("well B", np.float32(STACK[0].T)), ("[right, left]", X[0])]:
        assert_same(read(ferry, f"file: a.ome.tif, dataset: {dataset}")[0], expected)
    assert "/well B  float32 (6, 5) [y, x]" in ferry.call("show", "a.ome.tif").stdout
    ferry.text("job.yaml", ferry.call("init", "a.ome.tif").stdout)
    ferry.call("run", "job.yaml")
    assert_same(ferry.read("a.ome_result.h5")["result"], X[0])


def write_set(ferry, kind="whole"):
    """X[0], with a file for each channel."""
    data = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="4"><UUID FileName="c{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(3)
    )
    master = "set.companion.ome" if kind == "companion" else "c0.ome.tif"
    for c in range(3):
        xml = ome(data, f'UUID="urn:uuid:{c}"', SizeC=3)
        if kind == "companion" or (kind == "master" and c > 0):
            xml = f'<OME UUID="urn:uuid:{c}"><BinaryOnly MetadataFile="{master}" UUID="urn:uuid:0"/></OME>'
        write_pages(ferry, f"c{c}.ome.tif", X[0, c], xml, compression="zlib" if c == 1 else None)
    if kind == "companion":
        ferry.text(master, ome(data, SizeC=3))
    return master


@pytest.mark.parametrize("kind", ["whole", "master", "companion"])
def test_any_file_of_a_set_gives_all_of_it(ferry, kind):
    master = write_set(ferry, kind)
    assert_same(read(ferry, f"file: {master}")[0], X[0])
    assert "one OME-TIFF set" in ferry.error(copy("file: c*.ome.tif, stack: k"))
    assert_same(read(ferry, "file: c*.ome.tif, stack: k, dataset: pages")[0], X[0])
    os.rename(ferry.folder / "c1.ome.tif", ferry.folder / "renamed.tif")
    assert_same(read(ferry, "file: renamed.tif", ranks=2)[0], X[0])
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    os.utime(ferry.folder / "c2.ome.tif", (0, 0))
    assert "changed" in ferry.call("run", "job.yaml", status=2).stderr
    assert "'c1.ome.tif', which is one of its set of files, is missing" in ferry.error(copy("file: c2.ome.tif"))


def test_a_member_must_be_the_file_that_is_meant(ferry):
    write_set(ferry)
    shutil.copy(ferry.folder / "c2.ome.tif", ferry.folder / "c1.ome.tif")
    assert "UUID" in ferry.error(copy("file: c0.ome.tif"))
    (ferry.folder / "c1.ome.tif").unlink()
    os.mkfifo(ferry.folder / "c1.ome.tif")
    assert "no file" in ferry.error(copy("file: c0.ome.tif"))


def test_a_renamed_file_of_micro_managers(ferry):
    """It has no UUID of its own, and a second description for ImageJ."""
    uuid = '<UUID FileName="MMStack_Pos0.ome.tif">urn:uuid:7</UUID>'
    data = "".join(f'<TiffData IFD="{z}" FirstZ="{3 - z}" PlaneCount="1">{uuid}</TiffData>' for z in range(4))
    write_pages(ferry, "a.tif", STACK[::-1], ome(data), extratags=[(270, "s", 0, "ImageJ=1.51\nframes=4\n", True)])
    values, dims, _ = read(ferry, "file: a.tif")
    assert_same(values, STACK)
    assert dims == ["z", "y", "x"]


def test_modulo_axes(ferry):
    write(ferry, "a.ome.tif", X, "THZYX")
    values, dims, _ = read(ferry, "file: a.ome.tif")
    assert_same(values, tifffile.imread(ferry.folder / "a.ome.tif"))
    assert dims == ["t", "lifetime", "z", "y", "x"]


def test_a_plane_that_was_never_taken_is_no_zeros(ferry):
    write_pages(ferry, "a.tif", STACK[:3], ome('<TiffData IFD="0" PlaneCount="3"/>'))
    assert "no page for the plane at z=3" in ferry.error(copy("file: a.tif"))
    assert_same(read(ferry, "file: a.tif, slice: {z: ':3'}")[0], STACK[:3])
    data = '<TiffData IFD="0" PlaneCount="5"/><TiffData IFD="5" FirstC="2" PlaneCount="4"/>'
    write_pages(ferry, "b.tif", X[0].reshape(12, 5, 6)[np.r_[:5, 8:12]], ome(data, SizeC=3))
    assert "c=1, z=1" in ferry.error(copy("file: b.tif"), command="check")
    assert_same(read(ferry, "file: b.tif, slice: {c: '::2'}", ranks=2)[0], X[0, ::2])
    assert_same(read(ferry, "file: b.tif, slice: {z: 0}")[0], X[0, :, 0])


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (ome("<TiffData/>", SizeX=12), "its pages are 5 x 6"),
        (ome("<TiffData/>", SizeC=2), "8 planes"),
        (ome('<TiffData IFD="1" PlaneCount="4"/>'), "needs 5 pages"),
        (ome('<TiffData FirstZ="4" IFD="0"/>'), "z=4"),
        (ome("<TiffData/>", SizeT=2**31), "SizeT"),
        (ome("<TiffData/>", SizeT=-1), "SizeT"),
        (ome('<TiffData IFD="0"/>', SizeT=2**31 - 1, SizeC=2**31 - 1, SizeZ=2**31 - 1), "4 pages"),
        (ome('<TiffData IFD="0"/>', SizeT=10**6), "4 pages"),
        (ome("<TiffData/>", DimensionOrder="XYZZT"), "DimensionOrder"),
        (ome("<a>" * 10**5), "malformed"),
        (ome("<TiffData/>").replace("?>", '?><!DOCTYPE OME [<!ENTITY a "b">]>'), "DOCTYPE"),
    ],
    ids=lambda text: text if len(text) < 30 else "",
)
def test_xml_that_contradicts_the_pages_is_refused(ferry, xml, words):
    write_pages(ferry, "a.tif", STACK, xml)
    assert words in ferry.error(copy("file: a.tif"))
    assert_same(read(ferry, "file: a.tif, dataset: pages")[0], STACK)


@pytest.mark.parametrize(
    ("flat", "is_kept"),
    [
        ({"PhysicalSizeX": 0.2500001}, True),
        ({"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}, True),
        ({}, True),
        ({"PhysicalSizeX": 1}, False),
    ],
)
def test_a_crop_meets_a_flat_field_pixel_by_pixel(ferry, flat, is_kept):
    write(ferry, "a.ome.tif", STACK, "ZYX", **SIZES)
    write(ferry, "f.ome.tif", STACK[0, :, :4], "YX", **flat)
    key = "" if is_kept else ", align: position"
    inputs = f"a: {{file: a.ome.tif, slice: {{x: '2:'}}}}, f: {{file: f.ome.tif{key}}}"
    values, _, coordinates = result(ferry, inputs, "a - f")
    assert_same(values, STACK[..., 2:] - STACK[0, :, :4])
    assert list(coordinates.get("x", [])) == ([0.5, 0.75, 1, 1.25] if is_kept else [])


def test_channels_meet_by_name_if_they_have_the_same(ferry):
    write(ferry, "a.ome.tif", X[0], "CZYX", Channel={"Name": list("rgb")})
    for names, order in [("brg", [1, 2, 0]), ("uvw", [0, 1, 2])]:
        write(ferry, "f.ome.tif", X[1, :, 0], "CYX", Channel={"Name": list(names)})
        key = "" if names == "brg" else ", align: position"
        values, _, coordinates = result(ferry, f"a: {{file: a.ome.tif}}, f: {{file: f.ome.tif{key}}}", "a * f")
        assert_same(values, X[0] * X[1, order, :1])
        assert ("c" in coordinates) == (names == "brg")


@pytest.mark.parametrize(
    ("other", "words"), [({"PhysicalSizeX": 1}, "steps of 1 µm"), ({"Channel": {"Name": list("uvw")}}, "[u, v, w]")]
)
def test_other_pixel_sizes_or_channels_are_refused(ferry, other, words):
    usual = {"PhysicalSizeX": 0.25, "Channel": {"Name": list("rgb")}}
    write(ferry, "1.ome.tif", X[0, :, 0], "CYX", **usual)
    write(ferry, "2.ome.tif", X[1, :, 0], "CYX", **(usual | other))
    for inputs, formula in [
        ("a: {file: 1.ome.tif}, f: {file: 2.ome.tif}", "a - f"),
        ("a: {file: '*.ome.tif', stack: k}", "a"),
    ]:
        message = ferry.error(
            f"inputs: {{{inputs}}}\noutputs: {{r: {{file: out.h5}}}}\nsteps: [compute: r = {formula}]"
        )
        assert words in message and "align: position" in message
    assert_same(result(ferry, "a: {file: '*.ome.tif', stack: k, align: position}", "a")[0], X[:, :, 0])


def test_files_that_each_start_at_0_are_joined_by_name(ferry):
    for i, number in enumerate([2, 9, 10]):
        write(ferry, f"{number}.ome.tif", X[0, i], "ZYX", **(SIZES | {"PhysicalSizeX": 0.25 + i * 1e-8}))
        read(ferry, f"file: {number}.ome.tif")
        os.rename(ferry.folder / "out.h5", ferry.folder / f"r{number}.h5")
    assert_same(read(ferry, "file: '*.ome.tif', stack: t")[0], X[0])
    for source in ["file: '*.ome.tif'", "file: r*.h5, dataset: r"]:
        values, _, coordinates = read(ferry, f"{source}, concat: z", ranks=2)
        assert_same(values, X[0].reshape(12, 5, 6))
        assert_array_equal(coordinates["z"], 2 * np.arange(12))
        assert_array_equal(coordinates["x"], 0.25 * np.arange(6))


def test_a_headers_names_give_way_to_those_of_the_job(ferry):
    ferry.data(raw=STACK)
    tifffile.imwrite(ferry.folder / "dark.tif", STACK[1], imagej=True)
    values, dims, _ = result(ferry, "raw: {file: in.h5, dims: [k, h, w]}, x: {file: dark.tif}", "raw + x")
    assert_same(values, STACK + STACK[1])
    assert dims == ["k", "h", "w"]
    for name, slices in [("long", STACK), ("short", STACK[:2])]:
        tifffile.imwrite(ferry.folder / f"{name}.tif", slices, imagej=True, metadata={"axes": "ZYX"})
    assert_same(result(ferry, "a: {file: long.tif}, b: {file: short.tif}", "a + max(b)")[0], STACK + STACK[:2].max())


@pytest.mark.parametrize("declared", ["params: {z: 4}", "sizes: {z: 4}", "sizes: {z: 9}"])
def test_a_param_or_a_size_may_have_an_axiss_name(ferry, declared):
    write(ferry, "a.ome.tif", STACK, "ZYX")
    job = (
        f"{declared}\ninputs: {{a: {{file: a.ome.tif}}}}\noutputs: {{r: {{file: out.h5}}}}\nsteps: [compute: r = a * z]"
    )
    assert_array_equal(ferry.run(job)["r"], STACK * int(declared[-2]))


def test_a_name_that_the_job_gives_a_dim_is_its_length(ferry):
    write(ferry, "a.ome.tif", STACK, "ZYX", **SIZES)
    assert_array_equal(result(ferry, "a: {file: a.ome.tif, dims: [k, h, w]}", "sum(a, k) / k")[0], STACK.mean(0))
    assert "z.values" in ferry.error(
        "inputs: {a: {file: a.ome.tif}}\noutputs: {r: {file: r.h5}}\nsteps: [compute: r = a * z]"
    )


def test_a_square_flat_field_is_not_transposed_by_names(ferry):
    flat = STACK[1, :, :5]
    write(ferry, "flat.ome.tif", flat, "YX")
    ferry.data(a=STACK[..., :5])
    inputs = "a: {file: in.h5, dims: [t, x, y]}, b: {file: flat.ome.tif%s}"
    job = f"inputs: {{{inputs % ''}}}\noutputs: {{r: {{file: out.h5}}}}\nsteps: [compute: r = a * b]"
    assert "would be transposed" in ferry.error(job)
    assert_array_equal(result(ferry, inputs % ", dims: [x, y]", "a * b")[0], STACK[..., :5] * flat)
    assert_array_equal(result(ferry, inputs % ", dims: [y, x]", "a * b")[0], STACK[..., :5] * flat.T)


@pytest.mark.parametrize("order", ["".join(order) for order in itertools.permutations("czt")])
def test_imagejs_order(ferry, order):
    description = f"ImageJ=1.53t\nimages=24\nchannels=3\nslices=4\nframes=2\norder={order}\n"
    write_pages(ferry, "a.tif", X.reshape(24, 5, 6), description)
    values, dims, _ = read(ferry, "file: a.tif")
    with tifffile.TiffFile(ferry.folder / "a.tif") as tiff:
        assert dims == list(tiff.series[0].axes.lower())
        assert_same(values, tiff.asarray())


def test_imagejs_sizes(ferry):
    metadata = {"axes": "TZYX", "unit": "\\u00B5m", "spacing": 1.5, "finterval": 0.2, "xorigin": 2}
    tifffile.imwrite(ferry.folder / "a.tif", X[0], imagej=True, resolution=(1 / 0.3, 4), metadata=metadata)
    _, _, coordinates = read(ferry, "file: a.tif, dims: [k, z, h, w]")
    for dim, expected in [("k", [0, 0.2, 0.4]), ("z", [0, 1.5, 3, 4.5]), ("h", np.arange(5) / 4)]:
        assert_allclose(coordinates[dim], expected)
    assert_allclose(coordinates["w"], 0.3 * np.arange(-2, 4), rtol=1e-12)
    with h5py.File(ferry.folder / "out.h5") as file:
        assert file["w"].attrs["units"] in ("µm", "µm".encode())


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("cf=0\nc0=-32768.0\nc1=1.0", np.float32(STACK) - 32768),
        ("cf=0\nc0=1.5\nc1=1.0E-1", STACK * 0.1 + 1.5),
        ("cf=20", STACK),
        ("cf=1\nc0=0\nc1=1\nc2=3", None),
        ("cf=0\nc0=-5\nc1=1\nzeroclip=true", None),
    ],
    ids=["signed", "line", "none", "parabola", "clipped"],
)
def test_imagejs_calibration_of_values(ferry, lines, expected):
    write_pages(ferry, "a.tif", STACK, f"ImageJ=1.53t\nimages=4\nslices=4\n{lines}\nvunit=Gray Value\n")
    if expected is None:
        assert "not a straight line" in ferry.error(copy("file: a.tif"))
    else:
        assert_same(read(ferry, "file: a.tif")[0], expected)
    assert_same(read(ferry, "file: a.tif, unpack: false")[0], STACK)
