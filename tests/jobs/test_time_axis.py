"""Results that are grouped by time have dates for CDO, and labels for xarray and ferry."""

import json
import re
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

from conftest import ROOT, sample
from test_auxiliaries import cdo, job, load, run


def daily(ferry, calendar="standard", start="1999-01-01", count=1080, unit="days"):
    steps = np.arange(count + 1.0)
    xr.Dataset(
        {
            "tas": (("time", "lat", "lon"), np.random.default_rng(0).random((count, 2, 3))),
            "time_bnds": (("time", "bnds"), np.c_[steps[:-1], steps[1:]]),
        },
        {
            "time": (
                "time",
                steps[1:] - 0.5,
                {"units": f"{unit} since {start}", "calendar": calendar, "bounds": "time_bnds"},
            ),
            "lat": ("lat", [0.0, 10], {"units": "degrees_north"}),
            "lon": ("lon", [0.0, 10, 20], {"units": "degrees_east"}),
        },
    ).to_netcdf(ferry.folder / "in.nc")


def table(ferry, key, *words):
    """A number for each step and cell."""
    return np.array([float(line) for line in cdo(ferry, f"outputtab,nohead,{key}", *words).split()])


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize(
    "by, operator, keys",
    [
        ("time.month", "ymonmean", ["month"]),
        ("time.year", "yearmean", ["year"]),
        ("time.year * 12 + time.month", "monmean", ["year", "month"]),
        ("time.year * 100 + time.month", "monmean", ["year", "month"]),
    ],
)
def test_groups_have_the_dates_and_values_of_cdos_own(ferry, calendar, by, operator, keys):
    daily(ferry, calendar)
    run(ferry, job(formula=f"mean(tas, time, by={by}, into=group)"))
    for key in [*keys, "value"]:
        assert np.allclose(table(ferry, key, "out.nc"), table(ferry, key, f"-{operator}", "in.nc"), rtol=1e-6, atol=0)
    time = load(ferry, "in.nc").time.dt
    assert load(ferry).group.values.tolist() == np.unique(eval(by, {"time": time})).tolist()


@pytest.mark.parametrize(
    "by, operator, start, unit",
    [
        ("time.month", "ymonsub", "1999-07-01", "days"),
        ("time.month % 12 // 3", "yseassub", "1999-01-01", "days"),
        ("time.year", "yearsub", "1999-07-01", "days"),
        ("time.hour", "dhoursub", "1999-01-01 05:00", "hours"),
        ("time.dayofyear", None, "1999-01-01", "days"),
    ],
)
def test_cdo_subtracts_a_climatology_as_xarray_does(ferry, by, operator, start, unit):
    daily(ferry, start=start, unit=unit)
    run(ferry, job(formula=f"mean(tas, time, by={by}, into=group)"))
    tas = load(ferry, "in.nc").tas
    labels = eval(by, {"time": tas.time.dt}).rename("group")
    xr.testing.assert_allclose(load(ferry).y, tas.groupby(labels).mean())
    dates = np.array(cdo(ferry, "showtimestamp", "out.nc").split(), "M8[ns]")
    assert eval(by, {"time": xr.DataArray(dates).dt}).values.tolist() == np.unique(labels).tolist()
    if operator in ("ymonsub", "yseassub", "yearsub"):
        cdo(ferry, operator, "in.nc", "out.nc", "less.nc")
        assert np.allclose(load(ferry, "less.nc").tas, tas.groupby(labels) - tas.groupby(labels).mean())


