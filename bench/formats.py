"""Reading Zarr, beside the same chunks in HDF5, and beside zarr-python and TensorStore. Writing netCDF, beside HDF5."""

import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import zarr
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec

from measure import Command, compare, ferry, show, show_all

JOB = """
params: {file: }
inputs: {x: {file: $file, dims: [frame, h, w]}}
outputs: {top: {file: "${file}_top.h5"}}
steps: {compute: "top = max(x, frame)"}
"""
# Each reads 16 frames at a time, which it decodes on all cores, and notes its time without its imports.
PEER = """
import time, numpy as np, {module}
start = time.perf_counter()
x = {opening}
top = np.max([np.asarray(x[i : i + 16]).max(0) for i in range(0, x.shape[0], 16)], 0)
print(time.perf_counter() - start, file=open("{module}.seconds", "a"))
np.save("{module}.npy", top)
"""
OPENINGS = {
    "zarr": 'zarr.open_array("in.zarr")',
    "tensorstore": 'tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": "in.zarr"}}).result()',
}
CODECS = {
    "plain": ({}, None),
    "gzip": ({"compression": "gzip", "compression_opts": 1}, GzipCodec(level=1)),
    "zstd": (hdf5plugin.Zstd(3), ZstdCodec(level=3)),
    "blosc-lz4": (hdf5plugin.Blosc("lz4", 5), BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")),
}


def zarr_reading(folder: Path) -> None:
    x = np.tile(np.random.default_rng(7).poisson(30, (32, 1024, 1024)).astype("u2"), (16, 1, 1))
    (folder / "job.yaml").write_text(JOB)
    commands: dict[str, Command] = {name: ferry("job.yaml", f"--set=file=in.{name}") for name in ("h5", "zarr")}
    for module, opening in OPENINGS.items():
        commands[f"peer {module}"] = [sys.executable, "-c", PEER.format(module=module, opening=opening)]
    for name, (options, codec) in CODECS.items():
        with h5py.File(folder / "in.h5", "w") as file:
            file.create_dataset("x", data=x, chunks=(1, 512, 1024), **options)
        zarr.create_array(folder / "in.zarr", data=x, chunks=(1, 512, 1024), compressors=codec, overwrite=True)
        show_all(name, results := compare(commands, folder, "in.{}_top.h5".format))
        show("time over HDF5's", results["zarr"].seconds / results["h5"].seconds, at_most=1.2)
        for module in OPENINGS:
            seconds = np.median(np.loadtxt(folder / f"{module}.seconds")[-5:])
            show(f"speed over {module}'s, without its imports", seconds / results["zarr"].seconds)
            np.testing.assert_array_equal(np.load(folder / f"{module}.npy"), x.max(0))
        for ending in ("h5", "zarr"):
            with h5py.File(folder / f"in.{ending}_top.h5") as file:
                np.testing.assert_array_equal(file["top"], x.max(0))


WRITING = """
inputs: {{x: {{file: in.h5, dims: [{dims}]}}}}
outputs: {{y: {{file: {file}, {keys}}}}}
steps: {{compute: y = x + 1}}
"""
READING_BACK = """
inputs: {{y: {{file: {file}}}}}
outputs: {{top: {{file: top.h5}}}}
steps: {{compute: "top = max(y, time)"}}
"""
OUTPUTS = {"HDF5": ("out.h5", ""), "fixed": ("fixed.nc", ""), "unlimited": ("unlimited.nc", "unlimited: [time]")}
RECORDS = {"maps": (1000, 360, 720), "a series": (250_000_000,), "large records": (8, 4001, 8000), "tiny": (12, 4, 8)}


def netcdf_writing(folder: Path) -> None:
    for title, shape in RECORDS.items():
        x = np.resize(np.random.default_rng(7).random(1_000_003, "f4"), shape)
        with h5py.File(folder / "in.h5", "w") as file:
            file["x"] = x
        dims = ", ".join(["time", "lat", "lon"][: x.ndim])
        for name, (output, keys) in OUTPUTS.items():
            (folder / f"write-{name}.yaml").write_text(WRITING.format(dims=dims, file=output, keys=keys))
            (folder / f"read-{name}.yaml").write_text(READING_BACK.format(file=output))
        for doing, stale in (("write", lambda name: OUTPUTS[name][0]), ("read", lambda _: "top.h5")):
            results = compare({name: ferry(f"{doing}-{name}.yaml") for name in OUTPUTS}, folder, stale)
            show_all(f"{doing} {title}", results)
            for name in ("fixed", "unlimited"):
                show(f"{name}, time over HDF5's", results[name].seconds / results["HDF5"].seconds, at_most=1.1)
        for output, _ in OUTPUTS.values():
            with h5py.File(folder / output) as file:
                np.testing.assert_array_equal(file["y"], x + 1)
