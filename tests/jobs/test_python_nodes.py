"""Python's programs reach the engine as nodes: any size, any operation, stable fingerprints, the user's words."""

import copy
import pickle
import re

import h5py
import numpy as np
import pytest

from conftest import Ferry
from package import ferry, in_own_folder, script  # noqa: F401

X = np.arange(24.0).reshape(4, 6)
MADE_UP = r"\bt_\d|number_\d|array_\d|data_\d|axis\d|result_\d|<job>|\^"


def many_kinds(package):
    x = package.asarray(np.arange(24.0).reshape(4, 6))
    y = np.nan_to_num(np.roll(x, 2, 1) * -1e-7) + np.round(x / 7, 2) - x.std(axis=0, ddof=1)
    y[1::2, 1:] = np.pad(x, 1, "edge")[:2, :5] ** 2
    windows = np.lib.stride_tricks.sliding_window_view(y, 3, axis=1)
    return {
        "y": y,
        "group/joined": np.concatenate([y[:, ::-2], windows.mean(axis=-1)], axis=1).reshape(2, 14),
        "near": np.isclose(x @ y.T, 10**20, equal_nan=True) | (np.sort(y)[:, [0, 2, 2, 1]] > np.float32(0.1)),
    }


def test_a_script_keeps_the_fingerprint_of_its_stored_outputs():
    # A fingerprint holds the output's path, and this one is the same in any folder.
    attrs = {"y": {"step": 1e-6, "limits": [0, 2.5], "title": "1e3"}}
    ferry.save("/proc/self/cwd/out.h5", many_kinds(ferry), attrs=attrs, compression="gzip")
    with h5py.File("out.h5") as file:
        assert np.asarray(file.attrs["ferry_fingerprint"]).astype(str) == "2e1d7f8e51d398be318204691b28bfe3"
        for name, expected in many_kinds(np).items():
            np.testing.assert_allclose(file[name][...], expected)


def test_the_job_finds_the_output_of_save_up_to_date(tmp_path):
    plain = Ferry(tmp_path)
    plain.data(x=X)
    x = ferry.open("in.h5", "x")
    arrays = {"y": -x[1:, ::2] * 1e-6, "top": x.max(axis=0)}
    attrs = {"y": {"step": 1e-6, "large": 1e22, "on": True, "text": "$5", "end": np.float32("inf")}}
    ferry.save("out.h5", arrays, attrs=attrs)
    ferry.to_job("job.yaml", "out.h5", arrays, attrs=attrs)
    done = plain.call("run", "job.yaml")
    assert "up to date" in done.stdout + done.stderr


def test_an_operand_keeps_its_own_brackets():
    a, b = np.array([3, 200], "u1"), np.array([5, 100], "u1")
    assert np.isclose(float(np.linalg.norm(ferry.asarray(a) - b)), np.linalg.norm(a - b))
    at = np.array([-1, -2, 1])
    np.testing.assert_array_equal(ferry.asarray(X)[ferry.asarray(at) | 1], X[at | 1])


def test_a_program_beyond_a_job_files_limits_runs_but_is_no_job_file(tmp_path):
    def logistic(y):
        for _ in range(1100):
            y = 2.5 * y * (1 - y)
        return y

    start = np.linspace(0.1, 0.9, 5)
    y = logistic(ferry.asarray(start))
    np.testing.assert_array_equal(y, logistic(start))
    with pytest.raises(ferry.Error, match="too large for a job file: it needs 1100 steps"):
        ferry.to_job("job.yaml", "out.h5", {"y": y})
    assert not list(tmp_path.iterdir())


def test_an_array_of_any_depth_is_pickled_copied_printed_and_freed(tmp_path):
    text = """
        import copy, pickle, threading
        import ferry

        def work():
            y = ferry.arange(4)
            for _ in range(20000):
                y = y + y  # Unless nodes stay shared, this has 2^20000.
            for each in pickle.loads(pickle.dumps(y)), copy.copy(y), copy.deepcopy(y):
                print(each)

        threading.stack_size(512 << 10)
        threading.Thread(target=work).start()
    """
    assert script(tmp_path, text) == "ferry.Array(shape=(4,), dtype=int64)\n" * 3


def test_a_pickle_keeps_values_and_shared_work_but_no_view():
    arrays = many_kinds(ferry)
    back = pickle.loads(pickle.dumps(arrays))
    for found, expected in zip(ferry.compute(*back.values()), many_kinds(np).values(), strict=True):
        np.testing.assert_allclose(found, expected)
    assert str(ferry.check(list(back.values()))) == str(ferry.check(list(arrays.values())))

    x = ferry.asarray(X)
    base, row = pickle.loads(pickle.dumps((x, x[0])))
    base[...] = 0
    np.testing.assert_array_equal(copy.deepcopy(row), X[0])


