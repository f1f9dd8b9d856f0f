"""Today's build finishes what the release began."""

import signal

import pytest
from sides import SOURCE, both_in, on_each_device

from released.cases import CASES, is_within_the_first_pass, results
from released.stopping import build_faults, check_finishes, check_resumes, clear, stop, stop_and_count

pytestmark = [on_each_device, pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))]


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return build_faults(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def sides(case, device, tmp_path):
    if not case.is_hdf5 and not (SOURCE / "docs/formats.md").exists():
        pytest.skip("the release writes only HDF5")
    release, today = both_in(tmp_path, device)
    case.write(release)
    return release, today


def bits(program):
    return {name: value.tobytes() for name, value in results(program).items()}


def test_no_finished_tile_is_repeated(sides, case, faults):
    release, today = sides
    release.call("run", "job.yaml")
    undisturbed = bits(release)
    clear(release)
    is_kept = check_resumes(today, case, stop_and_count(release, faults, case.stop_when))
    assert not is_kept or today.device != "cpu" or bits(today) == undisturbed


def test_a_crash_is_resumed_on_more_ranks(sides, case, faults):
    release, today = sides
    stop(release, faults, case.stop_when, signal.SIGKILL)
    check_finishes(today, case, ranks=2)


def test_the_work_of_two_ranks_is_resumed_on_one(sides, case, faults):
    release, today = sides

    def has_tiles(checkpoint):
        return checkpoint["tiles"] or checkpoint["done"]["ranges"]

    # Later work of that case is past a loop with `until`, and counts as corrected.
    stop(release, faults, case.stop_when if case.stop_when is is_within_the_first_pass else has_tiles, ranks=2)
    check_finishes(today, case)
