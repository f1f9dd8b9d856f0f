"""Stored bytes cross the bus, in slabs, and the GPU converts them. NumPy gives the values, and the CPU the very bits."""

import os

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conftest import Ferry
from traffic import measure

LOG = {"STANDIN_LOG": "counters"}
SEEDS = range(int(os.environ.get("FERRY_SEEDS", "4")))
COPY = """
  - kernel: copy_bytes
    source: copy_bytes.cu
    args: [{name}_, {name}, "{count} * {width}"]
    grid: 1
    block: 1
    split: [{dims}]
    verify: false
"""


def copying(inputs, dims="n", outputs=None):
    """`inputs` has each name's keys, and the type that they give."""
    job = (
        "inputs:\n"
        + "".join(f"  {name}: {{unpack: true, {keys}}}\n" for name, (keys, _) in inputs.items())
        + "outputs:\n"
    )
    for name, (_, dtype) in inputs.items():
        keys = (outputs or {}).get(name, f"dtype: {np.dtype(dtype).name}")
        job += f"  {name}_: {{file: out.h5, dims: [{dims}], {keys}}}\n"
    count = dims.replace(",", " *")
    steps = (
        COPY.format(name=name, count=count, width=np.dtype(t).itemsize, dims=dims) for name, (_, t) in inputs.items()
    )
    return job + "steps:" + "".join(steps)


def store(ferry, name="in.h5", options=None, **datasets):
    with h5py.File(ferry.folder / name, "w") as file:
        for key, (values, attributes) in datasets.items():
            file.create_dataset(key, data=values, **(options or {})).attrs.update(attributes)


def any_bits(dtype, shape, seed=0):
    """With every kind of NaN, infinities, zeros and subnormals among floats."""
    dtype = np.dtype(dtype)
    values = np.random.default_rng(seed).integers(0, 256, np.prod(shape) * dtype.itemsize, "u1").view(dtype)
    if dtype.kind in "fc":
        values[:6] = [np.inf, -np.inf, -0.0, np.nan, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max]
    return values.reshape(shape)


def as_on_the_cpu(gpu, job, *flags, **options):
    """The outputs, and what was measured."""
    expected = Ferry(gpu.folder).run(job)
    measured = measure(gpu, job, *flags, **options)
    found = gpu.read()
    for name, values in expected.items():
        assert found[name].dtype == values.dtype
        assert found[name].tobytes() == values.tobytes(), name
    return found, measured


def assert_goes_up(gpu, measured, stored_bytes):
    if gpu.device == "standin":
        assert measured.up == stored_bytes
        assert measured.planned["to_device"] == stored_bytes


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_widening_dtype_uploads_the_stored_bytes(gpu):
    types = [np.dtype(name) for name in "u1 i1 u2 i2 f2 u4 i4 f4 u8 i8 f8 c8 c16".split()]
    pairs = [
        (a, b) for a in types for b in types if b.itemsize > a.itemsize and "uifc".index(b.kind) >= "uifc".index(a.kind)
    ]
    stored = {a.name: any_bits(a, 2000) for a in types}
    gpu.data(**stored)
    inputs = {f"{a}_{b}": (f"file: in.h5, dataset: {a}, dims: [n], dtype: {b}", b) for a, b in pairs}
    found, measured = as_on_the_cpu(gpu, copying(inputs))
    for a, b in pairs:
        assert_array_equal(found[f"{a}_{b}_"], stored[a.name].astype(b), strict=True)
    assert_goes_up(gpu, measured, sum(stored[a.name].nbytes for a, _ in pairs))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_packings_marks_limits_and_units(gpu):
    i2, i1, f4, f2 = (any_bits(dtype, 3000) for dtype in ("i2", "i1", "f4", "f2"))
    single = {"scale_factor": np.float32(0.0137), "add_offset": np.float32(271.3), "_FillValue": i2[7]}
    double = {"scale_factor": 1 / 3, "add_offset": -1e3, "missing_value": i2[:3], "valid_min": np.int16(-30000)}
    store(
        gpu,
        a=(i2, single),
        b=(i2, double),
        c=(i1, {"_Unsigned": "true", "scale_factor": 0.1}),
        d=(f4, {"_FillValue": f4[9], "valid_range": np.array([-1e20, 1e20], "f4")}),
        e=(f2, {"scale_factor": 0.7}),
        f=(i2, {"units": "degrees"}),
        g=(f4, {"units": "radians"}),
    )
    unsigned = i1.view("u1")
    expected = {
        "a": ("", np.where(i2 == i2[7], np.nan, i2 * single["scale_factor"] + single["add_offset"])),
        "b": ("", np.where(np.isin(i2, i2[:3]) | (i2 < -30000), np.nan, i2 * (1 / 3) - 1e3)),
        "c": ("", unsigned * 0.1),
        "d": ("dtype: float64", np.where((f4 == f4[9]) | (abs(f4) > 1e20), np.nan, f4.astype("f8"))),
        "e": ("", f2.astype("f8") * 0.7),
        "f": ("units: radians", i2 * (np.pi / 180)),
        "g": ("units: degrees, dtype: float64", (f4.astype("f8") * (180 / np.pi)).astype("f4").astype("f8")),
    }
    inputs = {name: (f"file: in.h5, dims: [n], {keys}", values.dtype) for name, (keys, values) in expected.items()}
    found, measured = as_on_the_cpu(gpu, copying(inputs), "--tile", "n=1100")
    for name, (_, values) in expected.items():
        assert_array_equal(found[name + "_"], values, strict=True)
    assert_goes_up(gpu, measured, 3000 * (2 + 2 + 1 + 4 + 2 + 2 + 4))


