"""How ferry uses GPUs, as the stand-in driver sees it."""

import json
import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

JOB = """
    inputs:
      frames: {file: in.h5, dims: [angle, h, w]}
      dark: {file: in.h5, dims: [h, w]}
      flat: {file: in.h5, dims: [h, w]}
    outputs: {z: {file: out.h5, like: frames}}
    steps:
      kernel: flatfield<float>
      source: flatfield.cu
      args: [z, frames, dark, flat, angle, h * w, 1e-6]
      threads: [h * w, angle]
      split: [angle, h]
      verify: false
"""
LOG = {"STANDIN_LOG": "counters"}
UUIDS = [f"GPU-{f'a{i}' * 4}-0000-0000-0000-000000000000" for i in range(4)]


def run(gpu, *args, env=None, **options):
    frames, dark, flat = (np.random.default_rng(1).random(shape, "f4") for shape in [(60, 20, 50), (20, 50), (20, 50)])
    gpu.data(frames=frames + 2, dark=dark, flat=flat + 4)
    z = gpu.run(JOB, *args, env=LOG | (env or {}), **options)["z"]
    assert_allclose(z, -np.log((frames + 2 - dark) / (flat + 4 - dark)), rtol=1e-5)
    return gpu.counters()


@pytest.mark.parametrize("tile", ["angle=2", "angle=7,h=3"])
def test_arrays_that_lack_the_cut_go_to_each_device_once(gpu, tile):
    counters = run(gpu, "--tile", tile, ranks=2, env={"STANDIN_GPUS": "2"})
    assert sorted(rank["gpu"] for rank in counters) == [0, 1]
    assert sum(rank["bytes_in"] for rank in counters) == 4 * 20 * 50 * (60 + 2 * 2)
    assert sum(rank["bytes_out"] for rank in counters) == 4 * 20 * 50 * 60


def test_more_tiles_need_no_more_allocations(gpu):
    [few] = run(gpu, "--tile", "angle=20", "--streams", "3")
    [many] = run(gpu, "--tile", "angle=1", "--streams", "3", env={"STANDIN_KERNEL_MICROSECONDS": "10000"})
    assert (few["launches"], many["launches"]) == (3, 60)
    # Two shared arrays, and two buffers and a slab for each worker. One that gets no tile pins no slab.
    assert many["allocations"] <= 2 + 3 * 3
    assert few["allocations"] <= 2 + 3 * 3 + 1  # The shared arrays' slab is too small for a wide tile to use again.
    assert many["most_busy_streams"] >= 3


def test_tiles_fit_a_small_gpu(gpu):
    [counters] = run(gpu, env={"STANDIN_MEMORY": "60000"})
    assert counters["launches"] >= 10


def test_rows_beyond_the_drivers_pitch_are_copied_one_by_one(gpu):
    x = np.random.default_rng(2).random((3, 7, 9))
    gpu.data(x=x, gain=x[0])
    job = """
        inputs: {x: {file: in.h5, dims: [a, h, w]}, gain: {file: in.h5, dims: [h, w]}}
        outputs: {z: {file: out.h5}}
        steps: [compute: z = x * gain]
    """
    for most_pitch, pitched in ((72, 6), (71, 0)):
        env = LOG | {"STANDIN_MAX_PITCH": str(most_pitch)}
        assert_allclose(gpu.run(job, "--tile", "a=1,w=5", env=env)["z"], x * x[0])
        assert gpu.counters()[0].get("pitched_copies", 0) == pitched


@pytest.mark.parametrize(("tile", "kind"), [("a=1,w=4", "2d"), ("a=1,h=3,w=4", "3d")])
def test_rows_whose_pitch_the_driver_rejects_are_copied_one_by_one(gpu, tile, kind):
    x = np.random.default_rng(2).random((3, 2, 7, 9))
    gpu.data(x=x, gain=x[0])
    job = """
        inputs: {x: {file: in.h5, dims: [a, d, h, w]}, gain: {file: in.h5, dims: [d, h, w]}}
        outputs: {z: {file: out.h5}}
        steps: [compute: z = x * gain]
    """
    assert_allclose(gpu.run(job, "--tile", tile, env=LOG | {"STANDIN_PITCH_ALIGNMENT": "512"})["z"], x * x[0])
    assert gpu.counters()[0][f"rejected_{kind}_copies"] > 0


