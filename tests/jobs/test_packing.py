"""Marks for missing values and packing in outputs, as CDO, NCO, netCDF4 and xarray read them."""

import json
import signal
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from released.stopping import ONE_WORKER, fault

DEFAULT = netCDF4.default_fillvals["f4"]
PACKING = "scale_factor: 0.01, add_offset: 280"
KERNEL = """
  - kernel: fill
    code: |
      __global__ void fill(%s* y, const float* x, int n) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = %s;
      }
    args: [%s, x, x.size]
    threads: x.size
    split: time
"""


def kelvin():
    values = np.random.default_rng(0).uniform(250, 310, (6, 2, 4)).astype("f4")
    values[1, 0, 2] = values[4, 1, :2] = np.nan
    return values


def write(ferry, values, dtype="f4", fill=1e20, **attributes):
    """NaN is written as the fill value, and nothing is packed."""
    with netCDF4.Dataset(ferry.folder / "in.nc", "w") as file:
        axes = {"time": "days since 2001-01-01", "lat": "degrees_north", "lon": "degrees_east"}
        for (name, units), size in zip(axes.items(), values.shape, strict=True):
            file.createDimension(name, size)
            steps = {"time": np.arange(size), "lat": np.linspace(-10, 10, size), "lon": np.arange(size) * 360 / size}
            file.createVariable(name, "f8", name)[:] = steps[name]
            file[name].units = units
        variable = file.createVariable("x", dtype, tuple(axes), fill_value=fill)
        variable[:] = values if fill is None else np.where(np.isnan(values), fill, values)
        variable.setncatts(attributes)
    return values


def job(keys="", steps="y = x", x="", file="out.nc", more=""):
    if not steps.startswith("\n"):
        steps = "".join(f"\n  - compute: '{step}'" for step in steps.split("; ") if step) or " []"
    return f"inputs: {{x: {{file: in.nc, {x}}}}}\n{more}\noutputs:\n  y: {{file: {file}, {keys}}}\nsteps:{steps}\n"


def run(ferry, text, *flags, **options):
    ferry.text("job.yaml", text)
    return ferry.call("run", "job.yaml", "--overwrite", *flags, **options).stderr


def values(ferry, name="y", file="out.nc"):
    with netCDF4.Dataset(ferry.folder / file) as opened:
        return np.ma.filled(opened[name][...].astype("f8"), np.nan)


def stored(ferry, name="y"):
    with netCDF4.Dataset(ferry.folder / "out.nc") as opened:
        opened.set_auto_maskandscale(False)
        return opened[name][...], opened[name].__dict__


def tool(ferry, command):
    subprocess.run(command.split(), cwd=ferry.folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    "keys",
    [
        "attrs_from: x",
        "dtype: float64, compression: gzip",
        "attrs: {_FillValue: -999}",
        "attrs: {missing_value: 1e20}",
        f"dtype: int16, attrs: {{{PACKING}}}",
    ],
)
def test_cdo_and_nco_leave_out_what_is_missing(ferry, keys):
    x = write(ferry, kelvin())
    run(ferry, job(keys))
    tool(ferry, "ncks -O --mk_rec_dmn time out.nc records.nc")
    for command, expected in {
        "cdo -b F64 fldmean out.nc": np.nanmean(x, (1, 2)),
        "cdo -b F64 timmean out.nc": np.nanmean(x, 0),
        "ncwa -O out.nc": np.nanmean(x),
        "ncra -O records.nc": np.nanmean(x, 0),
        "ncbo -O --op_typ=add out.nc out.nc": 2 * x,
    }.items():
        tool(ferry, f"{command} result.nc")
        assert_allclose(values(ferry, file="result.nc").squeeze(), expected, atol=0.011, err_msg=command)
    assert_allclose(values(ferry), x, atol=0.0051)
    assert_allclose(xr.load_dataset(ferry.folder / "out.nc").y, x, atol=0.0051)
    assert not np.isnan(stored(ferry)[0]).any()


