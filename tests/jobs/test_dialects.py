"""CUDA as other projects write it. The expected values are NumPy's, by the rules in NVIDIA's documentation."""

import itertools
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FOLDER = Path(__file__).parent / "dialects"
X = np.random.default_rng(5).normal(size=256).astype("f4")
BLOCKS, WARPS = X.reshape(-1, 64), X.reshape(-1, 32)
WAVE = 2 * np.exp(1j * (X + 0.5)) + 1
EXPECTED = {
    "active_lanes": np.where(WARPS > 0, 100 * (WARPS > 0).sum(1)[:, None] + (WARPS > 0).cumsum(1) - 1, -1),
    "block_sort": np.sort(X.reshape(2, 128)),
    "course_program": X**3,
    "mixed_precision": 2 * np.ldexp(np.round(256 * np.frexp(X)[0]) / 256, np.frexp(X)[1]),
    "photons": np.ones(256),
    "projector": np.interp(0.75 * np.arange(256), np.arange(256), X),
    "propagator": abs(WAVE) + (WAVE.conj() / (1 + 1j)).imag,
    "raw_kernel": 2 * X**2,
    "running_scan": X.cumsum() - X,
    "softmax": np.exp(BLOCKS) / np.exp(BLOCKS).sum(1)[:, None],
    "solver_class": -3 * X,
    "standard_library": BLOCKS / 2 + 24 + (BLOCKS > 0).sum(1)[:, None],
    "volatile_tree": BLOCKS.sum(1).repeat(64),
    "warp_rows": WARPS.cumsum(1) - WARPS.sum(1)[:, None],
    "wide_tiles": (BLOCKS.max(1) + BLOCKS[:, 40]).repeat(64),
}


def job(step, shape="like: x"):
    return f"""
        inputs: {{x: {{file: in.h5}}}}
        outputs: {{z: {{file: out.h5, {shape}}}}}
        steps: [{{kernel: run, args: [z, x], {step}}}]
    """


@pytest.mark.parametrize("name", EXPECTED)
def test_a_kernel_in_another_projects_style(each, name):
    each.data(x=X)
    each.text("k.cu", (FOLDER / f"{name}.cu").read_text())
    more = ", textures: {x: {filter: linear}}" if name == "projector" else ""
    assert_allclose(each.run(job(f"source: k.cu, grid: 4, block: 64{more}"))["z"], EXPECTED[name].ravel(), atol=2e-5)


def fetch(texels, place, layers, is_linear, address, is_normalized):
    """The programming guide's appendix on texture fetching. `place` has x last."""
    total = 0
    taps = []
    for size, at in zip(texels.shape[layers:], place[layers:], strict=True):
        at = at * (size if is_normalized else 1) - 0.5 * is_linear
        low = int(np.floor(at))
        weight = np.round(256 * (at - low)) / 256 * is_linear
        taps.append([(low, 1 - weight), (low + 1, weight)])
    mode = {"clamp": "edge", "border": "constant", "wrap": "wrap", "mirror": "symmetric"}[address]
    padded = np.pad(texels[int(place[0])] if layers else texels, 16, mode)
    for corner in itertools.product(*taps):
        total += padded[tuple(index + 16 for index, _ in corner)] * np.prod([weight for _, weight in corner])
    return total


@pytest.mark.parametrize(
    ("call", "shape", "layers"),
    [("1D", [8], 0), ("2D", [4, 8], 0), ("3D", [2, 4, 8], 0), ("1DLayered", [3, 8], 1), ("2DLayered", [3, 4, 8], 1)],
)
def test_textures_are_fetched_by_the_guides_rules(each, call, shape, layers):
    rng = np.random.default_rng(len(shape))
    texels = rng.random(shape, "f4")
    modes = [(False, "clamp", False), (True, "clamp", False), (True, "border", False), (False, "border", True)]
    modes += [(is_linear, address, True) for is_linear in (False, True) for address in ("wrap", "mirror")]
    places = (rng.integers(-16, 48, (len(modes), 32, len(shape))) + 0.5) / 32
    places[:3] *= shape
    if layers:
        places[..., 0] = rng.integers(0, 3, places.shape[:2])
    each.data(x=texels, at=places.astype("f4"))
    coordinates = ", ".join(f"at[i * {len(shape)} + {axis}]" for axis in reversed(range(len(shape))))
    each.text(
        "k.cu",
        f"""__global__ void run(float* z, cudaTextureObject_t x, const float* at, int mode) {{
              const int i = 32 * mode + threadIdx.x;
              z[threadIdx.x] = tex{call}<float>(x, {coordinates});
            }}""",
    )
    text = "inputs: {x: {file: in.h5}, at: {file: in.h5}}\noutputs:\n"
    text += "".join(f"  z{i}: {{file: out.h5, dtype: float32, dims: [n]}}\n" for i in range(len(modes)))
    text += "sizes: {n: 32}\nsteps:\n"
    for i, (is_linear, address, is_normalized) in enumerate(modes):
        sampling = f"filter: {['point', 'linear'][is_linear]}, address: {address}, normalized: {is_normalized}"
        text += f"- {{kernel: run, source: k.cu, args: [z{i}, x, at, {i}], grid: 1, block: 32, "
        text += f"textures: {{x: {{{sampling}, layered: {bool(layers)}}}}}}}\n"
    seen = each.run(text)
    for i, mode in enumerate(modes):
        expected = [fetch(texels, place, layers, *mode) for place in places[i]]
        assert_allclose(seen[f"z{i}"], expected, atol=5e-3 * mode[0], err_msg=str(mode))


