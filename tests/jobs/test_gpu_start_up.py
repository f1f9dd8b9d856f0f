"""The context, the code and the pinned memory are made while files are read. The stand-in holds each slow call until
slow_reads.c has seen a large read, so a run that took them in turn would never end."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

X = np.random.default_rng(0).random((4, 128, 128), "f4")
JOB = """
    inputs: {x: {file: in.h5, dims: [n, h, w]}, y: {file: in.h5, dims: [w, k]}}
    outputs: {z: {file: out.h5}}
    steps: [compute: "z = matmul(x, y, w) + 1"]
"""


@pytest.fixture(scope="module")
def noted_reads(tmp_path_factory):
    library = tmp_path_factory.mktemp("reads") / "slow_reads.so"
    subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("slow_reads.c"), "-o", library], check=True)
    return {"LD_PRELOAD": str(library), "READ_TOGETHER": "1"}


@pytest.fixture
def standin(gpu):
    if gpu.device != "standin":
        pytest.skip("a real driver's calls cannot be held")
    gpu.data(x=X, y=X[0, :, :2])
    return gpu


@pytest.mark.parametrize("kind", ["MODULE", "LIBRARY", "PIN"])
def test_the_first_tile_is_read_meanwhile(standin, noted_reads, kind):
    standin.data(x=X, y=X[0])
    z = standin.run(JOB, "--tile", "n=2", env=noted_reads | {f"STANDIN_{kind}_UNTIL": "together"})["z"]
    assert_allclose(z, X @ X[0] + 1, rtol=1e-4)


def test_the_inputs_are_opened_while_the_context_is_made(standin, noted_reads):
    keep = np.random.default_rng(1).random(20000)
    standin.data(x=np.arange(20000), keep=keep)
    job = """
        inputs: {keep: {file: in.h5, dims: [n]}, x: {file: in.h5, dims: [n], slice: {n: keep < 0.1}}}
        outputs: {z: {file: out.h5, like: x, init: x}}
    """
    z = standin.run(job, env=noted_reads | {"STANDIN_CONTEXT_UNTIL": "together"})["z"]
    assert list(z) == list(np.flatnonzero(keep < 0.1))


@pytest.mark.parametrize(
    ("kind", "problem", "status"),
    [
        ("CONTEXT", "failed to open the GPU", 1),
        ("MODULE", "failed to load the kernel", 2),
        ("LIBRARY", "cuBLAS", 1),
        ("PIN", "failed to pin", 1),
    ],
)
def test_a_failure_on_one_rank_is_one_error_for_all(standin, kind, problem, status):
    on_rank_1 = ["sh", "-c", f'export STANDIN_{kind}_FAILS=$OMPI_COMM_WORLD_RANK; exec "$0" "$@"']
    assert problem in standin.error(JOB, "--tile", "n=2", ranks=2, prefix=on_rank_1, status=status)
