"""Files for which libhdf5 would give zeros or rounded values without an error. The reference is h5py."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from conftest import copy_job

X = np.arange(1, 13, dtype="u2").reshape(3, 4)


def run(ferry, file="in.h5", **options):
    ferry.text("job.yaml", copy_job(["x"]).replace("in.h5", file))
    said = ferry.call("run", "job.yaml", "--overwrite", **options).stderr
    return ferry.read()["x_"], said


def float_type(size, exponent, mantissa, bias, order=h5py.h5t.ORDER_LE):
    kind = h5py.h5t.IEEE_F64LE.copy()
    kind.set_fields(exponent + mantissa, mantissa, exponent, 0, mantissa)
    kind.set_precision(1 + exponent + mantissa)
    kind.set_size(size)
    kind.set_ebias(bias)
    kind.set_order(order)
    return kind


@pytest.mark.parametrize(
    "layout",
    [
        (2, 8, 7, 127),
        (2, 8, 7, 127, h5py.h5t.ORDER_BE),
        (2, 3, 12, 3),
        (2, 5, 10, 30),
        (3, 7, 16, 63),
        (4, 10, 21, 511),
        (4, 6, 25, 31),
        (1, 4, 3, 7),
    ],
    ids=str,
)
@pytest.mark.parametrize("chunked", [False, True])
def test_floats_that_are_not_ieees(ferry, layout, chunked):
    values = np.array([1, -1.5, 1 + 2.0**-12, 1 + 2.0**-25, 2.0**-28, 2.0**-33, 2.0**20, 2.0**200, 0])
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if chunked:
        properties.set_chunk((4,))
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        space = h5py.h5s.create_simple(values.shape)
        h5py.h5d.create(file.id, b"x", float_type(*layout), space, properties).write(h5py.h5s.ALL, h5py.h5s.ALL, values)
        expected = file["x"][()]
    assert_array_equal(run(ferry)[0], expected.astype(expected.dtype.newbyteorder("=")), strict=True)


def test_floats_wider_than_any_dtype_are_refused(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", float_type(8, 7, 56, 63), h5py.h5s.create_simple((2,)))
    assert "56 bits of mantissa" in ferry.error(copy_job(["x"]))


def virtual(folder, source, kind, name="in.h5"):
    """Only libhdf5 can follow `converted` and `reshaped`, or find the shape of `unlimited`."""
    with h5py.File(folder / name, "a") as file:
        if kind == "link":
            file["x"] = h5py.ExternalLink(source, "raw")
            return
        stored = h5py.VirtualSource(source, "raw", X.shape, maxshape=(None, 4))
        shape = (12,) if kind == "reshaped" else X.shape
        layout = h5py.VirtualLayout(shape, "f4" if kind == "converted" else "u2", maxshape=(None, *shape[1:]))
        if kind == "unlimited":
            layout[: h5py.h5s.UNLIMITED] = stored[: h5py.h5s.UNLIMITED]
        else:
            layout[:] = stored
        file.create_virtual_dataset("x", layout)


def raw(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("raw", data=X, maxshape=(None, 4))


KINDS = ["converted", "reshaped", "unlimited", "link"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_that_is_its_own_file_by_name(ferry, kind):
    raw(ferry.folder / "in.h5")
    virtual(ferry.folder, "./in.h5", kind)
    assert_array_equal(run(ferry)[0].ravel(), X.ravel())


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_beside_the_true_file_of_a_symbolic_link(ferry, kind):
    (ferry.folder / "true").mkdir()
    raw(ferry.folder / "true/raw.h5")
    virtual(ferry.folder, "raw.h5", kind, "true/master.h5")
    (ferry.folder / "in.h5").symlink_to("true/master.h5")
    assert_array_equal(run(ferry)[0].ravel(), X.ravel())


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_that_a_writer_holds_is_refused(ferry, kind):
    raw(ferry.folder / "raw.h5")
    virtual(ferry.folder, "raw.h5", kind)
    with h5py.File(ferry.folder / "raw.h5", "a"):
        assert "raw.h5' is still open for writing" in ferry.error(copy_job(["x"]))
    with h5py.File(ferry.folder / "raw.h5"):
        assert run(ferry)[1] == ""


def test_a_writer_without_locks_is_noticed_on_a_local_disk(ferry):
    system = subprocess.run(["stat", "-fc", "%T", ferry.folder], capture_output=True, text=True).stdout.strip()
    if system not in ("ext2/ext3", "xfs", "btrfs", "tmpfs", "overlayfs"):
        pytest.skip("this file system does not tell")
    ferry.data(x=X)
    with h5py.File(ferry.folder / "in.h5", "a", locking=False):
        assert "'in.h5' is still open for writing" in ferry.error(copy_job(["x"]))
    tifffile.imwrite(ferry.folder / "in.tif", X.astype("f4"), photometric="minisblack")
    with (ferry.folder / "in.tif").open("ab"):
        assert "'in.tif' is still open for writing" in ferry.error(copy_job(["x"]).replace("in.h5", "in.tif"))


def test_one_held_file_among_many_stops_all_ranks(ferry):
    for i in range(20):
        ferry.data(f"{i}.h5", x=X)
    with h5py.File(ferry.folder / "17.h5", "a"):
        job = copy_job(["x"], "stack: t").replace("in.h5", "'*.h5'")
        assert "'17.h5' is still open for writing" in ferry.error(job, ranks=2)


@pytest.mark.parametrize("error", [37, 38, 524])
def test_a_file_system_without_locks(ferry, error):
    ferry.text("locks.c", f"#include <errno.h>\nint flock(int fd, int how) {{ errno = {error}; return -1; }}")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", "locks.so", "locks.c"], cwd=ferry.folder, check=True)
    raw(ferry.folder / "raw.h5")
    for kind in KINDS:
        virtual(ferry.folder, "raw.h5", kind, f"{kind}.h5")
        value, said = run(ferry, f"{kind}.h5", env={"LD_PRELOAD": str(ferry.folder / "locks.so")})
        assert (value.ravel().tolist(), said) == (X.ravel().tolist(), "")


def write_and_die(ferry, swmr):
    script = f"""
