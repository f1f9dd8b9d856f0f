"""The two sides of each check, which scripts/check-release names: a release, and today's build."""

import os
from pathlib import Path

import pytest

from released.program import DEVICES, Program

SOURCE = Path(os.environ["FERRY_RELEASE"])
RELEASE = SOURCE / "build"

on_each_device = pytest.mark.parametrize("device", DEVICES)


def both_in(folder, device="cpu"):
    """The release and today's build, at work in one folder."""
    return Program(folder, device, build=RELEASE), Program(folder, device)
