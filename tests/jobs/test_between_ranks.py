"""The messages of a re-cut and of a resident loop, as Open MPI and strace count them, and what ends such a loop."""

import itertools
import json
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal

KIB = 1024


@dataclass
class Messages:
    """By sender and receiver. `long` are those of 16 KiB or more, and `collective` those of MPI's own algorithms."""

    count: Counter
    long: Counter
    bytes: Counter
    collective: Counter


def run_monitored(ferry, job, *flags, ranks, env=None):
    settings = {"pml": "ob1,monitoring", "pml_monitoring_enable": "2", "pml_monitoring_enable_output": "3"}
    settings["pml_monitoring_filename"] = str(ferry.folder / "mpi")
    variables = {f"OMPI_MCA_{name}": value for name, value in settings.items()} | {"FERRY_CHECKPOINT_SECONDS": "1e9"}
    outputs = ferry.run(job, *flags, ranks=ranks, env=variables | (env or {}))
    messages = Messages(Counter(), Counter(), Counter(), Counter())
    for rank in range(ranks):
        text = (ferry.folder / f"mpi.{rank}.prof").read_text()
        for kind, to, size, count, sizes in re.findall(
            r"^([EI])\t\d+\t(\d+)\t(\d+) bytes\t(\d+) msgs sent\t?(.*)", text, re.M
        ):
            pair = rank, int(to)
            if kind == "I":
                messages.collective[pair] = int(count)
                continue
            messages.count[pair], messages.bytes[pair] = int(count), int(size)
            messages.long[pair] = sum(map(int, sizes.split(",")[15:]))  # Bin i starts at 2^(i - 1) bytes.
    return outputs, messages


SCANS = """
    void along(unsigned* z, long outer, long n, long inner) {
      for (long i = 0; i < outer * n * inner; ++i) z[i] += i / inner % n ? z[i - inner] : 0;
    }
"""
RECUT = """
    inputs: {x: {file: in.h5, dims: [a, b, h, w]}}
    outputs: {z: {file: out.h5, like: x, init: x}}
    x-along: &along {kernel: along, source: scans.c, verify: false}
    steps:
      - {<<: *along, args: [z, a * b, h, w], split: [a, b]}
      - {<<: *along, args: [z, 1, a, b * h * w], split: [h, w]}
"""


def scanned(ferry, shape):
    x = np.random.default_rng(1).integers(0, 2**32, shape, "u4")
    ferry.data(x=x)
    ferry.text("scans.c", SCANS)
    return x.cumsum(-2, "u4").cumsum(0, "u4")


@pytest.mark.parametrize("seconds", ["1e9", "0"], ids=["plain", "checkpoint after each tile"])
def test_a_recut_in_thin_tiles_sends_few_messages_and_each_byte_once(ferry, seconds):
    z = scanned(ferry, (64, 1, 64, 256))
    flags = ["--threads", 1, "--tile", "a=1", "--tile", "h=1", "--tile", "w=256"]
    out, messages = run_monitored(ferry, RECUT, *flags, ranks=4, env={"FERRY_CHECKPOINT_SECONDS": seconds})
    assert_array_equal(out["z"], z)
    # Each tile wants 1 KiB of each of 48 others. A tile that another rank takes crosses once more.
    stolen = ferry.report()["other_traffic"]["stolen_tiles"]["between_ranks"]
    assert 0.75 * z.nbytes <= messages.bytes.total() - stolen <= 0.85 * z.nbytes
    assert messages.bytes.total() / messages.long.total() > 40 * KIB
    assert seconds == "0" or messages.count.total() < 64 * 48 / 4


def test_the_report_counts_the_halos_of_a_recut_as_they_travel(ferry):
    z = scanned(ferry, (64, 1, 64, 256))
    job = RECUT.replace("split: [h, w]", "split: h, halo: 1")
    out, messages = run_monitored(ferry, job, "--threads", 1, "--tile", "a=1", "--tile", "h=2", ranks=4)
    assert_array_equal(out["z"], z)
    report = ferry.report()
    counted = report["traffic"]["between_ranks"] + report["other_traffic"]["stolen_tiles"]["between_ranks"]
    assert counted <= messages.bytes.total() <= 1.05 * counted


