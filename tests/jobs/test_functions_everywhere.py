"""A function's name means the same in a formula, in a slice's condition and in a scalar expression."""

import h5py
import numpy as np
from numpy.testing import assert_array_equal

A = np.array([[1, 7, np.nan], [9, -2, 4]], "f4")
B = np.array([5, 0, 6], "f4")


def test_min_and_max_compare_values_and_reduce_over_dims(ferry):
    ferry.data(a=A, b=B, w=np.arange(3.0))
    out = ferry.run("""
        params: {low: 2}
        sizes: {k: "min(4, max(h, 1), 9)"}
        inputs:
          a: {file: in.h5, dims: [h, w]}
          b: {file: in.h5, dims: [w]}
          w: {file: in.h5, dims: [w]}
          c: {file: in.h5, dataset: b, dims: [m]}
          some: {file: in.h5, dataset: b, dims: [m], slice: {m: "min(c, 5.5) > min(c)"}}
        outputs: {two: {file: out.h5}, three: {file: out.h5}, rows: {file: out.h5}, picked: {file: out.h5},
                  counted: {file: out.h5}}
        steps:
          - compute: two = min(b, a)
          - compute: three = max(a, b, low)
          - compute: rows = max(a, w)
          - compute: picked = some
          - compute: counted = index(k) + min(4, h)
    """)
    assert_array_equal(out["two"], np.minimum(B, A), strict=True)
    assert_array_equal(out["three"], np.maximum(np.maximum(A, B), 2), strict=True)
    assert_array_equal(out["rows"], A.max(1))
    assert_array_equal(out["picked"], [5, 6])
    assert_array_equal(out["counted"], [2, 3])


def test_min_of_values_does_not_hide_that_grids_differ(ferry):
    for name, start in (("a", 0), ("b", 10)):
        with h5py.File(ferry.folder / f"{name}.h5", "w") as file:
            file["t"] = start + np.arange(3.0)
            file["t"].make_scale("t")
            file[name] = B
            file[name].dims[0].attach_scale(file["t"])
    job = """
        inputs: {a: {file: a.h5}, b: {file: b.h5}}
        outputs: {z: {file: out.h5}}
        steps: {compute: "z = %s"}
    """
    assert ferry.run(job % "max(a, t) - max(b, t)")["z"] == 0
    assert "align: position" in ferry.error(job % "max(a, 5.5) - max(b, 5.5)", "--overwrite")
