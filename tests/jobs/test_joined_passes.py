"""The one rule of test_cuts.py, for reductions that are used in their own pass and for small steps that are moved."""

import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from test_cuts import DIMS, Draw, check
from traffic import measure

SEEDS = int(os.environ.get("FERRY_SEEDS", "12"))
KERNEL = {"source": "cuts.cu", "threads": "x.size"}


class JoinedDraw(Draw):
    """Formulas stand between kernels, so that few of them are fused into kernels that have to be compiled anew."""

    def __init__(self, seed):
        self.totals = {}
        super().__init__(seed)

    def chain(self, count, depth):
        steps, actions = [], []
        for _ in range(count):
            z, x = (str(name) for name in self.random.permutation(["u", "v", "w"])[:2])
            if depth == 0 and self.random.random() < 0.15:
                body, action = self.chain(self.random.integers(1, 3), 1)
                steps.append({"repeat": 2, "steps": body})
                actions += [action] * 2
                continue
            kinds = [self.centre, self.centre, self.own_total, self.table, self.spread]
            drawn = kinds[self.random.integers(len(kinds))](z, x)
            after = [self.bump_table(), self.step(self.stencil, x, z), self.step(self.bump, z, x)][
                self.random.integers(3)
            ]
            for step, action in [*drawn, after]:
                steps.append(step)
                actions.append(action)
        return steps, lambda s: [action(s) for action in actions]

    def centre(self, z, x):
        dims, axes = [("a", 0), ("b, c", (1, 2))][self.random.integers(2)]
        step = {"compute": f"{z} = {x} ^ max({x}, {dims})"}
        return [(step, lambda s: s.update({z: s[x] ^ s[x].max(axes, keepdims=True)}))]

    def own_total(self, z, x):
        total = f"total{len(self.totals)}"
        self.totals[total] = int(self.random.choice([0, 0, 2]))

        def fold(s):
            s[total] = s[total] + s[x].sum(0, "u4")
            s["top"] = np.maximum(s["top"], (s[x] >> 3).max())
            s[z] = s[z] ^ s[x] >> 1

        def mix(s):
            p, q, r = np.indices(self.shape, "u4")
            s[z] = 3 * s[z] + s[x] * s[total] + p * 10007 + q * 101 + r

        folding = {"kernel": "fold", "args": [total, "top", z, x, *DIMS], "reduce": {total: "sum", "top": "max"}}
        mixing = {"kernel": "mix", "args": [z, x, total, *DIMS, *(f"{d}.offset" for d in DIMS), 0]}
        return [(KERNEL | step | {"split": self.split()}, action) for step, action in [(folding, fold), (mixing, mix)]]

    def table(self, *_):
        to, of = (str(name) for name in self.random.permutation(["row", "column"]))
        return [({"compute": f"{to} = {to} ^ max({of})"}, lambda s: s.update({to: s[to] ^ s[of].max()}))]

    def spread(self, z, x):
        return [({"compute": f"{z} = {x} + column"}, lambda s: s.update({z: s[x] + s["column"]}))]

    def bump_table(self):
        name = str(self.random.choice(["row", "column"]))
        step = KERNEL | {"kernel": "bump", "args": [name, f"{name}.size"], "threads": f"{name}.size"}
        return step, lambda s: s.update({name: s[name] * 5 + 1})

    def job(self):
        job = super().job()
        out = {"file": "out.h5", "dtype": "uint32"}
        job["outputs"] |= {"row": out | {"dims": ["a"], "init": 3}, "column": out | {"dims": ["c"], "init": 8}}
        job["outputs"] |= {name: out | {"dims": ["b", "c"], "init": init} for name, init in self.totals.items()}
        return job

    def expected(self, x):
        a, b, c = self.shape
        more = {"row": np.full(a, 3, "u4"), "column": np.full(c, 8, "u4")}
        more |= {name: np.full((b, c), init, "u4") for name, init in self.totals.items()}
        apply, self.apply = self.apply, lambda state: state.update(more)
        state = super().expected(x)
        apply(state)
        return state

    def split_dims(self, steps):
        """One or two are left alone, since a pass holds a dim whole only if it has no fixed tile."""
        dims = super().split_dims(steps)
        return dims - set(self.random.choice(["a", "bc", "bc", "a", ""]))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_cut_of_joined_passes_gives_the_uncut_result(each, seed):
    check(each, JoinedDraw([seed, each.device == "cpu", 1]), seed, ranks=1 + seed % 3)


