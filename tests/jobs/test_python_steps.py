"""Python functions as steps."""

import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage

from conftest import DEVICES, Ferry, wait_for
from package import command, ferry, in_own_folder, script  # noqa: F401

X = np.random.default_rng(0).random((12, 40, 9)).astype("f4")
ARRAYS = """
inputs: {x: {file: in.h5, dims: [frame, h, w]}}
outputs: {z: {file: out.h5, like: x}}
steps:
"""


@pytest.fixture
def shell(tmp_path):
    shell = command(tmp_path)
    shell.data(x=X)
    return shell


def run_step(step, **keys):
    job = {"inputs": {"x": {"dims": ["frame", "h", "w"]}}, "outputs": {"z": {"like": "x"}}, "steps": [step]}
    return ferry.run(job | keys, inputs={"x": X}, **({"tile": {"frame": 5}} if "split" in step else {}))["z"]


@pytest.mark.parametrize("device", DEVICES)
def test_steps_are_cut_like_any_other(shell, device):
    shell.device = device
    shell.text(
        "my filters.py",
        """
        import numpy as np
        def mark(z, x, gain, offset, *, name, sizes, flag, nothing, text):
            assert (name, sizes, flag, nothing, text) == ("a b", [1, 2.0, -1e-3], True, None, "12") and type(sizes[1]) is float
            z += gain * x + np.arange(offset, offset + len(x))[:, None, None]
        def parts(x):
            return x.sum((0, 1)), x.max()
        """,
    )
    out = shell.run(
        """
        params: {gain: 1.5}
        inputs: {x: {file: in.h5, dims: [frame, h, w]}}
        outputs:
          z: {file: out.h5, like: x}
          total: {file: out.h5, dims: [w], dtype: float64}
          peak: {file: out.h5, dims: [], dtype: float32}
        steps:
          - {python: scipy.ndimage:gaussian_filter, args: x, returns: z, kwargs: {sigma: 1}, split: [frame, h], halo: 4}
          - python: my filters.py:mark
            args: [z, x, gain, frame.offset]
            kwargs: {name: a b, sizes: [1, 2.0, -1e-3], flag: true, nothing: null, text: "12"}
            split: [frame, h]
          - {python: "my filters.py:parts", args: z, returns: [total, peak], split: frame, reduce: {total: sum, peak: max}}
        """,
        "--tile",
        "frame=5,h=13",
        ranks=2,
    )
    expected = scipy.ndimage.gaussian_filter(X, 1) + 1.5 * X + np.arange(12)[:, None, None]
    np.testing.assert_allclose(out["z"], expected, rtol=1e-6)
    np.testing.assert_allclose(out["total"], expected.sum((0, 1)), rtol=1e-5)
    assert out["peak"] == out["z"].max()


@pytest.mark.parametrize("device", DEVICES)
def test_device_arrays_are_on_the_workers_stream(shell, device):
    shell.device = device
    shell.text(
        "on_device.py",
        f"""
        import ferry
        def add(x, y):
            assert isinstance(x, ferry.DeviceArray) == {device != "cpu"}
            if not isinstance(x, ferry.DeviceArray):
                return 2 * x + y
            stream = ferry.Stream.adopt(x.device, x.__cuda_array_interface__["stream"])
            z = stream.empty(x.shape, x.dtype)
            count = x.shape[0] * x.shape[1] * x.shape[2]
            stream.invoke(ferry.Library("saxpy.cu").kernel("saxpy"), z, 2, x, y, count, threads=count)
            return z
        """,
    )
    steps = (
        "  - compute: y = x + 1\n  - {python: on_device.py:add, args: [x, y], returns: z, arrays: device, split: frame}"
    )
    np.testing.assert_allclose(shell.run(ARRAYS + steps, "--tile", "frame=5")["z"], 3 * X + 1, rtol=1e-6)


