"""The modules that a Python step uses count, however it imports them. And Python replaces no more than a job does."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

from package import command, ferry, in_own_folder, script  # noqa: F401
from test_dependencies import check_follows

STEPS = {
    "importlib": "import importlib\nh = importlib.import_module('lib.' + 'helper')\ndef f(x): return x + h.K",
    "path": "import sys\ndef f(x):\n    sys.path.insert(0, 'lib')\n    import helper\n    return x + helper.K",
    "runpy": "import runpy\ndef f(x): return x + runpy.run_path('lib/helper.py')['K']",
}
PYTHON_JOB = """
inputs: {x: {values: [0, 0], dims: [n]}}
outputs: {y: {file: out.h5, like: x}}
steps: [{python: "step.py:f", args: [x], returns: y}]
"""


@pytest.mark.parametrize("way", STEPS)
def test_a_module_that_no_statement_names(tmp_path, way):
    ferry = command(tmp_path)
    ferry.text("step.py", STEPS[way])
    ferry.text("job.yaml", PYTHON_JOB)

    def write(k):
        """Within one second and at one size, so that Python would take its old bytecode for current."""
        path = ferry.text("lib/helper.py", f"K = {k}")
        os.utime(path, (2e9 + k / 10, 2e9 + k / 10))

    env = {"PYTHONDONTWRITEBYTECODE": ""}
    check_follows(ferry, write, env=env, ranks=2 if way == "path" else 0)


@pytest.mark.parametrize("way", ["importlib", "path"])
def test_such_a_module_is_imported_again_in_one_process(tmp_path, way):
    ferry = command(tmp_path)
    ferry.text("step.py", STEPS[way])
    ferry.text("job.yaml", PYTHON_JOB)
    ferry.text("lib/helper.py", "K = 1")
    text = """
import pathlib, ferry, lib.helper
for text in (None, None, "K = 2", None):
    text and pathlib.Path("lib/helper.py").write_text(text)
    result = ferry.run("job.yaml", update=True, device="cpu")
    print(result.report["jobs"][0]["status"], result["y"][0])
"""
    printed = script(tmp_path, text)
    assert printed.split() == ["done", "1", "up-to-date", "1", "done", "2", "up-to-date", "2"]


def test_save_and_to_job_keep_what_has_been_edited():
    for k in (1, 2):
        arrays = {"y": ferry.asarray(np.full(2, k))}
        ferry.save("out.h5", arrays, update=True)
        ferry.to_job("job.yaml", f"{k}.h5", arrays)
    with h5py.File("out.h5", "a") as file:
        file["y"][0] = 7
    Path("job.yaml").write_text("name: mine\n" + Path("job.yaml").read_text())
    with pytest.raises(ferry.Error, match="has been edited"):
        ferry.save("out.h5", arrays, update=True)
    with pytest.raises(ferry.Error, match="overwrite=True"):
        ferry.to_job("job.yaml", "out.h5", arrays)
    assert "mine" in Path("job.yaml").read_text()
    ferry.to_job("job.yaml", "out.h5", arrays, overwrite=True)
    assert "mine" not in Path("job.yaml").read_text()
