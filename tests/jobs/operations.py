"""Random calls of the operations beyond elementwise ones, each with the result of NumPy or SciPy."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

try:
    from scipy import ndimage
except ImportError:  # The bundle's machine may lack it.
    ndimage = None

REALS = "float32 float32 float64 float16 uint8 uint16 int16 int32 int64 uint64 bool".split()
MODES = ["edge", "wrap", "reflect", "symmetric", "constant"]
TOTALS = "sum mean min max var std count nansum nanmean nanmin nanmax nanvar nanstd".split()
RANKED = "median nanmedian quantile nanquantile".split()


@dataclass
class Call:
    text: str
    values: np.ndarray
    dims: list
    uses_a_library: bool = False


def wide(x):
    return x.astype(np.promote_types(x.dtype, "f8")) if x.dtype.kind in "fc" else x


def replaced(dims, removed, added):
    first = min(dims.index(dim) for dim in removed)
    return [*dims[:first], *added, *(dim for dim in dims[first:] if dim not in removed)]


def with_dims(values, dims, wanted):
    return np.transpose(values, [dims.index(dim) for dim in wanted])


class Draw:
    """Each method in OPERATIONS gives a Call, and adds what that needs to `inputs` and `sizes`."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lengths = {"a": self.pick([1, 3, 9]), "b": self.pick([2, 7, 13]), "c": self.pick([5, 70, 301, 1100])}
        self.inputs, self.sizes = {}, dict(self.lengths)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def some(self, dims, most=3):
        return [str(dim) for dim in self.random.permutation(dims)[: self.random.integers(1, min(most, len(dims)) + 1)]]

    def given(self, values, dims):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (values, list(dims))
        return name

    def new_dim(self, size=None):
        name = f"n{len(self.lengths)}"
        self.lengths[name] = size
        if size is not None:
            self.sizes[name] = size
        return name

    def array(self, types=REALS, is_finite=False):
        """An operand with ties, which is an input or a little elementwise work on one."""
        dims = list(self.pick(["abc", "abc", "cab", "acb", "bc", "cb", "c"]))
        shape, dtype = [self.lengths[dim] for dim in dims], np.dtype(self.pick(types))
        values = np.round(self.random.normal(0, 20, shape), self.pick([-1, 1]))
        if dtype.kind == "f" and not is_finite:
            special = self.random.choice([np.nan, np.nan, np.nan, np.inf, -np.inf, -0.0], shape)
            values = np.where(self.random.random(shape) < self.pick([0, 0.002, 0.1]), special, values)
        if dtype.kind == "c":
            values = values + 1j * self.random.normal(0, 20, shape)
        values = ({"b": lambda v: v > 0, "u": np.abs}.get(dtype.kind, np.asarray))(values).astype(dtype)
        name = self.given(values, dims)
        if dtype.kind != "b" and self.random.random() < 0.3:
            return f"({name} + 1)", values + 1, dims
        return name, values, dims

    def mode(self):
        mode, fill = self.pick(MODES), self.pick([0, 1])
        text = "" if mode == "edge" else f', mode="{mode}"' + (", fill=True" if mode == "constant" and fill else "")

        def pad(x, widths):
            return np.pad(x, widths, mode, **({"constant_values": fill} if mode == "constant" else {}))

        return text, pad

    def reducer(self, names):
        """The call's text up to its dims, its keywords, and NumPy's function along the last axis."""
        name = self.pick(names)
        extra = [self.pick([0, 0.25, 0.9, 1])] if name.endswith("quantile") else []
        options = {"ddof": 1} if name.endswith(("var", "std")) and self.random.random() < 0.5 else {}

        def reduce(x):
            if name == "count":
                return (x == x).sum(-1)
            function = getattr(np, name)
            if name in RANKED and x.dtype.kind != "f":
                x = x.astype("f8")
            dtype = function(np.ones(2, x.dtype), *extra, **options).dtype
            if x.shape[-1] == 0 and not name.endswith("sum"):
                return np.full(x.shape[:-1], np.nan if dtype.kind == "f" else 0, dtype)
            return np.asarray(function(wide(x), *extra, axis=-1, **options)).astype(dtype)

        keywords = "".join(f", {key}={value}" for key, value in options.items())
        return lambda x, dims, more="": f"{name}({', '.join([x, *map(str, extra), *dims])}{keywords}{more})", reduce

    def over_dims(self, names=(*RANKED, *RANKED, "count", "nanvar", "nanstd", "var")):
        (text, x, dims), (call, reduce) = self.array(), self.reducer(names)
        removed = self.some(dims)
        kept = [dim for dim in dims if dim not in removed]
        lines = with_dims(x, dims, kept + removed)
        return Call(call(text, removed), reduce(lines.reshape(*lines.shape[: len(kept)], -1)), kept)

    def ranked(self):
        return self.over_dims(RANKED)

    def quantiles(self):
        text, x, dims = self.array(["float64", "int16"])
        q = self.random.random(self.pick([1, 3, 11]))
        own, dim, name = self.new_dim(len(q)), self.pick(dims), self.pick(["quantile", "nanquantile"])
        values = getattr(np, name)(x, q, dims.index(dim))
        return Call(f"{name}({text}, {self.given(q, [own])}, {dim})", values, [own, *(d for d in dims if d != dim)])

    def place_of_extreme(self):
        text, x, dims = self.array()
        dim, name = self.pick(dims), self.pick(["argmin", "argmax", "nanargmin", "nanargmax"])
        axis = dims.index(dim)
        if name.startswith("nan"):
            best = getattr(np, name.replace("arg", ""))(x, axis, keepdims=True)
            values = np.where((x == best).any(axis), (x == best).argmax(axis), -1)
        else:
            values = getattr(np, name)(x, axis)
        return Call(f"{name}({text}, {dim})", values, [d for d in dims if d != dim])

    def window(self, names=(*TOTALS, "any", "all")):
        (text, x, dims), (call, reduce), (mode, pad) = self.array(), self.reducer(names), self.mode()
        along = self.some(dims, 2)
        lengths = [self.pick([1, 2, 3, 5, 8] if len(along) > 1 else [2, 3, 4, 9, 31, 60]) for _ in along]
        window = dict(zip(along, lengths, strict=True))
        padded = pad(x, [(window.get(dim, 1) // 2, (window.get(dim, 1) - 1) // 2) for dim in dims])
        windows = sliding_window_view(padded, lengths, [dims.index(dim) for dim in along]).reshape(*x.shape, -1)
        size = tuple(lengths) if len(set(lengths)) > 1 else lengths[0]
        return Call(call(text, along, f", window={size}{mode}"), reduce(windows), dims)

    def ranked_window(self):
        return self.window(RANKED)

    def block(self):
        (text, x, dims), (call, reduce) = self.array(), self.reducer(TOTALS + RANKED)
        along = self.some(dims, 2)
        lengths = {dim: min(self.pick([1, 2, 3, 40]), self.lengths[dim]) for dim in along}
        into = [self.new_dim() for _ in along]
        result, shape, names = replaced(dims, along, into), [], []
        for dim in dims:
            if dim in along:
                count = self.lengths[dim] // lengths[dim]
                x = x.take(range(count * lengths[dim]), dims.index(dim))
            shape += [count, lengths[dim]] if dim in along else [self.lengths[dim]]
            names += [into[along.index(dim)], dim] if dim in along else [dim]
        values = with_dims(x.reshape(shape), names, result + along)
        more = f", block=({', '.join(map(str, lengths.values()))},), into=({', '.join(into)},)"
        more += ', remainder="drop"' if any(self.lengths[dim] % lengths[dim] for dim in along) else ""
        return Call(call(text, along, more), reduce(values.reshape(*values.shape[: len(result)], -1)), result)

    def by(self, names=TOTALS, most=2):
        (text, x, dims), (call, reduce) = self.array(), self.reducer(names)
        along, count = self.some(dims, most), self.pick([1, 4, 12])
        labels = self.random.integers(-1, count + 1, [self.lengths[dim] for dim in along])
        is_made = len(along) == 1 and self.random.random() < 0.4
        group = self.new_dim(None if is_made else count)
        kept = [dim for dim in dims if dim not in along]
        rows = with_dims(x, dims, kept + along)
        values = np.stack([reduce(rows[..., labels == k]) for k in (np.unique(labels) if is_made else range(count))])
        by = self.given(labels.astype(self.pick(["i1", "i4", "i8"])), along)
        by = f"flip(flip({by}))" if is_made and self.random.random() < 0.5 else by
        result = replaced(dims, along, [group])
        return Call(call(text, along, f", by={by}, into={group}"), with_dims(values, [group, *kept], result), result)

    def ranked_by(self):
        return self.by(RANKED, 1)

    def histogram(self):
        text, x, dims = self.array("float32 float64 int16 uint8".split())
        along, count, ends = self.some(dims), self.pick([1, 7, 40]), self.pick([(-20, 20), (0.1, 33.3), (0, 10)])
        bins, kept = self.new_dim(count), [dim for dim in dims if dim not in along]
        weights = self.random.random(x.shape) if self.random.random() < 0.5 else None
        values = np.zeros([self.lengths[dim] for dim in kept] + [count], "i8" if weights is None else "f8")
        for row in np.ndindex(values.shape[:-1]):
            own = None if weights is None else with_dims(weights, dims, kept + along)[row]
            values[row] = np.histogram(with_dims(x, dims, kept + along)[row], count, ends, weights=own)[0]
        more = "" if weights is None else f", weights={self.given(weights, dims)}"
        result = replaced(dims, along, [bins])
        text = f"histogram({text}, {', '.join(along)}, range={ends}, into={bins}{more})"
        return Call(text, with_dims(values, [*kept, bins], result), result)

    def sort(self):
        text, x, dims = self.array()
        dim, name = self.pick([*dims, "c"]), self.pick(["sort", "argsort"])
        return Call(f"{name}({text}, {dim})", getattr(np, name)(x, dims.index(dim), kind="stable"), dims)

    def scan(self):
        text, x, dims = self.array([*REALS, "complex64"])
        dim, name = self.pick([*dims, "c"]), self.pick(["cumsum", "cumsum", "cumprod"])
        if name == "cumprod" and x.dtype.kind in "fc":
            x = (1 + self.random.normal(0, 0.01, x.shape)).astype(x.dtype)
            text = self.given(x, dims)
        function = getattr(np, name)
        return Call(f"{name}({text}, {dim})", function(wide(x), dims.index(dim)).astype(function(x).dtype), dims)

    def move(self):
        text, x, dims = self.array([*REALS, "complex64"])
        dim, distance, name = self.pick(dims), self.pick([-400, -6, -1, 1, 2, 29]), self.pick("frss")
        axis = dims.index(dim)
        if name == "f":
            return Call(f"flip({text}, {dim})", np.flip(x, axis), dims)
        if name == "r":
            return Call(f"roll({text}, {dim}, {distance})", np.roll(x, distance, axis), dims)
        mode, pad = self.mode()
        padded = pad(x, [(400, 400) if d == dim else (0, 0) for d in dims])
        values = padded.take(np.arange(x.shape[axis]) + 400 + distance, axis)
        return Call(f"shift({text}, {dim}, {distance}{mode})", values, dims)

    def convolve(self):
        text, x, dims = self.array("float32 float64 uint8 int16".split(), is_finite=True)
        (mode, pad), along = self.mode(), self.some(dims, 2)
        shape = [self.pick([1, 2, 3, 9] if len(along) > 1 else [2, 5, 55]) for _ in along]
        weights = self.random.integers(0, 5, shape).astype(self.pick(["f4", "f8", "i2"]))
        name = self.given(weights, [self.new_dim(length) for length in shape])
        in_order = sorted(along, key=dims.index)
        full = with_dims(weights, along, in_order).reshape([shape[along.index(d)] if d in along else 1 for d in dims])
        # Padded first, because SciPy's own reflection is wrong far beyond a short dim.
        margins = [(length, length) for length in full.shape]
        inside = tuple(slice(length, -length) for length in full.shape)
        values = ndimage.convolve(pad(x, margins).astype("f8"), full.astype("f8"))[inside]
        dtype = np.sum(x.ravel()[:1] * weights.ravel()[:1]).dtype
        return Call(f"convolve({text}, {name}, {', '.join(along)}{mode})", values.astype(dtype), dims)

    def positions(self, dim, own):
        """Their text, their dims, and their values given each dim's index."""
        length, kind = self.lengths[dim], self.pick(["number", "array", "array", "stride", "two"])
        if kind == "number":
            at = self.pick([0, length - 1, length, -2])
            return str(at), [], lambda _: at
        if kind == "array":
            at = self.random.integers(-5, length + 5, self.lengths[own])
            return self.given(at, [own]), [own], lambda index: at[index[own]]
        step, start = self.pick([-1, 1, 1, 3]), self.pick([-4, 0, length - 1])
        text = f"{start} + {step} * index({own})"
        if kind == "stride":
            return text, [own], lambda index: start + step * index[own]
        inner = self.new_dim(3)
        return f"({text}) * 3 + index({inner})", [own, inner], lambda i: (start + step * i[own]) * 3 + i[inner]

    def indices(self, dims):
        return dict(zip(dims, np.indices([self.lengths[dim] for dim in dims]), strict=True))

    def take(self):
        (text, x, dims), (mode, pad) = self.array([*REALS, "complex128"]), self.mode()
        along, own = self.some(dims, 2), self.new_dim(self.pick([1, 6, 90]))
        positions = {dim: self.positions(dim, own) for dim in along}
        result = list(dict.fromkeys(new for dim in dims for new in (positions[dim][1] if dim in along else [dim])))
        index = self.indices(result)
        at = [positions[dim][2](index) if dim in along else index[dim] for dim in dims]
        margins = [(-np.min(i, initial=0), max(np.max(i) + 1 - n, 0)) for i, n in zip(at, x.shape, strict=True)]
        values = pad(x, margins)[tuple(i + before for i, (before, _) in zip(at, margins, strict=True))]
        keywords = ", ".join(f"{dim}={position[0]}" for dim, position in positions.items())
        mode = mode or (', mode="edge"' if np.any(margins) else "")
        return Call(f"take({text}, {keywords}{mode})", values, result)

    def interp(self):
        (text, x, dims), (mode, pad) = self.array(["float32", "float64", "uint16"], is_finite=True), self.mode()
        along, own = self.some(dims, 2), self.new_dim(self.pick([1, 40]))
        at = {dim: self.random.uniform(-3, self.lengths[dim] + 2, self.lengths[own]) for dim in along}
        result = replaced(dims, along, [own])
        grid = self.indices(result)
        points = [4 + (at[dim][grid[own]] if dim in along else grid[dim]) for dim in dims]
        keywords = ", ".join(f"{dim}={self.given(at[dim], [own])}" for dim in along)
        values = ndimage.map_coordinates(pad(x, 4).astype("f8"), points, order=1)
        return Call(f"interp({text}, {keywords}{mode})", values, result)

    def sel(self):
        length = self.pick([1, 12, 700])
        dim, own = self.new_dim(length), self.new_dim(self.pick([3, 200]))
        coordinates = self.random.permutation(length) * 2
        self.inputs[dim] = (coordinates, [dim])
        x = self.random.normal(size=(self.lengths["b"], length)).astype("f4")
        wanted = self.random.integers(-1, 2 * length + 1, self.lengths[own])
        matches = wanted[:, None] == coordinates
        values = np.where(matches.any(1), x[:, matches.argmax(1)], np.nan)
        return Call(f"sel({self.given(x, ['b', dim])}, {dim}={self.given(wanted, [own])})", values, ["b", own])

    def searchsorted(self):
        text, x, dims = self.array([name for name in REALS if name != "uint64"])
        edges = np.sort(np.round(self.random.normal(0, 20, self.pick([1, 5, 64, 900])))).astype(self.pick(["f4", "i2"]))
        side, name = self.pick(["left", "right"]), self.given(edges, [self.new_dim(len(edges))])
        return Call(f'searchsorted({name}, {text}, side="{side}")', np.searchsorted(edges, x, side), dims)

    def compress(self):
        text, x, dims = self.array([*REALS, "complex64"])
        along, into = self.some(dims), self.new_dim()
        mask = self.random.random([self.lengths[dim] for dim in along]) < self.pick([0, 0.05, 0.5, 1])
        kept, result = [dim for dim in dims if dim not in along], replaced(dims, along, [into])
        values = with_dims(with_dims(x, dims, along + kept)[mask], [into, *kept], result)
        text = f"compress({text}, {', '.join(along)}, where={self.given(mask, along)}, into={into})"
        return Call(text, values, result)

    def fft(self):
        name = self.pick(["fft", "ifft", "rfft", "irfft"])
        dims, axes = ["b", self.new_dim(self.pick([4, 15])), "a"], self.pick([[0, 1], [2, 1], [2, 0, 1]])
        x = self.random.normal(size=[self.lengths[dim] for dim in dims]).astype(self.pick(["f4", "f8"]))
        x = x if name == "rfft" else x + 1j * x[::-1]
        values = getattr(np.fft, name + "n")(x, axes=axes)
        result = [self.new_dim(values.shape[axis]) if axis in axes else dim for axis, dim in enumerate(dims)]
        old, new = (", ".join(names[axis] for axis in axes) for names in (dims, result))
        return Call(f"{name}({self.given(x, dims)}, ({old}), ({new}))", values, result, True)

    def frequencies(self):
        length = self.pick([1, 6, 7])
        signal, bins = self.new_dim(length), self.new_dim(length // 2 + 1)
        values = np.fft.fftfreq(length)[:, None] + np.fft.rfftfreq(length)
        return Call(f"fftfreq({signal}) + rfftfreq({bins}, {signal})", values, [signal, bins])

    def matmul(self):
        own, dtype = self.new_dim(4), self.pick(["f4", "f8", "i4"])
        a = self.random.integers(-3, 4, [self.lengths[dim] for dim in "bca"]).astype(dtype)
        b = self.random.integers(-3, 4, [self.lengths[dim] for dim in ("a", own, "b")]).astype(dtype)
        text = f"matmul({self.given(a, 'bca')}, {self.given(b, ['a', own, 'b'])}, a, b)"
        return Call(text, np.einsum("bca,anb->cn", a, b), ["c", own], True)


OPERATIONS = """over_dims window sort ranked_window by take ranked scan convolve block compress move quantiles histogram
    interp place_of_extreme ranked_by sel searchsorted fft frequencies matmul window by""".split()
OPERATIONS = [name for name in OPERATIONS if ndimage or name not in ("convolve", "interp")]
