"""What ferry itself costs: starting, looping, planning, handing out tiles, and how well its stages overlap."""

import json
import subprocess
from pathlib import Path

import h5py
import numpy as np

from measure import BUILD, FERRY, ROOT, Command, build, compare, ferry, on_ranks, run, show, show_all


def startup(folder: Path) -> None:
    with h5py.File(folder / "sample.h5", "w") as file:
        file["x"] = file["y"] = np.ones(1000, "f4")
    result = compare({"saxpy": ferry(ROOT / "jobs/saxpy.yaml")}, folder, runs=21)["saxpy"]
    print(f"startup: {result}")
    show("milliseconds", 1000 * result.seconds, at_most=100)


def jacobi(folder: Path) -> None:
    side, rounds = 2048, 1000
    start = np.random.default_rng(7).random((side, side), "f4")
    start.tofile(folder / "start.raw")
    with h5py.File(folder / "sample.h5", "w") as file:
        file["flat"] = start

    def two_ranks(count: int, *prefix: str) -> Command:
        return on_ranks(2, [*prefix, *ferry(ROOT / "jobs/jacobi.yaml", "--set", f"rounds={count}", "--threads", 1)])

    openmp = [
        "env",
        "OMP_NUM_THREADS=2",
        "OMP_PROC_BIND=true",
        build("jacobi_openmp.cpp", folder),
        "start.raw",
        "end.raw",
        side,
        rounds,
    ]
    show_all("jacobi", results := compare({"ferry": two_ranks(rounds), "OpenMP": openmp}, folder, runs=3))
    show("time over OpenMP's", results["ferry"].seconds / results["OpenMP"].seconds, at_most=1.5)
    with h5py.File(folder / "jacobi.h5") as file:
        np.testing.assert_array_equal(file["u"][()].ravel(), np.fromfile(folder / "end.raw", "f4"))

    calls = []
    for count in (1, rounds):
        tracing = [
            "env",
            "FERRY_CHECKPOINT_SECONDS=1e9",
            "strace",
            "-ff",
            "-e",
            "trace=%file,pread64,pwrite64,fsync",
            "--seccomp-bpf",
        ]
        run(two_ranks(count, *tracing, "-o", f"trace{count}"), folder)
        calls.append(sum(len(path.read_text().splitlines()) for path in folder.glob(f"trace{count}.*")))
    print(f"  calls on files: {calls[0]} with 1 round, {calls[1]} with {rounds}")


def scale(folder: Path) -> None:
    """Tiles of one element, so that all of the time is ferry's own."""
    (folder / "job.yaml").write_text(
        "params: {count: }\nsizes: {n: count}\ntile: {n: 1}\noutputs: {z: {file: out.h5}}\nsteps: {compute: z = max(index(n))}"
    )

    def job_seconds(ranks: int, tiles: int) -> tuple[float, float]:
        whole = run(
            on_ranks(ranks, ferry("job.yaml", "--set", f"count={tiles}", "--threads", 1, "--report", "report.json")),
            folder,
        )
        with h5py.File(folder / "out.h5") as file:
            assert file["z"][()] == tiles - 1
        return whole.seconds, json.loads((folder / "report.json").read_text())["jobs"][0]["seconds"]

    job_seconds(1, 1)
    plan = [FERRY, "check", "job.yaml", "--device", "cpu", "--quiet", "--set", "count=1000000", "--ranks", 1000]
    print(f"scale: checking and planning a million tiles for 1,000 ranks takes {run(plan, folder)}")
    print("  ranks  MPI and devices  a job of a tile each  a million tiles")
    for ranks in (1, 2, 4, 8, 16, 32):
        whole, small = job_seconds(ranks, ranks)
        print(
            f"  {ranks:5}  {whole - small:13.3f} s  {small:18.3f} s  {job_seconds(ranks, 1_000_000)[1]:13.3f} s",
            flush=True,
        )


