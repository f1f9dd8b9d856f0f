"""What a job without `unpack` reads. The references are netCDF4, xarray and NumPy."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from conftest import copy_job

NAN = np.nan
PACKED = {"scale_factor": np.float32(0.01), "add_offset": np.float32(280), "_FillValue": np.int16(-999)}


def save(ferry, name="in.h5", **arrays):
    """Each is an array, or one with its attributes."""
    with h5py.File(ferry.folder / name, "w") as file:
        for key, value in arrays.items():
            values, attributes = value if isinstance(value, tuple) else (value, {})
            file[key] = values
            file[key].attrs.update(attributes)


def job(formulas, more="", **inputs):
    """Each formula that starts with `k` is scratch, and the others are outputs."""
    names = {formula.split(" = ")[0] for formula in formulas}
    return (
        "inputs:"
        + "".join(f"\n  {name}: {{file: in.h5, {keys}}}" for name, keys in inputs.items())
        + "\noutputs:"
        + "".join(f"\n  {name}: {{file: out.h5}}" for name in sorted(names) if name[0] != "k")
        + f"\n{more}\nsteps:"
        + "".join(f"\n  - compute: {formula}" for formula in formulas)
    )


def marked(values, dtype, fill):
    return np.array(values, dtype), {"_FillValue": np.array(fill, dtype)}


def test_a_copy_of_a_packed_variable_means_the_same(ferry):
    with netCDF4.Dataset(ferry.folder / "in.nc", "w") as file:
        file.createDimension("n", 3)
        x = file.createVariable("x", "i2", "n", fill_value=-999)
        x.setncatts({"scale_factor": 0.01, "add_offset": 280.0, "units": "K"})
        x[:] = np.ma.masked_invalid([281.5, NAN, 250.25]).filled(270.01)
        file.createVariable("unwritten", "f4", "n")[:1] = 2
    ferry.text("job.yaml", copy_job(["x", "unwritten"], output="attrs_from: x").replace("in.h5", "in.nc"))
    assert "warning" not in ferry.call("run", "job.yaml").stderr
    out = xr.load_dataset(ferry.folder / "out.h5", engine="netcdf4")
    assert_array_equal(out.x_, xr.load_dataset(ferry.folder / "in.nc").x)
    assert_array_equal(out.unwritten_, [2, NAN, NAN])
    assert out.x_.units == "K"


def test_the_starter_job_unpacks_what_can_be(ferry):
    save(ferry, x=(np.int16([100, -999, 0]), PACKED), odd=([1, 2], {"scale_factor": [1, 2]}))
    ferry.text("job.yaml", ferry.call("init", "in.h5").stdout)
    ferry.call("run", "job.yaml")
    assert_array_equal(ferry.read("in_result.h5")["result"], [281, NAN, 280])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_limit_with_the_type_of_the_scale_is_in_unpacked_units(ferry, sign):
    raw = np.int16([-3001, -3000, 300, 5116, 5117])
    packing = {"scale_factor": np.float32(0.01 * sign), "add_offset": np.float32(280)}
    ranges = {
        "both": {"valid_range": np.float32([250, 331.16])},
        "each": {"valid_min": np.float32(250), "valid_max": np.float32(331.16)},
        "fraction": {"valid_range": np.float64([250, 331.16])},
        "packed": {"valid_range": np.sort(np.int16([-3000, 5116]) * np.int16(sign))},
    }
    save(ferry, **{name: (raw * np.int16(sign), packing | limits) for name, limits in ranges.items()})
    for name, values in ferry.run(copy_job(ranges)).items():
        assert_allclose(values, [NAN, 250, 283, 331.16, NAN], rtol=1e-6, err_msg=name)


def test_a_limit_with_the_type_of_the_data_too_is_in_packed_units(ferry):
    save(ferry, x=(np.float32([1, 6]), {"scale_factor": np.float32(10), "valid_max": np.float32(5)}))
    assert_array_equal(ferry.run(copy_job("x"))["x_"], [10, NAN])


def test_only_a_zarr_fill_value_other_than_0_marks(ferry):
    group = zarr.open_group(ferry.folder / "in.zarr", mode="w", zarr_format=2)
    for name, dtype, fill in (("a", "i2", 0), ("b", "f4", 0), ("c", "i2", 7), ("n", "i8", 0)):
        group.create_array(name, shape=3, dtype=dtype, fill_value=fill, attributes={"_ARRAY_DIMENSIONS": ["n"]})
        group[name][:] = [0, 7, 9]
    out = ferry.run(copy_job("abc").replace("in.h5", "in.zarr"))
    assert_array_equal(out["a_"], np.int16([0, 7, 9]), strict=True)
    assert_array_equal(out["b_"], [0, 7, 9])
    assert_array_equal(out["c_"], [0, NAN, 9])
    assert_array_equal(xr.load_dataset(ferry.folder / "out.h5", engine="netcdf4").n, [0, 7, 9])


def test_what_has_nothing_to_unpack_keeps_its_type(ferry):
    neutral = {"scale_factor": 1.0, "add_offset": 0.0}
    arrays = {
        "whole": (np.int64([2**62 + 1, 3]), neutral),
        "real": (np.float32([1.5, 2]), neutral),
        "truth": (np.array([True, False]), {"_FillValue": 0}),
        "record": (np.array([(1, 2.5), (0, 0)], "i8,f8"), {"_FillValue": 0}),
    }
    save(ferry, **arrays)
    out = ferry.run(copy_job(arrays))
    for name, (values, _) in arrays.items():
        assert_array_equal(out[name + "_"], values, strict=True)


@pytest.mark.parametrize("name", ["first.h5", "first.zarr"])
def test_ferrys_own_marks_are_read_back(ferry, name):
    save(ferry, whole=np.int16([1, -9]), real=np.float32([1, -9]), both=np.complex64([1 + 2j, -9]))
    names = ["whole", "real", "both"]
    ferry.text("first.yaml", copy_job(names, output="attrs: {_FillValue: -9}").replace("out.h5", name))
    ferry.call("run", "first.yaml")
    out = ferry.run(copy_job([each + "_" for each in names]).replace("in.h5", name))
    assert [out[each + "__"][0] for each in names] == [1, 1, 1 + 2j]
    assert all(np.isnan(values[1]) for values in out.values())


def test_the_end_of_a_short_variable_is_missing(ferry):
    with netCDF4.Dataset(ferry.folder / "in.h5", "w") as file:
        file.createDimension("t", None)
        file.createVariable("long", "f4", "t")[:3] = 1
        for dtype in ("i1", "i4", "u8"):
            file.createVariable(dtype, dtype, "t")[:2] = [4, 5]
    assert all(np.array_equal(x, [4, 5, NAN], equal_nan=True) for x in ferry.run(copy_job(["i1", "i4", "u8"])).values())


@pytest.mark.parametrize(
    ("formula", "output"),
    [
        ("x * 0.01 + 280", ""),
        ("mean(280.0 + scale * float64(x))", ""),
        ("x", "like: x, pack: false, attrs: {scale_factor: 0.01, add_offset: 280}"),
    ],
)
def test_unpacking_twice_is_refused(ferry, formula, output):
    save(ferry, x=(np.int16([100, 0]), PACKED))
    text = f"""
        params: {{scale: 0.01}}
        inputs: {{x: {{file: in.h5}}}}
        outputs: {{y: {{file: out.h5, {output}}}}}
        steps: [compute: "y = {formula}"]
    """
    assert "give 'x' 'unpack: false'" in ferry.error(text)
    ferry.run(text.replace("in.h5", "in.h5, unpack: false"))
    assert np.mean(xr.load_dataset(ferry.folder / "out.h5", engine="netcdf4").y) == pytest.approx(280.5)


def test_a_test_for_the_mark_still_finds_it(ferry):
    save(ferry, a=marked([1, -999, 3], "i2", -999), b=marked([1e20, 2, 3], "f4", 1e20))
    out = ferry.run(job(["y = where(a == -999, 0, a) + 10 * (1e20 != b)"], a="", b=""))
    assert_array_equal(out["y"], [1, 10, 13])


VALUES = np.arange(8.0) ** 2
REGION = np.int16([1, 3, 2, 1, 2, 3, 3, 4])
FLAGS = np.uint8([4, 255, 1, 5, 0, 255, 12, 8])


def labelled(ferry):
    """The mark of `region` lies among its labels."""
    save(ferry, x=VALUES, region=marked(REGION, "i2", 2), flags=marked(FLAGS, "u1", 255))
    return dict.fromkeys(["x", "region", "flags"], "dims: n")


def sums(labels, valid, groups):
    return [VALUES[valid & (labels == group)].sum() for group in groups]


def test_a_missing_label_belongs_to_no_group(each):
    formulas = [
        "a = sum(x, n, by=region, into=g)",
        "k = region - 1",
        "b = sum(x, n, by=k, into=g)",
        "c = sum(x, n, by=(flags >> 2) & 1, into=g)",
        "d = sum(x, n, by=where(isnan(region), 0, region), into=g)",
        "e = sum(x, n, by=k * 2, into=made)",
        "f = sum(x, n, by=flip(region, n), into=found)",
        "m = mean(region)",
        "v = nanmean(k)",
    ]
    out = each.run(job(formulas, "sizes: {g: 5}", **labelled(each)))
    valid = REGION != 2
    assert_array_equal(out["a"], sums(REGION, valid, range(5)))
    assert_array_equal(out["b"], sums(REGION - 1, valid, range(5)))
    assert_array_equal(out["c"], sums((FLAGS >> 2) & 1, FLAGS != 255, range(5)))
    assert_array_equal(out["d"], sums(REGION * valid, True, range(5)))
    assert_array_equal(out["e"], sums(REGION, valid, [1, 3, 4]))
    assert_array_equal(out["f"], sums(REGION[::-1], valid[::-1], [1, 3, 4]))
    assert_array_equal(out["made"], np.int16([0, 4, 6]))
    assert_array_equal(out["found"], np.int16([1, 3, 4]), strict=True)
    assert np.isnan(out["m"]) and out["v"] == pytest.approx(REGION[valid].mean() - 1)


def test_joined_and_sliced_labels_have_the_marks_of_their_own_files(ferry):
    save(ferry, "1.h5", label=marked([0, 1, 2], "i1", 1), flags=marked([1, 1, 3], "u1", 255))
    save(ferry, "2.h5", label=marked([0, 1, 2], "i4", 0), flags=marked([1, 1, 2], "u1", 255))
    text = """
        sizes: {g: 3}
        inputs:
          label: {file: "?.h5", dims: n, concat: n, dtype: int32, slice: {n: (flags & 1) == 1}}
          flags: {file: "?.h5", dims: n, concat: n}
        outputs: {y: {file: out.h5}}
        steps: [compute: "y = sum(10 ** index(n), n, by=label, into=g)"]
    """
    assert_array_equal(ferry.run(text, ranks=2)["y"], [1, 10000, 100])


def test_labels_that_a_loop_changes(ferry):
    text = job(["k = region"], "sizes: {g: 8}", **labelled(ferry)).replace("outputs:", "outputs: {y: {file: out.h5}}")
    text += """
  - {repeat: 2, steps: [compute: "k = where(k > 3, k, k + 1)"]}
  - compute: y = sum(x, n, by=k, into=g)
