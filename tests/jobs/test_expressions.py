"""Random expressions over all dtypes and broadcast patterns, against NumPy 2.

Integers and booleans must be equal. Floating-point results may differ by TOLERANCE, which allows for another maths
library. An expression is kept only if NumPy's own result is stable under rounding errors of that kind, so that no
comparison or cancellation turns a last bit into a different answer.
"""

import json
import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conftest import DEVICES

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()
TOLERANCE = {2: 1e-2, 4: 1e-4, 8: 1e-11}  # By the bytes of the narrowest float on the way.
SIZES = {"a": 5, "b": 37, "c": 12}
LAYOUTS = ["abc", "abc", "bc", "cb", "a", "c", "cab", ""]
OPERATORS = "+ - * / // % ** << >> & | ^ == != < <= > >=".split()
EXACT = (
    "abs sign square real imag conj floor ceil trunc rint round isnan isinf isfinite signbit sqrt logical_not".split()
)
ROUNDED = "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh".split()
ROUNDED += "arccosh arctanh angle degrees radians".split()
BINARY = "minimum maximum fmin fmax fmod copysign arctan2 hypot logical_and logical_or logical_xor".split()
REDUCTIONS = "sum prod mean min max var std any all nansum nanmean nanmin nanmax".split()
NOT_FOR_COMPLEX = "exp2 expm1 log1p arcsin arccos arctan arcsinh arccosh arctanh min max nanmin nanmax".split()
SCALARS = [0, 1, 2, 3, -1, -7, 100, 300, 2**40, 0.5, -2.5, 1e-3, 2.0, True, 2j]


