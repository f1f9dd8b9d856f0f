"""A re-cut beside MPI_Alltoallv of the same bytes, between network namespaces with a delay."""

import json
import os
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np

from measure import BENCH, ENVIRONMENT, Command, build, ferry, show

RANKS = 8
SIDE = 512
ROUNDS = 3  # The first opens the connections, and is left out.
LINKS = [(500, "1gbit"), (5000, "1gbit"), (500, "none")]  # One way, in microseconds, and what a rank can send.
JOB = f"""
sizes: {{a: {SIDE}, h: {SIDE}, w: {SIDE}}}
scratch: {{t: {{dims: [a, h, w], dtype: uint32}}, first: {{dims: [a], dtype: int64}}}}
outputs: {{s: {{file: out.h5, dims: [h], dtype: uint32}}}}
steps:
  - compute: first = index(a)
  - repeat: {ROUNDS}
    steps:
      - {{kernel: fill, source: steps.c, args: [t, first, a, h * w], split: a, verify: false}}
      - {{kernel: total, source: steps.c, args: [s, t, a, h, w], split: h, verify: false}}
"""
STEPS = """
void fill(unsigned* t, const long* first, long a, long n) {
  for (long i = 0; i < a * n; i += n)
    for (long j = 0; j < n; ++j) t[i + j] = *first * n + i + j;
}
void total(unsigned* s, const unsigned* t, long a, long h, long w) {
  for (long j = 0; j < h; ++j) {
    unsigned sum = 0;
    for (long i = 0; i < a; ++i)
      for (long k = 0; k < w; ++k) sum += t[(i * h + j) * w + k];
    s[j] = sum;
  }
}
"""


def seconds_of_recuts(trace: Path) -> list[float]:
    """Of each round's second pass on its slowest rank, from before the ranks agree to start until all know the end."""
    passes = defaultdict(list)
    for event in sorted(json.loads(trace.read_text())["traceEvents"], key=lambda e: e.get("ts", 0)):
        if event["name"] == "pass":
            passes[event["pid"]].append(event["dur"] / 1e6)
    return [max(ranks) for ranks in zip(*(each[2 : 1 + 2 * ROUNDS : 2] for each in passes.values()), strict=True)]


def recut(folder: Path) -> None:
    if os.geteuid() != 0 or not Path("/dev/net/tun").exists():
        print("recut: left out, since it needs root and /dev/net/tun")
        return
    (folder / "job.yaml").write_text(JOB)
    (folder / "steps.c").write_text(STEPS)
    relay = build("delay_relay.cpp", folder)
    subprocess.run(["mpicxx", "-O2", BENCH / "workloads/alltoallv.cpp", "-o", folder / "alltoallv"], check=True)
    pair_bytes = 4 * SIDE**3 // RANKS**2
    environment = ENVIRONMENT | {"FERRY_CHECKPOINT_SECONDS": "1e9"}
    rows = np.arange(SIDE)
    sums = (SIDE**3 * rows.sum() + SIDE**3 * rows + SIDE * rows.sum()).astype("u4")

    def on_hosts(link: tuple[int, str], command: Command) -> str:
        words = map(str, [BENCH / "slow-network", relay, RANKS, *link, "-n", RANKS, *command])
        return subprocess.check_output(list(words), cwd=folder, env=environment, text=True, stdin=subprocess.DEVNULL)

    print(f"recut of {4 * SIDE**3 >> 20} MiB on {RANKS} ranks, each with a network namespace and one thread")
    for link in LINKS:
        rounds = np.loadtxt(on_hosts(link, ["./alltoallv", pair_bytes, ROUNDS]).splitlines())
        spinning, sleeping = np.median(rounds[1:], axis=0)
        on_hosts(link, ferry("job.yaml", "--threads", 1, "--trace", "trace.json", "--report", "report.json"))
        own = statistics.median(seconds_of_recuts(folder / "trace.json")[1:])
        with h5py.File(folder / "out.h5") as file:
            np.testing.assert_array_equal(file["s"][()], sums)
        traffic = json.loads((folder / "report.json").read_text())["jobs"][0]["traffic"]
        np.testing.assert_allclose(traffic["between_ranks"], ROUNDS * RANKS * (RANKS - 1) * pair_bytes, rtol=0.001)
        peers = f"MPI_Alltoallv {spinning:.3f} s; MPI_Ialltoallv with sleeps {sleeping:.3f} s"
        print(f"  delay {link[0] / 1000:g} ms, rate limit {link[1]}: ferry {own:.3f} s; {peers}")
        show("time over MPI_Alltoallv's", own / spinning, at_most=1.5)
        show("time over MPI_Ialltoallv's", own / sleeping)
