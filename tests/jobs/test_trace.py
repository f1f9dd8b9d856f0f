"""--trace, NVTX and FERRY_LOG."""

import json
import subprocess
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest

from conftest import need_cuda

JOB = """
    tile: {n: 100}
    inputs: {x: {file: in.h5, dims: [n]}}
    outputs: {z: {file: out.h5}}
    steps: {compute: z = float32(x)}
"""
# The least that a tool does to be given NVTX's ranges. 1 is the core table, in which 9 and 11 push and pop.
NVTX_TOOL = """
    #include <stdio.h>
    typedef int (*Function)();
    struct Callbacks { size_t size; int (*module)(int, Function***, unsigned*); };
    static int push(const char* name) { return printf("push %s\\n", name); }
    static int pop(void) { return puts("pop"); }
    int InitializeInjectionNvtx2(const struct Callbacks* (*exports)(int)) {
      Function** table;
      unsigned count;
      exports(1)->module(1, &table, &count);
      *table[9] = (Function)push, *table[11] = (Function)pop;
      return 1;
    }
"""


@pytest.fixture(autouse=True)
def files(ferry):
    ferry.data(x=np.arange(1000))
    ferry.text("job.yaml", JOB)


def test_every_stage_of_every_tile_is_traced(each):
    each.call("run", "job.yaml", "--trace", "t.json", ranks=2)
    events = json.loads((each.folder / "t.json").read_text())["traceEvents"]
    tracks = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    assert tracks[0, 0].startswith("rank 0") and tracks[1, 0].startswith("rank 1")
    spans, by_tile = defaultdict(list), defaultdict(list)
    for event in (e for e in events if "tile" in e["args"]):
        spans[event["pid"], event["tid"]].append(event)
        by_tile[event["args"]["tile"]].append(
            (tracks[event["pid"], event["tid"]].split()[0], event["name"], event["args"].get("bytes"))
        )
    wanted = [("worker", "read x", 800), ("stream", "step 1 (compute z)", None), ("worker", "write z", 400)]
    if each.device == "standin":
        wanted += [("stream", "copy in x", 800), ("stream", "copy out z", 400)]
    assert len(by_tile) == 10
    assert all(Counter(stages)[stage] == 1 for stages in by_tile.values() for stage in wanted)
    # Perfetto drops spans that overlap on one track.
    for track in spans.values():
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(track))


def test_a_failed_run_leaves_its_trace(ferry):
    ferry.text("job.yaml", JOB.replace("(x)", "(y)"))
    ferry.call("run", "job.yaml", "--trace", "t.json", status=2)
    assert "open and compile" in {e["name"] for e in json.loads((ferry.folder / "t.json").read_text())["traceEvents"]}


def test_a_trace_never_replaces_data(ferry):
    ferry.data("other.h5", x=[1])
    assert "a file of the job" in ferry.error(JOB, "--trace", "in.h5")
    assert "an HDF5 file" in ferry.error(JOB, "--trace", "other.h5")


def test_a_profiler_gets_nvtx_ranges(ferry):
    need_cuda()
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", "tool.so", ferry.text("tool.c", NVTX_TOOL)], cwd=ferry.folder, check=True
    )
    lines = ferry.call(
        "run", "job.yaml", "-q", env={"NVTX_INJECTION64_PATH": str(ferry.folder / "tool.so")}
    ).stdout.splitlines()
    assert lines.count("push read x") == lines.count("push step 1 (compute z)") == 10
    assert lines.count("pop") * 2 == len(lines)


def test_log_levels(ferry):
    def lines(level, *flags):
        return len(ferry.call("run", "job.yaml", "--overwrite", *flags, env={"FERRY_LOG": level}).stdout.splitlines())

    assert lines("warning") == lines("debug", "--quiet") == 0 < lines("info") < lines("debug")
    assert "FERRY_LOG is one of" in ferry.error(JOB, env={"FERRY_LOG": "loud"})