def test_verify_finds_a_short_halo(shell):
    shell.text(
        "job.yaml", ARRAYS + "  - {python: scipy.ndimage:uniform_filter, args: [x, 5], returns: z, split: h, halo: 1}"
    )
    found = shell.call("verify", "job.yaml", status=1)
    assert "halo" in found.stderr and " 2" in found.stderr


def test_a_step_survives_a_kill(shell):
    shell.text(
        "slow.py",
        """
        import os, time
        def twice(z, x, frame):
            print(frame, file=open("calls", "a"))
            time.sleep(0.03 if frame < 8 or os.path.exists("again") else 100)
            z[:] = 2 * x
        """,
    )
    shell.text(
        "job.yaml", ARRAYS + "  - {python: slow.py:twice, args: [z, x, frame.offset], split: frame, verify: false}"
    )
    flags = ["job.yaml", "--tile", "frame=1", "--threads", 1, "--report", "report.json"]
    with shell.start("run", *flags, env={"FERRY_CHECKPOINT_SECONDS": "0.001"}) as process:
        wait_for(lambda: Path("calls").exists() and "8" in Path("calls").read_text())
        process.send_signal(signal.SIGKILL)
    os.rename("calls", "again")
    shell.call("run", *flags)
    assert 0 < shell.report()["tiles_resumed"] == 12 - len(Path("calls").read_text().split())
    np.testing.assert_array_equal(shell.read()["z"], 2 * X)


def test_an_exception_on_one_rank_stops_all_with_one_traceback(shell):
    shell.text(
        "bad.py",
        """
        import os
        def inner():
            raise ValueError("no beam")
        def step(z, x):
            if os.environ["OMPI_COMM_WORLD_RANK"] != "0":
                inner()
        """,
    )
    job = ARRAYS + "  - {python: bad.py:step, args: [z, x], split: frame}"
    message = shell.error(job, "--tile", "frame=1", ranks=3, status=1)
    assert message.count("Traceback") == message.count("ValueError: no beam") == 1
    assert "job.yaml:4:" in message and "line 3, in inner" in message and "_steps.py" not in message


def test_the_plain_program_names_the_command_and_submit_uses_it(shell, tmp_path):
    job = ARRAYS + "  - {python: numpy:negative, args: x, returns: z}"
    assert "'python -m ferry'" in Ferry(tmp_path).error(job)
    assert f"{sys.executable} -m ferry run" in shell.call("submit", "job.yaml", "--dry-run").stdout.replace("'", "")


def test_an_edit_of_the_step_or_of_what_it_imports_is_a_change():
    Path("edited.py").write_text("from gains import table\ndef scale(x): return x * table.GAIN\n")
    Path("gains").mkdir()
    job = {"outputs": {"z": {"like": "x", "file": "out.h5"}}}
    step = {"python": "edited.py:scale", "args": "x", "returns": "z"}
    Path("gains/table.py").write_text("GAIN = 2\n")
    for _ in range(2):
        np.testing.assert_array_equal(run_step(step, **job), 2 * X)
    Path("gains/table.py").write_text("GAIN = 3\n")
    with pytest.raises(ferry.Error, match="'edited.py:scale' has changed"):
        run_step(step, **job)
    np.testing.assert_array_equal(run_step(step), 3 * X)


def test_each_step_gets_its_own_helpers_as_they_are_now():
    for folder, gain in (("a", 2), ("b", 5)):
        Path(folder, "lib").mkdir(parents=True)
        Path(folder, "helper.py").write_text(f"GAIN = {gain}")
        for name in ("one", "two"):
            Path(folder, f"{name}.py").write_text("from helper import GAIN\ndef f(x): return GAIN * x")
    Path("a/far.py").write_text("import sys\nsys.path.append('a/lib')\nimport far_helper\nf = far_helper.f")

    def gains(*files):
        return [
            round(run_step({"python": f"{file}.py:f", "args": "x", "returns": "z"}).sum() / X.sum()) for file in files
        ]

    Path("a/lib/far_helper.py").write_text("def f(x): return 7 * x")
    assert gains("a/one", "a/two", "b/one", "a/far") == [2, 2, 5, 7]
    Path("a/helper.py").write_text("GAIN = 3")
    Path("a/lib/far_helper.py").write_text("def f(x): return 8 * x")
    assert gains("a/one", "a/two", "b/two", "a/far") == [3, 3, 5, 8]


