"""What a run may replace: only what ferry wrote, as it wrote it. And an output that has lost a part is not up to date."""

import json
import os
import shutil
import signal

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

from conftest import wait_for

X = np.arange(1, 121, dtype="u2").reshape(6, 4, 5)
IN_TILES = "[compute: y = x]"
OUTPUTS = {
    "hdf5": "out.h5",
    "chunked": "out.h5, compression: zstd, chunks: [4, 3, 2]",
    "zarr": "out.zarr, chunks: [1, 4, 5]",
    "tiff": "out.tif",
    "zipped": "out.tif, compression: gzip",
    "series": '"out/{a}.tif"',
    "png": '"out/{a}.png"',
}


def write_job(ferry, kind, x=X, steps="[]"):
    """Without steps, nothing is compiled."""
    ferry.data(x=x)
    ferry.text(
        "job.yaml",
        f"""
        inputs: {{x: {{file: in.h5, dims: [a, h, w]}}}}
        outputs:
          y: {{like: x, init: x, file: {OUTPUTS[kind]}}}
          z: {{like: x, init: x, file: sibling.h5}}
        steps: {steps}
        """,
    )


def status(ferry, *flags, **options):
    ferry.call("run", "job.yaml", "--report", "report.json", *flags, **options)
    return ferry.report()["status"]


def refusal(ferry, *flags):
    before = contents(ferry)
    message = ferry.call("run", "job.yaml", *flags, status=2).stderr
    assert contents(ferry) == before
    return message


def contents(ferry):
    return {path: path.read_bytes() for path in ferry.folder.rglob("*") if path.is_file()}


def values(ferry, kind):
    if kind in ("series", "png"):
        return np.stack([np.asarray(Image.open(path)) for path in sorted((ferry.folder / "out").iterdir())])
    if kind == "zarr":
        return zarr.open_array(ferry.folder / "out.zarr/y")[...]
    return tifffile.imread(ferry.folder / "out.tif") if kind in ("tiff", "zipped") else ferry.read()["y"]


def in_hdf5(change):
    def apply(folder):
        with h5py.File(folder / "out.h5", "a") as file:
            change(file)

    return apply


def in_zarr(change):
    return lambda folder: change(zarr.open_group(folder / "out.zarr", use_consolidated=False))


def swap_two_values(file):
    file["y"][0, 0, :2] = file["y"][0, 0, :2][::-1]


def edit_pixel(name):
    def apply(folder):
        image = tifffile.memmap(folder / name)
        image.flat[3] += 1
        image.flush()

    return apply


