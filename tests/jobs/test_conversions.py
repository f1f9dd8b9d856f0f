"""No conversion ruins a value unless a cast asks for it."""

import numpy as np
import pytest

JOB = """
inputs: {{x: {{file: in.h5, dims: [n]}}, u: {{file: in.h5, dims: [n]}}}}
outputs: {{y: {{file: out.h5, {keys}}}}}
steps: [compute: "y = {value}"]
"""


def with_one(value, dtype, size=1000):
    values = (np.arange(size) % 100).astype(dtype)
    values[size * 2 // 3] = value
    return values


@pytest.mark.parametrize(
    ("keys", "dtype", "value", "shown"),
    [
        ("like: u", "f4", 0.1, "0.1"),
        ("like: u", "f4", np.nan, "NaN"),
        ("like: u", "i4", -1, "-1"),
        ("dtype: uint16", "f8", 65536, "65536"),
        ("dtype: uint16", "f8", np.nan, "NaN"),
        ("dtype: uint16, attrs: {_FillValue: 7}", "f8", -np.inf, "-inf"),
        ("dtype: int64", "u8", 2**63, str(2**63)),
        ("dtype: float16", "i4", 65520, "65520"),
        ("dtype: float32", "f8", -1e39, "-1e+39"),
    ],
)
def test_a_formula_fails_with_the_value_that_its_array_cannot_hold(each, keys, dtype, value, shown):
    each.data(x=with_one(value, dtype), u=np.zeros(1000, "u2"))
    message = each.error(JOB.format(keys=keys, value="x"), "--tile", "n=300", status=1)
    assert "job.yaml:3:" in message and f"cannot hold {shown};" in message


def test_whole_values_pass_and_casts_keep_numpys_meaning(each):
    x = np.array([0, 1.9, -0.9, 255.9, np.nan, 300], "f4")
    each.data(x=x, u=np.array([0, 100, 200, 65500, 300, 400], "u2"))
    got = each.run("""
        inputs: {x: {file: in.h5, dims: [n]}, u: {file: in.h5, dims: [n]}}
        outputs:
          whole: {file: out.h5, like: u}
          dropped: {file: out.h5, dtype: int16, attrs: {_FillValue: -999}}
          wrapped: {file: out.h5, like: u}
          rounded: {file: out.h5, like: x}
        steps:
          - compute: whole = u / 100
          - compute: dropped = x
          - compute: wrapped = uint8(u)
          - compute: rounded = where(u > 0, 1 / float64(u), inf)
        """)
    assert got["whole"].tolist() == [0, 1, 2, 655, 3, 4] and got["whole"].dtype == "u2"
    assert got["dropped"].tolist() == [0, 1, 0, 255, -999, 300]
    assert got["wrapped"].tolist() == [0, 100, 200, 65500 % 256, 44, 144]
    assert got["rounded"].tolist() == np.float32([np.inf, 1 / 100, 1 / 200, 1 / 65500, 1 / 300, 1 / 400]).tolist()


def is_held(value, dtype):
    if np.dtype(dtype).kind == "f":
        with np.errstate(over="ignore"):
            return not np.isfinite(value) or np.isfinite(np.array(value).astype(dtype))
    return np.isfinite(value) and np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max


@pytest.mark.parametrize("stored", ["i1", "u8", "i8", "f2", "f4", "f8"])
def test_an_inputs_dtype_takes_just_the_values_that_fit(ferry, stored):
    rng = np.random.default_rng(np.dtype(stored).num)
    edges = [sign * 2**bits + more for bits in (0, 7, 8, 16, 31, 63, 64) for sign in (1, -1) for more in (-1, 0)]
    edges += [65519, 65520]
    if np.dtype(stored).kind == "f":
        with np.errstate(over="ignore"):
            values = np.array([*edges, -0.5, 127.5, np.nan, np.inf, 1e39], "f8").astype(stored)
    else:
        values = np.array([edge for edge in edges if np.iinfo(stored).min <= edge <= np.iinfo(stored).max], stored)
    job = "inputs: {{x: {{file: in.h5, dtype: {}}}}}\noutputs: {{y: {{file: out.h5, like: x, init: x}}}}"
    for dtype in ["int8", "uint16", "int64", "uint64", "float16", "float32"]:
        fits = np.array([is_held(value, dtype) for value in values])
        ferry.data(x=values[fits])
        np.testing.assert_array_equal(ferry.run(job.format(dtype))["y"], values[fits].astype(dtype), strict=True)
        for value in rng.permutation(values[~fits])[:3]:
            ferry.data(x=np.append(values[fits], value))
            message = ferry.error(job.format(dtype), "--overwrite", status=1)
            assert "job.yaml:1:" in message and f"'x' is {dtype}, and cannot hold" in message


def test_init_and_complex_inputs_follow_the_same_rules(ferry):
    ferry.data(x=[1.5, np.nan], u=np.zeros(2, "u1"), z=[1 + 0j, 2 + 3j])
    job = "inputs: {{x: {{file: in.h5, {}}}, u: {{file: in.h5}}}}\noutputs: {{y: {{file: out.h5, init: x, {}}}}}"
    assert "like 'u', and cannot hold 1.5" in ferry.error(job.format("", "like: u"), status=1)
    assert "cannot hold NaN" in ferry.error(job.format("", "like: u, dtype: uint8"), status=1)
    assert "cannot hold 2+3j" in ferry.error(job.format("dataset: z, dtype: float64", "like: x"), status=1)
    assert ferry.run(job.format("", "like: u, dtype: uint8, attrs: {_FillValue: 9}"))["y"].tolist() == [1, 9]


def test_floats_that_must_be_whole_and_fit_cost_no_step(ferry):
    u = np.array([7, 65535, 2, 9, 0], "u2")
    ferry.data(x=u, u=u)
    job = JOB.format(keys="like: u", value="where(x > 8, median(x, n, window=3), x)")
    assert ferry.run(job)["y"].tolist() == [7, 7, 2, 2, 0]
    assert [len(each["steps"]) for each in ferry.plan()] == [1]
    for value, shown in [("median(x, n, window=2)", "32768.5"), ("float32(x) + 1", "65536")]:
        assert f"cannot hold {shown}" in ferry.error(JOB.format(keys="like: u", value=value), "--overwrite", status=1)


def test_a_mask_takes_only_truth_values_from_like(ferry):
    ferry.data(x=[0.0, 1, 0.5], u=np.zeros(3, "?"))
    assert "cannot hold 0.5" in ferry.error(JOB.format(keys="like: u", value="x"), status=1)
    assert ferry.run(JOB.format(keys="dtype: bool", value="x"))["y"].tolist() == [False, True, True]


def test_a_scratch_array_is_checked_on_any_rank_unless_nothing_needs_it(ferry):
    ferry.data(x=with_one(301, "u2"))
    job = """
        inputs: {{x: {{file: in.h5, dims: [n]}}}}
        outputs: {{y: {{file: out.h5}}}}
        scratch: {{t: {{dtype: uint8}}}}
        steps: [compute: t = x, compute: y = sum({})]
        """
    assert "cannot hold 301" in ferry.error(job.format("t"), "--tile", "n=100", ranks=2, status=1)
    assert ferry.run(job.format("x"))["y"] == with_one(301, "u2").sum()


# The kernel gives a fraction at each end of its tile, where only the ends of the data are mended.
HALOS = """
    inputs: {x: {file: in.h5, dims: [n]}}
    outputs: {y: {file: out.h5, like: x}}
    scratch: {a: {like: x}, b: {like: x, dtype: float64}, c: {like: x}}
    x-step: &step
      kernel: across
      code: |
        template <class T> __device__ void add(T* y, const int* x, int n) {
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) y[i] = i == 0 || i == n - 1 ? T(0.5) : x[i - 1] + x[i + 1];
        }
        __global__ void across(TYPE* y, const int* x, int n) { add(y, x, n); }
      threads: n
      split: n
      halo: 1
    steps:
      - compute: a = x / 2
      - {<<: *step, args: [b, a, n], defines: {TYPE: double}}
      - compute: c = where((index(n) == 0) | (index(n) == n.total - 1), 0, b)
      - {<<: *step, args: [y, c, n], defines: {TYPE: int}}
    """


def test_a_stale_halo_is_not_taken_for_a_wrong_value(each):
    x = 2 * np.arange(50, dtype="i4")
    each.data(x=x)

    def across(a):
        return np.pad(a[:-2] + a[2:], 1)

    np.testing.assert_array_equal(each.run(HALOS, "--tile", "n=7")["y"], across(across(x // 2)))
    assert len(each.plan("--tile", "n=7")) == 2  # Only the second check ends a pass.


def test_a_fill_value_does_not_enter_a_later_formula(ferry):
    job = """
        inputs: {x: {file: in.h5}}
        outputs: {y: {file: out.h5, dtype: int16, attrs: {_FillValue: -999}}, z: {file: out.h5}}
        steps: [compute: y = x, compute: z = mean(y)]
        """
    ferry.data(x=[1.5, np.nan])
    assert "would hold -999 for NaN" in ferry.error(job, status=1)
    ferry.data(x=[1.5, 2.5])
    assert ferry.run(job)["z"] == 1.5


def test_files_of_several_types_and_conditions_convert_by_the_same_rules(ferry):
    ferry.data("a1.h5", x=np.uint8([1, 2]), key=[256, 0])
    ferry.data("a2.h5", x=np.int32([3, 300]))
    rest = "outputs: {y: {file: out.h5}}\nsteps: [compute: y = x]"
    joined = 'inputs: {x: {file: "a?.h5", dims: [n], concat: n, dtype: uint8}}\n'
    assert "cannot hold 300" in ferry.error(joined + rest, status=1)
    sliced = "inputs: {x: {file: a1.h5, dims: [n], slice: {n: key == 0}}, key: {file: a1.h5, dtype: uint8}}\n"
    assert "cannot hold 256" in ferry.error(sliced + rest, status=1)
