"""The operands of an operator in HLSL, their types, and their side effects.

A type is None wherever this cannot tell it. A caller must then do what is right for any type.
"""

import re
from dataclasses import replace

from halbuild.frontends.hlsl.program import Declaration, ShaderProgram, ShaderType, is_name

ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})
_ENDS = frozenset({",", ";", ":", ")", "]", "}", ""})
_COMPARISONS = frozenset({"<", ">", "<=", ">=", "==", "!=", "&&", "||"})
_PRECEDENCE = [("||",), ("&&",), ("|",), ("^",), ("&",), ("==", "!="), ("<", ">", "<=", ">=")]
_PRECEDENCE += [("<<", ">>"), ("+", "-"), ("*", "/", "%")]
_LEVELS = {operator: level for level, each in enumerate(_PRECEDENCE, 1) for operator in each}
_LEVELS |= dict.fromkeys([*ASSIGNMENTS, "?"], 0)
_PREFIXES = frozenset({"+", "-", "!", "~", "++", "--"})
_RANK = ("bool", "int", "uint", "float")
_WRITES = re.compile(r"Interlocked\w+|Store\d?|Append|Consume|(In|De)crementCounter|printf|\w+Sync")
# All but their first argument are outputs.
_WITH_OUTPUTS = ("frexp", "modf", "sincos")
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|\d+)([uU]?)[lL]?")

# An intrinsic -> its result's scalar type, or "" for that of its arguments. It has their shape.
_ELEMENTWISE = dict.fromkeys(["abs", "clamp", "mad", "max", "min", "reversebits"], "")
_ELEMENTWISE |= {"asint": "int", "sign": "int", "asuint": "uint", "countbits": "uint"}
_ELEMENTWISE |= dict.fromkeys(
    """asfloat ceil cos cross exp exp2 floor fmod frac lerp log log2 normalize pow rcp round rsqrt
    saturate sin smoothstep sqrt step tan tanh trunc""".split(),  # noqa: SIM905
    "float",
)
_REDUCTIONS = ("all", "any", "distance", "dot", "length", "mul")


def integer_literal(text: str) -> int | None:
    found = _INTEGER.fullmatch(text)
    base = 16 if text[:2] in ("0x", "0X") else 8 if re.match("0[0-7]+(?!\\d)", text) else 10
    return int(found[1], base) if found and len(text) < 30 else None


