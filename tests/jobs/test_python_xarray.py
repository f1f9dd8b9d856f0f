"""xarray on lazy variables, against xarray on NumPy's."""

import numpy as np
import pytest
import xarray as xr

from conftest import ROOT, Ferry
from package import ferry, in_own_folder, script  # noqa: F401

CLIMATE = """
def climate(tas):
    normals = tas.sel(time=slice("2001", "2002")).groupby("time.month").mean()
    anomaly = tas.groupby("time.month") - normals
    return xr.Dataset({
        "normals": normals,
        "anomaly": anomaly,
        "smooth": anomaly.rolling(time=31, center=True, min_periods=1).mean(),
        "extreme": tas.quantile(0.9, "time"),
        "global_mean": anomaly.weighted(np.cos(np.deg2rad(tas.lat))).mean(("lat", "lon")),
    })
"""


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Three years of packed days with gaps, on each of two calendars."""
    plain = Ferry(tmp_path_factory.mktemp("days"))
    for calendar in ("standard", "noleap"):
        for year in (2001, 2002, 2003):
            params = {"year": year, "calendar": calendar, "days": 365}
            plain.call("run", ROOT / "jobs/climate/daily.yaml", *(f"--set={k}={v}" for k, v in params.items()))
            (plain.folder / f"day_{year}.nc").rename(plain.folder / f"{calendar}_{year}.nc")
    return plain.folder


def both(days, calendar="standard"):
    files = sorted(days.glob(f"{calendar}_*.nc"))
    return ferry.open_dataset(days / f"{calendar}_*.nc", concat="time"), xr.concat(map(xr.load_dataset, files), "time")


@pytest.fixture
def never_loads():
    """Until it is undone, any run fails the test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ferry._core, "Task", lambda *args: pytest.fail("an array was computed"))
        yield patch


def test_a_dataset_is_decoded_as_xarray_decodes_it(days):
    for calendar in ("standard", "noleap"):
        lazy, eager = both(days, calendar)
        assert isinstance(lazy.tas.data, ferry.Array) and "ferry.Array" in repr(lazy.tas)
        assert lazy.tas.attrs == eager.tas.attrs
        xr.testing.assert_allclose(lazy.as_numpy(), eager)
        assert np.isnan(eager.tas).any()


WORDS = {
    "arithmetic": lambda x: (x - 273.15) * np.cos(np.deg2rad(x.lat)) + x.isel(time=0),
    "where": lambda x: xr.where(x > 280, x, 0).where(x.lat > 0).fillna(-1).clip(max=290),
    "sel": lambda x: x.sel(time="2002-03", lat=[5, -15], lon=slice(20, 90)).isel(time=[3, 1, -1]),
    "reductions": lambda x: x.mean("time") + x.std("time") + x.max("time") + x.sum("time", min_count=1) + x.count(),
    "median": lambda x: x.median("lon"),
    "positions": lambda x: x.fillna(0).argmax("time", skipna=False),
    "quantiles": lambda x: x.quantile([0.1, 0.5], "time"),
    "seasons": lambda x: x.groupby("time.season").sum(),
    "days": lambda x: x.groupby("time.dayofyear").max(),
    "percentiles": lambda x: x.groupby("time.month").quantile([0.1, 0.9]) + x.groupby("time.month").quantile(0.5),
    "totals": lambda x: x.resample(time="7D").mean(...),
    "resample": lambda x: x.resample(time="MS").mean(),
    "rolling": lambda x: x.rolling(time=4).max() + x.rolling(lat=3, lon=3, center=True).sum(),
    "spread": lambda x: x.rolling(time=5, min_periods=2).std(),
    "coarsen": lambda x: x.coarsen(lat=3, lon=5, boundary="trim").mean(),
    "along": lambda x: x.shift(time=2).diff("lat").cumsum("lon").roll(lon=3).transpose("lon", ...),
    "join": lambda x: xr.concat([x[:5], x[-3:] * 2], "time").stack(cell=["lat", "lon"]).reset_index("cell"),
}


@pytest.mark.parametrize("name", WORDS)
def test_xarrays_words_stay_lazy(days, never_loads, name):
    lazy, eager = both(days)
    result = WORDS[name](lazy.tas)
    assert isinstance(result.data, ferry.Array)
    never_loads.undo()
    expected = WORDS[name](eager.tas)
    assert result.dtype == expected.dtype
    xr.testing.assert_allclose(result.as_numpy(), expected, rtol=1e-6, atol=1e-6)