@pytest.mark.parametrize("seed", range(4))
def test_a_recut_is_right_in_any_tiles(ferry, seed):
    generator = np.random.default_rng(seed)
    shape = generator.integers([8, 6, 20, 30], [14, 12, 40, 60])
    z = scanned(ferry, shape)
    tiles = [
        word
        for dim, n in zip("abhw", shape // 2, strict=True)
        for word in ("--tile", f"{dim}={generator.integers(n // 3, n) + 1}")
    ]
    memory = ["--memory", "192KiB"] if seed % 2 else []
    assert_array_equal(ferry.run(RECUT, *tiles, *memory, "--threads", 1 + seed % 3, ranks=2 + seed)["z"], z)


def test_a_recut_through_scratch_reads_long_runs(ferry):
    z = scanned(ferry, (64, 1, 128, 256))
    strace = ["strace", "--seccomp-bpf", "-ff", "-y", "-e", "pread64", "-o", "calls"]
    flags = ["--threads", 2, "--memory", "7MiB", "--tile", "a=1", "--tile", "h=1", "--tile", "w=256"]
    assert_array_equal(ferry.run(RECUT, *flags, prefix=strace, env={"FERRY_CHECKPOINT_SECONDS": "0"})["z"], z)
    calls = "".join(path.read_text() for path in ferry.folder.glob("calls.*"))
    reads = [int(n) for n in re.findall(r"^pread64\(\d+<.*\.scratch/.* = (\d+)$", calls, re.M)]
    assert sum(reads) == ferry.report()["traffic"]["scratch"] > z.nbytes / 4
    assert np.mean(reads) > 4 * KIB  # A tile's own are of 1 KiB.


def test_scattered_picks_from_other_ranks_share_messages(ferry):
    z = scanned(ferry, (64, 256, 256))
    x = ferry.read("in.h5")["x"]
    i, j = np.random.default_rng(2).integers(0, [[64], [256]], (2, 600))
    ferry.data(x=x, i=i, j=j)
    job = """
        inputs: {x: {file: in.h5, dims: [a, h, w]}, i: {file: in.h5, dims: [n]}, j: {file: in.h5, dims: [n]}}
        scratch: {t: {like: x, init: x}}
        outputs: {z: {file: out.h5}}
        steps:
          - {kernel: along, source: scans.c, args: [t, a, h, w], split: a, verify: false}
          - compute: z = take(t, a=i, h=j)
    """
    out, messages = run_monitored(ferry, job, "--threads", 1, "--memory", "32MiB", ranks=3)
    assert_array_equal(out["z"], np.diff(z, axis=0, prepend=np.uint32(0))[i, j])
    assert messages.count.total() < 300


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("roll(t, a, 100)", lambda t: np.roll(t, 100, 0)),
        ("take(t, a=255 - 3 * index(k))", lambda t: t[::-3]),
    ],
    ids=["roll", "steps back"],
)
def test_a_view_of_other_ranks_rows_is_fetched_in_batches(ferry, formula, expected):
    x = np.random.default_rng(5).integers(0, 99, (256, 2048), "u4")
    ferry.data(x=x)
    ferry.text("scans.c", SCANS)
    job = f"""
        sizes: {{k: 86}}
        tile: {{a: 1, k: 1}}
        inputs: {{x: {{file: in.h5, dims: [a, w]}}}}
        scratch: {{t: {{like: x, init: x}}}}
        outputs: {{z: {{file: out.h5}}}}
        steps:
          - {{kernel: along, source: scans.c, args: [t, a, w, 1], split: a, verify: false}}
          - compute: z = {formula}
    """
    out, messages = run_monitored(ferry, job, "--threads", 1, ranks=3)
    assert_array_equal(out["z"], expected(x.cumsum(1, "u4")))
    assert messages.long.total() >= 3  # A tile's own would be of 8 KiB.