class Expressions:
    """Those in one function, or in the initialisers of globals."""

    def __init__(self, program: ShaderProgram, function: Declaration | None) -> None:
        self.function = function
        self._program = program
        self._tokens = program.tokens
        self._locals = program.locals(function) if function else {}
        self._fields = function and function.fields
        self._owns_object = False
        """Whether this is a method that is called on a private variable."""

    def variable(self, at: int) -> Declaration | None:
        if self._tokens[at - 1] == ".":
            return None
        return self.local(at) or self._field(at) or self._program.globals.get(self._tokens[at])

    def _field(self, at: int) -> Declaration | None:
        return next((each for each in self._fields or () if each.name == self._tokens[at]), None)

    def callees(self, at: int) -> list[Declaration]:
        """The source's own functions that a call may mean."""
        tokens, program = self._tokens, self._program
        count, is_method = len(tokens.items(tokens.inside(at + 1))), tokens[at - 1] == "."
        named = program.functions.get(tokens[at], ())
        # Default arguments may stand on the prototype alone.
        sizes = {len(f.members) for f in named if all(map(program.initialiser, f.members[count:]))}
        return [
            each
            for each in named
            if count <= len(each.members) and len(each.members) in sizes
            if (each.fields is not None) == is_method
            or (not is_method and (tokens[at - 1] == "::" or each.fields is self._fields))
        ]

    def local(self, at: int) -> Declaration | None:
        scopes = reversed(self._locals.get(self._tokens[at], ()))
        return next((each for scope, each in scopes if at in scope), None)

    def left(self, operator: int) -> range:
        """The name or the brackets before an operator, with their members, indices and casts."""
        tokens, at = self._tokens, operator
        while at > 0:
            at = min(at - 1, tokens.partner[at - 1])
            if tokens[at - 1] in (".", "::"):
                at -= 1
            elif tokens[at] != "[" and not (tokens[at] == "(" and is_name(tokens[at - 1])):
                break
        while tokens[at - 1] == ")" and self._cast(tokens.partner[at - 1]):
            at = tokens.partner[at - 1]
        return range(at, operator)

    def receiver(self, method: int) -> ShaderType:
        """The type of the object on which a method is called. Its name is empty if unknown."""
        is_method = self._tokens[method - 1] == "."
        return (is_method and self.type(self.left(method - 1))) or ShaderType("")

    def whole_left(self, operator: int) -> range:
        """A binary operator's left operand, with the operators in it."""
        tokens, start = self._tokens, self.left(operator).start
        while _LEVELS.get(tokens[start - 1], -1) >= (_LEVELS.get(tokens[operator]) or 1):
            start = self.left(start - 1).start
        return range(start, operator)

    def right(self, operator: int) -> range:
        """A binary operator's right operand, or both branches of a `?`."""
        tokens, level = self._tokens, _LEVELS.get(self._tokens[operator], 0)
        at, open_branches = operator, 0
        while True:
            open_branches += (tokens[at] == "?") - (tokens[at] == ":")
            at = self._operand(at + 1)[0]
            if tokens[at] == ":" and open_branches:
                continue
            if tokens[at] not in _LEVELS or (level and _LEVELS[tokens[at]] <= level):
                return range(operator + 1, min(at, tokens.all.stop))

    def type(self, span: range) -> ShaderType | None:
        tokens, at, compared = self._tokens, span.start, False
        types: list[ShaderType | None] = []
        while at < span.stop:
            at, type = self._operand(at, span.stop)
            types.append(type)
            if at < span.stop:
                if tokens[at] in ("<<", ">>") or tokens[at] in ASSIGNMENTS:
                    return _joined(types) if self.right(at).stop == span.stop else None
                if tokens[at] in ("?", ","):
                    types, compared = [], False
                compared |= tokens[at] in _COMPARISONS
                at += 1
        joined = _joined(types)
        return replace(joined, name="bool") if joined and compared else joined

    def is_constant(self, span: range) -> bool:
        """Whether glslang may fold it."""
        return all("const" in each.qualifiers for each in filter(None, map(self.variable, span)))

    def has_spec_constant(self, span: range) -> bool:
        """Whether it names one, or a constant that is computed from one."""
        for each in filter(None, map(self.variable, span)):
            is_earlier_constant = "const" in each.qualifiers and each.at < span.start
            value = self._program.initialiser(each) if is_earlier_constant else range(0)
            if "vk::constant_id" in each.attributes or (
                value.stop <= span.start and self.has_spec_constant(value)
            ):
                return True
        return False

    def effect(self, span: range, *, on_locals: bool = True, within: tuple[int, ...] = ()) -> int:
        """The first token with a side effect, or 0. `within` has the functions being examined."""
        tokens = self._tokens
        for at in span:
            if tokens[at] in ASSIGNMENTS or tokens[at] in ("++", "--"):
                before = tokens[at - 1] == "]" or is_name(tokens[at - 1])
                if on_locals or not self._is_private(self.left(at).start if before else at + 1):
                    return at
            elif tokens[at + 1] == "(" and self._call_has_effect(at, on_locals, within):
                return at
        return 0

    def hazard(self, span: range) -> int:
        """The first token that may do harm or give another value if it is evaluated needlessly,
        or 0: an index, a division of integers, or a call of anything but plain arithmetic."""
        tokens = self._tokens
        for at in span:
            text = tokens[at]
            if text == "[" or (text in ("/", "%") and not self._is_safe_divisor(self.right(at))):
                return at
            is_call = is_name(text) and tokens[at + 1] == "(" and not self._program.type_named(text)
            if is_call and (self.callees(at) or text not in (*_ELEMENTWISE, *_REDUCTIONS)):
                return at
        return 0

    def _is_safe_divisor(self, span: range) -> bool:
        literal = len(span) == 1 and integer_literal(self._tokens[span.start])
        type = self.type(span)
        return bool(literal or (type and type.name == "float"))

    def _is_private(self, at: int) -> bool:
        """Whether a write to a name stays in the function. One to an `out` parameter does, since
        it is counted at the call."""
        if self._tokens[at] == "this":
            return self._owns_object
        variable = self.local(at) or (self._field(at) if self._owns_object else None)
        if not variable or ("static" in variable.qualifiers and variable.at != at):
            return False
        # A resource is passed by reference.
        return variable.at == at or not variable.type.without_arrays.element

    def _call_has_effect(self, at: int, on_locals: bool, within: tuple[int, ...]) -> bool:
        tokens, callees = self._tokens, self.callees(at)
        arguments = tokens.items(tokens.inside(at + 1))
        outputs = arguments[1:] if tokens[at] in _WITH_OUTPUTS and not callees else []
        owns_object = self._owns_object
        if tokens[at - 1] == ".":
            owns_object = not on_locals and self._is_private(self.left(at - 1).start)
        for function in callees:
            given = zip(function.members, arguments, strict=False)
            outputs += (span for each, span in given if each.qualifiers & {"out", "inout"})
            if function.body and function.at not in within:
                inner = Expressions(self._program, function)
                inner._owns_object = owns_object
                if inner.effect(function.body, on_locals=False, within=(*within, function.at)):
                    return True
        if any(on_locals or not self._is_private(each.start) for each in outputs):
            return True
        return bool(_WRITES.fullmatch(tokens[at])) and (
            not callees or "Buffer" in self.receiver(at).name
        )

    def _cast(self, opener: int) -> ShaderType | None:
        tokens, at = self._tokens, opener + 1
        while tokens[at + 1] == "::":
            at += 2
        is_type = tokens[at] in ("vector", "matrix") or self._program.type_named(tokens[at])
        if tokens[opener] != "(" or not is_type:
            return None
        type, end = self._program.type_at(at)
        return type if tokens[end] == ")" else None

    def _operand(self, at: int, stop: int = 0) -> tuple[int, ShaderType | None]:
        """The end of the unary expression that starts here. With a `stop`, also its type."""
        tokens = self._tokens
        if tokens[at] in _PREFIXES:
            end, type = self._operand(at + 1, stop)
            return end, replace(type, name="bool") if type and tokens[at] == "!" else type
        if cast := self._cast(at):
            return self._operand(tokens.after(at))[0], cast
        if tokens[at] in _ENDS:
            return at, None
        while tokens[at + 1] == "::":
            at += 2
        type = self._primary(at) if stop else None
        at = tokens.after(at + 1 if is_name(tokens[at]) and tokens[at + 1] == "(" else at)
        while at != stop and tokens[at] in (".", "[", "++", "--"):
            if tokens[at] == "." and tokens[at + 2] == "(":
                type, at = type and self._result(at + 1), tokens.after(at + 2)
            elif tokens[at] == ".":
                type, at = type and self._member(type, tokens[at + 1]), at + 2
            else:
                type, at = _indexed(type) if type and tokens[at] == "[" else type, tokens.after(at)
        return at, type

    def _primary(self, at: int) -> ShaderType | None:
        text = self._tokens[at]
        if text == "(":
            return self.type(self._tokens.inside(at))
        if text[:1].isdigit() or text[:1] == ".":
            integer = _INTEGER.fullmatch(text)
            return ShaderType("float" if not integer else "uint" if integer[2] else "int")
        if self._tokens[at + 1] == "(":
            return self._program.type_named(text) or self._result(at)
        variable = self.variable(at)
        return variable.type if variable else None

    def _result(self, at: int) -> ShaderType | None:
        name = self._tokens[at]
        is_intrinsic = name in _ELEMENTWISE or name in ("mul", "transpose")
        if types := {each.type for each in self.callees(at)}:
            return types.pop() if len(types) == 1 and not is_intrinsic else None
        if not is_intrinsic:
            return None
        arguments = list(map(self.type, self._tokens.items(self._tokens.inside(at + 1))))
        if not (joined := _joined(arguments)):
            return None
        shapes = [each.shape for each in arguments if each]
        if name == "mul" and all(shapes):
            return replace(joined, shape=shapes[0][:-1] + shapes[-1][1:])
        shape = joined.shape[::-1] if name == "transpose" else joined.shape
        return ShaderType(_ELEMENTWISE.get(name) or joined.name, shape)

    def _member(self, type: ShaderType, name: str) -> ShaderType | None:
        if type.name in _RANK:
            size = name.count("_") or len(name)
            return replace(type, shape=(size,) * (size > 1))
        members = self._program.structs.get((type.element or type).name, ())
        return next((each.type for each in members if each.name == name), None)


def _indexed(type: ShaderType) -> ShaderType | None:
    return replace(type, shape=type.shape[1:]) if type.name in _RANK else type.element


def _joined(types: list[ShaderType | None]) -> ShaderType | None:
    """The type to which HLSL converts the operands of an arithmetic operator."""
    if len(types) == 1:
        return types[0]
    known = [each for each in types if each and each.name in _RANK]
    if not known or len(known) < len(types):
        return None
    name = max((each.name for each in known), key=_RANK.index)
    return ShaderType(name, min((each.shape for each in known if each.shape), default=()))
