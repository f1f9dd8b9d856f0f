"""`ferry watch`, beside real writers."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import h5py
import numpy as np
import pytest

from conftest import wait_for

JOB = """
foreach: {scan: "raw/*.h5"}
inputs: {x: {file: $scan, dims: [frame, w]}}
outputs: {z: {file: "out/${scan.stem}.h5"}}
steps: [compute: z = 2 * x]
"""
X = np.arange(1.0, 6001).reshape(6, 1000)


@pytest.fixture(autouse=True)
def raw(ferry):
    (ferry.folder / "raw").mkdir()
    ferry.text("job.yaml", JOB)
    return ferry.folder / "raw"


@contextmanager
def service(ferry, *flags, **options):
    """Gives a function that gives all that it has printed."""
    log = ferry.folder / "log"
    with log.open("w") as file:
        process = ferry.start(
            "watch", "job.yaml", "--report", "report.json", *flags, stdout=file, stderr=file, **options
        )
    try:
        wait_for(lambda: "watching" in log.read_text() or process.poll() is not None)
        yield log.read_text
        assert process.poll() is None, log.read_text()
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 75, log.read_text()
    finally:
        process.terminate()


def result(ferry, name):
    """The service prints its line on a scan a little later than this."""
    wait_for((ferry.folder / f"out/{name}.h5").exists)
    return ferry.read(f"out/{name}.h5")["z"]


def arrive(ferry, name, x=X):
    """It comes whole. Once it has run, the service has had its chance at whatever came before."""
    ferry.data("next.h5", x=x)
    os.rename(ferry.folder / "next.h5", ferry.folder / f"raw/{name}.h5")
    return result(ferry, name)


@pytest.mark.parametrize("ranks", [0, 2])
def test_scans_run_oldest_first_and_an_idle_service_ends(each, ranks):
    for age, name in enumerate(["b", "é c", "a"]):
        each.data(f"raw/{name}.h5", x=X + age)
        os.utime(each.folder / f"raw/{name}.h5", (0, 1e9 - age))
    flags = ["watch", "job.yaml", "--settle", 0.2, "--idle", 0.1, "--report", "report.json", "--trace", "trace.json"]
    lines = each.call(*flags, ranks=ranks).stdout.splitlines()
    assert [line.split(": ")[1] for line in lines[1:]] == ["scan=raw/a.h5", "scan=raw/é c.h5", "scan=raw/b.h5"]
    assert all(line.endswith("after it arrived") for line in lines[1:])
    np.testing.assert_array_equal(result(each, "é c"), 2 * X + 2)
    assert len(each.report()["ranks"]) == max(ranks, 1) and json.loads((each.folder / "trace.json").read_text())
    assert "skipped 3 scans" in each.call(*flags).stdout
    assert each.call(*flags, "--update").stdout.count("up to date") == 3


WRITER = """
import h5py, numpy as np, sys
x = np.arange(1.0, 6001).reshape(6, 1000)
with h5py.File("raw/slow.h5", "w", libver="{libver}", locking={locking}) as file:
    data = file.create_dataset("x", (0, 1000), "f8", maxshape=(None, 1000), chunks=(2, 1000), compression="gzip")
    if {swmr}:
        file.swmr_mode = True
    for i in range(6):
        data.resize(i + 1, 0)
        data[i] = x[i]
        data.flush() if {swmr} else file.flush()
        if i == 2:
            print(flush=True)
            sys.stdin.readline()
