"""The time of each family of operations on a stack of frames, by the devices' own clocks."""

import json
import math
from pathlib import Path

import data
from gpu_kernels import make_inputs
from gpu_table import Table
from measure import ferry
from spans import busy_seconds, of_stage

SIZES = {"ring": "w // 2", "bin": 256, "tap": 5, "kh": "h", "kw": "w // 2 + 1"}
FAMILIES = {
    "order": [
        "median(x, h, w, window=3)",
        "quantile(x, 0.9, frame)",
        "sort(x, w)",
        "argmax(x, w)",
    ],
    "totals": [
        "sum(x, h, w, by=int32(hypot(index(h) - h // 2, index(w) - w // 2)), into=ring)",
        "mean(x, frame, by=index(frame) % 12, into=month)",
        "histogram(x, range=(1, 2), into=bin)",
        "mean(x, w, window=31)",
        "mean(x, h, w, block=2, into=(hh, ww))",
        "cumsum(x, w)",
        "convolve(x, float32(1 + index(tap)), w)",
    ],
    "picking": [
        "interp(x, w=0.7 * index(w))",
        "compress(x, frame, h, w, where=x > 1.99, into=kept)",
        "x + float32(normal(frame, h, w, seed=1))",
        "abs(rfft(x - 1.5, (h, w), (kh, kw)))",
    ],
}


def write_job(folder: Path, formula: str) -> None:
    job = {
        "inputs": {"x": {"file": "in.h5", "dims": ["frame", "h", "w"]}},
        "sizes": SIZES,
        "outputs": {"z": {"file": "ferry.h5"}},
        "steps": [{"compute": f"z = {formula}"}],
    }
    (folder / "job.yaml").write_text(json.dumps(job))


def operations(family: str, table: Table) -> None:
    folder, shape = table.folder, [32, 1024, 1024] if table.is_real else [8, 32, 32]
    make_inputs(table, "f4", shape)
    for formula in FAMILIES[family]:
        print(f"  {formula} on float32 {shape}", flush=True)
        write_job(folder, formula)
        expected = folder / "cpu.h5"
        expected.unlink(missing_ok=True)
        for device in ("cpu", "cuda"):
            with table.row(f"  --device {device}"):
                seconds = busy_seconds(of_stage(table.trace(ferry("job.yaml", device=device)), "step"))
                if device == "cpu":
                    (folder / "ferry.h5").rename(expected)
                elif expected.exists():
                    data.check_agreement(folder / "ferry.h5", expected)
                table.figure(f"  --device {device}", f"{math.prod(shape) / seconds / 1e9:.2f} G elements/s")
        (folder / "ferry.h5").unlink(missing_ok=True)
