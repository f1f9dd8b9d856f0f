"""Jobs that a release stops or finishes, between them leaving every kind of stored work, with NumPy's results.

An archive holds its own copy of each job and input. So a case that is in an archive keeps its name and its `result`.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

INPUT_TIME = 1_700_000_000
# The stock kernel as the releases had it. Beside a job it is found first, so the stock one may change.
JACOBI = Path(__file__).with_name("jacobi.cu")


def pattern(shape, dtype):
    """It compresses well, and its periods divide no tile's length."""
    i, j = np.indices(shape, sparse=True)
    return ((i % 7 + 1) * (j % 11 + 1) % 13).astype(dtype)


def counting():
    return np.arange(24 * 20, dtype="u4").reshape(24, 20)


def fractions():
    return np.random.default_rng(1).lognormal(0, 3, (24, 20)).astype("f4")


def is_within_a_pass(checkpoint):
    return "first_step" in checkpoint and bool(checkpoint["done"]["ranges"])


def is_within_a_later_pass(checkpoint):
    return is_within_a_pass(checkpoint) and bool(checkpoint["arrays"]) and bool(checkpoint["results"])


def is_in_a_later_round(checkpoint):
    return len(checkpoint["position"]) == 3 and checkpoint["position"][1] > 1


def is_within_a_later_sum(checkpoint):
    return is_in_a_later_round(checkpoint) and is_within_a_pass(checkpoint) and checkpoint["position"][2] == 0


def is_within_the_first_pass(checkpoint):
    return is_within_a_pass(checkpoint) and checkpoint["position"] == [0]


def is_within_the_last_sum(checkpoint):
    return is_within_a_pass(checkpoint) and len(checkpoint["position"]) == 1 and checkpoint["position"][0] > 1


def is_within_the_save(checkpoint):
    return "first_step" not in checkpoint and bool(checkpoint["done"]["ranges"])


# Its digest has the tiles of sums that are not under way, and today those are others.
FORMAT_1 = ((1, "cpu"), (1, "standin"))


@dataclass(frozen=True)
class Case:
    job: str
    x: Callable
    result: Callable  # From the input to the datasets of all outputs.
    stop_when: Callable = is_within_a_pass  # Of the last checkpoint in the journal.
    gpu_correction: int = 0  # The number of the last correction that concerns it on a GPU.
    is_hdf5: bool = True  # The first release wrote nothing else.
    correction: int = 0  # As `gpu_correction`, on any device.
    other_plans: tuple = ()  # The journals' formats and the devices for which today's plan is not known to be the same.

    def is_corrected(self, program):
        """Whether that came after the release whose files the program finds."""
        last = max(self.correction, 0 if program.device == "cpu" else self.gpu_correction)
        return last > 0 and last > program.stored_corrections()

    def write(self, program):
        x = self.x()
        program.data(x=x, options={"compression": "gzip", "chunks": (64, x.shape[1])} if len(x) > 64 else None)
        os.utime(program.folder / "in.h5", (INPUT_TIME, INPUT_TIME))
        program.text("job.yaml", "inputs: {x: {file: in.h5, dims: [h, w]}}" + self.job)
        shutil.copy(JACOBI, program.folder)

    def check(self, program):
        expected, found = self.result(program.read("in.h5")["x"]), results(program)
        assert found.keys() == expected.keys()
        for name, value in found.items():
            if value.dtype.kind == "f":
                assert_allclose(value, expected[name], rtol=1e-6, err_msg=name)
            else:
                assert_array_equal(value, expected[name], err_msg=name)
        assert not list(program.folder.glob("*.partial*"))


def results(program):
    files = [path.name for path in program.folder.glob("*.h5") if path.name != "in.h5"]
    found = {name: value for file in files for name, value in program.read(file).items()}
    if (store := program.folder / "out.zarr").exists():
        import zarr

        found |= {name: array[...] for name, array in zarr.open_group(store, mode="r").arrays()}
    images = {}
    for path in sorted([*program.folder.glob("out.*.tif"), *program.folder.glob("out.*.png")]):
        images.setdefault(path.name.split(".")[1], []).append(read_image(path))
    return found | {name: np.stack(each) if len(each) > 1 else each[0] for name, each in images.items()}


def read_image(path):
    import tifffile
    from PIL import Image

    return tifffile.imread(path) if path.suffix == ".tif" else np.asarray(Image.open(path))


def in_pages(x):
    return x + np.arange(6, dtype="u4")[:, None, None]


def sweep(now):
    after = now.copy()
    after[1:-1, 1:-1] = (now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]) / 4
    return after


