"""SPIR-V's names and numbers, from its machine-readable grammar."""

import json
import keyword
from collections.abc import Collection
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

NEWER = {
    "Op": {
        "BitcastExtractEXT": 4195,
        "BFloat16MulAddQCOM": 4505,
        "ImageGatherQCOM": 4545,
        "CooperativeMatrixGetCoordinateEXT": 5363,
    },
    "Capability": {
        "Float6EXT": 4228,
        "Float4EXT": 4229,
        "Float8UnsignedE8M0EXT": 4230,
        "MXInt8EXT": 4231,
        "BitcastExtractEXT": 4232,
        "BFloat16MulAddQCOM": 4504,
        "SubgroupSizeQCOM": 4506,
        "MultipleWaitQueuesQCOM": 4539,
        "ImageGatherLinearQCOM": 4543,
        "ImageGatherExtendedModesQCOM": 4544,
        "CooperativeMatrixConversionsEXT": 5429,
        "CooperativeMatrixGetCoordinateEXT": 5438,
        "CooperativeMatrixDecodeVectorNV": 5447,
    },
    "Decoration": {"CooperativeMatrixTransposeEXT": 5440},
    "ExecutionMode": {"SubgroupSizeHalfQCOM": 4507, "SubgroupSizeFullQCOM": 4508},
    "FPEncoding": {
        "Float6E2M3EXT": 4223,
        "Float6E3M2EXT": 4224,
        "Float4E2M1EXT": 4225,
        "Float8UnsignedE8M0EXT": 4226,
        "MXInt8EXT": 4227,
    },
}
"""What the pinned compilers know and the packaged grammar does not have yet."""

_GLSL = "GLSL.std.450"
_INSTRUCTION_SETS = {
    _GLSL: "glsl.std.450",
    "NonSemantic.DebugBreak": "nonsemantic.debugbreak",
    "NonSemantic.DebugPrintf": "nonsemantic.debugprintf",
    "NonSemantic.Shader.DebugInfo.100": "nonsemantic.shader.debuginfo.100",
    "SPV_AMD_gcn_shader": "spv-amd-gcn-shader",
    "SPV_AMD_shader_ballot": "spv-amd-shader-ballot",
    "SPV_AMD_shader_explicit_vertex_parameter": "spv-amd-shader-explicit-vertex-parameter",
    "SPV_AMD_shader_trinary_minmax": "spv-amd-shader-trinary-minmax",
}
"""The name that a module imports -> the middle of its grammar's file name."""

_CLASSES = (
    *("Op", "Decoration", "StorageClass", "ExecutionModel", "ExecutionMode", "BuiltIn", "Dim"),
    *("Scope", "GroupOperation", "MemorySemantics", "MemoryAccess", "ImageOperands", _GLSL),
)
"""The kinds that the code names, and so have a Python enum."""

_ONLY_NAMED = (
    *("Capability", "AddressingModel", "MemoryModel", "FPEncoding", "FPRoundingMode"),
    *("FPFastMathMode", "FunctionControl", "LoopControl", "SelectionControl"),
)

_OTHER_STAGES = ("Geometry", "Tessellation", "Mesh", "RayTracing", "ShaderInvocationReorder")
"""How the names of the capabilities start that no compute shader can use."""


class Grammar:
    def __init__(self, core_file: Path) -> None:
        core = json.loads(core_file.read_text())
        self._kinds: dict[str, list[Entry]] = {"Op": _instructions(core, "Op")}
        for kind in core["operand_kinds"]:
            if kind["kind"] in (*_CLASSES, *_ONLY_NAMED):
                self._kinds[kind["kind"]] = [
                    each | {"name": each["enumerant"], "number": int(str(each["value"]), 0)}
                    for each in kind["enumerants"]
                ]
        for name, middle in _INSTRUCTION_SETS.items():
            file = core_file.with_name(f"extinst.{middle}.grammar.json")
            self._kinds[name] = _instructions(json.loads(file.read_text()))
        for name, newer in NEWER.items():
            known = {each["number"] for each in self._kinds[name]}
            assert known.isdisjoint(newer.values()), f"the grammar has caught up on {name}"
            self._kinds[name] += ({"name": key, "number": value} for key, value in newer.items())

    def capability_names(self) -> dict[str, str]:
        """Each capability's name, and each of its aliases -> its name."""
        return {
            spelling: each["name"]
            for each in self._kinds["Capability"]
            for spelling in (each["name"], *each.get("aliases", ()))
        }

    def tables(self) -> dict[str, object]:
        return {
            "names": {
                kind: {each["number"]: each["name"] for each in sorted(entries, key=_number)}
                for kind, entries in self._kinds.items()
            },
            "implies": {
                each["name"]: each["capabilities"]
                for each in self._kinds["Capability"]
                if each.get("capabilities", ["Shader"]) != ["Shader"]
            },
        }

    def enums(self, allowed: Collection[str], notice: str) -> str:
        """An enum takes long to define, so each has only what the `allowed` capabilities enable."""
        names = self.capability_names()
        usable = {names[c] for c in allowed if c in names and not c.startswith(_OTHER_STAGES)}
        usable |= {"Groups", *(name for name in names.values() if name.endswith("VALVE"))}
        lines = [
            '"""The numbers that a Vulkan compute shader can hold, by SPIR-V\'s names for them.',
            f'\n`grammar.name_of` knows all other numbers too.\n\n{notice}\n"""',
            "\nfrom enum import IntEnum",
        ]
        for kind in _CLASSES:
            lines.append(f"\n\nclass {'Glsl' if kind == _GLSL else kind}(IntEnum):")
            for each in sorted(self._kinds[kind], key=_number):
                name, enablers = each["name"], each.get("capabilities", usable)
                is_name = name.isidentifier() and not keyword.iskeyword(name)
                if is_name and any(names[enabler] in usable for enabler in enablers):
                    lines.append(f"    {name} = {each['number']}")
        return "\n".join(lines) + "\n"


def _instructions(grammar: Entry, prefix: str = "") -> list[Entry]:
    return [
        each | {"name": each["opname"].removeprefix(prefix), "number": each["opcode"]}
        for each in grammar["instructions"]
    ]


def _number(entry: Entry) -> int:
    return int(entry["number"])