"""
    assert_array_equal(ferry.run(text)["y"], sums(np.minimum(REGION + 2, 4), REGION != 2, range(8)))


def test_a_missing_position_picks_nothing(ferry):
    inputs = labelled(ferry)
    formulas = [
        "a = take(x, n=region - 1)",
        'b = take(x, n=flags, mode="wrap")',
        'c = take(index(n), n=region, mode="constant", fill=-5)',
        "d = sel(x, n=(flags >> 2) & 1)",
        "e = interp(x, n=flags & 3)",
    ]
    out = ferry.run(
        job(formulas, "scratch: {n: {dims: n, dtype: int64}}", **inputs).replace(
            "steps:", "steps:\n  - compute: n = index(n)"
        )
    )
    assert_array_equal(out["a"], np.where(REGION == 2, NAN, VALUES[REGION - 1]))
    assert_array_equal(out["b"], np.where(FLAGS == 255, NAN, VALUES[FLAGS % 8]))
    assert_array_equal(out["c"], np.where(REGION == 2, -5, REGION.astype("i8")), strict=True)
    assert_array_equal(out["d"], np.where(FLAGS == 255, NAN, VALUES[(FLAGS >> 2) & 1]))
    assert_array_equal(out["e"], np.where(FLAGS == 255, NAN, VALUES[FLAGS & 3]))
    (ferry.folder / "out.h5").unlink()
    ferry.text("job.yaml", job(['y = take(index(n), n=region, mode="edge")'], **inputs))
    assert "take has a position that is missing" in ferry.call("run", "job.yaml", status=1).stderr


def test_bits_casts_and_masks_are_the_stored_integers(ferry):
    limited = np.uint8([0, 9, 200])
    save(
        ferry,
        flags=(limited, {"valid_range": np.uint8([1, 15])}),
        mask=marked([0, 1, 1], "u1", 0),
        real=marked([1, 0, 1], "f4", 0),
    )
    formulas = [
        "a = ~flags",
        "b = (flags >> 3) & 1",
        "c = int32(flags * 100)",
        "d = where(mask and real, 5, 6)",
        "e = flags + 0",
    ]
    out = ferry.run(job(formulas, flags="", mask="", real="").replace("b: {", "b: {like: flags, "))
    assert_array_equal(out["a"], ~limited, strict=True)
    assert_array_equal(out["b"], (limited >> 3) & 1, strict=True)
    assert_array_equal(out["c"], limited.astype("i4") * 100, strict=True)
    assert_array_equal(out["d"], [6, 6, 5])
    assert_array_equal(out["e"], [NAN, 9, NAN])


KERNELS = """
__constant__ short table[8];
__global__ void add(short* y, const short* a, const short* b, int extra, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a[i] + b[i] + table[i] + extra;
}
__global__ void fetch(float* y, cudaTextureObject_t x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = tex1Dfetch<TEXEL>(x, i);
}
"""
CALLS = """
inputs: {x: {file: in.h5, dims: n}, one: {file: in.h5}}
outputs:
  y: {file: out.h5, like: x, init: x}
  whole: {file: out.h5, like: x}
  real: {file: out.h5, like: x}
  m: {file: out.h5}