def relaxed(x, most, until=0):
    u, rounds, change = x, 0, np.inf
    while rounds < most and change >= until:
        v = sweep(u)
        u = sweep(v)
        rounds, change = rounds + 1, np.abs(u - v).sum(dtype="f8")
    assert not until or 3 < rounds < most
    return {"u": u, "rounds": rounds}


def scanned(x):
    return {"z": x.cumsum(0, "u4").cumsum(1, "u4").cumsum(0, "u4") + x}


def around_a_loop(x):
    return {"before": x.sum(dtype="f8"), "after": (x / 8).sum(0, "f8")}


def summed_in_rounds(x):
    u, total = x.astype("f8"), 0
    for _ in range(4):
        total += u.sum()
        u = np.maximum.accumulate(np.maximum.accumulate(u, 0), 1) / 2 + x
    return {"total": total}


SWEEPS = """
scratch: {v: {like: x, init: x}}
outputs:
  u: {file: out.h5, like: x, init: x}
  rounds: {file: out.h5, dims: [], dtype: int32}
x-sweep: &sweep {kernel: jacobi, source: jacobi.cu, threads: [w - 2, h - 2], split: [h, w], halo: 1}
steps:
  - steps:
      - {<<: *sweep, args: [v, u, h, w]}
      - {<<: *sweep, args: [u, v, h, w]}
      - compute: rounds = rounds + 1
"""
AROUND_A_LOOP = """
scratch: {u: {like: x, init: x}}
outputs: {before: {file: out.h5}, after: {file: out.h5}}
steps:
  - compute: before = sum(x)
  - repeat: 20
    until: sum(u) < before / 6
    steps: [compute: u = u / 2]
  - compute: after = sum(u, h)
"""
SCANS = """
x-scan: &scan
  kernel: scan
  code: |
    template <class T> __global__ void scan(T* z, int lines, int apart, int length, int stride) {
      const int line = blockIdx.x * blockDim.x + threadIdx.x;
      for (int k = 1; line < lines && k < length; ++k) {
        T* here = z + line * apart + k * stride;
        *here = %s;
      }
    }
x-down: &down {<<: *scan, kernel: "scan<%s>", args: [u, w, 1, h, w], threads: w, split: w}
x-across: &across {<<: *down, args: [u, h, w, w, 1], threads: h, split: h}
"""
PAGES = "\nsizes: {k: 6}\ntile: {k: 1}\n"
PAGE_STEPS = "\nsteps: [compute: z = uint32(index(k)) + x, compute: y = uint16(z)]\n"

