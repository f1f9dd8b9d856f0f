"""The ten workloads, beside a build of the last release."""

import os
import sys
from pathlib import Path

import data
import field_data
from field import TARGETS
from four_workloads import job
from measure import ROOT, compare, ferry, show, show_all


def release_folder() -> Path:
    """Its source, which has been built in its folder `build`."""
    if "FERRY_RELEASE" in os.environ:
        return Path(os.environ["FERRY_RELEASE"]).resolve()
    built = sorted(ROOT.glob("build/releases/*/build/ferry"), key=lambda path: path.stat().st_mtime)
    if not built:
        sys.exit("no release has been built; run scripts/check-release first, or set FERRY_RELEASE")
    return built[-1].parents[1]


def release(folder: Path) -> None:
    """Each program runs its own copy of a job, with its own stock kernels, and they take turns."""
    source = release_folder()
    for name in (*data.MAKERS, *TARGETS):
        (data if name in data.MAKERS else field_data).make(name, folder)
        earlier = [source / "build/ferry", *ferry(source / job(name).relative_to(ROOT))[1:]]
        results = compare({"ferry": ferry(job(name)), "release": earlier}, folder, lambda _: "ferry.h5", runs=11)
        show_all(name, results)
        show("time over the release's", results["ferry"].seconds / results["release"].seconds, at_most=1)
        for path in folder.iterdir():
            path.unlink()
