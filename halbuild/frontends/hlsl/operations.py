"""The operators and intrinsics that glslang and DXC translate differently.

Most are respelled in the source. The rest are changed in glslang's output, where types are certain.
"""

import itertools
import struct
from collections.abc import Callable, Iterator, Mapping

from halbuild.frontends.hlsl.expressions import Expressions, integer_literal
from halbuild.frontends.hlsl.program import Declaration, ShaderProgram, ShaderType, is_name
from halbuild.spirv.binary import Binary, Instruction
from halbuild.spirv.enums import Glsl, GroupOperation, Op

_UNSIGNED_FROM = 1 << 31
_BITWISE = ("&", "|", "^", "&=", "|=", "^=", "==", "!=", "~")
_ATOMICS = ("Add", "And", "CompareExchange", "CompareStore", "Exchange", "Or", "Xor")
_TYPED_BY_BOTH = ("+", "-", "*", "/", "%", "<", ">", "<=", ">=", ":")
_SIZES = ("", 2, 3, 4)
# These helpers are overloaded, so that glslang tells a value's type where `expressions` cannot.
_STORE = " ".join(
    f"void halbuild_store(RWByteAddressBuffer b, uint at, {scalar}{n} v)"
    f"{{ b.Store{n}(at, {'asuint' if scalar == 'float' else f'uint{n}'}(v)); }}"
    for scalar in ("bool", "int", "uint", "float")
    for n in _SIZES
)
_TO_INT = " ".join(
    f"int{n} halbuild_int({scalar}{n} v) {{ return int{n}(v); }}"
    for scalar in ("int", "float", "double")
    for n in _SIZES
)
_PREFIX_OPERATIONS = frozenset(
    {Op.GroupNonUniformIAdd, Op.GroupNonUniformFAdd, Op.GroupNonUniformIMul, Op.GroupNonUniformFMul}
)


