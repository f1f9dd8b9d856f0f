"""Runs the ferry of any build folder, with that build's own stand-in driver."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import pytest

from conftest import BUILD, ENVIRONMENT, MPIRUN, Ferry

DEVICES = ("cpu", "standin")


def environment(build, device):
    variables = os.environ | ENVIRONMENT | {"FERRY_FFT": "kiss"}  # A library's rounding is its own.
    if build != BUILD:
        variables["FERRY_CACHE_DIR"] = str(BUILD / "tests/cache-of-releases")
    if device == "standin":
        standin = build / "tests/standin"
        if not (standin / "libcuda.so.1").exists():
            pytest.skip("ferry was built without the CUDA Toolkit")
        variables["LD_LIBRARY_PATH"] = f"{standin}:{variables.get('LD_LIBRARY_PATH', '')}"
    return variables


@dataclass
class Program(Ferry):
    build: Path = field(default=BUILD, kw_only=True)

    def start(self, command, *args, ranks=0, env=None):
        has_device = command in ("run", "check", "verify", "tune", "devices")
        device = ["--device", "cpu" if self.device == "cpu" else "cuda"] if has_device else []
        launcher = [*MPIRUN, "-n", ranks] if ranks else []
        words = [str(word) for word in (*launcher, self.build / "ferry", command, *args, *device)]
        variables = environment(self.build, self.device) | (env or {})
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, cwd=self.folder, env=variables, text=True, **pipes)

    def attempt(self, *args, **options):
        """As `call`, with any exit status."""
        process = self.start(*args, **options)
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.terminate()
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def reported(self, *args, job="job.yaml", **options):
        """Runs the job, and gives its report."""
        self.call("run", job, "--report", "report.json", *args, **options)
        return self.report()

    def accepts(self, *args, job="job.yaml", is_corrected=False, **options):
        """Runs a job over a release's files. False if it refuses them because the job's result was corrected."""
        ended = self.attempt("run", job, "--report", "report.json", *args, **options)
        if is_corrected:
            assert ended.returncode == 2 and "ferry has corrected" in ended.stderr, ended.stderr
            return False
        assert ended.returncode == 0, ended.stderr
        return True

    def stored_header(self):
        """Of the journal here, if there is one."""
        journal = next(self.folder.glob("out.*.partial.journal"), None)
        return journal and json.loads(journal.read_text().splitlines()[0].split(" ", 1)[1])

    def stored_corrections(self):
        """How many the ferry had that left its work or its output here."""
        if header := self.stored_header():
            return header.get("corrections", 0)
        with h5py.File(self.folder / "out.h5") as file:
            return file.attrs.get("ferry_corrections", 0)

    def tuned_values(self, name="out.h5"):
        with h5py.File(self.folder / name) as file:
            return [kernel["values"] for kernel in json.loads(file.attrs["ferry_kernels"]) if "values" in kernel]
