"""LLVM's debug metadata for one kernel: its files, its lines, and the calls that were inlined.

LLVM makes DWARF of it for a CPU, and `.file` and `.loc` for PTX. It describes no variables, so it
keeps no value alive, and the machine code is the same without it.
"""

from enum import Enum

from halbuild.errors import Location
from halbuild.lowering.emit.strings import escaped
from halbuild.lowering.ir import InlinedFunction, SourceLine


class Emission(Enum):
    """What LLVM writes for the metadata."""

    DWARF = "FullDebug"
    # With DWARF, PTX would have `.target debug`, which ptxas refuses to optimise.
    DIRECTIVES = "DebugDirectivesOnly"


class DebugInfo:
    def __init__(self, definitions: list[str], begins: SourceLine, emission: Emission) -> None:
        """Each node is appended to the module's `definitions`, and is numbered by its place."""
        self._definitions, self._begins = definitions, begins
        self._nodes: dict[str, str] = {}
        self._locations: dict[SourceLine, str] = {}
        self._calls: dict[InlinedFunction, str] = {}
        # Debuggers do not know GLSL, and would parse no expression in a frame of that language.
        self._unit = self._node(
            f"distinct !DICompileUnit(language: DW_LANG_C99, file: {self._file(begins.path)}, "
            f'producer: "halbuild", isOptimized: true, emissionKind: {emission.value}, '
            "nameTableKind: None)"
        )
        dwarf = self._node('!{i32 7, !"Dwarf Version", i32 4}')
        metadata = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        definitions.append(f"!llvm.dbg.cu = !{{{self._unit}}}")
        definitions.append(f"!llvm.module.flags = !{{{dwarf}, {metadata}}}")
        self.kernel = self._subprogram(begins.function.name, begins.function.begins)
        """The node for the function's definition."""

    def location(self, where: SourceLine | None) -> str:
        """The node for an instruction."""
        where = where or self._begins
        if where not in self._locations:
            self._locations[where] = self._node(self._location(where))
        return self._locations[where]

    def _location(self, where: SourceLine) -> str:
        function = where.function
        scope = self._subprogram(function.name, function.begins)
        if where.path != function.begins.path:  # The function's body has an `#include`.
            file = self._file(where.path)
            scope = self._node(
                f"!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)"
            )
        if function.called_at is None:
            return f"!DILocation(line: {where.line}, scope: {scope})"
        if function not in self._calls:  # Two calls on one line need a node each.
            self._calls[function] = self._added(f"distinct {self._location(function.called_at)}")
        call = self._calls[function]
        return f"!DILocation(line: {where.line}, scope: {scope}, inlinedAt: {call})"

    def _subprogram(self, name: str, begins: Location) -> str:
        file, signature = self._file(begins.path), self._node("!DISubroutineType(types: !{})")
        return self._node(
            f"distinct !DISubprogram(name: {_name(name)}, scope: {file}, "
            f"file: {file}, line: {begins.line}, scopeLine: {begins.line}, type: {signature}, "
            f"spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, "
            f"unit: {self._unit})"
        )

    def _file(self, path: str) -> str:
        return self._node(f'!DIFile(filename: {_name(path)}, directory: "")')

    def _node(self, text: str) -> str:
        if text not in self._nodes:
            self._nodes[text] = self._added(text)
        return self._nodes[text]

    def _added(self, text: str) -> str:
        number = f"!{len(self._definitions)}"
        self._definitions.append(f"{number} = {text}")
        return number


def _name(text: str) -> str:
    """SPIR-V may leave a file or a function without a name, and LLVM needs one."""
    return f'"{escaped(text or "unnamed")}"'