def overlap(folder: Path) -> None:
    """The stand-in driver gives each copy and kernel a fixed time. This shows the overlap, and is no figure of a GPU."""
    if not (BUILD / "tests/standin/libcuda.so.1").exists():
        return print("overlap: this build has no CUDA device")
    tiles = 400
    with h5py.File(folder / "in.h5", "w") as file:
        file["x"] = np.arange(tiles << 14, dtype="f4")
    (folder / "job.yaml").write_text(
        "tile: {n: 16384}\ninputs: {x: {file: in.h5, dims: n}}\noutputs: {z: {file: out.h5}}\nsteps: {compute: z = 2 * x}"
    )
    print("overlap, on the stand-in driver: the whole run over its slowest stage")
    for delays in ((0, 0, 0), (8, 5, 5), (5, 8, 5), (5, 5, 8), (8, 8, 8)):
        settings = [
            f"STANDIN_{stage}_MICROSECONDS={1000 * ms}"
            for stage, ms in zip(("IN", "KERNEL", "OUT"), delays, strict=True)
        ]
        result = run(
            ["env", f"LD_LIBRARY_PATH={BUILD}/tests/standin", *settings, *ferry("job.yaml", device="cuda")], folder
        )
        if max(delays) > 0:
            show(
                "{} ms to copy in, {} to invoke, {} to copy out".format(*delays),
                1000 * result.seconds / tiles / max(delays),
                at_most=1.15,
            )
    with h5py.File(folder / "out.h5") as file:
        np.testing.assert_array_equal(file["z"], 2 * np.arange(tiles << 14, dtype="f4"))


def gpu_startup(folder: Path) -> None:
    """The stand-in driver gives each slow call a fixed time. This shows the overlap, and is no figure of a GPU."""
    if not (BUILD / "tests/standin/libcuda.so.1").exists():
        return print("gpu_startup: this build has no CUDA device")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "slow.so", ROOT / "tests/jobs/slow_reads.c"], check=True)
    with h5py.File(folder / "in.h5", "w") as file:
        file["x"] = np.ones((4, 1 << 18), "f4")
    (folder / "job.yaml").write_text(
        "tile: {n: 1}\ninputs: {x: {file: in.h5, dims: [n, w]}}\noutputs: {z: {file: out.h5}}\nsteps: {compute: z = 2 * x}"
    )
    slow_files = [f"LD_LIBRARY_PATH={BUILD}/tests/standin", f"LD_PRELOAD={folder}/slow.so", "READ_MICROSECONDS=100000"]

    def with_delay(*settings: str) -> Command:
        return ["env", *slow_files, *settings, *ferry("job.yaml", "--streams", 4, device="cuda")]

    # Each adds up to this: one context, one module, or four slabs of 2 MiB.
    seconds = 0.1
    factors = {"CONTEXT": 1, "MODULE": 1, "PIN": 128}
    delayed = {kind: with_delay(f"STANDIN_{kind}_MICROSECONDS={1e6 * seconds * n:.0f}") for kind, n in factors.items()}
    results = compare({"none": with_delay()} | delayed, folder)
    show_all("gpu_startup", results)
    print("gpu_startup, on the stand-in driver, with reads of 100 ms: the part of a delay of 100 ms that the run waits")
    for kind in factors:
        show(kind.lower(), max(results[kind].seconds - results["none"].seconds, 0) / seconds, at_most=0.5)


def latency(folder: Path) -> None:
    """Every read of the input takes 5 ms longer, as on a busy parallel file system."""
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "slow.so", ROOT / "tests/jobs/slow_reads.c"], check=True)
    x = np.random.default_rng(7).integers(0, 9, (1000, 128, 128), "u2")
    with h5py.File(folder / "in.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(1, 128, 128), compression="gzip")
    (folder / "job.yaml").write_text(
        "params: {out: out.h5}\ninputs: {x: {file: in.h5, dims: [n, h, w]}}\noutputs: {z: {file: $out}}\n"
        "steps: {compute: z = 2 * x}"
    )
    slow = ["env", f"LD_PRELOAD={folder}/slow.so", "READ_MICROSECONDS=5000"]
    commands = {
        f"workers{n}": [*slow, *ferry("job.yaml", "--threads", n, "--set", f"out=workers{n}.h5")] for n in (1, 8)
    }
    show_all("latency", results := compare(commands, folder, runs=3))
    show("speed of eight workers over one", results["workers1"].seconds / results["workers8"].seconds, at_least=5)
    for name in commands:
        with h5py.File(folder / f"{name}.h5") as file:
            np.testing.assert_array_equal(file["z"], 2 * x)