def keeping_the_time(change, name):
    def apply(folder):
        before = (folder / name).stat()
        change(folder)
        os.utime(folder / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    return apply


def cut(name, share=0.8):
    return lambda folder: os.truncate(folder / name, int(share * (folder / name).stat().st_size))


def both(*changes):
    return lambda folder: [change(folder) for change in changes]


ADDITIONS = {
    "dataset": ("hdf5", in_hdf5(lambda file: file.create_dataset("notes", data=[1]))),
    "group": ("hdf5", in_hdf5(lambda file: file.create_group("mine"))),
    "link": ("hdf5", in_hdf5(lambda file: file.__setitem__("raw", h5py.ExternalLink("gone.h5", "x")))),
    "attribute": ("chunked", in_hdf5(lambda file: file["y"].attrs.create("units", "K"))),
    "root attribute": ("hdf5", in_hdf5(lambda file: file.attrs.create("ok", True))),
    "file in a store": ("zarr", lambda folder: (folder / "out.zarr/y/c/notes.txt").write_text("mine")),
    "array": ("zarr", in_zarr(lambda group: group.create_array("mine", shape=(2,), dtype="f4"))),
    "array's attribute": ("zarr", in_zarr(lambda group: group["y"].attrs.update(units="K"))),
    "store's attribute": ("zarr", in_zarr(lambda group: group.attrs.update(note="mine"))),
}
EDITS = {
    "values": ("hdf5", in_hdf5(swap_two_values)),
    "values at the old time": ("hdf5", keeping_the_time(in_hdf5(swap_two_values), "out.h5")),
    "chunk": ("chunked", in_hdf5(swap_two_values)),
    "zarr chunk": ("zarr", in_zarr(swap_two_values)),
    "one chunk lost and one edited": (
        "zarr",
        both(in_zarr(swap_two_values), lambda folder: (folder / "out.zarr/y/c/3/0/0").unlink()),
    ),
    "page": ("tiff", edit_pixel("out.tif")),
    "another page": ("zipped", lambda folder: tifffile.imwrite(folder / "out.tif", X[0], append="force")),
    "image": ("series", edit_pixel("out/4.tif")),
    "saved again": ("png", lambda folder: Image.open(folder / "out/2.png").rotate(180).save(folder / "out/2.png")),
    "someone else's": ("hdf5", lambda folder: (folder / "out.h5").write_text("mine")),
}
LOSSES = {
    "dataset": ("hdf5", in_hdf5(lambda file: file.__delitem__("y"))),
    "end of a file": ("chunked", cut("out.h5", 0.95)),
    "chunk": ("zarr", lambda folder: (folder / "out.zarr/y/c/3/0/0").unlink()),
    "end of a chunk": ("zarr", cut("out.zarr/y/c/3/0/0")),
    "array": ("zarr", lambda folder: shutil.rmtree(folder / "out.zarr/y")),
    "end of a stack": ("tiff", cut("out.tif", 0.3)),
    "end of a zipped stack": ("zipped", cut("out.tif")),
    "all of an image": ("series", cut("out/0.tif", 0)),
    "end of an image": ("png", cut("out/5.png")),
    "image in another's place": ("series", lambda folder: shutil.copy(folder / "out/1.tif", folder / "out/2.tif")),
}


def each_of(changes):
    return pytest.mark.parametrize(("kind", "change"), changes.values(), ids=list(changes))


@each_of(ADDITIONS | EDITS)
def test_a_changed_output_is_replaced_only_with_overwrite(ferry, kind, change):
    write_job(ferry, kind)
    status(ferry)
    change(ferry.folder)
    if (kind, change) in ADDITIONS.values():
        assert status(ferry) == "up-to-date"
    else:
        assert "--overwrite" in refusal(ferry)
    (ferry.folder / "sibling.h5").unlink()
    assert "--overwrite" in refusal(ferry)
    write_job(ferry, kind, 2 * X)
    assert "--overwrite" in refusal(ferry, "--update")
    assert status(ferry, "--overwrite") == "done"
    assert_array_equal(values(ferry, kind), 2 * X)


@each_of(LOSSES)
def test_an_output_that_has_lost_a_part_is_written_again_by_update(ferry, kind, change):
    write_job(ferry, kind)
    status(ferry)
    change(ferry.folder)
    assert "--update" in refusal(ferry)
    assert status(ferry, "--update") == "done"
    assert_array_equal(values(ferry, kind), X)


@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_copy_is_up_to_date_and_replaceable(ferry, kind, tmp_path_factory):
    write_job(ferry, kind, steps=IN_TILES)
    status(ferry, "--tile", "a=2,h=3,w=3", ranks=2 if kind in ("chunked", "zarr", "tiff") else 0)
    copy = type(ferry)(tmp_path_factory.mktemp("copy"))
    shutil.copytree(ferry.folder, copy.folder, copy_function=shutil.copy, dirs_exist_ok=True)
    shutil.copy2(ferry.folder / "in.h5", copy.folder)
    assert status(copy) == "up-to-date"
    write_job(copy, kind, 2 * X)
    assert status(copy, "--update") == "done"
    assert_array_equal(values(copy, kind), 2 * X)


def test_every_kind_of_dataset_is_found_unchanged_and_edited_coordinates_are_not(ferry):
    record = np.dtype([("a", "u1"), ("b", "f8")])
    arrays = {"r": np.ones(3, record), "b": np.array([True, False, True]), "c": np.arange(3, dtype="c8")}
    arrays |= {"h": np.arange(3, dtype="f2"), "e": np.zeros((0, 2)), "s": np.float32(2)}
    ferry.data(**arrays, n=[1.5, 2.5, 3.5])
    with h5py.File(ferry.folder / "in.h5", "a") as file:
        file["n"].make_scale("n")
        file["c"].dims[0].attach_scale(file["n"])
    dims = {"e": "[none, two]", "s": "[]"}
    inputs = ", ".join(f"{name}: {{file: in.h5, dims: {dims.get(name, '[n]')}}}" for name in arrays)
    outputs = ", ".join(f"{x}_: {{file: out.h5, dataset: g/{x}, like: {x}, init: {x}}}" for x in arrays)
    ferry.text("job.yaml", f"inputs: {{{inputs}}}\noutputs: {{{outputs}}}")
    status(ferry)
    os.utime(ferry.folder / "in.h5")
    assert status(ferry, "--update") == "done"
    in_hdf5(lambda file: file["n"].__setitem__(0, 9))(ferry.folder)
    assert "'/n' has been edited" in refusal(ferry, "--update")


def test_a_large_output_is_read_only_once_after_it_was_touched(ferry):
    def bytes_read(*flags):
        """By the whole process."""
        shell = ["sh", "-c", '"$@"; grep rchar /proc/$$/io', "sh"]
        return int(ferry.call("run", "job.yaml", *flags, around=shell).stdout.split()[-1])

    x = np.ones((8, 1024, 1024), "u2")
    write_job(ferry, "hdf5", x)
    status(ferry)
    assert bytes_read() < x.nbytes / 2
    os.utime(ferry.folder / "out.h5")
    assert bytes_read() > x.nbytes
    assert bytes_read() < x.nbytes / 2
    keeping_the_time(in_hdf5(lambda file: file["y"].__setitem__((7, 9, 9), 2)), "out.h5")(ferry.folder)
    os.utime(ferry.folder / "in.h5")
    assert "'/y' has been edited" in refusal(ferry, "--update")


def test_the_checksum_is_the_documented_one(ferry):
    def keys(count):
        z = np.arange(1, count + 1, dtype="u8") * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
        return (z ^ (z >> 31)) | 1

    x = np.random.default_rng(1).integers(0, 256, (4, 32, 96), "u1")
    write_job(ferry, "hdf5", x, IN_TILES)
    status(ferry, "--tile", "a=3,w=7")
    words = x.reshape(-1).view("<u4").reshape(-1, 1024)
    expected = ((words * (keys(1024) & 0xFFFFFFFF)).sum(1) * keys(len(words))).sum()
    with h5py.File(ferry.folder / "out.h5") as file:
        assert file.attrs["ferry_seal"].endswith(f"={expected:016x}")


def test_the_rest_of_a_longer_series_goes_only_if_it_is_unchanged(ferry):
    write_job(ferry, "series")
    status(ferry)
    kept = (ferry.folder / "out/4.tif").read_bytes()
    edit_pixel("out/4.tif")(ferry.folder)
    write_job(ferry, "series", X[:3])
    assert "'4.tif', it has been edited" in refusal(ferry, "--update")
    (ferry.folder / "out/4.tif").write_bytes(kept)
    status(ferry, "--update")
    assert_array_equal(values(ferry, "series"), X[:3])


def test_a_series_along_two_dims_leaves_nothing_of_a_larger_one(ferry):
    for size in (3, 2):
        ferry.data(x=np.ones((size, size, 2, 2), "u1"))
        job = 'inputs: {x: {file: in.h5, dims: [a, b, h, w]}}\noutputs: {y: {like: x, init: x, file: "o/{a}_{b}.png"}}'
        ferry.text("job.yaml", job)
        status(ferry, "--update")
    assert sorted(os.listdir(ferry.folder / "o")) == ["0_0.png", "0_1.png", "1_0.png", "1_1.png"]


@pytest.mark.parametrize("was_there", [False, True])
def test_a_file_that_appears_or_changes_during_the_run_is_kept(ferry, faults, was_there):
    write_job(ferry, "hdf5")
    if was_there:
        status(ferry)
        write_job(ferry, "hdf5", 2 * X)
    env = {"LD_PRELOAD": faults, "FAULT_LOG": "calls", "FAULT_HOW": str(int(signal.SIGSTOP)), "FAULT_AT": "1"}
    process = ferry.start("run", "job.yaml", "--update", env=env)
    try:
        wait_for(lambda: open(f"/proc/{process.pid}/stat").read().split()[2] == "T")  # noqa: SIM115
        in_hdf5(lambda file: file.create_dataset("mine", data=1))(ferry.folder)
    finally:
        process.send_signal(signal.SIGCONT)
    assert "--overwrite" in process.communicate(timeout=60)[1] and process.returncode == 2
    assert ferry.read()["mine"] == 1
    assert was_there or not (ferry.folder / "sibling.h5").exists()


@pytest.mark.parametrize("command", [("run",), ("watch", "--idle", 0.3, "--settle", 0)], ids=["batch", "watch"])
def test_batches_and_services_keep_a_changed_output(ferry, command):
    job = "foreach: {s: in*.h5}\ninputs: {x: {file: $s}}\noutputs: {y: {like: x, init: x, file: 'out${s.stem}.h5'}}"
    ferry.text("job.yaml", job)

    def run(x, *flags, **options):
        for name in ("in1.h5", "in2.h5"):
            ferry.data(name, x=[x])
        ferry.call(command[0], "job.yaml", *command[1:], *flags, **options)
        return [ferry.read(f"outin{i}.h5")["y"][0] for i in (1, 2)]

    assert run(1) == [1, 1]
    with h5py.File(ferry.folder / "outin1.h5", "a") as file:
        file.attrs["note"] = "mine"
    assert run(2, "--update", status=int(command[0] == "run")) == [1, 2]
    assert run(3, "--overwrite") == [3, 3]


def test_overwrite_with_update_replaces_anything_but_the_result(ferry):
    write_job(ferry, "hdf5")
    ferry.text("out.h5", "mine")
    assert [status(ferry, "--overwrite", "--update") for _ in range(2)] == ["done", "up-to-date"]


@pytest.mark.parametrize(("flag", "key"), [("--report", "jobs"), ("--trace", "traceEvents")])
def test_a_report_or_trace_replaces_only_its_own_kind(ferry, flag, key):
    write_job(ferry, "hdf5")
    for _ in range(2):
        ferry.call("run", "job.yaml", "--report", "report.json", "--trace", "trace.json")
    ferry.text("mine.json", '{"gain": 2}')
    for name in ("mine.json", "trace.json" if flag == "--report" else "report.json"):
        assert f"{flag} {name} would replace a file that is no" in refusal(ferry, flag, name, "--update")
    ferry.call("run", "job.yaml", flag, "mine.json", "--overwrite")
    assert key in json.loads((ferry.folder / "mine.json").read_text())


def test_show_replaces_only_its_own_picture(ferry):
    ferry.data(x=X)
    picture = ferry.folder / "x.png"
    for _ in range(2):
        ferry.call("show", "in.h5", "--output", "x.png")
    Image.open(picture).rotate(180).save(picture)
    before = picture.read_bytes()
    assert "--overwrite" in ferry.call("show", "in.h5", "--output", "x.png", status=2).stderr
    assert picture.read_bytes() == before
    ferry.call("show", "in.h5", "--output", "x.png", "--overwrite")
    assert picture.read_bytes() != before


@pytest.mark.parametrize("kind", OUTPUTS)
def test_on_limit_changes_a_finished_output_and_no_unfinished_one(ferry, kind):
    def write(keys):
        ferry.text(
            "job.yaml",
            f"""
            tile: {{a: 2}}
            inputs: {{x: {{file: in.h5, dims: [a, h, w]}}}}
            outputs: {{y: {{like: x, init: x, file: {OUTPUTS[kind]}}}}}
            steps: [{{repeat: 2, until: max(y) == 0, steps: [compute: y = y + x]{keys}}}]
            """,
        )

    ferry.data(x=X)
    write("")
    ferry.call("run", "job.yaml", status=1)
    write(", on_limit: keep")
    assert "resuming" in ferry.call("run", "job.yaml").stdout
    assert_array_equal(values(ferry, kind), 3 * X)
    assert status(ferry) == "up-to-date"
    write("")
    assert "the job's 'steps' has changed" in refusal(ferry)


def test_a_file_under_the_name_of_unfinished_work_is_kept(ferry):
    mine = ferry.text("out.h5.partial", "half a download")
    job = "sizes: {n: 3}\noutputs: {y: {file: out.h5}}\nsteps: [compute: y = index(n)]"
    for flags in ((), ("--update",)):
        assert "'out.h5.partial' is in the way" in ferry.error(job, *flags)
    assert mine.read_text() == "half a download"
    assert ferry.run(job)["y"].tolist() == [0, 1, 2]