@pytest.mark.parametrize(
    "formula, operator",
    [
        ("by=time.year", "yearmean"),
        ("by=time.month", "ymonmean"),
        ("by=time.year * 12 + time.month", "monmean"),
        ("block=5", "timselmean,5"),
    ],
)
def test_cdo_reads_the_bounds_that_it_would_give(ferry, formula, operator):
    daily(ferry)
    run(ferry, job(formula=f"mean(tas, time, {formula}, into=group)"))
    with netCDF4.Dataset(ferry.folder / "out.nc") as file:
        assert file["group"].bounds == "group_bnds"
    found = []
    for words in (["out.nc"], [f"-{operator}", "in.nc"]):
        cdo(ferry, "setreftime,1999-01-01,00:00:00,days", *words, "days.nc")
        with netCDF4.Dataset(ferry.folder / "days.nc") as file:
            found += [variable[:] for variable in file.variables.values() if variable.ndim == 2]
    assert len(found) == 2 and np.allclose(*found, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "by, labels, months", [("time.month", [2, 3], [2, 3]), ("time.month % 12 // 3", [2, 3], [7, 10])]
)
def test_ferry_reads_the_labels_back_and_passes_the_dates_on(ferry, by, labels, months):
    daily(ferry)
    run(ferry, job(formula=f"mean(tas, time, by={by}, into=group)", out="groups.nc", keys="dataset: tas"))
    run(ferry, job("sel: {group: [2, 3]}", "0 * tas + (group.values << 1)", "groups.nc"), ranks=2)
    assert load(ferry).y[:, 0, 0].values.tolist() == [2 * label for label in labels]
    assert list(map(int, cdo(ferry, "showmon", "out.nc").split())) == months
    assert "group_bnds" in load(ferry).coords


def through_cdo(ferry, name):
    cdo(ferry, "sellonlatbox,0,20,0,10", name, "cdo.nc")
    return "cdo.nc"


@pytest.mark.parametrize(
    "calendar, start, by, by_cdo",
    [
        ("standard", "1999-01-01", "time.year * 12 + time.month", False),
        ("standard", "1581-01-01", "time.year * 12 + time.month", True),
        ("360_day", "0001-01-01", "time.year * 4 + (time.month - 1) // 3", True),
        ("noleap", "1999-01-01", "time.year * 100 + time.month", False),
        ("noleap", "1999-01-01", "time.year * 10000 + time.month * 100 + time.day", False),
        ("noleap", "1999-01-01", "time.year * 365 + time.dayofyear", False),
        ("standard", "1999-01-01", "time.year", False),
    ],
)
def test_a_later_job_groups_the_groups_by_their_dates(ferry, calendar, start, by, by_cdo):
    daily(ferry, calendar, start)
    run(ferry, job(formula=f"sum(tas, time, by={by}, into=group)", out="groups.nc", keys="dataset: tas"))
    file = through_cdo(ferry, "groups.nc") if by_cdo else "groups.nc"
    run(ferry, job(formula="sum(tas, group, by=group.year, into=year)", file=file))
    expected = load(ferry, "in.nc", decode_times=xr.coders.CFDatetimeCoder(use_cftime=True)).tas.groupby("time.year")
    xr.testing.assert_allclose(load(ferry).y, expected.sum())
    assert list(map(int, cdo(ferry, "showyear", "out.nc").split())) == list(expected.groups)


def test_groups_are_selected_by_date_or_by_label(ferry):
    daily(ferry)
    by = "time.year * 12 + time.month"
    run(ferry, job(formula=f"mean(tas, time, by={by}, into=group)", out="groups.nc", keys="dataset: tas"))
    for ends in ("2000-02, 2000-04", "24002, 24004"):
        run(ferry, job(f"sel: {{group: [{ends}]}}", file="groups.nc"))
        assert load(ferry).group.values.tolist() == [24002, 24003, 24004]
        assert cdo(ferry, "showdate", "out.nc").split() == ["2000-02-15", "2000-03-15", "2000-04-15"]


def test_seasons_keep_their_labels_through_cdo(ferry):
    daily(ferry)
    by = "time.month % 12 // 3"
    run(ferry, job(formula=f"mean(tas, time, by={by}, into=season)", out="seasons.nc"))
    normals = f"inputs:\n          normals: {{file: {through_cdo(ferry, 'seasons.nc')}, dataset: y}}"
    run(ferry, job(formula=f"tas - sel(normals, season={by})").replace("inputs:", normals))
    groups = load(ferry, "in.nc").tas.groupby("time.season")
    assert np.allclose(load(ferry).y, groups - groups.mean())


