"""Outputs, stopped runs and tuning files that releases have written, from the archives in released/."""

import json
import os
import re
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import xxhash
from numpy.testing import assert_allclose, assert_array_equal

from released import tuning
from released.cases import CASES, INPUT_TIME, JACOBI
from released.program import Program
from released.stopping import check_finishes, check_resumes, fault

ARCHIVES = {path.name.removesuffix(".tar.xz"): path for path in Path(__file__).with_name("released").glob("*.tar.xz")}


def files_in(archive):
    """None stands for an empty folder."""
    with tarfile.open(archive) as tar:
        return {member.name: tar.extractfile(member).read() if member.isfile() else None for member in tar}


FILES = {f"{release}/{name}": data for release, path in ARCHIVES.items() for name, data in files_in(path).items()}


def runs(kind, prefix="", device=""):
    """Each is RELEASE/KIND/DEVICE/CASE."""
    found = sorted({"/".join(name.split("/")[:4]) for name in FILES if name.split("/")[1] == kind})
    found = [run for run in found if run.split("/")[3].startswith(prefix) and device in run]
    assert found, "no archive has such runs"
    return pytest.mark.parametrize("run", found)


@pytest.fixture
def today(run, tmp_path):
    for name, data in FILES.items():
        if name.startswith(f"{run}/"):
            path = tmp_path / name.removeprefix(f"{run}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.mkdir() if data is None else path.write_bytes(data)
    shutil.copy(JACOBI, tmp_path)
    os.utime(tmp_path / "in.h5", (INPUT_TIME, INPUT_TIME))
    return Program(tmp_path, run.split("/")[2])


@pytest.fixture
def case(run):
    return CASES[run.split("/")[3]]


@runs("finished")
def test_an_output_is_up_to_date(today, case):
    if today.accepts(is_corrected=case.is_corrected(today)):
        assert today.report()["status"] == "up-to-date"
    else:
        assert today.reported("--update")["status"] == "done"
    case.check(today)


def add_a_dataset(folder):
    with h5py.File(folder / "out.h5", "a") as file:
        file["notes"] = 1


def add_an_attribute(folder):
    with h5py.File(folder / "out.h5", "a") as file:
        file.attrs["note"] = 1


def remove_a_dataset(folder):
    with h5py.File(folder / "out.h5", "a") as file:
        del file["z"]


def cut_short(path):
    os.truncate(path, path.stat().st_size - 20)


@pytest.mark.parametrize(
    ("run", "damage"),
    [
        ("b560441/finished/cpu/contiguous", remove_a_dataset),
        ("064c188/finished/cpu/zarr", lambda folder: (folder / "out.zarr/z/c/1/1").unlink()),
        ("064c188/finished/cpu/zarr", lambda folder: shutil.rmtree(folder / "out.zarr/top")),
        ("064c188/finished/cpu/tiff", lambda folder: cut_short(folder / "out.z.tif")),
        ("064c188/finished/cpu/series", lambda folder: cut_short(folder / "out.y.3.png")),
        ("064c188/finished/cpu/series", lambda folder: os.truncate(folder / "out.z.3.tif", 0)),
    ],
)
def test_an_output_that_has_lost_a_part_is_written_again(today, case, damage):
    damage(today.folder)
    assert today.reported("--update")["status"] == "done"
    case.check(today)


@pytest.mark.parametrize(
    ("run", "change"),
    [
        ("b560441/finished/cpu/contiguous", add_a_dataset),
        ("064c188/finished/cpu/contiguous", add_an_attribute),
        ("064c188/finished/cpu/zarr", lambda folder: (folder / "out.zarr/z/notes.txt").write_text("mine")),
    ],
)
def test_an_output_with_more_than_it_records_is_kept(today, change):
    change(today.folder)
    os.utime(today.folder / "in.h5")
    assert "has been added" in today.call("run", "job.yaml", "--update", status=2).stderr


@runs("finished", device="cpu")
def test_an_untouched_output_is_replaced_by_an_update(today, case):
    os.utime(today.folder / "in.h5")
    assert today.reported("--update")["status"] == "done"
    case.check(today)


@pytest.mark.parametrize("run", ["b560441/finished/cpu/contiguous", "b560441/stopped/cpu/contiguous"])
@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.zarr"])
def test_hdf5_under_another_formats_name_is_refused_and_left(today, name):
    for path in list(today.folder.glob("out.h5*")):
        path.rename(path.with_name(path.name.replace("out.h5", name)))
    job = (today.folder / "job.yaml").read_text().replace("out.h5", name)
    before = {path: path.read_bytes() for path in today.folder.glob("out*")}
    for flags in ((), ("--update",)):
        assert "is HDF5, but an output with such a name is" in today.error(job, *flags)
    assert {path: path.read_bytes() for path in today.folder.glob("out*")} == before


def with_netcdf_names(text):
    return text.replace("out.h5", "out.nc").replace("two.h5", "two.nc")


def rename_to_netcdf(today):
    """The releases wrote the same under such a name."""
    for path in list(today.folder.iterdir()):
        path.rename(path.with_name(with_netcdf_names(path.name)))
    today.text("job.yaml", with_netcdf_names((today.folder / "job.yaml").read_text()))


def check_netcdf(today, case):
    assert today.reported()["status"] == "up-to-date"
    found = {name: value for path in today.folder.glob("*.nc") for name, value in today.read(path.name).items()}
    for name, expected in case.result(case.x()).items():
        assert_array_equal(found[name], expected)


@pytest.mark.parametrize("run", ["064c188/finished/cpu/contiguous", "064c188/finished/cpu/compressed"])
def test_hdf5_under_a_netcdf_name_is_up_to_date_until_another_tool_rewrites_it(today, case):
    rename_to_netcdf(today)
    for path in today.folder.glob("*.nc"):
        with h5py.File(path, "a") as file:
            file.attrs["ferry_job"] = with_netcdf_names(file.attrs["ferry_job"])
            recorded = "".join(file.attrs[f"ferry_{part}"] for part in ("job", "kernels", "inputs"))
            file.attrs["ferry_fingerprint"] = xxhash.xxh3_128_hexdigest(recorded.encode())
    check_netcdf(today, case)
    if "lz4" in case.job:
        assert "cannot read lz4" in today.error((today.folder / "job.yaml").read_text(), "--overwrite")
    subprocess.run(["ncks", "-O", "-h", "-d", "h,0", "out.nc", "out.nc"], cwd=today.folder, check=True)
    assert "another program has rewritten it" in today.call("run", "job.yaml", "--update", status=2).stderr


@pytest.mark.parametrize("run", [f"064c188/stopped/cpu/{name}" for name in ("contiguous", "compressed", "straddling")])
def test_work_under_a_netcdf_name_is_finished_though_a_dim_is_unlimited(today, case):
    rename_to_netcdf(today)
    source = today.folder / "in.h5"
    size = source.stat().st_size
    with h5py.File(source, "a") as file:
        rows = file.create_dataset("h", data=range(24), maxshape=(None,))
        rows.make_scale()
        file["x"].dims[0].attach_scale(rows)
    os.utime(source, (INPUT_TIME, INPUT_TIME))
    for journal in today.folder.glob("*.journal"):
        header, rest = journal.read_text().split(" ", 1)[1].split("\n", 1)
        header = with_netcdf_names(header).replace(f"{size} {INPUT_TIME}", f"{source.stat().st_size} {INPUT_TIME}")
        journal.write_text(f"{xxhash.xxh3_128_hexdigest(header.encode())} {header}\n{rest}")
    assert today.reported(ranks=2)["tiles_resumed"] > 0
    check_netcdf(today, case)


def edit_recorded_job(today, edit):
    """As if the release had been given that job. `edit` changes the job's JSON in place."""

    def edited(text):
        job = json.loads(with_netcdf_names(text))
        edit(job)
        return json.dumps(job, separators=(",", ":"))

    if (journal := today.folder / "out.nc.partial.journal").exists():
        line, rest = journal.read_text().split(" ", 1)[1].split("\n", 1)
        header = json.loads(line)
        header["provenance"]["job"] = edited(header["provenance"]["job"])
        line = json.dumps(header)
        journal.write_text(f"{xxhash.xxh3_128_hexdigest(line.encode())} {line}\n{rest}")
    else:
        with h5py.File(today.folder / "out.nc", "a") as file:
            file.attrs["ferry_job"] = edited(file.attrs["ferry_job"])


@pytest.mark.parametrize("run", ["064c188/stopped/cpu/sum"])
def test_floats_that_a_release_began_keep_nan_and_get_no_mark(today):
    rename_to_netcdf(today)
    edit_recorded_job(today, lambda job: None)
    with h5py.File(today.folder / "in.h5", "a") as file:
        file["x"][-1, 3] = np.nan  # The release has not come this far.
        expected = file["x"][()].sum(0)
    os.utime(today.folder / "in.h5", (INPUT_TIME, INPUT_TIME))
    assert today.reported()["tiles_resumed"] > 0
    assert today.reported()["status"] == "up-to-date"
    with h5py.File(today.folder / "out.nc") as file:
        assert_allclose(file["total"], expected, rtol=1e-6)
        assert "_FillValue" not in file["total"].attrs


@pytest.mark.parametrize("run", ["064c188/stopped/cpu/contiguous", "064c188/finished/cpu/contiguous"])
def test_what_was_packed_by_hand_is_kept_once_the_job_says_so(today, case, run):
    rename_to_netcdf(today)
    edit_recorded_job(today, lambda job: job["outputs"]["z"].update(attrs={"scale_factor": "0.5"}))
    job = (today.folder / "job.yaml").read_text().replace("out.nc", "out.nc, attrs: {scale_factor: 0.5}")
    assert "may be packed already" in today.error(job)
    if "finished" in run:
        assert "ferry has corrected how it packs" in today.error(job.replace("attrs", "pack: true, attrs"))
    today.text("job.yaml", job.replace("attrs", "pack: false, attrs"))
    report = today.reported()
    assert report["tiles_resumed"] > 0 if "stopped" in run else report["status"] == "up-to-date"
    check_netcdf(today, case)


@pytest.mark.parametrize("run", ["064c188/stopped/cpu/sum"])
def test_a_releases_work_is_packed_only_once_the_job_says_so(today, case):
    rename_to_netcdf(today)
    edit_recorded_job(today, lambda job: job["outputs"]["total"].update(attrs={"scale_factor": "0.5"}))
    job = (today.folder / "job.yaml").read_text().replace("out.nc", "out.nc, attrs: {scale_factor: 0.5}", 1)
    assert "from a ferry that did not pack" in today.error(job)
    assert "from a ferry that did not pack" in today.error(job, "--update")
    today.text("job.yaml", job.replace("attrs", "pack: true, attrs"))
    today.reported()
    with h5py.File(today.folder / "out.nc") as file:
        assert_allclose(file["total"], 2 * case.x().sum(0), rtol=1e-6)


@pytest.mark.parametrize("run", ["064c188/stopped/cpu/tiff"])
@pytest.mark.parametrize("dims", ["k,h,w", "t,c,z"], ids=["OME holds it", "it has no y or x"])
def test_plain_tiff_under_an_ome_name_is_finished(today, case, dims):
    def renamed(text):
        for old, new in zip("khw", dims.replace("z", "Z").split(","), strict=True):
            text = re.sub(rf"\b{old}\b", new, text)
        return text.replace(".tif", ".ome.tif")

    for path in list(today.folder.glob("out*")):
        path.rename(path.with_name(renamed(path.name)))
    today.text("job.yaml", renamed((today.folder / "job.yaml").read_text()))
    for journal in today.folder.glob("*.journal"):
        header, rest = journal.read_text().split(" ", 1)[1].split("\n", 1)
        journal.write_text(f"{xxhash.xxh3_128_hexdigest(renamed(header).encode())} {renamed(header)}\n{rest}")
    assert today.reported()["tiles_resumed"] > 0
    case.check(today)
    with tifffile.TiffFile(today.folder / "out.z.ome.tif") as tiff:
        assert tiff.is_ome == (dims == "k,h,w")
    assert today.reported()["status"] == "up-to-date"
    if dims != "k,h,w":
        assert "needs a dim for y or x" in today.error((today.folder / "job.yaml").read_text(), "--overwrite")


@runs("stopped")
def test_a_stopped_run_resumes_with_its_finished_tiles(today, case):
    check_resumes(today, case, json.loads((today.folder / "counts.json").read_text()))


@runs("stopped", prefix="own_")
def test_the_releases_own_tiles_resume_on_two_ranks(today, case):
    check_finishes(today, case, ranks=2)


def old_work(today):
    paths = [path for top in today.folder.glob("*.partial*") for path in (top, *top.rglob("*"))]
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.mark.parametrize(
    "run",
    [
        "b560441/stopped/cpu/passes",
        *(f"064c188/stopped/cpu/{name}" for name in ("compressed", "zarr", "series", "tiff")),
    ],
)
def test_work_of_another_plan_stays_until_the_output_is_complete(today, case, faults):
    for journal in today.folder.glob("*.journal"):
        lines = [
            re.sub(r'"passes":"\w+"', '"passes":"another"', line[33:]) for line in journal.read_text().splitlines()
        ]
        journal.write_text("".join(f"{xxhash.xxh3_128_hexdigest(line.encode())} {line}\n" for line in lines))
    before = old_work(today)
    for how, at, status in [("full", 2, 1), ("kill", 3, -signal.SIGKILL), (int(signal.SIGUSR1), 20, 75)]:
        ended = today.call("run", "job.yaml", "--threads", 1, env=fault(faults, how, at), status=status)
        assert "old work stays on disk" in ended.stdout
        assert before.items() <= old_work(today).items()
    ended = today.call("run", "job.yaml", "--report", "report.json", ranks=2)
    assert "resuming" in ended.stdout and "old work" not in ended.stdout
    case.check(today)
    assert today.reported()["status"] == "up-to-date"


@pytest.mark.parametrize("run", ["b560441/stopped/cpu/straddling", "064c188/stopped/cpu/zarr"])
def test_a_releases_tiles_are_kept_with_other_flags_and_across_stops(today, case, faults):
    env = fault(faults, int(signal.SIGUSR1), 2)
    assert "under another plan" in today.call("run", "job.yaml", "--tile", "h=3", env=env, status=75).stdout
    assert today.reported("--tile", "h=2", "--memory", "8MiB")["tiles_resumed"] > 0
    case.check(today)


@pytest.mark.parametrize("run", ["064c188/stopped/cpu/found"])
@pytest.mark.parametrize("has_begun_the_output", [True, False])
def test_what_a_release_had_found_stays_until_the_output_is_complete(today, case, faults, has_begun_the_output):
    for path in [] if has_begun_the_output else today.folder.glob("out.h5.partial*"):
        if path.suffix != ".found":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    before = old_work(today)
    assert any(path.parent.suffix == ".found" for path in before)
    for how, status in [("full", 1), (int(signal.SIGUSR1), 75)]:
        assert (
            "old work stays on disk" in today.call("run", "job.yaml", env=fault(faults, how, 2), status=status).stdout
        )
        assert before.items() <= old_work(today).items()
    today.call("run", "job.yaml")
    case.check(today)


@runs("tuned")
def test_a_tuning_file_gives_its_best_variant(today):
    tuning.rename_device(today.folder, tuning.THIS_PROCESSOR, tuning.processor())
    tuning.check_tuned(today)
