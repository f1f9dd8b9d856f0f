"""The workloads as whole processes: on the GPU, on the CPU device, and in h5py with CuPy or Numba."""

import json
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from subprocess import check_output

import data
import field_data
from gpu_table import Table, limited
from measure import BENCH, FERRY, Command, ferry, peer
from spans import STAGES, busy_seconds, of_stage

CPU, GPU = "--device cpu", "--device cuda"
PEERS = {"cupy": 3, "numba": None}  # With the target for ferry's speed over theirs.
OVER_CPU = {"slices": 5, "phase": 5}


def stages(table: Table, command: Command, has_plain_copies: bool) -> None:
    """How much the stages overlap, and how fast the copies are."""
    with table.row("stages"):
        spans = table.trace(command)
        shares = {stage: busy_seconds(of_stage(spans, stage)) / busy_seconds(spans) for stage in STAGES}
        table.figure("stages under way", ", ".join(f"{stage} {share:.0%}" for stage, share in shares.items()))
        table.ratio("at once", sum(shares.values()))
        if has_plain_copies and (plain := table.copy_rates()):
            for stage in ("copy in", "copy out"):
                copies = of_stage(spans, stage)
                rate = sum(span["args"]["bytes"] for span in copies) / busy_seconds(copies)
                table.ratio(f"ferry's {stage} over that", rate / plain[stage], at_least=0.9)


def cost(table: Table, job: Path, device: str, seconds: float) -> None:
    """What `ferry check` said beforehand, beside what the run counts and takes."""
    with table.row(f"the cost on {device}"):
        text = check_output(limited([FERRY, "check", job, "--device", device, "--json"]), cwd=table.folder)
        plan = json.loads(text)["jobs"][0]
        table.run(ferry(job, "--report", "report.json", device=device))
        counted = json.loads((table.folder / "report.json").read_text())["jobs"][0]["traffic"]
        pairs = [f"{key} {counted[key] / 2**20:.1f} / {n / 2**20:.1f}" for key, n in plan["traffic"].items()]
        table.figure(f"MiB on {device}, counted / planned", ", ".join(pairs))
        estimate = plan["estimate"]
        own = ", without its own kernels" if estimate["unknown_steps"] else ""
        table.figure(f"estimate on {device}", f"{estimate['seconds']:.2f} s, limited by {estimate['limit']}{own}")
        table.ratio("the estimate over the time", estimate["seconds"] / seconds)


def workload(name: str, table: Table) -> None:
    folder, job = table.folder, BENCH / f"workloads/{name}.yaml"
    is_field = name in field_data.INPUTS
    (field_data.make if is_field else data.make)(name, folder, 1 if table.is_real else 1 / 128)
    check = partial(field_data.check_agreement, name) if is_field else data.check_agreement
    commands = {CPU: ferry(job), GPU: ferry(job, device="cuda")}
    if name == "frames":
        commands |= {f"{GPU} --decode {at}": ferry(job, "--decode", at, device="cuda") for at in ("host", "device")}

    seconds: dict[str, float] = {}
    results: list[Path] = []
    for number, (label, command) in enumerate(commands.items()):
        with table.row(label):
            timing = table.time(command, folder / "ferry.h5")
            for earlier in results:
                check(folder / "ferry.h5", earlier)
            results.append((folder / "ferry.h5").rename(folder / f"ferry-{number}.h5"))
            seconds[label] = timing.seconds
            table.figure(label, timing)
            for other in (CPU, f"{GPU} --decode host"):
                if other != label and other in seconds:
                    table.ratio(f"speed over {other}", seconds[other] / timing.seconds, at_least=OVER_CPU.get(name))
    for label, device in ((CPU, "cpu"), (GPU, "cuda")):
        if label in seconds:
            cost(table, job, device, seconds[label])
    if GPU in seconds:
        stages(table, commands[GPU], has_plain_copies=name == "stream")

    for other, target in ({"cupy": 3} if is_field else PEERS).items():
        label, output = f"h5py with {other}", folder / f"{other}.h5"
        with table.row(label, is_ferrys=False):
            if not find_spec(other):
                raise ModuleNotFoundError(f"{other} is not installed")
            timing = table.time(peer(other, name, "gpu_field_peers.py" if is_field else "peers.py"), output)
            if results:
                check(output, results[0])
            table.figure(label, timing)
            if GPU in seconds:
                table.ratio("ferry's speed over that", timing.seconds / seconds[GPU], at_least=target)
        output.unlink(missing_ok=True)
