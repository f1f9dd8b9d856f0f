"""Jobs for a build with the thread sanitizer, which ends a process that it has warned of with status 66."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import BUILD

X = np.random.default_rng(7).normal(size=(48, 24, 32))
JOB = """
    tile: {t: 1, h: 6}
    inputs: {x: {file: in.h5, dims: [t, h, w]}}
    scratch: {y: {like: x}}
    outputs:
      total: {file: out.h5, dims: [h, w], dtype: float64}
      more: {file: out.h5}
      z: {file: out.h5, like: x, compression: zstd, chunks: [48, 8, 8]}
    steps:
      - {kernel: twice, source: steps.c, args: [y, x, y.size], split: t}
      - {kernel: twice, source: steps.c, args: [z, y, z.size], split: h}
      - {kernel: add, source: steps.c, args: [total, x, total.size], split: t, reduce: {total: sum}}
      - compute: more = y + total
"""
# The first rank is slow, so the others take its tiles.
STEPS = """
    #include <stdlib.h>
    #include <unistd.h>
    void twice(double* to, const double* from, long count) {
      if (getenv("OMPI_COMM_WORLD_RANK") && atoi(getenv("OMPI_COMM_WORLD_RANK")) == 0) usleep(60000);
      for (long i = 0; i < count; ++i) to[i] = 2 * from[i];
    }
    void add(double* total, const double* x, long count) { while (count--) total[count] += x[count]; }
"""
OPTIONS = {"TSAN_OPTIONS": f"suppressions={Path(__file__).with_name('threads.supp')}"}


@pytest.fixture(scope="module", autouse=True)
def sanitized():
    if b"libtsan" not in subprocess.run(["ldd", BUILD / "ferry"], capture_output=True, check=True).stdout:
        pytest.skip("FERRY_BUILD is not a build with the thread sanitizer")


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("seconds", ["1000", "0.1"])
def test_workers_stealing_and_serving(each, ranks, seconds):
    each.data(options={"chunks": (4, 24, 32), "compression": "gzip"}, x=X)
    each.text("steps.c", STEPS)
    result = each.run(JOB, "--threads", 3, ranks=ranks, env=OPTIONS | {"FERRY_CHECKPOINT_SECONDS": seconds}, timeout=40)
    assert_array_equal(result["z"], 4 * X)
    assert_allclose(result["total"], X.sum(0))
    assert_array_equal(result["more"], 2 * X + result["total"])


def test_a_batch(ferry):
    ferry.data(x=X)
    job = "foreach: {k: [1, 2, 3, 4, 5, 6, 7, 8]}\ninputs: {x: {file: in.h5}}\noutputs: {z: {file: o$k.h5}}\n"
    ferry.text("job.yaml", job + "steps: {compute: z = k * x}")
    ferry.call("run", "job.yaml", "--threads", 3, ranks=2, env=OPTIONS)
    for k in range(1, 9):
        assert_array_equal(ferry.read(f"o{k}.h5")["z"], k * X)
