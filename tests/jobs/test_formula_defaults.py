"""The obvious formula gives what its author meant, or stops."""

import h5py
import numpy as np
import pytest
import xarray as xr


def job_for(*formulas, inputs="x: {file: in.h5, dims: [n]}, i: {file: in.h5, dims: [k]}", sizes="m: 4"):
    steps = "".join(f"\n  - compute: {formula}" for formula in formulas)
    return f"sizes: {{{sizes}}}\ninputs: {{{inputs}}}\noutputs: {{y: {{file: out.h5}}}}\nsteps:{steps}\n"


def test_a_dim_stays_a_length_elsewhere(ferry):
    xr.Dataset({"x": ("lat", [1.0, 2, 3])}, {"lat": [-60, 0, 60]}).to_netcdf(ferry.folder / "in.nc")
    job = job_for("y = sum(x * lat.values, lat) / lat.total + twice", inputs="x: {file: in.nc}", sizes="twice: 2 * lat")
    assert ferry.run(job)["y"] == 120 / 3 + 6


def test_xarrays_booleans_are_negated_as_such(ferry):
    a, b, x = np.array([True, True, False, False]), np.array([True, False, True, False]), np.arange(4.0)
    xr.Dataset({"a": ("n", a), "b": ("n", b), "x": ("n", x), "c": ("n", a.astype("i1"))}).to_netcdf(
        ferry.folder / "in.nc"
    )
    inputs = ", ".join(f"{name}: {{file: in.nc}}" for name in "abcx")
    job = job_for("y = where(~a, 1, 0) + where(~(a & b | (x > 2)), 10, 0) + 100 * int64(~c)", inputs=inputs)
    np.testing.assert_array_equal(ferry.run(job)["y"], ~a + 10 * ~(a & b | (x > 2)) + 100 * ~a.astype("i8"))


@pytest.mark.parametrize(
    ("formulas", "expected"),
    [
        (["y = mean(b, time) - mean(a, time)"], lambda a, b: b.mean(0) - a.mean(0)),
        (["s = a * a", "y = max(s) + std(b, time, n, ddof=1)"], lambda a, b: (a * a).max() + b.std(ddof=1)),
        (["y = mean(b - a, time)"], None),
        (["s = mean(a, n)", "y = sum(s * b)"], None),
        (["y = sum(take(b, time=argmax(a, time)))"], None),
        (["y = sum(mean(a, time, window=3) - mean(b, time, window=3))"], None),
    ],
)
def test_periods_may_differ_if_each_is_reduced_by_itself(ferry, formulas, expected):
    x = np.random.default_rng(2).random((8, 3))
    xr.Dataset({"x": (("time", "n"), x)}, {"time": np.arange(8.0)}).to_netcdf(ferry.folder / "in.nc")
    inputs = "a: {file: in.nc, dataset: x, sel: {time: [0, 3]}}, b: {file: in.nc, dataset: x, sel: {time: [4, 7]}}"
    if expected is None:
        assert "differ along 'time'" in ferry.error(job_for(*formulas, inputs=inputs))
    else:
        np.testing.assert_allclose(ferry.run(job_for(*formulas, inputs=inputs))["y"], expected(x[:4], x[4:]))


@pytest.mark.parametrize(("dtype", "bad"), [("i1", -1), ("u8", 2**64 - 1)])
def test_take_fails_at_a_position_from_data(each, dtype, bad):
    x, i = np.arange(10.0) ** 2, np.array([9, 0, 3, 3], dtype)
    each.data(x=x, i=i)
    job = job_for("y = sum(take(x, n=i) * index(m), m)")
    np.testing.assert_array_equal(each.run(job)["y"], 6 * x[i])
    for value in (bad, 10):
        i[2] = value
        each.data(x=x, i=i)
        assert f"the position {value} along 'n'" in each.error(job, "--overwrite", status=1)


def test_take_is_checked_along_a_dim_that_no_tile_holds(ferry):
    x = np.arange(400_000.0)
    ferry.data(x=x, i=[5, 400_000, 7])
    assert "position 400000" in ferry.error(job_for("y = take(x, n=i)"), "--memory", "1MiB", ranks=2, status=1)
    assert ferry.run(job_for('y = take(x, n=i, mode="edge")'), "--memory", "1MiB")["y"].tolist() == [5, 399_999, 7]


