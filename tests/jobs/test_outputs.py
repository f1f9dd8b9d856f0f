"""An output appears only when it is complete, and is never replaced by accident."""

import json
import os
import time

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

JOB = """
    params: {add: 1, wait: 0}
    inputs: {x: {file: in.h5, dims: [n]}}
    outputs: {z: {file: out.h5, like: x}}
    steps: {kernel: add, source: add.c, args: [z, x, n, add, wait], split: n}
"""


@pytest.fixture(autouse=True)
def files(ferry):
    ferry.data(x=np.arange(10))
    ferry.text("job.yaml", JOB)
    ferry.text(
        "add.c",
        """
        #include <stdio.h>
        #include <unistd.h>
        void add(long* z, const long* x, int n, int add, int wait) {
          if (wait) fclose(fopen("started", "w"));
          while (wait && access("go", F_OK) != 0) usleep(1000);
          for (int i = 0; i < n; ++i) z[i] = x[i] + add;
        }""",
    )


@pytest.fixture
def live_run(ferry):
    ferry.call("run", "job.yaml")
    process = ferry.start("run", "job.yaml", "--set", "wait=1", "--set", "add=5", "--overwrite")
    while not (ferry.folder / "started").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    yield process
    process.kill()
    process.communicate()


def test_the_old_output_stays_until_the_new_one_is_complete(ferry, live_run):
    assert_array_equal(ferry.read()["z"], np.arange(10) + 1)
    assert "another ferry is writing" in ferry.error(JOB, "--overwrite")
    (ferry.folder / "go").touch()
    assert live_run.wait() == 0
    assert_array_equal(ferry.read()["z"], np.arange(10) + 5)
    assert not list(ferry.folder.glob("*.partial*"))


def test_a_killed_run_does_not_block_the_next(ferry, live_run):
    live_run.kill()
    live_run.wait()
    assert_array_equal(ferry.run(JOB, "--set", "add=2")["z"], np.arange(10) + 2)
    assert not list(ferry.folder.glob("*.partial*"))


def test_the_same_job_again_does_nothing(ferry):
    ferry.call("run", "job.yaml")
    written = (ferry.folder / "out.h5").stat().st_mtime_ns
    ferry.text("job.yaml", JOB + "    # A comment is no change.\n")
    assert "up to date" in ferry.call("run", "job.yaml", "--tile", "n=3", ranks=2).stdout
    assert (ferry.folder / "out.h5").stat().st_mtime_ns == written


@pytest.mark.parametrize("change", ["param", "kernel", "input"])
def test_a_changed_job_needs_overwrite(ferry, change):
    ferry.call("run", "job.yaml")
    if change == "kernel":
        ferry.text("add.c", (ferry.folder / "add.c").read_text().replace("+ add", "- add"))
    if change == "input":
        os.utime(ferry.folder / "in.h5", (1, 1))
    assert "--overwrite" in ferry.error(JOB, *(["--set", "add=2"] if change == "param" else []))


def test_someone_elses_file_needs_overwrite(ferry):
    ferry.text("out.h5", "notes")
    assert "is not an output of ferry" in ferry.error(JOB)


def test_an_output_is_written_through_a_link(ferry):
    (ferry.folder / "out.h5").symlink_to("elsewhere.h5")
    ferry.run(JOB)
    assert (ferry.folder / "out.h5").is_symlink()
    assert_array_equal(ferry.read("elsewhere.h5")["z"], np.arange(10) + 1)


def test_an_output_records_how_it_was_made(ferry):
    ferry.run(JOB, "--set", "add=3")
    with h5py.File(ferry.folder / "out.h5") as file:
        assert file.attrs["ferry_format"] == 1
        assert file.attrs["ferry_version"] in ferry.call("--version").stdout
        assert json.loads(file.attrs["ferry_job"])["params"]["add"] == "3"
        assert [kernel["kernel"] for kernel in json.loads(file.attrs["ferry_kernels"])] == ["add"]
