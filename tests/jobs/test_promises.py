"""`ferry run` tests each step's `split` and `halo` on a sample, and refuses only a promise that is false."""

import json
import signal

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from conftest import wait_for
from package import command, in_own_folder  # noqa: F401
from package import ferry as package

MODES = "shift reverse position edges pairs counted gather largest unguarded".split()
X = np.random.default_rng(1).random(4000, "f4")
TILE = ("--tile", "n=500")
ARRAYS = "inputs: {x: {file: in.h5, dims: [n]}}\nscratch: {t: {like: x}}\noutputs: {z: {file: out.h5, like: x}}\n"


def line(mode, reach=0, more="", x="x", z="z"):
    args = f"[{z}, {x}, x.whole, n, n.offset, n.total, {MODES.index(mode)}, {reach}]"
    return f"{{kernel: line, source: promises.cu, args: {args}, threads: n, split: n, {more}}}"


def job(*steps, arrays=ARRAYS):
    return arrays + "steps:\n" + "".join(f"  - {step}\n" for step in steps)


def shifted(x, reach):
    return x[np.maximum(np.arange(len(x)) - reach, 0)]


def takes_a_sample(ferry, *args, **options):
    """Runs job.yaml. Whether it took a sample."""
    return "a sample" in ferry.call("run", "job.yaml", "--overwrite", "-v", *args, **options).stdout


def unseen():
    """A param's value that no earlier run has a verdict for."""
    return int(np.random.default_rng().integers(1, 2**31))


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ([line("shift", 1)], "needs at least 1, not 0; write 'halo: {n: 1}'"),
        ([line("shift", 90, "halo: 2")], "needs at least 90, not 2"),
        ([line("largest", 1)], "needs at least 1, not 0"),
        ([line("unguarded", 1)], "needs at least 1, not 0"),
        ([line("shift", 3, "halo: 1, wrap: n")], "write 'halo: {n: 3}'"),
        ([line("reverse")], "may not be split along 'n'"),
        ([line("position")], "pass n.offset and n.total"),
        (["compute: t = x / max(x)", line("shift", 2, x="t")], "needs at least 2"),
        ([line("shift", 1, "halo: 1", z="t"), line("shift", 2, "halo: 1", x="t")], "step 2 (line) is too small"),
        ([line("shift", 0, "verify: false", z="t"), line("shift", 2, x="t")], "step 2 (line) is too small"),
    ],
)
def test_a_false_promise_is_refused(each, steps, advice):
    each.data(x=X)
    message = each.error(job(*steps), *TILE)
    assert advice in message and "verify: false" in message
    assert each.error(job(*steps), *TILE) == message


def test_only_a_step_that_is_cut_and_not_left_out_is_tested(ferry):
    ferry.data(x=X)
    assert_array_equal(ferry.run(job(line("shift", 1)), "--tile", "n=4000")["z"], shifted(X, 1))
    assert_array_equal(
        ferry.run(job(line("reverse", 0, "verify: false")), *TILE)["z"], X.reshape(8, -1)[:, ::-1].ravel()
    )


def test_a_right_kernel_meets_the_jobs_own_lengths_and_data(each):
    x = np.random.default_rng(2).permutation(300_000).astype("f4")
    each.data(x=x)
    tile = ("--tile", "n=50000")
    assert_array_equal(each.run(job(line("edges", 300_000, "halo: 1")), *tile)["z"], np.append(x[1:], x[-1]))
    steps = ["compute: t = max(x) - x", line("gather", x="t")]
    assert_array_equal(each.run(job(*steps), *tile)["z"], x[(x.max() - x).astype(int)])
    assert_array_equal(each.run(job(line("unguarded")), "--tile", "n=49999")["z"], x)


def test_a_kernel_may_rely_on_the_tiles_that_it_gets(each):
    each.data(x=X[:3999])
    assert_array_equal(each.run(job(line("pairs")), *TILE)["z"][:-1], X[:3998].reshape(-1, 2)[:, ::-1].ravel())
    assert "may not be split" in each.error(job(line("pairs")), "--tile", "n=501", "--overwrite")
    step = "{kernel: one_block, source: promises.cu, args: [z, x, n], grid: 1, block: 32, split: n}"
    assert_array_equal(each.run("tile: {n: 32}\n" + job(step))["z"], 2 * X[:3999])