Z_SCORES = """
    inputs: {x: {file: in.h5, dims: [time, h, w]}}
    outputs: {z: {file: out.h5}}
    steps: {compute: "z = (x - mean(x, time)) / std(x, time)"}
"""


def test_z_scores_cross_the_bus_once(gpu):
    x = np.random.default_rng(1).normal(5, 2, (12, 128, 256)).astype("f4")
    gpu.data(x=x)
    measured = measure(gpu, Z_SCORES)
    assert len(gpu.plan()) == 1
    assert measured.bus == 2 * x.nbytes
    assert_allclose(gpu.read()["z"], (x - x.mean(0, "f8")) / x.std(0, "f8"), atol=1e-5)


def test_ranks_that_share_a_small_card_divide_a_pass_and_get_the_same_bits(gpu):
    x = np.random.default_rng(2).normal(5, 2, (20, 128, 256)).astype("f4")
    gpu.data(x=x)
    job, env = Z_SCORES + "    tile: {h: 64, w: 256}\n", {"STANDIN_MEMORY": str(10 << 20)}
    alone = gpu.run(job, env=env)["z"]
    assert gpu.report()["tiles"] == 2
    assert_array_equal(gpu.run(job, ranks=4, env=env)["z"], alone)
    assert gpu.report()["tiles"] > 2


DIVIDED = """
    inputs: {x: {file: in.h5, dims: [a, b, c]}}
    x-out: &out {file: out.h5, like: x, init: x}
    outputs: {u: *out, v: *out, y: *out, z: *out}
    tile: {a: 8, b: 5}
    x-down: &down {kernel: scan, source: cuts.cu, threads: x.size, split: b}
    x-next: &next {kernel: stencil, source: cuts.cu, threads: x.size, split: a}
    steps:
      - {<<: *down, args: [u, u.size, a, b * c]}
      - {<<: *next, args: [v, u, a, b, c, 0, 1, 0]}
      - {<<: *next, args: [y, v, a, b, c, 0, 1, 0]}
      - {<<: *next, args: [z, y, a, b, c, 0, 1, 0]}
      - {<<: *down, args: [z, z.size, a, b * c]}
      - {<<: *down, args: [y, y.size, a, b * c]}
      - {<<: *down, args: [v, v.size, a, b * c]}
      - {<<: *next, split: b, args: [u, z, a, b, c, 1, 0, 0]}
"""


@pytest.mark.parametrize("taken", [(0, 1780), (1780, 0)], ids=["busier", "emptier"])
def test_a_run_goes_on_from_its_place_on_a_card_that_divides_its_passes_otherwise(gpu, faults, taken):
    gpu.data(x=np.random.default_rng(2).integers(0, 2**32, (24, 20, 128), "u4"))
    before, after = ({"STANDIN_MEMORY": str(2 << 20), "STANDIN_TAKEN": str(kib << 10)} for kib in taken)
    before |= {"LD_PRELOAD": faults, "FAULT_LOG": "calls", "FERRY_CHECKPOINT_SECONDS": "0"}
    expected = gpu.run(DIVIDED, "--streams", 1, env=before)
    tiles, calls = gpu.report()["tiles"], len((gpu.folder / "calls").read_text().splitlines())
    gpu.run(DIVIDED, env=after)
    assert gpu.report()["tiles"] != tiles
    resumed = []
    for eighths in (1, 4, 6):
        (gpu.folder / "out.h5").unlink()
        stop = {"FAULT_HOW": str(int(signal.SIGUSR1)), "FAULT_AT": str(calls * eighths // 8)}
        gpu.call("run", "job.yaml", "--streams", 1, env=before | stop, status=75)
        done = gpu.call("run", "job.yaml", "--report", "report.json", env=after)
        assert "What is written stays" not in done.stdout and "old work" not in done.stdout
        assert {name: y.tobytes() for name, y in gpu.read().items()} == {k: y.tobytes() for k, y in expected.items()}
        resumed.append(gpu.report()["tiles_resumed"])
    assert resumed == sorted(resumed) and 0 < resumed[0] < resumed[-1]