def test_a_rank_that_cannot_answer_ends_all_with_its_reason(ferry, cluster_faults):
    """The second rank has no tile of the second pass, and needs a long list of its own tiles to answer."""
    ferry.data(x=np.ones(20_000, "u4"))
    ferry.text("scans.c", SCANS)
    job = """
        tile: {n: 1}
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {z: {file: out.h5, like: x, init: x}}
        x-along: &along {kernel: along, source: scans.c, verify: false}
        steps: [{<<: *along, args: [z, n, 1, 1], split: n}, {<<: *along, args: [z, 1, n, 1]}]
    """
    assert_array_equal(ferry.run(job, ranks=2)["z"], np.arange(1, 20_001))
    messages = []
    for at in itertools.count(1):
        env = cluster_faults | {"NEW_RANK": "1", "NEW_AT": str(at)}
        with ferry.start("run", "job.yaml", "--overwrite", "--threads", 1, ranks=2, env=env) as process:
            messages.append(process.communicate(timeout=60)[1])
        if process.returncode == 0:
            break
    assert all(message.count("out of host memory") == 1 for message in messages[:-1])
    assert any("rank 1 could not answer: out of host memory" in message for message in messages)


# Each element counts the sweeps in its high half, so a kernel knows the round. AT names a row and a sweep.
SWEEP = """
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    void sweep(long* to, const long* from, const long* row, long n, long reach) {
      long at, when, what;
      if (getenv("AT") && sscanf(getenv("AT"), "%ld %ld %ld", &at, &when, &what) == 3 && row[0] <= at &&
          at <= row[n - 1] && from[at - row[0]] >> 32 == when)
        what ? raise(what) : (*(volatile int*)0 = 0);
      for (long i = 0; i < n; ++i) {
        const long left = i < reach ? 0 : from[i - reach], right = i + reach < n ? from[i + reach] : 0;
        to[i] = ((from[i] >> 32) + 1 << 32) + (unsigned)(3 * from[i] + left + 7 * right);
      }
    }
"""
LOOP = """
    params: {rounds: 10, reach: 1}
    inputs: {x: {file: in.h5, dims: [n]}, row: {file: in.h5, dims: [n]}}
    scratch: {v: {like: x}}
    outputs: {u: {file: out.h5, like: x, init: x}}
    x-sweep: &sweep {kernel: sweep, source: sweep.c, split: n, halo: reach, verify: false}
    steps:
      - repeat: rounds
        steps: [{<<: *sweep, args: [v, u, row, n, reach]}, {<<: *sweep, args: [u, v, row, n, reach]}]
"""
X = np.random.default_rng(3).integers(0, 2**32, 1200)


def swept(rounds, reach=1):
    u = X.astype("u4")
    for _ in range(2 * rounds):
        wide = np.pad(u, reach)
        u = 3 * u + wide[: len(u)] + 7 * wide[2 * reach :]
    return u + (np.int64(2 * rounds) << 32)


@pytest.fixture
def loop(ferry):
    ferry.data(x=X, row=np.arange(len(X)))
    ferry.text("sweep.c", SWEEP)
    ferry.text("job.yaml", LOOP)
    return ferry


def test_a_plain_sweep_has_only_messages_between_neighbours(loop):
    runs = []
    for rounds in (3, 103):
        out, messages = run_monitored(loop, LOOP, "--set", f"rounds={rounds}", "--threads", 1, ranks=4)
        assert_array_equal(out["u"], swept(rounds))
        runs.append(messages)
    assert runs[1].collective == runs[0].collective and runs[0].collective.total() > 0
    assert set(runs[1].count - runs[0].count) == {(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)}