steps:
  - compute: k = x * 10
  - {kernel: add, source: k.cu, args: [y, x, k, one, n], threads: n, constants: {table: x}, defines: {TEXEL: short}}
  - {kernel: fetch, source: k.cu, args: [whole, x, n], threads: n, defines: {TEXEL: short}}
  - {kernel: fetch, source: k.cu, args: [real, x, n], threads: n, defines: {TEXEL: float}}
  - compute: m = k + (y & 0)
"""


def test_a_kernel_gets_the_type_that_it_takes(each):
    each.text("k.cu", KERNELS)
    save(each, x=marked(REGION, "i2", 2), one=marked(1, "i8", -1))
    out = each.run(CALLS)
    assert_array_equal(out["y"], REGION * 13 + 1, strict=True)
    assert_array_equal(out["whole"], REGION)
    assert_array_equal(out["real"], np.where(REGION == 2, NAN, REGION))
    assert_array_equal(out["m"], out["real"] * 10)


def test_a_kernel_that_takes_integers_can_be_tuned(ferry):
    ferry.text("k.cu", KERNELS)
    save(ferry, x=marked(REGION, "i2", 2), one=1)
    ferry.text("job.yaml", CALLS.replace("x}, defines: {TEXEL: short}", "x}, tune: {params: {TEXEL: [short]}}"))
    assert "did not compile" not in ferry.call("tune", "job.yaml", "--device", "cpu").stdout


def test_a_kernel_that_takes_packed_integers_must_ask_for_them(ferry):
    ferry.text("k.cu", KERNELS)
    save(ferry, x=(REGION, PACKED), one=1)
    for keys in ("dims: n", "dims: n, dtype: int16"):
        assert "add takes it as 'short const*'; give 'x' 'unpack: false'" in ferry.error(CALLS.replace("dims: n", keys))


def test_an_integer_dtype_cannot_hide_a_missing_value(ferry):
    save(ferry, full=marked([1, 2], "i2", -9), holed=marked([1, -9], "i2", -9))
    assert_array_equal(ferry.run(copy_job(["full"], "dtype: int32"))["full_"], np.int32([1, 2]), strict=True)
    out = ferry.run(copy_job(["holed"], "dtype: int32", "attrs: {_FillValue: -9}"))
    assert_array_equal(out["holed_"], np.int32([1, -9]), strict=True)
    ferry.text("job.yaml", job(["y = mean(holed)"], holed="dtype: int32"))
    assert "has a missing value, and int32 has no NaN" in ferry.call("run", "job.yaml", "--overwrite", status=1).stderr


@pytest.mark.parametrize(("dtype", "base"), [("i8", -(2**60)), ("u8", 2**63)])
def test_large_integers_are_not_rounded(ferry, dtype, base):
    values = np.array([base + 1, 7, base + 3, base + 1], dtype)
    save(ferry, x=marked(values, dtype, 7), narrow=marked([2**24 + 1, 7, 2**31 - 1, 0], "i4", 7))
    formulas = [
        "copy = x",
        f"k = x - {base}",
        "a = k / 2",
        f"b = x == {base + 1}",
        "c = nanmean(k)",
        "d = sum(index(n), n, by=x, into=g)",
        "e = narrow",
    ]
    out = ferry.run(job(formulas, x="dims: n", narrow="dims: n"))
    with netCDF4.Dataset(ferry.folder / "out.h5") as file:
        assert file["copy"][:].tolist() == [base + 1, None, base + 3, base + 1]
    assert_array_equal(out["a"], [0.5, NAN, 1.5, 0.5])
    assert out["b"].tolist() == [True, False, False, True]
    assert out["c"] == pytest.approx(5 / 3)
    assert (out["g"].tolist(), out["d"].tolist()) == ([base + 1, base + 3], [3, 2])
    assert_array_equal(out["e"], [2**24 + 1, NAN, 2**31 - 1, 0])
    assert_array_equal(ferry.run(copy_job("x"))["x_"], values, strict=True)
    assert str(base + 3) in ferry.call("show", "in.h5", "x").stdout
    ferry.text("job.yaml", job(["y = max(x) > 0", "z = sort(x)"], x=""))
    assert "has a missing value, which needs NaN" in ferry.call("run", "job.yaml", "--overwrite", status=1).stderr


def test_a_large_integer_that_the_sample_lacks_fails_the_run(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("x", 5 * 2**20, "i8", chunks=(2**16,)).attrs["_FillValue"] = -1
        file["x"][2**20 + 5] = 2**53 + 1
    ferry.text("job.yaml", job(["y = max(x)"], x=""))
    assert f"{2**53 + 1} would be rounded" in ferry.call("run", "job.yaml", status=1).stderr


@pytest.mark.parametrize(
    ("attributes", "keys", "cause"),
    [
        ({}, "", None),
        (PACKED, "unpack: false", None),
        (PACKED, "unpack: true", None),
        (PACKED, "", "without 'unpack'"),
        (PACKED | {"valid_max": np.float32(281)}, "unpack: true", "how it unpacks limits"),
    ],
)
def test_an_earlier_output_is_changed_only_if_it_was_read_otherwise(ferry, attributes, keys, cause):
    save(ferry, x=(REGION, attributes))
    ferry.run(copy_job("x", keys))
    with h5py.File(ferry.folder / "out.h5", "r+") as file:
        file.attrs.modify("ferry_corrections", 10)
    done = ferry.call("run", "job.yaml", status=2 if cause else 0)
    assert (cause or "up to date") in done.stdout + done.stderr


def test_divmod_keeps_integers_and_their_marks_as_its_operators_do(ferry):
    values = np.array([2**60 + 11, 7, 2**60 + 23])
    save(ferry, x=marked(values, "i8", 7), small=marked([25, 7, 39], "i2", 7))
    steps = ["kq, kr = divmod(x, 10)", "last = kr / 1", "odd = (kq & 1) / 1"]
    steps += ["ka = small", "kb = small // 2", "ka, kb = divmod(ka, kb)", "a = ka & 3", "b = kb + 0.5"]
    out = ferry.run(job(steps, x="dims: n", small="dims: n"))
    quotient, rest = np.divmod(values, 10)
    assert_array_equal(out["last"], [rest[0], NAN, rest[2]])
    assert_array_equal(out["odd"][::2], quotient[::2] & 1)
    assert_array_equal(out["a"][::2], [2, 2])
    assert_array_equal(out["b"], [1.5, NAN, 1.5])
