"""What random calls do not reach: empty dims, made dims and their coordinates, periodic kernels, and wrong calls."""

import json

import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

from conftest import need_cuda

X = np.random.default_rng(3).normal(size=(6, 8)).astype("f4")


def job(*steps, outputs=None, **more):
    names = outputs or [step.split(" =")[0] for step in steps if isinstance(step, str)]
    parts = {
        "inputs": {"x": {"file": "in.h5", "dims": ["h", "w"]}} | more.pop("inputs", {}),
        "outputs": {name: {"file": "out.h5"} for name in names},
        "steps": [{"compute": step} if isinstance(step, str) else step for step in steps],
    }
    return json.dumps(parts | more, indent=1)


def test_an_empty_dim_gives_what_numpy_gives(each):
    empty = np.zeros((3, 0), "f4")
    each.data(x=empty)
    expected = {
        "median(x, w)": np.full(3, np.nan, "f4"),
        "nanquantile(x, 0.5, w)": np.full(3, np.nan, "f4"),
        "median(x, h)": empty[0],
        "count(x, w)": np.zeros(3, "i8"),
        "argmax(x, h)": empty[0].astype("i8"),
        "argsort(x, w)": empty.astype("i8"),
        "sort(x, h)": empty,
        "cumsum(x, w)": empty,
        "flip(x, w)": empty,
        "roll(x, w, 2)": empty,
        "mean(x, w, window=40)": empty,
        "median(x, h, w, window=3)": empty,
        "convolve(x, float32(index(two)), w)": empty,
        "max(x, w, block=2, into=half)": empty,
        "sum(x, h, block=4, into=none, remainder='drop')": empty[:0],
        "mean(x, w, by=index(w), into=two)": np.full((3, 2), np.nan, "f4"),
        "median(x, w, by=index(w), into=two)": np.full((3, 2), np.nan, "f4"),
        "sum(x, w, by=index(w), into=made)": empty,
        "histogram(x, range=(0, 1), into=two)": np.zeros(2, "i8"),
        "take(x, w=index(two), mode='constant', fill=7)": np.full((3, 2), 7, "f4"),
        "searchsorted(take(x, h=0), index(two))": np.zeros(2, "i8"),
        "compress(x, h, w, where=x > 0, into=kept)": empty[0],
    }
    out = each.run(job(*(f"z{i} = {text}" for i, text in enumerate(expected)), sizes={"two": 2}))
    for i, (text, values) in enumerate(expected.items()):
        assert_array_equal(out[f"z{i}"], values, text, strict=True)


def test_a_block_that_overflows_alone_does_not_spoil_cumprod(each):
    x = np.full((3, 70000), 1.2)
    x[0, 0], x[1, 0], x[1, 7000:], x[2, :4000], x[2, 4000:], x[2, 9] = 0, 1e-300, 1, 1, 1, -np.inf
    each.data(x=x)
    assert_allclose(each.run(job("z = cumprod(x, w)"))["z"], np.cumprod(x, 1), rtol=1e-11)


def test_very_many_groups(each):
    x = np.random.default_rng(1).random((2, 30000))
    each.data(x=x)
    out = each.run(job("z = sum(x, h, w, by=int32(x * cell), into=cell)", sizes={"cell": 20000}))
    assert_allclose(out["z"], np.bincount((x * 20000).astype(int).ravel(), x.ravel(), 20000), rtol=1e-12)


def test_the_new_names_are_not_reserved(ferry):
    ferry.data(x=X)
    out = ferry.run(job("count = count(x, w) + median", "sort = sort(count * x, w)", params={"median": 2}))
    assert_allclose(out["sort"], np.sort(10 * X), rtol=1e-6)


