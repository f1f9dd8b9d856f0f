"""Stops a release's run at a chosen kind of checkpoint, and checks that another build finishes it."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

ONE_WORKER = ("--threads", 1, "--streams", 1)


def build_faults(folder):
    library = folder / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).parents[1] / "faults.c", "-o", library], check=True)
    return library


def fault(faults, how="", at=0):
    settings = {"LD_PRELOAD": str(faults), "FAULT_LOG": "calls", "FAULT_HOW": str(how), "FAULT_AT": str(at)}
    return settings | {"FERRY_CHECKPOINT_SECONDS": "0"}


def clear(program):
    for path in program.folder.iterdir():
        if path.name not in ("in.h5", "job.yaml", "jacobi.cu"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def last_checkpoint(program):
    journal = next(program.folder.glob("out.*.partial.journal"), None)
    lines = journal.read_text().splitlines() if journal else []
    return json.loads(lines[-1].split(" ", 1)[1]) if len(lines) > 1 else None


def stop(release, faults, when, how=signal.SIGUSR1, ranks=0):
    """Leaves work whose last checkpoint meets `when`, by a signal at a call on a file. It tries the middle first."""
    release.call("run", "job.yaml", *ONE_WORKER, env=fault(faults))
    calls = len((release.folder / "calls").read_text().splitlines())
    for at in sorted(range(1, calls, max(1, calls // 24)), key=lambda at: abs(at - calls // 2)):
        clear(release)
        env = fault(faults, int(how), at)
        ended = release.attempt("run", "job.yaml", "--report", "report.json", *ONE_WORKER, ranks=ranks, env=env)
        assert ended.returncode in (0, 75, -how), ended.stderr
        if (checkpoint := last_checkpoint(release)) and when(checkpoint):
            (release.folder / "calls").unlink()
            return
    raise AssertionError("the release never stopped at such a checkpoint")


def stop_and_count(release, faults, when):
    """As `stop`. It gives what the release itself reports on resuming that work."""
    stop(release, faults, when)
    (release.folder / "report.json").unlink()
    kept = release.folder.with_name(release.folder.name + ".kept")
    shutil.copytree(release.folder, kept)
    report = release.reported(*ONE_WORKER)
    shutil.rmtree(release.folder)
    kept.rename(release.folder)
    return {field: report[field] for field in ("tiles", "tiles_resumed", "bytes_read")}


def is_computed_again(today, case, *args, **options):
    """Finishes the work. Only a correction, or a plan that differs from the release's, gives its tiles up."""
    is_corrected = case.is_corrected(today)
    has_other_plan = (today.stored_header()["format"], today.device) in case.other_plans
    said = today.call("run", "job.yaml", "--report", "report.json", *args, **options).stdout
    is_again = "The old work stays on disk" in said
    assert ("another plan" in said) == has_other_plan, said
    assert ("ferry has corrected" in said) == (is_corrected and not has_other_plan), said
    assert is_again == (is_corrected or has_other_plan), said
    assert today.report()["status"] == "done"
    assert (today.report()["tiles_resumed"] == 0) == is_again
    case.check(today)
    return is_again


def check_resumes(today, case, counts):
    """It keeps every tile that the release would have kept, and does and reads no more than the release had left."""
    is_kept = not is_computed_again(today, case, *ONE_WORKER)
    if is_kept:
        report = today.report()
        assert report["tiles_resumed"] == counts["tiles_resumed"]
        assert report["tiles"] <= counts["tiles"]
        for name in ("x", "copy"):  # The input, and what the final save reads, whose tiles no report counts.
            assert report["bytes_read"].get(name, 0) <= counts["bytes_read"].get(name, 0)
    assert today.reported(*ONE_WORKER)["status"] == "up-to-date"
    return is_kept


def check_finishes(today, case, **options):
    """With its usual workers, and so perhaps with other tiles for what is left."""
    is_computed_again(today, case, **options)
