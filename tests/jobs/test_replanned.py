"""Unfinished work goes on with another --memory or --tile, and under a later ferry's plan."""

import json
import random
import signal

import netCDF4
import numpy as np
import pytest
import xxhash
from numpy.testing import assert_array_equal

from conftest import need_cuda
from released.cases import CASES, Case, counting, is_in_a_later_round, is_within_a_later_pass, is_within_a_pass
from released.stopping import clear, fault, last_checkpoint
from test_resume import Work

NETCDF = """
tile: {h: 5}
outputs:
  z: {file: out.nc, unlimited: [h]}
  y: {file: out.nc, dtype: int16, pack: true, attrs: {scale_factor: 0.5}, compression: gzip, chunks: [7, 6]}
steps: [compute: z = 3 * x, compute: y = x / 2]
"""
FOUND = """
tile: {h: 3}
outputs: {z: {file: out.h5}, y: {file: two.h5}}
steps: [compute: y = x + 1, compute: "z = compress(x - min(x, h), w, where=max(x, h) % 3 > 0, into=kept)"]
"""


class NetcdfCase(Case):
    def check(self, program):
        with netCDF4.Dataset(program.folder / "out.nc") as file:
            for name, expected in self.result(self.x()).items():
                assert_array_equal(file[name][...].filled(-1), expected)


NAMES = ("contiguous", "compressed", "straddling", "sum", "passes", "resident", "zarr", "tiff", "series", "png")
JOBS = {name: CASES[name] for name in NAMES} | {
    "netcdf": NetcdfCase(NETCDF, counting, lambda x: {"z": 3 * x, "y": x / 2}),
    "two_found": Case(FOUND, counting, lambda x: {"y": x + 1, "z": (x - x.min(0))[:, x.max(0) % 3 > 0]}),
}


def as_if_another_ferry_planned_it(folder, **changes):
    for journal in folder.glob("*.journal"):
        header, *lines = journal.read_text(errors="replace").split("\n")
        for i, line in enumerate(lines):
            if line[:32] == xxhash.xxh3_128_hexdigest(line[33:].encode()):
                checkpoint = json.loads(line[33:]) | changes
                checkpoint["plan"]["digest"] = "another"
                text = json.dumps(checkpoint)
                lines[i] = f"{xxhash.xxh3_128_hexdigest(text.encode())} {text}"
        journal.write_text("\n".join([header, *lines]))


def some_flags(draw):
    tiles = [f"{dim}={draw.randint(2, 13)}" for dim in ("h", "w") if draw.random() < 0.7]
    memory = draw.choice([[], ["--memory", "1MiB"], ["--memory", "64MiB"]])
    return [word for tile in tiles for word in ("--tile", tile)] + memory


@pytest.mark.parametrize("name", JOBS)
def test_stops_and_kills_with_changing_flags_give_the_whole_result(ferry, faults, name):
    case, draw = JOBS[name], random.Random(name)
    case.write(ferry)
    said = ""
    for _ in range(10):
        for ranks in draw.sample([0, 0, 0, 2], 4):
            env = fault(faults, draw.choice(["kill", int(signal.SIGUSR1)]), draw.randint(6, 30))
            process = ferry.start("run", "job.yaml", "--threads", 1, *some_flags(draw), ranks=ranks, env=env)
            out, errors = process.communicate(timeout=120)
            assert process.returncode not in (1, 2), errors
            said += out
            if process.returncode == 0:
                break
            Work.lose_power(ferry)
            if draw.random() < 0.3:
                as_if_another_ferry_planned_it(ferry.folder)
        said += ferry.call("run", "job.yaml", *some_flags(draw), ranks=draw.choice([0, 0, 3])).stdout
        case.check(ferry)
        assert "is up to date" in ferry.call("run", "job.yaml").stdout  # So the seals match.
        if "under another plan" in said:
            return
        clear(ferry)
    raise AssertionError("no run went on under another plan")


