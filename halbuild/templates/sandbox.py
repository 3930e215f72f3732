"""Jinja's sandbox, with limits on a template's work, and with its output traced."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, TemplateRuntimeError, nodes, pass_context
from jinja2.filters import do_format
from jinja2.runtime import Context
from jinja2.sandbox import MAX_RANGE, SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from halbuild.errors import suggest
from halbuild.templates.tracing import Traced, joined, marked

MOST_CHARACTERS = 32_000_000
"""In the output, and in any one value. A list's items count likewise."""
MOST_STEPS = 1_000_000
"""Turns of loops, calls and includes."""
_MOST_BITS = 4096
# These make as many characters or items as a number among their arguments says.
_PADDING = ("batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "zfill")
_HUGE_WIDTH = re.compile(r"(%|\{\w*:.?)[-+ #0<>^=.]*[1-9]\d{7}")


class TemplateRefusal(TemplateRuntimeError):
    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint


class _Undefined(StrictUndefined):
    """Jinja's own prints as `Undefined` inside a list or a mapping."""

    __slots__ = ()
    __repr__ = StrictUndefined.__str__


class Sandbox(SandboxedEnvironment):
    """It counts its steps, so each serves one rendering."""

    intercepted_binops = frozenset(["*", "**", "%"])

    def __init__(self) -> None:
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        super().__init__(undefined=_Undefined, keep_trailing_newline=True, extensions=extensions)
        del self.globals["lipsum"], self.filters["random"]  # Builds are reproducible.
        self.globals |= {"fail": _fail, "range": _range}
        self.filters |= {name: _padding(f) for name, f in self.filters.items() if name in _PADDING}
        self.filters["format"] = _format
        self.filters |= {"_printed": _printed, "_bounded": _bounded, "_counted": _counted}
        self._steps = self._characters = 0
        self._pieces: dict[tuple[str, str, int, bool], Traced] = {}

    def instrumented(self, source: str, path: str) -> nodes.Template:
        tree = _Instrumenter(path).visit(self.parse(source, path, path))
        assert isinstance(tree, nodes.Template)
        tree.set_environment(self)
        return tree

    def step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise TemplateRefusal(f"the template takes over {MOST_STEPS:,} loop turns and calls")

    def printed(self, text: str, path: str, line: int, is_literal: bool) -> Traced:
        """Equal pieces share their marks, or a runaway loop would fill the memory with them."""
        self._characters += len(text)
        if self._characters > MOST_CHARACTERS:
            raise _too_large()
        if (piece := self._pieces.get(key := (text, path, line, is_literal))) is None:
            piece = self._pieces[key] = marked(*key)
        return piece

    def concat(self, parts: Iterable[str]) -> Traced:
        kept, length = [], 0
        for part in parts:
            kept.append(part)
            if (length := length + len(part)) > MOST_CHARACTERS:
                raise _too_large()
        return joined(kept)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """An axis may be called `values` or `items`, so a key hides a method."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return self._or_hinted(super().getattr(obj, attribute), obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Filters such as `map` and `groupby` look up their attributes through this."""
        return self._or_hinted(super().getitem(obj, argument), obj, argument)

    def _or_hinted(self, found: object, obj: Any, name: object) -> object:
        """The error for a key or a field that is not there names those that are."""
        if not (isinstance(found, _Undefined) and isinstance(name, str)) or hasattr(obj, name):
            return found
        if dataclasses.is_dataclass(obj):
            obj = [field.name for field in dataclasses.fields(obj)]
        elif not isinstance(obj, dict):
            return found
        hint = suggest(name, map(str, obj), otherwise=None if obj else "there are none")
        return self.undefined(f"'{name}' is undefined; {hint}", obj, name)

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        __self.step()
        if getattr(__obj, "__name__", "") in _PADDING:
            _check_widths(args)
        elif getattr(__obj, "__name__", "") == "format":
            _check_format(getattr(inspect.unwrap(__obj), "__self__", None))
        result = super().call(__context, __obj, *args, **kwargs)
        if inspect.isbuiltin(__obj):  # `items.extend(items)` doubles a list and assigns nothing.
            _bounded(__context, __obj.__self__)
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """These operators can fill the memory in one step, so their results are foreseen."""
        if operator == "*":
            for many, times in (left, right), (right, left):
                if isinstance(many, str | list | tuple) and isinstance(times, int):
                    _check_widths([len(many) * times])
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            if (abs(left).bit_length() - 1) * right > _MOST_BITS:
                raise _too_many_bits()
        elif operator == "%":
            _check_format(left)
        return super().call_binop(context, operator, left, right)


class _Instrumenter(NodeTransformer):
    """Passes what is printed, computed or looped over through the sandbox's own filters."""

    def __init__(self, path: str) -> None:
        self._path = path

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        match node:
            case nodes.Output():
                node.nodes = [self._printed(child) for child in node.nodes]
            case nodes.FilterBlock():
                node.filter = self._printed(node.filter)
            case nodes.For():
                node.iter = _filtered(node.iter, "_counted")
            case nodes.Add() | nodes.Mul() | nodes.Concat():
                return _filtered(node, "_bounded")
            case nodes.Assign():
                node.node = _filtered(node.node, "_bounded")
        return node

    def _printed(self, node: nodes.Expr) -> nodes.Filter:
        is_literal = isinstance(node, nodes.TemplateData)
        return _filtered(node, "_printed", self._path, node.lineno, is_literal)


def _filtered(node: nodes.Node, name: str, *arguments: object) -> nodes.Filter:
    constants = [nodes.Const(each) for each in arguments]
    return nodes.Filter(node, name, constants, [], None, None, lineno=node.lineno)


# Jinja would run a filter that takes no context while it compiles, if its arguments are constant.
@pass_context
def _printed(context: Context, value: object, path: str, line: int, is_literal: bool) -> Traced:
    if isinstance(value, Traced):
        return value
    text = str(value)  # This raises for an undefined name.
    if callable(value) or isinstance(value, Iterator):  # Its text would have an address.
        hint = "call it with ()" if callable(value) else "end the filters with `join` or `list`"
        raise TemplateRefusal(f"a {type(value).__name__} cannot be printed", hint)
    return _sandbox(context).printed(text, path, line, is_literal)


@pass_context
def _bounded(context: Context, value: object) -> object:
    if isinstance(value, str | list | tuple):
        _check_widths([len(value)])
    elif isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise _too_many_bits()
    return value


@pass_context
def _counted(context: Context, items: Iterable[object]) -> Iterator[object]:
    sandbox = _sandbox(context)
    for item in items:
        sandbox.step()
        yield item


def _sandbox(context: Context) -> Sandbox:
    assert isinstance(context.environment, Sandbox)
    return context.environment


def _padding(function: Callable[..., object]) -> Callable[..., object]:
    @wraps(function)  # Jinja keeps on a filter what else it is to be passed.
    def checked(*args: object, **kwargs: object) -> object:
        _check_widths([*args[1:], *kwargs.values()])
        return function(*args, **kwargs)

    return checked


def _format(text: object, *args: object, **kwargs: object) -> str:
    _check_format(text)
    return do_format(str(text), *args, **kwargs)


def _check_format(text: object) -> None:
    if isinstance(text, str) and _HUGE_WIDTH.search(text):
        raise _too_large()


def _range(*args: int) -> range:
    """Jinja's own has the same limit, but its message is written for Jinja's maintainers."""
    if (numbers := range(*args))[MAX_RANGE:]:
        raise TemplateRefusal(f"the template makes a range of over {MAX_RANGE:,} numbers")
    return numbers


def _fail(message: object) -> None:
    raise TemplateRefusal(str(message))


def _check_widths(arguments: Iterable[object]) -> None:
    if any(isinstance(each, int) and each > MOST_CHARACTERS for each in arguments):
        raise _too_large()


def _too_large() -> TemplateRefusal:
    return TemplateRefusal(f"the template makes over {MOST_CHARACTERS:,} characters or items")


def _too_many_bits() -> TemplateRefusal:
    return TemplateRefusal(f"the template makes a number of over {_MOST_BITS:,} bits")
