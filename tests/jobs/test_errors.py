"""Bad input gets one message with its place and status 2. A failure while running gets status 1. Neither leaves a file."""

import os

import h5py
import numpy as np
import pytest

JOB = """\
inputs:
  x: {file: in.h5, dims: [n]}
  y: {file: in.h5, dims: [n]}
outputs:
  z: {file: out.h5, like: x}
steps:
  - kernel: saxpy
    source: saxpy.cu
    args: [z, 2.5, x, y, n]
    threads: n
    split: n
"""

# Those that need no file or compiler are in tests/unit/bind, but for one of each stage.
MISTAKES = [
    ("threads:", "thraeds:", "10:5", "unknown key 'thraeds' in a kernel step; did you mean 'threads'?"),
    ("x: {file: in.h5", "x: {file: no.h5", "2:13", "cannot open 'no.h5': No such file"),
    ("x: {file: in.h5", "x: {file: job.yaml", "2:3", "'job.yaml' is not an HDF5 file"),
    ("y: {", "y: {dataset: /shrot, ", "3:16", "'in.h5' has no '/shrot'; did you mean 'short'?"),
    ("y: {", "y: {dtype: float64, ", "9:23", "is 'float const*', but 'y' is float64"),
    ("saxpy.cu", "saxyp.cu", "8:13", "did you mean 'saxpy.cu'?"),
    ("kernel: saxpy", "kernel: saxyp", "7:13", "has no function 'saxyp'; did you mean 'saxpy'?"),
    ("kernel: saxpy", "kernel: 'a); evil(b'", "7:13", "is not a function's name"),
    ("out.h5", "in.h5", "5:13", "the output 'in.h5' is a file that the job reads"),
]


@pytest.fixture(autouse=True)
def data(ferry):
    ferry.data(x=np.ones(100, "f4"), y=np.ones(100, "f4"), short=np.ones(7, "f4"))


@pytest.mark.parametrize(("old", "new", "place", "cause"), MISTAKES, ids=[mistake[1] for mistake in MISTAKES])
def test_a_mistake_names_its_place_and_cause(ferry, old, new, place, cause):
    message = ferry.error(JOB.replace(old, new))
    assert message.startswith(f"job.yaml:{place}: error: ")
    assert cause in message


@pytest.mark.parametrize("mistake", [MISTAKES[0], MISTAKES[1], MISTAKES[4]], ids=["job", "file", "kernel"])
def test_many_ranks_print_it_once(ferry, mistake):
    assert ferry.error(JOB.replace(*mistake[:2]), ranks=3).count(mistake[3]) == 1


def test_a_compile_error_has_the_line_in_the_users_file(each):
    code = "code: |\n      __global__ void saxpy(float* z) {\n        z[0] = undeclared;\n      }"
    message = each.error(JOB.replace("source: saxpy.cu", code), ranks=2)
    assert "job.yaml:10:" in message or "job.yaml(10)" in message
    assert "undeclared" in message
    assert "did you mean 'saxpy'" in each.error(JOB.replace("kernel: saxpy", "kernel: saxyp"))


@pytest.mark.parametrize("link", [os.symlink, os.link], ids=["symbolic", "hard"])
def test_an_output_that_is_an_input_through_a_link_is_refused(ferry, link):
    link(ferry.folder / "in.h5", ferry.folder / "out.h5")
    before = (ferry.folder / "in.h5").read_bytes()
    assert "also 'in.h5', a file that the job reads" in ferry.error(JOB, "--overwrite")
    assert (ferry.folder / "in.h5").read_bytes() == before


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--memory", "lots"], "--memory takes a size"),
        (["--set", "a"], "NAME=VALUE"),
        (["--tile", "m=4"], "unknown dim 'm'"),
        (["--tile", "n=0"], "from 1"),
        (["--report", "in.h5"], "would replace a file of the job"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_a_bad_command_line(ferry, args, cause):
    assert cause in ferry.error(JOB, *args)


def faulty(statement):
    code = f"""code: |
      #include <assert.h>
      __global__ void saxpy(float* z, long long first) {{
        if (first == 60) {statement};
      }}"""
    return JOB.replace("source: saxpy.cu", code).replace("2.5, x, y, n", "n.offset")


@pytest.mark.parametrize("statement", ["z[-(1LL << 45)] = 1", "assert(z[0] > 0)"], ids=["address", "assert"])
@pytest.mark.parametrize("ranks", [0, 3])
def test_a_kernel_that_faults_ends_all_ranks_and_is_named(each, statement, ranks):
    message = each.error(faulty(statement), "--tile", "n=10", ranks=ranks, status=1)
    assert "job.yaml:7:13: error: step 1 (saxpy) failed on the tile " in message
    assert "n=60:" in message


def test_one_stream_pins_a_gpu_fault_on_its_step(gpu):
    job = faulty("z[-(1LL << 45)] = 1") + JOB[JOB.index("  - kernel") :]
    job = job.replace("split: n", "split: n\n    verify: false")
    assert "--streams 1" in gpu.error(job, "--tile", "n=10", status=1)
    assert "step 1 (saxpy) failed on the tile n=60:70: " in gpu.error(job, "--tile=n=10", "--streams=1", status=1)


def test_a_rank_that_cannot_read_ends_the_others(ferry):
    ferry.data(x=np.arange(1000, dtype="f4"), y=np.ones(1000, "f4"), options={"chunks": (100,), "compression": "gzip"})
    with h5py.File(ferry.folder / "in.h5", "r+") as file:
        file["x"].id.write_direct_chunk((900,), b"not gzip")
    message = ferry.error(JOB, "--tile", "n=100", ranks=3, status=1)
    assert "cannot read the chunk [900:1000] of '/x' in 'in.h5'" in message
    assert "n=900:1000" in message


def test_a_full_disk_is_an_error_and_leaves_nothing(ferry):
    ferry.data(x=np.ones(500000, "f4"), y=np.ones(500000, "f4"))
    ferry.text("job.yaml", JOB)
    ferry.call("check", "job.yaml")
    assert "File too large" in ferry.error(JOB, prefix=["prlimit", "--fsize=1000000"], status=1)


def test_srun_without_mpi_says_what_to_add(ferry):
    assert "--mpi=pmix" in ferry.error(JOB, env={"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4"})
