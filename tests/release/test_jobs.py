"""The outputs of the release's example jobs are up to date today, or a correction has them computed again."""

import functools
import os

import pytest
from sides import RELEASE, SOURCE, on_each_device

from released.program import Program

FOLDER = SOURCE / "jobs"
# Its `take` has no `mode=`, so the job itself is refused.
BROKEN = {"tomography/beamline"}
JOBS = sorted({str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.rglob("*.yaml")} - BROKEN)
# The jobs whose outputs each one reads. Any other reads those of sample-data.
READS = {
    "sample-data": [],
    "climate/one-year": [],
    "climate/anomalies": ["climate/one-year"],
    "climate/daily": [],
    "climate/normals": ["climate/daily"],
    "detector/simulate": [],
    "detector/reduce": ["detector/simulate"],
    "detector/find-hits": ["detector/simulate"],
    "detector/keep-hits": ["detector/simulate", "detector/find-hits"],
    "simulation/snapshot": [],
    "simulation/analyse": ["simulation/snapshot"],
    "tomography/phantom": [],
    "tomography/fourier": ["tomography/phantom"],
    "tomography/reconstruct": ["tomography/phantom"],
}
PACKED_BY_HAND = {"climate/one-year", "climate/daily"}
RUNS = {"climate/one-year": [("--set", f"year={year}") for year in (1999, 2000, 2001)]}

pytestmark = [on_each_device, pytest.mark.parametrize("job", JOBS)]


def runs_of(job):
    return [(FOLDER / f"{job}.yaml", flags) for flags in RUNS.get(job, [()])]


def link(files, folder):
    for path in files:
        os.link(path, folder / path.name)


def run(program, job, inputs):
    """Gives the files that the job writes."""
    link(inputs, program.folder)
    for path, flags in runs_of(job):
        program.call("run", path, *flags)
    outputs = sorted(set(program.folder.iterdir()) - {program.folder / path.name for path in inputs})
    assert outputs
    return outputs


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Gives the inputs and outputs of the release's run of a job."""

    @functools.cache
    def once(job, device):
        inputs = [path for earlier in READS.get(job, ["sample-data"]) for path in once(earlier, device)[1]]
        return inputs, run(Program(tmp_path_factory.mktemp("release"), device, build=RELEASE), job, inputs)

    return once


def test_outputs_are_up_to_date(released, job, device, tmp_path):
    inputs, outputs = released(job, device)
    link(inputs + outputs, tmp_path)
    today = Program(tmp_path, device)
    for path, flags in runs_of(job):
        if job in PACKED_BY_HAND:
            assert "'pack: false'" in today.attempt("run", path, *flags).stderr
            text = path.read_text().replace("    dtype: int16\n", "    dtype: int16\n    pack: false\n")
            path = tmp_path / path.name
            path.write_text(text)
        # The release's stock kernels, since today's may have another text.
        ended = today.attempt("run", path, *flags, env={"FERRY_KERNEL_PATH": str(SOURCE / "kernels")})
        assert (ended.returncode, "is up to date" in ended.stdout) == (0, True) or (
            ended.returncode == 2 and "ferry has corrected" in ended.stderr
        ), ended.stderr
    assert all(path.samefile(tmp_path / path.name) for path in outputs)
