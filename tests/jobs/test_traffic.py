"""What `check` says that a job will move is what the run counts, and what the stand-in driver sees."""

import json
import os

import pytest

from test_cuts import Draw
from traffic import measure

SEEDS = int(os.environ.get("FERRY_SEEDS", "12"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_kernels_move_what_was_planned(each, seed):
    draw = Draw([seed, each.device == "cpu", 1])
    each.data(x=draw.random.integers(0, 2**32, draw.shape, "u4"))
    measure(each, json.dumps(draw.job()), *draw.flags(), ranks=1 + seed % 3).assert_agreement()
