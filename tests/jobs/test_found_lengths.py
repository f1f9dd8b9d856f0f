"""A length that is found while running: in loops, in any tiles and on any ranks, with nothing run twice."""

import json
import signal

import numpy as np
import pytest
import tifffile
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from conftest import DEVICES, GPU

SCALE = """
x-scale: &scale
  kernel: scale
  code: |
    __global__ void scale(double* z, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) z[i] *= 2; }
"""


def job(outputs, *steps, inputs="x: {file: in.h5, dims: [n]}", more=""):
    files = "".join(f"\n  {name}: {{file: out.h5}}" for name in outputs.split())
    lines = "".join(f"\n  - {step if ': ' in step else f'compute: {json.dumps(step)}'}" for step in steps)
    return f"{SCALE}inputs: {{{inputs}}}\n{more}\noutputs:{files}\nsteps:{lines}\n"


def loop(rounds, *steps, more=""):
    lines = ", ".join(step if step.startswith("{") else f"{{compute: {json.dumps(step)}}}" for step in steps)
    return f"{{repeat: {rounds}, {more} steps: [{lines}]}}"


ROUNDS = job(
    "total lengths last ordered groups",
    "ranked = cumsum(sort(x, w), h)",
    "total = float64(0)",
    "lengths = 0 * index(round)",
    "r = 0",
    loop(
        4,
        "c = compress(ranked, h, w, where=x >= take(limit, round=r), into=kept)",
        "{<<: *scale, args: [c, kept], threads: kept, split: kept}",
        "lengths = where(index(round) == r, kept.total, lengths)",
        loop(
            2,
            "last = compress(c, where=int64(c) % 3 == int64(total) % 3, into=fewer)",
            "total = total + sum(last * (index(fewer) + 1)) + 1",
        ),
        "r = r + 1",
    ),
    "ordered = sum(sort(c), kept, window=3)",
    "groups = sum(c, by=int64(c) % 5, into=rest)",
    inputs="x: {file: in.h5, dims: [h, w]}, limit: {file: in.h5, dims: [round]}",
)


def rounds_in_numpy(x, limits):
    ranked, total, lengths = np.sort(x, 1).cumsum(0), 0.0, []
    for limit in limits:
        c = 2 * ranked[x >= limit]
        lengths.append(len(c))
        for _ in range(2):
            last = c[c % 3 == total % 3]
            total += (last * np.arange(1, len(last) + 1)).sum() + 1
    return {
        "total": total,
        "lengths": lengths,
        "last": last,
        "ordered": ndimage.convolve1d(np.sort(c), np.ones(3), mode="nearest") if len(c) else c,
        "groups": [c[c % 5 == rest].sum() for rest in np.unique(c % 5)],
    }


def draw_rounds(ferry, seed):
    """Whole numbers, so that every sum is exact. One round keeps nothing, and another everything."""
    draw = np.random.default_rng(seed)
    x = draw.integers(0, 50, (13, 11)).astype("f8")
    limits = np.roll([99, *draw.integers(1, 45, 2), 0], -seed)
    ferry.data(x=x, limit=limits)
    return draw, rounds_in_numpy(x, limits)


def assert_same(found, expected):
    for name, values in expected.items():
        assert_array_equal(found[name], values, err_msg=name)


@pytest.mark.parametrize(("each", "seed"), [*((DEVICES[0], seed) for seed in (0, 1, 2)), (GPU, 3)], indirect=["each"])
def test_each_round_finds_its_own_length(each, seed):
    draw, expected = draw_rounds(each, seed)
    least = 3 if each.device == "cpu" else 60  # Each launch on the stand-in is slow.
    tiles = [word for dim in ("h", "kept", "fewer") for word in ("--tile", f"{dim}={least + draw.integers(6)}")]
    assert_same(each.run(ROUNDS, *tiles, ranks=[0, 2, 3][seed % 3]), expected)
    assert "up to date" in each.call("run", "job.yaml").stdout
    assert each.files() == ["in.h5", "job.yaml", "out.h5", "report.json"]