@pytest.mark.parametrize("seed", SEEDS)
def test_slices_of_joined_files_with_types_and_packings_of_their_own_go_through_slabs(gpu, seed):
    random = np.random.default_rng(seed)
    parts, widths = [], []
    for i in range(4):
        raw = any_bits(random.choice(["u1", "i2", "i4"]) if seed % 2 else "i2", (random.integers(2, 6), 30, 70), i)
        packing = {"scale_factor": random.random(), "add_offset": random.random(), "_FillValue": raw.flat[i]}
        chunks = tuple(int(random.integers(1, n + 1)) for n in raw.shape) if random.random() < 0.7 else None
        store(gpu, f"in{i}.h5", {"chunks": chunks}, x=(raw, packing))
        parts.append(np.where(raw == raw.flat[i], np.nan, raw * packing["scale_factor"] + packing["add_offset"]))
        widths.append(np.full(raw.shape, raw.itemsize))
    keep = np.arange(sum(map(len, parts))) % 3
    gpu.data("keep.h5", keep=keep)
    text, picks = [("1:", slice(1, None)), ("::-2", slice(None, None, -2)), ("keep > 0", keep > 0)][seed % 3]
    keys = f'file: "in?.h5", dims: [n, h, w], concat: n, slice: {{n: {text!r}, w: "3:"}}'
    job = copying({"x": (keys, "f8")}, "n, h, w", {"x": "dtype: float64, chunks: [2, 7, 67], compression: gzip"})
    if seed % 3 == 2:
        job = job.replace("inputs:\n", "inputs:\n  keep: {file: keep.h5, dims: [n]}\n")
    found, measured = as_on_the_cpu(gpu, job, "--memory", "900KiB", "--tile", "n=5,h=30,w=67")
    assert_array_equal(found["x_"], np.concatenate(parts)[picks, :, 3:], strict=True)
    assert_goes_up(gpu, measured, np.concatenate(widths)[picks, :, 3:].sum())


@pytest.mark.parametrize(
    ("stored", "value", "attributes", "wanted", "problem"),
    [
        ("i2", -1, {}, "uint32", "cannot hold -1;"),
        ("f4", np.nan, {}, "int64", "cannot hold NaN;"),
        ("f2", -3, {}, "uint32", "cannot hold -3;"),
        ("i2", -9, {"_FillValue": np.int16(-9)}, "int64", "has a missing value"),
        ("i2", 30000, {"scale_factor": 1e37}, "float32", "cannot hold 3e+41"),
    ],
)
def test_what_the_host_refuses_is_refused_alike_before_any_step(gpu, stored, value, attributes, wanted, problem):
    x = np.ones(500, stored)
    x[321] = value
    store(gpu, x=(x, attributes))
    job = copying({"x": (f"file: in.h5, dims: [n], dtype: {wanted}", wanted)})
    job = job.replace(
        "source: copy_bytes.cu", "code: __global__ void copy_bytes(void*, const void*, long) { __trap(); }"
    )
    if "_FillValue" in attributes:  # A kernel would get the marks.
        job = job[: job.index("steps:")] + "steps: [compute: x_ = x]"
    message = gpu.error(job, status=1)
    assert problem in message
    assert message.splitlines()[-1] == Ferry(gpu.folder).error(job, status=1).splitlines()[-1]


