"""The frames that an aborted scan has can be read, and any use of another is refused before the work starts."""

import os
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from package import ferry as package
from package import in_own_folder  # noqa: F401

X = np.random.default_rng(3).integers(1, 1000, (10, 3, 4)).astype("u4")
FILES = [slice(0, 4), slice(4, 8), slice(8, 10)]


def write_parts():
    for i, frames in enumerate(FILES):
        with h5py.File(f"part{i}.h5", "w") as file:
            data = file.create_dataset("data", data=X[frames], maxshape=(None, 3, 4), chunks=(2, 3, 4))
            data.attrs.update(image_nr_low=frames.start + 1, image_nr_high=frames.stop)


def virtual(name="master.h5", dtype="u4", is_ranged=False):
    layout = h5py.VirtualLayout(X.shape, dtype)
    for i, frames in enumerate(FILES):
        source = h5py.VirtualSource(f"part{i}.h5", "data", X[frames].shape)
        layout[frames] = source[: len(X[frames]), :, :] if is_ranged else source
    with h5py.File(name, "w") as file:
        file.create_virtual_dataset("x", layout)
    return "x"


def nested():
    layout = h5py.VirtualLayout(X.shape, "u4")
    layout[:] = h5py.VirtualSource("inner.h5", virtual("inner.h5"), X.shape)
    with h5py.File("outer.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    with h5py.File("master.h5", "w") as file:
        file["x"] = h5py.ExternalLink("outer.h5", "x")
    return "x"


def dectris(is_counted=True):
    with h5py.File("master.h5", "w") as file:
        for i in range(len(FILES)):
            file[f"entry/data/data_{i + 1:06}"] = h5py.ExternalLink(f"part{i}.h5", "data")
        for name, count in {"nimages": 5, "ntrigger": 2}.items() if is_counted else ():
            file[f"entry/instrument/detector/detectorSpecific/{name}"] = count
    return "/entry/data/data_#"


MASTERS = {
    "virtual": virtual,
    "ranges": lambda: virtual(is_ranged=True),
    "converted": lambda: virtual(dtype="i8", is_ranged=True),
    "nested": nested,
    "dectris": dectris,
}


def shorten(name, frames):
    with h5py.File(name, "r+") as file:
        file["data"].resize(frames, axis=0)


def job(dataset, picks=None, more=""):
    keys = f", slice: {{frame: '{picks}'}}" if picks else ""
    return f"""
        inputs:
          x: {{file: master.h5, dataset: '{dataset}', dims: [frame, h, w]{keys}}}
          {more}
        outputs: {{y: {{file: out.h5}}}}
        steps: [compute: y = x]
        """


@pytest.mark.parametrize("master", MASTERS)
@pytest.mark.parametrize(("damage", "frames"), [("gone", 8), ("cut", 8), ("short", 5)])
def test_the_slice_that_the_refusal_names_is_read(ferry, master, damage, frames):
    write_parts()
    dataset = MASTERS[master]()
    os.truncate("part2.h5", 900) if damage == "cut" else os.remove("part2.h5")
    if damage == "short":
        shorten("part1.h5", 1)
    for picks in (None, f"{frames}", f"1:{frames + 1}"):
        message = ferry.error(job(dataset, picks))
        assert f'slice: {{frame: "0:{frames}"}}' in message and re.search(r"part[12]\.h5", message)
    assert_array_equal(ferry.run(job(dataset, f"0:{frames}"), ranks=2 if damage == "short" else 0)["y"], X[:frames])


@pytest.mark.parametrize("master", MASTERS)
def test_frames_on_both_sides_of_a_hole_keep_their_places(ferry, master):
    write_parts()
    dataset = MASTERS[master]()
    os.remove("part1.h5")
    is_kept = np.isin(np.arange(10), [1, 3, 8])
    keep = f"keep: {{values: {is_kept.astype(int).tolist()}, dims: [n]}}"
    for picks, wanted in [("keep == 1", X[is_kept]), ("::-6", X[::-6]), ("-1", X[-1])]:
        assert_array_equal(ferry.run(job(dataset, picks, keep))["y"], wanted)
    assert "part1.h5" in ferry.error(job(dataset, "keep == 0", keep), "--overwrite")


def test_frames_that_were_dealt_in_turn(ferry):
    layout = h5py.VirtualLayout(X.shape, "u4")
    for i in range(2):
        layout[i::2] = h5py.VirtualSource(f"part{i}.h5", "data", X[::2].shape)
    with h5py.File("master.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    ferry.data("part0.h5", data=X[::2])
    assert_array_equal(ferry.run(job("x", "::2"))["y"], X[::2])
    ferry.data("part1.h5", data=X[1:6:2])
    assert '"0:7"' in ferry.error(job("x"), "--overwrite")
    assert_array_equal(ferry.run(job("x", "index(frame) < 7"))["y"], X[:7])


def test_a_length_that_nothing_states_is_not_counted_from(ferry):
    write_parts()
    dataset = dectris(is_counted=False)
    os.remove("part2.h5")
    assert_array_equal(ferry.run(job(dataset, "2:8"))["y"], X[2:8])
    for picks in ("0:-5", "-6", "0:frame.total // 2", "::50", "index(frame) < frame.total // 2"):
        assert "must count from its start" in ferry.error(job(dataset, picks), "--overwrite")
    with pytest.raises(package.Error, match='"0:8"'):
        package.open("master.h5", dataset)
    assert_array_equal(package.open("master.h5", dataset, dims=["n", "h", "w"], slice={"n": "0:8"})[:-5], X[:3])
    twice = job(dataset, "12:14").replace("file: master.h5", "file: [master.h5, master.h5], concat: frame")
    assert "part2.h5" in ferry.error(twice, "--overwrite")


def test_numbered_datasets_after_a_gap_have_no_place(ferry):
    ferry.data("master.h5", p1=X[:2], p2=X[2:4], p4=X[8:])
    assert_array_equal(ferry.run(job("p#", ":4"))["y"], X[:4])
    assert "number 3 of '/p#' is missing" in ferry.error(job("p#", "6:8"), "--overwrite")


def test_a_series_is_read_up_to_its_gap(ferry):
    space = h5py.h5s.create_simple((0, 3, 4), (h5py.h5s.UNLIMITED, 3, 4))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (2, 1, 1), (2, 3, 4))
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_virtual(space, b"part%b.h5", b"data", h5py.h5s.create_simple((2, 3, 4)))
    with h5py.File("master.h5", "w") as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.STD_U32LE, space, properties)
    for i in (0, 1, 3):
        ferry.data(f"part{i}.h5", data=X[2 * i : 2 * i + 2])
    assert '"0:4"' in ferry.error(job("x"))
    assert_array_equal(ferry.run(job("x", "0:4"))["y"], X[:4])


