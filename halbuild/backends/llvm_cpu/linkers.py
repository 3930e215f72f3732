"""Joins objects into shared and static libraries, in each system's object format.

A static library is made in two steps. `isolated` gives each global symbol of one bucket a prefix.
Hidden symbols still bind across a static link, so without it the bucket's `memcpy` would replace
the program's, and one target's AVX-512 `floorf` would serve all the others. Then `archive` joins
the results with the table that refers to them.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from halbuild.backends.llvm_cpu import archives, coff, elf, macho
from halbuild.backends.llvm_cpu.systems import ANDROID, architecture_of, system_of
from halbuild.errors import CompileError
from halbuild.model.library import DebugLevel
from halbuild.toolchain import lld

Objects = Mapping[str, bytes]
"""By names that will mean something in an error."""


@dataclass(frozen=True)
class Linker(ABC):
    triple: str
    shared_extension: ClassVar[str]
    isolated_extension: ClassVar[str]

    @abstractmethod
    def shared(
        self, objects: Objects, exports: Sequence[str], name: str, level: DebugLevel
    ) -> bytes:
        """A library that imports nothing, for a file of this name."""

    @abstractmethod
    def isolated(
        self,
        objects: Objects,
        exports: Sequence[str],
        prefix: str,
        names: Mapping[str, str],
        level: DebugLevel,
    ) -> bytes:
        """What the exports need of the objects. `names` renames symbols before the prefix does."""

    @abstractmethod
    def archive(self, isolated: Sequence[bytes], table: bytes, symbol: str) -> bytes:
        """`symbol` is the one that `table` defines."""


class ElfLinker(Linker):
    shared_extension, isolated_extension = "so", "o"
    _FLAGS = ("-shared", "-Bsymbolic", "--no-undefined", "--gc-sections", "-z", "noexecstack")
    _STRIP: ClassVar = {0: ("--strip-all",), 1: ("--strip-debug",)}

    def shared(
        self, objects: Objects, exports: Sequence[str], name: str, level: DebugLevel
    ) -> bytes:
        is_android = system_of(self.triple) is ANDROID
        flags = ["-z", "max-page-size=16384", f"--soname={name}"] if is_android else []
        return self.shared_with(objects, flags, level)

    def shared_with(self, objects: Objects, flags: Sequence[str], level: DebugLevel) -> bytes:
        return _link(objects, [*self._FLAGS, *flags, *self._STRIP.get(level, ())], "gnu")

    def isolated(
        self,
        objects: Objects,
        exports: Sequence[str],
        prefix: str,
        names: Mapping[str, str],
        level: DebugLevel,
    ) -> bytes:
        flags = ["--relocatable", "--gc-sections", *(f"--undefined={name}" for name in exports)]
        code = lld.link(objects, flags + ["--strip-debug"] * (level < 2))
        return elf.with_prefix(elf.with_names(code, names), prefix)

    def archive(self, isolated: Sequence[bytes], table: bytes, symbol: str) -> bytes:
        objects = {f"{n}.o": code for n, code in enumerate([*isolated, table])}
        return archives.gnu([lld.link(objects, ["--relocatable"])], {symbol: 0})


class _MemberLinker(Linker):
    """Only for ELF can lld join objects into one. Elsewhere each stays a member of the archive."""

    isolated_extension = "a"

    @abstractmethod
    def _symbols(self, code: bytes) -> Mapping[str, bool]: ...

    @abstractmethod
    def _with_names(self, code: bytes, names: Mapping[str, str]) -> bytes: ...

    @abstractmethod
    def _archive(self, members: Sequence[bytes], index: Mapping[str, int]) -> bytes: ...

    def isolated(
        self,
        objects: Objects,
        exports: Sequence[str],
        prefix: str,
        names: Mapping[str, str],
        level: DebugLevel,
    ) -> bytes:
        for name, code in objects.items():
            if code.startswith(archives.MAGIC):
                raise CompileError(
                    f"a static library for {system_of(self.triple).name} cannot take in the "
                    f"archive '{name.rpartition('.')[0].replace('$2e', '.')}'",
                    hint="list its members in `objects`",
                )
        members = list(objects.values())
        index = self._index(members)
        renamed = {name: prefix + names.get(name, name) for name in index}
        needed, pending = set(), [index[name] for name in exports]
        while pending:
            if (n := pending.pop()) not in needed:
                needed.add(n)
                pending += (index[name] for name in self._symbols(members[n]) if name in index)
        kept = [self._with_names(members[n], renamed) for n in sorted(needed)]
        return self._archive(kept, self._index(kept))

    def archive(self, isolated: Sequence[bytes], table: bytes, symbol: str) -> bytes:
        members = [table, *(code for each in isolated for code in archives.members_of(each))]
        return self._archive(members, self._index(members))

    def _index(self, members: Sequence[bytes]) -> dict[str, int]:
        """A symbol's last definition counts, so a prebuilt object's replaces a weak one of ours."""
        found = (self._symbols(code).items() for code in members)
        return {name: n for n, own in enumerate(found) for name, is_defined in own if is_defined}


class CoffLinker(_MemberLinker):
    shared_extension = "dll"
    _symbols, _with_names = staticmethod(coff.symbols), staticmethod(coff.with_names)
    _archive = staticmethod(archives.gnu)

    def shared(
        self, objects: Objects, exports: Sequence[str], name: str, level: DebugLevel
    ) -> bytes:
        flags = ["/dll", "/noentry", "/nodefaultlib", "/noimplib", "/timestamp:0", "/opt:ref"]
        flags += ["/debug:dwarf"] * (level >= 2)
        return _link(objects, [*flags, *(f"/export:{each}" for each in exports)], "link")


class MachOLinker(_MemberLinker):
    shared_extension = "dylib"
    _symbols, _with_names = staticmethod(macho.symbols), staticmethod(macho.with_names)

    def _archive(self, members: Sequence[bytes], index: Mapping[str, int]) -> bytes:
        return archives.bsd(members, {macho.PREFIX + name: n for name, n in index.items()})

    def shared(
        self, objects: Objects, exports: Sequence[str], name: str, level: DebugLevel
    ) -> bytes:
        system, architecture = system_of(self.triple), architecture_of(self.triple)
        architecture = architecture.replace("aarch64", "arm64")
        (version,) = re.findall(r"\d+\.\d+", system.suffix)
        # dyld refuses a library that does not name libSystem, so here is one with no symbols.
        stub = f"--- !tapi-tbd\ntbd-version: 4\ntargets: [{architecture}-{system.name}]\n"
        stub += "install-name: /usr/lib/libSystem.B.dylib\n...\n"
        flags = ["-dylib", "-arch", architecture, "-install_name", f"@rpath/{name}", "-dead_strip"]
        flags += ["-platform_version", system.name, version, version]
        # A library's debug information would be only the paths of objects that are gone.
        flags += ["-S"] if level else ["-S", "-x"]
        return _link({**objects, "libSystem.tbd": stub.encode()}, flags, "darwin")


def linker_for(triple: str) -> Linker:
    match system_of(triple).object_format:
        case "ELF":
            return ElfLinker(triple)
        case "COFF":
            return CoffLinker(triple)
        case "Mach-O":
            return MachOLinker(triple)


def _link(objects: Objects, flags: Sequence[str], flavor: lld.Flavor) -> bytes:
    try:
        return lld.link(objects, flags, flavor)
    except CompileError as error:
        (diagnostic,) = error.diagnostics
        if "undefined" not in diagnostic.message:
            raise
        hint = "CPU libraries link no libc or libm; define it in the kernel, or list its `objects`"
        raise CompileError(diagnostic.message, hint=hint) from None
