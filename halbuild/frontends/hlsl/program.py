"""The declarations of an HLSL source. What cannot be read is passed over, for glslang to judge."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from halbuild.frontends.hlsl.tokens import Tokens

KEYWORDS = frozenset({"case", "do", "else", "for", "if", "return", "switch", "while"})
_QUALIFIERS = frozenset(
    """centroid column_major const extern globallycoherent groupshared in inline inout layout linear
    nointerpolation noperspective out precise row_major shared snorm static typedef uniform unorm
    volatile""".split()  # noqa: SIM905
)
_NUMERIC = re.compile(
    r"(?:min\d\d)?(bool|int|uint|dword|half|float|double)(?:\d\d_t)?(\d)?(?:x(\d))?"
)
_SCALARS = {"dword": "uint", "half": "float", "double": "float"}


@dataclass(frozen=True)
class ShaderType:
    name: str
    """`bool`, `int`, `uint` or `float`, whatever the width; or a struct's or a resource's name."""
    shape: tuple[int, ...] = ()
    """A vector's size, or a matrix's rows and columns."""
    element: "ShaderType | None" = None
    """What a resource or an array holds. An array's name is `[]`."""

    @property
    def is_integer(self) -> bool:
        return self.name in ("bool", "int", "uint")

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) == 2

    @property
    def without_arrays(self) -> "ShaderType":
        return self.element.without_arrays if self.element and self.name == "[]" else self


class Attribute(NamedTuple):
    name: str
    at: int
    arguments: range
    brackets: range
    """The whole of `[[...]]`, which may hold other attributes too."""


@dataclass(eq=False)
class Declaration:
    """A variable, a member, a parameter, a function, or a cbuffer."""

    name: str
    at: int
    type: ShaderType
    qualifiers: set[str]
    attributes: dict[str, Attribute]
    type_span: range
    suffixes: dict[str, range] = field(default_factory=dict)
    """`register`, `packoffset` or a semantic, with the whole of `: register(...)`."""
    end: int = 0
    """Where its initialiser starts, if it has one."""
    namespace: str = ""
    members: "list[Declaration]" = field(default_factory=list)
    """A function's parameters, or a cbuffer's members."""
    fields: "list[Declaration] | None" = None
    """For a method, the members of its struct."""
    body: range | None = None
    """None unless it is a function. It has its closing brace, so only a prototype's is empty."""


@cache
def numeric_type(name: str) -> ShaderType | None:
    if not (found := _NUMERIC.fullmatch(name)):
        return None
    shape = tuple(int(size) for size in found.groups()[1:] if size)
    return ShaderType(_SCALARS.get(found[1], found[1]), shape)


def is_name(text: str) -> bool:
    return text.isidentifier() and text not in KEYWORDS


