"""A program that a spec names."""

import os

from msgspec import Struct

from halbuild.model.tool import Identity


class Program(Struct, frozen=True):
    typed: str
    """A path from the spec's folder, or a name to look for in `PATH`."""
    root: str

    @property
    def name(self) -> str:
        return f"program {self.typed}"

    def identity(self) -> Identity:
        """Its file, and every place where a new one would be found first."""
        files = []
        for folder in [""] if os.path.dirname(self.typed) else os.get_exec_path():
            files.append(path := os.path.join(self.root, folder, self.typed))
            if os.path.isfile(path) and os.access(path, os.X_OK):
                break
        return Identity(files=tuple(files))

    def installed(self) -> bool:
        return True

    def install(self) -> None:
        pass
