"""A dump that a user has edited, on its way back into a build."""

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
    """From the spec's folder."""
    extension: str
    """That of the dump that it stands for."""
    text: str

    def error(self, message: str, *, hint: str = "") -> CompileError:
        return CompileError(message, Location(self.path), hint=hint)

    def lacks(self, kernel: str) -> CompileError:
        hint = "start from this variant's own dump, and leave the names of its kernels as they are"
        return self.error(f"the file does not define the kernel '{kernel}'", hint=hint)

    def with_own_symbols(self, interface: Interface) -> tuple[Self, Interface]:
        """For kernels whose names end in a hash of their code: the hash of the edited code.

        The old one would clash with an unedited twin's. Lines and columns stay as they are.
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
