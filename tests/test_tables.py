"""The tables that are generated from Khronos's registries."""

import pytest

from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary
from halbuild.spirv.grammar import name_of, names_of, with_implied
from halbuild.toolchain import spirv_tools
from scripts.tables import generated
from scripts.tables.spirv import NEWER


def test_the_committed_tables_are_what_the_script_generates():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == []


@pytest.mark.parametrize(
    ("kind", "template", "names"),
    [
        ("Capability", "OpCapability {}", None),
        ("BuiltIn", "OpDecorate %1 BuiltIn {}", None),
        ("StorageClass", "OpTypeForwardPointer %1 {}", None),
        ("Decoration", "OpDecorate %1 {}", NEWER["Decoration"]),
        ("ExecutionMode", "OpExecutionMode %1 {}", NEWER["ExecutionMode"]),
    ],
)
def test_the_names_agree_with_the_assembler(kind, template, names):
    names = list(names or names_of(kind).values())
    text = "\n".join(map(template.format, names)).encode()
    assembled = Binary.parse(spirv_tools.assemble(text, "table", Dialect(spirv=(1, 6))))
    assert [name_of(kind, operands[-1]) for _, operands in assembled.declarations] == names


def test_any_number_has_a_name():
    assert name_of("Op", 5056) == "OpReadClockKHR"
    assert name_of("MemoryAccess", 4) == "Nontemporal"
    assert name_of("GLSL.std.450", 47) == "IMix"
    assert name_of("SPV_AMD_gcn_shader", 3) == "TimeAMD"
    assert (name_of("Op", 65000), name_of("Made.Up", 1)) == ("opcode 65000", "Made.Up 1")


def test_a_capability_implies_others_at_any_depth():
    expected = {"ImageBuffer", "SampledBuffer", "ShaderNonUniform"}
    assert expected < with_implied(["StorageTexelBufferArrayNonUniformIndexing"])