# It writes the number in MARK, and so shows which run has computed an element.
MARK = """
#include <stdlib.h>
void mark(unsigned* z, int size) {
  for (int i = 0; i < size; ++i) z[i] = atoi(getenv("MARK"));
}
"""
MARKED = """
sizes: {h: 24, w: 20}
tile: {h: 4}
outputs:
  z: {file: out.h5, dims: [h, w], dtype: uint32, compression: gzip, chunks: [5, 6]}
%s
steps:
  - {kernel: mark, source: mark.c, args: [z, z.size], split: [h, w]}
%s
"""


def run_until(ferry, faults, when):
    """Stops and resumes the job until its last checkpoint meets `when`, and gives that."""
    while not ((last := last_checkpoint(ferry)) and when(last)):
        ferry.call("run", "job.yaml", "--threads", 1, env=fault(faults, int(signal.SIGUSR1), 12), status=75)
    return last


def stop_marked(ferry, faults, monkeypatch, job):
    """Gives the number of rows that are written."""
    ferry.text("mark.c", MARK)
    ferry.text("job.yaml", job)
    monkeypatch.setenv("MARK", "1")
    last = run_until(ferry, faults, lambda last: is_within_a_pass(last) and last["done"]["ranges"][0]["last"] > 1)
    monkeypatch.setenv("MARK", "2")
    rows = 4 * last["done"]["ranges"][0]["last"]
    assert 4 < rows < 24
    return rows