def test_positions_that_cannot_leave_a_dim_cost_no_step(ferry):
    x, i = np.arange(10.0) ** 2, np.array([-7, 25, 3])
    ferry.data(x=x, i=i)
    got = ferry.run(job_for("y = take(x, n=i % n) + take(x, n=clip(i, 0, 9)) + take(x, n=index(k) * 9 // 2)"))
    np.testing.assert_array_equal(got["y"], x[i % 10] + x[i.clip(0, 9)] + x[[0, 4, 9]])
    assert [len(each["steps"]) for each in ferry.plan()] == [1]


def test_take_along_a_found_dim_waits_for_its_length(ferry):
    ferry.data(x=np.arange(40.0), i=[0])
    kept = "c = compress(x, n, where=x >= 10, into=kept)"
    assert ferry.run(job_for(kept, "y = take(c, kept=29)"))["y"] == 39
    ferry.text("job.yaml", job_for(kept, "y = take(c, kept=30)"))
    assert "position 30" in ferry.call("run", "job.yaml", "--overwrite", status=2).stderr


def test_blocks_refuse_a_remainder(ferry):
    x = np.arange(30.0).reshape(3, 10)
    ferry.data(x=x)

    def job(more):
        return job_for(f"y = sum(x, h, w, block=(3, 4), into=(a, b){more})", inputs="x: {file: in.h5, dims: [h, w]}")

    assert "'w' is 10 long, so blocks of 4 leave 2 over" in ferry.error(job(""))
    assert ferry.run(job(', remainder="drop"'))["y"].tolist() == [[x[:, :4].sum(), x[:, 4:8].sum()]]


@pytest.mark.parametrize(
    ("formulas", "dims", "expected"),
    [
        (["y = where(mask > 1, 0, x)"], "t h w", lambda x, mask, a, b: np.where(mask > 1, 0, x)),
        (["y = b * a * x"], "t h w", lambda x, mask, a, b: b * a[:, None] * x),
        (["s = b * a", "y = s * mask"], "h w", lambda x, mask, a, b: b * a[:, None] * mask),
        (["y = sum(b * x, h)"], "t w", lambda x, mask, a, b: (b * x).sum(1)),
        (["y = b * a"], "w h", lambda x, mask, a, b: b[:, None] * a),
    ],
)
def test_a_result_has_the_order_of_its_operand_with_the_most_dims(ferry, formulas, dims, expected):
    rng = np.random.default_rng(1)
    shapes = {"x": (3, 3, 3), "mask": (3, 3), "a": 3, "b": 3}
    arrays = {name: rng.integers(0, 4, shape) for name, shape in shapes.items()}
    ferry.data(**arrays)
    names = {"x": "t, h, w", "mask": "h, w", "a": "h", "b": "w"}
    inputs = ", ".join(f"{name}: {{file: in.h5, dims: [{each}]}}" for name, each in names.items())
    ferry.text("job.yaml", job_for(*formulas, inputs=inputs))
    assert ferry.call("run", "job.yaml", "--quiet").stderr == ""
    with h5py.File(ferry.folder / "out.h5") as file:
        assert [dim[0].name[1:] for dim in file["y"].dims] == dims.split()
        np.testing.assert_array_equal(file["y"], expected(**arrays))


def test_an_array_that_nothing_fills_is_refused(ferry):
    ferry.data(x=[1.0, 2])
    job = """
        inputs: {{x: {{file: in.h5}}}}
        outputs: {{result: {{file: out.h5, like: x, {}}}}}
        scratch: {{dark: {{like: x}}}}
        steps: [{}]
        """
    message = ferry.error(job.format("", "compute: reslut = 2 * x"))
    assert "job.yaml:2:" in message and "no step writes the output 'result'" in message and "'reslut'" in message
    assert "scratch array 'dark'" in ferry.error(job.format("", "compute: drak = x, compute: result = x - dark"))
    kernel = '{kernel: k, code: "__global__ void k(const double* r) {}", args: [result], threads: 1}'
    assert "output 'result'" in ferry.error(job.format("", kernel))
    assert ferry.run(job.format("init: 0", "compute: dark = x"))["result"].tolist() == [0, 0]