def test_a_script_that_is_its_own_step_neither_hangs_nor_aborts(tmp_path):
    Path("settings.py").write_text("GAIN = 1\ndef f(x): return GAIN * x")
    script(
        tmp_path,
        """
        import ferry, numpy as np, pytest, settings, threading, time
        def run(function, **flags):
            step = {"python": function, "args": "x", "returns": "z", "split": "n", "verify": False}
            job = {"inputs": {"x": {"dims": "n"}}, "outputs": {"z": {"like": "x"}}, "steps": [step]}
            return ferry.run(job, inputs={"x": np.ones(9)}, tile={"n": 1}, **flags)["z"]
        mine = threading.local()
        def count(x):
            mine.calls = getattr(mine, "calls", 0) + 1
            return mine.calls * x
        assert run("__main__:count", threads=1).max() == 9
        settings.GAIN = 5
        assert run("settings:f")[0] == 5
        with pytest.raises(ferry.Error, match="put that under `if __name__"):
            run("script.py:count")
        threading.Thread(target=run, args=[lambda x: time.sleep(0.2) or x], daemon=True).start()
        time.sleep(0.1)
        """,
    )


def test_a_function_may_be_given_as_itself_and_may_keep_its_tiles():
    kept = []
    step = {"python": lambda x: kept.append(x) or np.roll(x, 1, 0), "args": "x", "returns": "z", "split": "frame"}
    np.testing.assert_array_equal(run_step(step | {"halo": 1, "wrap": "frame"}), np.roll(X, 1, 0))
    assert all(np.isin(tile, X).all() for tile in kept)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"python": "numpy.sqrt"}, "takes the form file.py:function"),
        ({"python": "absent.py:f"}, "'absent.py' was not found"),
        ({"python": "absent:f"}, "No module named 'absent'"),
        ({"python": "numpy:absent"}, "'numpy' has no 'absent'"),
        ({"python": "numpy:sqrt", "args": "x"}, "writes nothing"),
        ({"python": "numpy:add", "args": ["z", "x"]}, "returns an array, which would be lost"),
        ({"python": "numpy:copyto", "args": ["x", "z"]}, "read-only"),
        ({"python": "numpy:copyto", "args": ["z", "x"], "returns": "z"}, "returns nothing"),
        (
            {"python": "numpy:sum", "args": "x", "returns": "z"},
            r"returns the shape \(\), but this tile of 'z' has \(12, 40, 9\)",
        ),
        ({"python": "numpy.fft:fft", "args": "x", "returns": "z"}, "returns complex64, but 'z' is float32"),
        ({"python": "sys:exit", "args": 0, "returns": "z"}, "SystemExit"),
    ],
)
def test_a_wrong_step_gets_one_clear_error(step, message):
    with pytest.raises(ferry.Error, match=message):
        run_step(step)


@pytest.mark.parametrize(("dtype", "value"), [("uint8", 256), ("uint64", -1), ("float32", 1e39)])
def test_a_result_that_overflows_its_array_fails(dtype, value):
    outputs = {"z": {"like": "x", "dtype": dtype}}
    step = {"python": lambda x: np.full(x.shape, value), "args": ["x"], "returns": "z"}
    with pytest.raises(ferry.Error, match=re.escape(f"it returns {value}, but 'z' is {dtype}")):
        run_step(step, outputs=outputs)
    assert (run_step(step | {"python": lambda x: np.full(x.shape, 7)}, outputs=outputs) == 7).all()
