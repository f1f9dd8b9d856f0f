"""`--decode device`. The data is written by h5py with hdf5plugin's filters, or by ferry where those are missing."""

import os
import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

DEVICE = ["--decode", "device"]
LOG = {"STANDIN_LOG": "counters"}


def job(more="", files="in.h5", dims="n, h, w"):
    return f"""
        inputs: {{x: {{file: {files}, dims: [{dims}], {more}}}}}
        outputs: {{z: {{file: out.h5}}}}
        steps: [compute: z = x]
    """


def counts(shape, dtype="u2", seed=0):
    """Mostly zeros, as a detector's, with runs and noise too."""
    random = np.random.default_rng(seed)
    values = random.poisson(0.05, shape) + (random.random(shape) < 0.003) * random.integers(-100, 100, shape)
    values.flat[values.size // 2 : values.size // 2 + 700] = 7
    return (values + 1j * np.roll(values, 1) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def codec(name):
    plugin = pytest.importorskip("hdf5plugin")
    return {
        "bitshuffle": dict(plugin.Bitshuffle()),
        "bitshuffle-small-blocks": dict(plugin.Bitshuffle(nelems=264)),
        "bitshuffle-zstd": dict(plugin.Bitshuffle(cname="zstd")),
        "lz4": dict(plugin.LZ4()),
        "lz4-small-blocks": dict(plugin.LZ4(nbytes=1001)),
        "shuffle-lz4": {"shuffle": True, **plugin.LZ4()},
        "lz4-checksum": {"fletcher32": True, **plugin.LZ4()},
    }[name]


def run(gpu, text, expected, *args, crosses_compressed=True):
    assert_array_equal(gpu.run(text, *DEVICE, *args, env=LOG)["z"], expected, strict=True)
    if gpu.device == "standin":
        sent = sum(process["bytes_in"] for process in gpu.counters())
        assert sent < expected.nbytes * 0.8 if crosses_compressed else sent == expected.nbytes


def test_ferrys_own_lz4_output_crosses_the_bus_compressed(gpu):
    x = counts((40, 67, 131))
    gpu.data("plain.h5", x=x)
    gpu.text("pack.yaml", "inputs: {y: {file: plain.h5, dataset: x}}\n" + PACKED)
    gpu.call("run", "pack.yaml")
    run(gpu, job(), x, "--tile", "n=3")
    assert "decodes x" in gpu.call("check", "job.yaml", *DEVICE).stdout
    assert "decodes" not in gpu.call("check", "job.yaml").stdout


PACKED = "outputs: {x: {file: in.h5, like: y, init: y, compression: lz4, chunks: [1, 67, 131]}}"


@pytest.mark.parametrize("name", ["bitshuffle", "bitshuffle-small-blocks", "lz4", "lz4-small-blocks", "shuffle-lz4"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "c16"])
def test_each_layout_and_width(gpu, name, dtype):
    x = counts((5, 67, 131), dtype)
    gpu.data(x=x, options={"chunks": (2, 35, 131), **codec(name)})
    run(gpu, job(), x, "--tile", "n=4" if dtype == "u2" else "n=5")


@pytest.mark.parametrize(
    ("stored", "wanted"), [("u2", "float32"), ("i2", "float64"), ("i4", "uint16"), ("i1", "int64"), ("f8", "float32")]
)
def test_an_inputs_dtype_is_applied_on_the_gpu(gpu, stored, wanted):
    x = counts((4, 64, 128), stored)
    x = abs(x) if wanted == "uint16" else x
    gpu.data(x=x, options={"chunks": (1, 64, 128), **codec("bitshuffle")})
    run(gpu, job(f"dtype: {wanted}"), x.astype(wanted))


@pytest.mark.parametrize(
    ("stored", "wanted", "value"),
    [
        ("i4", "uint16", -1),
        ("i4", "uint16", 65536),
        ("u8", "int64", 2**63),
        ("i2", "int8", -129),
        ("f8", "float32", 1e39),
    ],
)
def test_a_value_that_overflows_on_the_gpu_fails_the_run(gpu, stored, wanted, value):
    x = np.ones((4, 64, 128), stored)
    x[2, 5, 7] = value
    gpu.data(x=x, options={"chunks": (1, 64, 128), **codec("bitshuffle")})
    assert f"cannot hold {value};" in gpu.error(job(f"dtype: {wanted}"), *DEVICE, status=1)


def test_slices_joined_files_and_virtual_datasets(gpu):
    parts = [counts((4, 60, 100), seed=i) for i in range(3)]
    layout = h5py.VirtualLayout((12, 60, 100), "u2")
    for i, part in enumerate(parts):
        gpu.data(f"part{i}.h5", x=part, options={"chunks": (1, 60, 100), **codec("bitshuffle")})
        layout[4 * i : 4 * i + 4] = h5py.VirtualSource(f"part{i}.h5", "x", part.shape)
    with h5py.File(gpu.folder / "in.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    x = np.concatenate(parts)
    run(gpu, job(), x, "--tile", "n=5")
    run(gpu, job('slice: {n: "10:0:-3", h: "3:57", w: "1:"}'), x[10:0:-3, 3:57, 1:])
    run(gpu, job("slice: {n: 5}"), x[5])
    run(gpu, job("concat: n", "part*.h5"), x, "--tile", "n=7")
    run(gpu, job("stack: s", "part*.h5"), np.stack(parts), "--tile", "n=3")


def test_whatever_else_is_stored_goes_through_the_host(gpu):
    x = counts((4, 60, 100))
    for options in ({"compression": "gzip"}, codec("bitshuffle-zstd"), codec("lz4-checksum")):
        gpu.data(x=x, options={"chunks": (1, 60, 100), **options})
        run(gpu, job(), x, crosses_compressed=False)
    gpu.data(x=x.astype(">u2"), options={"chunks": (1, 60, 100), **codec("bitshuffle")})
    run(gpu, job(), x, crosses_compressed=False)
    with h5py.File(gpu.folder / "in.h5", "w") as file:
        file.create_dataset("x", x.shape, "u2", chunks=(1, 60, 100), fillvalue=9, **codec("lz4"))[:3] = x[:3]
        file["x"].id.write_direct_chunk((1, 0, 0), x[1].tobytes(), filter_mask=1)
    x[3] = 9
    run(gpu, job(), x, "--tile", "n=1")
    run(gpu, job('slice: {w: "::2"}'), x[..., ::2], crosses_compressed=False)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FERRY_SEEDS", "6"))))
def test_any_chunks_and_tiles_give_what_was_written(gpu, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers([2, 20, 40], [9, 70, 150]))
    x = counts(shape, random.choice(["u1", "i2", "u4", "f8"]), seed)
    x[0] = random.integers(0, 120, shape[1:])  # It hardly compresses.
    chunks = tuple(int(random.integers(n // 3 + 1, n + 1)) for n in shape)
    gpu.data(x=x, options={"chunks": chunks, **codec(random.choice(["bitshuffle", "lz4-small-blocks", "shuffle-lz4"]))})
    tile = f"n={chunks[0] * random.integers(1, 3)},h={random.integers(chunks[1] // 2, shape[1] + 1)}"
    assert_array_equal(gpu.run(job(), *DEVICE, "--tile", tile, ranks=1 + seed % 2)["z"], x, strict=True)


def lz4_chunk(block, size=4096):
    return struct.pack(">QII", size, size, len(block)) + block


def length(extra):
    return b"\xff" * (extra // 255) + bytes([extra % 255])


END = b"\x50abcde"
DAMAGE = {
    "match before the start": lz4_chunk(b"\x1fx\x02\x00" + length(4090 - 19) + END),
    "match at no distance": lz4_chunk(b"\x1fx\x00\x00" + length(4090 - 19) + END),
    "match past the end": lz4_chunk(b"\x1fx\x01\x00" + length(200000) + END),
    "literals past the data": lz4_chunk(b"\xf0" + length(4096 - 15) + b"abc"),
    "too few bytes": lz4_chunk(b"\x1fx\x01\x00" + length(4000) + END),
    "unfinished length": lz4_chunk(b"\x1fx\x01\x00\xff\xff"),
    "empty block": lz4_chunk(b""),
    "block past the chunk": lz4_chunk(END)[:-2],
    "another size": lz4_chunk(END, 1 << 31),
}


def with_chunk(gpu, stored):
    with h5py.File(gpu.folder / "in.h5", "w") as file:
        x = file.create_dataset("x", data=np.zeros((3, 64, 64), "u1"), chunks=(1, 64, 64), **codec("lz4"))
        x.id.write_direct_chunk((1, 0, 0), stored)


def test_a_block_written_from_the_formats_description(gpu):
    with_chunk(gpu, lz4_chunk(b"\x3fxyz\x03\x00" + length(4088 - 19) + END))
    expected = np.zeros((3, 64, 64), "u1")
    expected[1].flat = list((b"xyz" * 1400)[:4091] + b"abcde")
    run(gpu, job(), expected)


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_chunk_is_an_error_with_its_position(gpu, kind):
    with_chunk(gpu, DAMAGE[kind])
    assert "cannot read the chunk [1:2, 0:64, 0:64] of '/x' in 'in.h5'" in gpu.error(job(), *DEVICE, status=1)


def test_random_damage_gives_what_liblz4_gives_or_an_error(gpu):
    gpu.data(x=counts((1, 64, 64), "u1"), options={"chunks": (1, 64, 64), **codec("lz4")})
    with h5py.File(gpu.folder / "in.h5") as file:
        sound = file["x"].id.read_direct_chunk((0, 0, 0))[1]
    gpu.text("job.yaml", job())
    random = np.random.default_rng(3)
    statuses = set()
    for _ in range(12):
        stored = bytearray(sound)
        stored[random.integers(16, len(stored))] = random.integers(256)
        with_chunk(gpu, bytes(stored))
        process = gpu.start("run", "job.yaml", "--overwrite", *DEVICE)
        message = process.communicate()[1]
        statuses.add(process.returncode)
        if process.returncode == 0:
            assert_array_equal(gpu.read()["z"], gpu.read("in.h5")["x"])
        else:
            assert "[1:2, 0:64, 0:64] of '/x' in 'in.h5': its LZ4 data is damaged" in message
    assert statuses == {0, 1}
