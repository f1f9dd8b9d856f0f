"""What NVRTC makes of formulas and of texture fetches. Neither shows in the stand-in's results."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conftest import need_cuda

X = np.random.default_rng(0).random((6, 8), "f4")
FORMULA = """
inputs: {a: {file: in.h5, dims: [h, w]}, b: {file: in.h5, dims: [h, w]}}
outputs: {z: {file: out.h5}}
steps: {compute: "z = %s"}
"""


def instructions(ferry, job):
    """The names of those in all of the job's kernels, for sm_90."""
    need_cuda()
    wheels = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/nvdisasm")
    program = next(wheels, None) or shutil.which("nvdisasm") or shutil.which("/usr/local/cuda/bin/nvdisasm")
    if not program:
        pytest.skip("nvdisasm is not installed")
    ferry.text("job.yaml", job)
    ferry.call("check", "job.yaml", "--arch", "sm_90", env={"FERRY_CACHE_DIR": str(ferry.folder / "cache")})
    text = "".join(
        subprocess.run([program, "-c", cubin], capture_output=True, text=True, check=True).stdout
        for cubin in ferry.folder.glob("cache/*/binary")
    )
    return set(re.findall(r"\b[FD](?:FMA|MUL|ADD)\b", text))


@pytest.mark.parametrize(
    ("formula", "dtype"),
    [
        ("a * a - b * b", "f4"),
        ("a * a - b * b", "f8"),
        ("a * b", "c8"),
        ("sum(a * b, w)", "f8"),
        ("cumprod(a, w)", "c16"),
    ],
)
def test_a_formula_rounds_each_product(ferry, formula, dtype):
    ferry.data(a=X.astype(dtype), b=X.astype(dtype))
    kind = "F" if dtype in ("f4", "c8") else "D"
    found = instructions(ferry, FORMULA % formula)
    assert {name for name in found if name[0] == kind} == {kind + "MUL", kind + "ADD"}


def test_a_users_kernel_keeps_cudas_rule(ferry):
    job = """
        outputs: {z: {file: out.h5, dims: [], dtype: float32}}
        steps: {kernel: k, code: "__global__ void k(float* z) { *z = *z * *z + 1; }", args: z, threads: 1}
    """
    assert instructions(ferry, job) == {"FFMA"}


@pytest.mark.parametrize(("formula", "is_fused"), [("a * a - b * b", True), ("(a + b) * b", False)])
def test_an_earlier_result_is_changed_where_a_gpu_fused(each, formula, is_fused):
    each.data(a=X, b=X)
    each.run(FORMULA % formula)
    with h5py.File(each.folder / "out.h5", "a") as file:
        file.attrs["ferry_corrections"] = np.int32(10)
    is_changed = is_fused and each.device != "cpu"
    ended = each.call("run", "job.yaml", status=2 * is_changed)
    assert ("corrected how a GPU rounds a product" in ended.stderr) == is_changed


TEXTURES = """
inputs: {x: {file: in.h5, dims: [h, w]}, y: {file: in.h5, dims: [h, w]}}
outputs: {z: {file: out.h5, like: x, dtype: float32}}
steps: {kernel: "k<float>", source: k.cu, args: [z, x, y, w], threads: [w, h], block: [8, 2]}
"""
KERNEL = """
#include "fetch.cuh"
__global__ void other(float* z, cudaTextureObject_t x) { *z = tex3D<int>(x, 0, 0, 0); }
template <class T> __global__ void k(float* z, cudaTextureObject_t x, cudaTextureObject_t y, int w) {
  const int i = threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  z[j * w + i] = %s;
}
"""
HELPERS = """
typedef float Real;
template <class T> __device__ T at(cudaTextureObject_t t, int i, int j) { T v; tex2D(&v, t, i, j); return v; }
__device__ __noinline__ float apart(cudaTextureObject_t t, int i, int j) { return tex2D<Real>(t, i, j); }
"""
COUNTS = (60000 * X).astype("u2")


def save_textures(ferry, fetch, dtype="u2"):
    ferry.data(x=COUNTS.astype(dtype), y=X)
    ferry.text("k.cu", KERNEL % fetch)
    ferry.text("fetch.cuh", HELPERS)


@pytest.mark.parametrize(
    ("fetch", "dtype", "cause"),
    [
        ("tex2D<float>(x, i, j)", "u2", "'x' is a texture of uint16, but the kernel fetches it as float32"),
        ("at<T>(x, i, j) + at<T>(y, i, j)", "i4", "'x' is a texture of int32, but the kernel fetches it as float32"),
        ("apart(x, i, j)", "u2", "fetches it as float32"),
        ("tex2DLod<Real>(x, i, j, 0)", "u2", "fetches it as float32"),
        ("at<T>(y, i, j) + at<int>(x, i, j)", "f4", "'x' is a texture of float32, but the kernel fetches it as int32"),
        ("at<T>(x, i, j) + at<ushort>(y, i, j)", "u2", "'x' is a texture of uint16"),
        ("at<unsigned char>(x, i, j)", "u2", "fetches it as uint8"),
        ("at<short>(x, i, j)", "u2", "fetches it as int16"),
        ("at<ushort4>(x, i, j).w", "u2", "fetches 4 components"),
        (
            "tex1D<ushort>(x, i) + tex2D<T>(y, i, j)",
            "u2",
            "is a texture for tex2D, but the kernel fetches it with tex1D",
        ),
    ],
)
def test_a_fetch_that_does_not_suit_its_texture_is_refused_for_a_gpu(ferry, fetch, dtype, cause):
    need_cuda()
    save_textures(ferry, fetch, dtype)
    assert cause in ferry.error(TEXTURES, "--arch", "sm_90", command="check")


def test_each_texture_may_have_its_own_type(each):
    save_textures(each, "(w < 0 ? at<T>(x, i, j) : at<int>(x, i, j)) + apart(y, i, j)")
    assert_array_equal(each.run(TEXTURES)["z"], COUNTS + X)


def test_a_narrow_fetch_stops_the_run(each):
    save_textures(each, "at<unsigned char>(x, i, j)")
    assert re.search("cannot hold|as uint8", each.error(TEXTURES, status=1 if each.device == "cpu" else 2))