class Respelling:
    """Edits the code that the entry point reaches. Each rule takes the place of its token."""

    def __init__(self, program: ShaderProgram, *, must_short_circuit: bool = False) -> None:
        self._program = program
        self._must_short_circuit = must_short_circuit
        self._tokens = program.tokens
        self._helpers: dict[str, str] = {}
        self._strides: list[tuple[ShaderType, range, range]] = []
        operators: dict[str, Callable[[int], None]] = {
            **dict.fromkeys(["+=", "-=", "*=", "/=", "%="], self._compound_assignment),
            **dict.fromkeys(["<<", ">>", "<<=", ">>="], self._shift),
            **dict.fromkeys(["&&", "||", "?"], self._short_circuit),
            "*": self._product,
            "%": self._remainder,
            "[": self._index,
        }
        calls: dict[str, Callable[[int, list[range]], None]] = {
            **dict.fromkeys(["asfloat", "asint", "asuint", "fmod"], self._unfolded_call),
            **dict.fromkeys(["WaveGetLaneCount", "WaveGetLaneIndex"], self._lane_query),
            **dict.fromkeys(["Store", "Store2", "Store3", "Store4"], self._store),
            **dict.fromkeys(["Append", "Consume"], self._counter),
            **dict.fromkeys(["DecrementCounter", "IncrementCounter"], self._counter),
            **{f"Interlocked{name}": self._atomic for name in _ATOMICS},
            "GetDimensions": self._dimensions,
            "Load": lambda at, _: self._index(at + 1),
            "ldexp": self._ldexp,
            "mad": self._mad,
            "sign": self._sign,
            "sincos": self._sincos,
        }
        self._has_matrices = any(map(self._names_matrix, set(self._tokens.texts)))
        self._shift_mask = 63 if "uint64_t" in self._tokens.texts else 31
        self._has_spec_constants = "constant_id" in self._tokens.texts
        code: list[tuple[Declaration | None, range]] = [
            (None, program.initialiser(each)) for each in program.variables
        ]
        code += [(each, each.body) for each in program.reached if each.body]
        for function, span in code:
            self._in = Expressions(program, function)
            for at, text in enumerate(self._tokens.texts[span.start : span.stop], span.start):
                if text in operators:
                    operators[text](at)
                elif text in calls and self._tokens[at + 1] == "(":
                    if self._tokens[at - 1] == "." or not self._in.callees(at):
                        calls[text](at, self._tokens.items(self._tokens.inside(at + 1)))
                elif len(text) >= len("0x80000000") and text[0].isdigit():
                    self._large_literal(at)
        if self._helpers:
            self._tokens.wrap(self._tokens.all, " ".join(self._helpers.values()), "")

    def correct_strides(self, strides: Mapping[ShaderType, int]) -> bool:
        """`GetDimensions` gives glslang's stride for these types. Returns whether any call asks."""
        wrong = [each for each in self._strides if each[0] in strides]
        for type, call, stride in wrong:
            self._tokens.wrap(call, "(", f", {self._tokens.spelling(stride)} = {strides[type]})")
        return bool(wrong)

    def _names_matrix(self, text: str) -> bool:
        type = self._program.type_named(text)
        return text == "matrix" or bool(type and type.is_matrix)

    def _large_literal(self, at: int) -> None:
        """To glslang, 0xFFFFFFFF is -1 even beside a float. To DXC it is so only beside an int."""
        tokens, value = self._tokens, integer_literal(self._tokens[at]) or 0
        as_bits = tokens[at - 1] in (*_BITWISE, "-") or tokens[at + 1] in _BITWISE
        if value < _UNSIGNED_FROM or tokens[at][-1] in "uUlL" or as_bits:
            return
        others = [self._in.whole_left(at - 1)] if tokens[at - 1] in _TYPED_BY_BOTH else []
        others += [self._in.right(at + 1)] if tokens[at + 1] in _TYPED_BY_BOTH else []
        if not others and tokens[(opener := tokens.opener(at)) - 1] in ("clamp", "max", "min"):
            others = tokens.items(tokens.inside(opener))
        typed = (self._in.type(span) for span in others if any(is_name(tokens[n]) for n in span))
        if not any(type and type.name == "int" for type in typed):
            tokens.replace(at, f"{tokens[at]}u")

    def _compound_assignment(self, at: int) -> None:
        """glslang converts the right side first, so that `n *= 0.5` is `n *= 0`."""
        tokens, left, right = self._tokens, self._in.left(at), self._in.right(at)
        if tokens[at] == "*=":
            self._product(at)
        target = self._in.type(left)
        if target and target.name == "float":
            return
        if (value := self._in.type(right)) and value.is_integer:
            return
        if not self._in.effect(left) and not self._may_write(right, left.start):
            tokens.replace(at, f"= {tokens.spelling(left)} {tokens[at][0]}")
            tokens.wrap(right, "(", ")")
        elif target and value:
            message = f"glslang would round the right side of {tokens[at]} to an integer first"
            hint = f"write it as a = a {tokens[at][0]} b, with the side effect on a line before"
            raise tokens.error(at, message, hint)

    def _may_write(self, span: range, variable: int) -> bool:
        """Whether a call in the span may change a variable, which the respelling reads earlier."""
        if self._in.local(variable) or not self._in.effect(span):
            return False
        bodies = (each.body or range(0) for each in self._program.called_from([span], []))
        return any(self._tokens[at] == self._tokens[variable] for body in bodies for at in body)

    def _shift(self, at: int) -> None:
        """HLSL takes only the low bits of the count, where SPIR-V's result is undefined."""
        count = self._in.right(at)
        literal = integer_literal(self._tokens[count.start]) if len(count) == 1 else None
        if literal is None or literal > self._shift_mask:
            self._tokens.wrap(count, "((", f") & {self._shift_mask})")

    def _short_circuit(self, at: int) -> None:
        later = self._in.right(at)
        if effect := self._in.effect(later) or (
            self._must_short_circuit and self._in.hazard(later)
        ):
            operator = self._tokens[at].replace("?", "?:")
            raise self._tokens.error(
                effect,
                f"glslang evaluates every operand of {operator}, so this would always happen",
                "use an `if`, or move it to a statement of its own",
            )

    def _product(self, at: int) -> None:
        if not self._has_matrices:
            return
        tokens = self._tokens
        left, right = self._in.type(self._in.whole_left(at)), self._in.type(self._in.right(at))
        if left and right and left.shape and right.shape and (left.is_matrix or right.is_matrix):
            raise tokens.error(
                at,
                f"glslang takes {tokens[at]} for a matrix product, and DXC multiplies the elements",
                "write mul(a, b) for the one, or multiply row by row for the other: a[0] * b[0]",
            )

    def _remainder(self, at: int) -> None:
        """glslang folds `%` of two floats to the left one."""
        left, right = self._in.left(at), self._in.right(at)
        floats = (type and type.name == "float" for type in map(self._in.type, (left, right)))
        if self._in.is_constant(right) and self._in.is_constant(left) and any(floats):
            self._keep_unfolded(right)

    def _index(self, at: int) -> None:
        """glslang crashes on a specialisation constant as a structured buffer's index."""
        index = self._tokens.inside(at)
        if self._has_spec_constants and self._in.has_spec_constant(index):
            buffer = self._in.type(self._in.left(at)) if self._tokens[at] == "[" else None
            if "StructuredBuffer" in (buffer or self._in.receiver(at - 1)).name:
                self._keep_unfolded(index)

    def _unfolded_call(self, at: int, arguments: list[range]) -> None:
        """glslang folds `fmod` with the divisor's sign, and `asuint(1)` as if 1 were a float."""
        if arguments and all(map(self._in.is_constant, arguments)):
            type, name = self._in.type(arguments[0]), self._tokens[at]
            if name == "fmod" or not type or type.is_integer != (name == "asfloat"):
                self._keep_unfolded(arguments[0])

    def _keep_unfolded(self, span: range) -> None:
        """The comma operator never gives a constant."""
        self._tokens.wrap(span, "(0,", ")")

    def _lane_query(self, at: int, arguments: list[range]) -> None:
        """glslang declares the built-in in each scope that does not see it yet, and Vulkan allows
        only one. So the first call is made in the global scope."""
        name = self._tokens[at]
        if self._tokens.texts.count(name) > 1:
            self._helpers[name] = f"static uint halbuild_{name} = {name}();"

    def _sincos(self, at: int, arguments: list[range]) -> None:
        if arguments and (effect := self._in.effect(arguments[0])):
            message = "glslang evaluates the angle of sincos twice"
            raise self._tokens.error(effect, message, "put its value in a variable first")

    def _counter(self, at: int, arguments: list[range]) -> None:
        if "StructuredBuffer" in self._in.receiver(at).name and self._in.local(at - 2):
            message = "glslang loses the counter of a buffer that is passed to a function"
            raise self._tokens.error(at, message, f"call {self._tokens[at]} on the global buffer")

    def _atomic(self, at: int, arguments: list[range]) -> None:
        tokens = self._tokens
        if "ByteAddressBuffer" in self._in.receiver(at).name:
            for value in arguments[1 : 3 if "Compare" in tokens[at] else 2]:
                tokens.wrap(value, "uint(", ")")  # glslang does not convert it.
        if tokens[at] == "InterlockedCompareStore" and arguments:  # glslang emits nothing for it.
            self._helpers["discarded"] = "static uint halbuild_discarded;"
            tokens.replace(at, "InterlockedCompareExchange")
            tokens.wrap(tokens.inside(at + 1), "", ", halbuild_discarded")

    def _dimensions(self, at: int, arguments: list[range]) -> None:
        tokens, buffer = self._tokens, self._in.receiver(at)
        call = range(self._in.left(at - 1).start, tokens.after(at + 1))
        if "ByteAddressBuffer" in buffer.name and arguments:  # glslang counts words, not bytes.
            tokens.wrap(call, "(", f", {tokens.spelling(arguments[0])} *= 4)")
        elif "StructuredBuffer" in buffer.name and buffer.element and len(arguments) == 2:
            self._strides.append((buffer.element, call, arguments[1]))

    def _store(self, at: int, arguments: list[range]) -> None:
        """DXC's `Store` writes the bits of any scalar or vector, and glslang's converts it to one
        `uint`. glslang's `Store2` to `Store4` evaluate the value once for each word."""
        if "ByteAddressBuffer" not in self._in.receiver(at).name or len(arguments) != 2:
            return
        tokens, value = self._tokens, arguments[1]
        if size := tokens[at].removeprefix("Store"):
            if not self._in.effect(value):
                return
            tokens.wrap(value, f"uint{size}(", ")")
        elif (type := self._in.type(value)) and type.is_integer and not type.shape:
            return
        elif type and (type.is_matrix or type.name in self._program.structs):
            message = "glslang can store only a scalar or a vector"
            raise tokens.error(at, message, "store each part at its own address")
        self._helpers["store"] = _STORE
        tokens.wrap(range(self._in.left(at - 1).start, at + 2), "halbuild_store(", ",")
        tokens.remove(range(at - 1, at + 2))

    def _ldexp(self, at: int, arguments: list[range]) -> None:
        """HLSL's exponent is a float, and SPIR-V's is an integer."""
        if len(arguments) == 2:
            self._as_operators(at, arguments, ") * exp2(")

    def _mad(self, at: int, arguments: list[range]) -> None:
        """glslang has it only for floats, which need not be fused either."""
        types = list(map(self._in.type, arguments))
        if len(types) == 3 and {type.is_integer for type in types if type} == {True}:
            self._as_operators(at, arguments, ") * (", ") + (")

    def _as_operators(self, at: int, arguments: list[range], *between: str) -> None:
        self._tokens.replace(at, "(")
        self._tokens.replace(arguments[-1].stop, "))")
        for argument, text in zip(arguments, between, strict=False):
            self._tokens.replace(argument.stop, text)

    def _sign(self, at: int, arguments: list[range]) -> None:
        """HLSL's gives an integer."""
        type = self._in.type(arguments[0]) if arguments else None
        call = range(at, self._tokens.after(at + 1))
        if type and type.name == "float" and not type.is_matrix:
            self._tokens.wrap(call, f"int{''.join(map(str, type.shape))}(", ")")
        elif not type and self._in.function:  # glslang crashes on a call in a global's initialiser.
            self._helpers["int"] = _TO_INT
            self._tokens.wrap(call, "halbuild_int(", ")")