def test_groups_of_a_climatology_keep_its_years(ferry):
    daily(ferry, "360_day")
    run(ferry, job(formula="mean(tas, time, by=time.month, into=month)", out="months.nc", keys="dataset: tas"))
    run(ferry, job(formula="mean(tas, month, by=(month.month - 1) // 6, into=half)", file="months.nc"))
    cdo(ferry, "setreftime,1999-01-01,00:00:00,days", "out.nc", "days.nc")
    with netCDF4.Dataset(ferry.folder / "days.nc") as file:
        assert np.allclose(file[file["half"].bounds][:], [[0, 900], [180, 1080]], rtol=0, atol=1e-3)


def test_joined_groups_do_not_get_the_first_files_years(ferry):
    for name, start in (("a1.nc", "1999-01-01"), ("a2.nc", "2005-07-01")):
        daily(ferry, start=start, count=60)
        run(ferry, job(formula="mean(tas, time, by=time.month, into=month)", out=name, keys="dataset: tas"))
    run(ferry, job("concat: month", file="a*.nc"))
    found = load(ferry).month
    assert found.values.tolist() == [1, 2, 3, 7, 8] and "units" not in found.attrs


@pytest.mark.parametrize("second", ["1999-01-01", "2005-01-01"])
@pytest.mark.parametrize("how", ["stack", "inputs"])
def test_climatologies_that_meet_have_dates_only_if_their_years_agree(ferry, how, second):
    for name, start in (("a1.nc", "1999-01-01"), ("a2.nc", second)):
        daily(ferry, start=start, count=730)
        run(ferry, job(formula="mean(tas, time, by=time.month, into=month)", out=name, keys="dataset: tas"))
    two = job(file="a1.nc", formula="later - tas").replace(
        "inputs:", "inputs:\n          later: {file: a2.nc, dataset: tas}"
    )
    run(ferry, job("stack: period", "mean(tas, period)", "a*.nc") if how == "stack" else two)
    found = load(ferry).month
    assert found.values.tolist() == list(range(1, 13))
    assert ("units" in found.attrs) == ("month_bnds" in load(ferry).variables) == (second == "1999-01-01")


def test_two_kinds_of_groups_give_one_record_dim(ferry):
    daily(ferry)
    xr.load_dataset(ferry.folder / "in.nc").to_netcdf(ferry.folder / "records.nc", unlimited_dims="time")
    text = job(formula="mean(tas, time, by=time.year, into=year)", file="records.nc")
    text += "  - compute: z = mean(tas, time, by=time.month, into=month)"
    run(ferry, text.replace("outputs:", "outputs:\n          z: {file: out.nc}"))
    with netCDF4.Dataset(ferry.folder / "out.nc") as file:
        assert sum(dim.isunlimited() for dim in file.dimensions.values()) == 1


def test_beside_the_days_cdo_still_reads_all_variables(ferry):
    daily(ferry)
    text = job(formula="mean(tas, time, by=time.year, into=year)")
    run(ferry, text.replace("outputs:", "outputs:\n          z: {file: out.nc, like: tas, init: tas}"))
    assert load(ferry).year.values.tolist() == [1999, 2000, 2001]
    assert cdo(ferry, "ntime", "out.nc").split() == ["1080"]
    assert sorted(cdo(ferry, "showname", "out.nc").split()) == ["y", "z"]


def test_labels_without_a_rule_have_their_dates_beside_them(ferry):
    daily(ferry)
    run(ferry, job(formula="mean(tas, time, by=(time.year - 1999) ** 2, into=group)"))
    found = load(ferry)
    assert found.group.values.tolist() == [0, 1, 4]
    assert found.group_time.dt.year.values.tolist() == [1999, 2000, 2001]
    assert found.group_time_bnds[1].dt.strftime("%F").values.tolist() == ["2000-01-01", "2001-01-01"]


