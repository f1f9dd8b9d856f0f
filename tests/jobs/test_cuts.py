"""The one rule: any tile shape, memory, rank count and device gives the uncut result.

Chains of steps are drawn at random. The reference is NumPy on whole arrays, in uint32, where wrapping keeps any number
of steps exact.
"""

import json
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from traffic import measure

DIMS = "abc"
SEEDS = int(os.environ.get("FERRY_SEEDS", "40"))


class Draw:
    """A job, and for each step a function that does the same to a dict of arrays."""

    SHAPES = [1, 2, 1], [14, 16, 12]

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.shape = tuple(int(n) for n in self.random.integers(*self.SHAPES))
        self.steps, self.apply = self.chain(self.random.integers(2, 7), depth=0)

    def chain(self, count, depth):
        kinds = [self.mix, self.stencil, self.stencil, self.scan, self.mirror, self.fold, self.bin, self.bump]
        steps, actions = [], []
        for _ in range(count):
            if self.random.random() < (0.3, 0.1, 0)[depth]:
                rounds = int(self.random.integers(0, 5))
                body, action = self.chain(self.random.integers(1, 4), depth + 1)
                steps.append({"repeat": rounds, "steps": body})
                actions += [action] * rounds
            else:
                z, x = self.random.permutation(["u", "v", "w"])[:2]
                kind = kinds[self.random.integers(len(kinds))]
                step, action = self.step(kind, str(z), str(self.random.choice([x, x, "x"])))
                steps.append(step)
                actions.append(action)
        return steps, lambda s: [action(s) for action in actions]

    def step(self, kind, z, x):
        step, action = kind(z, x)
        return {"kernel": kind.__name__, "source": "cuts.cu", "threads": "x.size"} | step, action

    def split(self, dims=DIMS):
        return [dim for dim in dims if self.random.random() < 0.85]

    def mix(self, z, x):
        def action(s):
            p, q, r = np.indices(self.shape, "u4")
            s[z] = 3 * s[z] + s[x] * s["plane"] + p * 10007 + q * 101 + r + s["top"]

        return {"args": [z, x, "plane", *DIMS, *(f"{d}.offset" for d in DIMS), "top"], "split": self.split()}, action

    def stencil(self, z, x):
        reach = [int(n) for n in self.random.integers(0, 4, 3)]

        def action(s):
            at = np.indices(self.shape)
            behind = tuple(np.maximum(at[k] - reach[k], 0) for k in range(3))
            ahead = tuple(np.minimum(at[k] + reach[k], self.shape[k] - 1) for k in range(3))
            s[z] = np.where((at.T >= reach).all(-1).T, s[x][behind] + 5 * s[x][ahead], s[z])

        split = self.split()
        return {"args": [z, x, *DIMS, *reach], "split": split, "halo": {d: reach[DIMS.index(d)] for d in split}}, action

    def scan(self, z, _):
        axis = self.random.integers(3)
        args = [z, f"{z}.size", DIMS[axis], ["b * c", "c", 1][axis]]
        step = {"args": args, "split": self.split(DIMS.replace(DIMS[axis], ""))}
        return step, lambda s: s.update({z: s[z].cumsum(axis, "u4")})

    def mirror(self, z, x):
        x = self.random.choice([z, x])
        args = [z, f"{x}.whole", *DIMS, *(f"{d}.offset" for d in DIMS), "b.total", "c.total", f"{x}.whole.size"]
        return {"args": args, "split": self.split()}, lambda s: s.update({z: s[z] + 7 * s[x][::-1, ::-1, ::-1]})

    def fold(self, z, x):
        def action(s):
            s["plane"] = s["plane"] + s[x].sum(0, "u4")
            s["top"] = np.maximum(s["top"], (s[x] >> 3).max())
            s[z] = s[z] ^ s[x] >> 1

        step = {"args": ["plane", "top", z, x, *DIMS], "split": self.split(), "reduce": {"plane": "sum", "top": "max"}}
        return step, action

    def bin(self, _, x):
        def action(s):
            pairs = s[x][:, : self.shape[1] // 2 * 2]
            s["half"] = s["half"] + pairs[:, ::2] - 2 * pairs[:, 1::2]

        step = {"args": ["half", x, "a", "hb", "b", "c"], "split": ["hb", *self.split("ac")], "follow": {"b": "hb * 2"}}
        return step, action

    def bump(self, z, _):
        z = str(self.random.choice([z, "plane"]))
        step = {"args": [z, f"{z}.size"], "threads": f"{z}.size", "split": self.split("bc" if z == "plane" else DIMS)}
        return step, lambda s: s.update({z: s[z] * 5 + 1})

    def job(self):
        out = {"file": "out.h5", "like": "x"}
        return {
            "inputs": {"x": {"file": "in.h5", "dims": list(DIMS)}},
            "sizes": {"hb": "b // 2"},
            "scratch": {"w": {"like": "x", "init": 9}},
            "outputs": {
                "u": out | {"init": "x"},
                "v": out | {"init": 0},
                "plane": out | {"dims": ["b", "c"], "init": 2},
                "top": out | {"dims": [], "init": 1},
                "half": out | {"dims": ["a", "hb", "c"], "init": 0},
            },
            "steps": self.steps,
        }

    def expected(self, x):
        a, b, c = self.shape
        state = {"x": x, "u": x, "v": 0 * x, "w": 0 * x + 9, "plane": np.full((b, c), 2, "u4"), "top": np.uint32(1)}
        state["half"] = np.zeros((a, b // 2, c), "u4")
        self.apply(state)
        return state

    def split_dims(self, steps):
        return {
            d
            for step in steps
            if step.get("repeat") != 0
            for d in step.get("split") or self.split_dims(step.get("steps", []))
        }

    def flags(self):
        pick = self.random.choice
        tile = [f"{dim}={pick([1, 2, 3, 5])}" for dim in sorted(self.split_dims(self.steps)) if pick(3) > 0]
        flags = ["--threads", pick([1, 3]), "--streams", pick([1, 2, 4])]
        # From just enough for an uncut step, so that arrays between passes go to the scratch folder.
        memory = 4 * int(np.prod(self.shape)) * int(pick([9, 12, 30, 10000])) + 6000
        return [*flags, "--memory", memory, *(["--tile", ",".join(tile)] if tile else [])]


class CrowdedDraw(Draw):
    """Larger arrays that are cut along every dim, so that each worker uses its buffers again while others are at work."""

    SHAPES = [24, 48, 48], [40, 80, 80]
    STREAMS = 3

    def __init__(self, seed):
        super().__init__(seed)
        # The second mix needs the finished fold, so no later step can join the first pass and take cuts from it.
        kinds = [self.mix, self.fold, self.mix]
        steps, actions = zip(*(self.step(kind, z, "x") for kind, z in zip(kinds, "uvw", strict=True)), strict=True)
        actions = [*actions, self.apply]
        self.steps = [*steps, *self.steps]
        self.apply = lambda s: [action(s) for action in actions]

    def split(self, dims=DIMS):
        return list(dims)

    def flags(self):
        tile = ",".join(f"{dim}={n // 6}" for dim, n in zip(DIMS, self.shape, strict=True))
        return ["--streams", self.STREAMS, "--tile", tile]


def check(ferry, draw, seed, ranks):
    x = draw.random.integers(0, 2**32, draw.shape, "u4")
    chunks = tuple(int(draw.random.integers(1, min(n, 4) + 1)) for n in draw.shape)
    ferry.data(x=x, options={"chunks": chunks, "compression": "gzip", "shuffle": True} if seed % 3 == 0 else None)
    job = draw.job()
    out = ferry.run(json.dumps(job, indent=1), *draw.flags(), ranks=ranks, env={"STANDIN_GPUS": "2"})
    assert out.keys() == job["outputs"].keys()
    expected = draw.expected(x)
    for name, value in out.items():
        assert value.shape == np.shape(expected[name]), name
        assert_array_equal(value, expected[name], name)
    assert ferry.files() == ["in.h5", "job.yaml", "out.h5", "report.json"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_cut_gives_the_uncut_result(each, seed):
    check(each, Draw([seed, each.device == "cpu"]), seed, ranks=1 + seed % 4)


@pytest.mark.parametrize("seed", range(max(1, SEEDS // 10)))
def test_many_more_tiles_than_workers_give_the_uncut_result(each, seed):
    draw, ranks = CrowdedDraw([seed, each.device == "cpu"]), 1 + seed % 2
    check(each, draw, seed, ranks)
    assert each.report()["tiles"] >= 20 * draw.STREAMS * ranks


class WaitingDraw(Draw):
    """Arrays that are much larger than their tiles' buffers, and that wait through changes of cut."""

    SHAPES = [12, 12, 96], [16, 16, 128]

    def __init__(self, seed):
        super().__init__(seed)
        steps, actions = [], []
        for axis, z in [(0, "u"), (0, "w"), (1, "u"), (1, "w")]:
            args = [z, f"{z}.size", DIMS[axis], ["b * c", "c"][axis]]
            steps.append(
                {"kernel": "scan", "source": "cuts.cu", "threads": "x.size", "args": args, "split": ["ba"[axis]]}
            )
            actions.append(lambda s, z=z, axis=axis: s.update({z: s[z].cumsum(axis, "u4")}))
        step, action = self.step(self.mix, "v", "w")
        actions += [action, self.apply]
        self.steps = [*steps, step, *self.steps]
        self.apply = lambda s: [action(s) for action in actions]

    def split(self, dims=DIMS):
        return list(dims)

    # An array that is wanted whole would set the least size of the card.
    def step(self, kind, z, x):
        return super().step(self.mix if kind == self.mirror else kind, z, x)


def places_in(passes):
    return {place for each in passes for name in "uvw" for place in each["writes"].get(name, [])} - {"output"}


@pytest.mark.parametrize("seed", range(max(3, SEEDS // 20)))
def test_any_card_gives_the_uncut_result(gpu, seed, monkeypatch):
    draw, ranks = WaitingDraw(seed), 1 + seed % 3
    x = draw.random.integers(0, 2**32, draw.shape, "u4")
    gpu.data(x=x, options={"chunks": (2, 2, 4), "compression": "gzip"} if seed % 2 == 0 else None)
    job, expected = json.dumps(draw.job(), indent=1), draw.expected(x)
    flags = ["--streams", 2, "--tile", "a=2,b=2"]
    gpu.text("job.yaml", job)

    def places_with(card, memory):
        monkeypatch.setenv("STANDIN_MEMORY", str(card))
        return places_in(gpu.plan(*flags, "--memory", memory, "--ranks", ranks))

    # The first sizes at which something spills to the host, and then to the scratch folder.
    tight = 4 * x.nbytes // ranks + 60000
    while "memory" not in places_with(tight, 1 << 30):
        tight = tight * 3 // 4
    spilling = tight
    while "scratch" not in places_with(tight, spilling):
        spilling = spilling * 3 // 4
    for card, memory, wanted in [
        (1 << 30, 1 << 30, {"card"}),
        (tight, 1 << 30, {"card", "memory"}),
        (tight, spilling, {"scratch"}),
    ]:
        measured = measure(gpu, job, *flags, "--memory", memory, ranks=ranks, env={"STANDIN_MEMORY": str(card)})
        for name, value in gpu.read().items():
            assert_array_equal(value, expected[name], name)
        places = places_in(measured.check["passes"])
        assert places >= wanted if "scratch" in wanted else places == wanted
        # The bytes that moved are those of arrays that were where the plan says.
        measured.assert_agreement()
        assert (measured.counted["scratch"] > 0) == ("scratch" in wanted)