SOURCES = {
    "copy": ("like: x, init: x", "", lambda x: x),
    "reduction": ("", "y = max(x, time)", lambda x: x.max(0)),
    "halo": ("", "y = shift(x, time, 1)", lambda x: x[[1, 2, 3, 4, 5, 5]]),
    "kernel": ("like: x", KERNEL % ("float", "x[i] + 1", "y"), lambda x: x + 1),
    "loop": ("like: x, init: x", "\n  - {repeat: 3, steps: [compute: y = y + 0.004]}", lambda x: x + 0.012),
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_step_is_marked_and_packed_and_later_steps_see_its_values(each, source):
    x = write(each, kelvin())
    keys, steps, result = SOURCES[source]
    text = job(keys, steps).replace("steps: []", "steps:").replace("outputs:", "outputs:\n  z: {file: out.nc}")
    text += "  - compute: z = cumsum(y, lon)\n"
    for packing, tolerance in (("", 1e-4), (f"dtype: int16, pack: true, attrs: {{{PACKING}}}, ", 0.0051)):
        run(each, text.replace("y: {", "y: {" + packing), "--tile", "time=2")
        assert_allclose(values(each), result(x), atol=tolerance, rtol=0)
        assert_allclose(values(each, "z"), result(x).cumsum(-1), atol=5e-4, rtol=0)
        raw, attributes = stored(each)
        assert_array_equal(raw == attributes["_FillValue"], np.isnan(result(x)))
    each.call("verify", "job.yaml")


def test_coordinates_bounds_and_other_formats_get_no_mark(ferry):
    x = write(ferry, kelvin())
    run(
        ferry,
        """
        inputs: {x: {file: in.nc}}
        sizes: {level: 3, ends: 2}
        outputs:
          level: {file: out.nc, attrs: {bounds: edges}}
          edges: {file: out.nc}
          kept: {file: out.nc, like: x, init: x, attrs: {_FillValue: nan}}
          bare: {file: out.nc, like: x, init: x, attrs: {_FillValue: none}}
          plain: {file: out.h5, like: x, init: x}
          own: {file: out.h5, like: x, init: x, attrs: {missing_value: -1}}
          half: {file: out.h5, dtype: float16, like: x, init: x, attrs: {_FillValue: -1}}
        steps: [compute: level = index(level) + 0.5, compute: edges = level + index(ends) - 0.5]
        """,
    )
    for name in ("level", "edges", "time", "bare"):
        assert "_FillValue" not in stored(ferry, name)[1]
    assert np.isnan(stored(ferry, "kept")[1]["_FillValue"])
    found = ferry.read()
    for unmarked in (stored(ferry, "kept")[0], stored(ferry, "bare")[0], found["plain"]):
        assert_array_equal(unmarked, x)
    assert_array_equal(found["own"], np.nan_to_num(x, nan=-1))
    assert_array_equal(found["half"], np.nan_to_num(x, nan=-1).astype("f2"))


@pytest.mark.parametrize(
    ("keys", "formula", "value"),
    [
        ("", "y = x", DEFAULT),
        ("attrs: {_FillValue: -999}", "y = x", -999),
        ("attrs: {_FillValue: 0}", "y = x - 5", 5),
        ("attrs: {_FillValue: -1, missing_value: [-2, -3]}", "y = x", -3),
        ("dtype: int16, attrs: {_FillValue: -1}", "y = x", -1.25),
    ],
)
def test_a_real_value_never_becomes_a_mark(ferry, keys, formula, value):
    x = kelvin()
    x[5, 1, 3] = value
    write(ferry, x)
    assert "is stored as its mark for missing values" in ferry.error(job(keys, formula), status=1)


def test_a_job_may_put_its_mark_in_itself(ferry):
    x = write(ferry, kelvin())
    for keys, formula in (
        ("", "y = where(x > 300, -999, x)"),
        ("pack: false", "y = minimum(x, 300) - 1299 * (x > 300)"),
    ):
        assert "warning" not in run(ferry, job(f"attrs: {{_FillValue: -999}}, {keys}", formula))
        assert_array_equal(values(ferry), np.where(x > 300, np.nan, x))


def test_naming_an_inputs_undeclared_mark_is_told_from_any_rank(ferry):
    x = np.ones((6, 2, 4))
    x[5, 1, 3] = -999
    write(ferry, x, fill=None)
    text = job("attrs: {_FillValue: -999}")
    assert run(ferry, text, "--tile", "time=1", ranks=2).count("-999 is stored as its mark") == 1
    assert_array_equal(values(ferry), np.where(x < 0, np.nan, x))


@pytest.mark.parametrize(
    ("keys", "x"),
    [("dtype: int16", ""), ("", "dtype: int16"), ("", "unpack: false"), ("dtype: float32", "unpack: false")],
)
def test_copied_integers_stay_marked(ferry, keys, x):
    whole = write(ferry, np.rint(kelvin()), "i2", -1)
    run(ferry, job(keys, "y = flip(x, lon)", x))
    assert_array_equal(values(ferry), whole[..., ::-1])
    assert stored(ferry)[1]["_FillValue"] == -1


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("int16", {"scale_factor": 0.01, "add_offset": 280}),
        ("int16", {"scale_factor": -0.25, "_FillValue": 0}),
        ("int32", {"add_offset": 280, "missing_value": -999}),
        ("uint8", {"scale_factor": 0.5, "add_offset": 240.25}),
        ("int8", {"scale_factor": 0.3, "add_offset": 240, "_Unsigned": "true", "_FillValue": 255}),
        ("int16", {"scale_factor": 1}),
        ("int64", {"scale_factor": 1e-9}),
        ("float32", {"scale_factor": 2, "add_offset": 280}),
    ],
)
def test_packing_is_netcdf4s(ferry, dtype, attributes):
    x = kelvin()
    x[0, 0] = [280.5, 281.5, 282.5, 283.5]  # Ties go to the even integer.
    write(ferry, x)
    run(ferry, job(f"dtype: {dtype}, attrs: {json.dumps(attributes)}"), "--tile", "lon=3")
    raw, found = stored(ferry)
    scaling = {key: found[key] for key in ("scale_factor", "add_offset") if key in attributes}
    assert {value.dtype.name for value in scaling.values()} == {"float32" if dtype == "float32" else "float64"}
    assert raw.dtype == found["_FillValue"].dtype == found.get("missing_value", raw).dtype == dtype
    with netCDF4.Dataset(ferry.folder / "reference.nc", "w") as file:
        file.createDimension("n", x.size)
        variable = file.createVariable("y", "uint8" if "_Unsigned" in attributes else dtype, "n")
        variable.setncatts(scaling)
        variable[:] = np.nan_to_num(x, nan=280).ravel()
        variable.set_auto_maskandscale(False)
        assert_array_equal(raw[~np.isnan(x)], variable[:].view(dtype)[~np.isnan(x).ravel()])
    step = abs(attributes.get("scale_factor", 1))
    assert_allclose(values(ferry), x, atol=step / 2 + 1e-4, rtol=0)


