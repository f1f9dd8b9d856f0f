"""One kernel from file to file."""

import json
import os
import pty

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import sample

SAXPY = """
    params: {a: 2.5}
    inputs:
      x: {file: in.h5, dims: [n]}
      y: {file: in.h5, dims: [n]}
    outputs:
      z: {file: out.h5, like: x}
    steps:
      - {kernel: saxpy, source: saxpy.cu, args: [z, a, x, y, n], threads: n, split: n}
"""


def saxpy_data(ferry, count):
    x, y = np.random.default_rng(count).integers(-999, 999, (2, count)).astype("f4")
    ferry.data(x=x, y=y)
    return 2.5 * x + y


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_flat_field_of_a_real_scan_matches_numpy(each, ranks):
    scan = sample("tooth.h5")
    each.text(
        "mean.cu",
        """
        __global__ void mean(float* out, const float* frames, int count, int pixels) {
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i >= pixels) return;
          double sum = 0;
          for (int frame = 0; frame < count; ++frame) sum += frames[frame * pixels + i];
          out[i] = sum / count;
        }""",
    )
    job = """
        params: {scan: }
        inputs:
          proj:  {file: $scan, dataset: /exchange/data, dims: [angle, h, w]}
          flats: {file: $scan, dataset: /exchange/data_white, dims: [f, h, w]}
          darks: {file: $scan, dataset: /exchange/data_dark, dims: [d, h, w]}
        scratch: {flat: {dims: [h, w], dtype: float32}, dark: {like: flat}}
        outputs: {z: {file: out.h5, like: proj}}
        steps:
          - {kernel: mean, source: mean.cu, args: [flat, flats, f, h * w], threads: h * w}
          - {kernel: mean, source: mean.cu, args: [dark, darks, d, h * w], threads: h * w}
          - kernel: flatfield<float>
            source: flatfield.cu
            args: [z, proj, dark, flat, angle, h * w, 1e-6]
            threads: [h * w, angle]
            split: [angle, h]
    """
    z = each.run(job, "--set", f"scan={scan}", ranks=ranks)["z"]
    with h5py.File(scan) as file:
        proj, flat, dark = (file[f"exchange/data{name}"][()].astype("f8") for name in ("", "_white", "_dark"))
    expected = -np.log(np.maximum((proj - dark.mean(0)) / (flat.mean(0) - dark.mean(0)), 1e-6))
    assert_allclose(z, expected, atol=1e-6)
    assert all(rank["tiles"] > 0 for rank in each.report()["ranks"])


@pytest.mark.parametrize(
    ("count", "tile", "ranks", "tiles"),
    [(1000, 7, 0, 143), (1000, 333, 2, 4), (5, 3, 4, 2), (1, 9, 3, 1), (0, 4, 0, 1), (0, 4, 2, 1)],
    ids=["ragged", "ragged-on-ranks", "more-ranks-than-tiles", "one-element", "empty", "empty-on-ranks"],
)
def test_any_length_and_tile(each, count, tile, ranks, tiles):
    expected = saxpy_data(each, count)
    assert_array_equal(each.run(SAXPY, "--tile", f"n={tile}", ranks=ranks)["z"], expected, strict=True)
    assert each.report()["tiles"] == tiles


def test_the_signature_comes_from_the_compiler_not_from_a_comment(each):
    job = """
        outputs: {z: {file: out.h5, dims: [n], dtype: float64}}
        sizes: {n: 4}
        steps:
          - kernel: put
            code: |
              // __global__ void put(int* z, int wrong)
              /* __global__ void put(float* z, double a, float b, float c, float d) { */
              typedef double real;
              #define ARGS real* z, float a, const real b, short c, const int* d
              extern "C" __global__ void put(ARGS) { z[0] = a; z[1] = b; z[2] = c; z[3] = *d; }
            args: [z, 2, 2, 1e3, n * 010]
            grid: 1
            block: 1
    """
    assert_array_equal(each.run(job)["z"], [2, 2, 1000, 40])


def test_init_like_dtype_and_several_files(each):
    x = np.arange(12, dtype="u4").reshape(3, 4) + 2147483630
    each.data(x=x)
    job = """
        inputs:
          x: {file: in.h5}
          signed: {file: in.h5, dataset: x, dtype: int32}
        outputs:
          zeros: {file: out.h5, like: x, init: 0}
          sevens: {file: out.h5, like: x, dtype: float16, init: 7}
          copy: {file: new/folder/other.h5, dataset: a/b, like: signed, dtype: complex128, init: signed}
    """
    out = each.run(job, ranks=2)
    assert_array_equal(out["zeros"], np.zeros_like(x), strict=True)
    assert_array_equal(out["sevens"], np.full(x.shape, 7, "f2"), strict=True)
    with h5py.File(each.folder / "new/folder/other.h5") as file:
        assert_array_equal(file["a/b"][()], x.astype("i4").astype("c16"), strict=True)


def test_a_kernel_that_scribbles_on_its_inputs_affects_nothing_else(each):
    x, row = np.arange(600, dtype="f4").reshape(20, 30), np.arange(30, dtype="f4")
    each.data(x=x, row=row)
    job = """
        inputs: {x: {file: in.h5, dims: [h, w]}, row: {file: in.h5, dims: [w]}}
        outputs: {a: {file: out.h5, like: x}, b: {file: out.h5, like: x}}
        x-add: &add
          kernel: add
          code: |
            __global__ void add(float* z, float* x, float* row, int h, int w) {
              for (int i = 0; i < h * w; ++i) z[i] = x[i] + row[i % w], x[i] = -1;
              for (int i = 0; i < w; ++i) row[i] = -1;
            }
          grid: 1
          block: 1
          split: [h, w]
        steps: [{<<: *add, args: [a, x, row, h, w]}, {<<: *add, args: [b, x, row, h, w]}]
    """
    for tile in ("h=3", "h=3,w=8"):
        out = each.run(job, "--tile", tile)
        assert_array_equal(out["a"], x + row)
        assert_array_equal(out["b"], x + row)


