"""What ferry reads is what h5py reads."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conftest import SAMPLES, copy_job, sample

TYPES = ["?", "i1", ">i2", "i4", ">i8", "u1", "u2", ">u4", "u8", "f2", ">f2", ">f4", "f8", "c8", ">c16"]
LAYOUTS = {
    "contiguous": {},
    "chunks": {"chunks": (4, 5)},
    "gzip": {"chunks": (4, 5), "compression": "gzip"},
    "shuffle": {"chunks": (13, 3), "compression": "gzip", "shuffle": True},
    "checksum": {"chunks": (4, 5), "fletcher32": True, "shuffle": True},
}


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
@pytest.mark.parametrize("dtype", ["bool", "int16", "int32", "uint16", "uint64", "float16", "float32", "complex128"])
def test_dtype_converts_what_fits_as_astype_does(ferry, dtype):
    arrays = {
        "wide": np.array([0, 1, 300, 2049], "u4"),
        "signed": np.array([1, 129] if dtype.startswith("uint") else [-1, -129], "i8"),
        "real": np.array([0.0, 0.9, 2.5, 100.7, 1 + 2.0**-11 + 2.0**-40]),
        "pair": np.array([0, 2j if dtype in ("bool", "complex128") else 2, 3.5], "c8"),
    }
    ferry.data(**arrays)
    out = ferry.run(copy_job(arrays, f"dtype: {dtype}"))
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


FILTERS = [
    {},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf", "shuffle": True},
    {"fletcher32": True},
    hdf5plugin.Bitshuffle(),
    hdf5plugin.Bitshuffle(nelems=16, cname="zstd"),
    hdf5plugin.Bitshuffle(cname="none"),
    hdf5plugin.LZ4(nbytes=100),
    hdf5plugin.Zstd(),
    hdf5plugin.Blosc(cname="lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    hdf5plugin.Blosc(cname="zstd"),
]


def random_slice(random, size):
    if size > 0 and random.random() < 0.2:
        index = int(random.integers(-size, size))
        return index, str(index)
    bounds = [None if random.random() < 0.5 else int(random.integers(-size - 2, size + 3)) for _ in range(2)]
    bounds.append(random.choice([None, None, 1, 2, 5, -1, -3]))
    return slice(*bounds), ":".join("" if bound is None else str(bound) for bound in bounds)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FERRY_SEEDS", "6"))))
def test_any_type_layout_filter_and_slice_reads_as_h5py_does(ferry, seed):
    random = np.random.default_rng(seed)
    job, expected = {"inputs": {}, "outputs": {}}, {}
    with h5py.File(
        ferry.folder / "in.h5", "w", libver=random.choice(["earliest", "v110"]), userblock_size=512 * (seed % 2)
    ) as file:
        for i in range(60):
            shape = tuple(
                int(n) for n in random.integers(0 if i % 20 == 0 else 1, [(9000,), (90, 70), (9, 12, 40)][i % 3])
            )
            dtype = np.dtype(random.choice(TYPES))
            # Some data does not compress, and filters then mark themselves as skipped in the chunk's mask.
            data = random.integers(0, random.choice([2, 256]), (*shape, dtype.itemsize), "u1").view(dtype)[..., 0]
            data = (
                data != 0
                if dtype.kind == "b"
                else np.nan_to_num(data.view("u1") % 64).view(dtype)
                if dtype.kind in "fc"
                else data
            )
            options = {}
            if i % 5 > 0:
                chunks = tuple(int(random.integers(1, n + 4)) for n in shape)
                options = {"chunks": chunks, "maxshape": (None,) * len(shape), **FILTERS[i % len(FILTERS)]}
            dataset = file.create_dataset(f"x{i}", shape, dtype, **options)
            written = slice(int(random.choice([0, 0, shape[0] // 2])), None)
            dataset[written] = data[written]
            keys, texts = zip(*(random_slice(random, n) for n in shape), strict=True)
            dims = [f"d{i}_{axis}" for axis in range(len(shape))]
            job["inputs"][f"x{i}"] = {
                "file": "in.h5",
                "dims": dims,
                "slice": dict(zip(dims, texts, strict=True)) if i % 2 else {},
            }
            job["outputs"][f"z{i}"] = {"file": "out.h5", "like": f"x{i}", "init": f"x{i}"}
            expected[f"z{i}"] = dataset[()][keys if i % 2 else ()].astype(dtype.newbyteorder("="))
    out = ferry.run(json.dumps(job), "--memory", random.choice(["3KiB", "20KiB", "1GiB"]), ranks=seed % 3)
    for name, value in expected.items():
        assert_array_equal(out[name], value, json.dumps(job["inputs"]["x" + name[1:]]), strict=True)


def numeric_datasets(path):
    found = {}

    def add(name, _):
        dataset = file.get(name)
        if isinstance(dataset, h5py.Dataset) and dataset.shape is not None and dataset.dtype.kind in "biufc":
            found[name] = dataset[()].astype(dataset.dtype.newbyteorder("="))

    with h5py.File(path) as file:
        file.visititems_links(add)
    return found


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*") if path.suffix != ".md") or ["any"])
def test_a_public_sample_reads_as_h5py_does_and_its_starter_job_runs(ferry, name):
    path = sample(name)
    expected = numeric_datasets(path)
    if not expected:
        assert "has no numeric dataset" in ferry.call("init", path, status=2).stderr
        return
    job = {
        "inputs": {f"x{i}": {"file": str(path), "dataset": key, "unpack": False} for i, key in enumerate(expected)},
        "outputs": {f"z{i}": {"file": "out.h5", "like": f"x{i}", "init": f"x{i}"} for i in range(len(expected))},
    }
    out = ferry.run(json.dumps(job))
    for i, (key, value) in enumerate(expected.items()):
        assert_array_equal(out[f"z{i}"], value, key, strict=True)
    ferry.text("starter.yaml", ferry.call("init", path).stdout)
    ferry.call("run", "starter.yaml")
    assert ferry.read(f"{path.stem}_result.h5")["result"].size == max(value.size for value in expected.values())


def test_a_starter_job_copes_with_any_names(ferry):
    name = 'l\'été $HOME "1".h5'
    ferry.data(name, **{"a/x": np.ones((3, 3)), "b/x": np.ones(4), "1 $odd, name": [1], "result": 2, "text": "words"})
    with h5py.File(ferry.folder / name, "r+") as file:
        file["nowhere"] = h5py.SoftLink("/missing")
    ferry.text("starter.yaml", ferry.call("init", name).stdout)
    ferry.call("run", "starter.yaml")
    assert_array_equal(ferry.read(name.replace(".h5", "_result.h5"))["result"], np.ones((3, 3)))


def test_a_chunk_larger_than_the_memory_is_read(ferry):
    x = np.random.default_rng(1).integers(0, 9, (2, 1000, 1000), "i4")
    ferry.data(x=x, options={"chunks": (1, 1000, 1000), **hdf5plugin.Bitshuffle()})
    job = "inputs: {x: {file: in.h5}}\noutputs: {z: {file: out.h5, compression: zstd}}\nsteps: {compute: z = x + 1}"
    assert_array_equal(ferry.run(job, "--memory", "1MiB")["z"], x + 1)
    assert "beyond --memory" in ferry.call("check", "job.yaml", "--memory", "1MiB").stdout


RECORD = [("flag", "i1"), ("where", ">f4", (3,)), ("name", "S3"), ("energy", ">f8"), ("small", "f2")]


@pytest.mark.parametrize("layout", [{}, {"chunks": (7,), "compression": "gzip"}], ids=["contiguous", "gzip"])
def test_fields_and_whole_records(each, layout):
    x = np.zeros(50, RECORD)
    for name in ("flag", "where", "energy", "small"):
        x[name] = np.random.default_rng(1).integers(0, 99, x[name].shape)
    x["name"] = "abc"
    each.data(x=x, options=layout)
    job = """
        inputs:
          x: {file: in.h5, dims: [n], slice: {n: "::-2"}}
          where: {file: in.h5, dataset: x, field: where}
          energy: {file: in.h5, dataset: x, field: energy}
        outputs:
          z: {file: out.h5, like: x, compression: lz4, chunks: 4}
          y: {file: out.h5}
          w: {file: out.h5, like: where, init: where}
        steps:
          - compute: y = energy
          - kernel: add
            code: |
              struct Hit { char flag; float where[3]; char name[3]; double energy; unsigned short small; };
              __global__ void add(Hit* z, const Hit* x) {
                Hit hit = x[threadIdx.x];
                hit.energy += hit.where[2] * hit.flag;
                z[threadIdx.x] = hit;
              }
            args: [z, x]
            grid: 1
            block: x.size
            split: n
    """
    out = each.run(job, "--tile", "n=6", ranks=2)
    assert_array_equal(out["y"], x["energy"])
    assert_array_equal(out["w"], x["where"])
    x["energy"] += x["where"][:, 2] * x["flag"]
    for name in x.dtype.names:
        assert_array_equal(out["z"][name], x[name][::-2])
    assert "of 32 bytes, but 'z' holds records of 40" in each.error(job.replace(" unsigned short small;", ""))
    assert "its fields are flag, where" in each.error(job.replace("field: energy", "field: mass"))


@pytest.mark.parametrize("options", FILTERS[1:], ids=lambda options: str(dict(options).get("compression")))
def test_a_damaged_chunk_is_an_error_with_its_position(ferry, options):
    ferry.data(x=np.arange(4000) // 7, options={"chunks": (1000,), **options})
    with h5py.File(ferry.folder / "in.h5", "r+") as file:
        mask, chunk = file["x"].id.read_direct_chunk((2000,))
        file["x"].id.write_direct_chunk((2000,), chunk[:-9], mask)
    assert "cannot read the chunk [2000:3000] of '/x' in 'in.h5'" in ferry.error(copy_job("x"), status=1)


def test_one_wrong_bit_fails_the_checksum(ferry):
    ferry.data(x=np.full(101, 0x55, "u1"), options={"fletcher32": True})
    content = (ferry.folder / "in.h5").read_bytes()
    (ferry.folder / "in.h5").write_bytes(content.replace(b"U" * 101, b"U" * 100 + b"T"))
    assert "checksum does not match" in ferry.error(copy_job("x"), status=1)


def test_what_is_not_numeric_data_has_its_own_message(ferry):
    ferry.data(words=["a", "b"], nothing=h5py.Empty("f4"), x=np.arange(10000))
    with h5py.File(ferry.folder / "in.h5", "r+") as file:
        file.create_dataset("odd", data=np.ones(100), **hdf5plugin.Zfp())
    assert "'/words' in 'in.h5': it holds strings" in ferry.error(copy_job(["words"]))
    assert "null dataspace" in ferry.error(copy_job(["nothing"]))
    assert "filter 32013 (H5Z-ZFP" in ferry.error(copy_job(["odd"]))
    os.truncate(ferry.folder / "in.h5", 30000)
    assert "'in.h5' is cut short" in ferry.error(copy_job("x"))


@pytest.mark.parametrize("code", [37, 38, 524], ids=["ENOLCK", "ENOSYS", "ENOTSUPP"])
def test_a_file_system_without_locks(ferry, code):
    source = ferry.text("no_locks.c", f"#include <errno.h>\nint flock(int f, int how) {{ errno = {code}; return -1; }}")
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", ferry.folder / "no_locks.so"], check=True)
    ferry.data(x=np.arange(10))
    env = {"LD_PRELOAD": str(ferry.folder / "no_locks.so"), "FERRY_CACHE_DIR": str(ferry.folder / "cache")}
    job = "inputs: {x: {file: in.h5}}\noutputs: {z: {file: out.h5, compression: gzip}}\nsteps: {compute: z = x}"
    assert_array_equal(ferry.run(job, env=env)["z"], np.arange(10))


@pytest.mark.parametrize("user_block", [0, 512])
def test_chunks_are_read_by_all_workers_at_once(ferry, user_block):
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-o", ferry.folder / "slow.so", Path(__file__).parent / "slow_reads.c"], check=True
    )
    x = np.random.default_rng(4).integers(0, 256, (24, 80000), "u1")
    with h5py.File(ferry.folder / "in.h5", "w", userblock_size=user_block) as file:
        file.create_dataset("x", data=x, chunks=(1, 80000), compression="gzip")
    job = "inputs: {x: {file: in.h5, dims: [n, w]}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = ~x]"
    env = {"LD_PRELOAD": str(ferry.folder / "slow.so"), "READ_TOGETHER": "8"}
    assert_array_equal(ferry.run(job, "--threads", 8, "--tile", "n=1", env=env)["z"], ~x)
    assert "together" in ferry.files()
