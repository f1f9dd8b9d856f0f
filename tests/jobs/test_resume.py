"""However a run ends, the same command finishes it with the bits of a run that was never disturbed.

FERRY_KILLS=200 gives the long form.
"""

import contextlib
import itertools
import os
import random
import shutil
import signal
import time
from collections import defaultdict

import numpy as np
import pytest

from conftest import Ferry, need_cuda

KILLS = int(os.environ.get("FERRY_KILLS", "24"))
HEAD = """
x-bump: &bump {kernel: bump, source: cuts.cu, split: [a, b]}
x-stencil: &stencil {kernel: stencil, source: cuts.cu, threads: x.size, split: [a, b], halo: 1}
x-scan: &scan {kernel: scan, source: cuts.cu, threads: x.size}
inputs:
  x: {file: in.h5, dims: [a, b, c]}
  f: {file: in.h5, dims: [a, b, c]}
"""
JOBS = {
    "in_place": """
tile: {a: 3, b: 7}
outputs:
  z: {file: out.h5, like: x, init: x}
  y: {file: out.h5, like: x, compression: gzip, chunks: [3, 4, 9]}
steps:
  - {<<: *bump, args: [z, z.size], threads: z.size}
  - {<<: *stencil, args: [y, z, a, b, c, 1, 1, 1]}
""",
    "reductions": """
tile: {a: 2}
outputs:
  total: {file: out.h5}
  top: {file: out.h5}
  centred: {file: two.h5, compression: zstd}
steps:
  - compute: total = sum(f, a, b)
  - compute: top = max(x)
  - compute: centred = f - total
""",
    "passes": """
tile: {a: 4, b: 4}
outputs: {z: {file: out.h5, like: x, init: x, compression: lz4}}
steps:
  - repeat: 2
    steps:
      - {<<: *scan, args: [z, z.size, a, b * c], split: b}
      - {<<: *scan, args: [z, z.size, b, c], split: a}
""",
    "found": """
tile: {a: 6}
outputs: {z: {file: out.h5}, typical: {file: out.h5}}
steps:
  - compute: z = compress(cumsum(sort(f, c), a), b, c, where=sum(random(a, b, c, seed=1), a) > 6, into=kept)
  - compute: typical = median(mean(z, a, by=index(a) % 3, into=third), kept)
""",
    "resident": """
tile: {a: 3}
scratch: {v: {like: x}}
outputs: {z: {file: out.h5, like: x, init: x}, rounds: {file: out.h5, dims: [], dtype: int32}}
steps:
  - repeat: 9
    until: rounds == 5
    steps:
      - {<<: *stencil, args: [v, z, a, b, c, 1, 1, 1]}
      - {<<: *stencil, args: [z, v, a, b, c, 1, 0, 1]}
      - compute: rounds = rounds + 1
""",
    "netcdf": """
tile: {a: 6}
outputs:
  z: {file: out.nc, unlimited: [a]}
  y: {file: out.nc, compression: gzip, chunks: [5, 10, 9]}
  top: {file: out.nc}
steps: [{compute: z = 2 * f}, {compute: y = x + 1}, {compute: "top = max(x, a)"}]
""",
    "zarr": """
tile: {a: 5}
outputs: {z: {file: out.zarr, compression: zstd, chunks: [2, 10, 9]}, top: {file: out.zarr}}
steps: [{compute: z = 2 * f}, {compute: "top = max(x, a)"}]
""",
    "tiff": """
tile: {a: 6, b: 5}
outputs: {z: {file: out.tif}, y: {file: out2.tif, compression: gzip}}
steps: [{compute: z = 2 * f}, {compute: "y = max(x, a, block=3, into=few)"}]
""",
    "ome": """
tile: {a: 6, b: 5}
outputs: {z: {file: out.ome.tif}, y: {file: out2.ome.tif}}
steps:
  - compute: z = max(f, c, block=3, into=w)
  - compute: y = max(x, a, block=6, into=few)  # Its channels are last, so its pages are put together at the end.
""",
    "series": """
tile: {a: 5}
outputs: {z: {file: "out_{a:02}.tif"}}
steps: [{compute: z = 2 * f}]
""",
}
EVERY_TILE = {"FERRY_CHECKPOINT_SECONDS": "0"}


def is_work(path):
    return path.parts[0].startswith(("out", "two"))


