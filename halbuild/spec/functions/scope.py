"""What names mean at one place in a function, in terms of the outermost function's own."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field

from halbuild.errors import SpecError, counted, suggest
from halbuild.model.algebra import constant, simplified
from halbuild.model.expression import parse
from halbuild.model.layout import BINDING_ALIGNMENT
from halbuild.model.program import Tensor
from halbuild.spec.functions.requirements import Requirements
from halbuild.spec.functions.slices import TensorPart, split_subscript
from halbuild.spec.functions.weights import Weights, check_name
from halbuild.spec.nodes import Text
from halbuild.spec.placeholders import PLACEHOLDER, fill_in_place

_LARGEST_SIZE = 2**63


@dataclass
class Scope:
    weights: Weights
    options: Mapping[str, str]
    top: "Scope | None" = None
    """The scope that has the spec's `sizes`, unless this is it."""
    numbers: ChainMap[str, str] = field(default_factory=ChainMap)
    """A size, a dimension, a scalar or a loop's variable -> an expression."""
    tensors: dict[str, TensorPart] = field(default_factory=dict)
    inputs: set[str] = field(default_factory=set)
    """The tensors that may only be read."""
    declared: ChainMap[str, Text] = field(default_factory=ChainMap)
    fractional: frozenset[str] = frozenset()
    """The outermost function's scalars that are not integers."""
    requirements: Requirements = field(default_factory=lambda: Requirements(()))

    def inner(self) -> "Scope":
        """The scope of a function. Of this one's names, it sees only the spec's."""
        top = self.top or self
        numbers, declared = top.numbers.new_child(), top.declared.new_child()
        shared = self.fractional, self.requirements
        return Scope(self.weights, self.options, top, numbers, {}, set(), declared, *shared)

    def declare(self, name: Text, kind: str) -> None:
        check_name(name, kind)
        if other := self.declared.get(name):
            where = other.where
            place = f"on line {where.line}" if where.path == name.where.path else f"at {where}"
            raise SpecError(f"'{name}' is declared {place} too", name.where)
        self.declared[name] = name

    def define_sizes(self, sizes: Mapping[Text, Text]) -> None:
        for name, text in sizes.items():
            self.declare(name, "a size")
            self.numbers[str(name)] = value = self.expression(text)
            if not (known := parse(value)).names and not abs(known.evaluate({})) < _LARGEST_SIZE:
                raise SpecError("a size must be below 2**63", text.where)

    def filled(self, text: Text) -> Text:
        """A placeholder is a whole number that the build knows, or else an option."""
        if "{" not in text:
            return text
        values = {}
        for name, _ in PLACEHOLDER.findall(text):
            if name in self.numbers:
                values[name] = str(self.known(text.changed(name), "a placeholder"))
            elif name in self.options:
                values[name] = self.options[name]
            else:
                hint = suggest(name, [*self.numbers, *self.options])
                message = f"there is no size, loop variable or option '{name}'"
                raise SpecError(message, text.where, hint=hint)
        return fill_in_place(text, values)

    def known(self, text: Text, what: str) -> int:
        if (value := constant(whole := self.expression(text, whole=True))) is None:
            names = ", ".join(sorted(parse(whole).names))
            raise SpecError(
                f"the build must know {what}, and `{text}` depends on {names}",
                text.where,
                hint="a function whose callers give it such values needs `private: true`",
            )
        return value

    def count(self, text: Text) -> str:
        """A length, or a number of invocations."""
        if not (parsed := parse(self.expression(text, whole=True))).names:
            with SpecError.amending(where=text.where):
                parsed.count({})
        return parsed.text

    def expression(self, text: Text, *, whole: bool = False) -> str:
        """It stays as it was typed, unless a name in it stands for something else."""
        with SpecError.amending(where=text.where):
            typed = parsed = parse(self.filled(text).strip())
        meanings = {name: self._number(text.changed(name)) for name in sorted(typed.names)}
        with SpecError.amending(where=text.where):
            if any(name != meaning for name, meaning in meanings.items()):
                parsed = parse(typed.substituted(meanings))
                if parsed.is_whole(self.fractional):
                    parsed = parse(simplified(parsed.text, floor=whole))
            if not parsed.names:
                parsed.evaluate({})
            if whole and not parsed.is_whole(self.fractional):
                raise SpecError(f"`{typed.text}` must be a whole number")
        return parsed.text

    def _number(self, name: Text) -> str:
        if name in self.numbers:
            return self.numbers[name]
        tensor, has_axis, axis = name.removesuffix("]").rpartition(".shape[")
        if has_axis:
            part = self._whole(name.changed(tensor))
            shape = part.shape[:-1] if part.tensor.format else part.shape
            if not -len(shape) <= int(axis) < len(shape):
                raise SpecError(f"'{tensor}' is {part}, and has no axis {axis}", name.where)
            return shape[int(axis)]
        hint = "a dimension is a name that stands alone in the shape of an input"
        if self.top is None:
            hint = "a size may use the sizes before it, and the shapes of constants"
        if name not in self.declared:
            hint = suggest(name, self.numbers, otherwise=hint)
        kinds = "dimension or scalar input" if self.top else "size"
        raise SpecError(f"there is no {kinds} '{name}'", name.where, hint=hint)

    def is_whole_constant(self, name: Text) -> bool:
        is_whole = "[" not in name or self.weights.has_member(name)
        return is_whole and name not in self.tensors and self.weights.is_constant(name)

    def _whole(self, name: Text) -> TensorPart:
        if name in self.tensors:
            return self.tensors[name]
        if tensor := self.weights.find(name, (self.top or self).fixed_count):
            return TensorPart(tensor)
        if name in self.numbers:
            hint = "a called function can bind a scalar only if it is given one of the same type"
            raise SpecError(f"'{name}' is a number, and not a tensor", name.where, hint=hint)
        raise self.weights.unknown(name, self.tensors)

    def fixed_count(self, text: Text) -> str:
        if ".shape[" in text and not all(
            name.partition(".")[0] in self.weights.constants
            for name in parse(self.filled(text)).names
            if ".shape[" in name
        ):
            raise SpecError("a parameter's shape may use sizes and constants' shapes", text.where)
        return simplified(self.count(text))

    def part(self, text: Text) -> TensorPart:
        """The tensor or the slice that a binding names, once its placeholders are filled."""
        name, axes = split_subscript(text)
        part = self._whole(name)
        if axes and part.tensor.format:
            raise SpecError(f"'{name}' is an image, and cannot be sliced", text.where)
        if len(axes) > len(part.shape):
            message = f"'{name}' is {part}, and cannot take {counted(len(axes), 'subscript')}"
            raise SpecError(message, text.where)
        while axes and axes[-1] == ["", ""]:
            axes.pop()
        for bounds in axes:
            if len(bounds) > 2 or (len(bounds) == 2 and bounds is not axes[-1]):
                hint = "a slice has indices, and then at most one range, with no step"
                raise SpecError(f"`{text}` is not contiguous", text.where, hint=hint)
            with SpecError.amending(where=text.where):
                part = self._narrowed(part, bounds, text)
        return part

    def _narrowed(self, part: TensorPart, bounds: list[Text], text: Text) -> TensorPart:
        length, is_range = part.shape[0], len(bounds) == 2
        start = "0" if is_range and not bounds[0] else self.expression(bounds[0], whole=True)
        if is_range:
            stop = self.expression(bounds[1], whole=True) if bounds[1] else length
            conditions = [(start, "<=", stop), (stop, "<=", length)]
        else:
            stop, conditions = f"({start}) + 1", [(start, "<", length)]
        shown = f"the range {start}:{stop}" if is_range else f"the index {start}"
        problem = f"`{text}` has {shown} on an axis of length {length}"
        for condition in (("0", "<=", start), *conditions):
            self.requirements.compare(*condition, f"for {text}", problem)
        return part.narrowed(start, stop, keeps_axis=is_range)


def check_alignment(tensor: Tensor, offset: str, text: Text) -> None:
    """No device takes less. Some need more, which each call checks."""
    if (nbytes := constant(offset)) and nbytes % BINDING_ALIGNMENT:
        raise SpecError(
            f"`{text}` starts {nbytes} bytes into '{tensor.name}', and a binding must start at a "
            f"multiple of {BINDING_ALIGNMENT}",
            text.where,
            hint="pad the rows, or bind more and push the offset",
        )
