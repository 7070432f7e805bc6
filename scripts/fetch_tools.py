"""Install packages from conda-forge into a folder: fetch_tools.py FOLDER SPEC..."""

import asyncio
import os
import sys

import rattler


async def main(folder, *specs):
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The library's threads may still run, and must not meet an interpreter that is shutting down.
os._exit(0)