def with_dxc_instructions(binary: Binary) -> Binary:
    """A remainder has the sign of the dividend, `WavePrefixSum` and `WavePrefixProduct` leave out
    the lane's own value, and `abs` leaves an unsigned number as it is."""
    unsigned, declarations = set(), list[Instruction]()
    magic, version, generator, bound, schema = struct.unpack("<5I", binary.header)
    new_ids = itertools.count(bound)
    for opcode, operands in binary.declarations:
        if opcode == Op.SpecConstantOp and operands[2] == Op.SMod:
            steps = _remainder(new_ids, *operands[:2], *operands[3:])
            declarations += ((opcode, (*ids[:2], step, *ids[2:])) for step, ids in steps)
        else:
            declarations.append((opcode, operands))
        is_scalar = opcode == Op.TypeInt and not operands[2]
        if is_scalar or (opcode == Op.TypeVector and operands[1] in unsigned):
            unsigned.add(operands[0])
    words: list[int] = []
    for opcode, operands in binary.body_instructions():
        if opcode in _PREFIX_OPERATIONS and operands[3] == GroupOperation.InclusiveScan:
            operands = (*operands[:3], GroupOperation.ExclusiveScan, *operands[4:])
        elif opcode == Op.ExtInst and operands[3] == Glsl.SAbs and operands[0] in unsigned:
            opcode, operands = Op.CopyObject, (*operands[:2], operands[4])
        elif opcode == Op.FMod:
            opcode = Op.FRem
        steps = _remainder(new_ids, *operands) if opcode == Op.SMod else [(opcode, operands)]
        for step, ids in steps:
            words += (len(ids) + 1) << 16 | step, *ids
    header = struct.pack("<5I", magic, version, generator, next(new_ids), schema)
    return Binary(header, tuple(declarations), struct.pack(f"<{len(words)}I", *words))


def _remainder(new_ids: Iterator[int], type: int, result: int, x: int, y: int) -> list[Instruction]:
    """Vulkan leaves OpSRem of a negative number undefined, and NVIDIA takes it as unsigned."""
    quotient, product = next(new_ids), next(new_ids)
    return [
        (Op.SDiv, (type, quotient, x, y)),
        (Op.IMul, (type, product, quotient, y)),
        (Op.ISub, (type, result, x, product)),
    ]
