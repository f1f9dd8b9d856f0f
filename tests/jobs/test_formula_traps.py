"""Formulas, slices and keys that could be taken for something else."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import ROOT


def run(ferry, job, *args, **options):
    ferry.text("job.yaml", job)
    said = ferry.call("run", "job.yaml", "--overwrite", *args, **options).stderr
    return ferry.read(), said


def test_a_constant_is_rounded_by_each_cast(each):
    cases = {
        "float64(float32(0.1))": np.float64(np.float32(0.1)),
        "int64(float32(16777217))": np.int64(np.float32(16777217)),
        "float32(float16(p))": np.float32(np.float16(0.3)),
        "complex128(complex64(0.1))": np.complex128(np.complex64(0.1)),
        "float32(0.1) * float64(1)": np.float32(0.1) * np.float64(1),
        "float32(0.1) == float64(0.1)": np.False_,
        "bool(float32(1e-60))": np.False_,
        "float64(float32(int64(2**60 + 2**36 + 1)))": np.float64(np.int64(2**60 + 2**36 + 1).astype("f4")),
        "float64(stored)": np.float64(np.float32(0.1)),
    }
    outputs = "".join(f"\n  z{i}: {{file: out.h5}}" for i in range(len(cases)))
    steps = "".join(f"\n  - compute: z{i} = {text}" for i, text in enumerate(cases))
    job = f"params: {{p: 0.3}}\noutputs:\n  stored: {{file: out.h5, dims: [], dtype: float32}}{outputs}\nsteps:\n  - compute: stored = 0.1{steps}"
    out = each.run(job)
    for i, (text, expected) in enumerate(cases.items()):
        assert_array_equal(out[f"z{i}"], expected, text, strict=True)


def sliced(text, dim="n"):
    return f'inputs:\n  k: {{file: in.h5, dims: {dim}}}\n  x: {{file: in.h5, dims: {dim}, slice: {{{dim}: "{text}"}}}}\noutputs: {{z: {{file: out.h5, like: x, init: x}}}}'


@pytest.mark.parametrize(
    "condition",
    [
        "maximum(2, k) < 2.5",
        "minimum(2, k) > 1",
        "minimum(k, 2) != 2",
        "k > max(k) - 1",
        "k == nanmin(k)",
        "isnan(maximum(0, k))",
        "-1 // k == -1",
    ],
)
def test_a_condition_treats_nan_and_infinity_as_numpy_does(ferry, condition):
    k = np.array([1, np.nan, 3, np.inf, -np.inf])
    ferry.data(k=k, x=np.arange(5))
    with np.errstate(all="ignore"):
        expected = eval(condition, vars(np) | {"k": k})
    assert_array_equal(ferry.run(sliced(condition))["z"], np.flatnonzero(expected))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("k > 0.5 * max(k)", lambda k: k > 0.5 * k.max()),
        ("k == min(k, n)", lambda k: k == k.min()),
        ("abs(k - mean(k)) < mean(abs(k - mean(k)))", lambda k: abs(k - k.mean()) < abs(k - k.mean()).mean()),
        ("k > sum(k) / n.total", lambda k: k > k.mean()),
        ("index(n) % 3 == 1", lambda k: np.arange(len(k)) % 3 == 1),
        ("where(k > 0, 100 / k, 0) > 2", lambda k: (k > 0) & (k < 50)),
        ("1 / k > 1", lambda k: k == 0),
    ],
)
def test_a_condition_is_a_formula(ferry, condition, expected):
    k = np.uint8([200, 0, 7, 250, 120, 0, 49, 130])
    ferry.data(k=k, x=np.arange(8))
    job = sliced(condition).replace("dims: n}", "dims: other}")
    assert_array_equal(ferry.run(job)["z"], np.flatnonzero(expected(k)))


@pytest.mark.parametrize(
    ("text", "dim"), [("1024-12:2048-8-8", "n"), ("2000 - 1:2048-16", "time"), ("4096//4:2000", "time")]
)
def test_arithmetic_in_a_slice_is_not(ferry, text, dim):
    x = np.arange(3000)
    ferry.data(k=x, x=x)
    assert_array_equal(ferry.run(sliced(text, dim).replace(f"dims: {dim}}}", "dims: other}"))["z"], eval(f"x[{text}]"))


MASKED = """
    inputs: {data: {file: in.h5, dims: [frame, h, w]}, mask: {file: in.h5, dims: [h, w]}}
    outputs: {z: {file: out.h5%s}}
    steps:
      - compute: %s
"""
FIRST = """      - kernel: first
        code: "__global__ void first(long* z, const long* d) { *z = d[1]; }"
        args: [z, d]
        threads: 1
