"""`sel`, and how coordinates and attributes follow the data into an output, against xarray."""

import json

import numpy as np
import pytest
import xarray
from numpy.testing import assert_array_equal
from xarray.testing import assert_allclose, assert_equal


@pytest.fixture
def tas(ferry):
    coords = {
        "time": xarray.date_range("1999-11-01", periods=20, freq="10D", calendar="noleap", use_cftime=True),
        "level": [850, 500, 200],
        "lat": ("lat", np.arange(0.7, -0.05, -0.1).astype("f4"), {"units": "degrees_north"}),
        "site": ["Kiel", "Brest", "Århus"],
    }
    values = np.random.default_rng(3).normal(280, 9, (20, 3, 8, 3))
    data = xarray.Dataset({"tas": (list(coords), values, {"units": "K", "long_name": "Air"})}, coords, {"title": "T"})
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -9999}
    data.to_netcdf(ferry.folder / "in.nc", encoding={"tas": packing})
    return xarray.load_dataset(ferry.folder / "in.nc").tas


def job(formulas="z = tas", source="", output="", more=""):
    steps = "".join(f'\n  - compute: "{formula}"' for formula in formulas.split("; "))
    inputs = f"inputs: {{tas: {{file: in.nc, unpack: true, {source}}}}}"
    return f"{inputs}\noutputs: {{z: {{file: out.h5, {output}}}, {more}}}\nsteps:{steps}"


def result(ferry, *args, **options):
    ferry.run(job(*args, **options), ranks=2)
    return xarray.load_dataset(ferry.folder / "out.h5")


@pytest.mark.parametrize(
    ("source", "indices"),
    [
        ("sel: {lat: [0.2, 0.6]}", {"lat": slice(1, 6)}),
        ("sel: {lat: [0.6, 0.2], level: 500}", {"lat": slice(1, 6), "level": 1}),
        ("sel: {lat: 0.3, site: Århus}", {"lat": 4, "site": 2}),
        ("sel: {site: [Kiel, Brest], time: 2000-01}", {"site": slice(2), "time": slice(7, 10)}),
        ("slice: {lat: '::2'}, sel: {lat: [0.2, 0.6]}", {"lat": [2, 4]}),
    ],
)
def test_sel(ferry, tas, source, indices):
    assert_allclose(result(ferry, source=source).z, tas.isel(indices))


@pytest.mark.parametrize(
    ("sel", "words"),
    [
        ("{level: 501}", "runs from 850 to 200"),
        ("{level: [1, 2, 3]}", "two ends"),
        ("{level: high}", "no number"),
        ("{site: Keil}", "Kiel"),
        ("{lon: 3}", "[time, level, lat, site]"),
    ],
)
@pytest.mark.usefixtures("tas")
def test_a_wrong_sel_is_refused(ferry, sel, words):
    assert words in ferry.error(job(source=f"sel: {sel}"))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("z = flip(tas, lat)", lambda tas: tas[:, :, ::-1]),
        ("a = flip(tas, site); z = 2 * flip(a, time)", lambda tas: 2 * tas[::-1, ..., ::-1]),
        ("z = tas + flip(flip(tas, lat), lat)", lambda tas: 2 * tas),
        ("z = mean(tas, time, by=time.month, into=month)", lambda tas: tas.groupby("time.month").mean()),
        ("z = mean(tas, lat, block=2, into=band)", lambda tas: tas.coarsen(lat=2).mean().rename(lat="band")),
        ("z = sum(tas, time, block=4, into=span)", lambda tas: tas.coarsen(time=4).sum().rename(time="span")),
        (
            "z = compress(tas, time, where=mean(tas, level, lat, site) > 280, into=warm)",
            lambda tas: tas[tas.mean(["level", "lat", "site"]) > 280].rename(time="warm"),
        ),
        (
            "b = mean(tas, lat, block=2, into=band); z = flip(b, band)",
            lambda tas: tas.coarsen(lat=2).mean().rename(lat="band")[:, :, ::-1],
        ),
        (
            "z = mean(flip(tas, lat), lat, block=3, into=band, remainder='drop')",
            lambda tas: tas[:, :, ::-1].coarsen(lat=3, boundary="trim").mean().rename(lat="band"),
        ),
        (
            "z = flip(compress(tas, level, where=level.values > 300, into=low), low)",
            lambda tas: tas[:, 1::-1].rename(level="low"),
        ),
        (
            "z = flip(mean(tas, time, by=time.month, into=month), month)",
            lambda tas: tas.groupby("time.month").mean()[::-1],
        ),
        (
            "n = flip(mean(tas, time, by=time.month, into=month), month); z = sel(n, month=1)",
            lambda tas: tas.groupby("time.month").mean().sel(month=1, drop=True),
        ),
        ("z = compress(tas, site, where=index(site) != 1, into=port)", lambda tas: tas[..., ::2].rename(site="port")),
    ],
)
def test_coordinates_follow(ferry, tas, formula, expected):
    assert_allclose(result(ferry, formula).z, expected(tas))