def test_a_kernels_state_is_neither_refused_nor_disturbed(each):
    each.data(x=X)
    assert_array_equal(np.sort(each.run(job(line("counted", unseen())), *TILE)["z"]), np.arange(4000))


def test_a_verdict_is_remembered_for_all_that_it_depends_on(ferry):
    arrays = ARRAYS.replace("dims: [n]}", "dims: [n]}, r: {file: in.h5, dims: []}")
    text = f"params: {{reach: 1, unseen: {unseen()}}}\n" + job(
        line("shift", "reach + r + 0 * unseen", "halo: 1"), arrays=arrays
    )
    ferry.text("job.yaml", text)
    ferry.data(x=np.ones(4000, "f4"), r=np.int32(1))
    assert [takes_a_sample(ferry, *TILE) for _ in range(2)] == [True, False]
    ferry.data(x=X, r=np.int32(1))
    assert "needs at least 2" in ferry.error(text, *TILE, "--overwrite")
    ferry.data(x=X, r=np.int32(0))
    assert takes_a_sample(ferry, *TILE)
    ferry.data(x=X[::-1], r=np.int32(0))
    assert not takes_a_sample(ferry, *TILE)
    assert "needs at least 4" in ferry.error(text, *TILE, "--overwrite", "--set", "reach=4")


@pytest.mark.parametrize("place", [slice(0, 3), slice(150_000, 152_000), slice(-2000, None), slice(100_999, 101_000)])
def test_it_looks_for_data_that_is_not_uniform(ferry, place):
    x = np.zeros(300_000, "f4")
    x[place] = X[: len(x[place])]
    ferry.data(x=x)
    assert "needs at least 1" in ferry.error(job(line("shift", 1)), "--tile", "n=1000")


HEAT = """
inputs: {start: {file: in.h5, dims: [h, w]}}
scratch: {v: {like: start, init: start}}
outputs: {u: {file: out.h5, like: start, init: start}}
steps:
  - repeat: 20
    steps:
      - {kernel: jacobi, source: jacobi.cu, threads: [w - 2, h - 2], split: [h, w], halo: 1, args: [v, u, h, w]}
      - compute: v = v + 0 * sum(v)
      - {kernel: jacobi, source: jacobi.cu, threads: [w - 2, h - 2], split: [h, w], halo: %s, args: [u, v, h, w]}
"""


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_loop_on_any_ranks(each, ranks):
    start = np.zeros((90, 80), "f4")
    start[0] = 1
    each.data(start=start)
    message = each.error(HEAT % "{w: 1}", "--tile", "h=10,w=40", ranks=ranks)
    assert "step 3 (jacobi)" in message and "Along 'h' it needs at least 1" in message
    for _ in range(40):
        start[1:-1, 1:-1] = (start[:-2, 1:-1] + start[2:, 1:-1] + start[1:-1, :-2] + start[1:-1, 2:]) / 4
    assert_allclose(each.run(HEAT % 1, "--tile", "h=10,w=40", ranks=ranks)["u"], start, atol=1e-6)


def test_a_loops_only_source_may_be_on_the_last_rank(ferry):
    start = np.zeros((90, 80), "f4")
    start[79, 20] = 1
    ferry.data(start=start)
    text = HEAT.replace("halo: 1", "halo: 0") % 0
    assert "needs at least 1" in ferry.error(text, "--tile", "h=10", ranks=3)


def test_the_sample_is_within_the_memory_and_in_no_count(gpu):
    gpu.data(x=np.resize(X, 200_000))
    gpu.text("job.yaml", job(line("shift", f"1 + 0 * {unseen()}", "halo: 1")))
    counts = []
    for is_first in (True, False):
        options = ("--memory", "2MiB", "--report", "report.json", "--trace", "trace.json")
        assert takes_a_sample(gpu, *options, env={"STANDIN_LOG": "counters"}) == is_first
        events = json.loads((gpu.folder / "trace.json").read_text())["traceEvents"]
        counts.append((gpu.report()["tiles"], sum(event.get("args", {}).get("bytes", 0) > 0 for event in events)))
        assert all(counters["most_device_bytes"] <= 2 << 20 for counters in gpu.counters())
    assert counts[0] == counts[1]


