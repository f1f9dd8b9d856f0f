"""OME-Zarr inputs, in stores that zarr-python writes."""

import json

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from drawing import assert_same, copy

X = np.arange(2 * 2 * 3 * 4 * 6, dtype="u2").reshape(2, 2, 3, 4, 6)
AXES = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
AXES += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]


def add_image(group, version="0.4", x=X, **changes):
    image = {"datasets": []}
    for level, step in enumerate([1, 2]):
        group.create_array(f"s{level}", data=x[..., ::step, ::step], chunks=(1, 1, 2, 2, 2))
        scale = {"type": "scale", "scale": [1, 1, 2, 0.5 * step, 0.25 * step]}
        moved = {"coordinateTransformations": [scale, {"type": "translation", "translation": [0, 0, 10, 0, 0]}]}
        image["datasets"].append({"path": f"s{level}"} | (moved if version >= "0.4" else {}))
    if version == "0.3":
        image["axes"] = list("tczyx")
    if version >= "0.4":
        image |= {"axes": AXES, "coordinateTransformations": [{"type": "scale", "scale": [0.5, 1, 3, 1, 1]}]}
    attributes = {"multiscales": [image | changes], "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}}
    group.attrs.update({"ome": attributes | {"version": version}} if version == "0.5" else attributes)


def store(ferry, version="0.4"):
    return zarr.open_group(ferry.folder / "a.zarr", mode="w", zarr_format=3 if version == "0.5" else 2)


def job(keys=""):
    return f"inputs: {{a: {{file: a.zarr, {keys}}}}}\noutputs: {{r: {{file: out.h5}}}}\nsteps: [compute: r = a]"


@pytest.mark.parametrize("version", ["0.1", "0.3", "0.4", "0.5"])
def test_an_image_is_its_finest_level(ferry, version):
    add_image(store(ferry, version), version)
    found = ferry.run(job(), ranks=2 if version == "0.5" else 0)
    assert_same(found["r"], X)
    assert list(found["c"]) == [b"DAPI", b"GFP"]
    with h5py.File(ferry.folder / "out.h5") as file:
        assert [dim[0].name for dim in file["r"].dims] == ["/t", "/c", "/z", "/y", "/x"]
        if version < "0.4":
            assert "x" not in found
            return
        assert file["x"].attrs["units"] == "micrometer"
    for dim, expected in [("t", [0, 0.5]), ("z", [30, 36, 42]), ("x", np.arange(6) / 4)]:
        assert_array_equal(found[dim], expected)
    coarse = ferry.run(job("dataset: s1"))
    assert_same(coarse["r"], X[..., ::2, ::2])
    assert_array_equal(coarse["x"], [0, 0.5, 1])
    assert_same(ferry.run(copy("file: a.zarr/s1"))["z"], coarse["r"])


def test_dataset_picks_a_well_or_labels(ferry):
    plate = store(ferry)
    add_image(plate.create_group("A/1/0"))
    assert_same(ferry.run(job())["r"], X)
    add_image(plate.create_group("B/2/0"), x=X + 1)
    add_image(plate.create_group("B/2/0/labels/cells"), x=X % 3)
    assert "A/1/0, B/2/0" in ferry.error(job())
    assert "no array" in ferry.error(job("dataset: B/3"))
    assert_same(ferry.run(job("dataset: B/2/0/labels/cells"))["r"], X % 3)
    assert_same(ferry.run(job("dataset: B/2"))["r"], X + 1)
    # A release recorded these, and its outputs are to stay up to date.
    with h5py.File(ferry.folder / "out.h5") as file:
        assert list(json.loads(file.attrs["ferry_inputs"])) == ["a.zarr/.zattrs", "a.zarr/B/2/0/s0"]
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    plate["B/2/0"].attrs["omero"] = {}
    assert "changed" in ferry.call("run", "job.yaml", status=2).stderr


def test_a_name_that_the_store_lacks_is_not_its_image(ferry):
    image = store(ferry)
    add_image(image)
    add_image(image.create_group("labels/cells"), x=X % 3)
    assert "'labels/cells'" in ferry.error(job("dataset: cells"))


def test_links_that_lead_back_are_not_listed(ferry):
    add_image(store(ferry))
    for name in "abc":
        (ferry.folder / "a.zarr" / name).symlink_to(".")
    assert ferry.call("show", "a.zarr").stdout.count("uint16") == 2


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"datasets": []}, "0 levels"),
        ({"datasets": [{"path": "../b.zarr"}]}, "outside"),
        ({"axes": AXES[1:]}, "5 numbers for 4 axes"),
        ({"axes": [1]}, "not as OME-Zarr has it"),
    ],
)
def test_bad_metadata_is_refused_and_leaves_the_levels_readable(ferry, changes, words):
    add_image(store(ferry), **changes)
    assert words in ferry.error(job())
    assert_same(ferry.run(job("dataset: s0"))["r"], X)