@pytest.mark.parametrize("file", ["out.h5", "out.zarr"])
def test_other_formats_are_packed_and_a_chain_is_checked_as_it_runs(ferry, file):
    x = write(ferry, kelvin())
    ferry.text("a.yaml", job(f"dtype: int16, attrs: {{{PACKING}}}", file=file))
    ferry.text("b.yaml", f"inputs: {{y: {{file: {file}}}}}\noutputs: {{z: {{file: z.h5}}}}\nsteps: [compute: z = y]")
    plans = json.loads(ferry.call("check", "a.yaml", "b.yaml", "--json").stdout)["jobs"]
    assert [plan["arrays"][1]["dtype"] for plan in plans] == ["int16", "float64"]
    ferry.call("run", "a.yaml", "b.yaml")
    assert_allclose(ferry.read("z.h5")["z"], x, atol=0.0051, rtol=0)
    options = {"consolidated": False} if file.endswith("zarr") else {"engine": "netcdf4"}
    assert_allclose(xr.load_dataset(ferry.folder / file, **options).y, x, atol=0.0051, rtol=0)


@pytest.mark.parametrize(
    ("value", "more", "words"),
    [
        (700.5, "", "holds -47.66 to 607.67, and cannot hold 700.5"),
        (-np.inf, "", "cannot hold -inf"),
        (-47.67, "", "-47.67 is stored as its mark for missing values, -32767"),
        (280, "_FillValue: 0", "280 is stored as its mark"),
        (280, "_FillValue: none", "has no '_FillValue' for NaN"),
        (280, "valid_range: [200, 330]", "outside its valid range"),
    ],
)
def test_what_cannot_be_packed_fails_the_run(each, value, more, words):
    x = kelvin()
    x[5, 1, 3] = value
    write(each, x)
    assert words in each.error(job(f"dtype: int16, attrs: {{{PACKING}, {more}}}"), status=1)


