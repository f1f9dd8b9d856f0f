"""What a job costs a GPU in pinned memory, uploads and waits: by its plan at full size, and on the stand-in."""

import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import ROOT, need_cuda

LOG = {"STANDIN_LOG": "counters"}
MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}


def unwritten(ferry, **datasets):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        for name, (shape, dtype) in datasets.items():
            file.create_dataset(name, shape, dtype, chunks=(1, *shape[1:]) if len(shape) == 3 else None)


def most_pinned(ferry, job, *args):
    need_cuda()
    plan = ferry.call("check", job, "--arch", "sm_90", "--threads", 16, *args).stdout
    return max(float(number) * UNITS[unit] for number, unit in re.findall(r"([0-9.]+) (\w+) pinned", plan))


@pytest.mark.parametrize(
    ("frames", "side", "dtype"), [(50, 2048, "f4"), (512, 2048, "f4"), (20000, 2048, "u2"), (2000, 4300, "u4")]
)
def test_a_float_sum_over_large_frames_pins_a_gibibyte_at_most(ferry, frames, side, dtype):
    unwritten(ferry, x=((frames, side, side), dtype))
    job = "inputs: {x: {file: in.h5, dims: [n, h, w]}}\noutputs: {z: {file: out.h5}}\n"
    ferry.text("job.yaml", job + "steps:\n  compute: z = sum(float32(x), n)")
    assert most_pinned(ferry, "job.yaml") <= 1024 * MIB
    assert "h" not in ferry.plan("--arch", "sm_90")[0]["tile"]  # No frame is decoded twice.


def test_tomography_pins_a_gibibyte_at_most(ferry):
    frames = {"data": 1800, "data_white": 100, "data_dark": 20}
    datasets = {f"exchange/{name}": ((count, 2048, 2048), "u2") for name, count in frames.items()}
    unwritten(ferry, **datasets, **{"exchange/theta": ((1800,), "f8")})
    assert most_pinned(ferry, ROOT / "jobs/tomography/reconstruct.yaml", "--set", "scan=in.h5") <= 1024 * MIB


@pytest.mark.parametrize("flags", [(), ("--streams", 8)])
def test_tiles_of_gigabytes_keep_their_workers_and_need_no_twin_on_the_host(gpu, flags):
    unwritten(gpu, x=((2048, 2048, 2048), "u2"))
    job = "inputs: {x: {file: in.h5, dims: [n, h, w], dtype: float32}}\noutputs: {z: {file: out.h5}}\n"
    gpu.text("job.yaml", job + "steps:\n  compute: z = x + 1")
    flags = ("--tile", "n=128,h=2048,w=2048", *flags)
    assert most_pinned(gpu, "job.yaml", *flags) <= 1024 * MIB
    plan = gpu.call("check", "job.yaml", "--arch", "sm_90", "--threads", 16, *flags).stdout
    assert int(re.search(r"(\d+) at a time", plan)[1]) >= 4
    assert gpu.plan("--arch", "sm_90", "--threads", 16, *flags)[0]["memory"]["host"] < 2048 * MIB


@pytest.mark.parametrize(
    ("chunks", "picks"), [((3, 64, 128), "0:"), ((3, 64, 128), "2:"), ((40, 8, 16), "::-1"), ((20, 64, 128), "1:")]
)
def test_a_wide_tile_goes_through_slabs_in_both_directions(gpu, chunks, picks):
    """The last chunks are wider than a slab."""
    x = np.random.default_rng(4).integers(0, 60000, (40, 64, 128), "u2")
    gpu.data(x=x, options={"chunks": chunks, "compression": "gzip"})
    job = f"""
        inputs: {{x: {{file: in.h5, dims: [n, h, w], dtype: float32, slice: {{n: "{picks}"}}}}}}
        outputs: {{z: {{file: out.h5, chunks: [7, 30, 128], compression: gzip}}}}
        steps: [compute: z = x + 1]
    """
    expected = x[slice(*(int(n) if n else None for n in picks.split(":")))] + np.float32(1)
    flags = ["--tile", f"n={len(expected)},h=64,w=128", "--memory", "3500KiB"]
    assert_array_equal(gpu.run(job, *flags, env=LOG)["z"], expected)
    [counters] = gpu.counters()
    assert counters["most_pinned_bytes"] < x.nbytes / 2
    assert "up to date" in gpu.call("run", "job.yaml").stdout


