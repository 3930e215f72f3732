"""Debian's packages, for the programs that conda-forge lacks."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from halbuild.host import locks


def installed(program, *packages):
    """The path of a program. If it is missing, these packages are installed."""
    # apt-get fails at once if another process of the tests is running it.
    with Path(tempfile.gettempdir(), f"halbuild-tests-apt-{os.getuid()}.lock").open("wb") as lock:
        if not shutil.which(program) and locks.lock(lock) and not shutil.which(program):
            apt = [*["sudo", "--non-interactive"] * bool(os.getuid()), "apt-get", "--yes", "-qq"]
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*apt, "install", "--no-install-recommends", *packages], check=True)
    return shutil.which(program)