def test_a_run_stopped_anywhere_goes_on_from_there(ferry, faults):
    draw, expected = draw_rounds(ferry, 2)
    ferry.text("job.yaml", ROUNDS + "tile: {h: 5, kept: 40}")
    always = {"FERRY_CHECKPOINT_SECONDS": "0"}
    ferry.call("run", "job.yaml", "--report", "report.json")
    all_tiles, tiles, runs = ferry.report()["tiles"], 0, 0
    (ferry.folder / "out.h5").unlink()
    while not (ferry.folder / "out.h5").exists():
        stop = {"LD_PRELOAD": faults, "FAULT_HOW": str(int(signal.SIGUSR1)), "FAULT_AT": str(draw.integers(30, 90))}
        process = ferry.start("run", "job.yaml", "--report", "report.json", env=always | stop | {"FAULT_LOG": "calls"})
        message = process.communicate(timeout=120)[1]
        assert process.returncode in (0, 75), message
        tiles, runs = tiles + ferry.report()["tiles"], runs + 1
        assert runs < 200
    assert runs > 5 and tiles == all_tiles
    assert_same(ferry.read(), expected)
    assert not list(ferry.folder.glob("*.partial*"))


COUNTED = """
#include <stdio.h>
extern "C" void counted(double* y, const double* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = x[i] + 1;
  FILE* log = fopen("elements", "a");
  fprintf(log, "%d\\n", n);
  fclose(log);
}
"""


@pytest.mark.parametrize(("ranks", "memory"), [(0, "1GiB"), (2, "1MiB")])
def test_nothing_before_the_stage_runs_twice(ferry, ranks, memory):
    x = np.random.default_rng(1).integers(0, 1000, 400_000).astype("f8")
    ferry.data(x=x)
    ferry.text("counted.cpp", COUNTED)
    text = job(
        "high low middle",
        "{kernel: counted, source: counted.cpp, args: [y, x, n], split: n, verify: false}",
        "running = cumsum(y)",
        "middle = mean(y)",
        "high = compress(running - middle, where=running % 7 > y % 7, into=many)",
        "low = compress(running + y, where=y < middle / 100, into=few)",
        more="scratch: {y: {like: x}}",
    )
    out, y = ferry.run(text, "--memory", memory, ranks=ranks), x + 1
    assert_allclose(out["high"], (y.cumsum() - y.mean())[y.cumsum() % 7 > y % 7])
    assert_array_equal(out["low"], (y.cumsum() + y)[y < y.mean() / 100])
    assert sum(map(int, (ferry.folder / "elements").read_text().split())) == len(x)
    assert ferry.report()["bytes_read"]["x"] == x.nbytes


def test_heavy_formulas_are_kept_and_elementwise_ones_are_not(ferry):
    x = np.random.default_rng(2).normal(size=(40, 30))
    ferry.data(x=x)
    inputs = "x: {file: in.h5, dims: [h, w]}"
    for heavy, values in {
        "cumsum(x, w)": x.cumsum(1),
        "sort(x, w)": np.sort(x, 1),
        "median(x, w, window=5)": ndimage.median_filter(x, (1, 5), mode="nearest"),
    }.items():
        out = ferry.run(job("z", f"y = {heavy}", "z = compress(2 * y, where=y > 0.1, into=k)", inputs=inputs))
        assert_allclose(out["z"], 2 * values[values > 0.1])
        assert ferry.report()["bytes_read"]["x"] == x.nbytes, heavy
    ferry.run(job("z", "y = 3 * x", "z = compress(y, where=y > 0.1, into=k)", inputs=inputs))
    assert ferry.report()["bytes_read"]["x"] == 2 * x.nbytes