def test_booleans_raw_values_and_what_cannot_be_joined():
    dataset = xr.Dataset({"m": ("x", [True, False]), "v": ("x", [1.0, 2.0])}, {"member": "r1"})
    dataset.to_netcdf("a.nc", encoding={"v": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}})
    lazy = ferry.open_dataset("a.nc")
    xr.testing.assert_identical(ferry.compute(lazy.v.where(~lazy.m))[0], dataset.v.where(~dataset.m))
    ferry.save("b.nc", ferry.open_dataset("a.nc", mask_and_scale=False))
    xr.testing.assert_equal(xr.load_dataset("b.nc"), dataset)
    assert xr.load_dataset("b.nc").m.dtype == bool and xr.load_dataset("b.nc").member == "r1"
    with pytest.raises(ValueError, match="has no dim 'time'"):
        ferry.open_dataset("?.nc", concat="time")
    with pytest.raises(ValueError, match="a dim named 'a b'"):
        ferry.save("c.nc", lazy.rename(x="a b"))


def test_groups_are_one_pass(days, tmp_path):
    tas = both(days)[0].tas
    for grouped in (
        tas.groupby("time.dayofyear").mean(),
        tas.groupby("time.year").sum(),
        tas.groupby("time.month").quantile(0.9),
        tas.resample(time="D").mean(...),
        tas.resample(time="MS").max(),
    ):
        assert ferry.to_job("job.yaml", "out.nc", grouped).read_text().count("by=") == 1


def test_a_saved_dataset_keeps_its_coordinates_and_attributes(days):
    for calendar in ("standard", "noleap"):
        results = []
        for dataset in both(days, calendar):
            dataset = dataset.isel(time=slice(0, 400, 7)).assign_coords(height=2.0, area=dataset.lat * dataset.lon)
            dataset["seasons"] = (
                dataset.tas.groupby("time.season").mean().assign_attrs(cost="$5", version="1e5", range=[1, 2])
            )
            dataset.attrs = {"title": "Températures", "members": 3}
            results.append(dataset)
        for name in (f"{calendar}.nc", f"{calendar}.zarr"):
            ferry.save(name, results[0], compression="gzip")
            found = xr.load_dataset(name, **({"consolidated": False} if name.endswith("zarr") else {}))
            xr.testing.assert_allclose(found, results[1])
            assert found.seasons.attrs["version"] == "1e5" and found.seasons.attrs["cost"] == "$5"
            assert found.lat.attrs["units"] == "degrees_north" and list(found.seasons.attrs["range"]) == [1, 2]
            assert found.attrs["title"] == "Températures" and found.attrs["members"] == 3


def test_the_climate_pipeline_stays_lazy_and_equals_xarray(days, never_loads):
    words = {"xr": xr, "np": np}
    exec(CLIMATE, words)
    lazy, eager = both(days, "noleap")
    result = words["climate"](lazy.tas)
    assert all(isinstance(variable.data, ferry.Array) for variable in result.data_vars.values())
    never_loads.undo()
    ferry.save("normals.nc", result, memory="2MiB")
    xr.testing.assert_allclose(xr.load_dataset("normals.nc"), words["climate"](eager.tas), rtol=1e-6, atol=1e-6)


def test_the_climate_pipeline_keeps_to_its_memory(tmp_path):
    time = xr.date_range("2001", periods=730)
    coords = {"time": time, "lat": np.linspace(-80, 80, 100), "lon": np.arange(300)}
    tas = np.random.default_rng(0).normal(280, 5, (730, 100, 300)).astype("f4")
    xr.Dataset({"tas": (list(coords), tas)}, coords).to_netcdf("large.nc")
    growth = script(
        tmp_path,
        "import re, numpy as np, xarray as xr, ferry\n"
        + CLIMATE
        + "result = climate(ferry.open_dataset('large.nc').tas)\n"
        + "peak = lambda: int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) * 1024\n"
        + "before = peak()\nferry.save('out.nc', result, memory='16MiB')\nprint(peak() - before)\n",
    )
    assert int(growth) < tas.nbytes / 2
    with xr.open_dataset("out.nc") as found:
        np.testing.assert_allclose(found.extreme[::9], np.quantile(tas[:, ::9], 0.9, axis=0), rtol=1e-6)