@pytest.mark.parametrize("fetch", ["tex1Dfetch<float4>(x, i)", "tex2D<float4>(x, i % 8, i / 8)"])
def test_a_texel_has_channels(each, fetch):
    each.data(x=X.reshape(8, 8, 4))
    each.text(
        "k.cu", f"__global__ void run(float4* z, cudaTextureObject_t x) {{ int i = threadIdx.x; z[i] = {fetch}; }}"
    )
    step = "source: k.cu, grid: 1, block: 64"
    assert re.search("channels: 4|never calls", each.error(job(step)))
    assert_array_equal(each.run(job(step + ", textures: {x: {channels: 4, address: border}}"))["z"].ravel(), X)


def test_a_missing_header_is_not_passed_over(each):
    each.data(x=X)
    each.text("k.cu", '#include "config.h"\n' + (FOLDER / "course_program.cu").read_text())
    assert "config.h" in each.error(job("source: k.cu, grid: 4, block: 64"))


def test_a_helper_in_two_branches_has_two_coalesced_groups(each):
    each.data(x=X)
    each.text(
        "k.cu",
        """#include <cooperative_groups.h>
        __device__ void count(int* counter) {
          const auto active = cooperative_groups::coalesced_threads();
          if (active.thread_rank() == 0) atomicAdd(counter, active.size());
        }
        __global__ void run(int* z, const float* x) { if (x[threadIdx.x] > 0) count(z); else count(z + 1); }""",
    )
    z = each.run(job("source: k.cu, grid: 1, block: 256", "like: x, dtype: int32"))["z"]
    assert z[:2].tolist() == [(X > 0).sum(), (X <= 0).sum()]


def test_cub_sums_narrow_floats_in_a_tree(each):
    each.data(x=X)
    each.text(
        "k.cu",
        """#include <cuda_bf16.h>
        #include <cub/cub.cuh>
        __global__ void run(float* z, const float*) {
          __shared__ cub::BlockReduce<__nv_bfloat16, 512>::TempStorage storage;
          const float sum = cub::BlockReduce<__nv_bfloat16, 512>(storage).Sum(__float2bfloat16(1));
          if (threadIdx.x == 0) z[0] = cub::KeyValuePair<int, float>(0, sum).value;
        }""",
    )
    assert each.run(job("source: k.cu, grid: 1, block: 512"))["z"][0] == 512


def test_lockstep_is_right_or_refused(ferry):
    ferry.data(x=X)
    kernel = """__global__ void run(float* z, const float* x) {{
      __shared__ volatile float v[32];
      const int t = threadIdx.x;
      float own = 0;
      for (int i = t; i < 100 + blockIdx.x; i += blockDim.x) own += x[i];
      v[t] = own;
      for (int step = {};
      if (t == 0) z[0] = v[0];
    }}"""
    text = job("source: k.cu, grid: 1, block: 32")
    ferry.text("k.cu", kernel.format("1; step < blockDim.x; step *= 2) v[t] += v[t ^ step]"))
    assert_allclose(ferry.run(text)["z"][0], X[:100].sum(), atol=1e-5)
    skipping = kernel.format("1; step < blockDim.x; step *= 2) if (t & step) v[t] += v[(t & -step) - 1]")
    ferry.text("k.cu", skipping.replace("if (t == 0)", "__syncthreads(); if (t == 0)"))
    assert "relies on warp lockstep" in ferry.error(text, "--overwrite", status=1)


