"""The templates of src/kernels, as formulas instantiate them."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from conftest import need_cuda

RANDOM = np.random.default_rng(5)
X = RANDOM.uniform(0.5, 1.5, (9, 130)).astype("f4")
LABELS = RANDOM.integers(0, 3, 130)

JOB = """
inputs:
  x: {file: in.h5, dims: [n, w]}
  labels: {file: in.h5, dims: [w]}
outputs: {totals: {file: out.h5}, products: {file: out.h5}, order: {file: out.h5}, tops: {file: out.h5},
          sums: {file: out.h5}, noise: {file: out.h5}}
sizes: {group: 3}
steps:
  - compute: totals = cumsum(float16(x), w)
  - compute: products = cumprod(x, w)
  - compute: order = argsort(x, w)
  - compute: tops = max(x, w, window=61)
  - compute: sums = sum(x, w, by=labels, into=group)
  - compute: noise = random(n, w, seed=1)
"""


def test_they_agree_with_numpy(each):
    each.data(x=X, labels=LABELS)
    out = each.run(JOB)
    assert_array_equal(out["totals"], np.cumsum(X.astype("f2"), 1, "f8").astype("f2"))
    assert_allclose(out["products"], np.cumprod(X, 1, "f8"), rtol=1e-6)
    assert_array_equal(out["order"], np.argsort(X, 1, kind="stable"))
    assert_array_equal(out["tops"][:, 30:-30], sliding_window_view(X, 61, 1).max(2))
    assert_allclose(out["sums"], X.astype("f8") @ (LABELS[:, None] == np.arange(3)), rtol=1e-6)


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
def test_they_compile_for_the_oldest_and_the_newest_gpu(ferry, arch):
    need_cuda()
    ferry.data(x=X, labels=LABELS)
    ferry.text("job.yaml", JOB)
    said = ferry.call("check", "job.yaml", "--arch", arch, "--verbose", timeout=300).stdout
    assert f"ok for {arch}" in said
    used = set(re.findall(r'#include "kernels/(\w+)\.cuh"', said))
    assert used >= {"scan", "segment_totals", "merge_runs", "moving_totals", "reduce_sparse_rows", "random"}
