"""Memory and address space grow with the data, and hardly with the number of steps, arrays or threads."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

LIMIT = ["prlimit", f"--as={3 << 30}"]
X = np.arange(1200, dtype="i4") % 7


def test_memory_is_not_quadratic_in_the_steps(ferry):
    def peak(count):
        steps = ["t0 = index(n) % 7", *(f"t{i + 1} = cumsum(sort(t{i}, n), n) % 7" for i in range(count))]
        steps = [{"compute": step} for step in (*steps, f"y = t{count}")]
        ferry.text("job.yaml", json.dumps({"sizes": {"n": 1000}, "outputs": {"y": {"file": "out.h5"}}, "steps": steps}))
        ferry.call("check", "job.yaml", "--memory", "32MiB")  # The compiler's memory is not what is measured.
        kib = ferry.peak_kib("run", "job.yaml", "--memory", "32MiB", "--overwrite")
        expected = np.arange(1000) % 7
        for _ in range(count):
            expected = np.sort(expected).cumsum() % 7
        assert_array_equal(ferry.read()["y"], expected)
        return kib

    assert peak(300) - peak(3) < 48 * 1024


@pytest.mark.parametrize("kind", ["plain", "scratch", "compressed", "files"])
def test_many_variables_run_under_a_limit_on_address_space(ferry, kind):
    ferry.data(x=X)
    numbers = range(100)
    storage = {"compression": "gzip-1"} if kind in ("compressed", "files") else {}
    files = [f"out{i}.h5" if kind == "files" else "out.h5" for i in numbers]
    job = {
        "inputs": {
            f"x{i}": {"file": "in.h5", "dataset": "x", "dims": ["n"], "slice": {"n": f"{i}:{i + 1000}"}}
            for i in numbers
        },
        "outputs": {f"y{i}": {"file": files[i]} | storage for i in numbers},
        "steps": [{"compute": f"y{i} = cumsum(x{i}, n)"} for i in numbers],
    }
    if kind == "scratch":
        job["scratch"] = {f"t{i}": {"dims": ["n"], "dtype": "int32"} for i in numbers}
        job["steps"] = [{"compute": f"t{i} = sort(x{i}, n)"} for i in numbers]
        job["steps"] += [{"compute": f"y{i} = cumsum(t{i}, n)"} for i in numbers]
    ferry.text("job.yaml", json.dumps(job))
    ferry.call("run", "job.yaml", prefix=LIMIT)
    for i in (0, 57, 99):
        part = X[i : i + 1000]
        assert_array_equal(ferry.read(files[i])[f"y{i}"], (np.sort(part) if kind == "scratch" else part).cumsum())


def test_many_threads_with_large_stacks_run_under_a_limit_on_address_space(ferry):
    ferry.text("job.yaml", "sizes: {n: 4000000}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = index(n) * 2]")
    ferry.call("run", "job.yaml", "--threads", 96, prefix=[*LIMIT, f"--stack={512 << 20}"])
    assert_array_equal(ferry.read()["z"], np.arange(4000000) * 2)