class ShaderProgram:
    def __init__(self, tokens: Tokens, entry_point: str) -> None:
        self.tokens = tokens
        self.structs: dict[str, list[Declaration]] = {}
        self.functions: dict[str, list[Declaration]] = defaultdict(list)
        """Methods are among them."""
        self.attributes: list[Attribute] = []
        self._typedefs: dict[str, Declaration] = {}
        self._locals: dict[int, dict[str, list[tuple[range, Declaration]]]] = {}
        self.variables = list(self._scope(tokens.all, ""))
        """The global ones, with each cbuffer as one."""
        self.entry = next((each for each in self.functions.get(entry_point, ()) if each.body), None)
        self.globals = {each.name: each for v in self.variables for each in v.members or [v]}
        entry = [self.entry] if self.entry else []
        self.reached = self.called_from([*map(self.initialiser, self.variables)], entry)
        """The functions that the entry point or an initialiser may call."""

    def type_named(self, name: str) -> ShaderType | None:
        if name in self._typedefs:
            return self._typedefs[name].type
        return ShaderType(name) if name in self.structs else numeric_type(name)

    def initialiser(self, variable: Declaration) -> range:
        if self.tokens[variable.end] != "=":
            return range(0)
        rest = range(variable.end + 1, self.tokens.all.stop)
        return range(rest.start, self.tokens.find(rest, (",", ";", ")")))

    def locals(self, function: Declaration) -> dict[str, list[tuple[range, Declaration]]]:
        """A function's parameters and variables by name, each with its scope."""
        if function.at not in self._locals:
            found = self._locals[function.at] = defaultdict(list)
            body = function.body or range(0)
            for parameter in function.members:
                found[parameter.name].append((body, parameter))
            for scope, each in self._block(body):
                found[each.name].append((scope, each))
        return self._locals[function.at]

    def _block(self, block: range) -> Iterator[tuple[range, Declaration]]:
        tokens = self.tokens
        for at in tokens.outermost(block):
            if tokens[at] == "{":
                yield from self._block(tokens.inside(at))
            elif tokens[at] == "(" and tokens[at - 1] == "for":
                end = at
                while end == at or tokens[end] == "else":
                    end = tokens.after(tokens.find(range(end, block.stop), ("{", ";")))
                for each in self._declarations(tokens.inside(at))[0]:
                    yield range(at, end), each
            elif tokens[at - 1] in ("{", "}", ";", ":"):
                for each in self._declarations(range(at, block.stop))[0]:
                    yield range(each.at, block.stop), each

    def called_from(self, code: list[range], callers: list[Declaration]) -> list[Declaration]:
        """The callers, and the functions that they or the code may come to call."""
        reached, seen = list(callers), {each.name for each in callers}
        spans = [*code, *(each.body for each in callers)]
        for span in filter(None, spans):
            names = dict.fromkeys(self.tokens.texts[span.start : span.stop])
            for name in [name for name in names if name in self.functions and name not in seen]:
                seen.add(name)
                reached += self.functions[name]
                spans += (each.body for each in self.functions[name])
        return reached

    def _scope(
        self, span: range, namespace: str, fields: list[Declaration] | None = None
    ) -> Iterator[Declaration]:
        """The variables of the file, a namespace, a struct or a cbuffer."""
        tokens, at = self.tokens, span.start
        while at < span.stop:
            if tokens[at] == "namespace" and tokens[at + 2] == "{":
                yield from self._scope(tokens.inside(at + 2), f"{namespace}{tokens[at + 1]}::")
                at = tokens.after(at + 2)
                continue
            found, end = self._declarations(range(at, span.stop))
            for each in found:
                each.namespace = namespace
                if each.body is not None:
                    each.fields = fields
                    self.functions[each.name].append(each)
                else:
                    yield each
            at = max(end, tokens.after(at))

    def _declarations(self, span: range, *, one: bool = False) -> tuple[list[Declaration], int]:
        """What the statement at the span's start declares, and where the statement ends."""
        tokens = self.tokens
        attributes, at = self._attributes(span.start)
        qualifiers = set()
        while tokens[at] in _QUALIFIERS:
            qualifiers.add(tokens[at])
            if tokens[at] == "layout":
                at += 1
                qualifiers.update(tokens[word] for word in tokens.inside(at))
            at = tokens.after(at)
        if tokens[at] in self._typedefs:
            qualifiers |= self._typedefs[tokens[at]].qualifiers - {"typedef"}
        if not is_name(tokens[at]):
            return [], at
        if tokens[at] in ("cbuffer", "tbuffer"):
            kind = ShaderType(tokens[at])
            block = Declaration(tokens[at + 1], at + 1, kind, qualifiers, attributes, range(0))
            block.members = list(self._scope(tokens.inside(self._suffixes(block, at + 2)), ""))
            return [block], tokens.after(block.end)
        type, end = self.type_at(at)
        found, shared = [], Declaration("", at, type, qualifiers, attributes, range(at, end))
        while end < span.stop and is_name(tokens[end]):
            each = replace(shared, name=tokens[end], at=end, suffixes={})
            end = self._declarator(each, span.stop)
            if "typedef" in qualifiers:
                self._typedefs[each.name] = each
            else:
                found.append(each)
            if one or tokens[end] != ",":
                break
            end += 1
        return found, end

    def _declarator(self, each: Declaration, stop: int) -> int:
        tokens, at = self.tokens, each.at + 1
        if tokens[at] == "(":
            each.members = self._parameters(tokens.inside(at))
            at = self._suffixes(each, tokens.after(at))
            each.body = range(at + 1, tokens.after(at)) if tokens[at] == "{" else range(0)
            return tokens.after(at)
        while tokens[at] == "[":
            each.type, at = ShaderType("[]", element=each.type), tokens.after(at)
        return tokens.find(range(self._suffixes(each, at), stop), (",", ";"))

    def _parameters(self, span: range) -> list[Declaration]:
        parameters: list[Declaration] = []
        while span:  # The commas of `vector<float, 3>` do not end a parameter.
            found, end = self._declarations(span, one=True)
            parameters += found
            span = range(self.tokens.find(range(end, span.stop), (",",)) + 1, span.stop)
        return parameters

    def _suffixes(self, each: Declaration, at: int) -> int:
        tokens = self.tokens
        while tokens[at] == ":":
            end = tokens.after(at + 2) if tokens[at + 2] == "(" else at + 2
            each.suffixes[tokens[at + 1]], at = range(at, end), end
        each.end = at
        return at

    def type_at(self, at: int) -> tuple[ShaderType, int]:
        """The type whose spelling starts here, and where that ends."""
        tokens = self.tokens
        if tokens[at] in ("struct", "class"):
            name = tokens[at + 1] if is_name(tokens[at + 1]) else f"unnamed_struct_{at}"
            brace = tokens.find(range(at, tokens.all.stop), ("{", ";"))
            if tokens[brace] != "{":
                return ShaderType(name), at + 2
            if tokens[at + 2] == ":" and (base := tokens[at + 3]) in self.structs:
                message = f"glslang would leave the members of '{base}' out of '{name}'"
                raise tokens.error(at + 3, message, f"make a {base} its first member")
            fields: list[Declaration] = []
            fields += self._scope(tokens.inside(brace), "", fields)
            self.structs[name] = fields
            return ShaderType(name), tokens.after(brace)
        while tokens[at + 1] == "::":
            at += 2
        name = tokens[at]
        if tokens[at + 1] != "<":
            return self.type_named(name) or ShaderType(name), at + 1
        inner = at + 2
        while tokens[inner] in _QUALIFIERS:
            inner += 1
        element, end = self.type_at(inner)
        close = tokens.find(range(end, tokens.all.stop), (">", ";", "?", "&&", "||"))
        if tokens[close] != ">":  # It is a comparison.
            return ShaderType(name), at + 1
        if name in ("vector", "matrix"):
            shape = tuple(int(tokens[n]) for n in range(end, close) if tokens[n].isdecimal())
            return replace(element, shape=shape), close + 1
        return ShaderType(name, element=element), close + 1

    def _attributes(self, at: int) -> tuple[dict[str, Attribute], int]:
        tokens, found = self.tokens, {}
        while tokens[at] == "[":
            brackets = range(at, tokens.after(at))
            for item in tokens.items(tokens.inside(at + (tokens[at + 1] == "["))):
                opener = tokens.find(item, ("(",))
                name = "".join(tokens.texts[item.start : opener])
                arguments = tokens.inside(opener) if opener in item else range(0)
                found[name] = Attribute(name, opener - 1, arguments, brackets)
                self.attributes.append(found[name])
            at = brackets.stop
        return found, at