def cf_errors(ferry, name, unchecked=()):
    checker = Path(sys.executable).with_name("compliance-checker")
    words = [checker, "-t", "cf:1.9", "-f", "json", "-o", "cf.json", name]
    (ferry.folder / "cf.json").unlink(missing_ok=True)
    done = subprocess.run(words, cwd=ferry.folder, capture_output=True, text=True, check=False)  # Warnings fail it too.
    assert set(re.findall(r"cf:1.9\.(\w+):", done.stderr)) <= set(unchecked), "it has given up on a check"
    checks = json.loads((ferry.folder / "cf.json").read_text())["cf:1.9"]["high_priorities"]
    assert len(checks) > 5
    return [message for check in checks for message in check["msgs"]]


def test_the_climate_pipeline_follows_cf(ferry):
    jobs = ROOT / "jobs/climate"
    for year in (1999, 2001):
        ferry.call("run", jobs / "daily.yaml", "--set", f"year={year}", "--set", "days=365")
        ferry.call("run", jobs / "one-year.yaml", "--set", f"year={year}")
    ferry.call("run", jobs / "normals.yaml")
    ferry.call("run", jobs / "anomalies.yaml")
    for name in ("day_1999.nc", "tas_1999.nc", "normals.nc", "climatology.nc", "anomalies.nc"):
        assert cf_errors(ferry, name) == [], name
    assert cdo(ferry, "showyear", "-selname,anomaly", "anomalies.nc").split() == ["1999", "2001"]
    cdo(ferry, "-b", "F64", "ymonsub", "day_1999.nc", "climatology.nc", "less.nc")
    assert np.allclose(load(ferry, "less.nc").tas, load(ferry, "normals.nc").anomaly[:365], atol=1e-4, equal_nan=True)
    ferry.call("run", jobs / "normals.yaml", "--overwrite", "--set", "first=2001")
    cdo(ferry, "setreftime,2001-01-01,00:00:00,days", "climatology.nc", "days.nc")
    with netCDF4.Dataset(ferry.folder / "days.nc") as file:
        assert np.allclose(file[file["month"].bounds][[0, -1]], [[0, 31], [334, 365]], rtol=0, atol=1e-3)


@pytest.mark.parametrize("by", ["time.year", "time.year * 12 + time.month", "time.month % 12 // 3"])
def test_other_groups_follow_cf(ferry, by):
    daily(ferry)
    with netCDF4.Dataset(ferry.folder / "in.nc", "a") as file:
        file["lat"].standard_name, file["lon"].standard_name = "latitude", "longitude"
    run(ferry, job(formula=f"mean(tas, time, by={by}, into=group)", keys="attrs: {long_name: mean}"))
    # It gives the units to cftime, which lacks UDUNITS's multiples.
    assert cf_errors(ferry, "out.nc", ["check_calendar"] if "//" in by else []) == []


def test_a_real_file_gains_no_cf_errors(ferry):
    real = sample("tmmx_20190121.nc")
    settings = ["--set", f"files={real}", "--set", "variable=air_temperature"]
    ferry.call("run", ROOT / "jobs/climate/anomalies.yaml", *settings)
    assert [error for error in cf_errors(ferry, "anomalies.nc") if "standard_name tmmx" not in error] == []
    assert load(ferry, "anomalies.nc").crs.grid_mapping_name == "latitude_longitude"


def test_years_of_records_without_bounds_are_records_that_nco_joins(ferry):
    for year in (1999, 2002):
        daily(ferry, "noleap", f"{year}-01-01", 3 * 365)
        given = xr.load_dataset(ferry.folder / "in.nc", decode_times=False).drop_vars("time_bnds")
        del given.time.attrs["bounds"]
        given.to_netcdf(ferry.folder / "in.nc", unlimited_dims="time")
        run(ferry, job(formula="mean(tas, time, by=time.year, into=year)", out=f"{year}.nc"))
    subprocess.run(["ncrcat", "1999.nc", "2002.nc", "out.nc"], cwd=ferry.folder, check=True, capture_output=True)
    assert list(map(int, cdo(ferry, "showyear", "out.nc").split())) == list(range(1999, 2005))
    found = load(ferry)
    assert found.year.values.tolist() == list(range(1999, 2005))
    assert np.array_equal(found.year_bnds, found.year.values[:, None] + [-0.5, 0.5])