def test_vector_pointers_are_never_cut(each):
    x = np.arange(1004, dtype="f4")
    each.data(x=x)
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {z: {file: out.h5, like: x}}
        steps:
          - kernel: turn
            code: |
              __global__ void turn(float4* z, const float4* x, int n) {
                const int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) z[i] = make_float4(x[i].w, x[i].z, x[i].y, x[i].x);
              }
            args: [z, x, n // 4]
            threads: n / 4
            split: n
    """
    assert_array_equal(each.run(job, ranks=3)["z"], x.reshape(-1, 4)[:, ::-1].ravel())
    assert "multiple of 4" in each.error(job, "--tile", "n=10")


def test_a_slow_rank_holds_up_no_one(ferry):
    """Rank 1 stays in its first tile until the other has been through all but those that it was handed."""
    ferry.text(
        "wait.c",
        """
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void work(int* z, int offset) {
          static int done;
          *z = offset;
          if (atoi(getenv("OMPI_COMM_WORLD_RANK")) == 1) while (access("go", F_OK) != 0) usleep(1000);
          else if (++done == 90) fclose(fopen("go", "w"));
        }""",
    )
    job = """
        sizes: {n: 100}
        tile: {n: 1}
        outputs: {z: {file: out.h5, dims: [n], dtype: int32}}
        steps: {kernel: work, source: wait.c, args: [z, n.offset], split: n}
    """
    assert_array_equal(ferry.run(job, ranks=2)["z"], np.arange(100))
    assert ferry.report()["ranks"][0]["tiles"] >= 90


def test_the_first_line_the_summary_and_the_report(ferry):
    saxpy_data(ferry, 1000)
    ferry.text("job.yaml", SAXPY)
    lines = ferry.call("run", "job.yaml", "--report", "report.json", ranks=2).stdout.splitlines()
    assert len(lines) == 2
    assert "on cpu, 2 ranks" in lines[0]
    assert "slowest stage" in lines[1]
    report = ferry.report()
    assert (report["name"], report["status"], report["tiles_resumed"]) == ("job", "done", 0)
    assert report["bytes_read"] == {"x": 4000, "y": 4000}
    assert [(rank["rank"], rank["device"]) for rank in report["ranks"]] == [(0, "cpu"), (1, "cpu")]
    assert list(report["ranks"][1]["seconds"]) == ["read", "copy_in", "invoke", "copy_out", "write"]
    assert ferry.call("run", "job.yaml", "--overwrite", "--quiet").stdout == ""


def test_a_terminal_gets_a_progress_bar(ferry):
    ferry.text("nap.c", "#include <unistd.h>\nvoid nap(int* z) { usleep(100000); }")
    ferry.text(
        "job.yaml",
        """
        sizes: {n: 6}
        outputs: {z: {file: out.h5, dims: [n], dtype: int32}}
        steps: {kernel: nap, source: nap.c, args: z, split: n}
        """,
    )
    screen, terminal = pty.openpty()
    ferry.call("run", "job.yaml", "--tile", "n=1", stdout=terminal, env={"TERM": "xterm"})
    shown = os.read(screen, 10000).decode()
    assert "\r[===" in shown
    assert "B/s" in shown
    assert "left" in shown


def test_a_later_job_reads_an_earlier_ones_output(ferry):
    expected = saxpy_data(ferry, 10)
    ferry.text("a.yaml", SAXPY)
    ferry.text("b.yaml", "inputs: {z: {file: out.h5}}\noutputs: {w: {file: next.h5, like: z, init: z}}")
    plans = json.loads(ferry.call("check", "a.yaml", "b.yaml", "--json").stdout)["jobs"]
    assert plans[1]["arrays"][1]["shape"] == [10]
    ferry.call("run", "a.yaml", "b.yaml", "--set", "a=2.5")
    assert_array_equal(ferry.read("next.h5")["w"], expected)


def test_files_as_people_save_them(each):
    folder = each.folder / "mes données" / 'l\'"été"'
    folder.mkdir(parents=True)
    saved = {
        "tâche 1.yaml": "outputs: {z: {file: résultat final.h5, dims: [], dtype: int32}}\n"
        "steps: {kernel: put, source: mon noyau.cu, args: z, grid: 1, block: 1, defines: {TEXT: '\"$$(x) `y`\"'}}\n",
        "mon noyau.cu": '#include "en tête.cuh"\n__global__ void put(int* z) { *z = ANSWER + sizeof(TEXT); }\n',
        "en tête.cuh": "// é\n#define ANSWER \\\n  40\n",
    }
    for name, text in saved.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    each.call("run", folder / "tâche 1.yaml")
    assert each.read("résultat final.h5")["z"] == 40 + len("$(x) `y`") + 1


def test_help_and_version(ferry):
    assert ferry.call("--version", ranks=2).stdout.count("ferry 0.") == 1
    assert all(command in ferry.call("--help").stdout for command in ("run", "check", "verify", "devices"))
    assert "--memory" in ferry.call("run", "--help").stdout