def test_halos_leave_before_the_interior_and_are_awaited_after_it(each):
    each.data(x=np.random.default_rng(4).random((400, 50), "f4"))
    job = """
        inputs: {x: {file: in.h5, dims: [h, w]}}
        scratch: {v: {like: x, init: x}}
        outputs: {u: {file: out.h5, like: x, init: x}}
        x-sweep: &sweep {kernel: jacobi, source: jacobi.cu, threads: [w - 2, h - 2], split: h, halo: 1, verify: false}
        steps: {repeat: 3, steps: [{<<: *sweep, args: [v, u, h, w]}, {<<: *sweep, args: [u, v, h, w]}]}
    """
    alone = each.run(job)["u"]
    assert_array_equal(each.run(job, "--threads", 3, ranks=3)["u"], alone)
    assert_array_equal(each.run(job, "--threads", 1, "--streams", 1, "--trace", "t.json", ranks=3)["u"], alone)
    events = json.loads((each.folder / "t.json").read_text())["traceEvents"]
    for rank, edges in enumerate([1, 2, 1]):
        spans = sorted(
            (e for e in events if e["pid"] == rank and e.get("cat", "device") != "device"), key=lambda e: e["ts"]
        )
        order = "".join(
            {"send halos": "S", "wait for halos": "W"}.get(e["name"], "t" * ("(jacobi)" in e["name"])) for e in spans
        )
        assert order == ("tt" * edges + "S" + "tt" * (4 - edges) + "W") * 3


SHAPES = {
    "neighbours": ["--threads", 2],
    "no halo": ["--set", "reach=0"],
    "ranks without a tile": ["--tile", "n=700"],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("row", [100, 1199])
def test_a_fault_in_the_middle_ends_all_ranks_with_one_error(loop, shape, row):
    env = {"AT": f"{row} 41 0", "FERRY_CHECKPOINT_SECONDS": "1e9"}
    message = loop.error(LOOP, "--set", "rounds=1000000000", *SHAPES[shape], ranks=4, env=env, status=1)
    first, last = map(int, re.search(r"\(sweep\) failed on the tile n=(\d+):(\d+)", message).groups())
    assert first <= row < last and "MPI_ABORT" not in message


def test_a_fault_in_a_gpus_edge_frees_the_workers_that_wait_for_it(gpu):
    gpu.data(x=np.where(np.arange(300) == 105, 20, 0).astype("i4"))
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {u: {file: out.h5, like: x, init: x}}
        steps:
          repeat: 1000000000
          steps:
            kernel: count
            code: "__global__ void count(int* u, int n) { while (n--) if (++u[n] == 30) __trap(); }"
            args: [u, n]
            threads: 1
            block: 1
            split: n
            halo: 1
            verify: false
    """
    message = gpu.error(job, "--threads", 2, ranks=3, env={"FERRY_CHECKPOINT_SECONDS": "1e9"}, status=1)
    assert "(count) failed on the tile n=100:125" in message and "on rank 1" in message


def test_of_two_failed_checks_the_earlier_is_reported(ferry):
    x = np.zeros(400, "i8")
    x[[5, 395]] = 1000, 2000
    ferry.data(x=x)
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {u: {file: out.h5, like: x, init: x}, k: {file: out.h5, dims: [n], dtype: int16, init: 0}}
        steps: {repeat: 1000000000, steps: [compute: u = u + 1000, compute: k = u]}
    """
    message = ferry.error(job, "--threads", 1, ranks=4, env={"FERRY_CHECKPOINT_SECONDS": "1e9"}, status=1)
    assert "33000" in message and "on rank 3" in message


@pytest.mark.parametrize("shape", SHAPES)
def test_a_signal_to_one_rank_stops_all_within_a_few_rounds(loop, shape):
    flags = ["--set", "rounds=200", *SHAPES[shape]]
    env = {"AT": "1199 40 10", "FERRY_CHECKPOINT_SECONDS": "1e9"}
    loop.call("run", "job.yaml", *flags, ranks=4, env=env, status=75)
    checkpoint = json.loads((loop.folder / "out.h5.partial.journal").read_text().splitlines()[-1].split(" ", 1)[1])
    assert 21 <= checkpoint["position"][1] <= 21 + 4
    assert_array_equal(loop.run(LOOP, *flags, ranks=3)["u"], swept(200, reach=int(shape != "no halo")))


def test_a_killed_rank_loses_only_the_rounds_since_the_checkpoint(loop):
    flags = ["--set", "rounds=30"]
    loop.call("run", "job.yaml", *flags, ranks=3, env={"AT": "600 21 9", "FERRY_CHECKPOINT_SECONDS": "0"}, status=137)
    assert_array_equal(loop.run(LOOP, *flags, ranks=4, env={"AT": "600 10 0"})["u"], swept(30))
