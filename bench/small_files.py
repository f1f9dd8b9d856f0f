"""Many small files, beside the h5py loop that a user would write."""

import sys
from pathlib import Path

import h5py
import numpy as np

from measure import Command, compare, ferry, show, show_all

JOB = """
params: {folder: }
foreach: {scan: $folder/*.h5}
inputs: {x: {file: $scan}}
outputs: {y: {file: "${folder}_out/${scan.name}"}}
steps: {compute: y = 2 * sqrt(x)}
"""
LOOP = """
import pathlib, h5py, numpy as np
pathlib.Path("loop_out").mkdir()
for path in pathlib.Path("few").glob("*.h5"):
    with h5py.File(path) as source, h5py.File(f"loop_out/{path.name}", "w") as result:
        result["y"] = 2 * np.sqrt(source["x"][()])
"""


def files(folder: Path) -> None:
    x = np.random.default_rng(7).random((64, 128), "f4")
    with h5py.File(folder / "one.h5", "w") as file:
        file["x"] = x
    image = (folder / "one.h5").read_bytes()
    for name, count in (("few", 10_000), ("many", 100_000)):
        (folder / name).mkdir()
        for i in range(count):
            (folder / name / f"{i}.h5").write_bytes(image)
    (folder / "job.yaml").write_text(JOB)
    commands: dict[str, Command] = {
        "few": ferry("job.yaml", "--set", "folder=few"),
        "many": ferry("job.yaml", "--set", "folder=many"),
        "loop": [sys.executable, "-c", LOOP],
    }
    show_all("files", results := compare(commands, folder, "{}_out".format, runs=3, warm_up=0))
    show("speed over the h5py loop's, for 10,000", results["loop"].seconds / results["few"].seconds, at_least=3)
    show("time of 100,000 over 10,000", results["many"].seconds / results["few"].seconds, at_most=12)
    with h5py.File(folder / "many_out/99999.h5") as ours, h5py.File(folder / "loop_out/0.h5") as theirs:
        np.testing.assert_array_equal(ours["y"], theirs["y"])
