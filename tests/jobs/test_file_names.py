"""A file's name is bytes, which need not be UTF-8."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from conftest import Ferry
from package import ferry as package
from package import in_own_folder  # noqa: F401

# In Latin-1 these are é and è. Any decoding that replaces makes one name of them.
ACUTE, GRAVE = os.fsdecode(b"caf\xe9"), os.fsdecode(b"caf\xe8")
X = np.arange(12.0).reshape(4, 3)


class Bytewise(Ferry):
    def start(self, *args, **options):
        return super().start(*args, errors="surrogateescape", **options)


@pytest.fixture
def ferry(tmp_path):
    """Its working folder has such a name too."""
    (tmp_path / ACUTE).mkdir()
    return Bytewise(tmp_path / ACUTE)


def add_one(source="$name", output="out.h5", **keys):
    return {
        "params": {"name": ""},
        "inputs": {"x": {"file": source, "dims": ["k", "w"], **keys}},
        "outputs": {"y": {"file": output}},
        "steps": [{"compute": "y = x + 1"}],
    }


def attribute(path, name):
    with h5py.File(path) as file:
        return file.attrs[name]


@pytest.mark.parametrize("is_escaped", [False, True])
def test_a_job_names_them_as_bytes_or_as_python_escapes_them(ferry, is_escaped):
    for i, name in enumerate([GRAVE, ACUTE]):
        ferry.data(f"{name}.h5", x=X + i)
    job = add_one([f"{ACUTE}.h5", "caf[!\udce9].h5"], f"{GRAVE}/{ACUTE}.h5", concat="k")
    (ferry.folder / f"{ACUTE}.yaml").write_bytes(os.fsencode(json.dumps(job, ensure_ascii=is_escaped)))
    ferry.call("run", f"{ACUTE}.yaml", "--report", f"{ACUTE}.json", "--trace", f"{GRAVE}.json", ranks=2)
    output = ferry.folder / GRAVE / f"{ACUTE}.h5"
    assert_array_equal(ferry.read(output)["y"], np.concatenate([X + 2, X + 1]))
    assert set(json.loads(attribute(output, "ferry_inputs"))) == {f"{ACUTE}.h5", f"{GRAVE}.h5"}
    assert json.loads(attribute(output, "ferry_job"))["outputs"] == job["outputs"]
    assert json.loads((ferry.folder / f"{ACUTE}.json").read_text())["jobs"][0]["name"] == ACUTE
    assert json.loads((ferry.folder / f"{GRAVE}.json").read_text())["traceEvents"]
    assert "up to date" in ferry.call("run", f"{ACUTE}.yaml").stdout
    assert ACUTE in json.loads(ferry.call("check", f"{ACUTE}.yaml", "--json").stdout)["jobs"][0].values()


def test_a_releases_output_with_replacement_characters_in_its_record_is_up_to_date(ferry):
    ferry.data(f"{ACUTE}.h5", x=X)
    ferry.text("job.yaml", json.dumps(add_one(f"{ACUTE}.h5")))
    ferry.call("run", "job.yaml")
    with h5py.File(ferry.folder / "out.h5", "a") as file:
        for key in ("ferry_job", "ferry_inputs"):
            assert r"\udce9" in file.attrs[key]
            file.attrs[key] = file.attrs[key].replace(r"\udce9", "\ufffd")
        file.attrs.update(ferry_corrections=np.int32(22), ferry_fingerprint="of those records")
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    ferry.data(f"{ACUTE}.h5", x=X[:2])
    assert "changed since it was written" in ferry.call("run", "job.yaml", status=2).stderr


def test_an_escape_counts_only_in_double_quotes(ferry):
    ferry.data(x=X)
    attrs = r"""{a: '\udce9', b: "\\udce9", c: \uDCE9}"""
    ferry.run(f"inputs: {{x: {{file: in.h5}}}}\noutputs: {{y: {{file: out.h5, like: x, init: x, attrs: {attrs}}}}}")
    with h5py.File(ferry.folder / "out.h5") as file:
        assert dict(file["y"].attrs) == {"a": r"\udce9", "b": r"\udce9", "c": r"\uDCE9"}


@pytest.mark.parametrize("by_link", [False, True])
def test_names_that_differ_in_one_such_byte_are_different_inputs(ferry, by_link):
    for i, name in enumerate([ACUTE, GRAVE]):
        ferry.data(name, x=X + i)
        os.utime(ferry.folder / name, (1e9, 1e9))
    ferry.text("job.yaml", json.dumps(add_one()))

    def run(name, *flags, **options):
        if by_link:
            (ferry.folder / "link").unlink(missing_ok=True)
            (ferry.folder / "link").symlink_to(name)
        return ferry.call("run", "job.yaml", "--set", f"name={'link' if by_link else name}", *flags, **options)

    run(ACUTE)
    assert "up to date" in run(ACUTE).stdout
    assert "changed" in run(GRAVE, status=2).stderr
    run(GRAVE, "--update")
    assert_array_equal(ferry.read()["y"], X + 2)


def test_the_record_of_other_names_is_plain_json(ferry):
    name = "é€😀\ufffd\\udce9.h5"
    ferry.data(name, x=X)
    ferry.text("job.yaml", json.dumps(add_one(name), ensure_ascii=False))
    ferry.call("run", "job.yaml")
    texts = [attribute(ferry.folder / "out.h5", f"ferry_{part}") for part in ("job", "kernels", "inputs")]
    assert texts == [json.dumps(json.loads(x), ensure_ascii=False, separators=(",", ":")) for x in texts]
    assert list(json.loads(texts[2])) == [name]


@pytest.mark.parametrize("ending", [".h5", ".nc", ".zarr", ".tif"])
def test_each_format_is_written_and_read(ferry, ending):
    ferry.data(ACUTE, x=X)
    ferry.text("job.yaml", json.dumps(add_one(ACUTE, GRAVE + ending)))
    ferry.call("run", "job.yaml")
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    ferry.text("job.yaml", ferry.call("init", GRAVE + ending).stdout)
    ferry.call("run", "job.yaml")
    assert_array_equal(ferry.read(f"{GRAVE}_result.h5")["result"], X + 1)


def test_kernels_and_the_cache(ferry):
    ferry.data(ACUTE, x=X)
    ferry.text(f"{GRAVE}/step.h", "#define STEP 1")
    kernel = (
        '#include "step.h"\n__global__ void k(double* y, const double* x) { y[threadIdx.x] = x[threadIdx.x] + STEP; }'
    )
    ferry.text(f"{GRAVE}/{ACUTE}.cu", kernel)
    step = {"kernel": "k", "source": f"{GRAVE}/{ACUTE}.cu", "args": ["y", "x"], "grid": 1, "block": 12}
    job = add_one(ACUTE) | {"outputs": {"y": {"file": GRAVE + ".h5", "like": "x"}}, "steps": [step]}
    ferry.text("job.yaml", json.dumps(job))
    options = {"env": {"FERRY_CACHE_DIR": str(ferry.folder / "cache")}}
    ferry.call("run", "job.yaml", "--scratch", ACUTE + "-scratch", **options)
    assert "up to date" in ferry.call("run", "job.yaml", **options).stdout
    ferry.text(f"{GRAVE}/step.h", "#define STEP 20")
    ferry.call("run", "job.yaml", "--update", **options)
    assert_array_equal(ferry.read(GRAVE + ".h5")["y"], X + 20)


def test_stopped_work_is_resumed_for_the_same_name_alone(ferry):
    for i, name in enumerate([ACUTE, GRAVE]):
        ferry.data(name, x=X + i)
        os.utime(ferry.folder / name, (1e9, 1e9))
    code = """
        #include <signal.h>
        #include <stdlib.h>
        #include <unistd.h>
        void f(double* y, const double* x, int n) {
          if (getenv("STOPS")) kill(getpid(), SIGUSR1), usleep(200000);
          while (n-- > 0) y[n] = x[n] + 1;
        }
        """
    ferry.text("f.c", code)
    step = {"kernel": "f", "source": "f.c", "args": ["y", "x", "x.size"], "split": "k"}
    job = add_one() | {"outputs": {"y": {"file": "out.h5", "like": "x"}}, "steps": [step], "tile": {"k": 1}}
    ferry.text("job.yaml", json.dumps(job))
    run = ("run", "job.yaml", "--threads", "1", "--report", "report.json", "--set")
    ferry.call(*run, f"name={ACUTE}", env={"STOPS": "1"}, status=75)
    assert "changed" in ferry.call(*run, f"name={GRAVE}", status=2).stderr
    ferry.call(*run, f"name={ACUTE}")
    assert ferry.report()["tiles_resumed"] > 0
    assert_array_equal(ferry.read()["y"], X + 1)


def test_scans_are_told_apart_by_batches_and_by_the_service(ferry):
    (ferry.folder / "d").mkdir()
    for i, name in enumerate([ACUTE, GRAVE, "plain"]):
        ferry.data(f"d/{name}.h5", x=X + i)
    ferry.text("job.yaml", json.dumps(add_one("$scan", "out/${scan.stem}.h5") | {"foreach": {"scan": "d/*.h5"}}))
    for outcome in ("done", "up-to-date"):
        ferry.call("watch", "job.yaml", "--update", "--settle", "0.1", "--idle", "1", "--report", "report.json")
        report = json.loads((ferry.folder / "report.json").read_text())
        assert report["scans"][outcome] == 3
        assert {job["params"]["scan"] for job in report["jobs"]} == {f"d/{x}.h5" for x in (ACUTE, GRAVE, "plain")}
    shutil.rmtree(ferry.folder / "out")
    ferry.call("run", "job.yaml", ranks=2)
    assert_array_equal(ferry.read(f"out/{GRAVE}.h5")["y"], X + 2)


def test_a_batch_script_keeps_the_bytes(ferry):
    ferry.data(ACUTE, x=X)
    ferry.text(f"{GRAVE}.yaml", json.dumps(add_one()))
    text = ferry.call("submit", f"{GRAVE}.yaml", "--set", f"name={ACUTE}", "--device", "cpu", "--dry-run").stdout
    ferry.text("bin/srun", '#!/bin/bash\nwhile [[ $1 == -* ]]; do shift; done\nexec "$@"').chmod(0o755)
    variables = os.environ | {"PATH": f"{ferry.folder}/bin:{os.environ['PATH']}"}
    subprocess.run(["bash"], input=os.fsencode(text), env=variables, check=True)
    assert_array_equal(ferry.read()["y"], X + 1)


@pytest.mark.parametrize("spelt", [str, os.fsencode, Path])
def test_python_takes_any_spelling(ferry, spelt, monkeypatch):
    monkeypatch.chdir(ferry.folder)
    ferry.data(GRAVE, x=X)
    y = package.open(spelt(GRAVE), "x") + 1
    assert_array_equal(y, X + 1)
    assert_array_equal(package.open([spelt(GRAVE)] * 2, "x", stack="s")[1], X)
    assert_array_equal(package.save(spelt(f"{ACUTE}.h5"), {"y": y}, report=spelt(f"{ACUTE}.json"))["y"], X + 1)
    assert (ferry.folder / f"{ACUTE}.json").exists()
    package.to_job(spelt(f"{ACUTE}.yaml"), spelt(f"{GRAVE}.h5"), {"y": y + X})
    assert_array_equal(package.run(spelt(f"{ACUTE}.yaml"))["y"], 2 * X + 1)
    assert_array_equal(package.run(add_one(), params={"name": spelt(GRAVE)})["y"], X + 1)
    assert_array_equal(package.run(add_one(spelt(GRAVE), "other.h5"))["y"], X + 1)
    assert repr(package.check(spelt(f"{ACUTE}.yaml"))).encode()
    with pytest.raises(package.Error, match=f"{ACUTE}/{ACUTE}.gone"):
        package.open(spelt(f"{ACUTE}.gone"), "x")


def test_python_opens_netcdf_files_whose_names_netcdf4_refuses():
    for i, name in enumerate([ACUTE, GRAVE]):
        xr.Dataset({"x": (["t", "w"], X + i)}, {"t": np.arange(4) + 4 * i}).to_netcdf("made.nc")
        os.rename("made.nc", f"{name}.nc")
    assert_array_equal(package.open_dataset(b"caf?.nc", concat="t").x, np.concatenate([X, X + 1]))
