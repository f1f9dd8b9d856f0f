"""Runs the benchmarks on the CPU device: all of them, or those that are named. See docs/performance.md."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

from batches import files
from measure import ROOT, Command, build, compare, ferry, run, show

SIDE = 1024


def floor_program(folder: Path) -> Path:
    hdf5 = subprocess.check_output(["pkg-config", "--cflags", "--libs", "hdf5-serial"], text=True).split()
    return build("floor.cpp", folder, "-ffast-math", *hdf5, "-ldeflate", "-llz4", "-lmvec")


def against_floor(name: str, folder: Path) -> None:
    commands: dict[str, Command] = {
        "ferry": ferry(ROOT / f"bench/workloads/{name}.yaml"),
        "floor": [floor_program(folder), name, "."],
    }
    show(name, compare(commands, folder, {"ferry": "ferry.h5", "floor": "floor.h5"}), "floor", 1.5)


def stream(folder: Path) -> None:
    x, y = np.random.default_rng(7).random((2, 1 << 27), "f4")
    with h5py.File(folder / "stream.h5", "w") as file:
        file["x"], file["y"] = x, y
    against_floor("stream", folder)
    with h5py.File(folder / "ferry.h5") as file:
        np.testing.assert_array_equal(file["z"], np.float32(2.5) * x + y)


def flatfield(folder: Path) -> None:
    random = np.random.default_rng(7)
    yy, xx = np.mgrid[:SIDE, :SIDE] / SIDE
    dark, flat = np.full((SIDE, SIDE), 100, "f4"), (4100 + 200 * xx).astype("f4")
    with h5py.File(folder / "flatfield.h5", "w") as file:
        file["dark"], file["flat"] = dark, flat
        proj = file.create_dataset(
            "proj", (256, SIDE, SIDE), "u2", chunks=(1, SIDE, SIDE), compression="gzip", shuffle=True
        )
        for i in range(256):
            mean = 2500 + 1200 * np.sin(6 * xx + i / 40) * np.cos(5 * yy)
            proj[i] = mean + np.sqrt(mean) * random.standard_normal((SIDE, SIDE), "f4")
        sampled = proj[::51]
    against_floor("flatfield", folder)
    with h5py.File(folder / "ferry.h5") as file:
        np.testing.assert_allclose(file["z"][::51], -np.log((sampled - dark) / (flat - dark)), atol=1e-6)
    # The job ends before its first checkpoint is due, so it is made to take them 16 times as often.
    job = ferry(ROOT / "bench/workloads/flatfield.yaml")
    commands = {
        name: ["env", f"FERRY_CHECKPOINT_SECONDS={every}", *job]
        for name, every in (("ferry", 0.25), ("no journal", 1e9))
    }
    show("journal", compare(commands, folder, dict.fromkeys(commands, "ferry.h5"), runs=11), "no journal", 1.05)


def frames(folder: Path) -> None:
    yy, xx = np.mgrid[:SIDE, :SIDE] / SIDE
    base = np.random.default_rng(7).poisson(0.2 + 8 * np.exp(-20 * ((xx - 0.5) ** 2 + (yy - 0.5) ** 2))).astype("u2")
    with h5py.File(folder / "frames.h5", "w") as file:
        data = file.create_dataset("data", (SIDE, SIDE, SIDE), "u2", chunks=(1, SIDE, SIDE), **hdf5plugin.Bitshuffle())
        for i in range(SIDE):
            data[i] = np.roll(base, i, 1)
    against_floor("frames", folder)
    with h5py.File(folder / "ferry.h5") as file:
        assert (file["z"][()].T == base.sum(1)).all() and (file["peak"][()].T == base.max(1)).all()


def stencil(folder: Path) -> None:
    random = np.random.default_rng(7)
    xx = np.arange(512) / 512
    slabs = [
        np.round(100 * np.sin(xx * 9 + z / 50) + random.standard_normal((32, 512, 512)), 1) for z in range(0, 256, 32)
    ]
    u = np.concatenate(slabs).astype("f4")
    with h5py.File(folder / "stencil.h5", "w") as file:
        file.create_dataset("u", data=u, chunks=(32, 64, 64), compression="gzip", compression_opts=1, shuffle=True)
    against_floor("stencil", folder)
    p = np.pad(u, 1, "edge")
    around = sum(np.roll(p, by, axis)[1:-1, 1:-1, 1:-1] for axis in range(3) for by in (1, -1))
    with h5py.File(folder / "ferry.h5") as file:
        np.testing.assert_allclose(file["z"], around - 6 * u, atol=1e-3)


def chunks(folder: Path) -> None:
    commands = {}
    for name, count in (("ferry", 200_000), ("20,000 chunks", 20_000)):
        x = np.random.default_rng(7).integers(0, 99, (count, 1024), "u1")
        with h5py.File(folder / f"{count}.h5", "w") as file:
            file.create_dataset("x", data=x, chunks=(1, 1024), compression="gzip")
        output = f"z: {{file: z{count}.h5, compression: gzip-1, chunks: [1, 1024]}}"
        (folder / f"{count}.yaml").write_text(
            f"inputs: {{x: {{file: {count}.h5}}}}\noutputs: {{{output}}}\nsteps: {{compute: z = x + 1}}"
        )
        commands[name] = ferry(f"{count}.yaml")
    show(
        "chunks", compare(commands, folder, {"ferry": "z200000.h5", "20,000 chunks": "z20000.h5"}), "20,000 chunks", 12
    )
    with h5py.File(folder / "z20000.h5") as file:
        np.testing.assert_array_equal(file["z"], x + 1)


def startup(folder: Path) -> None:
    with h5py.File(folder / "sample.h5", "w") as file:
        file["x"] = file["y"] = np.ones(1000, "f4")
    result = compare({"ferry": ferry(ROOT / "jobs/saxpy.yaml")}, folder, {"ferry": "saxpy.h5"}, runs=21)["ferry"]
    print(f"startup    ferry {1000 * result.seconds:.0f} ms, target 100 ms{'' if result.seconds < 0.1 else '  MISSED'}")


def jacobi(folder: Path) -> None:
    side, rounds = 2048, 1000
    start = np.random.default_rng(7).random((side, side), "f4")
    start.tofile(folder / "start.raw")
    with h5py.File(folder / "sample.h5", "w") as file:
        file["flat"] = start

    def two_ranks(count: int, *prefix: str) -> list[str | Path | int]:
        job = ferry(ROOT / "jobs/jacobi.yaml", "--set", f"rounds={count}", "--threads", 1)
        return ["mpirun", "-n", 2, *prefix, *job]

    openmp: list[str | Path | int] = [
        "env",
        "OMP_NUM_THREADS=2",
        "OMP_PROC_BIND=true",
        build("jacobi_openmp.cpp", folder),
    ]
    commands: dict[str, Command] = {
        "ferry": two_ranks(rounds),
        "OpenMP": [*openmp, "start.raw", "end.raw", side, rounds],
    }
    show("jacobi", compare(commands, folder, {"ferry": "jacobi.h5", "OpenMP": "end.raw"}), "OpenMP", 1.5)
    with h5py.File(folder / "jacobi.h5") as file:
        np.testing.assert_array_equal(file["u"][()].ravel(), np.fromfile(folder / "end.raw", "f4"))

    calls = []
    for count in (1, rounds):
        trace = f"trace{count}"
        run(
            two_ranks(count, "strace", "-ff", "-e", "trace=%file,pread64,pwrite64,fsync", "--seccomp-bpf", "-o", trace),
            folder,
        )
        calls.append(sum(len(path.read_text().splitlines()) for path in folder.glob(f"{trace}.*")))
    print(f"{'':10} calls on files: {calls[0]} with 1 round, {calls[1]} with {rounds}")


BENCHMARKS: dict[str, Callable[[Path], None]] = {
    f.__name__: f for f in (stream, flatfield, frames, stencil, chunks, startup, jacobi, files)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--folder", default="/dev/shm", help="where the data goes (default: %(default)s)")
    arguments = parser.parse_args()
    for name in arguments.names or BENCHMARKS:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark '{name}'")
        with tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=arguments.folder) as folder:
            BENCHMARKS[name](Path(folder))


if __name__ == "__main__":
    main()