@pytest.mark.parametrize(
    "step",
    [
        "compute: %s = 2 * x",
        '{kernel: k, code: "__global__ void k(double* r, double* x) { r[threadIdx.x] = 2 * x[threadIdx.x]; }", '
        "args: [%s, x], grid: 1, block: 2}",
        "{repeat: 2, steps: [compute: %s = 2 * x]}",
    ],
)
def test_a_loop_of_no_rounds_fills_nothing(ferry, step):
    ferry.data(x=[1.0, 2])

    def job(rounds, target, init="", after=""):
        return f"""
            inputs: {{x: {{file: in.h5}}}}
            outputs: {{y: {{file: out.h5, like: x, {init}}}}}
            scratch: {{t: {{like: x}}}}
            steps: [{{repeat: {rounds}, steps: [{step % target}]}}, {after}]
            """

    assert "no step writes the output 'y' but in a 'repeat' of 0 rounds" in ferry.error(job(0, "y"))
    assert "scratch array 't'" in ferry.error(job(0, "t", after="compute: y = t"))
    assert ferry.run(job(1, "y"))["y"].tolist() == [2, 4]
    assert ferry.run(job(0, "y", "init: 7"))["y"].tolist() == [7, 7]
    assert ferry.run(job(0, "t", after="compute: y = x"))["y"].tolist() == [1, 2]


def test_a_reduction_starts_from_its_identity_after_a_loop_of_no_rounds(ferry):
    ferry.data(x=[3.0, 2])
    job = """
        inputs: {x: {file: in.h5, dims: [n]}}
        outputs: {y: {file: out.h5, dims: [], dtype: float64}}
        steps:
          - {repeat: 0, steps: [compute: y = sum(x)]}
          - kernel: k
            code: "__global__ void k(double* y, const double* x, int n) { while (n--) *y = fmin(*y, x[n]); }"
            args: [y, x, n]
            grid: 1
            block: 1
            split: n
            reduce: {y: min}
        """
    assert ferry.run(job)["y"] == 2
    for text, status in ((job, 2), (job.replace("y: min", "y: sum"), 0), (job.replace("repeat: 0", "repeat: 1"), 0)):
        ferry.run(text, "--overwrite")
        with h5py.File(ferry.folder / "out.h5", "a") as file:
            file.attrs["ferry_corrections"] = np.int32(22)
        ended = ferry.call("run", "job.yaml", status=status)
        assert "corrected what a 'reduce' starts from" in ended.stderr if status else "up to date" in ended.stdout


LOOP = """
    inputs: {{x: {{file: in.h5, dims: [n]}}}}
    outputs: {{y: {{file: out.h5, like: x, init: x}}, z: {{file: out.h5}}}}
    steps:
      - repeat: {outer}
        steps:
          - repeat: {rounds}
            until: min(y) >= 5
            {more}
            steps: {body}
      - compute: z = sum(y)
    """
SWEEP = '[compute: "y = max(y, n, window=3) + 1"]'


def swept(x, rounds):
    for _ in range(rounds):
        x = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1, "edge"), 3).max(1) + 1
    return x


@pytest.mark.parametrize(("outer", "body"), [(1, SWEEP), (2, SWEEP), (1, f"[{{repeat: 2, steps: {SWEEP}}}]")])
def test_a_loop_that_runs_out_of_rounds_fails_and_keeps_its_work(each, outer, body):
    x = -np.arange(40.0)
    each.data(x=x)
    each.text("job.yaml", LOOP.format(outer=outer, rounds=3, more="", body=body))
    for ranks in (2, 0):
        message = each.call("run", "job.yaml", "--tile", "n=8", status=1, ranks=ranks).stderr
        assert "job.yaml:7:" in message and "'until' does not hold after 3 rounds" in message
        assert "out.h5" not in each.files()
    each.text("job.yaml", LOOP.format(outer=outer, rounds=3, more="on_limit: keep", body=body))
    each.call("run", "job.yaml", "--tile", "n=8", "--report", "report.json")
    assert each.report()["tiles_resumed"] >= 15
    expected = swept(x, 3 * outer * (1 if body == SWEEP else 2))
    np.testing.assert_array_equal(each.read()["y"], expected)
    assert each.read()["z"] == expected.sum()


def test_until_may_be_met_in_the_last_round(ferry):
    ferry.data(x=np.zeros(40))
    assert ferry.run(LOOP.format(outer=1, rounds=5, more="", body=SWEEP))["z"] == 200
