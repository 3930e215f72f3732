"""Linking ELF objects with lld."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from halbuild.errors import CompileError
from halbuild.toolchain.tools import LLD


def link(objects: Mapping[str, bytes], flags: Sequence[str]) -> bytes:
    """`objects` has the inputs in order, by plain file names, which appear in errors."""
    with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
        for name, code in objects.items():
            Path(scratch, name).write_bytes(code)
        # Thousands of names would not fit on a command line.
        Path(scratch, "inputs").write_text("".join(f"./{name}\n" for name in objects))
        command = [str(*LLD.files()), "--threads=1", *flags, "@inputs", "-o", "output"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        if done.returncode or not Path(scratch, "output").exists():
            log = done.stderr.replace("ld.lld: error: ", "").replace("./", "").strip()
            raise CompileError(f"cannot link: {log or 'lld wrote nothing'}")
        return Path(scratch, "output").read_bytes()
