"""A job that certainly cannot fit on its disk is refused before anything is made, and no other is."""

import json
import re
import subprocess
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conftest import BUILD, ENVIRONMENT

MIB = 1 << 20
COPY = "inputs: {x: {file: in.h5, dims: [a, b]}}\noutputs: {y: {file: %s}}\nsteps: [compute: y = x + 1]\n"
BUMP = "__global__ void bump(float* x, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) x[i] += 1; }"


def through_scratch(file, passes):
    """Each pass is cut across the one before, so with little memory `y` goes through scratch between them."""
    bump = {"kernel": "bump", "code": BUMP, "args": ["y", "y.size"], "threads": "y.size"}
    job = {
        "inputs": {"x": {"file": "in.h5", "dims": ["a", "b"]}},
        "outputs": {"y": {"file": file, "like": "x", "init": "x"}},
        "steps": [bump | {"split": "ba"[(passes - i) % 2]} for i in range(passes)],
    }
    return json.dumps(job)


def unwritten(ferry, shape):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("x", shape, "f4", chunks=(1, shape[1]))


@pytest.fixture
def petabyte(ferry):
    """An input of 1 PiB, on a file system that does not compress."""
    if subprocess.check_output(["stat", "-fc", "%T", ferry.folder], text=True).strip() not in (
        "ext2/ext3",
        "xfs",
        "tmpfs",
        "overlayfs",
    ):
        pytest.skip("the tests' file system may compress")
    unwritten(ferry, (1 << 28, 1 << 20))
    return ferry


class SmallDisk:
    """A tmpfs at `small` in the test's folder, which only commands that start with `around` see."""

    def __init__(self, ferry, holder):
        self.ferry, self.pid = ferry, holder.pid
        self.around = ["nsenter", "--target", holder.pid, "--user", "--mount", "--preserve-credentials", "--wd"]
        self.folder = ferry.folder.joinpath(f"/proc/{holder.pid}/cwd/small")

    def call(self, *args, **options):
        return self.ferry.call(*args, around=self.around, **options)

    def resize(self, mib):
        subprocess.run([*map(str, self.around), "mount", "-o", f"remount,size={int(mib * 1024)}k", "small"], check=True)

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())


@pytest.fixture
def small(ferry):
    """It has 10 MiB, and `x` has 4."""
    ferry.data(x=np.zeros((1024, 1024), "f4"))
    (ferry.folder / "small").mkdir()
    script = "mount -t tmpfs -o size=10m none small && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], cwd=ferry.folder, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("no mount namespace can be made here")
        yield SmallDisk(ferry, holder)


@pytest.mark.parametrize("command", [["run"], ["check"], ["submit", "--dry-run"]], ids=lambda words: words[0])
def test_an_output_that_no_disk_holds_is_refused_before_its_folder_is_made(petabyte, command):
    message = petabyte.error(COPY % "new/folder/out.h5", *command[1:], command=command[0])
    assert re.search(
        r"job.yaml:2:\d+: error: the job needs 1\S* ?\w+ in '\S+/new/folder', which has \S+ \w+ free", message
    )


@pytest.mark.parametrize("name", ["out.zarr", "out.nc"])
def test_other_formats_are_refused_too(petabyte, name):
    assert f"for '{name}'" in petabyte.error(COPY % name, ranks=2)


@pytest.mark.parametrize("command", ["run", "check"])
def test_the_windows_of_a_wide_median_are_refused_though_its_output_may_fit(petabyte, command):
    with h5py.File(petabyte.folder / "in.h5", "w") as file:
        file.create_dataset("x", (1 << 14,) * 3, "f4")
    job = COPY.replace("[a, b]", "[a, b, c]").replace("y = x + 1", "'y = median(x, a, b, c, window=5)'")
    assert " of scratch, where the largest array is" in petabyte.error(
        job % "out.h5, compression: gzip", command=command
    )


def test_a_compressed_output_may_fit(petabyte):
    petabyte.text("job.yaml", COPY % "out.h5, compression: gzip")
    done = petabyte.call("check", "job.yaml")
    assert "ok for cpu" in done.stdout + done.stderr
    assert "disk" not in done.stderr


@pytest.mark.parametrize("flags", [["--ranks", 64], ["--memory", "1GiB", "--ranks", 2]])
def test_a_check_for_another_machine_only_warns(petabyte, flags):
    petabyte.text("job.yaml", COPY % "out.h5")
    done = petabyte.call("check", "job.yaml", *flags)
    assert "warning: the disk may be too small" in done.stderr
    assert "ok for" not in done.stdout + done.stderr


