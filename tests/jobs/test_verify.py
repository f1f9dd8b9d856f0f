"""`ferry verify` names the step whose promise is untrue, and what to change."""

import numpy as np
import pytest

JOB = """\
inputs: {x: {file: in.h5, dims: [n]}}
scratch: {t: {like: x}}
outputs: {z: {file: out.h5, like: x}}
steps:
  - {kernel: saxpy, source: saxpy.cu, args: [t, 1, x, x, n], threads: n, split: n}
  - kernel: k
    code: |
      __global__ void k(float* z, float* t, int n) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        BODY
      }
    args: [z, t, n]
    threads: n
    split: n
    halo: 1
    writes: z
"""

FAULTS = {
    "halo": ("if (i < n) z[i] = t[max(i - 3, 0)];", "15:11", "Along 'n' it needs at least 3, not 1"),
    "split": ("if (i < n) z[i] = t[n - 1 - i];", "14:12", "may not be split along 'n'"),
    "position": ("if (i < n) z[i] = i;", "14:12", "pass n.offset"),
    "past-the-end": ("if (i <= n) z[i] = 1;", "12:12", "writes outside 'z' on the whole arrays: up to 1 element past"),
    "before-the-start": ("if (i < n) z[i - 2] = 1;", "12:12", "up to 2 elements before its start"),
    "undeclared": ("if (i < n) z[i] = t[i] *= 2;", "12:15", "changes 't', which it has not declared"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(each, fault):
    body, place, advice = FAULTS[fault]
    each.data(x=np.random.default_rng(1).random(1000, "f4"))
    message = each.error(JOB.replace("BODY", body), command="verify", status=1)
    assert message.startswith(f"job.yaml:{place}: error: ")
    assert "step 2 (k)" in message
    assert advice in message


def test_a_true_promise_passes_on_a_sample_of_large_data(each):
    each.data(x=np.random.default_rng(1).random(3_000_000, "f4"))
    each.text("job.yaml", JOB.replace("BODY", "if (i < n) z[i] = t[max(i - 1, 0)];"))
    shown = each.call("verify", "job.yaml", "--memory", "16MiB").stdout
    assert "n=3000000" not in shown
    assert "step 2 (k): ok" in shown
    assert each.files() == ["in.h5", "job.yaml"]


def test_the_wrong_reduction_is_caught(ferry):
    ferry.data(x=np.random.default_rng(1).random(1000, "f4"))
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {total: {file: out.h5, dims: [], dtype: float32}}
        steps:
          kernel: mean
          code: "__global__ void mean(float* m, const float* x, int n) { while (n-- > 0) *m = fmaxf(*m, x[n]); }"
          args: [total, x, n]
          grid: 1
          block: 1
          split: n
          reduce: {total: sum}
    """
    assert "check that 'reduce'" in ferry.error(job, command="verify", status=1)
