"""The examples of the manual, the README and the notebook."""

import json
import re
import sys

import numpy as np
import pytest

from conftest import ROOT, Ferry
from package import command, in_own_folder  # noqa: F401


def examples(page):
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)), names)
    return names


def test_the_manuals_examples_run(tmp_path):
    names = examples("docs/python.md")
    np.testing.assert_allclose(names["row"], np.median(Ferry(tmp_path).read()["y"][:, 20], axis=0))


def test_the_readmes_example_leaves_a_job(tmp_path):
    examples("README.md")
    plain = Ferry(tmp_path)
    plain.call("run", "job.yaml")
    x = plain.read("scan.h5")["data"]
    np.testing.assert_allclose(plain.read()["y"], -np.log(x / np.median(x, axis=0)), atol=1e-12)


def test_the_notebook_reconstructs_its_discs(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for cell in json.loads((ROOT / "notebooks/scan.ipynb").read_text())["cells"]:
        source = "".join(cell["source"])
        if source.startswith("!ferry "):
            assert f"{sys.executable} -m ferry run" in command(tmp_path).call(*source.split()[1:]).stdout.replace(
                "'", ""
            )
        elif cell["cell_type"] == "code":
            exec(source, names)
    for x, y, density in [(0, -30, 0.01), (20, 10, 0.03), (-15, -20, 0), (40, 40, 0)]:
        assert names["middle"][62 - y : 67 - y, 62 + x : 67 + x].mean() == pytest.approx(density, abs=1e-3)
    plain = Ferry(tmp_path)
    plain.call("run", "slices.yaml", ranks=2)
    np.testing.assert_allclose(plain.read("slices.h5")["slices"][8], names["middle"], atol=1e-6)


def test_the_examples_of_lazy_programs_run():
    names = examples("docs/lazy-programs.md")
    x = np.asarray(names["x"])
    np.testing.assert_array_equal(names["smooth"], np.median([np.roll(x, by, 1) for by in (-1, 0, 1)], axis=0))
