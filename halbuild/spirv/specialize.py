"""Fixing the values of specialisation constants."""

from collections.abc import Iterator, Mapping

from halbuild.errors import CompileError, suggest
from halbuild.model.layout import Dtype, dtype_bytes
from halbuild.spirv.binary import Binary, Instruction
from halbuild.spirv.constants import decode_scalar, encode_scalar
from halbuild.spirv.enums import Decoration, Op
from halbuild.spirv.reflect import Reflection

_SCALARS = frozenset(map(int, (Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse)))
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def specialize(reflection: Reflection, values: Mapping[str, str]) -> Binary:
    """Turn the constants that `values` names, by id or by name, into plain constants."""
    module = reflection.module
    spec_ids = module.decorated(Decoration.SpecId)
    texts = _by_spec_id(values, spec_ids, {module.name(id): n for id, n in spec_ids.items()})
    dtypes = {id: module.dtype(module.constants[id][1]) or "u32" for id in spec_ids}
    fixed = {
        id: _parse(texts[spec_id], dtypes[id], module.name(id) or str(spec_id))
        for id, spec_id in spec_ids.items()
        if spec_id in texts
    }
    if not fixed:
        return reflection.binary
    closed = {(id, Decoration.SpecId) for id in fixed}

    def rewritten() -> Iterator[Instruction]:
        for opcode, operands in reflection.binary.declarations:
            if opcode in _SCALARS and (id := operands[1]) in fixed:
                yield _constant(operands[0], id, dtypes[id], fixed[id])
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


def _by_spec_id(
    values: Mapping[str, str], spec_ids: Mapping[int, int], names: Mapping[str, int]
) -> dict[int, str]:
    known = {name: n for name, n in names.items() if name}
    known |= {str(n): n for n in sorted(spec_ids.values())}
    texts: dict[int, str] = {}
    for key, text in values.items():
        if key not in known:
            message = f"the kernel has no specialisation constant '{key}'"
            raise CompileError(message, hint=suggest(key, known), about="specialize")
        if texts.setdefault(known[key], text) != text:
            message = f"constant {known[key]} is set to both {texts[known[key]]} and {text}"
            raise CompileError(message, about="specialize")
    return texts


def _parse(text: str, dtype: Dtype, name: str) -> int:
    try:
        if dtype == "bool":
            return _BOOLEANS[text.lower()]
        if dtype in ("f16", "f32", "f64"):
            return encode_scalar(float(text), dtype)
        if dtype.startswith(("i", "u")):
            return encode_scalar(int(text, 0), dtype)
    except (KeyError, ValueError, OverflowError):
        pass
    message = f"the specialisation constant '{name}' is of type {dtype} and cannot be '{text}'"
    raise CompileError(message, about="specialize")


def _constant(type_id: int, id: int, dtype: Dtype, bits: int) -> Instruction:
    if dtype == "bool":
        return Op.ConstantTrue if bits else Op.ConstantFalse, (type_id, id)
    if dtype.startswith("i"):  # narrow signed literals are sign-extended to a word
        bits = int(decode_scalar(bits, dtype))
    words = (bits >> shift & 0xFFFFFFFF for shift in range(0, 8 * dtype_bytes(dtype), 32))
    return Op.Constant, (type_id, id, *words)