def test_passes_and_jobs_share_buffers_that_each_workers_thread_has_pinned(gpu):
    x = np.random.default_rng(1).random((64, 4096), "f4")
    gpu.data(x=x)
    for name in ("first", "second"):
        steps = "[compute: y = x - max(x), compute: z = y / min(y)]"
        gpu.text(
            f"{name}.yaml",
            f"inputs: {{x: {{file: in.h5, dims: [h, w]}}}}\noutputs: {{z: {{file: {name}.h5}}}}\nsteps: {steps}",
        )
    gpu.call(
        "run",
        "first.yaml",
        "second.yaml",
        "--tile",
        "h=2",
        "--streams",
        4,
        env=LOG | {"STANDIN_KERNEL_MICROSECONDS": "3000"},
    )
    assert_allclose(gpu.read("second.h5")["z"], (x - x.max()) / (x - x.max()).min(), rtol=1e-6)
    [counters] = gpu.counters()
    # A slab holds one tile in the first pass, and two in the others. The second job pins none.
    assert counters["bytes_ever_pinned"] < 1.1 * 4 * (1 + 2) * x[:2].nbytes
    assert counters["threads_that_pinned"] > 1


@pytest.mark.parametrize("chunks", [None, (5, 1 << 19)])
def test_what_fits_on_the_card_is_uploaded_once_and_not_pinned_whole(gpu, chunks):
    """`table` is above 256 MiB, and two tiles want each part of it."""
    table = np.resize(np.arange(251, dtype="i8"), (5, 13 << 19))
    with h5py.File(gpu.folder / "in.h5", "w") as file:
        file.create_dataset("table", data=table, chunks=chunks)
        file["gain"] = [1, -1]
    job = """
        inputs: {table: {file: in.h5, dims: [r, k]}, gain: {file: in.h5, dims: [g]}}
        outputs: {z: {file: out.h5, dims: [g, r], dtype: int64}}
        steps:
          kernel: weigh
          code: |
            __global__ void weigh(long long* z, const long long* table, const long long* gain, int r, int k, int first) {
              for (int i = 0; i < r * k; ++i) z[i / k] += gain[0] * table[i] * ((first + i % k) % 7);
            }
          args: [z, table, gain, r, k, k.offset]
          grid: 1
          block: 1
          split: [g, k]
          verify: false
          reduce: {z: sum}
    """
    z = gpu.run(job, "--tile", "g=1,k=400000", "--threads", 1, env=LOG)["z"]
    assert_array_equal(z, np.outer([1, -1], table @ (np.arange(table.shape[1]) % 7)))
    [counters] = gpu.counters()
    assert counters["bytes_in"] == table.nbytes + 16
    assert counters["most_pinned_bytes"] < table.nbytes / 3
    assert (
        "uploads once gain\n"
        in gpu.call("check", "job.yaml", "--tile", "g=1,k=400000", env={"STANDIN_MEMORY": str(200 * MIB)}).stdout
    )


def test_a_large_product_uploads_its_operands_once(gpu):
    unwritten(gpu, a=((16384, 16384), "f4"), b=((16384, 16384), "f4"))
    inputs = "inputs: {a: {file: in.h5, dims: [m, k]}, b: {file: in.h5, dims: [k, n]}}"
    gpu.text("job.yaml", inputs + "\noutputs: {c: {file: out.h5}}\nsteps:\n  compute: c = matmul(a, b, k)")
    plan = gpu.call("check", "job.yaml", "--threads", 16, env={"STANDIN_MEMORY": str(80 << 30)}).stdout
    assert re.search(r"tiles of m=\d+, \d+ at a time", plan), plan  # So each row of `a` is in one tile.
    assert "512 MiB of workspaces; uploads once b" in plan


