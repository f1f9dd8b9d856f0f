"""Compute steps: fusing, lining up, loops, library calls and mistakes."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import sample

RANDOM = np.random.default_rng(5)


def job(inputs, outputs, *statements, more=""):
    """`inputs` gives each name's dims, or None for unnamed axes."""
    lines = [f"  {name}: {{file: in.h5{'' if dims is None else f', dims: [{dims}]'}}}" for name, dims in inputs.items()]
    lines = ["inputs:", *lines, "outputs:", *(f"  {name}: {{file: out.h5}}" for name in outputs.split()), "steps:"]
    return "\n".join([*lines, *(f"  - compute: {statement}" for statement in statements), more])


TOMOGRAPHY = """
    params: {scan: , eps: 1e-6}
    inputs:
      proj:  {file: $scan, dataset: /exchange/data,       dims: [angle, h, w], dtype: float32}
      flats: {file: $scan, dataset: /exchange/data_white, dims: [f, h, w],     dtype: float32}
      darks: {file: $scan, dataset: /exchange/data_dark,  dims: [d, h, w],     dtype: float32}
    sizes: {bins: 256}
    outputs:
      clean: {file: out.h5, like: proj, compression: gzip}
      hist:  {file: out.h5, dims: [bins], dtype: uint64}
    steps:
      - compute: dark = mean(darks, d)
      - compute: flat = mean(flats, f)
      - compute: atten = -log(maximum((proj - dark) / (flat - dark), eps))
      - kernel: median3
        code: |
          __global__ void median3(float* out, const float* in, int angles, int h, int w) {
            const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
            if (x >= w || y >= h) return;
            const auto at = [&](int row) { return in[(blockIdx.z * h + min(max(row, 0), h - 1)) * w + x]; };
            out[(blockIdx.z * h + y) * w + x] = max(min(at(y - 1), at(y)), min(max(at(y - 1), at(y)), at(y + 1)));
          }
        args: [clean, atten, angle, h, w]
        threads: [w, h, angle]
        split: [angle, h]
        halo: {h: 1}
      - kernel: histogram
        source: histogram.cu
        args: [hist, clean, clean.size, bins, 0.0, 4.0]
        threads: clean.size / 64
        shared: 4 * bins
        split: [angle, h]
        reduce: {hist: sum}
"""


def test_tomography_on_a_real_scan_reads_its_projections_once(each):
    scan = sample("tooth.h5")
    out = each.run(TOMOGRAPHY, "--set", f"scan={scan}", ranks=2)
    with h5py.File(scan) as file:
        proj, flat, dark = (file[f"exchange/data{name}"][()].astype("f8") for name in ("", "_white", "_dark"))
    atten = np.pad(
        -np.log(np.maximum((proj - dark.mean(0)) / (flat.mean(0) - dark.mean(0)), 1e-6)),
        [(0, 0), (1, 1), (0, 0)],
        "edge",
    )
    assert_allclose(out["clean"], np.median([atten[:, :-2], atten[:, 1:-1], atten[:, 2:]], 0), atol=1e-6)
    assert_array_equal(out["hist"], np.histogram(out["clean"], 256, (0, 4))[0])
    assert each.report()["bytes_read"]["proj"] == 4 * proj.size
    assert len(each.plan("--set", f"scan={scan}")[-1]["steps"]) == 3


def test_expressions_and_their_reductions_are_one_kernel_that_stores_only_what_is_read(each):
    x = RANDOM.normal(1e9, 1, (3000, 50))
    each.data(x=x)
    text = job(
        {"x": "n, m"},
        "y mean spread top",
        "t = sqrt(x) * 2",
        "unused = exp(t)",
        "y = t - 1",
        "mean = mean(x)",
        "spread = var(x)",
        "top = max(t + 1)",
    )
    out = each.run(text, "--tile", "n=100", ranks=2)
    assert_array_equal(out["y"], np.sqrt(x) * 2 - 1)
    assert out["top"] == (np.sqrt(x) * 2 + 1).max()
    assert_allclose([out["mean"], out["spread"]], [x.mean(), (x - 1e9).var()], rtol=1e-7)
    assert each.report()["bytes_read"]["x"] == x.nbytes
    first = each.plan()[0]
    assert len(first["steps"]) == 1
    assert "t" not in first["writes"]
    source = each.call("check", "job.yaml", "--verbose").stdout
    assert (source.count("sqrt("), source.count("exp(")) == (1, 0)


def test_an_index_beyond_32_bits_sums_exactly(ferry):
    n = 2**31 + 5
    assert ferry.run(job({}, "s", "s = sum(index(n))", more=f"sizes: {{n: {n}}}"), ranks=2)["s"] == n * (n - 1) // 2