@pytest.mark.parametrize(
    ("formulas", "more", "dim"),
    [
        ("z = tas - flip(tas, lat)", "", "lat"),
        ("z = take(tas, lat=argsort(lat.values, lat))", "", "lat"),
        ("z = sel(tas, lat=sort(lat.values, lat))", "", "lat"),
        ("z = mean(tas, lat, block=2, into=b) - mean(flip(tas, lat), lat, block=2, into=b)", "", "b"),
        (
            "lat = roll(lat.values, lat, 3); z = mean(roll(tas, lat, 3), lat, block=2, into=b)",
            "lat: {file: out.h5}",
            "b",
        ),
    ],
)
@pytest.mark.usefixtures("tas")
def test_a_dim_with_no_one_order_gets_no_coordinates(ferry, formulas, more, dim):
    ferry.text("job.yaml", job(formulas, more=more))
    warning = ferry.call("run", "job.yaml").stderr
    assert "gets no coordinates" in warning
    assert f"an output named '{dim}'" in warning
    assert dim not in xarray.load_dataset(ferry.folder / "out.h5").coords


def test_sorting_by_a_coordinate(ferry, tas):
    formulas = "lat = sort(lat.values, lat); z = take(tas, lat=argsort(lat.values, lat))"
    assert_allclose(result(ferry, formulas, more="lat: {file: out.h5}").z, tas.sortby("lat"))
    ambiguous = job(formulas + "; z = z - sel(z, lat=0.5)", more="lat: {file: out.h5}")
    assert "'lat'" in ferry.error(ambiguous, "--overwrite")


def test_an_output_named_after_its_dim_is_its_coordinate(ferry, tas):
    out = result(ferry, "lat = 100 * lat.values; z = tas * lat", more="lat: {file: out.h5, attrs: {units: cm}}")
    assert_array_equal(out.lat, 100 * tas.lat)
    assert out.lat.units == "cm"
    assert_equal(out.z.drop_vars("lat"), (tas * (100 * tas.lat)).drop_vars("lat"))


@pytest.mark.usefixtures("tas")
def test_attributes_come_from_an_input_without_its_packing(ferry):
    out = result(ferry, output="attrs_from: tas, attrs: {units: degC}")
    assert out.z.attrs == {"units": "degC", "long_name": "Air"}
    assert not {"scale_factor", "add_offset", "_FillValue"} & out.z.encoding.keys()
    assert out.title == "T"
    assert "'tsa'" in ferry.error(job(output="attrs_from: tsa"), "--overwrite")


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_single_attributes_stay_single_and_a_bool_is_not_passed_on(ferry, name):
    data = xarray.Dataset({"tas": ("level", [True, False], {"height": 2.0})}, {"level": [850, 500]})
    data.to_netcdf(ferry.folder / "in.nc", encoding={"level": {"_FillValue": -9999}})
    ferry.text(
        "job.yaml", job("z = 2.5 * tas", output="attrs_from: tas, attrs: {_FillValue: nan}").replace("out.h5", name)
    )
    ferry.call("run", "job.yaml")
    out = xarray.load_dataset(ferry.folder / name).z
    assert_equal(out, 2.5 * data.tas)
    assert out.attrs == {"height": 2.0}


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("a.h5", "a.h5, dataset: z, sel: {level: 500}"),
        ("a.zarr/", "a.zarr, dataset: z"),
        ("'a/{time}.tif'", "a/*, stack: k"),
    ],
)
@pytest.mark.usefixtures("tas")
def test_a_check_knows_what_an_earlier_job_will_write(ferry, output, source):
    ferry.text("a.yaml", job().replace("out.h5", output))
    ferry.text(
        "b.yaml",
        f"inputs: {{x: {{file: {source}}}}}\noutputs: {{y: {{file: b.h5}}}}\nsteps: {{compute: 'y = sum(x, lat)'}}",
    )
    planned = ferry.call("check", "a.yaml", "b.yaml", "--json").stdout
    ferry.call("run", "a.yaml", "b.yaml")
    assert json.loads(planned)["jobs"][1]["arrays"][1]["shape"] == list(ferry.read("b.h5")["y"].shape)
