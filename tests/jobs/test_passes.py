"""Reductions, changes of cut and loops."""

import math

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SUMS = """
    inputs: {x: {file: in.h5, dims: [a, h, w]}}
    outputs:
      total: {file: out.h5, dims: [], dtype: float32}
      columns: {file: out.h5, dims: [h, w], dtype: float32, init: 0.5}
      least: {file: out.h5, like: total}
    steps:
      kernel: sums
      code: |
        __global__ void sums(float* total, float* columns, float* least, const float* x, int a, int pixels) {
          for (int i = 0; i < a * pixels; ++i) *total += x[i], columns[i % pixels] += x[i], *least = fminf(*least, x[i]);
        }
      args: [total, columns, least, x, a, h * w]
      grid: 1
      block: 1
      split: [a, h]
      reduce: {total: sum, columns: sum, least: min}
"""


@pytest.mark.parametrize("tile", [[], ["--tile", "a=7,h=9"]], ids=["chosen", "given"])
def test_float_sums_have_the_same_bits_on_any_ranks_threads_and_streams(each, tile):
    x = np.random.default_rng(1).lognormal(0, 2, (300, 20, 30)).astype("f4") + 1
    each.data(x=x)
    runs = [
        each.run(SUMS, *tile, "--threads", threads, "--streams", streams, ranks=ranks)
        for ranks, threads, streams in [(0, 1, 1), (2, 3, 2), (3, 1, 4), (4, 2, 1)]
    ]
    assert each.report()["tiles"] > 1
    assert len({b"".join(value.tobytes() for value in run.values()) for run in runs}) == 1
    assert_allclose(runs[0]["total"], math.fsum(x.ravel()), rtol=1e-4)
    assert_allclose(runs[0]["columns"], x.sum(0, "f8") + 0.5, rtol=1e-5)
    assert runs[0]["least"] == x.min() > 0


def test_a_histogram_after_a_stencil_counts_each_element_once(each):
    x = np.random.default_rng(2).integers(0, 8, (9, 20, 33)).astype("f4")
    each.data(x=x)
    job = """
        sizes: {bins: 64}
        inputs: {x: {file: in.h5, dims: [d, h, w]}}
        scratch: {s: {like: x}}
        outputs: {counts: {file: out.h5, dims: [bins], dtype: uint64}}
        steps:
          - {kernel: stencil7, source: stencil7.cu, args: [s, x, 1, 1, d, h, w], threads: [w, h, d], split: [d, h], halo: 1}
          - kernel: histogram
            source: histogram.cu
            args: [counts, s, s.size, bins, 0, 64]
            threads: s.size / 64
            shared: 4 * bins
            split: [d, h]
            reduce: {counts: sum}
    """
    counts = each.run(job, "--tile", "d=2,h=7", ranks=2)["counts"]
    p = np.pad(x, 1, "edge")
    s = x + sum(np.roll(p, by, axis)[1:-1, 1:-1, 1:-1] for by in (1, -1) for axis in range(3))
    assert_array_equal(counts, np.bincount(s.astype(int).ravel(), minlength=64))
    assert counts.sum() == x.size
    assert len(each.plan("--tile", "d=2,h=7")) == 1


def test_a_padded_input_follows_the_cut(each):
    padded = np.arange(46 * 5).reshape(46, 5) ** 2
    each.data(padded=padded)
    job = """
        sizes: {h: tall - 16}
        inputs: {padded: {file: in.h5, dims: [tall, w]}}
        outputs: {z: {file: out.h5, dims: [h, w], dtype: int64}}
        steps:
          kernel: reach
          code: |
            __global__ void reach(long* z, const long* x, int w) {
              const int i = blockIdx.x * w + threadIdx.x;
              z[i] = x[i + 16 * w] - x[i];
            }
          args: [z, padded, w]
          grid: h
          block: w
          split: h
          follow: {tall: h + 16}
    """
    assert_array_equal(each.run(job, "--tile", "h=7", ranks=2)["z"], padded[16:] - padded[:-16])
    assert "is 45 for the whole of 'h'" in each.error(job.replace("h + 16", "h + 15"))
    assert "SCALE" in each.error(job.replace("h + 16", "h * h"))


def test_a_constant_that_is_cut_belongs_to_its_tile(each):
    x = np.arange(90, dtype="i4")
    each.data(x=x)
    job = """
        inputs: {x: {file: in.h5, dims: [n]}, k: {values: 3}}
        outputs: {z: {file: out.h5, like: x}}
        steps:
          kernel: copy
          code: |
            __constant__ int part[10];
            __global__ void copy(int* z, int k, float twice) { z[threadIdx.x] = part[threadIdx.x] * k + twice; }
          args: [z, k, 2 * k]
          constants: {part: x}
          grid: 1
          block: n
          split: n
    """
    assert_array_equal(each.run(job, "--tile", "n=7", "--streams", "4", "--threads", "4")["z"], 3 * x + 6)
    assert "has 40 bytes, but 'x' has 44" in each.error(job, "--tile", "n=11")
    assert "no __constant__ variable 'prat'" in each.error(job.replace("{part:", "{prat:"))


