"""sources/programs.py."""

import asyncio
import time
from pathlib import Path

import pytest

from addonctl.sources import programs


@pytest.mark.parametrize("turns", range(1, 8))
async def test_a_cancellation_ends_a_programs_children_however_early_it_comes(turns):
    running = asyncio.create_task(programs.run(Path("/bin/sh"), ["-c", "sleep 60; true"]))
    for _ in range(turns):
        await asyncio.sleep(0)
    # With the loop held, the shell starts its child.
    time.sleep(0.05)
    running.cancel()
    await asyncio.wait([running], timeout=20)
    assert running.cancelled()
