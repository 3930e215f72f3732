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
    """Turn the constants that `values` names, by id or by name, into plain constants.

    `layout(local_size_x_id = 0)` beside `layout(constant_id = 0) const uint N = 64` makes two
    constants with one id, whose defaults are 1 and 64. Unless the host sets that id, the kernel is
    silently wrong. So an open constant without a name takes the default of its named twin.
    """
    module, constants = reflection.module, reflection.constants
    spec_ids = module.decorated(Decoration.SpecId)
    named = {spec_id: id for id, spec_id in spec_ids.items() if module.name(id)}
    texts = _by_spec_id(values, spec_ids, {module.name(id): n for id, n in spec_ids.items()})

    dtypes = {id: module.dtype(module.constants[id][1]) or "u32" for id in spec_ids}
    fixed = {
        id: _parse(texts[spec_id], dtypes[id], module.name(id) or str(spec_id))
        for id, spec_id in spec_ids.items()
        if spec_id in texts
    }
    adopted = {
        id: constants.scalar(named[spec_id])
        for id, spec_id in spec_ids.items()
        if spec_id in named and not module.name(id)
        if constants.scalar(id) != constants.scalar(named[spec_id])
    }
    if not (changed := adopted | fixed):
        return reflection.binary
    closed = {(id, Decoration.SpecId) for id in fixed}

    def rewritten() -> Iterator[Instruction]:
        for opcode, operands in reflection.binary.declarations:
            if opcode in _SCALARS and (id := operands[1]) in changed:
                yield _constant(operands[0], id, dtypes[id], changed[id], fixed=id in fixed)
            elif opcode != Op.Decorate or operands[:2] not in closed:
                yield opcode, operands

    return reflection.binary.with_declarations(rewritten())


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


def _constant(type_id: int, id: int, dtype: Dtype, bits: int, *, fixed: bool) -> Instruction:
    prefix = "" if fixed else "Spec"
    if dtype == "bool":
        return Op[f"{prefix}Constant{bool(bits)}"], (type_id, id)
    if dtype.startswith("i"):  # narrow signed literals are sign-extended to a word
        bits = int(decode_scalar(bits, dtype))
    words = (bits >> shift & 0xFFFFFFFF for shift in range(0, 8 * dtype_bytes(dtype), 32))
    return Op[f"{prefix}Constant"], (type_id, id, *words)