def random_array(random, dtype, shape):
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        pool = np.array([limits.min, limits.max, limits.max // 3, *range(max(limits.min, -9), 10)], dtype)
        return random.choice(pool, shape)
    values = np.round(random.normal(0, 3, shape), 1)
    if dtype.kind == "f":
        special = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
        values = np.where(random.random(shape) < 0.02, special, values)
    return np.asarray(
        values > 0 if dtype.kind == "b" else values + 1j * random.normal(0, 2, shape) if dtype.kind == "c" else values,
        dtype,
    )


class Value:
    """Text for ferry, and NumPy's values for it on axes a, b, c: the true ones, and two with rounding errors."""

    def __init__(self, text, versions, dims="", coarsest=8, rank=0):
        self.rank = rank  # The most dims of any array that it is made of.
        self.text, self.versions, self.dims = text, versions, "".join(dict.fromkeys(dims))
        self.dtype = np.asarray(versions[0]).dtype
        self.is_weak = not isinstance(versions[0], np.ndarray | np.generic)
        floating = self.dtype.kind in "fc" and not self.is_weak
        self.coarsest = min(coarsest, np.finfo(self.dtype).bits // 8) if floating else coarsest

    def matches(self, other, scale=1):
        """Raises unless `other`, on axes a, b, c, is this value."""
        true = np.asarray(self.versions[0])
        assert other.dtype == true.dtype, self.text
        if true.dtype.kind in "biu":
            assert_array_equal(other, true, self.text)
        else:
            tolerance = scale * TOLERANCE[self.coarsest]
            assert_allclose(other, true, rtol=tolerance, atol=tolerance * 1e-2, err_msg=self.text)


def order_of(operands):
    """The manual's: the dims of the operand with the most, in its order, and the others where they first appear."""
    widest = max(operands, key=lambda x: (len(x.dims), x.rank >= len(x.dims))).dims
    own = iter(widest)
    return "".join(next(own) if dim in widest else dim for dim in dict.fromkeys("".join(x.dims for x in operands)))


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.layouts = {f"x_{name}_{i}": self.pick(LAYOUTS) for name in TYPES for i in (0, 1)}
        self.arrays = {
            name: random_array(self.random, np.dtype(name.split("_")[1]), [SIZES[d] for d in dims])
            for name, dims in self.layouts.items()
        }

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def constant(self):
        """A number that has been cast, and so is no longer Python's."""
        name = self.pick(TYPES)
        number = self.pick([0.1, 1 / 3, 2049, 1e-9] if name[0] in "fc" else [1, 100, 0.1])
        return Value(f"{name}({number})", [np.full((1, 1, 1), number).astype(name)] * 3)

    def leaf(self):
        if self.random.random() < 0.12:
            return self.constant()
        if self.random.random() < 0.08:
            dim = self.pick("abc")
            return Value(f"index({dim})", [on_all_axes(np.arange(SIZES[dim]), dim)] * 3, dim)
        name = self.pick(list(self.arrays))
        return Value(
            name,
            [on_all_axes(self.arrays[name], self.layouts[name])] * 3,
            self.layouts[name],
            rank=len(self.layouts[name]),
        )

    def operand(self, depth):
        if self.random.random() < 0.3:
            number = self.pick(SCALARS)
            return Value(f"({number})", [number] * 3)
        return self.expression(depth)

    def apply(self, text, function, operands, rounds=False, dims=None):
        versions = [function(*(x.versions[i] for x in operands)) for i in range(3)]
        if rounds and versions[0].dtype.kind in "fc":
            for i, sign in ((1, 4), (2, -4)):
                noise = sign * np.finfo(versions[0].dtype).eps
                versions[i] = (
                    versions[i] + noise * versions[i] * self.random.choice([0.5, 1], versions[i].shape)
                ).astype(versions[0].dtype)
        rank = max(x.rank for x in operands) if dims is None else len(dims)
        dims = order_of(operands) if dims is None else dims
        return Value(text, versions, dims, min(x.coarsest for x in operands), rank)

    def attempt(self, depth):
        x = self.expression(depth - 1)
        kind = self.pick(
            ["operator"] * 5
            + ["unary", "function", "function", "binary", "choice", "cast", "shift", "reduce", "reduce"]
        )
        name = self.pick(
            {"function": EXACT + ROUNDED, "binary": BINARY, "cast": TYPES, "reduce": REDUCTIONS}.get(kind, [""])
        )
        is_complex = x.dtype.kind == "c"
        if is_complex and (name in NOT_FOR_COMPLEX or not np.isfinite(x.versions[0]).all()):
            return None
        if kind == "operator":
            op, pair = self.pick(OPERATORS), [x, self.operand(depth - 1)][:: self.pick([1, -1])]
            if op == "**" and pair[0].dtype.kind == "b":
                return None  # NumPy's type for it depends on the exponent's value.
            rounds = op == "**" or (op in "*/" and "c" in (pair[0].dtype.kind, pair[1].dtype.kind))
            return self.apply(f"({pair[0].text} {op} {pair[1].text})", eval(f"lambda p, q: p {op} q"), pair, rounds)
        if kind == "unary":
            op = self.pick("-+~")
            return self.apply(f"({op}{x.text})", eval(f"lambda p: {op}p"), [x])
        if kind == "function":
            return self.apply(f"{name}({x.text})", getattr(np, name), [x], name in ROUNDED or is_complex)
        if kind == "binary":
            y = self.operand(depth - 1)
            return self.apply(f"{name}({x.text}, {y.text})", getattr(np, name), [x, y], name in ("arctan2", "hypot"))
        if kind == "choice":
            name, y, z = self.pick(["where", "clip"]), self.expression(depth - 1), self.operand(depth - 1)
            if name == "where":
                np.add(y.versions[0], z.versions[0])  # Unlike other functions, it lets a Python integer wrap.
            return self.apply(f"{name}({x.text}, {y.text}, {z.text})", getattr(np, name), [x, y, z])
        if kind == "cast":
            if x.dtype.kind in "fc" and "int" in name and not (np.abs(np.real(x.versions[0])) < 100).all():
                return None  # Undefined.
            if x.dtype.kind in "fc" and "uint" in name and (np.real(x.versions[0]) < 0).any():
                return None
            return self.apply(f"{name}({x.text})", lambda p: p.astype(name), [x])
        if not x.dims:
            return None
        if kind == "shift":
            dim, by = self.pick(x.dims), self.pick([-40, -2, -1, 1, 3])
            return self.apply(
                f"shift({x.text}, {dim}, {by})",
                lambda p: p.take(np.arange(SIZES[dim]) + by, "abc".index(dim), mode="clip"),
                [x],
                dims=x.dims,
            )
        if x.dtype == "i8" and name.endswith("mean") and np.abs(x.versions[0].astype("f8")).max() > 2**50:
            return None  # Such terms cancel, and the order of the sum decides what is left.
        removed = [dim for dim in x.dims if self.random.random() < 0.5]
        axes = tuple("abc".index(dim) for dim in removed or x.dims)

        def reduce(p):
            """Floating-point sums are in float64, as the manual says."""
            function = getattr(np, name)
            wide = p.astype(np.promote_types(p.dtype, "f8")) if p.dtype.kind in "fc" else p
            return function(wide, axes, keepdims=True).astype(function(p, axes).dtype)

        kept = "".join(dim for dim in x.dims if removed and dim not in removed)
        return self.apply(
            f"{name}({', '.join([x.text, *removed])})", reduce, [x], not name.endswith(("min", "max")), kept
        )

    def expression(self, depth):
        while depth > 0:
            try:
                if value := self.attempt(depth):
                    assert value.dtype.kind != "c" or np.isfinite(value.versions[0]).all()
                    for other in value.versions[1:]:
                        value.matches(other, scale=0.5)
                    return value
            except (TypeError, ValueError, OverflowError, AssertionError):
                pass
        return self.leaf()


def on_all_axes(array, dims):
    ordered = np.transpose(array, [dims.index(d) for d in "abc" if d in dims])
    return ordered.reshape([SIZES[d] if d in dims else 1 for d in "abc"])


SEEDS = int(os.environ.get("FERRY_SEEDS", "4"))
SEEDS_OF = {"cpu": range(SEEDS), "standin": range(-1, -1 - SEEDS // 4, -1), "cuda": range(-1, -1 - SEEDS, -1)}
# Ranks and flags. The last has 195 tiles for two workers.
CUTS = [
    (0, []),
    (2, ["--tile", "a=2,b=11"]),
    (3, ["--tile", "b=5,c=5"]),
    (0, ["--tile", "a=1,b=3,c=4", "--streams", "2"]),
]


@pytest.mark.parametrize(("device", "seed"), [(device, seed) for device in DEVICES for seed in SEEDS_OF[device]])
def test_random_expressions_match_numpy(ferry, device, seed):
    assert np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    ferry.device = device
    draw = Draw(seed % 2**32)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        values = [draw.expression(1 + i % 3) for i in range(36)]
    ferry.data(**draw.arrays)
    job = {
        "inputs": {name: {"file": "in.h5", "dims": list(dims)} for name, dims in draw.layouts.items()},
        "outputs": {f"z{i}": {"file": "out.h5"} for i in range(len(values))},
        "steps": [{"compute": f"z{i} = {value.text}"} for i, value in enumerate(values)],
    }
    bits = set()
    for ranks, flags in CUTS:
        out = ferry.run(json.dumps(job, indent=1), *flags, ranks=ranks, timeout=600)
        for i, value in enumerate(values):
            assert out[f"z{i}"].shape == tuple(SIZES[d] for d in value.dims), value.text
            value.matches(on_all_axes(out[f"z{i}"], value.dims))
        exact = [i for i, value in enumerate(values) if not any(f"{name}(" in value.text for name in REDUCTIONS)]
        bits.add(b"".join(np.nan_to_num(out[f"z{i}"]).tobytes() for i in exact))
    assert len(bits) == 1
