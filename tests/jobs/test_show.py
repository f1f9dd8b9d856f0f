"""`ferry show`, and `ferry init` on each format."""

import h5py
import numpy as np
import pytest
import tifffile
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

X = np.random.default_rng(5).normal(size=(5, 30, 40)).astype("f4")
X[0, 0, :3] = np.nan


@pytest.fixture(params=["HDF5", "netCDF-3", "Zarr", "TIFF"])
def kind(request, ferry):
    data, path = xarray.Dataset({"image": (["k", "h", "w"], X)}), ferry.folder / "my data"
    {
        "HDF5": lambda: data.to_netcdf(path),
        "netCDF-3": lambda: data.to_netcdf(path, format="NETCDF3_CLASSIC"),
        "Zarr": lambda: data.to_zarr(path, consolidated=False),
        "TIFF": lambda: tifffile.imwrite(path, X, metadata={"dims": ["k", "h", "w"]}),
    }[request.param]()
    return request.param


def test_every_format_is_listed_described_and_drawn(ferry, kind):
    listing = ferry.call("show", "my data").stdout.splitlines()
    assert listing[0] == f"my data: {kind}"
    assert [line for line in listing if line.startswith("  /image  float32 (5, 30, 40) [k, h, w]")]
    assert len(listing) == 2
    summary = ferry.call("show", "my data", "image").stdout
    assert f"range: {np.nanmin(X)!s} to {np.nanmax(X)!s}\nNaN: 3\n" in summary
    row = ferry.call("show", "my data", "image", "--at", "k=1,h=-1").stdout
    assert_array_equal(np.array(row.strip("[]\n").split(), "f4"), X[1, -1])
    for at, plane in [((), X[2]), (("--at", "h=12"), X[:, 12])]:
        ferry.call("show", "my data", "image", "--output", "look.png", *at)
        black, white = np.percentile(plane, [1, 99], method="nearest")
        expected = 255 * np.clip((plane - black) / (white - black), 0, 1)
        assert_allclose(Image.open(ferry.folder / "look.png"), expected, atol=0.51)


@pytest.mark.usefixtures("kind")
def test_the_starter_job_runs(ferry):
    ferry.text("job.yaml", ferry.call("init", "my data").stdout)
    ferry.call("run", "job.yaml")
    (output,) = ferry.folder.glob("*.h5")
    assert any(value.shape == X.shape for value in ferry.read(output.name).values())


def test_small_values_are_printed(ferry):
    ferry.data(one=2.5, big=np.uint64(2**64 - 1), grid=np.arange(4).reshape(2, 2), wave=[1 - 2j], no=np.zeros((0, 2)))
    printed = {name: ferry.call("show", "in.h5", name).stdout for name in ("one", "big", "grid", "wave", "no")}
    assert printed == {
        "one": "2.5\n",
        "big": f"{2**64 - 1}\n",
        "grid": "[[0 1]\n [2 3]]\n",
        "wave": "[1-2j]\n",
        "no": "[[]]\n",
    }


def test_a_line_is_plotted(ferry):
    ferry.data(x=np.where(np.arange(100_000) == 75_000, 9.0, 1.0))
    assert "from 1 to 9" in ferry.call("show", "in.h5", "--output", "look.png").stdout
    middle = np.asarray(Image.open(ferry.folder / "look.png"))[200]
    assert np.flatnonzero(middle == 0).tolist() == pytest.approx([104 + 0.75 * 676], abs=1)


def test_it_stays_within_memory(ferry):
    ferry.data(x=np.ones((6000, 6000), "f4"), small=1)
    least = ferry.peak_kib("show", "in.h5", "small")
    for more in [(), ("--output", "look.png")]:
        assert ferry.peak_kib("show", "in.h5", "x", "--memory", "16MiB", *more) - least < 16 * 1024


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["gone.h5"], "gone.h5"),
        (["in.h5", "y"], "y"),
        (["in.h5", "x", "--at", "0=5"], "size 5"),
        (["in.h5", "x", "--at", "q=0"], "[0, 1, 2]"),
        (["in.h5", "x", "--at", "3"], "DIM=INDEX"),
        (["in.h5", "x", "--output", "in.h5"], ".png"),
    ],
)
def test_a_wrong_request_is_refused(ferry, args, words):
    ferry.data(x=X)
    assert words in ferry.call("show", *args, status=2).stderr
    assert ferry.files() == ["in.h5"]


def drawn(ferry, values, *args, **attributes):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("x", data=values).attrs.update(attributes)
    legend = ferry.call("show", "in.h5", "x", "--output", "look.png", *args).stdout
    return np.asarray(Image.open(ferry.folder / "look.png")), legend


def greys_of(values):
    black, white = np.percentile(values, [1, 99], method="nearest")
    return 255 * np.clip((values - black) / (white - black), 0, 1)


