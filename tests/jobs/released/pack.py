"""Writes a release's archive for test_released_formats.py. In tests/jobs: python -m released.pack BUILD NAME

BUILD is the release's build folder, with the stand-in driver. The archive has a folder KIND/DEVICE/CASE for each run.
"""

import argparse
import io
import json
import socket
import tarfile
import tempfile
from pathlib import Path

from released import tuning
from released.cases import CASES, JACOBI
from released.program import DEVICES, Program
from released.stopping import build_faults, stop_and_count


def write_runs(build, root, faults):
    def release(kind, device, name):
        folder = root / kind / device / name
        folder.mkdir(parents=True)
        return Program(folder, device, build=build)

    for device in DEVICES:
        for name, case in CASES.items():
            if device != "cpu" and not case.is_hdf5:
                continue
            stopped = release("stopped", device, name)
            case.write(stopped)
            stopped.text("counts.json", json.dumps(stop_and_count(stopped, faults, case.stop_when)))
            if not name.startswith("own_"):  # Those are large, and add nothing once they are finished.
                finished = release("finished", device, name)
                case.write(finished)
                finished.call("run", "job.yaml")
                case.check(finished)
        tuned = release("tuned", device, "twice")
        tuning.tune(tuned)
        tuning.rename_device(tuned.folder, tuning.processor(), tuning.THIS_PROCESSOR)


def pack(root, archive, private):
    # Like files lie together, which compresses better.
    paths = sorted(root.rglob("*"), key=lambda path: path.parts[::-1])
    with tarfile.open(archive, "w:xz", format=tarfile.USTAR_FORMAT, preset=9) as tar:
        for path in paths:
            member = tarfile.TarInfo(str(path.relative_to(root)))
            if path.is_dir() and not any(path.iterdir()):
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                tar.addfile(member)
            if path.is_dir() or path.name == JACOBI.name:
                continue
            content = path.read_bytes()
            found = [word for word in private if word.encode() in content]
            assert not found, f"{member.name} holds {found}"
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("name")
    arguments = parser.parse_args()
    archive = Path(__file__).with_name(f"{arguments.name}.tar.xz")
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary) / "runs"
        write_runs(arguments.build, root, build_faults(Path(temporary)))
        private = [temporary, str(arguments.build.parent), str(archive.parents[2]), tuning.processor()]
        # A short name turns up in compressed data by chance.
        pack(root, archive, [word for word in (*private, socket.gethostname()) if len(word) > 4])
    print(f"{archive}: {archive.stat().st_size} bytes")


if __name__ == "__main__":
    main()
