"""Runs a job, and gives what `check` predicted, what the report counted and what the stand-in driver saw."""

import json
import math
from dataclasses import dataclass

import numpy as np

KEYS = ["read", "to_device", "from_device", "between_ranks", "scratch", "written"]


@dataclass
class Measured:
    check: dict  # The job, as `check --json` has it.
    report: dict  # The job, as `--report` has it.
    counters: list  # The stand-in's, for each process. The CPU has none.

    @property
    def planned(self):
        return self.check["traffic"]

    @property
    def counted(self):
        return self.report["traffic"]

    def on_bus(self, key, counter):
        apart = sum(other[key] for other in self.report["other_traffic"].values())
        return sum(each.get(counter, 0) for each in self.counters) - apart

    @property
    def up(self):
        """What the stand-in copied to the devices, apart from checkpoints and samples."""
        return self.on_bus("to_device", "bytes_in")

    @property
    def down(self):
        return self.on_bus("from_device", "bytes_out")

    @property
    def bus(self):
        return self.up + self.down

    def least(self, *inputs):
        """Those NumPy arrays, which are the inputs as they are stored, and the outputs."""
        outputs = [array for array in self.check["arrays"] if array["role"] == "output"]
        return sum(x.nbytes for x in inputs) + sum(
            math.prod(y["shape"]) * np.dtype(y["dtype"]).itemsize for y in outputs
        )

    def assert_agreement(self, tolerance=0.02):
        assert list(self.planned) == list(self.counted) == KEYS
        differences = {
            key: (self.planned[key], self.counted[key])
            for key in KEYS
            if abs(self.planned[key] - self.counted[key]) > tolerance * self.counted[key]
        }
        assert not differences, f"planned and counted: {differences}"
        if self.counters:
            assert (self.counted["to_device"], self.counted["from_device"]) == (self.up, self.down)


def measure(ferry, job, *flags, ranks=0, env=None):
    """`ferry` is one of the fixtures. `job` is a job's text, or else the path of its file. The outputs stay."""
    path = ferry.text("job.yaml", job) if isinstance(job, str) else job
    # Each rank gets a card of its own, and the same threads, so that `check` plans for what a rank will have.
    env = {"STANDIN_GPUS": str(max(ranks, 1)), "FERRY_CHECKPOINT_SECONDS": "1000"} | (env or {})
    flags = (*flags, *(() if "--threads" in flags else ("--threads", 2)))
    check = ferry.call("check", path, "--json", "--ranks", max(ranks, 1), *flags, env=env)
    env |= {"STANDIN_LOG": "counters"}
    ferry.call("run", path, "--overwrite", "--report", "report.json", *flags, ranks=ranks, env=env)
    return Measured(json.loads(check.stdout)["jobs"][0], ferry.report(), ferry.counters())
