"""Views, writes and scalars of lazy arrays, against NumPy's."""

import copy
import os
import pickle

import numpy as np
import pytest
import yaml

import view_programs
from conftest import Ferry
from package import ferry, in_own_folder, script  # noqa: F401

A = np.arange(12.0).reshape(3, 4)

# Each leaves `x`, and perhaps `y`.
IDIOMS = {
    "slices": """x[1][2] = 7
        x[1:][x[1:] > 5] = 0
        for row in x: row -= row.max()
        y = x[:-1]; x[:] = 3
        y = x[::2, None, ::-1]; y += 1; x[0] *= 2
        x[0], x[1] = x[1], x[0]
        x[x[:, 0].argmax()][1:] = -1
        y = x[1, 2, ...]; y += 5""",
    "shapes": """x.T[0] = -1
        x.reshape(2, 6)[1, ::2] = -1
        x.ravel()[5] = -1; x.flat[7] = -2
        y = x.T.ravel(); y[0] = -1
        y = x[:, :2].reshape(-1); y[0] = -1
        y = x[:, ::2].reshape(-1); y[1] = -1
        y = (x.T + 1).T; y.ravel()[1] = -1
        y = x[:, [0, 2]]; y.ravel()[1] = -1
        np.hsplit(np.flipud(x), 2)[1][0] = -1
        np.einsum("ij->ji", x)[1] = -1
        y = np.diagonal(x, 1); np.fill_diagonal(x[:, 1:], [-1, -2, -3])
        y = np.lib.stride_tricks.sliding_window_view(x, 2, 1); x[0] = -1""",
    "targets": """np.negative(x[0], out=x[1])
        np.add(x, 1, out=x, where=x > 5)
        x.sum(0, out=x[2]); x[0].clip(1, 2, out=x[0])
        y = x * 0; np.divmod(x, 5, out=(x, y))
        x[1].fill(-1); np.copyto(x[:, 0], [7, 8, 9]); np.putmask(x[2], x[2] > 9, 0)
        x[::-1].sort(0)
        x = x * (1 + 2j); y = x.real; x.imag[0] = np.inf; y[1] = -0.0; x[2] += 1""",
    "copies": """y = x[0, 1]; z = y; z += 1; x[0] = -1
        y = x.sum(); z = y; z *= 2
        y = x[0, 1].astype(int); y += 0.5
        y = x.copy(); y[0] = -1; x.flatten()[0] = -1; x[[0]][0] = -1; x[np.array(1)][0] = -1; x.astype(float)[0] = -1
        y = copy.copy(x[0]); pickle.loads(pickle.dumps([x, x[0]]))[1][0] = -1; x[0] = 5""",
}


def assert_same(lazy, expected, message):
    assert [(x.shape, x.dtype) for x in lazy] == [(x.shape, x.dtype) for x in expected], message
    for number, (found, wanted) in enumerate(zip(ferry.compute(*lazy), expected, strict=True)):
        np.testing.assert_array_equal(found, wanted, f"array {number} of {message}")


@pytest.mark.parametrize("family", IDIOMS)
def test_idioms_match_numpys(family):
    def results(make):
        found = []
        for line in IDIOMS[family].splitlines():
            names = {"np": np, "copy": copy, "pickle": pickle, "x": make(A)}
            exec(line.strip(), names)
            found += [names[name] for name in "xy" if name in names]
        return found

    assert_same(results(ferry.asarray), results(np.array), family)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FERRY_SEEDS", 6))))
def test_random_views_and_writes_match_numpy(seed):
    start, program = view_programs.draw(np.random.default_rng(seed), 14)
    assert_same(view_programs.run(program, ferry.asarray(start)), view_programs.run(program, start), program)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("np.broadcast_to(x, (2, 3, 4))[0] = 1", ValueError),
        ("x.diagonal()[1:] += 1", ValueError),
        ("np.lib.stride_tricks.sliding_window_view(x, 2, 1)[0] = 1", ValueError),
        ("x.imag[0] = 1", ValueError),
        ("x.T.reshape(-1, copy=False)", ValueError),
        ("x[0] += x", ValueError),
        ("x[0, 0][...] = 1", TypeError),
        ("np.add(x[0, 0], 1, out=x.sum())", TypeError),
        ("np.copyto(x.astype(int), 0.5)", TypeError),
        ("np.asarray(x)[0] = 1", ValueError),
        ("np.asarray(x, 'f4')[0] = 1", ValueError),
    ],
)
def test_a_write_that_cannot_reach_its_array_is_refused(line, error):
    with pytest.raises(error):
        exec(line, {"np": np, "x": ferry.asarray(A)})


def test_array_and_compute_give_copies_to_change():
    source = A.copy()
    x = ferry.asarray(source, copy=False)
    for values in (np.array(x), x.compute(), *ferry.compute(x, x)):
        np.testing.assert_array_equal(values, A)
        values[0] = -1
    x[1] = -1
    np.testing.assert_array_equal(source, A)


def test_writes_to_a_files_array_are_a_job_that_reads_only_what_is_left(tmp_path):
    plain = Ferry(tmp_path)
    plain.data(x=A)
    x, expected = ferry.open("in.h5", "x", dims=["h", "w"]), A.copy()
    for each in (x, expected):
        each.T[1:-1:2] *= 2
        each.reshape(-1)[:3] = 5
        each[2] = 9
    ferry.to_job("job.yaml", "out.h5", {"x": x})
    plain.call("run", "job.yaml", "--tile", "h=1", ranks=2)
    np.testing.assert_array_equal(plain.read()["x"], expected)
    np.testing.assert_array_equal(plain.read("in.h5")["x"], A)
    assert "inputs" not in yaml.safe_load(ferry.to_job("job.yaml", "row.h5", {"row": x[2]}).read_text())


def test_numpy_may_not_shuffle_rows_by_swapping_views(tmp_path):
    program = """
        import ferry, numpy as np
        x = ferry.asarray(np.arange(12).reshape(6, 2))
        for shuffle in (np.random.shuffle, np.random.default_rng(1).shuffle):
            try:
                shuffle(x)
            except UserWarning:
                print(np.asarray(x).ravel().tolist() == list(range(12)))
        """
    assert script(tmp_path, program).split() == ["True", "True"]
