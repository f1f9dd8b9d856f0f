"""Layouts and jobs that the four workloads do not cover. Each is timed beside the same work in a comfortable shape."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from four_workloads import drop_from_cache
from measure import BUILD, Command, compare, ferry, run, show, show_all

SHAPE = (256, 512, 512)  # Of float32: 256 MiB.
GZIP = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
BY_ROWS = """{kernel: k, args: [%s, x.size], threads: x.size, split: %s, code: '
  __global__ void k(float* z, const float* x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) z[i] = x[i] + 1;
  }'}"""


def job(folder: Path, name: str, dataset: str, steps: str, *flags: object, output: str = "like: x") -> Command:
    (folder / f"{name}.yaml").write_text(
        f"inputs: {{x: {{file: in.h5, dataset: {dataset}, dims: [a, b, c]}}}}\nscratch: {{t: {{like: x}}}}\n"
        f"outputs: {{z: {{file: {name}.h5, {output}}}}}\nsteps: [{steps}]"
    )
    return ferry(f"{name}.yaml", *flags)


def beside(title: str, folder: Path, usual: Command, awkward: Command, expected: Any) -> None:
    results = compare({"usual": usual, "awkward": awkward}, folder, runs=3)
    with h5py.File(folder / "awkward.h5") as file:
        np.testing.assert_array_equal(file["z"][()].ravel()[::97], expected.ravel()[::97])
    show_all(f"shapes, {title}", results)
    show("time over the usual shape's", results["awkward"].seconds / results["usual"].seconds)


def shapes(folder: Path) -> None:
    x = np.random.default_rng(7).integers(0, 16, SHAPE, "u1").astype("f4")
    with h5py.File(folder / "in.h5", "w") as file:
        file["plain"] = x
        for name, chunks in {"frames": (1, 512, 512), "tiny": (1, 2, 512), "huge": SHAPE}.items():
            file.create_dataset(name, data=x, chunks=chunks, **GZIP)

    def pair(
        title: str,
        usual: tuple[str, str],
        awkward: tuple[str, str],
        expected: Any,
        *flags: object,
        output: str = "like: x",
    ) -> None:
        beside(
            title,
            folder,
            job(folder, "usual", *usual, output=output),
            job(folder, "awkward", *awkward, *flags, output=output),
            expected,
        )

    add = "{compute: z = x + 1}"
    pair("chunks of 4 KiB", ("frames", add), ("tiny", add), x + 1)
    pair("one chunk of 256 MiB", ("frames", add), ("huge", add), x + 1)
    along, across = (BY_ROWS % ("z, x", dim) for dim in "ab")
    pair("a cut across the chunks", ("frames", along), ("frames", across), x + 1)
    pair("a cut across the chunks, in 32 MiB", ("frames", along), ("frames", across), x + 1, "--memory", "32MiB")
    first = BY_ROWS % ("t, x", "a")
    same, turned = (f"{first}, {BY_ROWS % ('z, t', dim)}" for dim in "ab")
    pair("a transpose through scratch, in 32 MiB", ("plain", same), ("plain", turned), x + 2, "--memory", "32MiB")
    sums = [("plain", f"{{compute: 'z = sum(x, {dims})'}}") for dims in ("a", "b, c")]
    pair("a reduction that keeps the slow axis", sums[0], sums[1], x.sum((1, 2), "f8"), output="dtype: float32")

    warm = job(folder, "usual", "frames", add)
    results = compare(
        {"usual": warm, "first run": ["env", "FERRY_CACHE_DIR=cache", *warm]}, folder, lambda _: "cache", runs=3
    )
    show_all("shapes, nothing compiled", results)
    with tempfile.TemporaryDirectory(dir=BUILD) as path:
        shutil.copy(folder / "in.h5", path)
        command = job(Path(path), "total", "frames", "{compute: z = max(x)}", output="dtype: float32")
        run(command, Path(path))
        cached = run(command, Path(path))
        drop_from_cache(Path(path) / "in.h5")
        show_all("shapes, a cold page cache", {"cached": cached, "cold": run(command, Path(path))})


def chunks(folder: Path) -> None:
    commands = {}
    for count in (20_000, 200_000):
        x = np.random.default_rng(7).integers(0, 99, (count, 1024), "u1")
        with h5py.File(folder / f"in{count}.h5", "w") as file:
            file.create_dataset("x", data=x, chunks=(1, 1024), compression="gzip")
        output = f"z: {{file: {count}.h5, compression: gzip-1, chunks: [1, 1024]}}"
        (folder / f"{count}.yaml").write_text(
            f"inputs: {{x: {{file: in{count}.h5}}}}\noutputs: {{{output}}}\nsteps: {{compute: z = x + 1}}"
        )
        commands[str(count)] = ferry(f"{count}.yaml")
    show_all("chunks", results := compare(commands, folder, "{}.h5".format, runs=3))
    show("time of ten times as many", results["200000"].seconds / results["20000"].seconds, at_most=12)
    run([*commands["200000"], "--trace", "trace.json"], folder)
    spans = json.loads((folder / "trace.json").read_text())["traceEvents"]
    show("microseconds to index a chunk", sum(s["dur"] for s in spans if s["name"] == "finish the outputs") / 200_000)
    with h5py.File(folder / "200000.h5") as file:
        np.testing.assert_array_equal(file["z"], x + 1)