@pytest.mark.parametrize(
    ("dtype", "flags", "attributes"),
    [
        ("u4", [2**32 - 1, 2**32 - 2], {}),
        ("u2", [65535, 65534], {}),
        ("u1", [255], {}),
        ("u8", [2**64 - 1], {}),
        ("i4", [-1, -2], {}),
        ("i4", [2**31 - 1, -(2**31)], {}),
        ("i8", [2**32 - 1, -1], {}),
        ("u4", [65535], {}),
        ("f4", [2.0**32, -1, np.nan, np.inf], {}),
        ("f8", [-9999.9, 1e20], {}),
        ("u2", [65535, 3], {"_FillValue": 3}),
    ],
)
def test_gaps_and_flags_do_not_set_the_greys(ferry, dtype, flags, attributes):
    frame = np.random.default_rng(0).poisson(50, (101, 101)).astype(dtype)
    for i, flag in enumerate(flags):
        frame[5 * i : 5 * i + 5] = flag
    first = 5 * len(flags)
    assert_allclose(drawn(ferry, frame, **attributes)[0][first:], greys_of(frame[first:].astype(float)), atol=0.51)


@pytest.mark.parametrize(
    "values",
    [
        np.rint(np.random.default_rng(1).normal(0, 1, (101, 101))).astype("i2"),
        np.resize([-1, 0, 1], (9, 9)),
        np.resize([-1, 1], (9, 9)),
        np.resize(np.array([0, 255], "u1"), (9, 9)),
        np.resize([0, 1, 1000], (9, 9)),
    ],
    ids=["noise", "signs", "spins", "mask", "levels"],
)
def test_values_that_only_look_like_flags_keep_their_greys(ferry, values):
    assert_allclose(drawn(ferry, values)[0], greys_of(values.astype(float)), atol=0.51)


def test_a_plotted_row_leaves_its_gaps_out(ferry):
    assert "from 3 to 9, without 1 element" in drawn(ferry, np.array([3, 2**32 - 1, 9], "u4"))[1]


def test_what_is_no_number_is_listed_as_what_it_is(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file["title"] = "Ångström"
        file["fixed"] = np.array([b"Si  "])
        file["latin"] = np.bytes_(b"5 \xb5m")
        file["notes"] = "one\ntwo\x1b[2J"
        file["blank"] = ""
        file["table"] = np.array([[b"a", b"bc"], [b"d", b"e"]])
        file["none"] = np.zeros(0, "S3")
        file["null"] = h5py.Empty("S3")
        file["nothing"] = h5py.Empty("f4")
        file.create_dataset("vast", (10**12,), "S8", chunks=(8,))
        file.create_dataset("mode", data=[1, 0], dtype=h5py.enum_dtype({"OFF": 0, "ON": 1}, ">i2"))
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
        file.create_dataset("rows", (2,), [("name", h5py.string_dtype()), ("value", "f4")])
        file.create_dataset("odd\nname", data=1.5).attrs["units"] = np.bytes_(b"\xb5s")
    lines = ferry.call("show", "in.h5").stdout.splitlines()[1:]
    assert dict(line.split(maxsplit=1) for line in lines) == {
        "/title": 'text () "Ångström"',
        "/fixed": 'text (1) "Si"',
        "/latin": r'text () "5 \xb5m"',
        "/notes": r'text () "one\ntwo\x1b[2J"',
        "/blank": 'text () ""',
        "/table": "text (2, 2)",
        "/none": "text (0)",
        "/null": "text, with no shape and no values",
        "/nothing": "float32, with no shape and no values",
        "/vast": f"text ({10**12})",
        "/mode": "int16 (2), an enum in which 0 is OFF, 1 is ON",
        "/ragged": "lists of varying length (2)",
        "/rows": "records (2)",
        r"/odd\nname": r"float64 (), units \xb5s",
    }
    printed = {name: ferry.call("show", "in.h5", name).stdout for name in ("notes", "table", "vast", "mode")}
    assert printed == {
        "notes": "one\ntwo\\x1b[2J\n",
        "table": "[a, bc]\n[d, e]\n",
        "vast": f"vast: text ({10**12})\n",
        "mode": "[1 0]\nan enum in which 0 is OFF, 1 is ON\n",
    }
    assert "need numbers" in ferry.call("show", "in.h5", "title", "--output", "look.png", status=2).stderr


@pytest.mark.parametrize("model", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_rows_of_characters_are_strings(ferry, model):
    data = xarray.Dataset({"site": ((), b"Mace Head"), "names": ("n", np.array([b"ab", b"c"]))})
    data.to_netcdf(ferry.folder / "in.nc", format=model)
    listing = ferry.call("show", "in.nc").stdout
    assert 'text () "Mace Head"' in listing and "text (2)" in listing
    assert ferry.call("show", "in.nc", "names").stdout == "[ab, c]\n"