"""


@pytest.fixture
def masked(ferry):
    data = np.arange(1, 61).reshape(3, 4, 5)
    mask = data[0] % 3 == 0
    ferry.data(data=data, mask=mask)
    return np.where(mask, 0, data)


def test_an_output_has_the_order_of_the_data_and_not_of_its_mask(ferry, masked):
    for formulas, expected in (
        ("z = where(mask, 0, data)", masked),
        ("d = where(mask, 0, data)\n      - compute: z = d", masked),
        ("z = sum(where(mask, 0, data), h)", masked.sum(1)),
    ):
        out, said = run(ferry, MASKED % ("", formulas))
        assert_array_equal(out["z"], expected)
        assert said == ""


def test_so_has_a_kernels_argument(ferry, masked):
    out, said = run(ferry, MASKED % (", dims: [], dtype: int64", "d = where(mask, 0, data)") + FIRST)
    assert out["z"] == masked[0, 0, 1] and said == ""


def test_an_array_that_nobody_sees_is_stored_in_the_fast_order(each):
    data = np.arange(1, 61).reshape(3, 4, 5)
    each.data(data=data, mask=data[0] % 3 == 0)
    steps = "d = where(mask, 0, data)\n      - {repeat: 2, steps: [compute: 'd = d + shift(d, h, 1)']}\n      - compute: z = d"
    out, said = run(each, MASKED % (", like: data", steps), "--tile", "frame=2,h=3", ranks=2)
    expected = np.where(data[0] % 3 == 0, 0, data)
    for _ in range(2):
        expected = expected + expected[:, [1, 2, 3, 3]]
    assert_array_equal(out["z"], expected)
    assert said == ""
    kernels = each.call("check", "job.yaml", "--verbose").stdout
    assert "square" not in kernels and "top" not in kernels  # Nothing is transposed.


def angles(ferry, values, units, wanted="degrees"):
    with h5py.File(ferry.folder / "in.h5", "w") as file:
        file["x"] = values
        if units is not None:
            file["x"].attrs["units"] = units
    return f"inputs: {{x: {{file: in.h5, units: {wanted}}}}}\noutputs: {{z: {{file: out.h5, like: x, init: x}}}}"


def test_units_are_converted_or_refused(ferry):
    x = np.float32([0, 0.5, 3])
    for units in ("rad", np.bytes_("Radians ")):
        assert_allclose(ferry.run(angles(ferry, x, units))["z"], np.degrees(x), rtol=2e-7, strict=True)
    for units in (None, "", "deg", "°", "Degree"):
        assert_array_equal(ferry.run(angles(ferry, x, units))["z"], x, strict=True)
    assert_allclose(ferry.run(angles(ferry, [90, 180], "deg", "radians"))["z"], [np.pi / 2, np.pi])
    assert_array_equal(ferry.run(angles(ferry, x, "K", "K"))["z"], x)
    for units, wanted in (("mrad", "degrees"), ("degC", "K"), (1, "degrees")):
        assert f"the job needs '{wanted}'" in ferry.error(angles(ferry, x, units, wanted), "--overwrite")


def test_joined_files_may_each_have_their_own_angles(ferry):
    job = angles(ferry, [np.pi], "rad").replace("file: in.h5", "file: [in.h5, first.h5], dims: n, concat: n")
    (ferry.folder / "in.h5").rename(ferry.folder / "first.h5")
    angles(ferry, [90], "degrees")
    assert_allclose(ferry.run(job)["z"], [90, 180])


def test_tomography_takes_angles_in_radians(ferry):
    jobs = ROOT / "jobs/tomography"
    ferry.call("run", jobs / "phantom.yaml", jobs / "reconstruct.yaml")
    expected = ferry.read("slices.h5")["slices"]
    with h5py.File(ferry.folder / "scan.h5", "a") as file:
        theta = file["exchange/theta"]
        theta[...], theta.attrs["units"] = np.radians(theta), "rad"
    ferry.call("run", jobs / "reconstruct.yaml", "--update")
    assert_allclose(ferry.read("slices.h5")["slices"], expected, atol=1e-4 * expected.max())


def test_words_may_be_in_any_letter_case(ferry):
    ferry.data(x=np.arange(4))
    job = """
        params: {flag: TRUE, large: .INF}
        inputs: {x: {file: in.h5, dims: n, unpack: FALSE, dtype: Float32}}
        outputs:
          z: {file: out.h5, compression: GZIP-2}
          top: {file: out.h5, dims: [], dtype: INT32, init: FALSE}
        steps:
          - compute: z = UInt8(minimum(x, large) + flag)
          - kernel: k
            code: "__global__ void k(int* top, int n) { *top = n; }"
            args: [top, n.total]
            threads: 1
            split: n
            reduce: {top: Max}
    """
    out = ferry.run(job, "--device", "CPU")
    assert_array_equal(out["z"], np.uint8([1, 2, 3, 4]), strict=True)
    assert out["top"] == 4
    with h5py.File(ferry.folder / "out.h5") as file:
        assert file["z"].compression_opts == 2