PLANES = """
    inputs: {x: {file: in.h5, dims: [k, h, w]}}
    outputs: {z: {file: out.h5, like: x}}
    steps:
      - kernel: back
        code: |
          __global__ void back(float* z, const float* x, long plane, long size) {
            const long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
            if (i < size) z[i] = x[i < plane ? i : i - plane];
          }
        args: [z, x, h * w, x.size]
        threads: x.size
        %s
    """


def test_a_step_is_refused_if_no_sample_has_room(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("x", (3, 1600, 2048), "f4", fillvalue=1)
    message = ferry.error(PLANES % "split: k", "--memory", "32MiB")
    assert "no room to test" in message and "--memory" in message and "'verify: false'" in message
    ferry.text("job.yaml", PLANES % "split: k\n        verify: false")
    ferry.call("run", "job.yaml", "--memory", "32MiB")


def test_the_smallest_sample_still_finds_a_false_promise(ferry):
    ferry.data(x=np.random.default_rng(2).random((3, 1024, 1536), "f4"))
    assert "'k'" in ferry.error(PLANES % "split: k", "--memory", "30MiB", "--tile", "k=1")


def test_a_host_function_is_tested_only_if_it_asks(ferry):
    ferry.data(x=X)
    ferry.text("f.c", "void f(float* z, const float* x, int n) { while (n-- > 0) z[n] = x[n > 0 ? n - 1 : 0]; }")
    step = "{kernel: f, source: f.c, args: [z, x, n], split: n, %s}"
    assert "needs at least 1" in ferry.error(job(step % "verify: true"), *TILE)
    assert_array_equal(ferry.run(job(step % ""), *TILE)["z"][1::500], X[::500])


@pytest.mark.parametrize(("reach", "status"), [(1, 0), (2, 2)])
def test_an_earlier_ferrys_output_is_up_to_date_if_its_promise_is_true(ferry, reach, status):
    ferry.data(x=X)
    ferry.run(job("compute: t = x / max(x)", line("shift", reach, "halo: 1", x="t")), "--tile", "n=4000")
    with h5py.File(ferry.folder / "out.h5", "a") as file:
        file.attrs["ferry_corrections"] = np.int32(10)
    for _ in range(2):
        ended = ferry.call("run", "job.yaml", "--tile", "n=4000", status=status)
        assert "split and halo" in ended.stderr if status else "up to date" in ended.stdout


def run_python(name, x, tile=500, **keys):
    step = {"python": name if ":" in name else f"promises.py:{name}", "args": ["x"], "returns": "z", "split": "n"}
    inputs = {"x": {"dims": ["n", "h", "w"][: x.ndim]}}
    text = {"inputs": inputs, "outputs": {"z": {"like": "x"}}, "steps": [step | keys]}
    return package.run(text, inputs={"x": x}, tile={"n": tile})["z"]


FRAMES = np.random.default_rng(3).random((30, 20, 20), "f4")


@pytest.mark.parametrize(
    ("name", "x", "keys", "advice"),
    [
        ("scipy.ndimage:median_filter", FRAMES, {"tile": 1, "kwargs": {"size": 5}}, "needs at least 2, not 0"),
        ("scipy.ndimage:gaussian_filter", 290 + X, {"halo": 2, "kwargs": {"sigma": 2}}, "the halo of step 1"),
        ("scipy.ndimage:maximum_filter", np.arange(4000), {"kwargs": {"size": 3}}, "needs at least 1, not 0"),
        ("numpy:gradient", np.float32(abs(np.arange(4000) - 2499.5) < 1), {}, "needs at least 1, not 0"),
        ("centred", X, {}, "may not be split along 'n'"),
        ("running_mean", 100 + X, {"halo": 1}, "needs at least 2"),
        ("rolled", X, {"halo": 1}, "add 'wrap'"),
        ("long_only", X, {"args": ["x", 9]}, "needs at least 9"),
    ],
)
def test_a_python_steps_false_promise_is_refused(name, x, keys, advice):
    with pytest.raises(package.Error, match=advice):
        run_python(name, x, **keys)


def test_rounding_and_random_numbers_are_no_false_promise():
    x = 100 + X
    assert_allclose(run_python("running_mean", x, halo=2), ndimage.uniform_filter(x, 5, mode="nearest"), rtol=1e-4)
    assert_allclose(run_python("high_pass", x, halo=1), ndimage.convolve(x, [-1, 2, -1], mode="nearest"), atol=1e-3)
    counts = (1000 * X).astype("u2")
    found = run_python("scipy.ndimage:uniform_filter", counts, halo=1, kwargs={"size": 3})
    assert_allclose(found.astype(int), ndimage.uniform_filter(counts, 3), atol=1)
    assert 0.4 < np.mean(run_python("noisy", X) - X) < 0.6
    assert_array_equal(run_python("long_only", X, args=["x", 9], halo=9), ndimage.maximum_filter1d(X, 19))
    assert_array_equal(run_python("rolled", X, halo=1, wrap="n"), np.roll(X, -1))


def test_a_verdict_goes_with_the_modules_that_the_step_imports(tmp_path):
    shell = command(tmp_path)
    shell.data(x=X)
    shell.text("late.py", "import importlib\ndef f(x): return importlib.import_module('hel' + 'per').g(x)")
    shell.text("job.yaml", job("{python: 'late.py:f', args: x, returns: z, split: n}"))
    for result, status in (("x[::-1]", 2), ("2 * x", 0), ("x - x.mean()", 2)):
        shell.text("helper.py", f"def g(x): return {result}")
        shell.call("run", "job.yaml", "--overwrite", *TILE, status=status)
    shell.text("helper.py", "def g(x): return 2 * x")
    shell.call("run", "job.yaml", "--overwrite", *TILE)
    for name in ("late.py", "job.yaml"):
        shell.text(f"copy/{name}", (tmp_path / name).read_text())
    shell.text("copy/helper.py", "def g(x): return x[::-1]")
    shell.call("run", "copy/job.yaml", "--overwrite", *TILE, status=2)


def test_it_finds_a_small_feature_in_a_large_field():
    x = np.zeros((2000, 600), "f4")
    x[1390:1410, 30:50] = FRAMES[0]
    with pytest.raises(package.Error, match="needs at least 1, not 0"):
        run_python("scipy.ndimage:maximum_filter", x, tile=200, kwargs={"size": 3})


def test_positions_and_single_precision_may_round_differently_in_each_tile():
    found = run_python("wave", X, args=["n.offset", "n"])
    assert_allclose(found, np.sin(0.037 * np.arange(4000)) + 2, atol=1e-4)
    x = X.astype("f8")
    assert_allclose(run_python("in_single", x, halo=1), ndimage.convolve(x, [-1, 2, -1], mode="nearest"), atol=1e-5)


def test_the_sample_is_small_and_a_signal_ends_it(tmp_path):
    shell = command(tmp_path)
    shell.data(x=np.resize(X, 2_000_000))
    calls = tmp_path / "calls"
    step = "{python: 'promises.py:%s', args: x, returns: z, split: n}"
    cache = {"FERRY_CACHE_DIR": str(tmp_path / "cache")}
    shell.text("job.yaml", job(step % "slow"))
    process = shell.start("run", "job.yaml", "--tile", "n=200000", env=cache)
    wait_for(calls.exists)
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert process.returncode == 75 and "200000" not in calls.read_text().split()
    seen = []
    for _ in range(2):
        calls.unlink()
        shell.run(job(step % "noted"), "--tile", "n=200000", env=cache)
        seen.append(sum(map(int, calls.read_text().split())))
    assert seen[1] == 2_000_000 < seen[0] < 2_200_000