def test_few_results_of_many_values_and_the_reverse(each):
    x = RANDOM.integers(-99, 99, (3, 70000), "i2")
    each.data(x=x, y=x.T)
    out = each.run(
        job(
            {"x": "r, n", "y": "n, r"},
            "a b c d e",
            "a = sum(x, n)",
            "b = var(y, n)",
            "c = min(x, r)",
            "d = mean(y, r)",
            "e = std(x * 1j)",
        )
    )
    for name, expected in zip("abcde", [x.sum(1), x.var(1), x.min(0), x.mean(0), x.std()], strict=True):
        assert_allclose(out[name], expected, rtol=1e-12)


def test_assigning_transposes_broadcasts_and_converts(each):
    x, y = RANDOM.random((2, 3, 70, 45), "f4")
    each.data(x=x, y=y.transpose(0, 2, 1), row=y[0, 0])
    text = job({"x": "a, h, w", "y": "a, w, h", "row": "w"}, "t z b", "t = x", "z = x - y", "b = 100 * row")
    text = text.replace("t: {", "t: {dims: [w, a, h], ").replace("b: {", "b: {dims: [w, h], dtype: int8, ")
    for tile in ("a=3", "h=33,w=7"):
        out = each.run(text, "--tile", tile)
        assert_array_equal(out["t"], x.transpose(2, 0, 1))
        assert_array_equal(out["z"], x - y)
        assert_array_equal(out["b"], np.repeat((100 * y[0, 0]).astype("i1")[:, None], 70, 1), strict=True)


def test_unnamed_axes_line_up_from_the_right(ferry):
    x, column, row = RANDOM.random((4, 900, 3)), RANDOM.random((900, 1)), RANDOM.random(3)
    ferry.data(x=x, named=x[0], column=column, row=row)
    inputs = {"x": None, "named": "h, w", "column": None, "row": None}
    out = ferry.run(
        job(inputs, "a b c", "a = column * row + x", "b = sum(column + named * x, w)", "c = row - x"),
        "--memory",
        "40KiB",
        ranks=2,
    )
    assert_array_equal(out["a"], column * row + x)
    assert_allclose(out["b"], (column + x[0] * x).sum(2))
    assert_array_equal(out["c"], row - x)
    ferry.data(x=x, row=row[:2])
    assert "do not line up from the right: 2 against 3" in ferry.error(
        job({"x": None, "row": None}, "a", "a = x + row")
    )


def test_a_named_dim_keeps_its_place_among_unnamed_axes(ferry):
    u, b, cube, a = RANDOM.random((4, 4)), RANDOM.random((4, 4)), RANDOM.random((3, 4, 4)), np.array([0, 1, 1, 0])
    ferry.data(u=u, b=b, cube=cube, a=a, column=b[:, :1])
    inputs = {"u": None, "cube": None, "b": "h, w", "a": "h", "column": "h, one"}
    out = ferry.run(job(inputs, "y z", "y = where(index(h) > 0, u, b)", "z = where(a, cube, b)"))
    assert_array_equal(out["y"], np.where(np.arange(4)[:, None] > 0, u, b), strict=True)
    assert_array_equal(out["z"], np.where(a[:, None], cube, b), strict=True)
    assert "two axes would be 'h'" in ferry.error(job(inputs, "y", "y = u * a + b"))
    assert "4 against 1" in ferry.error(job(inputs, "y", "y = column + u"))


def test_a_stack_of_unnamed_frames_meets_its_own_dim(ferry):
    x, g = RANDOM.integers(0, 99, (3, 5, 3)), np.array([1, 2, 3])
    for i, frame in enumerate(x):
        ferry.data(f"{i}.h5", x=frame)
    out = ferry.run("""
        inputs: {x: {file: [0.h5, 1.h5, 2.h5], stack: f}, g: {values: [1, 2, 3], dims: [f]}}
        outputs: {a: {file: out.h5}, b: {file: out.h5}, c: {file: out.h5}}
        steps: [compute: a = x * g, compute: b = index(f) * x, compute: "c = matmul(x, g, f)"]
    """)
    assert_array_equal(out["a"], x * g[:, None, None])
    assert_array_equal(out["b"], x * np.arange(3)[:, None, None])
    assert_array_equal(out["c"], np.tensordot(g, x, 1))


