"""Formulas with many steps, many outputs or a long reach."""

import numpy as np
import pytest


def job(steps, outputs=("z",), dims="[n]"):
    listed = ", ".join(f"{name}: {{file: out.h5}}" for name in outputs)
    lines = "".join(f"\n  - compute: {step}" for step in steps)
    return f"inputs: {{x: {{file: in.h5, dims: {dims}}}}}\noutputs: {{{listed}}}\nsteps:{lines}\n"


def test_a_chain_of_reductions_takes_work_in_proportion(ferry):
    x = np.random.default_rng(0).normal(3, 1, 1000)
    ferry.data(x=x)
    z = x
    for _ in range(200):
        z = z - z.mean() / 100
    chain = ["z = x"] + ["z = z - mean(z) / 100"] * 200
    np.testing.assert_allclose(ferry.run(job(chain))["z"], z, rtol=1e-9)
    assert ferry.call("check", "job.yaml", "--verbose").stdout.count("fx::subtract") < 200 * 6


def test_hundreds_of_outputs(each):
    x = np.arange(1000, dtype="f4")
    each.data(x=x)
    found = each.run(job([f"z{i} = x + {i}" for i in range(330)], [f"z{i}" for i in range(330)]))
    for i in range(330):
        np.testing.assert_array_equal(found[f"z{i}"], x + i)


def shifted(x, axis, distance):
    return x.take(np.clip(np.arange(x.shape[axis]) + distance, 0, x.shape[axis] - 1), axis)


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_long_shift_is_two_reads(each, ranks):
    x = np.random.default_rng(1).integers(0, 1000, (3, 1_000_000), dtype="i4")
    each.data(x=x)
    steps = [
        "z = x - shift(x, n, 400000)",
        "y = shift(shift(z * 2, n, -700000), n, 5) + shift(shift(x, a, 1), n, 999999)",
    ]
    found = each.run(job(steps, "zy", "[a, n]"), "--memory", "2MiB", ranks=ranks)
    z = x - shifted(x, 1, 400_000)
    np.testing.assert_array_equal(found["z"], z)
    y = shifted(shifted(z * 2, 1, -700_000), 1, 5) + shifted(shifted(x, 0, 1), 1, 999_999)
    np.testing.assert_array_equal(found["y"], y)


def test_a_long_shift_in_a_loop_reads_the_last_round(ferry):
    z = np.arange(300_000, dtype="i8") % 977
    ferry.data(x=z)
    for _ in range(3):
        z = z + shifted(z, 0, -100_000)
    text = job(["z = x"]) + "  - {repeat: 3, steps: [{compute: 'z = z + shift(z, n, -100000)'}]}\n"
    for memory in ("1MiB", "16MiB"):
        np.testing.assert_array_equal(ferry.run(text, "--memory", memory)["z"], z)
    ferry.call("verify", "job.yaml")


def test_a_tile_length_that_formulas_do_not_use_is_ignored(ferry):
    ferry.data(x=np.arange(5.0))
    assert ferry.run("sizes: {other: 7}\ntile: {other: 2}\n" + job(["z = sum(x)"]))["z"] == 10


def test_a_long_wait_for_the_compiler_is_announced_once(ferry):
    ferry.data(x=np.arange(5.0))
    ferry.text("job.yaml", job(["z = x"] + [f"z = z - {name}(z)" for name in ("mean", "min", "max", "sum")]))
    cache = {"FERRY_CACHE_DIR": str(ferry.folder / "cache")}
    assert ferry.call("run", "job.yaml", env=cache, ranks=2).stdout.count("ferry: compiling 5 kernels") == 1
    assert "compiling" not in ferry.call("run", "job.yaml", "--overwrite", env=cache).stdout
