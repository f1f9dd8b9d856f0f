"""foreach: every combination runs once, and one that fails costs only its own output."""

import json
import signal

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

JOB = """
    foreach:
      scan: data/*.h5
      gain: [1, 3]
    inputs: {x: {file: $scan}}
    outputs: {y: {file: "out/${scan.stem}_$gain.h5"}}
    steps: {compute: y = gain * x}
"""
STEMS = ["a", "b c", "é$HOME", "d[1]", "e"]


@pytest.fixture(autouse=True)
def files(ferry):
    (ferry.folder / "data").mkdir()
    for i, stem in enumerate(STEMS):
        ferry.data(f"data/{stem}.h5", x=np.arange(10 + i))
    ferry.text("job.yaml", JOB)


def check(ferry, stems=STEMS, gains=(1, 3)):
    assert {path.name for path in (ferry.folder / "out").iterdir()} == {f"{s}_{g}.h5" for s in stems for g in gains}
    for stem in stems:
        for gain in gains:
            assert_array_equal(ferry.read(f"out/{stem}_{gain}.h5")["y"], gain * np.arange(10 + STEMS.index(stem)))


def reports(ferry):
    return json.loads((ferry.folder / "report.json").read_text())["jobs"]


@pytest.mark.parametrize("ranks", [0, 3])
def test_every_file_with_every_value(each, ranks):
    assert "10 done" in each.call("run", "job.yaml", "--report", "report.json", ranks=ranks).stdout
    check(each)
    assert {len(job["ranks"]) for job in reports(each)} == {1}
    assert {job["ranks"][0]["rank"] for job in reports(each)} == set(range(ranks or 1))
    assert "10 up to date" in each.call("run", "job.yaml").stdout


def test_a_kernel_is_loaded_once_for_all_files(gpu):
    gpu.call("run", "job.yaml", "--set", "gain=3")
    check(gpu, gains=[3])
    for i in range(20):
        gpu.data(f"data/{i}.h5", x=np.arange(10))
    gpu.call("run", "job.yaml", "--set", "gain=3", env={"STANDIN_LOG": "counters"})
    (counters,) = gpu.counters()
    assert (counters["modules"], counters["launches"]) == (1, 20)


def test_a_large_combination_takes_all_ranks(ferry):
    with h5py.File(ferry.folder / "data/a.h5", "w") as file:
        file["x"] = np.arange(10)
    with (ferry.folder / "data/a.h5").open("ab") as file:
        file.truncate(300 << 20)
    ferry.call("run", "job.yaml", "--report", "report.json", ranks=2)
    check(ferry)
    assert {job["params"]["scan"] for job in reports(ferry) if len(job["ranks"]) == 2} == {"data/a.h5"}


def test_a_bad_file_costs_only_its_own_output(ferry):
    ferry.text("data/e.h5", "not HDF5")
    message = ferry.call("run", "job.yaml", ranks=2, status=1).stderr
    assert "2 of 10 combinations failed" in message and "scan=data/e.h5, gain=3: job.yaml:4" in message
    check(ferry, STEMS[:-1])
    ferry.data("data/e.h5", x=np.arange(14))
    assert "2 done, 8 up to date" in ferry.call("run", "job.yaml").stdout
    check(ferry)


def test_a_kernel_fault_costs_only_its_own_output(ferry):
    step = (
        "{kernel: k, args: [y, x, x.size, gain], threads: 1, code: '__global__ void k(long* y, const long* x, int n, "
        "int g) { assert(n != 14); for (int i = 0; i < n; ++i) y[i] = g * x[i]; }'}"
    )
    ferry.text("job.yaml", JOB.replace("{compute: y = gain * x}", step).replace('.h5"}', '.h5", like: x}'))
    assert "2 of 10" in ferry.call("run", "job.yaml", status=1).stderr
    check(ferry, STEMS[:-1])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("data/*", "date/*", "job.yaml:2:9: error: no file matches"),
        ("_$gain", "", "both write 'out/a.h5'"),
        ("out/${scan.stem}_$gain", "data/e", "write"),
        ("[1, 3]", "[]", "has no values"),
    ],
)
def test_a_wrong_batch_is_refused_before_anything_runs(ferry, old, new, said):
    assert said in ferry.error(JOB.replace(old, new), ranks=2)


def test_parts_share_a_batch(ferry):
    for part, count in enumerate([4, 3, 3]):
        assert f"{count} done, 0 up to date" in ferry.call("run", "job.yaml", "--part", f"{part}/3").stdout
    check(ferry)


def test_a_later_job_sees_an_earlier_ones_outputs(ferry):
    ferry.text("sum.yaml", JOB.replace("data/*", "out/*").replace('"out/', '"sum/').replace("x: {", "x: {dataset: y, "))
    ferry.call("run", "job.yaml", "sum.yaml", ranks=2)
    assert_array_equal(ferry.read("sum/a_3_3.h5")["y"], 9 * np.arange(10))


def test_a_signal_leaves_the_rest_for_the_next_run(ferry):
    ferry.text(
        "k.c",
        f"""
        #include <signal.h>
        #include <stdlib.h>
        void k(long* y, const long* x, int n, int gain) {{
          if (getenv("STOP")) raise({signal.SIGUSR1:d});
          for (int i = 0; i < n; ++i) y[i] = gain * x[i];
        }}""",
    )
    step = "{kernel: k, source: k.c, args: [y, x, x.size, gain]}"
    ferry.text("job.yaml", JOB.replace("{compute: y = gain * x}", step).replace('.h5"}', '.h5", like: x}'))
    assert "same command" in ferry.call("run", "job.yaml", "--threads", 1, env={"STOP": "1"}, status=75).stderr
    assert " 0 up to date" not in ferry.call("run", "job.yaml").stdout
    check(ferry)
