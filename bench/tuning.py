"""Replays ferry's strategies and Kernel Tuner's on one recorded space, at equal budgets."""

import contextlib
import csv
import io
import json
import random
import statistics
import subprocess
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from measure import BUILD, FERRY, ROOT, run

JOB = ROOT / "jobs/tuning/sgemm.yaml"
RECORDED = ROOT / "bench/tuning/sgemm.csv"
SEEDS = 100


def space() -> tuple[dict[str, list[int]], list[str]]:
    tune = yaml.safe_load(JOB.read_text())["steps"][-1]["tune"]
    return tune["params"], tune["restrictions"]


def record_tuning(folder: Path) -> None:
    """Measures the whole space on this machine, in place of the recording that comes with the project."""
    names = list(space()[0])
    times: dict[tuple[str, ...], list[float]] = {}
    for output in ("1.json", "2.json", "3.json"):  # A machine's speed drifts, so the middle of three sweeps counts.
        run([FERRY, "tune", JOB, "--device", "cpu", "--strategy", "brute_force", "--output", output], folder)
        for record in json.loads((folder / output).read_text())["records"][1:]:
            variant = tuple(record["variant"][name] for name in names)
            times.setdefault(variant, []).append(statistics.median(record["seconds"]))
    rows = [[*variant, f"{1000 * statistics.median(each):.3f}"] for variant, each in times.items()]
    RECORDED.write_text("".join(",".join(row) + "\n" for row in [[*names, "ms"], *rows]))


def kernel_tuner_best(cache: Path, strategy: str, budget: int, seed: int) -> float:
    from kernel_tuner import tune_kernel

    params, restrictions = space()
    random.seed(seed)
    np.random.seed(seed)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        options = {} if strategy == "brute_force" else {"max_fevals": budget}
        results, _ = tune_kernel(
            "k", "void k() {}", 1, [], params, lang="C", restrictions=restrictions, cache=str(cache), simulation_mode=True,
            strategy=strategy, strategy_options=options, quiet=True,
        )  # fmt: skip
    times = {tuple(r[name] for name in params): r["time"] for r in results if isinstance(r["time"], float)}
    return min(list(times.values())[:budget])


def tuning(folder: Path) -> None:
    params, _ = space()
    with RECORDED.open() as file:
        rows = list(csv.DictReader(file))
    optimum, budget = min(float(row["ms"]) for row in rows), len(rows) // 10
    spent = dict.fromkeys(["compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time"], 0)
    entries = {
        ",".join(row[name] for name in params): {name: int(row[name]) for name in params}
        | {"time": float(row["ms"])}
        | spent
        for row in rows
    }
    header = {"device_name": "recorded", "kernel_name": "k", "problem_size": 1, "objective": "time"}
    cache = folder / "cache.json"
    cache.write_text(json.dumps(header | {"tune_params_keys": list(params), "tune_params": params, "cache": entries}))

    def summary(bests: list[float]) -> str:
        shares = [optimum / best for best in bests]
        return f"{statistics.median(shares):6.1%} {statistics.mean(shares):6.1%} {sum(s >= 0.95 for s in shares):4}"

    print(
        f"tuning: {budget} of {len(rows)} variants. Of the optimum's speed: the median, the mean, and the seeds at 95%"
    )
    print(f"  {'strategy':20} {'ferry':18}   Kernel Tuner")
    replay = [BUILD / "bench/ferry_replay", JOB, RECORDED, budget, SEEDS]
    with ProcessPoolExecutor() as pool:
        for strategy, *ours in map(str.split, subprocess.check_output(list(map(str, replay)), text=True).splitlines()):
            seeds = range(1 if strategy == "brute_force" else SEEDS)  # That one makes no random choice.
            theirs = list(pool.map(partial(kernel_tuner_best, cache, strategy, budget), seeds)) * (SEEDS // len(seeds))
            print(f"  {strategy:20} {summary(list(map(float, ours)))}   {summary(theirs)}", flush=True)
