"""Installs conda packages. Run as `download.py CACHE PREFIX PIN...`, with the channel on its input.

A channel's URL may hold a password, and every user of a machine can see a command line.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def download(channel: str, cache: Path, prefix: Path, pins: list[str]) -> None:
    records = await rattler.solve(
        [channel],
        pins,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def main(cache: str, prefix: str, *pins: str) -> int:
    try:
        asyncio.run(download(sys.stdin.read(), Path(cache), Path(prefix), list(pins)))
    except Exception as error:  # rattler's exceptions share no base class.
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # This does not wait for rattler's threads.
