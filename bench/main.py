"""Runs the benchmarks: all of them, or those that are named. docs/performance.md has their method."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import data
from barriers import barriers
from chart import chart
from cost_table import gpu_cost
from field import TARGETS, beside_specialists
from formats import netcdf_writing, zarr_reading
from four_workloads import beside_peers, extras, growth, ranks
from gpu import gpu
from layouts import layouts
from long_dims import long_dims
from overheads import gpu_startup, jacobi, latency, overlap, scale, startup
from planning import planning
from python_package import python
from recut import recut
from release import release
from service import watch
from shapes import chunks, shapes
from small_files import files
from traffic import traffic
from tuning import record_tuning, tuning

Benchmarks = dict[str, Callable[[Path], None]]
BENCHMARKS: Benchmarks = {name: partial(beside_peers, name) for name in data.MAKERS}
BENCHMARKS |= {name: partial(beside_specialists, name) for name in TARGETS}
BENCHMARKS |= {
    f.__name__: f
    for f in (ranks, extras, shapes, chunks, startup, jacobi, overlap, latency, scale, traffic, growth, files)
}
BENCHMARKS |= {
    "python": python,
    "planning": planning,
    "recut": recut,
    "watch": watch,
    "layouts": layouts,
    "barriers": barriers,
    "long_dims": long_dims,
    "zarr": zarr_reading,
    "netcdf": netcdf_writing,
    "tuning": tuning,
    "gpu": gpu,
    "gpu_startup": gpu_startup,
    "gpu-cost": gpu_cost,
}
# These need a build of the release or change files of the project, so they run only by name.
TOOLS: Benchmarks = {f.__name__: f for f in (release, chart, record_tuning)}


def main() -> None:
    known = BENCHMARKS | TOOLS
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; only by name: {', '.join(TOOLS)}"
    )
    parser.add_argument("--folder", default="/dev/shm", help="where the data goes (default: %(default)s)")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(known):
        parser.error(f"there is no benchmark '{name}'")
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=arguments.folder) as folder:
            known[name](Path(folder))


if __name__ == "__main__":
    main()
