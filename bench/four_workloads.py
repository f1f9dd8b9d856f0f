"""The four workloads: beside their floors and their peers, on two ranks, and at ten times the data."""

import itertools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import data
from measure import BENCH, BUILD, FERRY, Command, build, compare, ferry, on_ranks, peer, run, show, show_all


def job(name: str) -> Path:
    return BENCH / f"workloads/{name}.yaml"


def floor(name: str, folder: Path) -> Command:
    hdf5 = subprocess.check_output(["pkg-config", "--cflags", "--libs", "hdf5-serial"], text=True).split()
    return [build("floor.cpp", folder, "-ffast-math", *hdf5, "-ldeflate", "-llz4", "-lmvec"), name, "."]


def beside_peers(name: str, folder: Path) -> None:
    data.make(name, folder)
    commands = {"ferry": ferry(job(name)), "floor": floor(name, folder)}
    commands |= {other: peer(other, name) for other in ("script", "split", "dask")}
    results = compare(commands, folder, runs=11 if name == "stream" else 5)  # It is the shortest, and varies most.
    for other in ("script", "split", "dask"):
        data.check_agreement(folder / "ferry.h5", folder / f"{other}.h5")
    show_all(name, results)
    ours = results["ferry"]
    show("time over the floor's", ours.seconds / results["floor"].seconds, at_most=1.25)
    show(
        "speed over the script's or Dask's",
        min(results["script"].seconds, results["dask"].seconds) / ours.seconds,
        at_least=3 if name == "stream" else 4,
    )
    show("speed over the split script's", results["split"].seconds / ours.seconds)
    show("memory over Dask's", ours.peak_mib / results["dask"].peak_mib, at_most=1)
    (BUILD / f"bench/{name}.json").write_text(json.dumps({who: result.seconds for who, result in results.items()}))


def ranks(folder: Path) -> None:
    """Starting MPI takes as long on one rank as on two. The floor shows what a second core can give on this machine."""
    for name, size in itertools.product(("flatfield", "stencil"), (1, 4)):
        data.make(name, folder, size)
        commands = {f"ferry on {n}": on_ranks(n, ferry(job(name), "--threads", 1)) for n in (1, 2)}
        commands |= {f"MPI alone on {n}": on_ranks(n, [FERRY, "devices"]) for n in (1, 2)}
        commands |= {f"floor on {n}": ["env", f"OMP_NUM_THREADS={n}", *floor(name, folder)] for n in (1, 2)}
        results = compare(commands, folder, lambda who: f"{who.split()[0]}.h5")
        show_all(f"ranks, {name}, {size} times the data", results)
        one, two, start_one, start_two, floor_one, floor_two = (result.seconds for result in results.values())
        show("speed of two over one", one / two, at_least=1.8)
        show("the same without starting MPI", (one - start_one) / (two - start_two))
        show("the same for the floor's threads", floor_one / floor_two)


def extras(folder: Path) -> None:
    """`flatfield` ends before its first checkpoint is due, so it is made to take them 16 times as often."""
    data.make("flatfield", folder)
    plain = ferry(job("flatfield"))
    commands = {
        "plain": plain,
        "journal": ["env", "FERRY_CHECKPOINT_SECONDS=0.25", *plain],
        "trace": [*plain, "--trace", "trace.json"],
    }
    show_all("extras, flatfield", results := compare(commands, folder, lambda _: "ferry.h5", runs=9))
    show("time with the journal", results["journal"].seconds / results["plain"].seconds, at_most=1.05)
    show("time with --trace", results["trace"].seconds / results["plain"].seconds)


def drop_from_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk_seconds(source: Path, written: int) -> float:
    """To read a file that is not cached, while as many bytes as an output has are written and synced."""
    drop_from_cache(source)
    start = time.perf_counter()
    writing = [
        "dd",
        "if=/dev/zero",
        f"of={source}.probe",
        "bs=4M",
        f"count={written}",
        "iflag=count_bytes",
        "conv=fsync",
        "status=none",
    ]
    with subprocess.Popen(writing):
        subprocess.run(["dd", f"if={source}", "of=/dev/null", "bs=4M", "status=none"], check=True)
    seconds = time.perf_counter() - start
    Path(f"{source}.probe").unlink()
    return seconds


def growth(_: Path) -> None:
    """On the disk that holds the build, with a cold page cache. It needs 20 GiB there."""
    for name in data.MAKERS:
        seconds, peaks, disk = [], [], []
        for size in (1, 10):
            with tempfile.TemporaryDirectory(dir=BUILD) as path:
                folder = Path(path)
                data.make(name, folder, size)
                if size == 1:
                    run(ferry(job(name)), folder)  # It compiles the kernel.
                    (folder / "ferry.h5").unlink()
                drop_from_cache(folder / f"{name}.h5")
                result = run(ferry(job(name)), folder)
                written = (folder / "ferry.h5").stat().st_size
                (folder / "ferry.h5").unlink()
                seconds.append(result.seconds)
                peaks.append(result.peak_mib)
                disk.append(disk_seconds(folder / f"{name}.h5", written))
        print(
            f"growth, {name}: {seconds[0]:.2f} s and {seconds[1]:.2f} s; the disk alone {disk[0]:.2f} s and {disk[1]:.2f} s"
        )
        is_the_disk = seconds[1] <= 1.1 * disk[1]
        show("time per byte at ten times the data", seconds[1] / seconds[0] / 10, at_most=None if is_the_disk else 1.1)
        show("memory at ten times the data", peaks[1] / peaks[0], at_most=1.1)