def test_rounds_of_other_lengths_need_no_other_kernels(ferry):
    ferry.data(x=np.arange(900.0))
    steps = loop("$rounds", "c = compress(x, where=x < 500 + total % 100, into=k)", "total = total + sum(c) / k.total")
    ferry.text("job.yaml", job("total", "total = float64(0)", steps, more="params: {rounds: 2}"))
    entries = []
    for rounds in (2, 12):
        ferry.call("run", "job.yaml", "--set", f"rounds={rounds}", "--overwrite", env={"FERRY_CACHE_DIR": "cache"})
        entries.append(len(list((ferry.folder / "cache").rglob("binary"))))
    assert entries[0] == entries[1] > 0


CLIPPING = job(
    "inliers",
    loop(
        "$rounds",
        "inliers = compress(x, where=is_left, into=kept)",
        "is_left = is_left & (abs(x - mean(inliers)) <= 2.5 * std(inliers))",
        more='until: "sum(is_left) == kept.total",',
    ),
    more="params: {rounds: 40}\nscratch: {is_left: {dims: [n], dtype: bool, init: 1}}",
)


def test_until_ends_a_loop_that_finds_lengths(ferry):
    x = np.random.default_rng(5).standard_t(2, 300)
    ferry.data(x=x)
    rounds = [x]
    while len(left := rounds[-1][abs(rounds[-1] - rounds[-1].mean()) <= 2.5 * rounds[-1].std()]) < len(rounds[-1]):
        rounds.append(left)
    assert len(rounds) > 3
    assert_array_equal(ferry.run(CLIPPING)["inliers"], rounds[-1])

    (ferry.folder / "out.h5").unlink()
    ferry.text("job.yaml", CLIPPING.replace("$rounds", "3"))
    assert "'until' does not hold after 3 rounds" in ferry.call("run", "job.yaml", status=1).stderr
    ferry.text("job.yaml", CLIPPING.replace("$rounds", "3, on_limit: keep"))
    assert "resuming" in ferry.call("run", "job.yaml").stdout
    assert_array_equal(ferry.read()["inliers"], rounds[2])