# Rows that are multiples of 1, 2 and 16 bytes with a pitch that is rejected, and more dims than the driver has.
@pytest.mark.parametrize(
    ("w", "tile", "alignment"),
    [(9, "a=1,w=5", 512), (18, "a=1,h=2,w=6", 512), (48, "a=1,w=16", 512), (9, "a=1,d=2,h=2,w=5", 1)],
)
def test_a_copy_of_many_rows_or_blocks_is_one_launch(gpu, w, tile, alignment):
    x = np.random.default_rng(2).integers(0, 256, (2, 300, 4, 4, w), "u1")
    gpu.data(x=x, gain=x[0])
    job = """
        inputs: {x: {file: in.h5, dims: [a, t, d, h, w]}, gain: {file: in.h5, dims: [t, d, h, w]}}
        outputs: {z: {file: out.h5}}
        steps: [compute: z = x * gain]
    """
    z = gpu.run(job, "--tile", tile, env=LOG | {"STANDIN_PITCH_ALIGNMENT": str(alignment)})["z"]
    assert np.array_equal(z, x * x[0])
    counters = gpu.counters()[0]
    assert counters.get("copies_within", 0) + counters.get("pitched_copies", 0) + counters["launches"] < 100


def seats(gpu, ranks, visible=None):
    prefix = ["sh", "-c", f'export CUDA_VISIBLE_DEVICES={visible}; exec "$0" "$@"'] if visible else []
    return json.loads(gpu.call("devices", "--json", ranks=ranks, prefix=prefix, env={"STANDIN_GPUS": "4"}).stdout)[
        "ranks"
    ]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, [0, 1, 2, 3]),
        ("$((3 - OMPI_COMM_WORLD_LOCAL_RANK))", [3, 2, 1, 0]),
        (f"{UUIDS[2]},{UUIDS[1][:8]}", [2, 1, 2, 1]),
    ],
    ids=["all", "its-own", "uuids-shared"],
)
def test_each_rank_gets_a_gpu(gpu, visible, expected):
    assert [seat["uuid"] for seat in seats(gpu, 4, visible)] == [UUIDS[i] for i in expected]


def test_auto_takes_gpus_only_if_every_rank_has_one(gpu):
    run(gpu)
    auto = ["--device", "auto", "--overwrite"]
    assert "on cuda" in gpu.call("run", "job.yaml", *auto).stdout
    assert "on cpu" in gpu.call("run", "job.yaml", *auto, env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    only_rank_0 = ["sh", "-c", 'export CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_RANK; exec "$0" "$@"']
    assert "rank 1 on" in gpu.error(JOB, *auto, ranks=2, prefix=only_rank_0)
    assert "has no GPU" in gpu.error(JOB, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "Slurm granted" in gpu.error(JOB, *auto, status=1, env={"CUDA_VISIBLE_DEVICES": "", "SLURM_JOB_GPUS": "0"})
    assert "failed to open the GPU" in gpu.error(JOB, *auto, status=1, env={"STANDIN_BUSY": "1"})


def test_a_rank_that_is_pinned_to_one_core_says_so(ferry):
    if os.cpu_count() < 2:
        pytest.skip("this needs two cores")
    ferry.text("job.yaml", "outputs: {z: {file: out.h5, dims: [], dtype: int8, init: 0}}")
    core = min(os.sched_getaffinity(0))
    pinned = ["taskset", "-c", core]
    assert "pinned to one core" in ferry.call("run", "job.yaml", prefix=pinned).stderr
    [seat] = json.loads(ferry.call("devices", "--json", prefix=pinned).stdout)["ranks"]
    assert (seat["cores"], seat["threads"]) == ([core], 1)


def test_the_standin_runs_blocks_in_no_order(gpu):
    job = """
        sizes: {n: 64}
        scratch: {next: {dims: [], dtype: int32}}
        outputs: {z: {file: out.h5, dims: [n], dtype: int32}}
        steps:
          kernel: k
          code: "__global__ void k(int* z, int* next) { z[atomicAdd(next, 1)] = blockIdx.x; }"
          args: [z, next]
          grid: n
          block: 1
    """
    order = gpu.run(job)["z"].tolist()
    assert order != sorted(order) == list(range(64))
