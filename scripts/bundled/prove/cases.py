"""What gpu-prove runs. Each list has the most valuable case first."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .runner import Case

BUNDLE = Path(__file__).resolve().parents[1]
JOBS = BUNDLE / "share/ferry/jobs"
SAMPLE_DATA, ODD_SIZES = JOBS / "sample-data.yaml", BUNDLE / "prove/odd-sizes.yaml"
PHANTOM, RECONSTRUCT = JOBS / "tomography/phantom.yaml", JOBS / "tomography/reconstruct.yaml"
SIMULATE, FIND_HITS = JOBS / "detector/simulate.yaml", JOBS / "detector/find-hits.yaml"
ON_DEVICE = ["--decode", "device"]
BENCHMARKS = "slices phase frames stream rings zingers normals extremes".split()
BENCHMARKS += "reductions order totals picking odd-frames flatfield stencil elementwise".split()

VERSIONS = """
import sys, h5py, numpy, pytest
print(f"Python {sys.version.split()[0]},", ", ".join(f"{m.__name__} {m.__version__}" for m in (numpy, h5py, pytest)))
"""

DEVICES = Case("devices", ["ferry", "devices", "--device", "cuda"], 30, is_shown=True)
PREFLIGHT = [
    DEVICES,
    Case("libraries", ["ferry", "devices", "--libraries"], 30, is_shown=True),
    Case("compiler", [os.environ.get("FERRY_CXX", "g++"), "-dumpfullversion"], 15),
    Case("python", [sys.executable, "-c", VERSIONS], 30),
]


def example(
    name: str,
    jobs: Sequence[Path],
    first: Sequence[Path] = (SAMPLE_DATA,),
    flags: Sequence[str] = (),
    gpu_flags: Sequence[str] = (),
) -> Case:
    words = [f"--first={job}" for job in first]
    words += [f"--flag={word}" for word in flags] + [f"--gpu-flag={word}" for word in gpu_flags]
    return Case(name, [sys.executable, "-m", "prove.example", *jobs, *words], 60)


def tomography(is_real: bool) -> Case:
    """The stand-in's transforms are slow, so it gets a smaller phantom."""
    if is_real:
        return example("tomography", [RECONSTRUCT], [PHANTOM])
    case = example("tomography", [RECONSTRUCT], [Path("../small.yaml")])
    shrink = 'sed "s/^sizes: .*/sizes: {angle: 60, h: 4, w: 64, f: 4}/" "$0" >small.yaml && exec "$@"'
    return replace(case, command=["bash", "-c", shrink, PHANTOM, *case.command])


def own_scan(scan: Path, offset: float, is_real: bool) -> Case:
    """A GPU fuses multiplies with adds, which decides whether a few rays meet the detector's edge or miss it."""
    case = example("scan", [RECONSTRUCT], [], ["--set", f"offset={offset:g}"])
    command = [*case.command, "--scan", scan, "--may-stray", "slices"]
    return replace(case, command=command, limit=150 if is_real else 600)


def tests(name: str, file: str, seeds: int | None = None, only: str = "") -> Case:
    path = BUNDLE / f"tests/jobs/{file}.py"
    flags = ["-q", "-rs", "--tb=short", "--maxfail=3", "-p", "no:cacheprovider", "--basetemp=pytest", "-k", only]
    environment = {"FERRY_TEST_DEVICE": "cuda", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment |= {"FERRY_SEEDS": str(seeds)} if seeds else {}
    return Case(name, [sys.executable, "-m", "pytest", path, *flags], 150, environment)


def find_sanitizer() -> str | None:
    toolkits = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")] + ["/usr/local/cuda"]
    folders = [os.environ["PATH"], *(f"{toolkit}/bin" for toolkit in toolkits if toolkit)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def sanitizer(is_real: bool) -> Case:
    if not (tool := find_sanitizer()) or not is_real:
        why = "it cannot watch the stand-in driver" if tool else "compute-sanitizer is not installed"
        return Case("sanitizer", [], 0, skip=why)
    decodes = b"--decode" in subprocess.run(["ferry", "run", "--help"], capture_output=True, timeout=30).stdout
    jobs = [ODD_SIZES, FIND_HITS, RECONSTRUCT, *(JOBS / f"{name}.yaml" for name in ("stencil7", "histogram", "jacobi"))]
    case = example("sanitizer", jobs, [SAMPLE_DATA, SIMULATE, PHANTOM], gpu_flags=ON_DEVICE if decodes else [])
    return replace(case, command=[*case.command, "--sanitizer", tool], limit=120)


def with_blas() -> Mapping[str, str]:
    """For linking and for loading. A job's `flags` could not name a folder with a space."""
    names = ("LIBRARY_PATH", "LD_LIBRARY_PATH")
    return {name: os.pathsep.join(filter(None, [os.environ.get(name), str(BUNDLE / "lib/blas")])) for name in names}


def checks(is_real: bool, scan: Path | None, offset: float) -> list[Case]:
    """The stand-in compiles and runs every kernel on the CPU, so it gets fewer seeds."""
    cases = [
        Case("conformance", ["ferry_conformance", "--no_color_output", "--", "cuda"], 120),
        tomography(is_real),
    ]
    if scan:
        cases.append(own_scan(scan, offset, is_real))
    cases += [
        tests("many-tiles", "test_cuts", 160 if is_real else 20, only="many_more_tiles"),
        tests("decode", "test_decode"),
        tests("arithmetic", "test_gpu_arithmetic"),
        sanitizer(is_real),
        tests("dialects", "test_dialects"),
        tests("expressions", "test_expressions", 4 if is_real else 1),
        tests("operations", "test_operations", 16 if is_real else 1),
        tests("cuts", "test_cuts", 24 if is_real else 4, only="any_cut"),
        example("detector", [FIND_HITS], [SIMULATE]),
        example("detector-decode", [FIND_HITS], [SIMULATE], gpu_flags=ON_DEVICE),
        example("odd-sizes", [ODD_SIZES], gpu_flags=["--tile", "frame=5,h=61,w=101"]),
    ]
    for job in sorted(set(JOBS.glob("*.yaml")) - {SAMPLE_DATA}):
        cases.append(replace(example(job.stem, [job]), environment=with_blas() if job.stem == "dgemm" else {}))
    budget = [] if is_real else ["--budget", 3]
    tune = 'ferry run "$1" --device cpu --quiet && ferry tune "${@:2}" --device cuda'
    return [*cases, Case("tune", ["bash", "-c", tune, "tune", SAMPLE_DATA, JOBS / "tuning/saxpy.yaml", *budget], 60)]


def benchmarks(data: Path) -> list[Case]:
    command = [sys.executable, BUNDLE / "bench/gpu.py", data, "--only"]
    return [Case(f"bench-{name}", [*command, name], 100, is_shown=True) for name in BENCHMARKS]