CASES = {
    "contiguous": Case(
        """
tile: {h: 5, w: 7}
outputs: {z: {file: out.h5}}
steps: [compute: "z = 3 * x + shift(x, h, 1)"]
""",
        counting,
        lambda x: {"z": 3 * x + np.vstack([x[1:], x[-1:]])},
    ),
    "compressed": Case(
        """
tile: {h: 4}
outputs:
  y: {file: out.h5, compression: gzip, chunks: [4, 10]}
  z: {file: two.h5, compression: lz4, chunks: [2, 20]}
steps: [compute: y = x + 1, compute: z = x * x]
""",
        counting,
        lambda x: {"y": x + 1, "z": x * x},
    ),
    "straddling": Case(
        """
tile: {h: 5, w: 7}
outputs: {z: {file: out.h5, compression: zstd, chunks: [8, 8]}}
steps: [compute: z = 5 * x]
""",
        counting,
        lambda x: {"z": 5 * x},
        lambda checkpoint: is_within_a_pass(checkpoint) and "pieces" in str(checkpoint["lengths"]),
    ),
    "sum": Case(
        """
tile: {h: 2}
outputs: {total: {file: out.h5}, top: {file: out.h5}}
steps: [compute: "total = sum(x, h)", compute: top = max(x)]
""",
        fractions,
        lambda x: {"total": x.sum(0, "f8"), "top": x.max()},
    ),
    "passes": Case(
        SCANS % ("*here + here[-stride]", "unsigned")
        + """
tile: {h: 4, w: 4}
scratch: {u: {like: x, init: x}}
outputs: {z: {file: out.h5}}
steps: [*down, *across, *down, compute: z = u + x]
""",
        counting,
        scanned,
        is_within_a_later_pass,
    ),
    "resident": Case(
        "\ntile: {h: 6}" + SWEEPS + "    repeat: 6\n", fractions, lambda x: relaxed(x, 6), is_in_a_later_round
    ),
    "cast": Case(
        """
tile: {h: 4}
outputs: {z: {file: out.h5}}
steps: [compute: z = int32(x)]
""",
        fractions,
        lambda x: {"z": x.astype("i4")},
        gpu_correction=1,
    ),
    "zarr": Case(
        """
tile: {h: 5}
outputs: {z: {file: out.zarr, compression: zstd, chunks: [4, 10]}, top: {file: out.zarr}}
steps: [compute: z = 5 * x, compute: "top = max(x, w)"]
""",
        counting,
        lambda x: {"z": 5 * x, "top": x.max(1)},
        is_hdf5=False,
    ),
    "tiff": Case(
        PAGES
        + "outputs: {z: {file: out.z.tif, dims: [k, h, w]}, y: {file: out.y.tif, compression: gzip}}"
        + PAGE_STEPS,
        counting,
        lambda x: {"z": in_pages(x), "y": in_pages(x).astype("u2")},
        is_hdf5=False,
    ),
    "series": Case(
        PAGES + 'outputs: {z: {file: "out.z.{k}.tif", dims: [k, h, w]}, y: {file: "out.y.{k}.png"}}' + PAGE_STEPS,
        counting,
        lambda x: {"z": in_pages(x), "y": in_pages(x).astype("u2")},
        is_hdf5=False,
    ),
    "png": Case(
        """
tile: {h: 4}
outputs: {z: {file: out.z.png}}
steps: [compute: z = uint16(x)]
""",
        counting,
        lambda x: {"z": x.astype("u2")},
        is_hdf5=False,
    ),
    "found": Case(
        """
tile: {h: 2}
outputs: {z: {file: out.h5}}
steps: [compute: "z = compress(x, w, where=max(x, h) % 3 > 0, into=kept)"]
""",
        counting,
        lambda x: {"z": x[:, x.max(0) % 3 > 0]},
        is_hdf5=False,
        other_plans=((2, "cpu"), (2, "standin")),
    ),
    # In the rest the release chooses the tiles, so the arrays are large enough for several on a GPU.
    "own_tiles": Case(
        """
outputs: {z: {file: out.h5}}
steps: [compute: z = 3 * x + 1]
""",
        lambda: pattern((1600, 1024), "u8"),
        lambda x: {"z": 3 * x + 1},
    ),
    "own_save": Case(
        """
outputs:
  top: {file: out.h5}
  copy: {file: out.h5, like: x, init: x, compression: zstd, chunks: [64, 1024]}
steps: [compute: top = max(x)]
""",
        lambda: pattern((640, 1024), "u8"),
        lambda x: {"top": x.max(), "copy": x},
        is_within_the_save,
    ),
    "own_sum": Case(
        """
outputs: {total: {file: out.h5}, columns: {file: out.h5}}
steps: [compute: total = sum(x / 3), compute: "columns = sum(x / 3, h)"]
""",
        lambda: pattern((512, 512), "f4"),
        lambda x: {"total": (x / 3).sum(dtype="f8"), "columns": (x / 3).sum(0, "f8")},
    ),
    "own_resident": Case(
        SWEEPS + "    repeat: 6\n", lambda: pattern((128, 64), "f4"), lambda x: relaxed(x, 6), is_in_a_later_round
    ),
    "own_until": Case(
        SWEEPS + "    repeat: 20\n    until: sum(abs(u - v)) < 175000\n",
        lambda: pattern((512, 512), "f4"),
        lambda x: relaxed(x, 20, 175000),
        is_in_a_later_round,
        other_plans=(*FORMAT_1, (2, "standin")),  # There the loop keeps a temporary, whose meaning no digest covers.
    ),
    "own_before_until": Case(
        AROUND_A_LOOP, lambda: pattern((512, 512), "f4"), around_a_loop, is_within_the_first_pass, other_plans=FORMAT_1
    ),
    "own_after_until": Case(
        AROUND_A_LOOP,
        lambda: pattern((512, 512), "f4"),
        around_a_loop,
        is_within_the_last_sum,
        correction=20,
        other_plans=((1, "standin"),),
    ),
    # Its steps have no cut in common, so the loop is not resident, and can be stopped in the middle of its sum.
    "own_sum_in_rounds": Case(
        SCANS % ("max(*here, here[-stride])", "float")
        + """
scratch: {u: {like: x, init: x}}
outputs: {total: {file: out.h5, dims: [], dtype: float64}}
steps:
  - repeat: 4
    steps: [compute: total = total + sum(u), *down, *across, compute: u = u / 2 + x]
""",
        lambda: pattern((512, 512), "f4"),
        summed_in_rounds,
        is_within_a_later_sum,
        gpu_correction=21,
    ),
}