def test_curand_gives_the_published_streams(each):
    each.data(x=X)
    each.text(
        "k.cu",
        """#include <curand_kernel.h>
        __global__ void run(unsigned* z, const float*) {
          curandStatePhilox4_32_10_t philox;
          curand_init(0, 0, 0, &philox);
          for (int i = 0; i < 4; ++i) z[i] = curand(&philox);
          curandStateXORWOW_t xorwow;
          curand_init(7, 3, 0, &xorwow);
          for (int i = 0; i < 5; ++i) z[4 + i] = xorwow.v[i];
          z[9] = xorwow.d;
          for (int i = 10; i < 255; ++i) z[i] = curand(&xorwow);
          curand_init(7, 3, 200, &xorwow);
          z[255] = curand(&xorwow);
        }""",
    )
    z = each.run(job("source: k.cu, grid: 1, block: 1", "like: x, dtype: uint32"))["z"].tolist()
    assert z[:4] == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # Random123's known answer.
    state, counter = z[4:9], z[9]
    for seen in z[10:255]:  # Marsaglia's xorwow.
        mixed = state[0] ^ (state[0] >> 2)
        state = [*state[1:], (state[4] ^ (state[4] << 4) ^ mixed ^ (mixed << 1)) % 2**32]
        counter += 362437
        assert seen == (state[4] + counter) % 2**32
    assert z[255] == z[210]


def test_the_standard_headers_have_the_hosts_limits(each):
    limits = [f"{kind}_{what}" for kind in ("FLT", "DBL") for what in ("DIG", "MANT_DIG", "DECIMAL_DIG", "EPSILON")]
    limits += [
        f"{kind}_{end}{what}" for kind in ("FLT", "DBL") for end in ("MIN", "MAX") for what in ("", "_EXP", "_10_EXP")
    ]
    signed = ["CHAR", "SCHAR", "SHRT", "INT", "LONG", "LLONG", "INTMAX", "INTPTR", "PTRDIFF"]
    signed += [f"INT{kind}{bits}" for kind in ("", "_LEAST", "_FAST") for bits in (8, 16, 32, 64)]
    limits += [f"{kind}_{end}" for kind in signed for end in ("MIN", "MAX")]
    limits += [f"U{kind}_MAX" for kind in signed if kind not in ("SCHAR", "PTRDIFF")]
    limits += ["FLT_RADIX", "CHAR_BIT", "SIZE_MAX", "M_PI", "M_E", "M_SQRT2", "M_LN2", "M_2_SQRTPI", "INT64_C(5)"]
    includes = "".join(f"#include <{name}>\n" for name in ("cfloat", "climits", "cstdint", "cmath", "cstdio"))
    prints = "".join(f'printf("%a ", (double){name});' for name in limits)
    each.text("host.cpp", f"{includes}int main() {{ {prints} }}")
    subprocess.run(["g++", "host.cpp", "-o", "host"], cwd=each.folder, check=True)
    expected = [float.fromhex(word) for word in subprocess.check_output(each.folder / "host", text=True).split()]
    stores = "".join(f"z[{i}] = {name};" for i, name in enumerate(limits))
    each.data(x=np.zeros(len(limits)))
    each.text("k.cu", f"{includes}__global__ void run(double* z, const double*) {{ {stores} }}")
    assert_array_equal(each.run(job("source: k.cu, grid: 1, block: 1"))["z"], expected)


def test_inline_code_includes_a_stock_header(each):
    each.data(x=X)
    code = '#include \\"random.cuh\\"\\n__global__ void run(float* z, const float* x) { z[threadIdx.x] = -x[threadIdx.x]; }'
    assert_array_equal(each.run(job(f'code: "{code}", grid: 1, block: 256'))["z"], -X)


def test_a_shuffle_from_outside_its_mask_gives_0_and_verify_says_if_that_matters(ferry):
    ferry.data(x=X)
    ferry.text(
        "k.cu",
        """__global__ void run(float* z, const float* x) {
          float sum = z[threadIdx.x] = x[threadIdx.x];
          if (threadIdx.x >= 8) return;
          for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xff, sum, step);
          if (threadIdx.x == 0) z[0] = sum;
        }""",
    )
    assert_allclose(ferry.run(job("source: k.cu, grid: 1, block: 256"))["z"][0], X[:8].sum(), atol=1e-5)
    assert re.search("job.yaml:3.* reads a lane outside its mask", ferry.call("verify", "job.yaml", status=1).stderr)
    ferry.text("k.cu", (ferry.folder / "k.cu").read_text().replace("step = 16", "step = 4"))
    assert ferry.call("verify", "job.yaml").stderr == ""


def test_a_constant_that_only_the_host_code_would_set_is_refused(ferry):
    ferry.data(x=X)
    ferry.text(
        "k.cu",
        """__constant__ float table[256], unused;
        __constant__ float gain = 2;
        __global__ void run(float* z, const float* x) { z[threadIdx.x] = gain * table[threadIdx.x]; }
        void set(const float* values) {
          cudaMemcpyToSymbol(unused, values, 4);
          cudaMemcpyToSymbol(gain, values, 4);
          cudaMemcpyToSymbol(table, values, 1024);
        }""",
    )
    step = "source: k.cu, grid: 1, block: 256"
    assert "constants: {table: ARRAY}" in ferry.error(job(step))
    assert_array_equal(ferry.run(job(step + ", constants: {table: x}"))["z"], 2 * X)
