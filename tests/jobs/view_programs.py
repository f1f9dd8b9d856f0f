"""Random NumPy programs that make views and copies of arrays, and write to any of them."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from numpy_programs import Drawer

# By the number of axes: what NumPy lets pass, and ferry refuses.
REFUSED = {0: ["fill", "take", "sum", "flat[1", "broadcast", "x.real =", "x.imag =", "sort"], 2: []}


class ViewDrawer(Drawer):
    """Its methods give a line in `x`, and perhaps `y`. One that binds `z` adds an array."""

    def key(self, x):
        items = [self.pick(self.a_slice(n), self.a_slice(n), ":", self.rng.integers(-n, n)) for n in x.shape]
        items = items[: self.rng.integers(1, x.ndim + 1)] if items else ["..."]
        if self.rng.random() < 0.2:
            items.insert(self.rng.integers(len(items) + 1), self.pick("None", "..."))
        return ", ".join(map(str, items))

    def viewing(self, x, y):
        axis = self.axis(x) if x.ndim else 0
        return "z = " + self.pick(
            *[f"x[{self.key(x)}]"] * 5,
            *[self.reshape(x, y), f"x.ravel('{self.pick('C', 'C', 'F')}')", "x.reshape(-1)", "x.T"] * 2,
            f"x.transpose({self.rng.permutation(x.ndim).tolist()})",
            f"np.flip(x, {axis})",
            f"np.array_split(x, 2, {axis})[{self.pick(0, 1)}]",
            f"np.expand_dims(x, {axis})",
            f"np.rot90(x, {self.rng.integers(4)})",
            self.pick("x.real", "x.imag"),
            self.pick("np.squeeze(x)", "np.atleast_2d(x)", "x.conj()", "x.astype(x.dtype, copy=False)", "x.view()"),
            self.pick("x.diagonal(1)", "np.broadcast_to(x, (2, *x.shape))", f"sliding_window_view(x, 2, {axis})"),
            "x[x.real.reshape(len(x), -1)[:, 0].argmax()]",
        )

    def copying(self, x, y):
        axis = self.axis(x) if x.ndim else 0
        return "z = " + self.pick(
            self.pick("x.copy()", "np.copy(x)", "x.copy('F')", "x.flatten()", "x.astype(x.dtype)", "np.zeros_like(x)"),
            self.pick("x + 1", "x - y", "np.where(x.real > 0, x, y)", "-x", "np.pad(x, 1)"),
            self.pick(
                f"x.sum({axis})", f"np.roll(x, 1, {axis})", f"np.concatenate([x, x], {axis})", "np.stack([x, x])"
            ),
            self.pick("x[[0, -1]]", "x[:, [0, -1]]", "x[..., [0, -1]]", f"x.take([0], {axis})", "x.flat[1:]"),
        )

    def writing(self, x, y):
        number = self.rng.integers(5, 50)
        value = self.pick(number, "y.real", "y.real.flat[0]", "np.arange(x.shape[-1])", "np.flip(x)")
        return self.pick(
            *[f"x[{self.key(x)}] = {value}", f"x[{self.key(x)}] += {value}", f"x += {value}; z = x"] * 2,
            f"x[{self.key(x)}][{self.pick(0, '1:', '...')}] = {number}",
            "x[1:] = x[:-1]",
            f"x[x.real > 1] = {number}",
            f"np.subtract(x, {value}, out=x)",
            f"np.add(y.real, 1, out=x.real, where=x.real < {self.rng.integers(4)})",
            self.pick(f"x.fill({number})", f"np.copyto(x, {value})", f"np.fill_diagonal(x, {number})"),
            self.pick(f"x.real = {value}", f"x.imag = {value}", f"x.flat[1] = {number}", "x.real.sort(0)"),
            "for row in x[:3]: row -= row.real.min()",
        )


def perform(line, values, i, j):
    names = {"np": np, "sliding_window_view": sliding_window_view, "x": values[i], "y": values[j]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        exec(line, names)
    if "z" in names:
        values.append(names["z"])


def draw(rng, lines):
    """Gives an input, and lines of (text, x's number, y's number). Arrays are numbered in the order that they come."""
    drawer = ViewDrawer(rng)
    shape = tuple(rng.integers(2, 5, rng.integers(2, 4)).tolist())
    start = rng.integers(-4, 5, shape).astype(drawer.pick("int64", "float64", "complex128"))
    start += 1j * rng.integers(-4, 5, shape) if start.dtype.kind == "c" else 0
    program = []
    while len(program) < lines:
        values = run(program, start.copy())  # A line that has failed may have written.
        usable = [i for i, value in enumerate(values) if 0 < value.size < 200 and value.ndim < 5]
        i, j = drawer.pick(usable[-1], drawer.pick(*usable)), drawer.pick(*usable)
        line = drawer.pick(*[drawer.viewing] * 3, drawer.copying, *[drawer.writing] * 2)(values[i], values[j])
        if any(word in line for word in REFUSED.get(values[i].ndim, ["fill_diagonal"])):
            continue
        try:
            perform(line, values, i, j)
        except (ValueError, TypeError, IndexError, AttributeError):
            continue
        program.append((line, i, j))
    return start, program


def run(program, start):
    values = [start]
    for line, i, j in program:
        perform(line, values, i, j)
    return values
