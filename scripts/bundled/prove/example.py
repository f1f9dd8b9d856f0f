"""Runs jobs on the CPU device and on the GPU, in the working directory, and compares all that they write."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

import agreement

from .runner import SKIP_STATUS

# The devices round differently: a GPU has its own maths functions and transforms, and adds in another order.
TOLERANCE = 1e-3
# Ferry tries pitched copies that the driver may refuse, and then copies rows, so refused calls are no errors.
MEMCHECK = ["--tool", "memcheck", "--error-exitcode", "9", "--report-api-errors", "no", "--target-processes", "all"]


def call(folder: Path, command: Sequence[str]) -> int:
    print(f"$ {shlex.join(Path(word).name if word.startswith('/') else word for word in command)}", flush=True)
    return subprocess.call(command, cwd=folder)


def run(name: str, command: Sequence[str], inputs: Sequence[Path]) -> Path:
    """In a new folder of that name, with links to the inputs."""
    folder = Path(name).resolve()
    folder.mkdir()
    for path in inputs:
        (folder / path.name).symlink_to(path)
    if status := call(folder, [*command, "--report", f"../{name}.json"]):
        sys.exit(f"that gave status {status}")
    return folder


def outputs(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.h5") if not path.is_symlink())


def with_dead_pixels(scan: Path) -> Path:
    """A copy of a scan in the Data Exchange layout, in which a few pixels count nothing."""
    with h5py.File(scan) as given, h5py.File("scan.h5", "w") as copy:
        for name in ("data", "data_white", "data_dark", "theta"):
            original = given[f"exchange/{name}"]
            # Value by value, since a copied virtual dataset would pass the changes on to its sources.
            dataset = copy.create_dataset(f"exchange/{name}", original.shape, original.dtype)
            if "units" in original.attrs:
                dataset.attrs["units"] = original.attrs["units"]
            for i, frame in enumerate(original):
                for share in (0, 0.3, 0.55, 0.7) if frame.ndim else ():
                    frame[int(share * frame.shape[0]), int(share * frame.shape[1])] = 0
                dataset[i] = frame
    return Path("scan.h5").resolve()


def is_finite(path: Path) -> bool:
    with h5py.File(path) as file:
        datasets = agreement.datasets(file).values()
        return all(np.isfinite(values).all() for dataset in datasets for _, values in agreement.slabs(dataset))


def sanitized(tool: str, command: Sequence[str], inputs: Sequence[Path]) -> Path:
    probe = subprocess.run([tool, *MEMCHECK, "ferry", "devices", "--device", "cuda"], capture_output=True, text=True)
    if "Device not supported" in probe.stdout + probe.stderr:
        print("compute-sanitizer does not support this device")
        sys.exit(SKIP_STATUS)
    return run("sanitized", [tool, *MEMCHECK, *command], inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+")
    parser.add_argument("--first", action="append", default=[], help="a job that writes the inputs, on the CPU")
    parser.add_argument("--flag", action="append", default=[], help="a word for ferry on both devices")
    parser.add_argument("--gpu-flag", action="append", default=[], help="a word for ferry on the GPU")
    parser.add_argument("--may-stray", action="append", default=[], help="a dataset of which a few elements may differ")
    parser.add_argument("--scan", type=Path, help="becomes scan.h5 with dead pixels; the results must be finite")
    parser.add_argument("--sanitizer", help="runs once under this compute-sanitizer, and not on one and two ranks")
    arguments = parser.parse_args()

    ferry = ["ferry", "run", "--quiet"]
    inputs = outputs(run("inputs", [*ferry, *arguments.first, "--device", "cpu"], [])) if arguments.first else []
    if arguments.scan:
        inputs = [with_dead_pixels(arguments.scan)]
    ferry += [*arguments.jobs, *arguments.flag]
    expected = outputs(run("cpu", [*ferry, "--device", "cpu"], inputs))
    if not expected:
        sys.exit("the CPU device wrote nothing to compare with")
    if arguments.scan and not all(map(is_finite, expected)):
        sys.exit("the CPU's result is not finite")

    def compare(folder: Path) -> float:
        try:
            return max(agreement.check(folder / path.name, path, TOLERANCE, arguments.may_stray) for path in expected)
        except agreement.Disagreement as faults:
            sys.exit(f"that differs from the CPU's result\n{faults}")

    ferry += ["--device", "cuda", *arguments.gpu_flag]
    if arguments.sanitizer:
        worst = compare(sanitized(arguments.sanitizer, ferry, inputs))
    else:
        two = ["mpirun", "-n", "2", "--oversubscribe", "--bind-to", "none"]
        worst = max(compare(run("gpu-1", ferry, inputs)), compare(run("gpu-2", [*two, *ferry], inputs)))
    if worst > TOLERANCE:
        print(f"within {TOLERANCE:.0e} of the CPU's result, but for a few elements that differ by up to {worst:.1%}")
    else:
        print(f"within {worst:.0e} of the CPU's result" if worst else "equal to the CPU's result")


if __name__ == "__main__":
    main()