def test_later_statements_see_earlier_ones_and_not_the_reverse(ferry):
    x = np.arange(40) ** 2
    ferry.data(x=x)
    loop = "  - {repeat: 3, steps: [compute: old = a, compute: 'a = shift(a, n, 1) + b', compute: b = old - sum(a)]}"
    out = ferry.run(job({"x": "n"}, "a b", "a = x", "b = 2 * a", "a = a + 1", more=loop), "--tile", "n=7", ranks=2)
    a, b = x + 1, 2 * x
    for _ in range(3):
        old, a = a, np.append(a[1:], a[-1]) + b
        b = old - a.sum()
    assert_array_equal([out["a"], out["b"]], [a, b])


@pytest.mark.parametrize("flags", [[], ["--memory", "24KiB"]], ids=["resident", "streamed"])
def test_until_ends_a_loop_early(each, flags):
    x = RANDOM.random((60, 40))
    each.data(x=x)
    loop = """
  - repeat: 1000
    until: change < 2e-2 and rounds > 1
    steps:
      - compute: v = (shift(u, h, 1) + shift(u, h, -1) + shift(u, w, 1) + shift(u, w, -1) + u) / 5
      - compute: change = max(abs(v - u))
      - compute: u = v
      - compute: rounds = rounds + 1"""
    out = each.run(job({"x": "h, w"}, "u rounds", "u = x", "rounds = 0", more=loop), *flags, ranks=2)
    u, rounds, change = x, 0, 1
    while change >= 2e-2:
        p = np.pad(u, 1, "edge")
        v = (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] + u) / 5
        u, rounds, change = v, rounds + 1, np.abs(v - u).max()
    assert 2 < out["rounds"] == rounds
    assert_array_equal(out["u"], u)
    assert any(entry["resident"] for entry in each.plan(*flags, "--ranks", "2")) == (not flags)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i2"])
def test_matmul(each, dtype):
    def draw(*shape):
        return (RANDOM.normal(0, 50, shape) * (np.exp(1j * RANDOM.random(shape)) if "c" in dtype else 1)).astype(dtype)

    a, b, v = draw(3, 11, 7), draw(5, 7, 3), draw(7)
    each.data(a=a, b=b, v=v)
    text = job({"a": "batch, m, k", "b": "n, k, batch", "v": "k"}, "c d", "c = matmul(a, b, k)", "d = matmul(a, v, k)")
    out = each.run(text, "--tile", "batch=2,m=4,n=3", ranks=2)
    for name, expected in [("c", a @ b.T), ("d", a @ v)]:
        assert_allclose(out[name], expected, atol=0.02 if dtype in ("f4", "c8") else 1e-9, strict=True)


@pytest.mark.parametrize(("dtype", "w"), [("f4", 12), ("f8", 13)])
def test_ffts_pad_and_crop(each, dtype, w):
    x = RANDOM.normal(size=(w, 23)).astype(dtype)
    each.data(x=x)
    statements = [
        "a = fft(x, w, long)",
        "b = ifft(a * 1j, long, w)",
        "c = rfft(x, w, k)",
        "d = irfft(c + 1j, k, w)",
        "e = rfft(x, w, long)",
        "f = irfft(e * 2j, long, w)",
    ]
    text = job({"x": "w, row"}, "a b c d e f", *statements, more="sizes: {k: w // 2 + 1, long: 17}")
    out = each.run(text, "--tile", "row=3", "--streams", "1", env={"STANDIN_LOG": "counters"})
    a, c, e = np.fft.fft(x, 17, 0), np.fft.rfft(x, w, 0), np.fft.rfft(x, 32, 0)
    expected = [a, np.fft.ifft(a * 1j, 17, 0)[:w], c, np.fft.irfft(c + 1j, w, 0), e, np.fft.irfft(e * 2j, 32, 0)[:w]]
    for name, value in zip("abcdef", expected, strict=True):
        assert_allclose(out[name], value, atol=1e-5 if dtype == "f4" else 1e-12, strict=True, err_msg=name)
    transforms, tile_shapes = 6, 2
    assert all(rank["fft_plans"] == transforms * tile_shapes for rank in each.counters())


def test_empty_arrays(each):
    each.data(x=np.zeros((0, 3), "f4"))
    out = each.run(job({"x": "n, m"}, "y s m", "y = x + 1", "s = prod(x, n)", "m = mean(x)"))
    assert (out["y"].shape, list(out["s"]), np.isnan(out["m"])) == ((0, 3), [1, 1, 1], True)


def test_a_mistake_is_printed_with_a_caret(ferry):
    ferry.data(image=np.ones((3, 4), "u1"))
    first, shown, pointer = ferry.error(job({"image": "h, w"}, "z", "z = 2 * imgae")).splitlines()
    assert first == "job.yaml:6:14: error: unknown name 'imgae'; did you mean 'image'?"
    assert (shown.strip(), pointer.index("^")) == ("z = 2 * imgae", shown.index("imgae"))
