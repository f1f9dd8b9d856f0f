"""What the benchmarks and pipelines would move on an H100, from their plans alone. It needs no GPU.

The inputs have their full shapes, types and chunks, and are never written, so they take no room.
"""

import json
import math
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from data import SIDE, STENCIL_STORAGE
from field_data import ANGLES
from gpu_operations import FAMILIES, write_job
from measure import BENCH, FERRY, ROOT

TARGET = 1.1
GZIP = {"compression": "gzip", "shuffle": True}
# h5py can name a filter that it lacks, as long as nothing is written. These are bitshuffle's number and its LZ4.
LZ4 = {"compression": 32008, "compression_opts": (0, 5, 2, 0, 2), "allow_unknown_filter": True}
MORE_FAMILIES = {
    "elementwise": ["sqrt(x) * 2 + 1", "x - mean(x, frame)", "x - mean(x)", "where(x > 1.5, x, 0) / std(x, h, w)"],
    "reductions": ["sum(x)", "var(x, frame)", "max(x, h, w)", "median(x)"],
    "moving": ["roll(x, frame, 100)", "flip(x, frame)", "take(x, frame=index(frame) * 7 % frame)", "cumsum(x, frame)"],
}

Datasets = Mapping[str, tuple[Sequence[int], str, Mapping[str, Any]]]


def frames(count: int, **storage: Any) -> tuple[Sequence[int], str, Mapping[str, Any]]:
    return (count, SIDE, SIDE), "u2", {"chunks": (1, SIDE, SIDE), **storage}


def scan(angles: int, rows: int, width: int, flats: int, darks: int) -> Datasets:
    counts = {"data": angles, "data_white": flats, "data_dark": darks}
    stacks: Datasets = {
        f"exchange/{name}": ((n, rows, width), "u2", {"chunks": (1, rows, width)}) for name, n in counts.items()
    }
    return {**stacks, "exchange/theta": ((angles,), "f8", {})}


PLANE = (SIDE, SIDE)
DAYS: Datasets = {"tas": ((7305, 90, 180), "f4", {"chunks": (1, 90, 180), **GZIP})}
WORKLOADS: dict[str, tuple[str, Datasets]] = {
    "stream": ("stream.h5", {name: ((128 << 20,), "f4", {}) for name in "xy"}),
    "flatfield": ("flatfield.h5", {"proj": frames(256, **GZIP), "dark": (PLANE, "f4", {}), "flat": (PLANE, "f4", {})}),
    "frames": ("frames.h5", {"data": frames(1024, **LZ4)}),
    "stencil": ("stencil.h5", {"u": ((256, 512, 512), "f4", STENCIL_STORAGE)}),
    "slices": ("scan.h5", scan(ANGLES, 32, SIDE, 4, 4)),
    "phase": ("radiographs.h5", {"data": frames(128)}),
    "rings": ("detector.h5", {"data": frames(1024, **LZ4), "mask": (PLANE, "u1", {})}),
    "zingers": ("radiographs.h5", {"data": frames(128)}),
    "normals": ("daily.nc", DAYS),
    "extremes": ("daily.nc", DAYS),
}
DETECTOR: Datasets = {
    "entry/data/data": frames(1024, **LZ4),
    "entry/instrument/detector/pixel_mask": (PLANE, "u4", {}),
}


def declare(path: Path, datasets: Datasets) -> int:
    """Makes the file, and gives the bytes of its datasets."""
    with h5py.File(path, "w") as file:
        for name, (shape, dtype, storage) in datasets.items():
            file.create_dataset(name, shape, dtype, **storage)
        for axis, name in enumerate(("time", "lat", "lon") if "tas" in datasets else ()):
            file[name] = np.arange(file["tas"].shape[axis], dtype="f8")
            file[name].make_scale(name)
            file["tas"].dims[axis].attach_scale(file[name])
            if name == "time":
                file[name].attrs["units"] = np.bytes_("days since 2001-01-01")
    return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype, _ in datasets.values())


def size(count: float) -> str:
    power = min(4, int(math.log(max(count, 1), 1024)))
    return f"{count / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


@dataclass
class CostTable:
    folder: Path

    @staticmethod
    def start(title: str) -> None:
        print(f"\n| {title} | Over the bus | The least | Ratio | Scratch | Between ranks | Estimate | Limit |")
        print("| --- " * 8 + "|")

    def row(self, label: str, job: Path, input_bytes: int, ranks: int = 1) -> None:
        command = [str(FERRY), "check", str(job), "--arch", "sm_90", "--ranks", str(ranks), "--json", "--quiet"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return print(f"| {label} | FAILED: {done.stderr.strip()} |", flush=True)
        plan = json.loads(done.stdout)["jobs"][0]
        traffic, estimate = plan["traffic"], plan["estimate"]
        outputs = [array for array in plan["arrays"] if array["role"] == "output"]
        # What passes between ranks leaves one card and enters another.
        least = input_bytes + 2 * traffic["between_ranks"]
        least += sum(math.prod(array["shape"]) * np.dtype(array["dtype"]).itemsize for array in outputs)
        bus = traffic["to_device"] + traffic["from_device"]
        cells = [
            label,
            ("" if plan["traffic_is"] == "exact" else plan["traffic_is"] + " ") + size(bus),
            size(least),
            f"{bus / least:.2f}" + (" MISSED" if bus > TARGET * least else ""),
            size(traffic["scratch"]),
            size(traffic["between_ranks"]),
            f"{estimate['seconds']:.2g} s" if estimate["seconds"] < 100 else f"{estimate['seconds']:.0f} s",
            estimate["limit"] + (", or its own kernels" if estimate["unknown_steps"] else ""),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def gpu_cost(folder: Path) -> None:
    table = CostTable(folder)
    print(f"Counted from plans for an H100, with a target of {TARGET} times the least. The times are estimates.")
    print("The least is the inputs as they are stored, the outputs, and twice what passes between ranks.")
    table.start("Benchmark")
    for name, (file, datasets) in WORKLOADS.items():
        table.row(f"`{name}`", BENCH / f"workloads/{name}.yaml", declare(folder / file, datasets))

    table.start("Pipeline, on 1024³")
    input_bytes = declare(folder / "scan.h5", scan(SIDE, SIDE, SIDE, 20, 20))
    for name in ("fourier", "reconstruct", "beamline"):
        table.row(f"`tomography/{name}.yaml`", ROOT / f"jobs/tomography/{name}.yaml", input_bytes)
    input_bytes = declare(folder / "frames.h5", DETECTOR)
    for name in ("find-hits", "reduce"):
        table.row(f"`detector/{name}.yaml`", ROOT / f"jobs/detector/{name}.yaml", input_bytes)

    table.start("Operation, on 256 frames of 1024² `float32`")
    input_bytes = declare(folder / "in.h5", {"x": ((256, *PLANE), "f4", {})})
    for formulas in (MORE_FAMILIES | FAMILIES).values():
        for formula in formulas:
            write_job(folder, formula)
            table.row(f"`{formula}`", folder / "job.yaml", input_bytes)

    table.start("`fourier.yaml` on 2048³")
    input_bytes = declare(folder / "scan.h5", scan(2048, 2048, 2048, 100, 20))
    for ranks in (1, 4, 64):
        table.row(f"{ranks} GPU{'s' * (ranks > 1)}", ROOT / "jobs/tomography/fourier.yaml", input_bytes, ranks)
