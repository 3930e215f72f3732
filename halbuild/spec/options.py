"""A spec's options: the values that `--set`, their defaults and their probes give them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from halbuild.errors import SpecError, UsageError, suggest
from halbuild.model.library import NO, YES, Probe
from halbuild.model.option_values import SWITCHES, truth_of
from halbuild.model.source import Source
from halbuild.spec.document import Document
from halbuild.spec.layers import Pairs, merged_pairs
from halbuild.spec.nodes import Text, Texts
from halbuild.spec.placeholders import PLACEHOLDER, fill_in_place
from halbuild.spec.schema import CONTEXT, OptionKeys
from halbuild.spec.targets import assign_targets
from halbuild.spec.variant import language_by_suffix

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class SpecOptions:
    def __init__(self, document: Document, settings: Mapping[str, str]) -> None:
        """`settings` may name the options of other specs too."""
        self.document = document
        self.keys = {
            name: OptionKeys(default=given) if isinstance(given, Text) else given
            for name, given in document.root.options.items()
        }
        self._decided: dict[str, str] = {}
        for name, keys in self.keys.items():
            _check(name, keys)
            if name in settings:
                self._decided[name] = _accepted(name, keys, settings[name])
            elif keys.default is not None:
                self._decided[name] = str(keys.default)
            elif not keys.probe:
                hint = f"pass --set {name}=VALUE, or give it a `default`"
                raise SpecError(f"the option '{name}' has no value", name.where, hint=hint)

    def values(self, answers: Mapping[str, str]) -> dict[str, str]:
        """Every option's value, given what the probes answered."""
        known = {**answers, **self._decided}
        return {str(name): known[name] for name in self.keys}

    def choices(self) -> dict[str, Sequence[str]]:
        """The values that each option can have; none if it can have any."""
        return {name: _choices(keys) for name, keys in self.keys.items()}

    def probes(self, backends: Sequence[str]) -> Iterator[Probe]:
        """An option that is set needs no probe."""
        for name, keys in self.keys.items():
            if keys.probe and name not in self._decided:
                yield self._probe(name, keys.probe, keys, backends)

    def _probe(self, name: Text, path: Text, keys: OptionKeys, backends: Sequence[str]) -> Probe:
        root, paths = self.document.root, self.document.paths
        path = fill_in_place(path, self._decided)
        if not (language := language_by_suffix(path)):
            message = f"cannot tell the language of the probe '{path}'"
            raise SpecError(message, path.where, hint="give it a suffix such as .comp")
        target, folders, layers = None, root.include_dirs, [root.defines]
        if keys.target is not None:
            unprobed = self.values(dict.fromkeys(self.keys, NO))
            assigned = {each.target.name: each for each in assign_targets(root, backends, unprobed)}
            if not (own := assigned.get(keys.target)):
                hint = suggest(keys.target, assigned)
                raise SpecError(f"there is no target '{keys.target}'", keys.target.where, hint=hint)
            target, folders = own.target, own.layer.include_dirs + folders
            layers.append(own.layer.defines)
        pairs = (Pairs(self._known_defines(each), macros=True) for each in layers)
        defines = merged_pairs([*pairs, Pairs(keys.defines, macros=True)], self._decided)
        known = (fill_in_place(each, self._decided) for each in folders if self._is_known(each))
        found = tuple(paths.existing(each, folder=True) for each in known)
        source = Source(paths.existing(path), language, defines, found, flags=("no-warnings",))
        return Probe(str(name), source, target, path.where)

    def _known_defines(self, defines: Mapping[Text, Text | None]) -> dict[Text, Text | None]:
        return {n: value for n, value in defines.items() if self._is_known(n + (value or ""))}

    def _is_known(self, text: str) -> bool:
        """A probe has no axes, and does not wait for the answers of other probes."""
        return all(found[1] in self._decided for found in PLACEHOLDER.finditer(text))


def check_settings(names: Iterable[str], documents: Sequence[Document]) -> None:
    known = list(dict.fromkeys(name for each in documents for name in each.root.options))
    for name in names:
        if name not in known:
            listed = f"the options are {', '.join(known)}" if known else "the spec has no `options`"
            hint = suggest(name, known, otherwise="")
            raise UsageError(f"there is no option '{name}': {listed}", hint=hint)


def _check(name: Text, keys: OptionKeys) -> None:
    if not _NAME.fullmatch(name):
        message = f"an option's name has only letters, digits and _, unlike '{name}'"
        raise SpecError(message, name.where)
    if name in CONTEXT:
        raise SpecError(f"rules use the name '{name}', so no option can have it", name.where)
    for key in keys.node:
        if key in (("default", "values") if keys.probe else ("target", "defines")):
            message = f"an option {'with' if keys.probe else 'without'} a `probe` takes no `{key}`"
            raise SpecError(message, key.where)
    if keys.values and keys.default is not None and keys.default not in keys.values:
        message = f"the default '{keys.default}' is not among the option's `values`"
        raise SpecError(message, keys.default.where, hint=suggest(keys.default, keys.values))


def _choices(keys: OptionKeys) -> Texts | tuple[str, ...]:
    return (YES, NO) if keys.probe else keys.values


def _accepted(name: Text, keys: OptionKeys, value: str) -> str:
    choices = _choices(keys)
    if value not in choices:
        value = _in_own_words(value, choices, keys.default or "")
    if choices and value not in choices:
        message = f"the option '{name}' cannot be '{value}'"
        raise UsageError(message, name.where, hint=f"its values are {', '.join(choices)}")
    return value


def _in_own_words(value: str, choices: Sequence[str], default: str) -> str:
    """A switch takes any of the usual words, such as CMake's ON, and keeps the spec's own."""
    own = {truth: word for word in (default, *choices) if (truth := truth_of(word)) is not None}
    is_only_a_switch = len(own) == len(choices) == 2
    wanted = value == "1" if is_only_a_switch and value in ("0", "1") else truth_of(value)
    if wanted is None or not own:
        return value
    if wanted in own:
        return str(own[wanted])
    other = own[not wanted]
    word = next(pair for pair in SWITCHES if other.lower() in pair)[not wanted]
    return word.upper() if other.isupper() else word.title() if other.istitle() else word