class Work(Ferry):
    """One of the jobs, with the result of an undisturbed run, and the means to disturb another."""

    def __init__(self, folder, name, faults):
        super().__init__(folder)
        self.faults = faults
        generator = np.random.default_rng(6)
        shape = (12, 10, 9)
        self.data(x=generator.integers(0, 2**32, shape, "u4"), f=generator.lognormal(0, 9, shape))
        self.text("job.yaml", HEAD + JOBS[name])
        self.call("run", "job.yaml", "--threads", 1, env=self.fault())
        self.calls = len((self.folder / "calls").read_text().splitlines())
        self.expected = self.bits()
        self.clear()

    def fault(self, how="", at=0, rank=None):
        chosen = {} if rank is None else {"FAULT_RANK": str(rank)}
        settings = {"LD_PRELOAD": self.faults, "FAULT_LOG": "calls", "FAULT_HOW": str(how), "FAULT_AT": str(at)}
        return EVERY_TILE | settings | chosen

    def bits(self):
        names = [path.name for path in self.folder.iterdir() if path.suffix in (".h5", ".nc") and path.stem != "in"]
        found = {name: {key: value.tobytes() for key, value in self.read(name).items()} for name in names}
        for path in self.folder.glob("*.zarr"):
            found[path.name] = {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
        return found | {path.name: path.read_bytes() for path in self.folder.glob("*.tif")}

    def clear(self):
        for path in self.folder.iterdir():
            if path.name not in ("in.h5", "job.yaml"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def lose_power(self):
        """Ruins every byte that was written and not synced."""
        log = self.folder / "calls"
        unsynced = defaultdict(list)
        for what, *numbers in map(str.split, log.read_text().splitlines() if log.exists() else []):
            inode, offset, length = map(int, numbers)
            if what == "write":
                unsynced[inode].append((offset, length))
            if what == "sync":
                unsynced.pop(inode, None)
        log.unlink(missing_ok=True)
        for path in self.folder.rglob("*"):
            if path.is_file() and path.suffix != ".lock" and is_work(path.relative_to(self.folder)):
                with path.open("r+b") as file:
                    for offset, length in unsynced[path.stat().st_ino]:
                        os.pwrite(file.fileno(), b"\xa5" * length, offset)

    def finish(self, *args, **options):
        """What has its name is right already, and the same command then makes the rest."""
        assert all(bits == self.expected[name] for name, bits in self.bits().items())
        self.call("run", "job.yaml", "--report", "report.json", *args, **options)
        assert self.bits() == self.expected
        assert not list(self.folder.glob("*.partial*"))
        report = self.report()
        if "out.nc" in self.expected:  # libhdf5 has written its seal, after any restart.
            assert "is up to date" in self.call("run", "job.yaml").stdout
        self.clear()
        return report

    def stop(self, at=None, **options):
        env = self.fault(int(signal.SIGUSR1), at or self.calls // 2)
        return self.call("run", "job.yaml", "--threads", 1, env=env, status=75, **options)


@pytest.fixture(params=JOBS)
def work(request, tmp_path, faults):
    return Work(tmp_path, request.param, faults)


@pytest.fixture
def one(tmp_path, faults):
    return Work(tmp_path, "in_place", faults)


def kill_after_a_while(work, draw, ranks, *flags):
    """Kills one rank or all from outside, soon after a randomly chosen call on a file. False if it came too late."""
    note_pid = ["sh", "-c", 'echo $$ >>pids; exec "$@"', "sh"]
    process = work.start("run", "job.yaml", *flags, ranks=ranks, env=work.fault(), prefix=note_pid)
    log, size = work.folder / "calls", draw.randrange(20 * work.calls)
    while process.poll() is None and not (log.exists() and log.stat().st_size > size):
        time.sleep(0.0002)
    time.sleep(draw.random() / 1000)
    pids = [int(pid) for pid in (work.folder / "pids").read_text().split()]
    for pid in draw.choice([pids, [draw.choice(pids)]]) if process.poll() is None else []:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.communicate(timeout=60)
    (work.folder / "pids").unlink()
    return process.returncode != 0


def kill_at_a_call(work, draw, ranks, *flags):
    rank = draw.choice([None, draw.randrange(ranks)])
    env = work.fault("kill", draw.randint(1, work.calls), rank)
    process = work.start("run", "job.yaml", *flags, ranks=ranks, env=env)
    process.communicate(timeout=60)
    return process.returncode != 0


def test_sigkill_at_any_moment(work, request):
    draw = random.Random(request.node.name)
    kills = resumed = 0
    while kills < KILLS / len(JOBS) or resumed == 0:
        counts = draw.sample([1, 2, 3, 4], 3)
        for ranks in counts[: draw.randint(1, 2)]:
            kills += draw.choice([kill_after_a_while, kill_at_a_call])(work, draw, ranks)
            work.lose_power()
        resumed += work.finish(ranks=counts[2])["tiles_resumed"]
        assert kills < 10 * KILLS, "nothing was ever resumed"


ON_CARD = """
inputs: {x: {file: in.h5, dims: [a, b, c]}}
tile: {a: 2, b: 2}
scratch: {v: {like: x, init: x}}
outputs: {z: {file: out.h5, like: x, init: x}}
x-scan: &scan {kernel: scan, source: cuts.cu, threads: x.size, verify: false}
steps:
  - {<<: *scan, args: [v, v.size, a, b * c], split: b}
  - repeat: 2
    steps:
      - {<<: *scan, args: [z, z.size, a, b * c], split: b}
      - {<<: *scan, args: [z, z.size, b, c], split: a}
      - compute: z = z + x + v
"""


def test_sigkill_with_arrays_on_cards_of_any_size(tmp_path, faults, monkeypatch):
    need_cuda()
    work = Work(tmp_path, "passes", faults)
    work.device = "standin"
    x = np.random.default_rng(28).integers(0, 2**32, (16, 16, 128), "u4")
    z = x
    for _ in range(2):
        z = z.cumsum(0, "u4").cumsum(1, "u4") + x + x.cumsum(0, "u4")
    work.data(x=x)
    work.text("job.yaml", ON_CARD)
    work.expected = {"out.h5": {"z": z.tobytes()}}
    work.call("run", "job.yaml", "--streams", 1, env=work.fault())
    work.calls = len((work.folder / "calls").read_text().splitlines())
    work.clear()
    draw = random.Random(28)
    # The ranks, a card and --memory in sizes of an array, and where the arrays then wait.
    setups = [(2, 16, 16, {"card"}), (3, 1, 16, {"card", "memory"}), (1, 1.5, 1.5, {"card", "memory", "scratch"})]
    kills = resumed = 0
    for ranks, card, memory, places in itertools.cycle(setups):
        flags = ["--streams", 1, "--memory", int(memory * x.nbytes)]
        monkeypatch.setenv("STANDIN_MEMORY", str(int(card * x.nbytes)))
        plan = work.plan("--ranks", ranks, *flags)
        assert {place for each in plan for some in each["writes"].values() for place in some} - {"output"} == places
        kills += draw.choice([kill_after_a_while, kill_at_a_call])(work, draw, ranks, *flags)
        work.lose_power()
        monkeypatch.setenv("STANDIN_MEMORY", str(draw.choice([1, 2, 16]) * x.nbytes))
        resumed += work.finish(*flags, ranks=draw.randint(1, 3))["tiles_resumed"]
        assert kills < 10 * KILLS, "nothing was ever resumed"
        if "scratch" in places and kills >= KILLS / 12 and resumed > 0:
            break


def test_each_write_sync_and_rename_may_fail(work):
    for at in range(1, work.calls + 1):
        env = work.fault("full" if at % 2 else "fail", at)
        process = work.start("run", "job.yaml", "--threads", 1, env=env)
        message = process.communicate(timeout=60)[1]
        assert process.returncode == 1 and message.count("error:") == 1, (at, message)
        assert "No space left on device" in message, (at, message)
        # Only a failure at the very end comes after a name has been given.
        assert not work.bits() or at > work.calls - sum(3 if ".tif" in name else 2 for name in work.expected), at
        work.lose_power()
        work.finish()


@pytest.mark.parametrize("rank", [0, 2])
def test_a_full_disk_on_one_rank_ends_all(one, rank):
    one.call("run", "job.yaml", ranks=3, env=one.fault("full", 4, rank), status=1)
    assert not one.bits()
    one.finish(ranks=2)


@pytest.mark.parametrize(
    ("work", "number"),
    [*((name, signal.SIGUSR1) for name in JOBS), ("passes", signal.SIGTERM), ("reductions", signal.SIGINT)],
    indirect=["work"],
)
def test_a_signal_stops_it_and_no_tile_is_done_twice(work, number):
    all_tiles = work.finish("--threads", 1)["tiles"]
    env = work.fault(int(number), work.calls // 2)
    stopped = work.call("run", "job.yaml", "--threads", 1, "--report", "report.json", env=env, status=75)
    assert "run the same command again" in stopped.stderr
    first = work.report()
    assert first["status"] == "stopped" and not work.bits()
    work.lose_power()
    second = work.finish("--threads", 1)
    assert first["tiles"] == second["tiles_resumed"] > 0
    assert first["tiles"] + second["tiles"] == all_tiles


def test_a_signal_to_one_rank_stops_all_on_a_gpu(work):
    need_cuda()
    work.device = "standin"
    work.call("run", "job.yaml")
    work.expected = work.bits()
    work.clear()
    work.call("run", "job.yaml", "--streams", 1, ranks=2, env=work.fault(int(signal.SIGUSR1), 6, 1), status=75)
    assert work.finish(ranks=3)["tiles_resumed"] > 0


def test_a_torn_journal_costs_only_its_last_record(one):
    one.call("run", "job.yaml", "--threads", 1, env=one.fault("kill", one.calls // 2), status=-signal.SIGKILL)
    with (one.folder / "out.h5.partial.journal").open("r+b") as journal:
        last = journal.readlines()[-1]
        journal.write(last[: len(last) // 2])
    assert one.finish()["tiles_resumed"] > 0


@pytest.mark.parametrize(
    ("change", "said"),
    [("job", "the job's 'steps'"), ("input", "in.h5' has changed")],
)
def test_changed_work_is_refused_and_kept(one, change, said):
    one.stop()
    job = (one.folder / "job.yaml").read_text()
    if change == "input":
        os.utime(one.folder / "in.h5", (1, 1))
    message = one.error(job.replace("1, 1, 1]", "1, 1, 1 + 0]") if change == "job" else job)
    assert said in message and "--overwrite" in message
    assert one.finish("--overwrite")["tiles_resumed"] == 0


@pytest.mark.parametrize("damage", ["is gone", "is cut short"])
@pytest.mark.parametrize("suffix", ["", ".structure", ".chunks/run0.rank0", ".chunks/pieces1"])
def test_work_with_a_damaged_file_is_refused(one, suffix, damage):
    one.stop(one.calls * 3 // 4)
    path = one.folder / f"out.h5.partial{suffix}"
    path.unlink() if damage == "is gone" else os.truncate(path, path.stat().st_size - 1)
    message = one.error((one.folder / "job.yaml").read_text())
    assert damage in message and f"out.h5{suffix and '.partial'}{suffix}" in message and "--overwrite" in message
    assert one.finish("--overwrite")["tiles_resumed"] == 0


def test_resources_are_no_change(one):
    one.stop()
    one.text("job.yaml", (one.folder / "job.yaml").read_text() + "resources: {nodes: 9}\n")
    assert one.finish()["tiles_resumed"] > 0


def test_a_later_journal_format_is_refused(one):
    xxhash = pytest.importorskip("xxhash")
    one.stop()
    header = '{"format":4}'
    (one.folder / "out.h5.partial.journal").write_text(f"{xxhash.xxh128_hexdigest(header.encode())} {header}\n")
    assert "upgrade" in one.error((one.folder / "job.yaml").read_text())


def test_a_lock_from_another_node_counts_only_while_it_is_touched(one):
    one.stop()
    lock = one.text("out.h5.partial.lock", "elsewhere")
    process = one.start("run", "job.yaml")
    while process.poll() is None:
        lock.touch()
        time.sleep(0.1)
    assert process.returncode == 2 and "now, on elsewhere" in process.communicate()[1]
    assert one.finish()["tiles_resumed"] > 0


def test_only_its_own_files_are_removed(tmp_path, faults):
    work = Work(tmp_path, "passes", faults)
    mine = [work.text(name, "notes") for name in ("tmp/notes", "out.h5.partial.notes")]
    env = work.fault(int(signal.SIGUSR1), 3)
    work.call("run", "job.yaml", "--scratch", "tmp", "--threads", 1, env=env, status=75)
    work.call("run", "job.yaml", "--scratch", "tmp")
    assert work.bits() == work.expected
    assert [*(tmp_path / "tmp").iterdir(), *tmp_path.glob("*.partial*")] == mine


def test_a_dead_lock_beside_a_later_output_is_removed(ferry):
    job = """
sizes: {n: 4}
outputs: {a: {file: a.h5}, b: {file: b.h5}}
steps: [compute: a = index(n), compute: b = 2 * index(n)]
"""
    ferry.text("job.yaml", job)
    ferry.call("run", "job.yaml")
    ferry.text("b.h5.partial.lock", "")
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    assert not list(ferry.folder.glob("*.partial*"))
