"""An input's `dataset` as a list, with a `*` or a `#`, and its `else`."""

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal


def copy(keys, more=""):
    return f"inputs: {{x: {{file: in.h5, {keys}}}, {more}}}\noutputs: {{y: {{file: out.h5, like: x, init: x}}}}"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("dataset: [a, b, c]", [1, 2, 3]),
        ("dataset: [g, b/z, c]", [4, 5, 6]),
        ("dataset: /*/d", [7, 8]),
        ("dataset: a, dims: [n, m], else: {values: [9]}", [9]),
        ("dataset: b, else: {values: [9]}", [1, 2, 3]),
        ("dataset: a, dims: n, else: {dataset: [z, c], slice: {n: key != 2}}", [4, 6]),
    ],
)
def test_the_first_dataset_that_is_there_is_read(ferry, keys, expected):
    ferry.data(b=[1, 2, 3], c=[4, 5, 6], **{"g/d": [7, 8]})
    with h5py.File(ferry.folder / "in.h5", "a") as file:
        file["lost"] = h5py.ExternalLink("lost.h5", "/")
    assert_array_equal(ferry.run(copy(keys, "key: {file: in.h5, dataset: b}"), ranks=2)["y"], expected)


def test_a_zarr_store_has_alternatives_too(ferry):
    zarr.open_group(ferry.folder / "in.zarr").create_group("g").create_array("d", data=np.arange(3))
    assert_array_equal(ferry.run(copy("dataset: [a, /*/d]").replace("in.h5", "in.zarr"))["y"], [0, 1, 2])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("dataset: [a, b]", "has no '/a', nor '/b'"),
        ("dataset: /*/d", "more than one '/*/d': /g/d, /h/d"),
        ("dataset: [broken, g/d]", "'lost.h5', which is missing"),
        ("dataset: broken/deeper, else: {values: 0}", "'lost.h5', which is missing"),
        ("dataset: []", "at least one"),
        ("else: {dims: n}", "needs a 'dataset' or 'values'"),
        ("else: {dataset: a, file: b.h5}", "'file'"),
    ],
)
def test_a_doubtful_choice_is_refused(ferry, keys, message):
    ferry.data(**{"g/d": [1], "h/d": [2]})
    with h5py.File(ferry.folder / "in.h5", "a") as file:
        file["broken"] = h5py.ExternalLink("lost.h5", "/x")
    assert message in ferry.error(copy(keys))


def test_else_hides_no_missing_file_nor_a_dataset_that_only_some_files_lack(ferry):
    assert "in.h5" in ferry.error(copy("else: {values: 0}"))
    ferry.data(other=[1])
    ferry.data("more.h5", x=[1])
    assert "has no '/x'" in ferry.error(copy("stack: n, else: {values: 0}").replace("in.h5", "[in.h5, more.h5]"))


def test_an_output_is_stale_once_the_dataset_is_there(ferry):
    ferry.data(other=[1])
    assert ferry.run(copy("else: {values: 5}"))["y"] == 5
    assert "up to date" in ferry.call("run", "job.yaml").stdout
    ferry.data(x=6)
    ferry.call("run", "job.yaml", "--update")
    assert ferry.read()["y"] == 6


def test_numbered_datasets_are_joined_in_the_order_of_their_numbers(ferry):
    parts = {f"g/part{i}": np.full((1 + i % 3, 2), i) for i in range(12)}
    ferry.data(**parts, **{"g/part_notes": [0]})
    assert_array_equal(ferry.run(copy("dataset: /*/part#"), ranks=2)["y"], np.concatenate(list(parts.values())))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"p1": [1], "p3": [1]}, "number 2 of '/p#' is missing"),
        ({"p2": [1]}, "number 1 of '/p#' is missing"),
        ({"p1": [1], "p01": [1]}, "has both"),
        ({"p1": [1], "p2": np.zeros(0, int)}, "0 frames"),
        ({"p1": [1], "p2": [1.0]}, "float64"),
        ({"p1": [[1]], "p2": [[1, 2]]}, "shape (2)"),
        ({"p1": 1}, "no axis"),
        ({"q1": [1]}, "has no '/p#'"),
    ],
)
def test_numbered_datasets_that_do_not_make_a_whole_are_refused(ferry, parts, message):
    ferry.data(**parts)
    assert message in ferry.error(copy("dataset: p#"))


def test_numbered_datasets_must_be_packed_alike(ferry):
    ferry.data(p1=[1], p2=[1])
    with h5py.File(ferry.folder / "in.h5", "a") as file:
        file["p2"].attrs["scale_factor"] = 2.0
    assert "scale_factor" in ferry.error(copy("dataset: p#"))
