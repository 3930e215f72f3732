"""Fixing the values of specialisation constants."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from halbuild.errors import CompileError, suggest
from halbuild.spirv.binary import Binary, Instruction, Words
from halbuild.spirv.declarations import Declarations
from halbuild.spirv.enums import Decoration, Op
from halbuild.spirv.floats import FORMATS, MICROSCALING
from halbuild.spirv.reflect import Reflection

_SCALARS = frozenset(
    map(int, (Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse, Op.SpecConstantOp))
)
_IDS_BEFORE_LITERALS: dict[int, int] = {
    Op.CompositeExtract: 1,
    Op.CompositeInsert: 2,
    Op.VectorShuffle: 2,
}
_OPEN_OPCODES: dict[int, int] = {
    Op.Constant: Op.SpecConstant,
    Op.ConstantTrue: Op.SpecConstantTrue,
    Op.ConstantFalse: Op.SpecConstantFalse,
}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def specialize(reflection: Reflection, values: Mapping[str, str]) -> Binary:
    """Turn constants into plain ones. The keys of `values` are their SpecIds, in decimal.

    As in Vulkan, one that the module lacks is passed over: the optimiser drops those not in use.
    """
    return _with_constants(reflection, parsed_values(reflection.module, values))


def with_defaults(reflection: Reflection, values: Mapping[str, str]) -> Binary:
    """Like `specialize`, but the constants stay open. All that share an id get its default."""
    return _with_constants(reflection, parsed_values(reflection.module, values), stay_open=True)


def frozen(reflection: Reflection) -> Binary:
    """The module with every open constant fixed at its default."""
    ids = reflection.module.decorated(Decoration.SpecId)
    return _with_constants(reflection, {id: reflection.constants.literal(id) for id in ids})


def parsed_values(module: Declarations, values: Mapping[str, str]) -> dict[int, int]:
    """For each constant that has one of these SpecIds: an integer's value, or a float's bits."""
    return {
        id: _parse(module, id, text, module.name(id) or str(spec_id))
        for id, spec_id in module.decorated(Decoration.SpecId).items()
        if (text := values.get(str(spec_id))) is not None
    }


def open_constants(module: Declarations) -> set[int]:
    """The ids of the constants that a host can still set, and of those that follow from them."""
    ids = set(module.decorated(Decoration.SpecId))
    for id in module.constants:
        if not ids.isdisjoint(_operand_ids(module, id)):
            ids.add(id)
    return ids


def constants_behind(module: Declarations, constant: int) -> set[int]:
    """The ids of a constant and of all those from which it follows."""
    ids = {constant}
    for id in reversed(module.constants):
        if id in ids:
            ids.update(_operand_ids(module, id))
    return ids


def _operand_ids(module: Declarations, constant: int) -> Words:
    opcode, _, operands = module.constants[constant]
    if opcode == Op.SpecConstantOp:
        return operands[1 : 1 + _IDS_BEFORE_LITERALS.get(operands[0], len(operands))]
    return () if opcode in (Op.Constant, Op.SpecConstant) else operands


def folded(reflection: Reflection, *, at_defaults: bool) -> Binary:
    """The module with a plain constant for each integer and boolean that is settled.

    This is for the validator, which checks no layout, length or scope that any other constant
    gives. One that is 0 by default stays as it is, since unused code often has empty arrays.
    """
    module, numbers = reflection.module, {}
    unsettled = open_constants(module)
    for id, (opcode, type_id, _) in module.constants.items():
        is_whole = module.types.get(type_id, (0,))[0] in (Op.TypeInt, Op.TypeBool)
        if opcode in _SCALARS and is_whole and (at_defaults or id not in unsettled):
            with suppress(CompileError):  # Only a device knows the length of a cooperative matrix.
                number = reflection.constants.literal(id)
                if number or id not in unsettled:
                    numbers[id] = number
    return _with_constants(reflection, numbers)


def _with_constants(
    reflection: Reflection, fixed: Mapping[int, int], *, stay_open: bool = False
) -> Binary:
    """Replace scalar constants, by id, with plain ones: an integer's value, or a float's bits."""
    if not fixed:
        return reflection.binary
    closed = {(id, Decoration.SpecId) for id in fixed if not stay_open}

    def rewritten() -> Iterator[Instruction]:
        for opcode, operands in reflection.binary.declarations:
            if opcode in _SCALARS and (id := operands[1]) in fixed:
                plain, words = _constant(reflection.module, id, fixed[id])
                yield _OPEN_OPCODES[plain] if stay_open else plain, words
            elif opcode != Op.Decorate or operands[:2] not in closed:
                yield opcode, operands

    return reflection.binary.with_declarations(rewritten())


def with_one_default_per_id(binary: Binary) -> Binary:
    """Give a workgroup size the default of the named constant that has its id.

    `layout(local_size_x_id = 0)` beside `layout(constant_id = 0) const uint N = 64` makes two
    constants with one id, whose defaults are 1 and 64. Unless the host sets that id, the kernel is
    silently wrong. In a module without names, the one that is not 1 is taken for the named one.
    """
    decorate, name, constant = int(Op.Decorate), int(Op.Name), int(Op.SpecConstant)
    spec_ids, named, places = {}, set(), {}
    for index, (opcode, operands) in enumerate(binary.declarations):
        if opcode == decorate and operands[1] == Decoration.SpecId:
            spec_ids[operands[0]] = operands[2]
        elif opcode == name:
            named.add(operands[0])
        elif opcode == constant and len(operands) == 3:
            places[operands[1]] = index
    declarations = list(binary.declarations)
    defaults = {id: declarations[places[id]][1][2] for id in spec_ids if id in places}
    ranked = sorted(defaults, key=lambda id: (id in named, defaults[id] != 1))
    best = {spec_ids[id]: defaults[id] for id in ranked}
    changed = [id for id in defaults if id not in named and defaults[id] != best[spec_ids[id]]]
    for id in changed:
        opcode, operands = declarations[places[id]]
        declarations[places[id]] = opcode, (*operands[:2], best[spec_ids[id]])
    return binary.with_declarations(declarations) if changed else binary


def by_spec_id(module: Declarations, values: Mapping[str, str]) -> dict[str, str]:
    """For `specialize`, from a spec's values, whose keys are the module's SpecIds or names."""
    spec_ids = module.decorated(Decoration.SpecId)
    known = {name: str(n) for id, n in spec_ids.items() if (name := module.name(id))}
    known |= {str(n): str(n) for n in sorted(spec_ids.values())}
    texts: dict[str, str] = {}
    for key, text in values.items():
        if key not in known:
            message = f"the kernel has no specialisation constant '{key}'"
            raise CompileError(message, hint=suggest(key, known), about="specialize")
        if texts.setdefault(known[key], text) != text:
            message = f"constant {known[key]} is set to both {texts[known[key]]} and {text}"
            raise CompileError(message, about="specialize")
    return texts


def _parse(module: Declarations, id: int, text: str, name: str) -> int:
    type_id = module.constants[id][1]
    with suppress(KeyError, ValueError):
        match module.types[type_id]:
            case Op.TypeBool, _:
                return _BOOLEANS[text.lower()]
            case Op.TypeInt, (width, is_signed):
                least = -(is_signed << width - 1)
                if least <= (whole := int(text, 0)) < least + (1 << width):
                    return whole
            case Op.TypeFloat, operands if operands in MICROSCALING:
                if 0 <= (bits := int(text, 0)) < 1 << operands[0]:
                    return bits
            case Op.TypeFloat, operands:
                form, number = FORMATS[operands], float(text)
                rounded = form.decode(bits := form.encode(number))
                if math.isfinite(rounded) or rounded == number or math.isnan(number):
                    return bits
    dtype = module.dtype(type_id)
    message = f"the specialisation constant '{name}' is of type {dtype} and cannot be '{text}'"
    raise CompileError(message, about="specialize")


def _constant(module: Declarations, id: int, number: int) -> Instruction:
    type_id = module.constants[id][1]
    opcode, operands = module.types[type_id]
    if opcode == Op.TypeBool:
        return Op.ConstantTrue if number else Op.ConstantFalse, (type_id, id)
    # A negative number that is narrower than a word is sign-extended, as SPIR-V asks.
    words = (number >> shift & 0xFFFFFFFF for shift in range(0, operands[0], 32))
    return Op.Constant, (type_id, id, *words)
