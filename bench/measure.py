"""Times whole commands, interleaved, and prints ratios."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("FERRY_BUILD", ROOT / "build"))
FERRY = BUILD / "ferry"
ENVIRONMENT = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

Command = Sequence[str | Path | int]


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_mib: float


def run(command: Command, folder: Path) -> Result:
    words = ["/usr/bin/time", "-f", "%M", "-o", "peak", *map(str, command)]
    start = time.perf_counter()
    subprocess.run(words, cwd=folder, env=ENVIRONMENT, check=True)
    return Result(time.perf_counter() - start, int((folder / "peak").read_text()) / 1024)


def ferry(job: Path | str, *flags: str | Path | int) -> Command:
    return [FERRY, "run", job, "--device", "cpu", "--quiet", "--overwrite", *flags]


def compare(
    commands: Mapping[str, Command], folder: Path, outputs: Mapping[str, str], runs: int = 5
) -> dict[str, Result]:
    """The median of `runs` for each command, after one to warm up. Its earlier output is removed outside the timing."""
    results: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(1 + runs):
        for name, command in commands.items():
            subprocess.run(["rm", "-rf", "--", folder / outputs[name]], check=True)
            results[name].append(run(command, folder))
    return {
        name: Result(statistics.median(r.seconds for r in all_runs[1:]), max(r.peak_mib for r in all_runs[1:]))
        for name, all_runs in results.items()
    }


def show(name: str, results: Mapping[str, Result], baseline: str, target: float) -> None:
    ours, theirs = results["ferry"], results[baseline]
    ratio = ours.seconds / theirs.seconds
    print(
        f"{name:10} ferry {ours.seconds:.3f} s ({ours.peak_mib:.0f} MiB), {baseline} {theirs.seconds:.3f} s: "
        f"{ratio:.2f} times, target {target}{'' if ratio <= target else '  MISSED'}"
    )


def build(source: str, folder: Path, *flags: str) -> Path:
    program = folder / Path(source).stem
    options = ["-O3", "-march=native", "-fopenmp", "-std=c++20"]
    subprocess.run(["g++", *options, ROOT / "bench/workloads" / source, *flags, "-o", program], check=True)
    return program