def test_limits_and_typed_attributes_have_cfs_types(ferry):
    x = write(ferry, kelvin())
    single = "scale_factor: {dtype: float32, values: 0.01}, add_offset: 280, flags: {dtype: uint8, values: [1, 2]}"
    for limits in ("[200.0, 330.0]", "[-8000, 5000]"):
        run(ferry, job(f"dtype: int16, attrs: {{{single}, valid_range: {limits}}}"))
        found = {key: np.asarray(value) for key, value in stored(ferry)[1].items()}
        types = {"scale_factor": "f4", "add_offset": "f4", "flags": "u1", "valid_range": "i2", "_FillValue": "i2"}
        assert {key: value.dtype for key, value in found.items()} == types
        assert found["valid_range"].tolist() == [-8000, 5000]
        assert_allclose(values(ferry), x, atol=0.0051, rtol=0)


BY_HAND = {
    "rint": "y = where(isnan(x), -32768, rint((x - 280) / 0.01))",
    "unrounded": "y = (x - 280) / 0.01",
    "multiplied": "y = x * 100 - 28000 + 0.5",
    "rounded scale": "y = (x - 280) / 0.010002",
    "through abs": "y = abs((x - 280) * 100)",
    "through a sum": "t = x * 100; y = cumsum(t, time) - 28000",
    "named constants": "step = 1 / 100; shifted = x - 280; t = shifted / step; y = clip(t, -32000, 32000)",
    "from the least": "y = (x + 47.68) / 0.01 - 32768",
    "cast": "y = int16(x)",
    "integers": "y = index(lon) * 7",
    "floor through names": "a = floor(x); b = maximum(a, 0) - 300.0; y = float32(flip(b, lon))",
    "floor division": "y = x // 2",
    "typed scratch": "whole = x; y = whole * 1.0",
    "loop": "\n  - {repeat: 2, steps: [compute: t = trunc(x), compute: y = t]}",
    "kernel": KERNEL % ("short", "x[i] == x[i] ? (x[i] - 280) * 100 : -32768", "y"),
    "kernel's scratch": KERNEL % ("float", "x[i]", "real") + "  - compute: y = real",
    "a kernel's step": KERNEL % ("float", "0.01f", "real") + "  - compute: y = (x - 280) / real",
    "a kernel's gain": KERNEL % ("float", "100", "real") + "  - compute: y = x * max(real) - 28000",
}


def packed_job(steps, pack=""):
    keys = f"dims: [time, lat, lon], dtype: int16, attrs: {{{PACKING}, _FillValue: -32768}}, {pack}"
    return job(keys, steps, more="scratch: {whole: {like: x, dtype: int32, init: 0}, real: {like: x, init: 0}}")


@pytest.mark.parametrize("name", BY_HAND)
def test_what_may_be_packed_already_is_refused(ferry, name):
    write(ferry, kelvin())
    message = ferry.error(packed_job(BY_HAND[name]), command="check")
    assert "'pack: false' if they are, or 'pack: true'" in message