def test_python_refuses_it_too(petabyte):
    code = "import ferry; ferry.run('job.yaml', device='cpu')"
    petabyte.text("job.yaml", COPY % "out.h5")
    variables = ENVIRONMENT | {"PYTHONPATH": str(BUILD / "python"), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=petabyte.folder, env=variables, capture_output=True, text=True
    )
    assert "for 'out.h5'" in done.stderr
    assert petabyte.files() == ["in.h5", "job.yaml"]


def test_scratch_counts_by_its_peak_and_not_by_its_sum(small):
    small.ferry.text("job.yaml", through_scratch("out.h5", 6))
    flags = ["--memory", "1MiB", "--scratch", "small/made/later"]
    plan = json.loads(small.call("check", "job.yaml", "--json", *flags).stdout)["jobs"][0]
    assert plan["traffic"]["scratch"] >= 20 * MIB
    assert plan["scratch_peak"] == 8 * MIB
    small.resize(7)
    for command in ("check", "run"):
        message = small.call(command, "job.yaml", *flags, status=2).stderr
        assert "needs 8.0 MiB in 'small/made/later', which has 7.0 MiB free" in message
        assert small.files() == []
    small.resize(9)
    small.call("run", "job.yaml", *flags, env={"FERRY_CHECKPOINT_SECONDS": "1000"})
    assert_array_equal(small.ferry.read()["y"], 6)


def test_scratch_and_an_output_on_one_disk_add_up(small):
    small.ferry.text("job.yaml", through_scratch("small/out.h5", 2))
    small.resize(7)
    message = small.call("run", "job.yaml", "--memory", "1MiB", status=2).stderr
    assert "4.0 MiB for 'small/out.h5', and 4.0 MiB of scratch" in message
    assert small.files() == []
    small.call("run", "job.yaml", "--memory", "1MiB", "--scratch", "elsewhere")


def test_an_old_output_takes_room_unless_it_is_up_to_date(small):
    small.ferry.text("job.yaml", COPY % "small/out.h5")
    small.resize(6)
    small.call("run", "job.yaml")
    assert "up to date" in small.call("run", "job.yaml").stdout
    small.call("check", "job.yaml")
    assert "remove the old output" in small.call("run", "job.yaml", "--overwrite", status=2).stderr
    small.ferry.text("job.yaml", (COPY % "small/out.h5").replace("+ 1", "+ 2"))
    assert "remove the old output" in small.call("run", "job.yaml", "--update", status=2).stderr
    assert small.files() == ["out.h5"]


def test_what_a_stopped_run_has_written_is_not_needed_again(small, faults):
    small.ferry.text("job.yaml", COPY % "small/out.h5")
    flags = ["--tile", "a=64", "--threads", 1]
    counting = {"LD_PRELOAD": faults, "FAULT_LOG": "calls", "FERRY_CHECKPOINT_SECONDS": "0"}
    small.call("run", "job.yaml", *flags, env=counting)
    calls = len((small.ferry.folder / "calls").read_text().splitlines())
    (small.folder / "out.h5").unlink()
    small.call(
        "run", "job.yaml", *flags, env=counting | {"FAULT_HOW": "full", "FAULT_AT": str(calls * 2 // 3)}, status=1
    )
    work = small.files()

    small.resize(3.75)
    assert "more in" in small.call("run", "job.yaml", *flags, status=2).stderr
    assert set(work) - {"out.h5.partial.lock"} <= set(small.files())
    small.resize(4.5)
    small.call("check", "job.yaml", *flags)
    small.call("run", "job.yaml", *flags, "--report", "report.json")
    assert small.ferry.report()["tiles_resumed"] > 0


def test_a_check_counts_what_earlier_jobs_will_write(small):
    for name in "abc":
        small.ferry.text(f"{name}.yaml", COPY % f"small/{name}.h5")
    small.call("check", "a.yaml", "b.yaml")
    message = small.call("check", "a.yaml", "b.yaml", "c.yaml", status=2).stderr
    assert "c.yaml:2" in message
    assert "2.0 MiB free after the jobs before it" in message


def test_the_combinations_of_a_batch_that_fit_are_done(small):
    small.ferry.text("job.yaml", "foreach: {n: [1, 2]}\n" + COPY % "small/out$n.h5")
    small.call("run", "job.yaml")
    small.ferry.text("job.yaml", "foreach: {n: [1, 2, 3]}\n" + COPY % "small/out$n.h5")
    message = small.call("run", "job.yaml", status=1).stderr
    assert "1 of 3 combinations failed" in message
    assert "the job needs 4.0 MiB" in message
    assert small.files() == ["out1.h5", "out2.h5"]
