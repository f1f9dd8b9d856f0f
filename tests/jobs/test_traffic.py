"""What `check` says that a job will move is what the run counts, and what the stand-in driver sees."""

import json
import os

import h5py
import numpy as np
import pytest

from test_cuts import Draw
from traffic import KEYS, measure

SEEDS = int(os.environ.get("FERRY_SEEDS", "6"))
# Each takes `u` to `v`. There are few, since every kernel must be compiled.
FORMULAS = [
    "{u} - mean({u}, a)",
    "{u} / max({u})",
    "{u} + sum({u}, b, c)",
    "{u} * w",
    "shift({u}, a, 1) + shift({u}, b, -2)",
    "roll({u}, a, 5)",
    "flip({u}, b)",
    "cumsum({u}, a)",
]
HALVE = 'extern "C" void halve(float* z, const float* x, long n) { for (long i = 0; i < n; ++i) z[i] = x[i] / 2; }'
COPY = "inputs: {x: {file: in.h5, dims: [a, b]}}\noutputs: {y: {file: out.h5}}\nsteps: [compute: y = x + 1]\n"


def small_card(ferry, random, least):
    """The stand-in's variable for a card that holds a few times so many bytes, or for its usual one."""
    times = random.choice([2, 5, 0])
    return {"STANDIN_MEMORY": str(times * least + (1 << 20))} if times and ferry.device == "standin" else {}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_kernels_move_what_was_planned(each, seed):
    draw = Draw([seed, each.device == "cpu", 1])
    each.data(x=draw.random.integers(0, 2**32, draw.shape, "u4"))
    measure(each, json.dumps(draw.job()), *draw.flags(), ranks=1 + seed % 3).assert_agreement()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_formulas_move_what_was_planned(each, seed):
    random = np.random.default_rng([seed, each.device == "cpu"])
    shape = random.integers([20, 40, 90], [60, 70, 140])
    x = random.integers(1, 1000, shape).astype(random.choice(["u2", "f4"]))
    chunks = {"chunks": tuple(random.integers(3, 20, 3)), "compression": "gzip"} if random.random() < 0.4 else {}
    with h5py.File(each.folder / "in.h5", "w") as file:
        file.create_dataset("x", data=x, **chunks)
        file["w"] = random.random(shape[1:], "f4")
    names = ["x", *(f"t{i}" for i in range(random.integers(1, 3))), "y"]
    steps = [
        {"compute": f"{v} = {random.choice(FORMULAS).format(u=u)}"} for u, v in zip(names, names[1:], strict=False)
    ]
    job = {
        "inputs": {
            "x": {"file": "in.h5", "dims": list("abc"), "dtype": "float32"},
            "w": {"file": "in.h5", "dims": list("bc")},
        },
        "outputs": {"y": {"file": "out.h5"}},
        "steps": steps,
    }
    flags = [[], ["--memory", "1MiB"], ["--tile", f"a={random.integers(3, 9)},b={random.integers(9, 30)}"]][
        random.integers(3)
    ]
    env = small_card(each, random, 4 * x.size)
    measure(each, json.dumps(job), *flags, ranks=1 + seed % 3, env=env).assert_agreement()


