"""Jobs, from files and from dicts."""

from __future__ import annotations

import glob
import html
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike, NDArray

from . import _core, _files
from ._array import Array, node_of
from ._errors import Error, printable
from ._evaluation import in_memory, program_for
from ._sources import lent
from ._tasks import FilePath, Flags, perform, words_for
from ._text import as_json

if TYPE_CHECKING:
    from typing_extensions import Unpack

Job = FilePath | Mapping[str, Any]
Params = Mapping[str, object] | None
COMMAND = (sys.executable, "-m", "ferry")


class Result(Mapping[str, NDArray[Any]]):
    """A job's outputs by name. One that has a file is read each time that it is asked for."""

    def __init__(self, task: _core.Task, names: Mapping[str, str] | None = None) -> None:
        self.report: dict[str, Any] = json.loads(task.json())
        """What `--report` writes."""
        self._outputs = {(names or {}).get(name, name): output for name, output in task.outputs().items()}

    def open(self, name: str) -> Array:
        """An output as a lazy array, for one that is too large to read."""
        from ._functions.creation import asarray
        from ._functions.elementwise import where

        output = self._output(name)
        if output.data is not None:
            return asarray(in_memory(output))
        if len(output.files) == 1:
            stored = _files.open(output.files[0], output.dataset, unpack=output.is_packed)
        else:
            stored = _files.open(list(map(glob.escape, output.files)), stack="image", unpack=output.is_packed)
        stored = stored.reshape(output.shape)
        return stored if output.mark is None else where(stored == output.mark, math.nan, stored)

    def _output(self, name: str) -> _core.Output:
        if name not in self._outputs:
            known = f"the outputs are {', '.join(self)}" if self else "a batch has no one result; use ferry.open"
            raise KeyError(f"there is no output '{name}'; {known}")
        return self._outputs[name]

    def __getitem__(self, name: str) -> NDArray[Any]:
        output = self._output(name)
        return self.open(name).compute() if output.data is None else in_memory(output)

    def __contains__(self, name: object) -> bool:
        return name in self._outputs

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __repr__(self) -> str:
        outputs = [f"{name}: {x.dtype} {tuple(x.shape)}" for name, x in self._outputs.items()]
        statuses = sorted({job["status"] for job in self.report["jobs"]})
        return f"<ferry.Result, {' and '.join(statuses)}: {', '.join(outputs) or 'a batch'}>"


class Plan(dict[str, Any]):
    """The fields that `ferry check --json` gives a job. It prints as `ferry check` does."""

    def __init__(self, fields: Mapping[str, Any], text: str) -> None:
        super().__init__(fields)
        self._text = printable(text)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


def _with_names(steps: Any, loans: ExitStack, comm: Any) -> Any:
    """The steps, with a name for each function that is given as itself."""
    if isinstance(steps, list | tuple):
        return [_with_names(step, loans, comm) for step in steps]
    if not isinstance(steps, Mapping):
        return steps
    if callable(steps.get("python")):
        return {**steps, "python": loans.enter_context(lent(steps["python"], comm))}
    return {**steps, "steps": _with_names(steps["steps"], loans, comm)} if "steps" in steps else steps


def _perform(
    command: str, job: Job, flags: Mapping[str, Any], params: Params, inputs: Mapping[str, ArrayLike] | None
) -> tuple[_core.Task, list[str]]:
    for name, data in (inputs or {}).items():
        if isinstance(data, Array):
            raise TypeError(f"the input '{name}' is lazy; save it to a file, or load it with np.asarray")
    if not isinstance(job, Mapping):
        return perform(command, os.fsdecode(job), None, flags, params, inputs)
    with ExitStack() as loans:
        return perform(command, "<job>", as_json(_with_names(job, loans, flags.get("comm"))), flags, params, inputs)


def run(
    job: Job, *, params: Params = None, inputs: Mapping[str, ArrayLike] | None = None, **flags: Unpack[Flags]
) -> Result:
    """Runs a job file, or the same as a dict. `inputs` stand for datasets, and outputs without a file stay in memory."""
    return Result(_perform("run", job, flags, params, inputs)[0])


def check(
    job: Job | Array | Sequence[Array],
    *,
    params: Params = None,
    inputs: Mapping[str, ArrayLike] | None = None,
    **flags: Any,
) -> Plan:
    """Compiles and plans a job, or the run that would compute a lazy array or a list of them.

    It takes the flags of `ferry check`, such as `arch` and `ranks`.
    """
    if isinstance(job, str | bytes | os.PathLike | Mapping):
        task, lines = _perform("check", job, flags, params, inputs)
    else:
        if params or inputs:
            raise TypeError("lazy arrays have no params and no inputs to give")
        arrays: Sequence[Any] = job if isinstance(job, list | tuple) else [job]
        program, names = program_for([node_of(x.data if hasattr(x, "coords") else x) for x in arrays])
        if not any(names):
            raise ValueError("there is nothing to plan, since no array has an element")
        task, lines = program.perform("check", flags)
    return Plan(json.loads(task.json())["jobs"][0], "\n".join(lines).rstrip().removeprefix("<job>: "))


def tune(job: Job, *, params: Params = None, **flags: Any) -> list[dict[str, Any]]:
    """Runs `ferry tune` with its flags, and gives each step's best variant as `--json` does."""
    variables = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(job, Mapping):
            variables["FERRY_KERNEL_PATH"] = f".:{variables.get('FERRY_KERNEL_PATH', '')}"
            text, job = as_json(job), Path(folder, "job.yaml")
            job.write_bytes(os.fsencode(text))
        words = [*COMMAND, "tune", "--json", *words_for(flags, params), "--", os.fsdecode(job)]
        with (
            tempfile.TemporaryFile() as found,
            subprocess.Popen(words, env=variables, stdout=found, stderr=subprocess.PIPE, errors="replace") as process,
        ):
            error: list[str] = []
            try:
                for line in process.stderr or ():
                    if error or ": error: " in line:
                        error.append(line)
                    else:
                        print(line, end="", flush=True)
            except BaseException:
                process.kill()
                raise
            if status := process.wait():
                raise Error("".join(error).rstrip() or f"ferry tune ended with status {status}", status)
            found.seek(0)
            steps: list[dict[str, Any]] = json.load(found)["steps"]
    return steps
