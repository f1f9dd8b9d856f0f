"""An output is out of date, and a kernel is compiled again, when a header, a library or a link has changed."""

import json
import os
import shutil
import signal
import subprocess

import h5py
import numpy as np
import pytest
import tifffile
import xxhash

from conftest import ROOT, need_cuda
from released.stopping import fault

OUTPUT = "sizes: {n: 1}\noutputs: {y: {file: out.h5, dims: [n], dtype: float32}}\n"


def result(ferry, *flags, **options):
    ferry.call("run", "job.yaml", "--report", "report.json", *flags, **options)
    return ferry.report()["status"], ferry.read()["y"][0]


def check_follows(ferry, write, **options):
    """`write` makes the job's result a given number."""
    write(1)
    assert result(ferry, **options) == ("done", 1)
    assert result(ferry, **options) == ("up-to-date", 1)
    write(2)
    assert "changed" in ferry.call("run", "job.yaml", status=2, **options).stderr
    assert result(ferry, "--update", **options) == ("done", 2)


@pytest.mark.parametrize("way", ["-isystem", "CPLUS_INCLUDE_PATH", "macro"])
def test_a_kernels_header(each, way):
    include = "#define TEXT(x) #x\n#include TEXT(mine/gain.h)" if way == "macro" else "#include <gain.h>"
    each.text("k.cu", include + "\n__global__ void k(float* y) { y[0] = GAIN; }\n")
    flags = "-isystem, mine" if way == "-isystem" else ""
    each.text("job.yaml", OUTPUT + f"steps: [{{kernel: k, source: k.cu, args: [y], threads: 1, flags: [{flags}]}}]")
    env = {way: str(each.folder / "mine")} if way.isupper() else {}
    # In a shared cache, the stand-in could trace the same machine code to an earlier run's folder.
    env["FERRY_CACHE_DIR"] = str(each.folder / "cache")
    check_follows(each, lambda gain: each.text("mine/gain.h", f"#define GAIN {gain}\n"), env=env)


def test_nvrtc_compiles_several_kernels_with_an_empty_cache(ferry):
    need_cuda()
    ferry.data("sample.h5", counts=np.ones((2, 4, 4), "u2"), flat=np.ones((4, 4), "u2"), dark=np.ones((4, 4), "u2"))
    env = {"FERRY_CACHE_DIR": str(ferry.folder / "cache")}
    done = ferry.call("check", ROOT / "jobs/flatfield.yaml", "--arch", "sm_90", env=env, timeout=300)
    assert "ok for sm_90" in done.stdout


def test_another_folder_with_another_header(ferry):
    ferry.text("k.c", "#include <gain.h>\nvoid k(float* y) { y[0] = GAIN; }\n")
    ferry.text("job.yaml", OUTPUT + "steps: [{kernel: k, source: k.c, args: [y]}]")
    for folder, gain, expected in (("a b", 1, "done"), ("copy", 1, "up-to-date"), ("c", 2, "done")):
        ferry.text(f"{folder}/gain.h", f"#define GAIN {gain}\n")
        assert result(ferry, "--update", env={"CPATH": folder}) == (expected, gain)


@pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
def test_a_fortran_include(ferry):
    ferry.text("k.f90", 'subroutine k(y)\nreal :: y(1)\n#include "gain.inc"\nend\n')
    ferry.text("job.yaml", OUTPUT + 'steps: [{kernel: k, source: k.f90, signature: "void k(float* y)", args: [y]}]')
    check_follows(ferry, lambda gain: ferry.text("mine/gain.inc", f"y(1) = {gain}\n"), env={"CPATH": "mine"})


@pytest.mark.parametrize("way", ["static", "shared", "of a library"])
def test_a_linked_library(ferry, way):
    def shell(command):
        subprocess.run(command, shell=True, check=True, cwd=ferry.folder)

    def write(gain):
        ferry.text("lib/gain.c", f"float gain(void) {{ return {gain}; }}\n")
        archive = "cc -fPIC -c gain.c && ar rcs libgain.a gain.o"
        shell("cd lib && " + (archive if way == "static" else "cc -fPIC -shared gain.c -o libgain.so"))
        if way == "of a library" and gain == 1:
            shell("cc -fPIC -shared k.c -o k.so -Llib -lgain")

    ferry.text("k.c", "float gain(void);\nvoid k(float* y) { y[0] = gain(); }\n")
    code = 'library: k.so, signature: "void k(float* y)"' if way == "of a library" else "source: k.c, flags: -lgain"
    ferry.text("job.yaml", OUTPUT + f"steps: [{{kernel: k, {code}, args: [y]}}]")
    check_follows(ferry, write, env=dict.fromkeys(["LIBRARY_PATH", "LD_LIBRARY_PATH"], str(ferry.folder / "lib")))