def test_a_loop_that_ends_on_a_sum_costs_what_one_that_ends_on_a_maximum_does(gpu):
    start = np.random.default_rng(2).random((1024, 1024), "f4")
    gpu.data(start=start)
    job = """
        inputs: {start: {file: in.h5, dims: [h, w]}}
        scratch: {v: {like: start, init: start}}
        outputs: {u: {file: out.h5, like: start, init: start}}
        x-sweep: &sweep {kernel: jacobi, source: jacobi.cu, threads: [w - 2, h - 2], split: [h, w], halo: 1, verify: false}
        steps:
          - repeat: 3
            until: REDUCE(abs(u - v)) < 0
            on_limit: keep
            steps: [{<<: *sweep, args: [v, u, h, w]}, {<<: *sweep, args: [u, v, h, w]}]
    """
    expected = start.copy()
    for _ in range(6):
        expected[1:-1, 1:-1] = (expected[:-2, 1:-1] + expected[2:, 1:-1] + expected[1:-1, :-2] + expected[1:-1, 2:]) / 4
    costs = []
    for name in ("sum", "max"):
        assert_allclose(gpu.run(job.replace("REDUCE", name), env=LOG)["u"], expected, rtol=1e-5)
        [counters] = gpu.counters()
        costs.append((gpu.report()["tiles"], counters["launches"], counters["waits"]))
    assert all(with_sum <= with_max for with_sum, with_max in zip(*costs, strict=True)), costs
    unwritten(gpu, start=((4096, 4096), "f4"))
    gpu.text("job.yaml", job.replace("REDUCE", "sum"))
    assert "cannot occupy 8 GPUs; --tile" in gpu.call("check", "job.yaml", "--ranks", 8).stderr


@pytest.mark.parametrize(("width", "formula"), [(64, "fft(x, w, k)"), (45, "rfft(x, w, k)"), (64, "matmul(x, y, w)")])
def test_the_plan_counts_the_libraries_workspaces(gpu, width, formula):
    x = np.random.default_rng(3).random((90, width), "f4")
    gpu.data(x=x, y=x.T)
    job = f"""
        inputs: {{x: {{file: in.h5, dims: [h, w]}}, y: {{file: in.h5, dims: [w, m]}}}}
        sizes: {{k: {width // 2 + 1 if formula.startswith("r") else width}}}
        outputs: {{z: {{file: out.h5}}}}
        steps:
          compute: z = {formula}
    """
    flags = ["--tile", "h=18", "--streams", 5, "--memory", "100MiB"]
    expected = x @ x.T if formula.startswith("m") else getattr(np.fft, formula.split("(")[0])(x)
    assert_allclose(gpu.run(job, *flags, env=LOG)["z"], expected, atol=1e-4)
    [counters] = gpu.counters()
    assert counters.get("most_workspace_bytes", 0) + counters.get("largest_fft_workspace", 0) > 0
    assert counters["most_device_bytes"] <= gpu.plan(*flags)[0]["memory"]["device"] <= 100 * MIB


def ptx_of(ferry, formula):
    """The PTX of the formula's first kernel, which is what a GPU too new for NVRTC gets."""
    need_cuda()
    unwritten(ferry, x=((8, 1023, 1025), "f4"), dark=((1023, 1025), "f4"))
    inputs = "inputs: {x: {file: in.h5, dims: [n, h, w]}, dark: {file: in.h5, dims: [h, w]}}"
    ferry.text("job.yaml", f"{inputs}\noutputs: {{z: {{file: out.h5}}}}\nsteps:\n  compute: z = {formula}")
    ferry.call("check", "job.yaml", "--arch", "sm_990", env={"FERRY_CACHE_DIR": str(ferry.folder / "cache")})
    [text] = [path.read_text() for path in ferry.folder.glob("cache/*/binary*")]
    return text


def test_a_reduction_starts_eight_loads_without_a_branch_between_them(ferry):
    blocks = re.split(r"\bbra\b", ptx_of(ferry, "sum(float64(x), n)"))
    assert max(len(re.findall(r"ld\.global\.nc\.[fb]32", block)) for block in blocks) == 8


def test_frames_of_an_odd_size_have_a_loop_with_wide_loads_and_stores(ferry):
    """It is the one that takes the broadcast array's elements one by one."""
    blocks = re.findall(r"((?:ld\.global\S*\s.*?)+?)st\.global\.v4", ptx_of(ferry, "x - dark"), re.S)
    loads = [sorted(re.findall(r"ld\.global\.nc\.(v4)?", block))[-5:] for block in blocks]
    assert ["", "", "", "", "v4"] in loads
