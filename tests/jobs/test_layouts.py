"""Layouts that cross the cut: the planner keeps runs long, and whatever it does the result is the same."""

import itertools
import json
import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

WORK = {
    "x + 1": lambda x, axis: x + 1,
    "x - max(x, @)": lambda x, axis: x - x.max(axis, keepdims=True),
    "x + roll(x, @, 1)": lambda x, axis: x + np.roll(x, 1, axis),
    "shift(x, @, 1) - x": lambda x, axis: np.diff(x, axis=axis, append=x.take([-1], axis)),
    "sum(x, @)": np.sum,
}
X = np.random.default_rng(1).integers(0, 16, (150, 60, 130)).astype("f4")


def job(formula, source=None, **output):
    parts = {
        "inputs": {"x": {"file": "in.h5", "dims": list("abc")} | (source or {})},
        "outputs": {"z": {"file": "out.h5"} | output},
        "steps": [{"compute": f"z = {formula}"}],
    }
    return json.dumps(parts)


def write_stack(ferry, x):
    for number, frame in enumerate(x):
        ferry.data(f"in{number}.h5", x=frame)
    return {"file": "in*.h5", "stack": "a"}


def steps_of(plan):
    return list(itertools.chain.from_iterable(one["steps"] for one in plan))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FERRY_SEEDS", "6"))))
def test_any_layout_gives_the_same_result(each, seed):
    rng = np.random.default_rng(seed)

    def chunks(shape):
        drawn = [min(n, int(rng.choice([1, 16, 1000]))) for n in shape]
        return drawn if np.prod(drawn) > 500 and np.prod(drawn) < 30000 else None

    formula, axis = list(WORK)[seed % len(WORK)], int(rng.integers(3))
    expected = WORK[formula](X, axis)
    dims = [dim for dim in "abc" if expected.ndim == 3 or dim != "abc"[axis]]
    order = rng.permutation(expected.ndim)
    expected = expected.transpose(order)
    source = (
        write_stack(each, X)
        if seed % 3 == 0
        else each.data(x=X, options={"chunks": tuple(chunks(X.shape) or (1, 60, 130))})
    )
    storage = {"chunks": drawn} if (drawn := chunks(expected.shape)) else {}
    text = job(formula.replace("@", "abc"[axis]), source, dims=[dims[i] for i in order], **storage)
    found = each.run(text, "--memory", rng.choice(["2MiB", "8MiB"]), ranks=int(rng.integers(4)))
    assert_array_equal(found["z"], expected)


@pytest.mark.parametrize("formula", ["median(x, a)", "sum(x, a)"])
def test_a_step_for_each_pixel_opens_each_file_of_a_stack_once(ferry, formula):
    x = np.tile(X, (2, 1, 1))
    found = ferry.run(job(formula, write_stack(ferry, x)), "--memory", "4MiB")
    assert_array_equal(found["z"], getattr(np, formula.split("(")[0])(x, 0))
    assert next(set(one["tile"]) for one in ferry.plan("--memory", "4MiB") if one["tile"]) == {"a"}


def test_a_transposed_output_is_written_in_a_pass_of_its_own_and_resumes(ferry, faults):
    ferry.data(x=X, options={"chunks": (1, 60, 130), "compression": "gzip"})
    ferry.text("job.yaml", job("x + 1", dims=list("bca")))
    assert "writing 'z'" not in steps_of(ferry.plan())
    flags = ("--memory", "1MiB", "--threads", 1)
    plan = ferry.plan(*flags)
    assert len(plan) == 2 and plan[-1]["tile"].get("a", 150) == 150

    env = {"LD_PRELOAD": faults, "FAULT_LOG": "calls", "FERRY_CHECKPOINT_SECONDS": "0"}
    ferry.call("run", "job.yaml", *flags, env=env)
    calls = len((ferry.folder / "calls").read_text().splitlines())
    for at in (calls // 4, 3 * calls // 4):
        (ferry.folder / "out.h5").unlink()
        ferry.call(
            "run", "job.yaml", *flags, env=env | {"FAULT_HOW": str(int(signal.SIGUSR1)), "FAULT_AT": str(at)}, status=75
        )
        ferry.call("run", "job.yaml", "--memory", "1MiB", "--report", "report.json", ranks=3)
        assert ferry.report()["tiles_resumed"] > 0
        assert_array_equal(ferry.read()["z"], (X + 1).transpose(1, 2, 0))