COPY = "inputs: {x: {file: %s}}\noutputs: {y: {file: out.h5, like: x, init: x}}"


@pytest.mark.parametrize(("link", "target", "name"), [("in.h5", "%d/in.h5", "in.h5"), ("now", "%d", "now/in.h5")])
def test_a_symbolic_link_to_a_file_of_the_same_size_and_time(ferry, link, target, name):
    def write(number):
        (ferry.folder / str(number)).mkdir()
        ferry.data(f"{number}/in.h5", x=[number])
        os.utime(ferry.folder / f"{number}/in.h5", (1e9, 1e9))
        (ferry.folder / link).unlink(missing_ok=True)
        (ferry.folder / link).symlink_to(target % number)

    ferry.text("job.yaml", COPY % name)
    check_follows(ferry, write)


def test_an_external_link_in_the_middle_of_a_chain(ferry):
    def link(name, *target):
        with h5py.File(ferry.folder / name, "w") as file:
            file["x"] = h5py.ExternalLink(*target)

    ferry.data("data.h5", x1=[1], x2=[2])
    link("in.h5", "middle.h5", "x")
    ferry.text("job.yaml", COPY % "in.h5")
    check_follows(ferry, lambda number: link("middle.h5", "data.h5", f"x{number}"))


def test_unfinished_work_minds_a_header_and_not_verify(ferry, faults):
    def write(gain, keys=""):
        ferry.text("mine/gain.h", f"#define GAIN {gain}\n")
        step = f"{{kernel: k, source: k.c, args: [y], split: n, flags: -isystemmine{keys}}}"
        ferry.text("job.yaml", OUTPUT.replace("n: 1", "n: 40") + f"tile: {{n: 1}}\nsteps: [{step}]")

    ferry.text("k.c", "#include <gain.h>\nvoid k(float* y) { y[0] = GAIN; }\n")
    write(1)
    ferry.call("run", "job.yaml", "--threads", 1, env=fault(faults, int(signal.SIGUSR1), 20), status=75)
    write(2)
    assert "'mine/gain.h' has changed since it was started" in ferry.call("run", "job.yaml", status=2).stderr
    write(1, ", verify: false")
    assert result(ferry) == ("done", 1) and ferry.report()["tiles_resumed"] > 0
    assert result(ferry) == ("up-to-date", 1)
    write(1)
    assert "the job's 'steps' has changed" in ferry.call("run", "job.yaml", status=2).stderr


def test_a_correction_is_named_though_it_brings_in_another_file(ferry):
    tifffile.imwrite(ferry.folder / "in.tif", np.eye(3, dtype="i2"))
    ferry.run("inputs: {x: {file: in.tif}}\noutputs: {y: {file: out.h5}}\nsteps: [compute: y = x + 1]")
    with h5py.File(ferry.folder / "out.h5", "a") as file:
        file.attrs["ferry_corrections"] = np.int32(22)
    band = '<PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand>'
    ferry.text("in.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>")  # The release did not look at it.
    assert "corrected how it unpacks a TIFF" in ferry.call("run", "job.yaml", status=2).stderr
    os.utime(ferry.folder / "in.tif", (0, 0))
    assert "the input 'in.tif'" in ferry.call("run", "job.yaml", status=2).stderr


@pytest.mark.parametrize(("dims", "status"), [("c, y, x", 0), ("y, x, c", 2)])
def test_a_releases_work_on_an_ome_tiff_is_resumed_only_if_it_has_the_same_pages(ferry, faults, dims, status):
    ferry.data(a=np.ones((40, 5, 6), "u2"))
    arrays = f"inputs: {{a: {{file: in.h5, dims: [{dims}]}}}}\noutputs: {{b: {{file: b.ome.tif}}}}\n"
    ferry.text("job.yaml", arrays + f"tile: {{{dims[0]}: 1}}\nsteps: [compute: b = a + a]")
    ferry.call("run", "job.yaml", "--threads", 1, env=fault(faults, int(signal.SIGUSR1), 40), status=75)
    journal = ferry.folder / "b.ome.tif.partial.journal"
    line, rest = journal.read_text().split(" ", 1)[1].split("\n", 1)
    line = json.dumps(json.loads(line) | {"corrections": 22})
    journal.write_text(f"{xxhash.xxh3_128_hexdigest(line.encode())} {line}\n{rest}")
    ended = ferry.call("run", "job.yaml", status=status)
    assert ("axes of a microscope" if status else "resuming") in ended.stdout + ended.stderr
