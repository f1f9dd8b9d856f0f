"""What ferry reads is what h5py reads."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

TYPES = ["?", "i1", ">i2", "i4", ">i8", "u1", "u2", ">u4", "u8", "f2", ">f2", ">f4", "f8", "c8", ">c16"]
LAYOUTS = {
    "contiguous": {},
    "chunks": {"chunks": (4, 5)},
    "gzip": {"chunks": (4, 5), "compression": "gzip"},
    "shuffle": {"chunks": (13, 3), "compression": "gzip", "shuffle": True},
    "checksum": {"chunks": (4, 5), "fletcher32": True, "shuffle": True},
}


def copy_job(names, more=""):
    inputs = "".join(f"\n  {name}: {{file: in.h5, {more}}}" for name in names)
    return f"inputs:{inputs}\noutputs:" + "".join(f"\n  {n}_: {{file: out.h5, like: {n}, init: {n}}}" for n in names)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_type_in_every_layout(ferry, layout):
    values = np.random.default_rng(1).uniform(0, 100, (13, 11)) * (np.arange(11) % 4 > 0)
    arrays = {f"x{i}": (values * (1 + 2j) if "c" in name else values).astype(name) for i, name in enumerate(TYPES)}
    with h5py.File(ferry.folder / "in.h5", "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **LAYOUTS[layout])
    out = ferry.run(copy_job(arrays), "--memory", "400", ranks=2)
    for name, array in arrays.items():
        assert_array_equal(out[name + "_"], array.astype(array.dtype.newbyteorder("=")), name, strict=True)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "uint16", "uint64", "float16", "float32", "complex128"])
def test_dtype_converts_as_astype_does(ferry, dtype):
    arrays = {
        "wide": np.array([0, 1, 300, 2049, 4294967295], "u4"),
        "negative": np.array([-1, -129, -(2**40) - 1], "i8"),
        "real": np.array([0.0, 0.9, 2.5, 100.7, 1 + 2.0**-11 + 2.0**-40]),
        "pair": np.array([0, 2j, 3.5 + 1j], "c8"),
    }
    ferry.data(**arrays)
    out = ferry.run(copy_job(arrays, f"dtype: {dtype}"))
    with np.errstate(over="ignore"):
        for name, array in arrays.items():
            assert_array_equal(out[name + "_"], array.astype(dtype), name, strict=True)


def test_what_was_never_written_is_the_fill_value(ferry):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_dataset("sparse", (10, 10), "i4", chunks=(3, 4), compression="gzip", fillvalue=-9)[4, 5] = 1
        file.create_dataset("blank", (10,), "f4", fillvalue=2.5)
        expected = {name + "_": file[name][()] for name in file}
    out = ferry.run(copy_job(["sparse", "blank"]))
    for name, array in expected.items():
        assert_array_equal(out[name], array)


def test_a_missing_virtual_source_or_linked_file_is_an_error(ferry):
    ferry.data("part.h5", x=np.arange(5))
    layout = h5py.VirtualLayout((5,), "i8")
    layout[:] = h5py.VirtualSource("part.h5", "x", (5,))
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["linked"] = h5py.ExternalLink("part.h5", "x")
    for value in ferry.run(copy_job(["virtual", "linked"])).values():
        assert_array_equal(value, np.arange(5))
    for name in ("virtual", "linked"):
        assert "a file that the job reads" in ferry.error(copy_job([name]).replace("out.h5", "part.h5"), "--overwrite")
    (ferry.folder / "part.h5").unlink()
    for name in ("virtual", "linked"):
        assert "'part.h5'" in ferry.error(copy_job([name]))