@pytest.mark.parametrize("is_later_ferry", [False, True])
def test_finished_boxes_stay_and_their_tiles_are_not_computed(ferry, faults, monkeypatch, is_later_ferry):
    rows = stop_marked(ferry, faults, monkeypatch, MARKED % ("", ""))
    if is_later_ferry:
        as_if_another_ferry_planned_it(ferry.folder)
    said = ferry.call("run", "job.yaml", "--tile", "h=7", "--tile", "w=10", "--report", "report.json").stdout
    assert "under another plan" in said and "now has '--tile h=7 --tile w=10'" in said
    assert_array_equal(ferry.read()["z"], np.repeat([1, 2], [20 * rows, 20 * (24 - rows)]).reshape(24, 20))
    assert (ferry.report()["tiles_resumed"], ferry.report()["tiles"]) == (rows // 7 * 2, 8 - rows // 7 * 2)


def test_a_total_belongs_to_the_values_that_are_stored(ferry, faults, monkeypatch):
    stop_marked(ferry, faults, monkeypatch, MARKED % ("  total: {file: out.h5}", "  - compute: total = sum(z)"))
    assert "may not repeat their values" in ferry.call("run", "job.yaml", "--tile", "h=7").stdout
    assert ferry.read()["total"] == ferry.read()["z"].sum() == 2 * 24 * 20
    assert not list(ferry.folder.glob("*.partial*"))


# Each element gets the number of elements in its tile.
SIZE = "void mark(unsigned* z, int size) { for (int i = 0; i < size; ++i) z[i] = size; }"
BY_TILE = MARKED.replace("split: [h, w]", "split: [h, w], verify: false")


def stop_within(ferry, faults, *flags, journal="out.h5.partial.journal"):
    """Stops the job once that journal has a checkpoint with finished boxes."""
    path = ferry.folder / journal
    while not (path.exists() and '"size"' in path.read_text()):
        env = fault(faults, int(signal.SIGUSR1), 12)
        ferry.call("run", "job.yaml", "--threads", 1, *flags, env=env, status=75)


def test_a_step_that_depends_on_its_tile_has_one_tile_and_all_old_work_stays(ferry, faults):
    ferry.text("mark.c", SIZE)
    ferry.text("job.yaml", BY_TILE % ("", ""))
    kept = {}
    for rows, infix in [(4, ""), (2, ".again"), (3, ".again2")]:
        stop_within(ferry, faults, "--tile", f"h={rows}", "--tile", "w=20", journal=f"out.h5.partial{infix}.journal")
        work = {path: path.read_bytes() for path in ferry.folder.glob("*.partial*") if path.is_file()}
        assert kept.items() <= work.items()
        kept = work
    ferry.text("mark.c", SIZE + " ")
    assert "remove 'out.h5.partial.again2*'" in ferry.call("run", "job.yaml", status=2).stderr
    ferry.text("mark.c", SIZE)
    assert "old work stays" in ferry.call("run", "job.yaml", "--tile", "h=6", "--tile", "w=20", "--quiet").stderr
    assert_array_equal(ferry.read()["z"], 6 * 20)
    assert not list(ferry.folder.glob("*.partial*"))


@pytest.mark.parametrize(("memory", "is_kept"), [("1GiB", True), ("256KiB", False)])
def test_such_a_step_keeps_its_tiles_with_another_memory_if_they_fit(ferry, faults, memory, is_kept):
    ferry.text("mark.c", SIZE)
    job = (BY_TILE % ("", "")).replace("{h: 24, w: 20}\ntile: {h: 4}", "{h: 1024, w: 4096}")
    ferry.text("job.yaml", job.replace(", compression: gzip, chunks: [5, 6]", ""))
    stop_within(ferry, faults, "--memory", "4MiB")
    ferry.call("run", "job.yaml", "--memory", memory, "--report", "report.json", ranks=2)
    assert (ferry.report()["tiles_resumed"] > 0) == is_kept
    sizes, counts = np.unique(ferry.read()["z"], return_counts=True)
    assert len(sizes) == 1 or (len(sizes) == 2 and counts[0] == sizes[0])  # The last tile may be shorter.


def test_a_run_that_cannot_be_planned_or_dies_at_once_loses_nothing(ferry, faults):
    case = CASES["passes"]
    case.write(ferry)
    last = run_until(ferry, faults, is_within_a_later_pass)
    ferry.call("run", "job.yaml", "--memory", "100", status=2)
    ferry.call(
        "run", "job.yaml", "--tile", "h=5", "--tile", "w=3", env=fault(faults, "kill", 2), status=-signal.SIGKILL
    )
    assert "another plan" not in ferry.call("run", "job.yaml", "--report", "report.json").stdout
    assert ferry.report()["tiles_resumed"] > last["tiles"]
    case.check(ferry)


def test_a_loops_rounds_stay_with_another_memory(ferry, faults):
    case = CASES["resident"]
    case.write(ferry)
    last = run_until(ferry, faults, is_in_a_later_round)
    ferry.call("run", "job.yaml", "--memory", "8MiB", "--tile", "h=9", "--report", "report.json")
    assert ferry.report()["tiles_resumed"] == last["tiles"]
    case.check(ferry)


@pytest.mark.parametrize(
    ("condition", "changes", "is_kept"),
    [("max(x, h)", {}, True), ("sum(x / 24, h) + 230", {}, False), ("max(x, h)", {"layouts": ["others"]}, False)],
    ids=["exact", "rounded", "another shape"],
)
def test_boxes_stay_while_a_length_is_found_again_if_it_must_be_the_same(ferry, faults, condition, changes, is_kept):
    job = f"""
tile: {{h: 2}}
outputs: {{z: {{file: out.h5, compression: gzip, chunks: [5, 3]}}}}
steps: [compute: "z = compress(x, w, where={condition} > 467.5, into=kept)"]
"""
    case = Case(job, counting, lambda x: {"z": x[:, 8:]})
    case.write(ferry)
    run_until(ferry, faults, lambda last: last["boxes"] and last["done"]["ranges"][0]["last"] > 2)
    as_if_another_ferry_planned_it(ferry.folder, **changes)
    if is_kept:  # The boxes must outlast checkpoints that are made before the length is known.
        ferry.call("run", "job.yaml", env=fault(faults, int(signal.SIGUSR1), 1), status=75)
    said = ferry.call("run", "job.yaml", "--tile", "h=3", "--report", "report.json").stdout
    assert ("old work stays" not in said) == is_kept
    assert not is_kept or ferry.report()["tiles_resumed"] > 0
    case.check(ferry)
    assert "is up to date" in ferry.call("run", "job.yaml").stdout


def test_another_device_is_refused_and_the_work_kept(ferry, faults):
    need_cuda()
    CASES["straddling"].write(ferry)
    last = run_until(ferry, faults, is_within_a_pass)
    ferry.device = "standin"
    assert "now has '--device cuda'" in ferry.call("run", "job.yaml", status=2).stderr
    assert last_checkpoint(ferry) == last