@pytest.mark.parametrize("name", ["rint", "unrounded", "kernel"])
def test_what_is_packed_by_hand_is_stored_as_it_is(ferry, name):
    x = write(ferry, kelvin())
    run(ferry, packed_job(BY_HAND[name], "pack: false"))
    assert_allclose(values(ferry), x, atol=0.0101, rtol=0)
    assert stored(ferry)[1]["add_offset"].dtype == "f8"


@pytest.mark.parametrize(
    ("steps", "pack", "result"),
    [
        ("y = rint(x)", "pack: true", np.rint),
        ("y = index(lon) + 280", "pack: true", lambda x: np.indices(x.shape)[2] + 280),
        ("y = where(floor(x) > 280, x, nan)", "", lambda x: np.where(x >= 281, x, np.nan)),
        ("y = rint(x * 10) / 10", "", lambda x: np.rint(x * 10) / 10),
        ("y = x + floor(x / 100)", "", lambda x: x + np.floor(x / 100)),
        ("y = 245 + 100 * cos(x)", "", lambda x: 245 + 100 * np.cos(x)),
        ("y = 250.0 + index(lon)", "", lambda x: np.indices(x.shape)[2] + 250),
    ],
)
def test_values_are_packed(ferry, steps, pack, result):
    x = write(ferry, kelvin())
    run(ferry, packed_job(steps, pack))
    assert_allclose(values(ferry), result(x), atol=0.0051, rtol=0)


def test_a_scale_from_a_file_is_a_sign_of_packing_only_if_it_is_the_outputs(ferry):
    text = """
        inputs: {x: {file: in.h5, dims: [n]}, step: {file: in.h5}}
        outputs: {y: {file: out.h5, dtype: int32, attrs: {scale_factor: 0.01}}}
        steps: [compute: y = x / step]
        """
    ferry.data(x=[1.0, 2.5], step=0.01)
    assert "may be packed already" in ferry.error(text)
    ferry.data(x=[1.0, 2.5], step=0.5)
    assert ferry.run(text)["y"].tolist() == [200, 500]


def test_a_packed_input_is_never_packed_twice(ferry):
    raw = write(ferry, np.rint((kelvin() - 280) * 100), "i2", -32768, scale_factor=0.01, add_offset=280.0, units="K")
    same = f"attrs: {{{PACKING}, _FillValue: -32768}}"
    for keys, steps, x in (
        (same, "y = x", ""),
        (f"like: x, init: x, {same}", "", ""),
        (f"{same}, pack: false", "y = x", "unpack: false"),
        ("attrs_from: x", "y = x", "unpack: false"),
    ):
        run(ferry, job(keys, steps, x))
        assert stored(ferry)[0].dtype == "i2"
        assert_array_equal(stored(ferry)[0], np.nan_to_num(raw, nan=-32768))
        assert_allclose(values(ferry), raw / 100 + 280)
    (ferry.folder / "out.nc").unlink()
    for steps in ("y = x", "y = mean(x, time)", "y = float32(x) * 1.5"):
        assert "has 'unpack: false'" in ferry.error(job(same, steps, "unpack: false"))
    assert "is said to have that packing" in ferry.error(job(f"{same}, pack: false"))


