"""OME-TIFF outputs, as tifffile reads them."""

import h5py
import numpy as np
import pytest
import tifffile

from drawing import Draw, assert_same, copy

LENGTHS = {"t": 2, "c": 3, "z": 4, "y": 5, "x": 6, "s": 3}


def pixels_of(path):
    with tifffile.TiffFile(path) as tiff:
        return tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]


@pytest.mark.parametrize(
    ("dims", "axes", "dtype", "keys"),
    [
        ("tczyx", "TCZYX", "u2", ""),
        ("zctyx", "ZCTYX", "f4", "compression: gzip"),
        ("ctyx", "CTYX", "i1", "compression: zstd"),
        ("yxc", "YXC", "f8", ""),
        ("xzty", "XZTY", "i4", "compression: gzip"),
        ("cyxs", "CYXS", "u1", ""),
        ("syx", "SYX", "u1", ""),
        ("zx", "ZX", "u4", ""),
        ("khw", "ZYX", "c8", ""),
        ("kzhw", "TZYX", "i2", ""),
        ("ijkhw", "TCZYX", "u2", ""),
    ],
)
def test_dims_are_omes_axes(ferry, dims, axes, dtype, keys):
    x = Draw(1).array([LENGTHS[axis] for axis in axes.lower()], dtype)
    ferry.data(x=x)
    job = copy(f"file: in.h5, dims: [{', '.join(dims)}]", f"file: out.OME.tiff, {keys}")
    ferry.text("job.yaml", f"tile: {{{dims[0]}: 1, {dims[-1]}: 2}}\n{job}")
    ferry.call("run", "job.yaml", ranks=2 if len(dims) == 4 else 0)
    with tifffile.TiffFile(ferry.folder / "out.OME.tiff") as tiff:
        series = tiff.series[0]
        assert series.kind == "ome"
        order = [axes.index(axis) for axis in series.axes if axis in axes]
        assert_same(series.asarray().squeeze(), x.transpose(order))
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    assert f"[{', '.join(dims[i] for i in order)}]" in ferry.call("show", "out.OME.tiff").stdout
    assert_same(ferry.run(copy("file: out.OME.tiff"))["z"], x.transpose(order))


def test_unnamed_axes_those_of_length_1_and_attributes_come_back(ferry):
    x = Draw(1).array((1, 3, 1, 4), "u2")
    ferry.data(x=x)
    ferry.text("job.yaml", copy("file: in.h5", "file: out.ome.tif, attrs: {note: '<é> & ]]>'}"))
    ferry.call("run", "job.yaml")
    with tifffile.TiffFile(ferry.folder / "out.ome.tif") as tiff:
        assert tiff.series[0].axes == "ZYX"
    assert_same(ferry.run(copy("file: out.ome.tif", "file: out.h5, attrs_from: x"))["z"], x)
    with h5py.File(ferry.folder / "out.h5") as file:
        assert file["z"].attrs["note"] == "<é> & ]]>"


def test_sizes_and_names_survive_slices_blocks_and_a_series(ferry):
    x = Draw(1).array((2, 2, 4, 6, 8), "u2")
    names = ['"α" <&>', "GFP"]
    metadata = {"axes": "TCZYX", "Channel": {"Name": names}, "PhysicalSizeX": 0.1, "PhysicalSizeY": 325}
    metadata |= {"PhysicalSizeYUnit": "nm", "PhysicalSizeZ": 0.7, "TimeIncrement": 2.5}
    tifffile.imwrite(ferry.folder / "in.ome.tif", x, metadata=metadata)
    job = """
        inputs: {a: {file: in.ome.tif, slice: {y: "1::2", z: "::-1"}}}
        outputs: {b: {file: all.ome.tif}, each: {file: "{t}.ome.tif"}}
        steps: [compute: b = a, compute: "each = max(a, x, block=4, into=w)"]
        """
    ferry.text("job.yaml", job)
    ferry.text("next.yaml", copy("file: all.ome.tif, sel: {c: GFP, y: [0, 700]}"))
    ferry.call("check", "job.yaml", "next.yaml")
    ferry.call("run", "job.yaml", "next.yaml")
    assert_same(ferry.read()["z"], x[:, 1, ::-1, 1:4:2])
    for name, width, interval in [("all.ome.tif", 0.1, 2.5), ("0.ome.tif", 0.4, None), ("1.ome.tif", 0.4, None)]:
        pixels = pixels_of(ferry.folder / name)
        assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [width, 650, 0.7]
        assert [pixels[f"PhysicalSize{axis}Unit"] for axis in "XYZ"] == ["µm", "nm", "µm"]
        assert pixels.get("TimeIncrement") == interval
        assert [channel["Name"] for channel in pixels["Channel"]] == names
    assert_same(tifffile.imread(ferry.folder / "1.ome.tif"), x[1, :, ::-1, 1::2].reshape(2, 4, 3, 2, 4).max(-1))
    assert "up to date" in ferry.call("run", "job.yaml").stdout


def test_only_even_steps_in_a_fitting_unit_are_sizes(ferry):
    axes = {"t": ([3, 5], "hours since 2000-01-01"), "z": ([0, 1, 3], "mm"), "y": ([0, 1], "degrees_north")}
    axes["x"] = (np.float32([0.1, 0.4, 0.7]), "micrometres")
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file["a"] = np.ones((2, 3, 2, 3), "f4")
        for dim, (name, (values, units)) in zip(file["a"].dims, axes.items(), strict=True):
            file.create_dataset(name, data=values).make_scale(name)
            file[name].attrs["units"] = units
            dim.attach_scale(file[name])
    ferry.text("job.yaml", copy("file: in.h5, dataset: a", "file: out.ome.tif"))
    ferry.call("run", "job.yaml")
    sizes = {
        key: value for key, value in pixels_of(ferry.folder / "out.ome.tif").items() if key[:4] in ("Phys", "Time")
    }
    assert sizes == {"TimeIncrement": 2, "TimeIncrementUnit": "h", "PhysicalSizeX": 0.3, "PhysicalSizeXUnit": "µm"}


@pytest.mark.parametrize(
    ("shape", "dtype", "dims", "words"),
    [
        ((2, 2), "i8", "y, x", "no int64"),
        ((2, 2), "f2", "y, x", "dtype: float32"),
        ((2, 2), "u1", "t, c", "y or x"),
        ((2,) * 6, "u1", "k, t, c, z, y, x", "too few"),
    ],
)
def test_what_ome_cannot_hold_is_refused(ferry, shape, dtype, dims, words):
    ferry.data(x=np.ones(shape, dtype))
    assert words in ferry.error(copy(f"file: in.h5, dims: [{dims}]", "file: out.ome.tif"))