RECUT = """
    inputs: {x: {file: in.h5, dims: [angle, h, w]}}
    outputs: {z: {file: out.h5, like: x, init: x}}
    x-scan: &scan {kernel: scan, source: cuts.cu, threads: z.size}
    steps:
      - {<<: *scan, args: [z, z.size, h, w], split: angle}
      - {<<: *scan, args: [z, z.size, angle, h * w], split: h}
"""


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_recut_of_ten_times_the_memory_is_right_and_stays_within_it(ferry, ranks):
    ferry.text("job.yaml", RECUT)
    command = ["run", "job.yaml", "--overwrite", "--memory", "16MiB", "--scratch", "elsewhere"]
    ferry.data(x=np.ones((4, 4, 4), "u4"))
    ferry.call(*command)
    program = ferry.peak_kib(*command, ranks=ranks)
    x = np.random.default_rng(3).integers(0, 2**32, (160, 512, 512), "u4")
    ferry.data(x=x)
    assert ferry.peak_kib(*command, ranks=ranks) - program < 16 * 1024
    assert_array_equal(ferry.read()["z"], x.cumsum(1, "u4").cumsum(0, "u4"))
    assert ferry.files() == ["elsewhere", "in.h5", "job.yaml", "out.h5"]
    assert ferry.plan("--memory", "16MiB")[0]["writes"] == {"z": ["scratch"]}


def test_check_tells_why_each_pass_ends_and_what_it_needs(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("x", (4000, 2048, 2048), "u4")
    ferry.text("job.yaml", RECUT)
    shown = ferry.call("check", "job.yaml", "--memory", "4GiB", "--ranks", "64").stdout
    assert "step 2 (scan) needs another cut, along [h]" in shown
    assert "z to the ranks' memory" in shown
    assert shown.count("memory: ") == 2
    assert "Give it a 'split'" in ferry.error(RECUT.replace(", split: h}", "}"), "--memory", "4GiB")


JACOBI = """
    params: {rounds: 1}
    inputs: {x: {file: in.h5, dims: [h, w]}}
    scratch: {v: {like: x, init: x}}
    outputs: {u: {file: out.h5, like: x, init: x}}
    x-sweep: &sweep {kernel: jacobi, source: jacobi.cu, threads: [w - 2, h - 2], split: h, halo: 1, verify: false}
    steps: {repeat: rounds, steps: [{<<: *sweep, args: [v, u, h, w]}, {<<: *sweep, args: [u, v, h, w]}]}
"""


def test_in_a_loop_only_rims_leave_the_device(gpu):
    gpu.data(x=np.random.default_rng(4).random((200, 50), "f4"))
    moved = []
    for rounds in (2, 12):
        # A worker pins its slabs when it first needs them, so with several their number would be a matter of chance.
        gpu.run(JACOBI, "--set", f"rounds={rounds}", "--streams", 1, ranks=2, env={"STANDIN_LOG": "counters"})
        counters = gpu.counters()
        moved.append([sum(rank[key] for rank in counters) for key in ("bytes_out", "allocations")])
    rounds, ranks, arrays, rows, row_bytes = 10, 2, 2, 2, 50 * 4
    assert moved[1][0] - moved[0][0] == rounds * ranks * arrays * rows * row_bytes
    assert moved[1][1] == moved[0][1]


def test_a_loop_too_large_to_stay_has_the_same_bits(each):
    each.data(x=np.random.default_rng(5).random((600, 100), "f4"))
    flags = ["--set", "rounds=4"]
    resident = each.run(JACOBI, *flags, ranks=3)["u"]
    assert_array_equal(each.run(JACOBI, *flags, "--memory", "100KiB", ranks=2)["u"], resident)
    assert [each.plan(*flags, *more)[0]["resident"] for more in ([], ["--memory", "100KiB"])] == [True, False]


def test_frames_are_not_written_across_an_outputs_rows_one_at_a_time(ferry):
    x = np.random.default_rng(0).integers(0, 99, (50, 300, 400), "u2")
    ferry.data(options={"chunks": (1, 300, 400), "compression": "lzf"}, x=x)
    job = """
        inputs: {x: {file: in.h5, dims: [t, h, w]}}
        outputs: {z: {file: out.h5, dims: [h, w, t]}}
        steps: [compute: z = x]
    """
    np.testing.assert_array_equal(ferry.run(job)["z"], x.transpose(1, 2, 0))
    assert ferry.plan()[0]["tile"].get("t", 50) == 50


def test_a_cut_across_chunks_that_do_not_fit_decodes_each_once(each):
    x = np.random.default_rng(9).integers(0, 99, (64, 64, 256), "u4")
    each.data(x=x, options={"chunks": (1, 64, 256), "compression": "gzip"})
    job = """
        inputs: {x: {file: in.h5, dims: [a, b, c]}}
        outputs: {z: {file: out.h5, like: x}}
        steps:
          - {kernel: stencil, source: cuts.cu, args: [z, x, a, b, c, 0, 0, 0], threads: x.size, split: b}
    """
    assert_array_equal(each.run(job, "--memory", "2MiB", ranks=2)["z"], 6 * x)
    first, second = each.plan("--memory", "2MiB")
    assert first["steps"] == ["decoding 'x'"] and set(first["tile"]) == {"a"} and set(second["tile"]) == {"b"}
    assert len(each.plan()) == 1
