"""The changes to Slang's SPIR-V that make it what the later stages take from any compiler."""

import posixpath
from collections.abc import Iterator, Mapping
from itertools import chain, count

from halbuild.errors import CompileError
from halbuild.spirv.binary import Binary, Instruction, decode_string, encode_string
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import BuiltIn, Decoration, ExecutionMode, Op, StorageClass
from halbuild.spirv.usage import variable_usage

_BOUND = slice(12, 16)  # of the ids, in the header
_PARAMETERS = "entryPointParams."
_TARGET_OPERAND: dict[int, int] = {Op.Name: 0, Op.Decorate: 0, Op.Variable: 1}
_SOURCE_SLANG = 11
_CHARACTERS = 60_000
"""Of UTF-8, this many fit into one instruction."""


def with_one_push_block(binary: Binary) -> Binary:
    """Without the blocks of push constants that were preserved beside an entry point's own."""
    module = Declarations(binary)
    blocks = {id for id, v in module.variables.items() if v.storage == StorageClass.PushConstant}
    if len(blocks) < 2:
        return binary
    used = {e.function: variable_usage(binary, module, e.function).used for e in module.entries}
    for entry in module.entries:
        if len(own := blocks & used[entry.function]) > 1:
            names = " and ".join(sorted(f"'{module.name(id)}'" for id in own))
            raise CompileError(
                f"'{entry.name}' uses the push constants {names}, and a kernel can have one block",
                hint="an entry point's `uniform` parameters are a block too; put all in one",
                about="source",
            )
    unused, kept = blocks.difference(*used.values()), []
    for opcode, operands in binary.declarations:
        if opcode == Op.EntryPoint:
            start, others = 2 + decode_string(operands[2:])[1], blocks - used[operands[1]]
            kept.append(
                (opcode, (*operands[:start], *(v for v in operands[start:] if v not in others)))
            )
        elif opcode not in _TARGET_OPERAND or operands[_TARGET_OPERAND[opcode]] not in unused:
            kept.append((opcode, operands))
    return binary.with_declarations(kept)


def with_users_names(binary: Binary) -> Binary:
    """Without the prefix of an entry point's resources, and the name of a buffer's one member."""
    kept: list[Instruction] = []
    for opcode, operands in binary.declarations:
        if opcode == Op.Name and (name := decode_string(operands[1:])[0]).startswith(_PARAMETERS):
            kept.append((opcode, (operands[0], *encode_string(name.removeprefix(_PARAMETERS)))))
        elif opcode != Op.MemberName or decode_string(operands[2:])[0] != "__member0":
            kept.append((opcode, operands))
    return binary.with_declarations(kept)


def with_size_as_built_in(binary: Binary) -> Binary:
    """Slang gives an open workgroup size as LocalSizeId, which Vulkan has only from 1.3.

    The older way, the WorkgroupSize built-in, holds for a whole module.
    """
    module = Declarations(binary)
    function = module.entries[0].function
    if all(mode != ExecutionMode.LocalSizeId for _, mode in module.modes):
        return binary
    ids = module.modes.get((function, ExecutionMode.LocalSizeId), ())
    is_open = {id: module.constants[id][0] != Op.Constant for id in ids}
    types = {module.constants[id][1] for id in ids if is_open[id]}
    if len(module.entries) > 1 or len(types) != 1:
        raise CompileError(
            "before Vulkan 1.3, a specialisation constant can be in `numthreads` only if the "
            "executable has one entry point, and all such constants have one type",
            hint="give each entry point an executable, or the target `env: vulkan1.3`",
            about="source",
        )
    (scalar,) = types
    fresh = count(int.from_bytes(binary.header[_BOUND], "little"))
    parts = {id: id if is_open[id] else next(fresh) for id in is_open}
    added: list[Instruction] = [
        (Op.Constant, (scalar, part, *module.constants[id][2]))
        for id, part in parts.items()
        if part != id
    ]
    vectors = (id for id, type_ in module.types.items() if type_ == (Op.TypeVector, (scalar, 3)))
    if not (vector := next(vectors, 0)):
        added.append((Op.TypeVector, (vector := next(fresh), scalar, 3)))
    added.append(
        (Op.SpecConstantComposite, (vector, size := next(fresh), *map(parts.__getitem__, ids)))
    )
    declarations = [
        (Op.ExecutionMode, (function, ExecutionMode.LocalSize, 1, 1, 1))
        if opcode == Op.ExecutionModeId and operands[1] == ExecutionMode.LocalSizeId
        else (opcode, operands)
        for opcode, operands in binary.declarations
    ]
    first = next(i for i, (opcode, _) in enumerate(declarations) if opcode == Op.Decorate)
    declarations.insert(first, (Op.Decorate, (size, Decoration.BuiltIn, BuiltIn.WorkgroupSize)))
    header = bytearray(binary.header)
    header[_BOUND] = next(fresh).to_bytes(4, "little")
    return Binary(bytes(header), (*declarations, *added), binary.bodies)


def with_texts(binary: Binary, texts: Mapping[str, str]) -> Binary:
    """Slang itself embeds them only along with debug information that needs a device extension."""
    declarations = binary.declarations
    strings = [i for i, (opcode, _) in enumerate(declarations) if opcode == Op.String]
    files = {decode_string(declarations[i][1][1:])[0]: declarations[i][1][0] for i in strings}
    ids = {posixpath.normpath(path): id for path, id in files.items()}
    used = {ids.get(posixpath.normpath(path)): text for path, text in texts.items()}
    sources = (_source(id, text) for id, text in used.items() if id)
    end = max(strings, default=0) + 1
    return binary.with_declarations(chain(declarations[:end], *sources, declarations[end:]))


def _source(file: int, text: str) -> Iterator[Instruction]:
    yield Op.Source, (_SOURCE_SLANG, 1, file, *encode_string(text[:_CHARACTERS]))
    for start in range(_CHARACTERS, len(text), _CHARACTERS):
        yield Op.SourceContinued, encode_string(text[start : start + _CHARACTERS])
