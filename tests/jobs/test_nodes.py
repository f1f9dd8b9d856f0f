"""Several results, values beside their labels, long chains, and the names that users see."""

import json
import re
from pathlib import Path

import h5py
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage


def job(inputs, steps, outputs, sizes=None):
    return json.dumps(
        {
            "inputs": {
                name: {"file": "in.h5"} | ({"dims": list(dims)} if dims else {}) for name, dims in inputs.items()
            },
            "sizes": sizes or {},
            "outputs": {name: {"file": "out.h5"} for name in outputs},
            "steps": [{"compute": step} if isinstance(step, str) else step for step in steps],
        },
        indent=1,
    )


def test_a_call_may_assign_its_own_operands(each):
    rng = np.random.default_rng(0)
    x, d = rng.integers(-999, 999, (5, 40)), rng.integers(1, 20, 40, dtype="i2")
    each.data(x=x, d=d)
    steps = ["a = x", "b = broadcast(int64(d), h, w)", "a, b = divmod(a, b)", "unused, r = divmod(x / 4, -3)"]
    found = each.run(job({"x": "hw", "d": "w"}, steps, "abr"), "--tile", "h=2")
    assert_array_equal([found["a"], found["b"]], np.divmod(x, d))
    assert_array_equal(found["r"], np.divmod(x / 4, -3)[1])


def test_a_value_is_broadcast_against_its_labels(each):
    labels = np.random.default_rng(1).integers(-1, 4, (9, 14))
    each.data(lab=labels)
    names = ["mean", "sum", "max", "std", "median", "count"]
    steps = [f"{name}s = {name}(index(h), h, w, by=lab, into=g)" for name in names]
    steps += ["cw = mean(index(w), by=lab, into=g)", "rows = sum(index(w), w, by=lab, into=g)"]
    found = each.run(job({"lab": "hw"}, steps, [f"{name}s" for name in names] + ["cw", "rows"], {"g": 4}))
    h, w = np.indices(labels.shape)
    for name in names:
        assert_allclose(found[f"{name}s"], [getattr(np, name, len)(h[labels == g]) for g in range(4)], err_msg=name)
    centres = ndimage.center_of_mass(np.ones(labels.shape), labels + 1, [1, 2, 3, 4])
    assert_allclose(np.stack([found["means"], found["cw"]], 1), centres)
    assert_array_equal(found["rows"], np.stack([(w * (labels == g)).sum(1) for g in range(4)], 1))


def test_far_shifts_that_share_a_kernel_keep_their_own_distances(each):
    x = np.random.default_rng(3).integers(0, 1000, (130, 212))
    each.data(x=x)
    steps = ["a = shift(x, w, 60) - shift(x, w, -70)", "b = shift(a, w, 90) - shift(a, w, -101)"]
    steps += ['c = roll(b, w, 100) + shift(shift(b, w, 30), w, 30) + shift(b, h, -55, mode="reflect")']
    found = each.run(job({"x": "hw"}, steps, "abc"), "--tile", "h=40")

    def shift(values, distance):
        return values.take(np.arange(212) + distance, 1, mode="clip")

    a = shift(x, 60) - shift(x, -70)
    b = shift(a, 90) - shift(a, -101)
    c = np.roll(b, 100, 1) + shift(b, 60) + np.pad(b, ((55, 0), (0, 0)), "reflect")[:130]
    assert_array_equal([found[name] for name in "abc"], [a, b, c])


def test_chains_that_are_cut_keep_their_values(ferry):
    z = y = x = np.random.default_rng(2).integers(0, 1000, 3000)
    ferry.data(x=x)
    for _ in range(256):
        z = (z * 7 + x) % 1009 ^ 5
    for _ in range(40):
        y = np.roll(y, 7)
    steps = ["z = x", "y = x"] + ["z = (z * 7 + x) % 1009 ^ 5"] * 256 + ["y = roll(y, n, 7)"] * 40
    for memory in ("256KiB", "64MiB"):
        found = ferry.run(job({"x": "n"}, steps, "zy"), "--memory", memory)
        assert_array_equal([found["z"], found["y"]], [z, y])


def test_the_rounds_of_a_loop_share_their_kernels(ferry):
    ferry.data(x=np.ones((20, 30)))
    counts = []
    for rounds in (12, 72):
        ferry.text("job.yaml", job({"x": "hw"}, ["y = x"] + ["y = y / max(y, h) + x"] * rounds, "y"))
        shown = ferry.call("check", "job.yaml", "--verbose").stdout
        assert "(compute y) is totals by a fused loop" in shown
        counts.append(shown.count(" compute("))
    assert 0 < counts[0] == counts[1]


# A formula for each file of ops/families.
FAMILIES = {
    "convolve": "convolve(x, random(p, q, seed=1), h, w)",
    "divmod": "divmod(x, 3)",
    "elementwise": "x * exp(plain)",
    "fft": "irfft(rfft(x, h, k), k, h)",
    "histogram": "histogram(x, w, into=g)",
    "marked": "sum(x, w, by=marked, into=g)",
    "matmul": "matmul(x + 1, random(h, g, seed=1), h)",
    "order": "argsort(x, w) + argmax(x, h)",
    "positions": "roll(x, w, 999) + flip(x, w)",
    "quantiles": "median(x, w) + median(x, h, w, by=index(w) % 4, into=g)",
    "random": "normal(h, seed=2)",
    "reductions": "sum(x, w, window=99) + max(x, h, block=4, into=hh)",
    "scans": "cumsum(x, w)",
    "take": "take(x, w=index(w) * 7 % w.total)",
    "variance": "var(x, w)",
}
INVENTED = re.compile(r"#|axis-")


def names_job(ferry, families):
    rng = np.random.default_rng(3)
    ferry.data(x=rng.random((8, 6000), "f4"), plain=rng.random(6000), marked=rng.integers(-1, 4, 6000, dtype="i2"))
    with h5py.File(ferry.folder / "in.h5", "a") as file:
        file["marked"].attrs["_FillValue"] = np.int16(-1)
    steps = [f"{'rest, ' * (name == 'divmod')}{name}_of = {FAMILIES[name]}" for name in families]
    steps += ["t = sum(x, w)", {"repeat": 9, "until": "max(t) < 1e9", "steps": [{"compute": "t = t / 2"}]}]
    outputs = [f"{name}_of" for name in families] + ["t"]
    return job({"x": "hw", "plain": "", "marked": "w"}, steps, outputs, {"g": 4, "k": 5, "p": 3, "q": 21})


def test_every_family_of_operations_is_listed():
    assert set(FAMILIES) == {path.stem for path in (Path(__file__).parents[2] / "src/ops/families").glob("*.cpp")}


def test_plans_traces_and_errors_have_no_invented_names(each):
    text = names_job(each, FAMILIES)
    each.run(text, "--memory", "512KiB", "--trace", "trace.json")
    shown = [(each.folder / "trace.json").read_text()]
    for flags in ([], ["--json"], ["--memory", "512KiB"], ["--memory", "512KiB", "--json"]):
        shown.append(each.call("check", "job.yaml", *flags).stdout)
    assert "the sorted values within 'order_of'" in shown[-2] and "blocks of " in shown[-2]
    shown.append(
        each.error(names_job(each, ["reductions"]).replace("=99", "=99999"), "--memory", "512KiB", "--overwrite")
    )
    assert [line for part in shown for line in part.splitlines() if INVENTED.search(line)] == []
