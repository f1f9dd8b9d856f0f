"""Arrays wait on the card between passes, and so do inputs that are read again. The stand-in counts what crosses."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from traffic import measure

SHAPE = 48, 40, 64
X = np.random.default_rng(28).integers(0, 2**32, SHAPE, "u4")
HEAD = """
x-k: &k {source: cuts.cu, threads: x.size}
x-down: &down {<<: *k, kernel: scan, args: [z, z.size, a, b * c], split: b}
x-across: &across {<<: *k, kernel: scan, args: [z, z.size, b, c], split: a}
x-copy: &copy {<<: *k, kernel: stencil, args: [z, x, a, b, c, 0, 0, 0]}
inputs: {x: {file: in.h5, dims: [a, b, c]}}
"""
Z = "outputs: {z: {file: out.h5, like: x, init: x}}\n"
RECUT = HEAD + Z + "tile: {a: 3, b: 5}\nsteps: [*down, *across, *down]"


def sums(x, *axes):
    for axis in axes:
        x = x.cumsum(axis, "u4")
    return x


def stencil(z, x, reach):
    at = np.arange(SHAPE[0])
    new = x[np.maximum(at - reach, 0)] + 5 * x[np.minimum(at + reach, SHAPE[0] - 1)]
    return np.where((at >= reach)[:, None, None], new, z)


MIRROR = "{<<: *k, kernel: mirror, args: [z, %s.whole, a, b, c, a.offset, b.offset, c.offset, b.total, c.total, x.whole.size], split: %s}"  # noqa: E501
JOBS = {
    "re-cut": (RECUT, lambda: sums(X, 0, 1, 0)),
    "loop that is not resident": (
        HEAD + Z + "tile: {a: 3, b: 5}\nsteps: [{repeat: 3, steps: [*down, *across]}]",
        lambda: sums(X, 0, 1, 0, 1, 0, 1),
    ),
    "input of two passes": (
        HEAD + Z + "tile: {a: 3, b: 5}\nsteps: [*down, *across, {compute: z = z + x}]",
        lambda: sums(X, 0, 1) + X,
    ),
    "input of every round": (
        HEAD + Z + "tile: {a: 3, b: 5}\nsteps: [{repeat: 2, steps: [*down, *across, {compute: z = z + x}]}]",
        lambda: sums(sums(X, 0, 1) + X, 0, 1) + X,
    ),
    "wide halos": (
        HEAD
        + "outputs: {z: {file: out.h5, like: x, init: 0}}\ntile: {a: 6}\n"
        + "steps: [{<<: *k, kernel: stencil, args: [z, x, a, b, c, 4, 0, 0], split: a, halo: 4}]",
        lambda: stencil(0 * X, X, 4),
    ),
    "input that two passes want whole": (
        HEAD + Z + f"tile: {{a: 3, b: 5}}\nsteps: [{MIRROR % ('x', 'b')}, *down, *across, {MIRROR % ('x', 'a')}]",
        lambda: sums(X + 7 * np.flip(X), 0, 1) + 7 * np.flip(X),
    ),
    "result that is wanted whole": (
        HEAD + Z + f"tile: {{a: 3, b: 5}}\nsteps: [*down, {MIRROR % ('z', 'a')}]",
        lambda: sums(X, 0) + 7 * np.flip(sums(X, 0)),
    ),
    "in and out of a resident loop": (
        HEAD + Z + "tile: {a: 3, b: 5}\nsteps: [*down, {repeat: 3, steps: [*across]}, *down]",
        lambda: sums(X, 0, 1, 1, 1, 0),
    ),
    "output that is read again": (
        HEAD
        + "outputs: {z: {file: out.h5, like: x, init: x}, y: {file: out.h5, like: x, init: x}}\ntile: {a: 3, b: 5}\n"
        + f"steps: [{{<<: *down, args: [y, y.size, a, b * c]}}, {MIRROR % ('y', 'a')}]",
        lambda: X + 7 * np.flip(sums(X, 0)),
    ),
}


@pytest.fixture
def card(gpu):
    gpu.data(x=X, options={"chunks": (3, 10, 64), "compression": "gzip"})
    return gpu


def places(measured, key="writes"):
    return {place for each in measured.check["passes"] for places in each[key].values() for place in places}


@pytest.mark.parametrize("name", JOBS)
def test_each_byte_crosses_the_bus_once(card, name):
    job, expected = JOBS[name]
    measured = measure(card, job)
    assert_array_equal(card.read()["z"], expected())
    assert measured.bus <= 1.1 * measured.least(X)
    assert measured.counted["scratch"] == 0
    measured.assert_agreement()


@pytest.mark.parametrize(
    "name", ["re-cut", "input of two passes", "input of every round", "result that is wanted whole"]
)
def test_what_passes_between_ranks_crosses_once_on_each_side(card, name):
    job, expected = JOBS[name]
    measured = measure(card, job, ranks=3)
    assert_array_equal(card.read()["z"], expected())
    assert measured.counted["between_ranks"] > 0
    assert measured.bus <= 1.02 * (measured.least(X) + 2 * measured.counted["between_ranks"])
    measured.assert_agreement()


def test_a_re_cut_takes_a_copy_for_each_tile_and_not_for_each_pair(card):
    job = HEAD + Z + "tile: {a: 1, b: 1}\nsteps: [*down, *across]"
    (counters,) = measure(card, job).counters
    assert 0 < counters["pitched_copies"] <= 2 * (SHAPE[0] + SHAPE[1])


def test_the_cost_rises_smoothly_as_the_card_gets_smaller(card):
    moved = []
    for size in (4, 2.2, 1.6, 1):
        measured = measure(card, RECUT, "--streams", 2, env={"STANDIN_MEMORY": str(int(size * X.nbytes))})
        assert_array_equal(card.read()["z"], sums(X, 0, 1, 0))
        measured.assert_agreement()
        assert "card" in places(measured)
        moved.append(measured.bus / X.nbytes)
    assert moved == sorted(set(moved)) and moved[0] < 2.1 and moved[-1] < 6


def test_an_input_that_the_card_cannot_keep_is_still_decoded_once(card):
    job, expected = JOBS["input of every round"]
    measured = measure(card, job, "--streams", 2, env={"STANDIN_MEMORY": str(2 * X.nbytes)})
    assert_array_equal(card.read()["z"], expected())
    assert "memory" in places(measured, "keeps")
    assert measured.counted["read"] == X.nbytes
    measured.assert_agreement()


def test_an_input_stays_while_a_length_is_found(card):
    job = (
        HEAD + "outputs: {z: {file: out.h5}}\ntile: {b: 5}\nsteps:\n"
        "  - compute: z = compress(x, a, where=max(x, b, c) > 4293000000, into=kept)"
    )
    measured = measure(card, job)
    expected = X[X.max((1, 2)) > 4293000000]
    assert 0 < len(expected) < len(X)
    assert_array_equal(card.read()["z"], expected)
    assert measured.counted["read"] == X.nbytes
    assert measured.bus <= 1.1 * (X.nbytes + expected.nbytes)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("left", [0, 1.1])
def test_arrays_spill_when_another_process_takes_their_room(card, left, ranks):
    # During the first pass it takes all that is free, or leaves too little for the two versions that are planned.
    job = RECUT.replace("source: cuts.cu", "source: cuts.cu, verify: false")
    size = 16 * X.nbytes
    env = {"STANDIN_MEMORY": str(size), "STANDIN_TAKEN": str(size - int(left * (X.nbytes / ranks + size / 20)))}
    measured = measure(card, job, "--streams", 1, ranks=ranks, env=env | {"STANDIN_TAKEN_AFTER": "1"})
    assert_array_equal(card.read()["z"], sums(X, 0, 1, 0))
    assert places(measured) == {"card", "output"}
    assert measured.counted["from_device"] > measured.planned["from_device"]


def test_a_pass_goes_on_with_the_workers_that_another_process_leaves_room_for(card):
    # It takes all that is free during the first pass, whose tiles are small. The second's eight need three times X.
    job = HEAD.replace("source: cuts.cu", "source: cuts.cu, verify: false") + (
        "outputs: {z: {file: out.h5, like: x, init: x}, y: {file: out.h5}}\ntile: {a: 6, b: 1}\n"
        "steps: [*down, *across, {compute: y = float64(z) / 2}]"
    )
    env = {"STANDIN_TAKEN": str(1 << 40), "STANDIN_TAKEN_AFTER": "1"}
    assert_array_equal(card.run(job, "--streams", 8, env=env)["y"], sums(X, 0, 1) / 2)


def test_a_checkpoint_needs_no_room_on_the_host_for_a_tile(gpu, cluster_faults):
    x = np.random.default_rng(28).integers(0, 2**32, (2, 2, 2_200_000), "u4")
    gpu.data(x=x)
    job = HEAD.replace("source: cuts.cu", "source: cuts.cu, verify: false") + Z
    env = cluster_faults | {"NEW_ABOVE": str(x.nbytes // 2 - 1), "FERRY_CHECKPOINT_SECONDS": "0"}
    measured = measure(gpu, job + "tile: {a: 1, b: 1}\nsteps: [*down, *across]", "--streams", 1, env=env)
    assert_array_equal(gpu.read()["z"], sums(x, 0, 1))
    assert measured.report["other_traffic"]["checkpoints"]["from_device"] > 0


def test_a_checkpoint_copies_from_the_card_only_what_is_new(card):
    job, expected = JOBS["input of two passes"]
    measured = measure(card, job, "--streams", 1, env={"FERRY_CHECKPOINT_SECONDS": "0"})
    assert_array_equal(card.read()["z"], expected())
    versions = sum("card" in each["writes"]["z"] for each in measured.check["passes"])
    assert 0 < measured.report["other_traffic"]["checkpoints"]["from_device"] <= versions * X.nbytes


def test_check_says_where_each_array_waits(card):
    card.text("job.yaml", JOBS["input of two passes"][0])
    roomy = card.call("check", "job.yaml").stdout
    assert "z to the cards\n" in roomy and "keeps:  x on the cards\n" in roomy
    small = {"STANDIN_MEMORY": str(X.nbytes)}
    tight = card.call("check", "job.yaml", "--streams", 1, "--memory", X.nbytes, env=small).stdout
    assert "z to the cards (" in tight and "%) and the ranks' memory (" in tight


def test_a_batch_leaves_nothing_on_the_card(card):
    job = JOBS["input of two passes"][0]
    names = [card.text(f"job{i}.yaml", job.replace("out.h5", f"out{i}.h5")).name for i in range(6)]
    env = {"STANDIN_LOG": "counters", "STANDIN_MEMORY": str(8 * X.nbytes)}
    card.call("run", *names, "--threads", 1, "--report", "report.json", env=env)
    (counters,) = card.counters()
    assert counters["device_bytes"] == 0
    for report in json.loads((card.folder / "report.json").read_text())["jobs"]:
        assert report["traffic"]["to_device"] <= 1.1 * X.nbytes
