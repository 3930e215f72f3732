"""The differential harness for SPIR-V assembly, which has the pointers that GLSL lacks.

A kernel is the body of `main`, after an optional part that ends in a line of `---`. In that part,
decorations, declarations and functions may stand in any order. `%u7` is the constant 7, and
`same(%x)` logs an integer or `same(%x?)` a boolean, as in kernels/harness.glsl.
"""

import re

from lowering.differential import INTEGER

INVOCATIONS, COUNT = 20, 60

_HEAD = f"""\
OpCapability Shader
OpCapability Int64
OpCapability VariablePointers
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" {{interface}}
OpExecutionMode %main LocalSize {INVOCATIONS} 1 1
{{names}}
OpDecorate %global_id BuiltIn GlobalInvocationId
OpDecorate %local_index BuiltIn LocalInvocationIndex
OpDecorate %Words ArrayStride 4
OpDecorate %Buffer Block
OpMemberDecorate %Buffer 0 Offset 0
OpDecorate %BufferWord ArrayStride 4
OpDecorate %words NonWritable
"""
_TYPES = """\
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%ulong = OpTypeInt 64 0
%uvec3 = OpTypeVector %uint 3
"""
_GLOBALS = """\
%Main = OpTypeFunction %void
%Words = OpTypeRuntimeArray %uint
%Buffer = OpTypeStruct %Words
%BufferBlock = OpTypePointer StorageBuffer %Buffer
%BufferWord = OpTypePointer StorageBuffer %uint
%SharedWord = OpTypePointer Workgroup %uint
%OwnWord = OpTypePointer Function %uint
%InputWord = OpTypePointer Input %uint
%InputVector = OpTypePointer Input %uvec3
%global_id = OpVariable %InputVector Input
%local_index = OpVariable %InputWord Input
%words = OpVariable %BufferBlock StorageBuffer
%log = OpVariable %BufferBlock StorageBuffer
%scratch = OpVariable %BufferBlock StorageBuffer
"""
_START = """\
%ids = OpLoad %uvec3 %global_id
%id = OpCompositeExtract %uint %ids 0
%local = OpLoad %uint %local_index
%input_at = OpAccessChain %BufferWord %words %u0 %id
%input = OpLoad %uint %input_at
"""


def assembly(kernel):
    before, _, body = kernel.rpartition("---\n")
    declared, mark, functions = before.partition("; functions\n")
    lines = declared.splitlines()
    first = [line for line in lines if re.match("OpCapability|OpExtension", line)]
    decorations = [line for line in lines if re.match("Op(Member)?Decorate", line)]
    for ordinal, name in enumerate(("words", "log", "scratch")):
        decorations += (
            f"OpDecorate %{name} DescriptorSet 0",
            f"OpDecorate %{name} Binding {ordinal}",
        )
    declared = "\n".join([_GLOBALS, *(line for line in lines if line.startswith("%"))])
    variables = re.findall(r"%(\w+) = Op(?:Untyped)?Variable", declared)
    own = [line for line in body.splitlines() if "= OpVariable" in line]
    head = _HEAD.format(
        interface=" ".join(f"%{name}" for name in variables),
        names="\n".join(f'OpName %{name} "{name}"' for name in variables),
    )
    capabilities, memory_model, rest = head.partition("OpMemoryModel")
    if "PhysicalStorageBuffer" in declared:
        rest = rest.replace("Logical", "PhysicalStorageBuffer64")
    parts = [
        *(capabilities, *first, memory_model + rest, *decorations, _TYPES, "; constants"),
        *(declared, mark, functions, "%main = OpFunction %void None %Main", "%entry = OpLabel"),
        *(*own, _START, *(line for line in body.splitlines() if line not in own)),
        *("OpReturn", "OpFunctionEnd\n"),
    ]
    # Assembly has no use for line ends, so nothing that is added from here on moves a line.
    lines, entries = "\n".join(parts).splitlines(), iter(range(255))
    text = "\n".join(
        _logged(line, number, next(entries)) if line.startswith("same(") else line
        for number, line in enumerate(lines, 1)
    )
    numbers = sorted(set(re.findall(r"%u(\d+)\b", text)))
    return text.replace("; constants", " ".join(f"%u{n} = OpConstant %uint {n}" for n in numbers))


def _logged(line, number, entry):
    value, is_boolean = re.fullmatch(r"same\((%\w+)(\??)\)", line).groups()
    words = [f"%flag{entry} = OpSelect %uint {value} %u1 %u0"] if is_boolean else []
    stored = f"%u{number << 8 | INTEGER}", f"%flag{entry}" if is_boolean else value
    for row, word in enumerate(stored, 2 * entry):
        words += (
            f"%row{row} = OpIAdd %uint %id %u{row * COUNT}",
            f"%cell{row} = OpAccessChain %BufferWord %log %u0 %row{row}",
            f"OpStore %cell{row} {word}",
        )
    return " ".join([*words, ";", line])