import h5py, os
file = h5py.File("in.h5", "w", libver="v110")
x = file.create_dataset("x", data=[[1] * 5000], maxshape=(None, 5000), chunks=(1, 5000))
if {swmr}:
    file.swmr_mode = True
x.resize(3, 0)
x[1:] = 2
x.flush() if {swmr} else file.flush()
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], cwd=ferry.folder, check=True)


def test_a_file_whose_swmr_writer_died_is_read_with_a_warning(ferry):
    write_and_die(ferry, swmr=True)
    value, said = run(ferry)
    with h5py.File(ferry.folder / "in.h5", swmr=True) as file:
        assert_array_equal(value, file["x"])
    assert value.sum() == 25000 and "'in.h5' has not been closed by its SWMR writer" in said


def test_a_file_whose_other_writer_died_is_refused_under_any_name(ferry):
    write_and_die(ferry, swmr=False)
    assert "'in.h5' is marked as open for writing" in ferry.error(copy_job(["x"]))
    with h5py.File(ferry.folder / "master.h5", "w") as file:
        file["x"] = h5py.ExternalLink("in.h5", "x")
    assert "cannot be opened" in ferry.error(copy_job(["x"]).replace("in.h5", "master.h5"))


def series(ferry, blocks):
    """Row i has the files a{i} and b{i} side by side."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple((0, 2 * len(blocks)), (h5py.h5s.UNLIMITED, 2 * len(blocks)))
    for column, (letter, numbers) in enumerate(blocks.items()):
        for i in numbers:
            ferry.data(f"{letter}{i}.h5", raw=[[10 * i + column] * 2])
        space.select_hyperslab((0, 2 * column), (h5py.h5s.UNLIMITED, 1), (1, 1), (1, 2))
        properties.set_virtual(space, f"{letter}%b.h5".encode(), b"raw", h5py.h5s.create_simple((1, 2)))
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_I64LE, space, properties)


def test_a_gap_in_one_of_two_series_is_an_error(ferry):
    series(ferry, {"a": [0, 1, 2], "b": [0, 1, 2]})
    assert_array_equal(run(ferry)[0], [[0, 0, 1, 1], [10, 10, 11, 11], [20, 20, 21, 21]])
    for name in ("b2.h5", "b1.h5"):
        os.remove(ferry.folder / name)
        assert f"its virtual source 'raw' in '{name}' is missing" in ferry.error(copy_job(["x"]), "--overwrite")


@pytest.mark.parametrize("later", [3, 1000])
def test_a_series_that_goes_on_after_a_gap_is_refused(ferry, later):
    series(ferry, {"a": [0, 1, later]})
    message = ferry.error(copy_job(["x"]))
    assert "'raw' in 'a2.h5' is missing" in message and f"'a{later}.h5'" in message
    (ferry.folder / f"a{later}.h5").rename(ferry.folder / f"a{later}-old.h5")
    assert len(run(ferry)[0]) == 2


@pytest.mark.parametrize(("file", "name"), [("run%b/part.h5", "raw"), ("s1%b0.h5", "raw"), ("all.h5", "g/raw%b")])
def test_a_gap_is_found_wherever_a_series_has_its_number(ferry, file, name):
    def add(block):
        path = ferry.folder / file.replace("%b", str(block))
        path.parent.mkdir(exist_ok=True)
        with h5py.File(path, "a") as source:
            source[name.replace("%b", str(block))] = [block]

    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (1,), (1,))
    properties.set_virtual(space, file.encode(), name.encode(), h5py.h5s.create_simple((1,)))
    with h5py.File(ferry.folder / "in.h5", "w") as master:
        h5py.h5d.create(master.id, b"x", h5py.h5t.STD_I64LE, space, properties)
    add(0)
    add(1)
    assert run(ferry)[0].tolist() == [0, 1]
    add(40)
    assert "after the gap" in ferry.error(copy_job(["x"]), "--overwrite")


def test_a_broken_file_does_not_end_a_series(ferry):
    series(ferry, {"a": [0, 1]})
    ferry.text("a2.h5", "half a copy")
    assert "a2.h5' is not an HDF5 file" in ferry.error(copy_job(["x"]), "--overwrite")