def test_call_reaches_any_operation_and_takes_its_shape_from_the_rule():
    x = ferry.asarray(X)
    quotient, rest = ferry.call("divmod", x, [[5], [4], [3], [2]])
    calls = [
        (ferry.call("mean", x, axis=0, block=2, into=ferry.NewAxis(2)), X.reshape(2, 2, 6).mean(axis=1)),
        (ferry.call("shift", x, ferry.Axis(-1), 2, mode="wrap")[1:, 3:], np.roll(X, -2, 1)[1:, 3:]),
        (ferry.call("matmul", x, x, axes=[(0, 2), (1, 2)], axis=2), X @ X.T),
        (ferry.call("take", x, {1: [5, 0]}, axes=[(0, 1), (2,)]), X[:, [5, 0]]),
        (ferry.call("hypot", x[0], x[:, :1]), np.hypot(X[0], X[:, :1])),
        (ferry.call("max", x, axis=(0, 1), window=(1, 1)), X),
        (quotient[::2], (X // [[5], [4], [3], [2]])[::2]),
        (pickle.loads(pickle.dumps(rest)), X % [[5], [4], [3], [2]]),
    ]
    for (lazy, expected), found in zip(calls, ferry.compute(*(lazy for lazy, _ in calls)), strict=True):
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected)


def test_several_results_are_one_step_of_a_job(tmp_path):
    quotient, rest = ferry.call("divmod", ferry.arange(7), 3)
    assert ferry.to_job("job.yaml", "out.h5", {"q": quotient, "r": rest}).read_text().count("divmod(") == 1
    plain = Ferry(tmp_path)
    plain.call("run", "job.yaml")
    np.testing.assert_array_equal([plain.read()[name] for name in "qr"], np.divmod(np.arange(7), 3))


@pytest.mark.parametrize(
    ("args", "keywords", "message"),
    [
        (("sqr", X), {}, "did you mean 'sqrt'"),
        (("sum", X), {"axis": 2}, "there is no axis 2"),
        (("sum", X), {"axis": 0, "windw": 3}, "takes no windw="),
        (("add", X, X.T), {}, "do not broadcast"),
        (("add", X, X), {"axes": [(0, 1), (1, 0)]}, "has both the lengths"),
        (("add", X, X), {"axes": [(0, 1)]}, "an entry for each array"),
    ],
)
def test_a_wrong_call_is_refused_as_it_is_made(args, keywords, message):
    with pytest.raises(TypeError, match=message):
        ferry.call(*args, **keywords)


def test_plans_and_errors_have_no_name_that_was_made_up(tmp_path):
    Ferry(tmp_path).data(data=X)
    x = ferry.open("in.h5", "data")
    y = x[:2] * x[2:] + X[:2] + X[2:]
    for _ in range(3):
        y = y / y.sum(axis=0)
    plan = ferry.check([y, y.max(axis=1)])
    assert "in.h5" in str(plan) and "pass 1" in str(plan)
    assert not re.search(MADE_UP, f"{plan} {dict(plan)}")

    with pytest.raises(ferry.Error) as raised:
        ferry.call("take", y * y, {1: ferry.asarray([1, 9])}, axes=[(0, 1), (2,)]).compute()
    assert "9" in str(raised.value) and not re.search(MADE_UP, str(raised.value))

    assert [array["name"] for array in plan["arrays"][:4]] == ["data", "data (2)", "array", "array (2)"]
    assert all(len(set(array["dims"])) == len(array["dims"]) for array in plan["arrays"])
    assert ferry.check(x + 1, tile={"axis -1": 2})["passes"][0]["tile"] == {"axis -1": 2}


def test_messages_and_reports_keep_the_users_own_names_and_paths(capsys):
    for name in ("a.h5", "b.h5"):
        with h5py.File(name, "w") as file:
            file["g/sea level"] = X
    with pytest.raises(ferry.Error, match="'sea level' has the shape"):
        ferry.open("a.h5", "g/sea level", dims=["time"])
    a, b = (ferry.open(name, "g/sea level") for name in ("a.h5", "b.h5"))

    path = "the axis1 result_2 of it.h5"
    report = ferry.save(path, {"g/result": a - b, "h/result": X[0]}, verbose=True).report["jobs"][0]
    assert set(report["bytes_read"]) == {"a.h5:sea level", "b.h5:sea level", "array"}
    printed = capsys.readouterr().out
    assert f"{path}:/h/result" in printed and "h/result to its file" in printed
    assert not re.search(MADE_UP, f"{printed.replace(path, '')} {report}")
    with pytest.raises(ferry.Error, match=f"{path}' exists"):
        ferry.save(path, {"other": a})


def test_an_operator_in_place_keeps_numpys_types_and_views():
    def changed(package):
        y = package.asarray(X.astype("f4")).copy()
        row, before = y[1], y.copy()
        y += 1
        y *= y[0]
        y /= package.asarray(X + 3)  # The result is wider than the array.
        row -= 2
        return y, row, before

    for found, expected in zip(ferry.compute(*changed(ferry)), changed(np), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    counts = ferry.arange(3)
    with pytest.raises(TypeError):
        counts /= 2
    with pytest.raises(ValueError):
        counts += ferry.zeros((2, 3), int)


@pytest.mark.parametrize("shape", [(9,), (7, 5)])
def test_each_round_of_writes_to_a_slice_is_computed_once(shape):
    def smoothed(y):
        for _ in range(12):
            y[1:-1] = 0.375 * (y[2:] + y[:-2])
        return y

    start = np.random.default_rng(0).random(shape)
    y = smoothed(ferry.asarray(start))
    assert ferry.to_job("job.yaml", "out.h5", {"y": y}).read_text().count("0.375") == 12
    np.testing.assert_array_equal(y, smoothed(start))


def test_an_index_picks_along_an_axis_that_is_broadcast():
    def picked(package):
        rows = package.broadcast_to(package.asarray(X[0]), X.shape)
        return rows[package.asarray([3, 0])], (rows + 1)[package.asarray(X[:, 0]).argmax()]

    for found, expected in zip(ferry.compute(*picked(ferry)), picked(np), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_thousands_of_saved_arrays_share_a_dim():
    x = ferry.asarray(X[0])
    ferry.save("out.h5", {f"y{i}": x for i in range(4200)})
    with h5py.File("out.h5") as file:
        assert len(file) == 4201 and file["y4199"].dims[0][0] == file["y0"].dims[0][0]
        np.testing.assert_array_equal(file["y4199"], X[0])
    np.testing.assert_array_equal(ferry.open("out.h5", "y4199"), X[0])