def test_arrays_of_a_found_dim_start_afresh_and_others_carry_on(ferry):
    x = np.arange(10.0)
    ferry.data(x=x)
    steps = loop(
        3,
        "c = compress(x, where=x < 4, into=k)",
        "{<<: *scale, args: [own, k], threads: k}",
        "y = x + sum(c * own) + random(n, seed=1)",
        "sums = sums + y",
    )
    more = "scratch: {own: {dims: [k], dtype: float64, init: 1}, y: {}, sums: {like: y}}"
    found = ferry.run(job("z", steps, "z = sums", more=more))["z"]
    plain = loop(3, "y = x + 12 + random(n, seed=1)", "sums = sums + y")
    assert_array_equal(found, ferry.run(job("z", plain, "z = sums", more="scratch: {y: {}, sums: {like: y}}"))["z"])
    assert_array_equal((found - 3 * x - 36) // 3, 0)
    never = job("z", loop(0, "c = compress(x, where=x < 4, into=k)", "top = max(c)"), "z = k.total + sum(x)")
    assert ferry.run(never)["z"] == 45


def test_groups_go_into_a_compressed_dim(each):
    labels, count = ndimage.label(np.random.default_rng(4).random((20, 17)) > 0.6)
    first = np.array([-1, *(np.flatnonzero(labels == number)[0] for number in range(1, count + 1))])
    each.data(lab=first[labels])
    text = job(
        "area pairs",
        "me = index(h) * w + index(w)",
        "roots = compress(me, h, w, where=lab == me, into=pore)",
        "area = count(lab, h, w, by=where(lab < 0, -1, searchsorted(roots, lab)), into=pore)",
        'pairs = sum(area, pore, block=2, remainder="drop", into=pair)',
        inputs="lab: {file: in.h5, dims: [h, w]}",
    )
    out, area = each.run(text, "--tile", "h=7"), np.bincount(labels.ravel())[1:]
    assert_array_equal(out["area"], area)
    assert_array_equal(out["pairs"], area[: count // 2 * 2].reshape(-1, 2).sum(1))


@pytest.mark.parametrize("labels", ["at", "at + 0 * max(at)"], ids=["on the host", "found"])
def test_labels_that_are_a_compressed_dims_coordinates_go_by_value(ferry, labels):
    def totals(at):
        data = {"is_up": ("site", [0, 1, 1, 0, 1]), "x": ("n", [1.0, 2, 4, 8]), "at": ("n", at)}
        xarray.Dataset(data, {"site": [0, 1, 2, 3, 40]}).to_netcdf(ferry.folder / "in.nc")
        steps = "up = compress(is_up, where=is_up > 0, into=k)", f"z = sum(x, by={labels}, into=k)"
        return job("z", *steps, inputs=", ".join(f"{name}: {{file: in.nc}}" for name in data))

    assert_array_equal(ferry.run(totals([40, 1, 2, 1]))["z"], [10, 4, 1])
    assert_array_equal(ferry.run(totals([2, 0, -1, 0]))["z"], [10, 0, 1])
    for unclear in ([40, 1, 2, 3], [2, 1, 2, 1]):
        ferry.text("job.yaml", totals(unclear))
        assert "not the coordinates of 'k'" in ferry.call("run", "job.yaml", "--overwrite", status=2).stderr


@pytest.mark.parametrize("name", ["out.nc", "out.zarr"])
def test_an_output_has_the_last_rounds_coordinates(ferry, name):
    x = xarray.DataArray(np.arange(24.0).reshape(8, 3) % 7, {"t": np.arange(8) * 1.5}, ("t", "w"), "x")
    x.to_netcdf(ferry.folder / "in.nc")
    steps = loop(2, "limit = limit + 1", "z = compress(x, t, where=mean(x, w) > limit, into=warm)")
    text = job("z", "limit = 0", steps, inputs="x: {file: in.nc}").replace("out.h5", name)
    ferry.text("job.yaml", text)
    ferry.call("run", "job.yaml", "--tile", "t=3", ranks=2)
    with xarray.open_dataset(ferry.folder / name, **({"engine": "zarr"} if name == "out.zarr" else {})) as out:
        xarray.testing.assert_equal(out["z"], x[x.mean("w") > 2].rename(t="warm"))


def test_a_series_has_a_file_for_each_that_is_kept(ferry):
    x = np.arange(30 * 6, dtype="u1").reshape(30, 2, 3)
    ferry.data(x=x)
    text = job(
        "z", "z = compress(x, f, where=min(x, h, w) % 5 > 0, into=k)", inputs="x: {file: in.h5, dims: [f, h, w]}"
    )
    ferry.text("job.yaml", text.replace("out.h5", '"out_{k:02}.tif"'))
    expected = x[x.min((1, 2)) % 5 > 0]
    for lost in (None, 23, 7):
        if lost is not None:
            (ferry.folder / f"out_{lost:02}.tif").unlink()
        assert "wrote" in ferry.call("run", "job.yaml", "--update").stdout
        assert_array_equal([tifffile.imread(path) for path in sorted(ferry.folder.glob("out_*.tif"))], expected)
        assert "up to date" in ferry.call("run", "job.yaml").stdout


def test_check_shows_the_stage_and_the_largest_length(ferry):
    ferry.data(x=np.arange(1000.0))
    ferry.text("job.yaml", job("z", loop(7, "c = compress(x, where=x > 4, into=kept)"), "z = cumsum(c)"))
    text = ferry.call("check", "job.yaml").stdout
    assert "[kept] = (at most 1000)" in text and "    find the length of 'kept', at most 1000" in text
    plan = json.loads(ferry.call("check", "job.yaml", "--json").stdout)["jobs"][0]
    assert plan["finds"] == [{"dim": "kept", "at_most": 1000, "after_passes": 1, "rounds": 7}]
    assert [plan["passes"][0]["rounds"], plan["passes"][-1]["rounds"]] == [7, 1]
    assert "of at most 1000" in ferry.call("verify", "job.yaml").stdout


def test_only_a_refusal_that_depends_on_the_length_waits_for_it(ferry):
    ferry.data(x=np.arange(400_000.0))
    ferry.text("counted.cpp", COUNTED)
    first = "{kernel: counted, source: counted.cpp, args: [y, x, n], split: n, verify: false}"

    def after_compress(limit, *steps):
        kept = f"z = compress(y, where=x < {limit}, into=k)"
        return job("z", first, kept, *steps, more="scratch: {y: {like: x}}")

    for mistake, words in {
        "z = z + nothing": "unknown name 'nothing'",
        "z = z + take(x, n=400000)": "position 400000",
        "{<<: *scale, args: [z], threads: k}": "takes 2 arguments",
        "{<<: *scale, args: [y, n], threads: n}": "--memory",
    }.items():
        assert words in ferry.error(after_compress(9, mistake), "--memory", "1MiB")

    uncut = "{<<: *scale, args: [z, k], threads: k}"
    assert_array_equal(ferry.run(after_compress(9, uncut), "--memory", "1MiB")["z"], np.arange(2, 20, 2))
    assert "The largest length would be refused" in ferry.call("check", "job.yaml", "--memory", "1MiB").stdout
    blocks = "z = z + sum(sum(z, k, block=7, into=few))"
    assert ferry.run(after_compress(14, blocks))["z"][0] == 106
    ferry.text("job.yaml", after_compress(15, blocks))
    assert "'k' is 15 long" in ferry.call("run", "job.yaml", "--overwrite", status=2).stderr


def test_a_chain_is_checked_against_lengths_that_are_not_known(ferry):
    ferry.data(x=np.arange(1001.0))
    ferry.text("a.yaml", job("z", "z = compress(x, where=x < 20, into=k)").replace("out.h5", "kept.h5"))
    inputs = "z: {file: kept.h5, dims: [k]}"
    ferry.text("b.yaml", job("y", "y = sum(z, k, block=4, into=few)", inputs=inputs))
    assert "Lengths that an earlier job finds" in ferry.call("check", "a.yaml", "b.yaml").stdout
    ferry.text("c.yaml", job("y", "y = sum(z, n)", inputs=inputs))
    assert "c.yaml" in ferry.call("check", "a.yaml", "c.yaml", status=2).stderr
    ferry.call("run", "a.yaml", "b.yaml")
    assert_array_equal(ferry.read()["y"], np.arange(20).reshape(5, 4).sum(1))


def test_a_chain_may_need_any_length(ferry):
    ferry.data(x=np.arange(50.0), weights=np.ones(42))
    ferry.text("a.yaml", job("z", "z = compress(x, where=x < 42, into=k)").replace("out.h5", "kept.h5"))
    inputs = "z: {file: kept.h5, dims: [k]}"
    for length in (7, 3):
        blocks = job("y", f"y = sum(z, k, block={length}, into=few)", inputs=inputs)
        ferry.text(f"by{length}.yaml", blocks.replace("out.h5", f"by{length}.h5"))
    ferry.text("b.yaml", job("y", "y = z * weights", inputs=inputs + ", weights: {file: in.h5, dims: [k]}"))
    for later in (["by7.yaml", "by3.yaml", "b.yaml"], ["b.yaml", "by7.yaml"]):
        ferry.call("check", "a.yaml", *later)
    ferry.text("c.yaml", job("y", "y = sum(z, k, block=51, into=few)", inputs=inputs))
    assert "c.yaml" in ferry.call("check", "a.yaml", "c.yaml", status=2).stderr
