"""A dump that a user has edited, which `--substitute` puts back into a build."""

import re
from dataclasses import dataclass, replace
from typing import Self

from halbuild.backends.symbols import HASH_DIGITS
from halbuild.errors import CompileError, Location
from halbuild.model.action import digest_of
from halbuild.model.module import Interface


@dataclass(frozen=True)
class Edited:
    path: str
    """The path is relative to the spec's folder."""
    extension: str
    """The extension of the dump that the file replaces."""
    text: str

    def error(self, message: str, *, hint: str = "") -> CompileError:
        return CompileError(message, Location(self.path), hint=hint)

    def lacks(self, kernel: str) -> CompileError:
        hint = "start from this variant's own dump, and leave the names of its kernels as they are"
        return self.error(f"the file does not define the kernel '{kernel}'", hint=hint)

    def with_own_symbols(self, interface: Interface) -> tuple[Self, Interface]:
        """Replace the hash at the end of each kernel's name with that of the edited code.

        The old name would clash with an unedited copy's. Lines and columns stay as they are.
        """
        unique = digest_of(repr((self.text, interface)).encode())[:HASH_DIGITS]
        text, entry_points = self.text, []
        for entry in interface.entry_points:
            stem = entry.name[:-HASH_DIGITS]
            pattern = rf"(?<={re.escape(stem)})[0-9a-f]{{{HASH_DIGITS}}}"
            text, found = re.subn(pattern, unique, text)
            if not found:
                raise self.lacks(entry.name)
            entry_points.append(replace(entry, name=stem + unique))
        return replace(self, text=text), replace(interface, entry_points=tuple(entry_points))
