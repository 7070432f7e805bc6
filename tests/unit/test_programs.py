"""sources/programs.py."""

import asyncio
import time
from pathlib import Path

import pytest

from addonctl.sources import programs
from addonctl.sources.fetch.git import tree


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


def test_a_commits_files_do_not_bring_back_a_scratch_folder_that_has_gone(tmp_path):
    files = {"base/deep/a.yaml": b"a"}
    tree.write(files, tmp_path)
    assert (tmp_path / "base/deep/a.yaml").read_bytes() == b"a"
    with pytest.raises(FileNotFoundError):
        tree.write(files, tmp_path / "gone")
    assert not (tmp_path / "gone").exists()
