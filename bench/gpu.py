"""gpu.py [FOLDER]: the benchmarks that need a GPU, within eight minutes. The data goes to FOLDER, by default /dev/shm.

It needs h5py, and for the parts that use them hdf5plugin, CuPy and Numba.
"""

import json
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import data
from measure import BENCH, FERRY, Command, compare, ferry, peer, run, show, show_all

Span = dict[str, Any]
STAGES = ("read", "copy in", "step", "copy out", "write")
TILE = 1 << 26  # Elements of float32: several times any GPU's cache.
# Each expression with the bytes that it moves for an element.
KERNELS = {"2.5 * x + y": 12, "-log(maximum(x / y, 1e-6))": 12, "sum(x * y)": 8, "shift(x, n, 1) - x": 8}


def gpu_name() -> str | None:
    device = json.loads(subprocess.check_output([FERRY, "devices", "--json"]))["ranks"][0]["device"]
    return None if device == "cpu" or "stand-in" in device else str(device)


def traced(command: Command, folder: Path, stage: str = "") -> list[Span]:
    """The tiles' spans: reads and writes by the host's clock, and the rest by the GPU's."""
    run([*command, "--trace", "trace.json"], folder)
    spans = [
        event for event in json.loads((folder / "trace.json").read_text())["traceEvents"] if "tile" in event["args"]
    ]
    return [
        s
        for s in spans
        if s["name"].startswith(stage) and (s["cat"] == "device" or s["name"].startswith(("read", "write")))
    ]


def busy_seconds(spans: list[Span]) -> float:
    """While at least one of them is under way."""
    total = end = 0.0
    for span in sorted(spans, key=lambda s: s["ts"]):
        total += max(0, span["ts"] + span["dur"] - max(end, span["ts"]))
        end = max(end, span["ts"] + span["dur"])
    return total / 1e6


def workload(name: str, folder: Path) -> None:
    command = ferry(BENCH / f"workloads/{name}.yaml", device="cuda")
    peers = [other for other in ("cupy", "numba") if find_spec(other)]
    show_all(
        name, results := compare({"ferry": command} | {other: peer(other, name) for other in peers}, folder, runs=3)
    )
    for other in peers:
        data.check_agreement(folder / "ferry.h5", folder / f"{other}.h5")
        show(
            f"speed over h5py with {other}",
            results[other].seconds / results["ferry"].seconds,
            at_least=3 if other == "cupy" else None,
        )
    spans = traced(command, folder)
    shares = [busy_seconds([s for s in spans if s["name"].startswith(stage)]) / busy_seconds(spans) for stage in STAGES]
    print("  under way: " + ", ".join(f"{stage} {share:.0%}" for stage, share in zip(STAGES, shares, strict=True)))
    show("stages under way at once", sum(shares))


def plain_rates() -> dict[str, float]:
    """Bytes a second of cudaMemcpy: to and from pinned memory, and read and written within the GPU."""
    import cupy as cp

    runtime, size = cp.cuda.runtime, 4 * TILE
    pinned, a, b = cp.cuda.alloc_pinned_memory(size), cp.cuda.alloc(size), cp.cuda.alloc(size)
    copies = {
        "copy in": (a.ptr, pinned.ptr, size, runtime.memcpyHostToDevice),
        "copy out": (pinned.ptr, a.ptr, size, runtime.memcpyDeviceToHost),
        "within": (b.ptr, a.ptr, size, runtime.memcpyDeviceToDevice),
    }
    rates = {}
    for name, arguments in copies.items():
        runtime.memcpy(*arguments)
        runtime.deviceSynchronize()
        start = time.perf_counter()
        for _ in range(20):
            runtime.memcpy(*arguments)
        runtime.deviceSynchronize()
        rates[name] = (2 if name == "within" else 1) * 20 * size / (time.perf_counter() - start)
    return rates


def rates(folder: Path) -> None:
    plain = plain_rates()
    print("cudaMemcpy: " + ", ".join(f"{name} {rate / 1e9:.1f} GB/s" for name, rate in plain.items()))
    for stage in ("copy in", "copy out"):
        spans = traced(ferry(BENCH / "workloads/stream.yaml", device="cuda"), folder, stage)
        show(
            f"ferry's {stage} over that",
            sum(s["args"]["bytes"] for s in spans) / busy_seconds(spans) / plain[stage],
            at_least=0.9,
        )
    for expression, moved in KERNELS.items():
        inputs = ", ".join(f"{name}: {{file: stream.h5, dims: n}}" for name in "xy")
        (folder / "job.yaml").write_text(
            f"inputs: {{{inputs}}}\noutputs: {{z: {{file: ferry.h5}}}}\nsteps:\n  compute: z = {expression}"
        )
        spans = traced(ferry("job.yaml", "--streams", 1, "--tile", f"n={TILE}", device="cuda"), folder, "step")
        fastest = min(s["dur"] for s in spans if s["args"]["tile"].startswith("n=")) / 1e6
        show(f"{expression} over a copy within", moved * TILE / fastest / plain["within"], at_least=0.85)


def gpu(folder: Path) -> None:
    if (device := gpu_name()) is None:
        return print("gpu: there is no GPU here, so there are no figures")
    print(f"gpu: {device}")
    for module in ("hdf5plugin", "cupy", "numba"):
        if not find_spec(module):
            print(f"  {module} is missing, so what needs it is left out")
    start = time.monotonic()
    for name in data.MAKERS:
        if time.monotonic() - start > 330:
            print(f"{name}: left out, for lack of time")
        elif name != "frames" or find_spec("hdf5plugin"):
            data.make(name, folder)
            if name == "stream" and find_spec("cupy"):
                rates(folder)
            workload(name, folder)
            (folder / f"{name}.h5").unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ferry-bench-", dir=(*sys.argv[1:], "/dev/shm")[0]) as path:
        gpu(Path(path))