def test_made_dims_have_coordinates_as_in_xarray(each):
    day = np.arange(24) * 0.5 + 3
    tas = xarray.DataArray(np.sin(np.arange(120.0)).reshape(24, 5), {"day": day}, ["day", "lat"])
    season = xarray.DataArray(np.tile([12, 3, 6, 9], 6), dims="day", name="label")
    xarray.Dataset({"tas": tas, "season": season}).to_netcdf(each.folder / "in.h5", engine="netcdf4")
    each.run(
        """
        inputs: {tas: {file: in.h5}, season: {file: in.h5}}
        outputs: {normal: {file: out.h5}, anomaly: {file: out.h5}, coarse: {file: out.h5}, last: {file: out.h5}}
        steps:
          - compute: normal = mean(tas, day, by=season, into=label)
          - compute: anomaly = tas - sel(normal, label=season)
          - compute: coarse = mean(tas, day, block=5, into=pentad, remainder="drop")
          - compute: last = max(label.values) + max(pentad.values)
        """,
        ranks=2,
    )
    out, groups = xarray.load_dataset(each.folder / "out.h5"), tas.groupby(season)
    xarray.testing.assert_allclose(out["normal"], groups.mean())
    assert_allclose(out["anomaly"], groups - groups.mean(), atol=1e-15)
    xarray.testing.assert_allclose(out["coarse"], tas.coarsen(day=5, boundary="trim").mean().rename(day="pentad"))
    assert out["last"] == 12 + 11.5
    message = each.error(
        """
        inputs: {tas: {file: in.h5}}
        sizes: {label: 12}
        outputs: {z: {file: new.h5}}
        steps: {compute: "z = mean(tas, day, by=int64(day.values), into=label)"}
        """
    )
    assert "some could be lost" in message


@pytest.mark.parametrize("least", [0.5, 99])
def test_later_steps_and_kernels_use_a_length_that_was_found(each, least):
    each.data(x=X)
    double = {
        "kernel": "twice",
        "code": "__global__ void twice(float* z, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) z[i] *= 2; }",
        "args": ["z", "kept"],
        "threads": "kept",
        "split": "kept",
    }
    steps = [
        f"z = compress(x, h, w, where=x > {least}, into=kept)",
        double,
        "length = kept",
        "again = compress(z, kept, where=z > mean(z), into=fewer)",
    ]
    out, z = each.run(job(*steps), ranks=2), 2 * X[X > least]
    assert_array_equal(out["z"], z, strict=True)
    assert out["length"] == len(z)
    assert_array_equal(out["again"], z[z > z.sum() / max(len(z), 1)], strict=True)
    assert "up to date" in each.call("run", "job.yaml").stdout
    assert each.files() == ["in.h5", "job.yaml", "out.h5", "report.json"]
    assert "ok" in each.call("check", "job.yaml").stdout
    assert "ok" in each.call("verify", "job.yaml").stdout


WRAPPED = """
inputs: {x: {file: in.h5, dims: [h, w]}}
outputs: {z: {file: out.h5, like: x, init: x}}
scratch: {old: {like: x}}
steps:
  - repeat: 3
    steps:
      - compute: old = z
      - kernel: blend
        code: |
          __global__ void blend(float* z, const float* x, int h, int w, int top) {
            const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < h && j < w) z[i * w + j] = x[max(i - 2, 0) * w + j] - x[i * w + min(j + 1, w - 1)] + (top + i);
          }
        args: [z, old, h, w, h.offset]
        threads: [w, h]
        split: [h, w]
        halo: {h: 2, w: 1}
        wrap: [h, w]
"""


@pytest.mark.parametrize(("flags", "ranks"), [([], 0), (["--tile", "h=2,w=3"], 3)])
def test_a_kernel_gets_periodic_halos(each, flags, ranks):
    each.data(x=X)
    z = X
    for _ in range(3):
        z = np.roll(z, 2, 0) - np.roll(z, -1, 1) + np.arange(6, dtype="f4")[:, None]
    assert_array_equal(each.run(WRAPPED, *flags, ranks=ranks)["z"], z)
    assert "ok" in each.call("verify", "job.yaml").stdout


def test_the_builtin_fft_and_fftw_agree_with_numpy(ferry):
    ferry.data(x=X)
    text = job("z = irfft(rfft(x, (h, w), (kh, kw)) * 2, (kh, kw), (h, w))", sizes={"kh": 6, "kw": 5})
    for env in ({}, {"FERRY_FFT": "fftw"}, {"FERRY_FFT": "libfftw3f.so.3"}, {"FERRY_FFT": "kiss"}):
        assert_allclose(ferry.run(text, env=env)["z"], 2 * X, atol=1e-5)
    assert (
        "FERRY_FFT is" in ferry.call("run", "job.yaml", "--overwrite", env={"FERRY_FFT": "absent.so"}, status=2).stderr
    )


