"""Changes one instruction of a module at random. Many of the results are still valid."""

import struct
from collections import defaultdict

from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Op
from halbuild.spirv.grammar import names_of

EDGES = (0, 1, 2, 3, 5, 8, 16, 64, 70_000, 2**31 - 1, 2**31, 2**32 - 1)
FLOATS = ((16,), (32,), (64,), (16, 0), (8, 4214), (8, 4215))


def mutated(code, rng):
    binary = Binary.parse(code)
    declarations, body = list(binary.declarations), list(binary.body_instructions())
    kind = rng.choice(_MUTATIONS)
    kind(declarations, body, rng)
    words = [w for op, rest in declarations + body for w in ((len(rest) + 1) << 16 | op, *rest)]
    return binary.header + struct.pack(f"<{len(words)}I", *words)


def _set(instructions, index, position, word):
    opcode, operands = instructions[index]
    instructions[index] = opcode, (*operands[:position], word, *operands[position + 1 :])


def _pick(instructions, rng, wanted):
    return rng.choice([n for n, each in enumerate(instructions) if wanted(*each)] or [0])


def _neighbouring_opcode(declarations, body, rng):
    index = _pick(body, rng, lambda opcode, _: opcode > Op.ArrayLength)
    opcode, operands = body[index]
    if opcode != Op.ExtInst and rng.random() < 0.7:
        body[index] = opcode + rng.randint(-8, 8), operands
    elif len(operands) > 2:
        library = next((o[0] for op, o in declarations if op == Op.ExtInstImport), 0)
        arguments = operands[4 if opcode == Op.ExtInst else 2 :]
        body[index] = Op.ExtInst, (*operands[:2], library, rng.randint(1, 81), *arguments)


def _other_operand(declarations, body, rng):
    """The new operand comes from an earlier instruction, often of the same type."""
    index = _pick(body, rng, lambda opcode, operands: operands and opcode != Op.Line)
    position = rng.randrange(len(body[index][1]))
    earlier = [o for _, o in declarations + body[:index] if len(o) > 1]
    by_type = defaultdict(list)
    for operands in earlier:
        by_type[operands[0]].append(operands[1])
    alike = [ids for ids in by_type.values() if body[index][1][position] in ids]
    choices = rng.choice(alike) if alike and rng.random() < 0.6 else rng.choice(earlier)[:2]
    _set(body, index, position, rng.choice(choices))


def _other_literal(declarations, body, rng):
    kinds = (Op.Constant, Op.SpecConstant, Op.Decorate, Op.MemberDecorate, Op.TypeVector)
    kind = rng.choice([*kinds, Op.ExecutionMode])
    index = _pick(declarations, rng, lambda opcode, _: opcode == kind)
    _set(declarations, index, len(declarations[index][1]) - 1, rng.choice(EDGES))


def _other_float(declarations, body, rng):
    index = _pick(declarations, rng, lambda opcode, _: opcode == Op.TypeFloat)
    declarations[index] = Op.TypeFloat, (declarations[index][1][0], *rng.choice(FLOATS))


def _other_constant(declarations, body, rng):
    index = _pick(declarations, rng, lambda op, _: Op.ConstantTrue <= op <= Op.SpecConstantOp)
    declarations[index] = rng.choice([Op.ConstantNull, Op.Undef]), declarations[index][1][:2]


def _undefined_result(declarations, body, rng):
    index = _pick(body, rng, lambda opcode, operands: len(operands) > 2 and opcode != Op.Line)
    body[index] = Op.Undef, body[index][1][:2]


def _new_decoration(declarations, body, rng):
    target = rng.choice([word for _, operands in body for word in operands[:2]])
    decoration = rng.choice([n for n in names_of("Decoration") if n < 5500])
    index = _pick(declarations, rng, lambda opcode, _: opcode == Op.Decorate)
    operands = (target, decoration, *[rng.choice(EDGES)] * rng.randrange(2))
    declarations.insert(index, (Op.Decorate, operands))


def _removal(declarations, body, rng):
    instructions = rng.choice([declarations, body])
    del instructions[rng.randrange(len(instructions))]


def _other_terminator(declarations, body, rng):
    index = _pick(body, rng, lambda opcode, _: Op.Branch <= opcode <= Op.Unreachable)
    label = rng.choice([operands for opcode, operands in body if opcode == Op.Label])
    body[index] = rng.choice([(Op.Unreachable, ()), (Op.Return, ()), *[(Op.Branch, label)] * 3])


_MUTATIONS = (
    *(_neighbouring_opcode, _other_operand, _other_terminator) * 2,
    *(_other_literal, _other_float, _other_constant, _undefined_result, _new_decoration, _removal),
)
