"""Linking objects with lld."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from halbuild.errors import CompileError
from halbuild.toolchain.tools import LLD

Flavor = Literal["gnu", "link", "darwin"]
"""lld's names for its linkers of ELF, COFF and Mach-O."""


def link(objects: Mapping[str, bytes], flags: Sequence[str], flavor: Flavor = "gnu") -> bytes:
    """`objects` has the inputs in order, by plain file names, which appear in errors."""
    own = ["/threads:1", "/out:output"] if flavor == "link" else ["--threads=1", "-o", "output"]
    with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
        for name, code in objects.items():
            Path(scratch, name).write_bytes(code)
        # Thousands of names would not fit on a command line.
        arguments = [*flags, *(f"./{name}" for name in objects)]
        Path(scratch, "arguments").write_text("".join(f'"{each}"\n' for each in arguments), "utf-8")
        # ELF is the default of `ld.lld`, and a toolchain may have another ELF linker by that name.
        chosen = ["-flavor", flavor] if flavor != "gnu" else []
        command = [str(*LLD.files()), *chosen, *own, "@arguments"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, errors="replace")
        if done.returncode or not Path(scratch, "output").exists():
            log = re.sub(r"ld\.lld: error: |\./", "", done.stderr).strip()
            raise CompileError(f"cannot link: {log or 'lld wrote nothing'}")
        return Path(scratch, "output").read_bytes()