def test_an_output_is_stale_once_the_rest_has_come(ferry):
    write_parts()
    os.rename("part2.h5", "later.h5")
    ferry.run(job(virtual(), "0:8"))
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    os.rename("later.h5", "part2.h5")
    assert "part2.h5" in ferry.call("run", "job.yaml", status=2).stderr


def test_show_says_what_is_there(ferry):
    write_parts()
    virtual()
    os.remove("part1.h5")
    os.remove("part2.h5")
    listing = ferry.call("show", "master.h5").stdout
    assert "uint32 (10, 3, 4)" in listing and "0:4" in listing and "cannot read" not in listing
    assert "from 0 to 3" in ferry.call("show", "master.h5", "x", "--output", "look.png", status=2).stderr
    row = ferry.call("show", "master.h5", "x", "--at", "0=3,1=0").stdout
    assert row.strip("[]\n").split() == list(map(str, X[3, 0]))


def test_the_starter_job_leaves_it_out(ferry):
    virtual()
    with h5py.File("master.h5", "r+") as file:
        file["angle"] = [1, 2]
    ferry.text("job.yaml", ferry.call("init", "master.h5").stdout)
    ferry.call("run", "job.yaml")
    assert ferry.read("master_result.h5")["result"].tolist() == [1, 2]


@pytest.mark.parametrize("master", ["virtual", "dectris"])
def test_python_indexes_what_is_there(master):
    write_parts()
    dataset = MASTERS[master]()
    os.remove("part1.h5")
    x = package.open("master.h5", dataset)
    assert x.shape == X.shape
    for key in (slice(4), 9, (slice(8, None), 1), [3, 0, 0], [9, 1], np.arange(10) < 3):
        assert_array_equal(x[key], X[key])
    assert (x * 2)[:4].sum() == 2 * X[:4].sum()
    with pytest.raises(package.Error, match=r'part1\.h5.*"0:4"'):
        x[3:5].compute()
    os.remove("part0.h5")
    os.remove("part2.h5")
    with pytest.raises(package.Error, match=r"part0\.h5"):
        package.open("master.h5", dataset)