"""


@pytest.mark.parametrize(
    ("libver", "locking", "swmr"), [("earliest", True, False), ("earliest", False, False), ("v110", True, True)]
)
def test_a_writer_that_pauses_is_waited_for(ferry, libver, locking, swmr):
    script = WRITER.format(libver=libver, locking=locking, swmr=swmr)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ferry.folder, **pipes) as writer:
        writer.stdout.readline()
        with service(ferry, "--settle", 0.1) as printed:
            arrive(ferry, "later")
            wait_for(lambda: "scan=raw/slow.h5: waiting" in printed())
            assert not (ferry.folder / "out/slow.h5").exists()
            writer.communicate(b"\n")
            np.testing.assert_array_equal(result(ferry, "slow"), 2 * X)


def test_a_copy_in_progress_and_a_master_before_its_data(ferry, raw):
    ferry.data("whole.h5", x=X)
    whole = (ferry.folder / "whole.h5").read_bytes()
    with h5py.File(raw / "linked.h5", "w") as file:
        file["x"] = h5py.ExternalLink("linked.data", "x")
    layout = h5py.VirtualLayout((12, 1000), "f8")
    for i in range(2):
        layout[6 * i : 6 * i + 6] = h5py.VirtualSource(f"part{i}.data", "x", X.shape)
    with h5py.File(raw / "virtual.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    (raw / "part0.data").write_bytes(whole)
    with service(ferry, "--settle", 0.1) as printed:
        with (raw / "copy.h5").open("wb", buffering=0) as copy:
            copy.write(whole[:20000])
            arrive(ferry, "first")
            with (
                (raw / "linked.data").open("wb", buffering=0) as linked,
                (raw / "part1.data").open("wb", buffering=0) as part,
            ):
                for file in (linked, part):  # As some copying programs do, it has its whole length at once.
                    file.write(whole[:20000])
                    file.truncate(len(whole))
                arrive(ferry, "second")
                wait_for(lambda: "linked.data' is still open" in printed() and "part1.data' is still open" in printed())
                for file in (copy, linked, part):
                    file.write(whole[20000:])
        for name, expected in {"copy": X, "linked": X, "virtual": np.vstack([X, X])}.items():
            np.testing.assert_array_equal(result(ferry, name), 2 * expected)
    assert "failed" not in printed()


def test_a_marker_stands_for_settling_but_not_for_later_changes(ferry, raw):
    with service(ferry, "--ready", "${scan}.done", "--settle", 1000, "--update") as printed:
        for name in "abc":
            ferry.data(f"raw/{name}.h5", x=X)
        (raw / "b.h5.done").touch()
        np.testing.assert_array_equal(result(ferry, "b"), 2 * X)
        ferry.data("raw/b.h5", x=X[:2])
        (raw / "c.h5.done").touch()
        wait_for(lambda: "raw/c.h5: done" in printed())
        assert printed().count(": done") == 2 and len(result(ferry, "b")) == 6
        (raw / "b.h5.done").touch()
        wait_for(lambda: printed().count(": done") == 3)
        assert len(result(ferry, "b")) == 2
    assert json.loads((ferry.folder / "report.json").read_text())["scans"]["waiting"] == 1


def test_a_marker_does_not_hurry_a_writer(ferry, raw):
    with service(ferry, "--ready", "${scan}.done", "--settle", 0.1) as printed:
        with h5py.File(raw / "a.h5", "w") as file:
            file["x"] = X
            file.flush()
            (raw / "a.h5.done").touch()
            wait_for(lambda: "is still open for writing" in printed())
            file["x"][...] = X + 1
        np.testing.assert_array_equal(result(ferry, "a"), 2 * X + 2)
    assert "failed" not in printed()


@pytest.mark.parametrize("update", [False, True])
def test_a_bad_file_is_reported_once_and_a_changed_one_needs_update(ferry, raw, update):
    (raw / "junk.h5").write_text("junk")
    ferry.data("raw/flat.h5", x=X[0])
    with service(ferry, "--settle", 0.1, *["--update"] * update) as printed:
        for name in "ab":
            arrive(ferry, name)
        wait_for(lambda: "is not an HDF5 file" in printed() and "'dims' needs 1 name" in printed())
        assert printed().count("is not an HDF5 file") == printed().count("'dims' needs 1 name") == 1
        np.testing.assert_array_equal(arrive(ferry, "junk"), 2 * X)
        arrive(ferry, "a", X + 1)
        wait_for(lambda: printed().count("scan=raw/a.h5") == 2)
        np.testing.assert_array_equal(result(ferry, "a"), 2 * X + 2 * update)
        assert ("has changed since it was written" in printed()) != update


@pytest.mark.parametrize("ranks", [0, 2])
def test_an_edit_applies_to_the_next_scan_unless_it_is_wrong(ferry, ranks):
    step = "steps: [compute: y = 1 * x, {kernel: f, source: f.cu, args: [z, y, z.size], threads: z.size}]"
    job = JOB.replace('.h5"}}', '.h5", like: x}}').replace("steps: [compute: z = 2 * x]", step)
    kernel = "__global__ void f(double* z, const double* y, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) z[i] = 2 * y[i]; }"
    ferry.text("job.yaml", job)
    ferry.text("f.cu", kernel)
    edits = [
        ("f.cu", kernel, 2, ""),
        ("f.cu", kernel.replace("2 *", "3 *"), 3, ""),
        ("f.cu", kernel.replace("2 *", "oops *"), 3, "oops"),
        ("f.cu", kernel.replace("int n", "int n, int m"), 3, "takes 4 arguments"),
        ("f.cu", kernel, 2, ""),
        ("job.yaml", job.replace("1 * x", "5 * x"), 10, ""),
        ("job.yaml", job.replace("${scan.stem}", "scan.stem"), 10, "every scan would write"),
        ("job.yaml", job.replace("inputs: {", "inputs: {d: {file: drak.h5}, "), 10, "there is no 'drak.h5'"),
        ("job.yaml", job + "]", 10, "not valid YAML"),
        ("job.yaml", job.replace("1 * x", "absent * x"), 10, "unknown name 'absent'"),
        ("job.yaml", job.replace("dims:", "dataset: nowhere, dims:"), 10, "has no '/nowhere'"),
    ]
    with service(ferry, "--settle", 0, ranks=ranks) as printed:
        for i, (name, text, factor, complaint) in enumerate(edits):
            ferry.text(name, text)
            np.testing.assert_array_equal(arrive(ferry, f"scan{i}"), factor * X)
            wait_for(lambda complaint=complaint: complaint in printed())
    assert printed().count("an edit is wrong") == 7 and printed().count(": done") == len(edits)
    np.testing.assert_array_equal(result(ferry, "scan0"), 2 * X)


def test_outputs_that_would_collide_or_become_scans_are_refused(ferry):
    for name in "ab":
        ferry.data(f"raw/{name}.h5", x=X)
    for output, complaint in {
        "one.h5": "another scan writes 'one.h5' too",
        "raw/${scan.stem}_z.h5": "taken for a scan",
    }.items():
        ferry.text("job.yaml", JOB.replace("out/${scan.stem}.h5", output))
        assert complaint in ferry.call("watch", "job.yaml", "--settle", 0, "--idle", 0, "--update").stderr
    assert sorted(os.listdir(ferry.folder / "raw")) == ["a.h5", "b.h5"]
    assert "needs 'foreach'" in ferry.error("outputs: {z: {file: z.h5}}", command="watch")
    assert "'sacn' is neither a param" in ferry.error(JOB, "--ready", "${sacn}.done", command="watch")


def test_another_scans_result_is_kept_by_a_later_service(ferry, raw):
    ferry.text("job.yaml", JOB.replace("raw/*", "raw/*/*"))
    for i, name in enumerate("bac"):
        (raw / name).mkdir()
        ferry.data(f"raw/{name}/s.h5", x=X + i)
        ended = ferry.call("watch", "job.yaml", "--settle", 0, "--idle", 0, "--overwrite")
        assert ended.stdout.count(": done") == (i == 0) and ended.stderr.count("another scan writes") == i
        np.testing.assert_array_equal(result(ferry, "s"), 2 * X)


def test_a_scan_is_tried_again_after_a_fault_of_its_output(ferry):
    ferry.text("out", "in the way")
    ferry.data("raw/a.h5", x=X)
    with service(ferry, "--settle", 0) as printed:
        wait_for(lambda: "failed" in printed())
        (ferry.folder / "out").unlink()
        np.testing.assert_array_equal(result(ferry, "a"), 2 * X)


def test_a_series_of_virtual_sources_that_grows_runs_again(ferry, raw):
    space = h5py.h5s.create_simple((0, 1000), (h5py.h5s.UNLIMITED, 1000))
    space.select_hyperslab((0, 0), (h5py.h5s.UNLIMITED, 1), (6, 1), X.shape)
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_virtual(space, b"part%b.data", b"x", h5py.h5s.create_simple(X.shape))
    with h5py.File(raw / "a.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_DOUBLE, space, properties)
    ferry.data("raw/part0.data", x=X)
    with service(ferry, "--settle", 0.1, "--update"):
        assert len(result(ferry, "a")) == 6
        ferry.data("raw/part1.data", x=X + 1)
        wait_for(lambda: len(result(ferry, "a")) == 12)
    np.testing.assert_array_equal(result(ferry, "a"), 2 * np.vstack([X, X + 1]))


def test_a_pattern_waits_for_the_files_that_its_master_links_to(ferry, raw):
    inputs = 'gain: {file: $scan/master.h5}, x: {file: "$scan/part*.h5", concat: frame,'
    job = JOB.replace("raw/*.h5", "raw/*").replace("x: {file: $scan,", inputs)
    ferry.text("job.yaml", job.replace("2 * x", "gain * x"))
    (raw / "a[1]").mkdir()
    with h5py.File(raw / "a[1]/master.h5", "w") as file:
        file.update(gain=2.0, **{name: h5py.ExternalLink(f"{name}.h5", "x") for name in ("part1", "part2", "other")})
    ferry.data("raw/a[1]/part1.h5", x=X)
    with service(ferry, "--settle", 0.1) as printed:
        wait_for(lambda: "part2.h5', which is missing" in printed())
        ferry.data("raw/a[1]/part2.h5", x=X)
        np.testing.assert_array_equal(result(ferry, "a[1]"), 2 * np.vstack([X, X]))


def test_kills_lose_no_scan(ferry, raw):
    """FERRY_KILLS=100 gives the long form."""
    draw = random.Random(0)
    ferry.data("whole.h5", x=np.tile(X, (40, 1)))
    kills = int(os.environ.get("FERRY_KILLS", 6))
    flags = ["watch", "job.yaml", "--settle", 0, "--tile", "frame=4"]
    for i in range(kills):
        for j in range(8):
            shutil.copy(ferry.folder / "whole.h5", raw / f"{i}_{j}.h5")
        with ferry.start(*flags, env={"FERRY_CHECKPOINT_SECONDS": "0.002"}) as process:
            process.stdout.readline()
            time.sleep(draw.uniform(0, 0.1))
            process.kill()
    assert not ferry.call(*flags, "--idle", 0).stderr
    assert sorted(os.listdir(ferry.folder / "out")) == sorted(os.listdir(raw))
    for name in os.listdir(raw):
        np.testing.assert_array_equal(result(ferry, name[:-3]), 2 * np.tile(X, (40, 1)))


def test_a_submitted_service_is_requeued_even_after_an_idle_round(ferry):
    script = ferry.call("submit", "job.yaml", "--watch", "--ready", "${scan}.done", "--dry-run").stdout
    for name, body in {"srun": 'printf "%s\\n" "$@" > words; exit 75', "scontrol": 'echo "$1" >> asked'}.items():
        ferry.text(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    variables = os.environ | {"PATH": f"{ferry.folder / 'bin'}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    assert subprocess.run(["bash", "-c", script], env=variables).returncode == 75
    assert {"watch", "--ready", "${scan}.done"} < set((ferry.folder / "words").read_text().split())
    assert (ferry.folder / "asked").read_text().startswith("requeue")


@pytest.mark.parametrize("ranks", [0, 3])
def test_run_reads_a_live_swmr_file_as_it_was_at_the_start(ferry, ranks):
    script = """
import h5py, itertools
with h5py.File("in.h5", "w", libver="v110") as file:
    data = file.create_dataset("x", (0, 50), "i8", maxshape=(None, 50), chunks=(3, 50), compression="gzip")
    file.swmr_mode = True
    for i in itertools.count():
        data.resize(i + 1, 0)
        data[i] = i + 1
        data.flush()
        if i == 200:
            print(flush=True)
"""
    ferry.text("job.yaml", "inputs: {x: {file: in.h5}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = x]")
    with subprocess.Popen([sys.executable, "-c", script], cwd=ferry.folder, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for _ in range(2):
                assert (
                    "is read as the frames that it holds so far"
                    in ferry.call("run", "job.yaml", "--update", ranks=ranks).stderr
                )
                z = ferry.read()["z"]
                assert len(z) > 200
                np.testing.assert_array_equal(z, np.arange(1, len(z) + 1)[:, None].repeat(50, 1))
        finally:
            writer.kill()