@pytest.mark.parametrize(("dtype", "shape"), [("f4", (3, 67, 134)), ("f8", (74, 19, 101))])
def test_ffts_of_any_length_along_any_dim(ferry, dtype, shape):
    x = np.random.default_rng(4).normal(size=shape).astype(dtype)
    ferry.data(x=x, c=(c := x + 1j * x[::-1]))
    inputs = {name: {"file": "in.h5", "dims": ["d", "h", "w"]} for name in "xc"}
    sizes, steps, expected = {}, [], {}
    for axis, (dim, n) in enumerate(zip("dhw", shape, strict=True)):
        sizes |= {f"k{dim}": n + 4, f"r{dim}": n // 2 + 1, f"n{dim}": 2 * n - 1}
        steps += [f"f_{dim} = fft(c, {dim}, k{dim})", f"r_{dim} = rfft(x, {dim}, r{dim})"]
        steps += [f"i_{dim} = ifft(f_{dim}, k{dim}, {dim})", f"b_{dim} = irfft(c, {dim}, n{dim})"]
        expected |= {f"f_{dim}": np.fft.fft(c, n + 4, axis), f"r_{dim}": np.fft.rfft(x, axis=axis), f"i_{dim}": c}
        expected[f"b_{dim}"] = np.fft.irfft(c, 2 * n - 1, axis)
        steps.append(f"e_{dim} = irfft(r_{dim} + 1j, r{dim}, {dim})")
        expected[f"e_{dim}"] = np.fft.irfft(expected[f"r_{dim}"] + 1j, n, axis)
    found = ferry.run(job(*steps, inputs=inputs, sizes=sizes), "--memory", "8MiB")
    for name, value in expected.items():
        assert_allclose(found[name], value, atol=30 * np.finfo(dtype).eps * np.abs(value).max(), err_msg=name)


def test_a_long_line_is_transformed_in_little_more_than_its_own_room(ferry):
    x = np.random.default_rng(4).normal(size=(1, 1 << 19)).astype("f4")
    ferry.data(x=x)
    found = ferry.run(job("z = rfft(x, w, k)", sizes={"k": "w // 2 + 1"}), "--memory", "7MiB")["z"]
    assert_allclose(found, np.fft.rfft(x), atol=0.01)


@pytest.mark.parametrize("groups", [7, 3000])
def test_groups_that_frames_share(each, groups):
    rng = np.random.default_rng(groups)
    x, labels = rng.normal(size=(9, 50, 70)), np.sort(rng.integers(-2, groups + 2, (50, 70)))
    each.data(x=x, labels=labels)
    inputs = {"x": {"file": "in.h5", "dims": ["t", "h", "w"]}, "labels": {"file": "in.h5", "dims": ["h", "w"]}}
    steps = (f"{name}_ = {name}(x, h, w, by=labels, into=g)" for name in ("sum", "max"))
    found = each.run(job(*steps, inputs=inputs, sizes={"g": groups}))
    members = [x[:, labels == group] for group in range(groups)]
    assert_allclose(found["sum_"].T, [values.sum(1) for values in members], atol=1e-12)
    assert_array_equal(found["max_"].T, [values.max(1) if values.size else np.full(9, np.nan) for values in members])


def test_views_and_passes_of_small_memory_compile_for_a_gpu(ferry):
    need_cuda()
    ferry.data(x=np.zeros((3, 5000), "f4"))
    ferry.text("job.yaml", job("a = median(x)", "b = argsort(x, w)", "c = cumsum(x, w)", "d = poisson(x, seed=1)"))
    assert "ok for sm_90" in ferry.call("check", "job.yaml", "--arch", "sm_90", "--memory", "128KiB").stdout


def test_wide_totals_fit_a_gpus_shared_memory(gpu):
    x = np.random.default_rng(4).normal(size=(6, 8))
    gpu.data(x=x)
    names = ["sum", "min", "max", "var", "nanvar", "nanmean", "nanmin", "nanmax", "prod"]
    steps = [f"z{name} = {name}(x, h, by=int32(x > 0), into=sign)" for name in names[:-1]]
    steps += [f"all{name} = {name}(x, h)" for name in names]
    text = json.loads(job("z = nanvar(x, h, w, block=2, into=(hh, ww))", *steps, sizes={"sign": 2}))
    text["outputs"]["z"]["dims"] = ["ww", "hh"]
    out = gpu.run(json.dumps(text))
    assert_allclose(out["z"], x.reshape(3, 2, 4, 2).var((1, 3)).T)
    assert_allclose(out["zsum"], [np.minimum(x, 0).sum(0), np.maximum(x, 0).sum(0)])
    assert_allclose(out["allvar"], x.var(0))
