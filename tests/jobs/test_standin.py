"""Each of the stand-in driver's checks fires. One that cannot would let every other test pass."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT, STANDIN, Ferry

pytestmark = pytest.mark.skipif(not (STANDIN / "libcuda.so.1").exists(), reason="there is no stand-in driver")

VIOLATIONS = {
    "no_context": "a call was made with no current context",
    "unknown_attribute": "an attribute that it does not know was asked for",
    "leak": "a context ended with memory still allocated",
    "early_unload": "a module was unloaded that a stream has yet to run",
    "misaligned_argument": "a kernel was given a misaligned pointer",
    "misaligned_matrix": "a library was given a misaligned pointer",
    "overlapping_products": "the results of a batch overlap",
    "transform_in_place": "a transform is in place, or its data is not aligned as complex numbers",
    "misaligned_transform": "a transform is in place, or its data is not aligned as complex numbers",
    "lopsided_spectrum": "a spectrum is not Hermitian",
    "own_workspace": "a transform would allocate a workspace that no plan has counted",
    "copy_beyond": "1024 bytes were used that are not inside one allocation of device memory",
    "pageable_copy": "8 bytes were used that are not inside one allocation of pinned memory",
    "foreign_memory": "memory of another context was used",
    "free_inside": "memory was freed that is not allocated",
    "early_free": "memory was freed that a stream has yet to use",
    "overlapping_copy": "a copy overlaps itself",
    "long_pitch": "a copy has a pitch beyond the device's",
    "null_stream": "the default stream, or one that does not exist, was used",
    "foreign_stream": "a stream of another context was used",
    "blocking_stream": "a stream was created that waits for the default stream",
    "unawaited_stream": "a stream was destroyed with work that nothing waited for",
    "early_array_destroy": "an array was destroyed that a stream has yet to use",
    "integers_as_floats": "a texture's integers would be read as floats",
}
INVALID_VALUE, OUT_OF_MEMORY, ILLEGAL_ADDRESS, OUT_OF_RESOURCES = 1, 2, 700, 701


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    """The cache entries of a user's kernel and of a formula's, as ferry builds them for a GPU."""
    ferry = Ferry(tmp_path_factory.mktemp("kernels"))
    ferry.data(x=np.ones(8, "f4"))
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {z: {file: out.h5}}
        steps:
          - compute: z = int32(x)
          - kernel: store
            code: 'extern "C" __global__ void __launch_bounds__(256) store(int* z, int index) { z[index] = 1; }'
            args: [z, 0]
            threads: 1
    """
    ferry.text("job.yaml", job)
    ferry.call("check", "job.yaml", "--arch", "sm_90", env={"FERRY_CACHE_DIR": str(ferry.folder / "cache")})
    found = {b"compute.cu" in path.read_bytes(): path.parent for path in ferry.folder.glob("cache/*/request")}
    return {"store": found[False], "formula": found[True]}


def misuse(name, entry):
    program = Path(__file__).with_name("driver_misuse.py")
    variables = os.environ | {"FERRY_CACHE_DIR": str(entry.parent), "STANDIN_GPUS": "2"}
    words = [sys.executable, "-S", program, STANDIN / "libcuda.so.1", name, entry]
    return subprocess.run(words, env=variables, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("name", VIOLATIONS)
def test_a_violation_ends_the_process(entries, name):
    ended = misuse(name, entries["store"])
    assert (ended.returncode, ended.stderr) == (70, f"stand-in driver: {VIOLATIONS[name]}\n")


def test_no_violation_lacks_a_test():
    source = "".join(path.read_text() for path in (ROOT / "tests/standin").glob("*.cpp"))
    messages = re.findall(r'violation\((?:fmt::format\()?"([^"]*)"', source)
    assert len(messages) == source.count("violation(") - 1  # Its definition.
    for message in messages:
        assert any(re.fullmatch(message.replace("{}", ".*"), tested) for tested in VIOLATIONS.values()), message


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("late_copy", (0, 0xCD)),
        ("launches", [0, INVALID_VALUE, INVALID_VALUE, OUT_OF_RESOURCES, INVALID_VALUE]),
        ("too_much_memory", OUT_OF_MEMORY),
        ("stray_store", (ILLEGAL_ADDRESS, ILLEGAL_ADDRESS)),
    ],
)
def test_it_has_a_gpus_limits(entries, name, results):
    ended = misuse(name, entries["store"])
    assert ended.stdout == f"{results}\n", ended.stderr


def test_the_host_cannot_read_device_memory(entries):
    assert misuse("host_read", entries["store"]).returncode == -signal.SIGSEGV


def test_a_formulas_misaligned_load_is_a_fault(entries):
    ended = misuse("misaligned_formula", entries["formula"])
    assert ended.stdout == f"(0, {ILLEGAL_ADDRESS})\n", ended.stderr


def test_a_formulas_plain_cast_of_a_large_float_is_a_fault(entries):
    assert misuse("cast_out_of_range", entries["formula"]).stdout == "(0, 0)\n"
    request = entries["formula"] / "request"
    careful = request.read_bytes()
    plain, count = re.subn(rb"fx::\w+<int32_t>\(", lambda cast: b"int32_t(".rjust(len(cast[0])), careful)
    assert count > 0
    request.write_bytes(plain)
    ended = misuse("cast_out_of_range", entries["formula"])
    request.write_bytes(careful)
    assert ended.stdout == f"(0, {ILLEGAL_ADDRESS})\n", ended.stderr