@pytest.mark.parametrize("flags", [(), ("--tile", "n=700")])
def test_integers_and_their_mask_and_floats_take_one_upload(gpu, flags):
    x = any_bits("i2", 2000)
    store(gpu, x=(x, {"_FillValue": x[5]}))
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {z: {file: out.h5}}
        steps: [compute: z = (x & 6) + x / 2]
    """
    found, measured = as_on_the_cpu(gpu, job, *flags)
    assert_array_equal(found["z"], np.where(x == x[5], np.nan, (x & 6) + x / 2))
    assert_goes_up(gpu, measured, x.nbytes)


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_a_packed_geotiff_goes_up_as_it_is_stored(gpu, interleave):
    rasterio = pytest.importorskip("rasterio")
    raw, scales, offsets = any_bits("i2", (3, 20, 30)), (0.3,) * 3, (-7.0,) * 3
    profile = {"count": 3, "height": 20, "width": 30, "dtype": "int16", "transform": rasterio.Affine.scale(2, -2)}
    with rasterio.open(gpu.folder / "in.tif", "w", nodata=int(raw[1, 2, 3]), interleave=interleave, **profile) as file:
        file.write(raw)
        file.scales, file.offsets = scales, offsets
    job = "inputs: {x: {file: in.tif}}\noutputs: {z: {file: out.h5}}\nsteps: [compute: z = x]"
    found, measured = as_on_the_cpu(gpu, job)
    expected = np.where(raw == raw[1, 2, 3], np.nan, (raw.T * scales + offsets).T)
    assert_array_equal(found["z"], expected if found["z"].shape == raw.shape else np.moveaxis(expected, 0, -1))
    assert_goes_up(gpu, measured, raw.nbytes)


def test_packed_inputs_are_decoded_and_unpacked_on_the_gpu(gpu):
    raw = np.random.default_rng(0).poisson(0.05, (12, 40, 100)).astype("i2")
    options = {"chunks": (1, 40, 100), **pytest.importorskip("hdf5plugin").Bitshuffle()}
    store(gpu, options=options, x=(raw, {"scale_factor": 0.3, "_FillValue": np.int16(2)}))
    job = copying({"x": ("file: in.h5, dims: [n, h, w]", "f8")}, "n, h, w")
    flags = ["--decode", "device", "--memory", "2MiB", "--tile", "n=12,h=40,w=100"]
    found, measured = as_on_the_cpu(gpu, job, *flags)
    assert_array_equal(found["x_"], np.where(raw == 2, np.nan, raw * 0.3))
    assert gpu.device != "standin" or measured.up < raw.nbytes / 2


PACKED = """
    inputs: {x: {file: in.h5, dims: [n]}}
    outputs: {z: {file: out.h5, dtype: int16, attrs: {scale_factor: 0.01, add_offset: 3.0, _FillValue: -32768}}}
    steps: [compute: z = x * 2]
"""


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_packed_output_comes_down_packed(gpu, dtype):
    x = np.random.default_rng(0).uniform(-150, 150, 50000).astype(dtype)
    x[::97] = np.nan
    gpu.data(x=x)
    found, measured = as_on_the_cpu(gpu, PACKED, "--tile", "n=20000", "--memory", "1MiB")
    assert_array_equal(found["z"] == -32768, np.isnan(x))
    assert np.nanmax(abs(found["z"] * 0.01 + 3 - 2 * x)) < 0.00503
    if gpu.device == "standin":
        assert found["z"].nbytes <= measured.down < 1.01 * found["z"].nbytes
        measured.assert_agreement()


@pytest.mark.parametrize(("value", "problem"), [(200, "cannot hold 400"), (-162.34, "its mark"), (np.inf, "hold inf")])
def test_what_cannot_be_packed_is_refused_alike(gpu, value, problem):
    gpu.data(x=np.array([1, 2, value, 4], "f8"))
    message = gpu.error(PACKED, status=1)
    assert problem in message
    assert message.splitlines()[-1] == Ferry(gpu.folder).error(PACKED, status=1).splitlines()[-1]