def test_an_input_counts_as_it_is_stored_and_an_output_before_it_is_compressed(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("x", data=np.ones((50, 300), "i2"), compression="gzip").attrs["scale_factor"] = 0.5
    job = COPY.replace("out.h5", "out.h5, dtype: float32, compression: gzip")
    found = measure(ferry, job, "--tile", "a=7")
    assert found.planned == found.counted == dict.fromkeys(KEYS, 0) | {"read": 2 * 15000, "written": 4 * 15000}
    assert found.check["traffic_is"] == "exact"


def test_a_host_step_takes_its_tiles_down_and_its_result_up(gpu):
    x = np.ones((50, 300), "f4")
    gpu.data(x=x)
    gpu.text("halve.cpp", HALVE)
    job = """
        inputs: {x: {file: in.h5, dims: [a, b]}}
        outputs: {y: {file: out.h5, like: x}}
        steps: [{kernel: halve, source: halve.cpp, args: [y, x, x.size], split: a}]
    """
    measure(gpu, job, "--tile", "a=7").assert_agreement(0)


def test_a_loop_that_may_end_early_is_a_bound(ferry):
    ferry.data(x=np.full((40, 30), 64, "f4"))
    job = """
        inputs: {x: {file: in.h5, dims: [a, b]}}
        outputs: {y: {file: out.h5, like: x, init: x}}
        steps:
          - repeat: 100
            until: done
            steps:
              - compute: y = (shift(y, a, 1) + shift(y, a, -1)) / 4
              - compute: done = max(y) < 1
    """
    found = measure(ferry, job, "--tile", "a=8", ranks=2)
    assert found.check["traffic_is"] == "at most"
    assert 0 < found.counted["between_ranks"] < found.planned["between_ranks"] / 10
    assert "traffic:  at most" in ferry.call("check", "job.yaml").stdout


def test_a_found_length_is_a_bound_that_keeping_everything_reaches(each):
    job = COPY.replace("y = x + 1", "'y = compress(x, a, where=max(x, b) > 0, into=kept)'")
    each.data(x=np.ones((400, 30), "f4"))
    everything = measure(each, job)
    everything.assert_agreement()
    assert everything.check["traffic_is"] == "at most"
    each.data(x=np.eye(400, 30, dtype="f4"))
    some = measure(each, job)
    assert some.counted["written"] == 4 * 30 * 30
    assert all(some.counted[key] <= some.planned[key] for key in KEYS)


def test_checkpoints_and_samples_are_counted_apart(gpu, tmp_path):
    gpu.data(x=np.ones((12, 13, 14), "u4"))
    bump = {"kernel": "bump", "source": "cuts.cu", "args": ["y", "y.size"], "threads": "y.size"}
    job = {
        "inputs": {"x": {"file": "in.h5", "dims": list("abc")}},
        "outputs": {"y": {"file": "out.h5", "like": "x", "init": "x"}},
        "steps": [bump | {"split": dim} for dim in "ab"],
    }
    # A step is sampled only once for a cache.
    env = {"FERRY_CHECKPOINT_SECONDS": "0", "FERRY_CACHE_DIR": str(tmp_path / "cache")}
    found = measure(gpu, json.dumps(job), "--tile", "a=2,b=2", env=env)
    found.assert_agreement(0)
    other = found.report["other_traffic"]
    assert other["samples"]["to_device"] > 0
    assert other["checkpoints"]["scratch"] == 4 * 12 * 13 * 14


def test_each_job_of_a_chain_and_each_combination_of_a_batch_has_its_own(each):
    each.data(x=np.ones((50, 300), "f4"))
    each.text("first.yaml", COPY.replace("out.h5", "mid.h5, dataset: x"))
    each.text(
        "batch.yaml", "foreach: {n: [1, 2, 3, 4]}\n" + COPY.replace("in.h5", "mid.h5").replace("out.h5", "out$n.h5")
    )
    plans = json.loads(each.call("check", "first.yaml", "batch.yaml", "--json", "--ranks", 2).stdout)["jobs"]
    each.call("run", "first.yaml", "batch.yaml", "--report", "report.json", ranks=2)
    reports = json.loads((each.folder / "report.json").read_text())["jobs"]
    assert [job["traffic"] for job in reports] == [plans[0]["traffic"]] + 4 * [plans[1]["traffic"]]
    assert plans[1]["traffic"]["read"] == 4 * 50 * 300
    assert "all 4, if they are like this one: 234 KiB read" in each.call("check", "batch.yaml").stdout


def test_check_marks_its_estimate_and_says_that_the_gpu_would_wait(gpu):
    with h5py.File(gpu.folder / "in.h5", "w") as file:
        file.create_dataset("x", (1 << 12, 1 << 18), "f4", chunks=(1, 1 << 18), compression="gzip")
    gpu.text("job.yaml", COPY.replace("x + 1", "sum(x)"))
    flags = ["job.yaml", "--arch", "sm_90", "--threads", 2]
    text = gpu.call("check", *flags).stdout
    assert "traffic:  4.0 GiB read, 4.0 GiB to the GPU and" in text
    assert "limited by decoding (not measured; for one H100 and 2 threads)" in text
    assert "the GPU would mostly wait" in text
    estimate = json.loads(gpu.call("check", *flags, "--json").stdout)["jobs"][0]["estimate"]
    assert (estimate["measured"], estimate["limit"], estimate["unknown_steps"]) == (False, "decoding", [])
