"""The operating systems that `llvm-cpu` builds for, and the triples that name them."""

import re
from dataclasses import dataclass
from typing import Literal

from halbuild.errors import SpecError

ObjectFormat = Literal["ELF", "COFF", "Mach-O"]


@dataclass(frozen=True)
class System:
    name: str
    spellings: str
    """A pattern for what users may write after a triple's architecture."""
    suffix: str
    """What LLVM is given there. Kernels import nothing, so one library serves every C library
    and every later version of a system."""
    object_format: ObjectFormat
    architectures: tuple[str, ...] = ("x86_64", "aarch64")

    def triple(self, architecture: str) -> str:
        return f"{architecture}-{self.suffix}"

    @property
    def requires(self) -> tuple[str, ...]:
        """A variant requires its system by name, so that no runtime on Linux chooses it."""
        return () if self is LINUX else (self.name,)


LINUX = System(
    "linux",
    r"(\w+-)?linux(-gnu|-musl)?",
    "unknown-linux-gnu",
    "ELF",
    ("x86_64", "aarch64", "riscv64"),
)
# The triple alone keeps LLVM off x18, which every system below reserves.
ANDROID = System("android", r"(\w+-)?linux-android\d*", "unknown-linux-android", "ELF")
SYSTEMS = (
    LINUX,
    ANDROID,
    System("macos", r"apple-(darwin|macosx?)[\d.]*", "apple-macos11.0", "Mach-O"),
    System("ios", r"apple-ios[\d.]*", "apple-ios13.0", "Mach-O", ("aarch64",)),
    System("ios-simulator", r"apple-ios[\d.]*-simulator", "apple-ios14.0-simulator", "Mach-O"),
    # For MinGW, LLVM would add linker directives that Microsoft's linker warns of.
    System("windows", r"(\w+-)?(windows(-gnu|-msvc)?|mingw32)", "pc-windows-msvc", "COFF"),
)


def architecture_of(triple: str) -> str:
    name = triple.partition("-")[0]
    return {"arm64": "aarch64", "amd64": "x86_64"}.get(name, name)


def system_of(triple: str) -> System:
    architecture, rest = architecture_of(triple), triple.partition("-")[2]
    for system in SYSTEMS:
        if re.fullmatch(system.spellings, rest, re.ASCII):
            if architecture in system.architectures:
                return system
            message = (
                f"llvm-cpu builds for {system.name} only on {' and '.join(system.architectures)}"
            )
            raise SpecError(message, about="triple")
    endings = "linux-gnu, linux-android, apple-macos, apple-ios, apple-ios-simulator or windows"
    raise SpecError(
        f"llvm-cpu does not know the system of '{triple}'",
        hint=f"after '{architecture}-', write {endings}",
        about="triple",
    )