def test_a_condition_and_a_like_see_unpacked_values(ferry):
    x = write(ferry, kelvin())
    text = job(
        f"dtype: int16, attrs: {{{PACKING}}}", "y = x; z = y; w = y; kept = compress(y, where=y > 300.5, into=n)"
    )
    others = (
        f"z: {{file: out.nc, like: y}}\n  w: {{file: out.nc, like: y, attrs: {{{PACKING}}}}}\n  kept: {{file: out.nc}}"
    )
    run(ferry, text.replace("\nsteps:", f"\n  {others}\nsteps:").replace("(y, where", "(y, time, lat, lon, where"))
    assert_array_equal(values(ferry, "kept"), x[x > 300.5])
    assert_array_equal(values(ferry, "z"), x)
    assert_array_equal(stored(ferry, "w")[0], stored(ferry)[0])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("pack: true", "nothing to pack by"),
        ("pack: false, attrs: {units: K}", "nothing to pack by"),
        ("attrs: {scale_factor: 0}", "one finite number other than 0"),
        ("attrs: {scale_factor: 1e-60}", "one finite number other than 0"),
        ("attrs: {scale_factor: [1, 2]}", "one finite number"),
        ("attrs: {add_offset: '280'}", "one finite number"),
        ("attrs: {add_offset: {dtype: float64, values: inf}}", "one finite number"),
        ("attrs: {a: {dtype: int8, values: 300}}", "is no int8"),
        ("dtype: bool, attrs: {scale_factor: 2}", "cannot be packed"),
        ("dtype: int16, attrs: {scale_factor: 2, _FillValue: 1e20}", "must be a number that fits int16"),
        ("dtype: int8, attrs: {scale_factor: 4, valid_max: 330}", "with a decimal point"),
    ],
)
def test_wrong_packing_is_refused(ferry, keys, words):
    write(ferry, kelvin())
    assert words in ferry.error(job(keys))


def test_a_kernel_must_say_that_it_takes_unpacked_values(ferry):
    write(ferry, kelvin())
    assert "without a number type" in ferry.error(
        packed_job(KERNEL % ("void", "0", "y"), "pack: true").replace("y[i] = 0", ";")
    )
    steps = KERNEL % ("short", "0", "y") + "  - compute: y = x"
    assert "steps see its values before they are packed" in ferry.error(packed_job(steps, "pack: true"))


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize("keys", ["attrs: {_FillValue: -9999}", f"dtype: int16, attrs: {{{PACKING}}}"])
def test_gdal_unpacks_a_tiff_and_leaves_out_what_is_missing(ferry, keys):
    x = write(ferry, kelvin())
    run(ferry, job(keys, "y = take(x, time=4)", file="out.tif"))
    with rasterio.open(ferry.folder / "out.tif") as image:
        found = image.read(1, masked=True) * image.scales[0] + image.offsets[0]
    assert_array_equal(found.mask, np.isnan(x[4]))
    assert_allclose(found.filled(np.nan), x[4], atol=0.0051, rtol=0)


def test_a_png_is_packed_only_on_request(ferry):
    x = write(ferry, kelvin())
    keys, steps = "dtype: uint16, attrs: {scale_factor: 0.25}", "y = take(x, time=0)"
    assert "readers of PNG do not apply" in ferry.error(job(keys, steps, file="out.png"))
    run(ferry, job(keys + ", pack: true", steps, file="out.png"))
    assert_array_equal(Image.open(ferry.folder / "out.png"), np.rint(x[0] * 4))


def test_a_killed_run_resumes_with_the_same_bits(ferry, faults):
    write(ferry, kelvin())
    text = job(f"dtype: int16, compression: gzip, chunks: [4, 2, 4], attrs: {{{PACKING}}}", "y = x; z = x + 1")
    run(
        ferry,
        text.replace("outputs:", "tile: {time: 1}\noutputs:\n  z: {file: out.nc}"),
        *ONE_WORKER,
        env=fault(faults),
    )
    whole = [stored(ferry, name)[0] for name in "yz"]
    calls = len((ferry.folder / "calls").read_text().splitlines())
    (ferry.folder / "out.nc").unlink()
    ferry.call(
        "run", "job.yaml", *ONE_WORKER, env=fault(faults, int(signal.SIGKILL), calls // 2), status=-signal.SIGKILL
    )
    ferry.call("run", "job.yaml", "--report", "report.json", ranks=2)
    assert ferry.report()["tiles_resumed"] > 0
    with h5py.File(ferry.folder / "out.nc") as file:
        for name, expected in zip("yz", whole, strict=True):
            assert file[name][()].tobytes() == expected.tobytes()
